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
    /// The agent's name, or `cli`, `mcp`, `hud`, `voice`, `task` or `assistant`.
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
    /// A person trusted a repository's commands, or ended some grants.
    Grant { grants: Vec<String>, granted: bool },
    /// An agent's command failed. `subject` is its program and subcommand.
    Failure { subject: String },
    /// Jarvis ran a check, which is the evidence for these rules.
    Check { rules: Vec<String>, status: CheckStatus },
    /// A task was delivered, or came to need the user.
    Task { task: i64, outcome: Outcome },
    /// Jarvis ran a command of its body, or one for the assistant. `observed` is what it found afterwards.
    Act { command: String, outcome: ActOutcome, observed: String },
    /// Jarvis called a model. The cost is null where no price is known.
    ModelCall { model: String, input_tokens: u64, output_tokens: u64, cost_microdollars: Option<u64> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ActOutcome {
    Done,
    Failed,
    Stopped,
}

impl ActOutcome {
    pub fn label(self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Stopped => "stopped",
        }
    }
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

    /// Returns in words what came of it, and what it was.
    pub fn describe(&self) -> (String, String) {
        match &self.happening {
            Happening::Decision { tool, verdict, rules, leave, approval } => {
                let id = approval.as_ref().map(|id| format!(" {id}")).unwrap_or_default();
                let outcome = match (verdict, leave) {
                    (Verdict::Ask(objection), _) => format!("ask{id} ({})", objection.rule),
                    (Verdict::Deny(objection), _) => format!("deny ({})", objection.rule),
                    // This is written before the command runs, and it may still fail.
                    (Verdict::NoOpinion, None) if tool == "command" => "started".into(),
                    (Verdict::NoOpinion, None) => "let through".into(),
                    (Verdict::NoOpinion, Some(Leave::Approval)) => format!("let through by{id}"),
                    (Verdict::NoOpinion, Some(Leave::Grant)) => format!("granted ({})", rules.join(", ")),
                    (Verdict::NoOpinion, Some(Leave::Contained)) => {
                        format!("sandboxed ({})", rules.join(", "))
                    }
                    (Verdict::NoOpinion, Some(Leave::LogOnly)) => {
                        format!("only logged ({})", rules.join(", "))
                    }
                };
                (
                    outcome,
                    if tool == "command" {
                        self.summary.clone()
                    } else {
                        format!("{tool}: {}", self.summary)
                    },
                )
            }
            Happening::Answer { approval, approved, .. } => (
                format!("{} {approval}", if *approved { "approved" } else { "rejected" }),
                self.summary.clone(),
            ),
            Happening::Grant { grants, granted } => (
                format!("{} {}", if *granted { "granted" } else { "revoked" }, grants.join(", ")),
                self.summary.clone(),
            ),
            Happening::Failure { .. } => ("failed".into(), self.summary.clone()),
            Happening::Task { outcome, .. } => (outcome.name().into(), self.summary.clone()),
            Happening::Act { outcome, observed, .. } => {
                (outcome.label().into(), format!("{}: {observed}", self.summary))
            }
            Happening::ModelCall { model, input_tokens, output_tokens, .. } => (
                "model call".into(),
                format!("{}: {model}, {input_tokens} tokens in and {output_tokens} out", self.summary),
            ),
            Happening::Check { rules, status } => {
                (status.label().into(), format!("{}: {}", rules.join(", "), self.summary))
            }
        }
    }

    /// Returns whether this is a tool call on which no rule fired.
    pub fn is_routine(&self) -> bool {
        match &self.happening {
            Happening::Decision { rules, .. } => self.session.is_some() && rules.is_empty(),
            Happening::Failure { .. } => true,
            Happening::Answer { .. }
            | Happening::Grant { .. }
            | Happening::Check { .. }
            | Happening::Task { .. }
            | Happening::Act { .. }
            | Happening::ModelCall { .. } => false,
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

impl CheckStatus {
    pub fn label(self) -> &'static str {
        match self {
            Self::Met => "met",
            Self::NotMet => "not met",
            Self::NotRun => "not run",
        }
    }
}
