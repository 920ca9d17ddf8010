//! The ledger's entries.

use std::path::PathBuf;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Verdict;

/// One thing that happened. Entries are never edited.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Entry {
    /// Two entries with one key are one event, reported twice.
    pub key: String,
    #[schemars(with = "String")]
    pub time: Timestamp,
    /// The agent's name, or `cli`.
    pub source: String,
    pub session: Option<String>,
    pub project: Option<String>,
    pub folder: PathBuf,
    pub summary: String,
    #[serde(flatten)]
    pub happening: Happening,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Happening {
    /// The gate judged an action.
    Decision {
        /// The agent's tool, `command` or `check`.
        tool: String,
        #[serde(flatten)]
        verdict: Verdict,
    },
    /// Jarvis ran a check, which is the evidence for these rules.
    Check { rules: Vec<String>, status: CheckStatus },
}

/// What the evidence says about a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CheckStatus {
    Met,
    NotMet,
    NotRun,
}
