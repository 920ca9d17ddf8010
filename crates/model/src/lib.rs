//! The types that Jarvis's crates share. Internal: no stable interface.
//!
//! This crate does no I/O.

mod action;
mod agent;
mod digest;
mod effect;
mod ledger;
mod manifest;
mod problem;
mod redact;
pub mod text;
pub mod toml_reader;
mod tool_call;
mod verdict;

pub use action::{Action, Actor, Deed};
pub use agent::{Agent, Part};
pub use digest::Digest;
pub use effect::{Access, AccessKind, Effects, Run};
pub use ledger::{CheckStatus, Entry, Happening};
pub use manifest::{Audience, Cancellation, Concurrency, Cost, Manifest, Risk};
pub use problem::{Problem, Severity};
pub use redact::redact;
pub use tool_call::ToolCall;
pub use verdict::{Objection, Verdict};

/// The newest version of the base's and of a repository scope's files that this build reads.
pub const FORMAT: i64 = 1;
