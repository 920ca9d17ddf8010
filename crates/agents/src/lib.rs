//! All that differs by agent: hook formats, settings and headless runs. Internal: no stable interface.
//!
//! This crate knows nothing of rules or policy, reads no environment variable and prints nothing.

mod claude;
mod codex;
mod command;
mod connect;
mod dialect;
mod edit;
mod error;
mod gemini;
pub mod headless;
pub mod hook;
pub mod instructions;
pub mod live;
mod machine;
mod rehearsal;

pub use command::HookCommand;
pub use connect::{Connections, Fault, FileEdit, Inspection, Level, Plan, Subagent};
pub use error::ConnectError;
pub use machine::Machine;
pub use rehearsal::Rehearsal;
