//! `jarvis task`.

mod hands;
mod lessons;
mod looking;
mod new;
mod steps;
mod view;
mod walk;

pub use hands::{Cleaned, Kept, TaskCancel, TaskClean, TaskOpen};
use jarvis_model::{Agent, Cancellation, Cost, Manifest, Risk, TaskLimits};
pub use lessons::{Lessons, TaskLessons};
pub use looking::{Difference, TaskDiff, TaskList, TaskLog, TaskLogs, TaskShow, Tasks};
pub use new::TaskNew;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use steps::{TaskApprove, TaskPlan, TaskRetry, TaskRevise, TaskRun};
pub use view::{RepoView, TaskView};

use crate::AppError;
use crate::table::shows;

const MAX_TEXT_BYTES: usize = 64 << 10;

#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[group(skip)]
pub struct LimitOptions {
    /// The time for one attempt, such as 90s or 1h [default: 30m]
    #[arg(long, value_name = "TIME")]
    pub timeout: Option<String>,
    /// The most model calls in one attempt [default: 200]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub max_turns: Option<u64>,
    /// The most dollars, at list prices, before it stops for you [default: 20]
    #[arg(long, value_name = "USD")]
    pub max_cost: Option<f64>,
    /// The most tokens of context in one attempt [default: no limit, and 150000 in a wave]
    #[arg(long, value_name = "TOKENS", value_parser = clap::value_parser!(u64).range(1..))]
    pub max_context: Option<u64>,
}

impl LimitOptions {
    fn read(&self) -> Result<TaskLimits, AppError> {
        let time = self.timeout.as_deref().map(crate::time::duration).transpose()?;
        let cents = |usd| {
            TaskLimits::cents(usd)
                .ok_or_else(|| AppError::misuse("the cost must be above 0", "write it as in 5 or 2.50"))
        };
        Ok(TaskLimits {
            timeout_seconds: time.map(|time| time.as_secs().unsigned_abs().max(1)),
            max_turns: self.max_turns,
            max_cents: self.max_cost.map(cents).transpose()?,
            send_backs: None,
            max_context_tokens: self.max_context,
        })
    }
}

/// Returns the manifest of a command that starts an agent.
pub(super) const fn delegates(name: &'static str) -> Manifest {
    Manifest {
        risk: Risk::Delegates,
        cost: Cost::Network,
        cancellation: Cancellation::Graceful,
        ..shows(name)
    }
}

pub(super) fn agent_named(name: &str) -> Result<Agent, AppError> {
    Agent::from_name(name).ok_or_else(|| {
        AppError::misuse(format!("there is no agent `{name}`"), "name claude, codex or gemini")
    })
}

/// Returns what the user wrote for an agent.
pub(super) fn fit_text(text: &str) -> Result<&str, AppError> {
    match text.trim() {
        "" => Err(AppError::misuse("the text is empty", "say what you want done")),
        text if text.len() > MAX_TEXT_BYTES => Err(AppError::failed(
            format!("the text is longer than {} KB", MAX_TEXT_BYTES >> 10),
            "put the details in a file of the repository",
        )),
        text => Ok(text),
    }
}
