//! What happened since the last briefing, and what to do first. Internal: no stable interface.
//!
//! Each source returns what is new and its next cursor, and changes nothing. Only [`Archive::keep`] moves the
//! cursors, once the briefing has arrived. This crate knows nothing of scopes or policy: it asks [`Places`].

mod advice;
mod archive;
mod briefing;
mod cursor;
pub mod delivery;
mod gather;
pub mod layout;
mod ledger;
mod repos;
mod sessions;
mod todos;
mod vault;
mod veil;
mod words;

pub use archive::Archive;
pub use briefing::{Briefing, Source};
pub use cursor::BLOCKED_FOR;
pub use gather::{Gathered, Places, Project, Request};
pub use ledger::{Waiting, waiting};
pub use sessions::{Lookup, Session, one_session};
