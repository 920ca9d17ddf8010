//! What outlives a chat: notes, handoffs and the progress log, and the search over them. Internal: no stable interface.
//!
//! This crate reads files and plans changes. It knows nothing of agents or the gate, and keeps no index or cache.

mod files;
pub mod handoff;
pub mod note;
pub mod progress;
pub mod search;
mod subject;
mod words;

pub use subject::{Subject, is_about_answers};
