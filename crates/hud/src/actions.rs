//! What a click does: one command of the table, through the gate.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::Response;
use jarvis_app::commands::*;
use jarvis_app::{App, AppError, Command, Dialogue, Proposal, View, execute, with_hud_commands};
use serde_json::{Value, json};

use crate::Hud;
use crate::frame::{VERSION, json};

type Run = fn(&[u8], &App) -> Result<Value, AppError>;

macro_rules! runs {
    ($($command:ident),*) => { &[$(($command::MANIFEST.name, run_command::<$command>)),*] };
}

const RUNS: &[(&str, Run)] = with_hud_commands!(runs);

/// The page has shown what a command will do, and the click was the yes.
pub struct Click;

pub async fn run(State(hud): State<Arc<Hud>>, Path(name): Path<String>, input: Bytes) -> Response {
    let failure = |status, error: AppError| {
        json(status, &json!({"error": {"message": error.to_string(), "hint": error.hint()}}))
    };
    let Some(&(_, run)) = RUNS.iter().find(|(known, _)| known.replace(' ', "-") == name) else {
        return failure(
            StatusCode::NOT_FOUND,
            AppError::misuse("the HUD offers no such command", "use the terminal"),
        );
    };
    let running = tokio::task::spawn_blocking(move || {
        let outcome = run(if input.is_empty() { b"{}" } else { &input }, &hud.app());
        hud.slow.expire();
        outcome
    });
    match running.await {
        Ok(Ok(answer)) => json(StatusCode::OK, &answer),
        Ok(Err(error @ AppError::Misuse { .. })) => failure(StatusCode::BAD_REQUEST, error),
        Ok(Err(error)) => failure(StatusCode::CONFLICT, error),
        Err(error) => failure(StatusCode::INTERNAL_SERVER_ERROR, std::io::Error::other(error).into()),
    }
}

fn run_command<C: Command>(input: &[u8], app: &App) -> Result<Value, AppError> {
    let command: C = serde_json::from_slice(input).map_err(|error| {
        AppError::misuse(error.to_string(), "send the command's options as one JSON object")
    })?;
    let view = execute(command, app, &Click)?;
    let (result, is_finding) =
        (serde_json::to_value(&view).map_err(std::io::Error::from)?, view.is_finding());
    Ok(json!({"version": VERSION, "result": result, "is_finding": is_finding, "warning": view.arrived()}))
}

impl Dialogue for Click {
    fn ask(&self, _: &str, default: &str) -> Result<String, AppError> {
        Ok(default.into())
    }

    fn show(&self, _: &Proposal) {}

    fn confirm(&self, _: &Proposal) -> Result<(), AppError> {
        Ok(())
    }

    fn progress(&self, _: &str) {}
}
