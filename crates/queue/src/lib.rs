//! The line of jobs for each machine, and running them there. Internal: no stable interface.
//!
//! There is no daemon. Each open ticket has a [`steward`], a process of its own that waits for the ticket's turn and
//! then sees the job through. Whoever submitted it or waits for it can die at any moment.
//!
//! This crate knows nothing of scopes, policy or agents: it is handed what may leave the machine, and who is alive.

mod board;
pub mod coordinator;
mod folder;
mod line;
mod local;
mod parcel;
mod remote;
mod results;
pub mod steward;
mod ticket;

pub use board::{Queue, Request};
pub use folder::{Folder, Stream};
pub use parcel::{CODE, ORDERS, ORDERS_ARGUMENT, Parcel, Screen};
pub use results::is_fetchable;
pub use ticket::{Ending, Launch, Owner, Stage, Ticket, Window};

/// Tells a job its ticket, and the machine that it has.
pub const TICKET_VARIABLE: &str = "JARVIS_TICKET";
pub const MACHINE_VARIABLE: &str = "JARVIS_MACHINE";
/// Holds a machine's slot and, on another machine, its jobs. It lies in the account's home.
const USUAL_FOLDER: &str = ".jarvis-queue";
/// A job that prints more than this is ended.
pub const MAX_OUTPUT_BYTES: u64 = 100 << 20;
/// The most that goes to a machine, and that comes back.
pub const MAX_PARCEL_BYTES: u64 = 2 << 30;

#[derive(Debug, thiserror::Error)]
pub enum QueueError {
    #[error("{message}")]
    Refused { message: String, cure: String },
    #[error(transparent)]
    Store(#[from] jarvis_store::StoreError),
    #[error(transparent)]
    Git(#[from] jarvis_sys::git::GitError),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl QueueError {
    fn refused(message: impl Into<String>, cure: impl Into<String>) -> Self {
        Self::Refused { message: message.into(), cure: cure.into() }
    }
}
