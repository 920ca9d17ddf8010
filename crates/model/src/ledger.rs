//! The ledger's entries.

use std::path::PathBuf;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Outcome, Verdict};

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
        /// Every rule that fired, also where the action was let through.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        rules: Vec<String>,
        /// Why those rules did not stop it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        leave: Option<Leave>,
        /// The approval that it waits for or used up.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        approval: Option<String>,
    },
    /// A person answered a request.
    Answer { approval: String, rules: Vec<String>, approved: bool },
    /// An agent's command failed. `subject` is its program and subcommand.
    Failure { subject: String },
    /// Jarvis ran a check, which is the evidence for these rules.
    Check { rules: Vec<String>, status: CheckStatus },
    /// A task was delivered, or came to need the user.
    Task { task: i64, outcome: Outcome },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Leave {
    Approval,
    Grant,
    LogOnly,
    /// It ran in a task's sandbox, which contains what the rules ask about.
    Contained,
}

impl Entry {
    /// Returns whether this becomes a count when it is old, as every tool call that needed no person does.
    pub fn folds(&self) -> bool {
        let passed = matches!(self.happening, Happening::Decision { leave: Some(leave), .. } if leave != Leave::Approval);
        self.is_routine() || (passed && self.session.is_some())
    }

    /// Returns whether this is a tool call on which no rule fired.
    pub fn is_routine(&self) -> bool {
        match &self.happening {
            Happening::Decision { rules, .. } => self.session.is_some() && rules.is_empty(),
            Happening::Failure { .. } => true,
            Happening::Answer { .. } | Happening::Check { .. } | Happening::Task { .. } => false,
        }
    }
}

/// What the evidence says about a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CheckStatus {
    Met,
    NotMet,
    NotRun,
}
