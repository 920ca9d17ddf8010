//! The command table, and all that joins the crates below it: the hook, the workers, `serve`, probes and voice.
//! Internal: no stable interface.
//!
//! Commands return plain, serialisable views. This crate never prints and never reads the environment:
//! it is handed a [`World`], and talks to a person only through a [`Dialogue`].

mod acting;
mod app;
mod asking;
mod assisting;
pub mod commands;
mod confinement;
pub mod delegation;
mod dialogue;
mod error;
mod experimenting;
mod failing;
pub mod fronts;
mod handoff_readers;
pub mod hook;
mod message;
mod missions;
mod outlook;
mod policy_files;
pub mod probing;
pub mod queueing;
mod recollection;
mod rulebook;
pub mod serving;
mod shell_line;
mod table;
mod time;
mod tool_call;
pub mod voicing;
mod waves;

pub use acting::{BROWSER_ARGUMENT, Reach, Sighting, keep_browser};
pub use app::{App, Client, World};
pub use dialogue::{Dialogue, Proposal};
pub use error::AppError;
pub use jarvis_assistant as assistant;
pub use jarvis_brief::{Source as BriefSource, layout};
pub use jarvis_experiments as experiments;
pub use jarvis_gate::{MISSION_PLAN, TASK_PLAN, WAVE_PLAN, can_be_granted};
pub use jarvis_knowledge::{Kind, ModuleFileOutcome, ModuleState, Origin, Saved};
pub use jarvis_sandbox as sandbox;
pub use jarvis_sys::process::{tether, warden};
pub use jarvis_tasks as tasks;
pub use shell_line::shell_line;
pub use table::{Command, Declaration, MANIFESTS, View, declarations, execute};
pub use tool_call::execute_for_agent;
