//! How one part of a boot stands.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "BootStage")]
pub struct Stage {
    pub name: String,
    pub state: StageState,
    pub detail: String,
    /// The process, if it is a child that runs.
    pub pid: Option<u32>,
    pub restarts: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StageState {
    Starting,
    Ok,
    /// Nothing asks for it.
    Off,
    Failed,
    Restarting,
    /// It has failed too often to be started again.
    Down,
}

impl Stage {
    pub fn new(name: &str, state: StageState, detail: impl Into<String>) -> Self {
        Self { name: name.into(), state, detail: detail.into(), pid: None, restarts: 0 }
    }
}

impl StageState {
    pub fn is_fault(self) -> bool {
        matches!(self, Self::Failed | Self::Restarting | Self::Down)
    }
}
