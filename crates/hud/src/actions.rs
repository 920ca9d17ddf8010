//! What a click does: one command of the table, through the gate.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::Response;
use jarvis_app::commands::*;
use jarvis_app::{App, AppError, Command, Dialogue, Proposal, View, execute, with_hud_commands};
use serde_json::{Map, Value, json};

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

/// Marks the briefing of a time as told. A fresh one would pass over what has happened since that was shown.
pub async fn mark_as_read(State(hud): State<Arc<Hud>>, input: Bytes) -> Response {
    let input: Value = serde_json::from_slice(&input).unwrap_or_default();
    let is_shown = |view: &BriefView| input["time"] == view.briefing.time.to_string();
    let Some(view) = hud.slow.take(&Brief::default(), is_shown) else {
        return failure(
            StatusCode::CONFLICT,
            AppError::failed("the briefing has been renewed meanwhile", "read it, and mark it again"),
        );
    };
    let warning =
        tokio::task::spawn_blocking(|| view.arrived()).await.unwrap_or_else(|error| Some(error.to_string()));
    json(StatusCode::OK, &json!({"version": VERSION, "result": {}, "finding": false, "warning": warning}))
}

pub fn failure(status: StatusCode, error: AppError) -> Response {
    json(status, &json!({"error": {"message": error.to_string(), "hint": error.hint()}}))
}

fn run_command<C: Command>(input: &[u8], app: &App) -> Result<Value, AppError> {
    let misuse = |message: String| AppError::misuse(message, "send the command's options as one JSON object");
    let given: Map<String, Value> =
        serde_json::from_slice(input).map_err(|error| misuse(error.to_string()))?;
    let command: C =
        serde_json::from_value(given.clone().into()).map_err(|error| misuse(error.to_string()))?;
    let read = serde_json::to_value(&command).unwrap_or_default();
    if let Some(name) = given.keys().find(|name| read.get(name).is_none()) {
        return Err(misuse(format!("there is no option `{name}`")));
    } else if read.get("digest").is_some_and(Value::is_null) {
        return Err(misuse("an approval from here needs the digest of what was shown".into()));
    }
    let view = execute(command, app, &Click)?;
    let (result, is_finding) =
        (serde_json::to_value(&view).map_err(std::io::Error::from)?, view.is_finding());
    Ok(json!({"version": VERSION, "result": result, "finding": is_finding, "warning": view.arrived()}))
}

impl Dialogue for Click {
    fn ask(&self, _: &str, default: &str) -> Result<String, AppError> {
        Ok(default.into())
    }

    fn confirm(&self, _: &Proposal) -> Result<(), AppError> {
        Ok(())
    }

    fn has_worker(&self) -> bool {
        true
    }
}
