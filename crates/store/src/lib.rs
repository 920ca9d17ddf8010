//! All that is kept in the base's `state/`: the ledger, approvals, work, sessions and the stop flag.
//! Internal: no stable interface.
//!
//! This crate holds all SQL, and never decides anything.

mod damage;
mod database;
mod ledger;
mod mail;
mod records;
mod registry;
pub mod river;
mod scratch;
mod stop;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

pub use damage::SetAside;
pub use ledger::Span;
pub use records::{Choice, Table};
pub use registry::{Registry, RegistryError};
use rusqlite::ErrorCode;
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
    #[error("the database {} is damaged", file.display())]
    Damaged { file: PathBuf },
    #[error("the database {} was written by a newer Jarvis", file.display())]
    Newer { file: PathBuf },
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl StoreError {
    /// Returns what kind of failure of the file system lies behind it, if one does.
    pub fn io_kind(&self) -> Option<ErrorKind> {
        match self {
            Self::Io(error) => Some(error.kind()),
            Self::Database { cause, .. } => match cause.sqlite_error_code()? {
                ErrorCode::DiskFull => Some(ErrorKind::StorageFull),
                ErrorCode::ReadOnly | ErrorCode::CannotOpen => Some(ErrorKind::ReadOnlyFilesystem),
                ErrorCode::DatabaseBusy => Some(ErrorKind::ResourceBusy),
                _ => None,
            },
            Self::Damaged { .. } | Self::Newer { .. } => None,
        }
    }
}

impl Store {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.into() }
    }
}
