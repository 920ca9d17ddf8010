//! The types that Jarvis's crates share. Internal: no stable interface.
//!
//! This crate does no I/O.

mod action;
mod agent;
mod approval;
pub mod copy;
mod destination;
mod digest;
mod effect;
mod forge;
pub mod front_matter;
mod hosts;
mod ledger;
mod manifest;
pub mod marked;
mod memory;
pub mod printer;
mod problem;
pub mod prose;
pub mod provider;
mod queue;
mod redact;
mod reflex;
mod role;
mod sandbox;
mod schedule;
mod secret;
mod task;
pub mod text;
pub mod toml_reader;
mod tool_call;
mod verdict;
pub mod voice;

pub use action::{Action, Actor, Caller, Deed};
pub use agent::{Agent, Part};
pub use approval::{Approval, ApprovalId, ApprovalState, Grant, Request, Terms};
pub use destination::{Destination, Secret, Webhook, WebhookForm};
pub use digest::Digest;
pub use effect::{Access, AccessKind, Effects, Hazard, HazardKind, Run};
pub use forge::{ForgeKind, ForgeRules, is_repo_name};
pub use hosts::{AllowedHost, AllowedHosts};
pub use ledger::{ActOutcome, CheckStatus, Entry, Happening, Leave};
pub use manifest::{Audience, Cancellation, Concurrency, Cost, Manifest, Risk};
pub use memory::MemoryMode;
pub use problem::{Problem, Severity};
pub use queue::{MachineKind, QueueMachine, QueueRules};
pub use redact::redact;
pub use reflex::Reflex;
pub use role::{Confinement, HeldRole, Record, ToolKind};
pub use sandbox::{Backend, PRESETS, SandboxRules};
pub use schedule::Slot;
pub use secret::{WITHHELD, is_secret_in_code, secret_line, without_secrets};
pub use task::{Outcome, TaskLimits, TaskNotice, TaskRules, read_agent, read_cents};
pub use tool_call::{Rewrite, ToolCall};
pub use verdict::{Objection, Verdict};

/// The newest version of the base's and of a repository scope's files that this build reads.
pub const FORMAT: i64 = 1;
