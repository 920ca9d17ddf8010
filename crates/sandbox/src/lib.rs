//! Running a command in isolation, and the proxy that is its only way out. Internal: no stable interface.
//!
//! Every back end starts Jarvis's own binary inside, as the [`keeper`]. It runs the command, and one [`channel`] on
//! its standard streams carries the job, the command's input and output, and each connection to the [`proxy`]. So a
//! back end only has to confine a [`view`] of the files, and give the keeper no network.
//!
//! This crate knows nothing of scopes or the ledger, and trusts nothing that comes over the channel.
#![cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "two back ends exist only on Linux"))]

mod backend;
mod channel;
mod environment;
pub mod guest;
mod job;
#[cfg(unix)]
pub mod keeper;
mod proxy;
mod run;
mod view;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jarvis_model::{Backend, SandboxRules};
pub use jarvis_net::{Refusal, RefusalReason};
use jarvis_policy::Policy;
pub use run::{Ending, Outcome, Streams};
pub use view::{stand_in, worktree_of};

/// The argument with which the binary becomes the keeper.
pub const KEEPER_ARGUMENT: &str = "--keep-sandbox";

/// One command, and all that decides what it can reach.
pub struct Sandbox<'s> {
    pub backend: Backend,
    pub command: &'s [String],
    /// Where it starts, with no link in the path.
    pub folder: &'s Path,
    /// The worktrees that it works on, if they are not to be found from its folder. Several lie side by side.
    pub worktrees: &'s [PathBuf],
    pub is_read_only: bool,
    pub home: &'s Path,
    /// The user's environment, of which little gets in.
    pub variables: &'s BTreeMap<String, String>,
    pub binary: &'s Path,
    /// Its paths are absolute.
    pub rules: &'s SandboxRules,
    pub limits: Limits,
    pub policy: &'s Policy,
    /// Folders that it must not see, beyond the private ones.
    pub hidden: &'s [PathBuf],
    /// A folder that it may read even if it lies in a hidden one.
    pub lent: Option<&'s Path>,
    /// Holds the guest's files and each project's caches. All of it can be made again.
    pub state: &'s Path,
    /// Whose caches it uses.
    pub project: &'s str,
    /// Caches of its own, in place of the project's.
    pub caches: Option<&'s Path>,
}

#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Limits {
    pub time: Duration,
    pub output_mb: u64,
    pub memory_mb: u64,
}

#[derive(Debug, thiserror::Error)]
pub enum SandboxError {
    /// The back end is not installed or set up.
    #[error("{message}")]
    Absent { message: String, cure: String },
    #[error("{message}")]
    Failed { message: String, cure: String },
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl Limits {
    pub fn of(rules: &SandboxRules, backend: Backend) -> Self {
        // A guest's kernel takes a share of all the memory that it is given.
        let usual_memory = if backend == Backend::Microvm { 2_048 } else { 8_192 };
        Self {
            time: Duration::from_secs(rules.timeout_seconds.unwrap_or(3_600)),
            output_mb: rules.output_mb.unwrap_or(100),
            memory_mb: rules.memory_mb.unwrap_or(usual_memory),
        }
    }

    /// Lowers these to the limits of rules that may only tighten.
    pub fn tighten(&mut self, rules: &SandboxRules) {
        self.time = self.time.min(Duration::from_secs(rules.timeout_seconds.unwrap_or(u64::MAX)));
        self.output_mb = self.output_mb.min(rules.output_mb.unwrap_or(u64::MAX));
        self.memory_mb = self.memory_mb.min(rules.memory_mb.unwrap_or(u64::MAX));
    }
}

impl SandboxError {
    fn absent(message: impl Into<String>, cure: impl Into<String>) -> Self {
        Self::Absent { message: message.into(), cure: cure.into() }
    }

    fn failed(message: impl Into<String>, cure: impl Into<String>) -> Self {
        Self::Failed { message: message.into(), cure: cure.into() }
    }

    pub fn cure(&self) -> &str {
        match self {
            Self::Absent { cure, .. } | Self::Failed { cure, .. } => cure,
            Self::Io(_) => "the sandbox keeps its caches in the base's `state/`, which must be writable",
        }
    }
}

fn megabytes(count: u64) -> u64 {
    count.saturating_mul(1 << 20)
}
