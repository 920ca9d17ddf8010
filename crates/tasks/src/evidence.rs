//! What Jarvis itself saw of a task's work, and the outcome that follows from it.

use jarvis_model::{Backend, CheckStatus, Outcome};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::answer::{Criterion, Plan, Report, Review, Status};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Evidence {
    /// The git tree that was verified, for each repository.
    pub trees: Vec<String>,
    pub changed: Vec<String>,
    pub sandbox: Backend,
    pub checks: Vec<Check>,
    pub findings: Vec<Finding>,
    pub review: Option<Review>,
}

/// One command that Jarvis ran, or was to run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "TaskCheck")]
pub struct Check {
    pub command: String,
    /// Where it runs, from the task's folder.
    pub folder: String,
    /// The criteria and the rules that it is the check of. With neither, it is the project's.
    pub criteria: Vec<String>,
    pub rules: Vec<String>,
    pub status: CheckStatus,
    pub exit_code: Option<i32>,
    /// The end of what it printed, or why it did not run.
    pub output: String,
    /// Whether it passed before the change too. This is looked at for a criterion's check.
    pub passed_before: Option<bool>,
}

/// Something in the change that should not be there.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "TaskFinding")]
pub struct Finding {
    pub kind: FindingKind,
    pub path: Option<String>,
    pub message: String,
    /// Whether the approved plan calls for it, so that it counts for nothing.
    #[serde(rename = "planned")]
    pub is_planned: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    Secret,
    OutsidePaths,
    TestDeleted,
    TestDisabled,
    WorkingNotes,
    NestedRepository,
    Review,
}

/// One criterion, with all that is known of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Judged {
    pub id: String,
    pub text: String,
    pub check: Option<String>,
    pub status: Status,
    pub basis: Basis,
    /// Whether its check passed before the change too, and so says little of it.
    pub passed_before: bool,
    /// What the agent said.
    pub claimed: Option<Status>,
    pub evidence: Option<String>,
}

/// What a criterion's status rests on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    Check,
    AgentsWord,
    Nothing,
}

pub fn outcome(plan: &Plan, report: Option<&Report>, evidence: &Evidence) -> Outcome {
    let is_met = |criterion| judge(criterion, report, Some(evidence)).status == Status::Met;
    match report {
        Some(Report { blocked_on: Some(_), .. }) => Outcome::Blocked,
        None => Outcome::Unverified,
        Some(_) if evidence.checks.iter().all(|check| check.status == CheckStatus::NotRun) => {
            Outcome::Unverified
        }
        Some(_)
            if evidence.checks.iter().all(|check| check.status == CheckStatus::Met)
                && !evidence.has_faults()
                && plan.criteria.iter().all(is_met) =>
        {
            Outcome::Completed
        }
        Some(_) => Outcome::Partial,
    }
}

/// A check outweighs the agent's yes, and never its doubt.
pub fn judge(criterion: &Criterion, report: Option<&Report>, evidence: Option<&Evidence>) -> Judged {
    let claim = report.and_then(|report| report.criteria.iter().find(|claim| claim.id == criterion.id));
    let check = evidence
        .and_then(|evidence| evidence.checks.iter().find(|check| check.criteria.contains(&criterion.id)));
    let claimed = claim.map(|claim| claim.status);
    let (status, basis) = match (check.map(|check| check.status), claimed) {
        (Some(CheckStatus::NotMet), _) => (Status::NotMet, Basis::Check),
        (_, Some(doubt @ (Status::NotMet | Status::Unknown))) => (doubt, Basis::AgentsWord),
        (Some(CheckStatus::Met), _) => (Status::Met, Basis::Check),
        (None, Some(Status::Met)) if criterion.check.is_none() => (Status::Met, Basis::AgentsWord),
        (Some(CheckStatus::NotRun) | None, _) => (Status::Unknown, Basis::Nothing),
    };
    let Criterion { id, text, check: command } = criterion.clone();
    Judged {
        id,
        text,
        check: command,
        status,
        basis,
        passed_before: check.is_some_and(|check| check.passed_before == Some(true)),
        claimed,
        evidence: claim.map(|claim| claim.evidence.clone()),
    }
}

impl Judged {
    /// Returns, in words, what its status rests on.
    pub fn grounds(&self) -> String {
        match (self.basis, self.status) {
            (Basis::Check, Status::NotMet) if self.claimed == Some(Status::Met) => {
                "its check failed, though the agent called it met".into()
            }
            (Basis::Check, Status::NotMet) => "its check failed".into(),
            (Basis::Check, _) if self.passed_before => {
                "its check passed, and did so before the change too".into()
            }
            (Basis::Check, _) => "its check passed".into(),
            (Basis::AgentsWord, _) => {
                format!("on the agent's word alone: {}", self.evidence.as_deref().unwrap_or_default())
            }
            (Basis::Nothing, _) => "nothing shows it".into(),
        }
    }
}

impl Evidence {
    /// Returns whether there is something that the agent could mend.
    pub fn has_faults(&self) -> bool {
        self.failed_checks().next().is_some() || self.faults().next().is_some()
    }

    pub fn failed_checks(&self) -> impl Iterator<Item = &Check> {
        self.checks.iter().filter(|check| check.status == CheckStatus::NotMet)
    }

    pub fn faults(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| !finding.is_planned)
    }

    /// A secret in a commit stays in the history whatever comes after it, so such a tree is not committed.
    pub fn holds_secret(&self) -> bool {
        self.faults().any(|finding| finding.kind == FindingKind::Secret)
    }
}

impl Check {
    pub fn new(command: &str, folder: &str) -> Self {
        Self {
            command: command.into(),
            folder: folder.into(),
            criteria: Vec::new(),
            rules: Vec::new(),
            status: CheckStatus::NotRun,
            exit_code: None,
            output: String::new(),
            passed_before: None,
        }
    }

    /// Returns what it is the check of.
    pub fn label(&self) -> String {
        let names = [self.criteria.as_slice(), &self.rules].concat();
        if names.is_empty() { "the project".into() } else { names.join(", ") }
    }
}

impl Finding {
    pub fn new(kind: FindingKind, path: Option<&str>, message: impl Into<String>) -> Self {
        Self { kind, path: path.map(String::from), message: message.into(), is_planned: false }
    }

    pub fn text(&self) -> String {
        self.path.iter().fold(self.message.clone(), |message, path| format!("{path}: {message}"))
    }
}
