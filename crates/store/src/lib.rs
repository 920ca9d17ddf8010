//! All that is kept in the base's `state/`: the ledger, approvals, work, sessions and the stop flag.
//! Internal: no stable interface.
//!
//! This crate holds all SQL, and never decides anything.

mod database;
mod ledger;
mod mail;
mod records;
mod registry;
pub mod river;
mod scratch;
mod stop;

use std::path::{Path, PathBuf};

pub use ledger::Span;
pub use records::{Choice, Table};
pub use registry::{Registry, RegistryError};
pub use scratch::Scratch;
pub use stop::Stops;

/// The state folder. Nothing is opened until it is needed, so a hook pays nothing for SQLite.
#[derive(Clone, Debug)]
pub struct Store {
    folder: PathBuf,
}

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot use the database {}: {cause}", file.display())]
    Database { file: PathBuf, cause: rusqlite::Error },
    #[error("the database {} was written by a newer Jarvis; install that version", file.display())]
    Newer { file: PathBuf },
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl Store {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.into() }
    }
}
