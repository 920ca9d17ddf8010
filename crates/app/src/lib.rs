//! The command table and the hook's flow. Internal: no stable interface.
//!
//! Commands return plain, serialisable views. This crate never prints and never reads the environment:
//! it is handed a [`World`], and talks to a person only through a [`Dialogue`].

mod app;
pub mod commands;
mod dialogue;
mod error;
pub mod hook;
mod message;
mod policy_files;
mod rulebook;
mod table;
mod time;

pub use app::{App, World};
pub use dialogue::{Dialogue, Proposal};
pub use error::AppError;
pub use jarvis_knowledge::{Kind, ModuleFileOutcome, ModuleState, Origin, Saved};
pub use table::{Command, Declaration, MANIFESTS, View, declarations, execute};
