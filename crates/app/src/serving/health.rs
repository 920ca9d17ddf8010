//! How `jarvis serve` stands. The launcher keeps this in a file, so that it can be read while the HUD is down.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use jarvis_supervisor::{Stage, StageState};
use jarvis_sys::fs::{read_text, replace_derived};
use jarvis_sys::lock::is_claimed;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::App;

/// The launcher touches its file far more often than this.
const SILENT_TIME: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ServeHealth {
    pub health: Condition,
    /// Why it is degraded.
    pub reasons: Vec<String>,
    /// The HUD's address, which lets nobody in.
    pub url: Option<String>,
    /// The launcher's.
    pub pid: Option<u32>,
    #[schemars(with = "Option<String>")]
    pub started_at: Option<Timestamp>,
    pub stages: Vec<Stage>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Condition {
    #[default]
    NotRunning,
    Starting,
    Ok,
    Degraded,
}

impl Condition {
    pub fn name(self) -> &'static str {
        match self {
            Self::NotRunning => "NOT RUNNING",
            Self::Starting => "STARTING",
            Self::Ok => "OK",
            Self::Degraded => "DEGRADED",
        }
    }
}

impl ServeHealth {
    pub(super) fn with_stages(&self, stages: Vec<Stage>) -> Self {
        let faults = stages.iter().filter(|stage| stage.state.is_fault());
        let reasons: Vec<_> = faults.map(|stage| format!("{}: {}", stage.name, stage.detail)).collect();
        let health = match reasons.is_empty() {
            false => Condition::Degraded,
            true if stages.iter().any(|stage| stage.state == StageState::Starting) => Condition::Starting,
            true => Condition::Ok,
        };
        Self { health, reasons, url: self.url.clone(), pid: self.pid, started_at: self.started_at, stages }
    }

    /// Returns the condition with its reasons.
    pub fn line(&self) -> String {
        match self.reasons.as_slice() {
            [] => self.health.name().into(),
            reasons => format!("{}: {}", self.health.name(), reasons.join("; ")),
        }
    }
}

impl App<'_> {
    pub(super) fn launcher_lock(&self) -> PathBuf {
        self.serve_folder().join("lock")
    }

    pub(super) fn health_file(&self) -> PathBuf {
        self.serve_folder().join("health.json")
    }

    pub(super) fn publish(&self, health: &ServeHealth) -> io::Result<()> {
        replace_derived(&self.health_file(), serde_json::to_vec(health)?)
    }

    pub(super) fn confirm_health(&self) -> io::Result<()> {
        fs_err::OpenOptions::new()
            .append(true)
            .open(self.health_file())?
            .file()
            .set_modified((self.world.clock)())
    }

    pub(crate) fn serve_health(&self) -> ServeHealth {
        if !is_claimed(&self.launcher_lock()) {
            return ServeHealth::default();
        }
        let file = self.health_file();
        let stored = read_text(&file, 1 << 20).ok().and_then(|text| serde_json::from_str(&text).ok());
        let health = stored.unwrap_or(ServeHealth { health: Condition::Starting, ..ServeHealth::default() });
        let silence = || (self.world.clock)().duration_since(file.metadata().ok()?.modified().ok()?).ok();
        if silence().is_none_or(|silence| silence < SILENT_TIME) {
            return health;
        }
        let launcher =
            Stage::new("launcher", StageState::Failed, "it does not answer, so the rest of this is old");
        health.with_stages([launcher].into_iter().chain(health.stages.clone()).collect())
    }
}
