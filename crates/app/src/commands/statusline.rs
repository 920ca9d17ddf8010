//! `jarvis statusline`.

use std::path::Path;

use jarvis_gate::Permit;
use jarvis_model::Manifest;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::table::shows;
use crate::{App, AppError, Command, Dialogue, View};

const MAX_INPUT_BYTES: u64 = 1 << 20;

/// Print Claude Code's status line: the context's size, the cost, and what waits on you.
///
/// Claude Code runs this with the session's JSON on standard input. What cannot be read is left out.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct Statusline {}

#[derive(Debug, Serialize, JsonSchema)]
pub struct StatuslineView {
    pub context_tokens: Option<u64>,
    pub context_window: Option<u64>,
    /// Claude Code's own estimate for the session.
    pub usd: Option<f64>,
    /// How much of a subscription's limits is used.
    pub five_hour_percent: Option<f64>,
    pub week_percent: Option<f64>,
    /// How many calls wait for a person's yes.
    pub waiting: usize,
    /// Whether `jarvis stop` holds this session.
    pub stopped: bool,
}

impl View for StatuslineView {}

impl Command for Statusline {
    const MANIFEST: Manifest = shows("statusline");
    type View = StatuslineView;

    fn run(self, app: &App, dialogue: &dyn Dialogue, _: Permit) -> Result<StatuslineView, AppError> {
        let input = dialogue.piped_input(MAX_INPUT_BYTES);
        let input = String::from_utf8_lossy(&input);
        let input: Value = serde_json::from_str(input.trim_start_matches('\u{feff}')).unwrap_or_default();
        let (window, limits) = (&input["context_window"], &input["rate_limits"]);
        // Older versions send no usage.
        let logged = || {
            jarvis_transcripts::latest_context(
                jarvis_model::Agent::Claude,
                Path::new(input["transcript_path"].as_str()?),
            )
        };
        let pending = app.store.read_registry(app.now(), |registry| registry.pending());
        Ok(StatuslineView {
            context_tokens: context_tokens(window).or_else(logged),
            context_window: window["context_window_size"].as_u64().filter(|size| *size > 0),
            usd: input["cost"]["total_cost_usd"].as_f64(),
            five_hour_percent: limits["five_hour"]["used_percentage"].as_f64(),
            week_percent: limits["seven_day"]["used_percentage"].as_f64(),
            waiting: pending.unwrap_or_default().len(),
            stopped: app.store.is_stopped(input["session_id"].as_str()),
        })
    }
}

fn context_tokens(window: &Value) -> Option<u64> {
    let parts = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"];
    let exact =
        parts.iter().filter_map(|part| window["current_usage"][part].as_u64()).reduce(u64::saturating_add);
    let share =
        || Some(window["used_percentage"].as_f64()? / 100.0 * window["context_window_size"].as_f64()?);
    exact.or_else(|| share().map(|tokens| tokens.round() as u64))
}
