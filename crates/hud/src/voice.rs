//! Push to talk: the page sends what it recorded, and plays the answer itself.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::rejection::BytesRejection;
use axum::extract::{RawQuery, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use jarvis_app::commands::{Listen, Listened, Say};
use jarvis_app::{AppError, Command, execute};
use serde_json::{Value, json};

use crate::Hud;
use crate::actions::{Click, failure};
use crate::frame::{Query, VERSION, json};

/// Keeps the loop that listens from taking the same words.
pub async fn press(State(hud): State<Arc<Hud>>) -> Response {
    run(hud, Listen { is_pressing: true, ..Listen::default() }, result).await
}

pub async fn hear(
    State(hud): State<Arc<Hud>>,
    RawQuery(query): RawQuery,
    wav: Result<Bytes, BytesRejection>,
) -> Response {
    let wav = match wav {
        Ok(wav) if !wav.is_empty() => wav,
        Ok(_) => {
            return failure(StatusCode::BAD_REQUEST, AppError::misuse("there is no recording", "send a WAV"));
        }
        Err(refusal) => {
            return failure(refusal.status(), AppError::misuse(refusal.body_text(), "send at most 2 MB"));
        }
    };
    let project = Query::parse(query.as_deref()).get("project");
    run(hud, Listen { pressed: wav.into(), project, ..Listen::default() }, result).await
}

pub async fn say(State(hud): State<Arc<Hud>>, text: String) -> Response {
    let say = Say { words: vec![text], out: None, returns_sound: true };
    run(hud, say, |said| ([(CONTENT_TYPE, "audio/wav")], said.wav).into_response()).await
}

/// Of `listen`, a click may only mute and unmute.
pub async fn mute(State(hud): State<Arc<Hud>>, input: Bytes) -> Response {
    let input: Value = serde_json::from_slice(&input).unwrap_or_default();
    match [input == json!({"mute": true}), input == json!({"unmute": true})] {
        [false, false] => failure(
            StatusCode::BAD_REQUEST,
            AppError::misuse("the HUD can only mute and unmute", "use the terminal"),
        ),
        [mute, unmute] => run(hud, Listen { mute, unmute, ..Listen::default() }, result).await,
    }
}

fn result(view: Listened) -> Response {
    json(
        StatusCode::OK,
        &json!({"version": VERSION, "result": view, "finding": false, "warning": view.warnings.first()}),
    )
}

async fn run<C: Command + Send + 'static>(
    hud: Arc<Hud>,
    command: C,
    answer: fn(C::View) -> Response,
) -> Response {
    match tokio::task::spawn_blocking(move || execute(command, &hud.app(), &Click).map(answer)).await {
        Ok(Ok(response)) => response,
        Ok(Err(error)) => failure(StatusCode::CONFLICT, error),
        Err(error) => failure(StatusCode::INTERNAL_SERVER_ERROR, std::io::Error::other(error).into()),
    }
}
