//! Why a command did not do its work.

use std::io::ErrorKind;

use jarvis_agents::ConnectError;
use jarvis_body::BodyError;
use jarvis_forge::ForgeError;
use jarvis_gate::Refusal;
use jarvis_knowledge::KnowledgeError;
use jarvis_providers::ProviderError;
use jarvis_queue::QueueError;
use jarvis_sandbox::SandboxError;
use jarvis_store::StoreError;
use jarvis_sys::git::GitError;

/// What begins the message for something that this machine cannot do.
pub(crate) const UNAVAILABLE: &str = "unavailable: ";

/// Git, and an error that quotes another, tell of these only in words: the system's, git's or SQLite's.
const DISK_TROUBLES: [(&str, ErrorKind); 6] = [
    ("No space left on device", ErrorKind::StorageFull),
    ("Out of diskspace", ErrorKind::StorageFull),
    ("failed to write new configuration file", ErrorKind::StorageFull),
    ("database or disk is full", ErrorKind::StorageFull),
    ("Read-only file system", ErrorKind::ReadOnlyFilesystem),
    ("attempt to write a readonly database", ErrorKind::ReadOnlyFilesystem),
];

#[derive(Debug, thiserror::Error)]
pub enum AppError {
    #[error("{message}")]
    Failed { message: String, hint: String },
    /// The command was called wrongly.
    #[error("{message}")]
    Misuse { message: String, hint: String },
    /// The gate has put it before a person.
    #[error("this needs your yes, as {id}: {reason}")]
    Waits { id: jarvis_model::ApprovalId, reason: String, hint: String },
    /// The gate, or the person whom it asked, said no.
    #[error("{message}")]
    Refused { message: String, hint: String },
    #[error("it was stopped")]
    Halted,
    #[error("nothing was changed")]
    Declined,
    #[error(transparent)]
    Knowledge(#[from] KnowledgeError),
    #[error(transparent)]
    Connect(#[from] ConnectError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Sandbox(#[from] SandboxError),
    #[error(transparent)]
    Repository(#[from] jarvis_tasks::RepositoryError),
    #[error(transparent)]
    Forge(#[from] ForgeError),
    #[error(transparent)]
    Git(#[from] GitError),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl AppError {
    pub fn failed(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Failed { message: message.into(), hint: hint.into() }
    }

    pub fn misuse(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Misuse { message: message.into(), hint: hint.into() }
    }

    /// Returns the cause and the cure in one sentence.
    pub fn with_hint(&self) -> String {
        self.hint().iter().fold(self.to_string(), |message, hint| format!("{message}; {hint}"))
    }

    /// Returns whether a forge was out of reach, so that the same may work later.
    pub(crate) fn is_passing(&self) -> bool {
        matches!(
            self,
            Self::Forge(ForgeError::Limited { .. } | ForgeError::Unclear(_))
                | Self::Repository(jarvis_tasks::RepositoryError::Unreachable(_))
        )
    }

    fn io_kind(&self) -> Option<ErrorKind> {
        match self {
            Self::Io(error) | Self::Knowledge(KnowledgeError::Io(error))
                if error.kind() != ErrorKind::Other =>
            {
                Some(error.kind())
            }
            Self::Store(error) => error.io_kind(),
            Self::Misuse { .. } | Self::Waits { .. } => None,
            _ => DISK_TROUBLES
                .into_iter()
                .find(|(words, _)| self.to_string().contains(words))
                .map(|(_, kind)| kind),
        }
    }

    /// Returns what to do next.
    pub fn hint(&self) -> Option<String> {
        match self.io_kind() {
            Some(ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem) => {
                return Some(
                    "this needs leave to write there; an agent's sandbox may be what withholds it".into(),
                );
            }
            Some(ErrorKind::StorageFull | ErrorKind::QuotaExceeded) => {
                return Some("free some space on that disk, and try again".into());
            }
            Some(ErrorKind::ResourceBusy) => return Some("another program holds it; try again".into()),
            _ => {}
        }
        match self {
            Self::Store(StoreError::Damaged { .. }) => {
                Some("`jarvis doctor` sets it aside, and saves what it can".into())
            }
            Self::Store(StoreError::Database { .. }) => Some("`jarvis doctor` checks the database".into()),
            Self::Store(StoreError::Newer { .. }) => Some("install that version; nothing was changed".into()),
            Self::Failed { hint, .. }
            | Self::Misuse { hint, .. }
            | Self::Waits { hint, .. }
            | Self::Refused { hint, .. } => Some(hint.clone()),
            Self::Repository(jarvis_tasks::RepositoryError::Gone(_)) => Some(
                "work keeps to the folder that it began in: move the repository back, or begin anew".into(),
            ),
            Self::Knowledge(error) => error.hint(),
            Self::Sandbox(error) => Some(error.cure().into()),
            Self::Connect(error) => Some(error.hint()),
            Self::Forge(error) if error.has_status(&[401, 403, 404]) => {
                Some("check that the token is valid, and has rights to this repository".into())
            }
            Self::Declined
            | Self::Halted
            | Self::Forge(_)
            | Self::Store(_)
            | Self::Repository(_)
            | Self::Git(_)
            | Self::Io(_) => None,
        }
    }
}

impl From<QueueError> for AppError {
    fn from(error: QueueError) -> Self {
        match error {
            QueueError::Refused { message, cure } => Self::failed(message, cure),
            QueueError::Store(error) => error.into(),
            QueueError::Git(error) => error.into(),
            QueueError::Io(error) => error.into(),
        }
    }
}

impl From<Box<Refusal>> for AppError {
    fn from(refusal: Box<Refusal>) -> Self {
        Self::failed(refusal.objection.reason, refusal.objection.safe_path)
    }
}

impl From<BodyError> for AppError {
    fn from(error: BodyError) -> Self {
        match error {
            BodyError::Stopped => Self::Halted,
            BodyError::Unavailable { message, cure } => Self::failed(format!("{UNAVAILABLE}{message}"), cure),
            BodyError::Failed { message, cure } => Self::failed(message, cure),
        }
    }
}

impl From<ProviderError> for AppError {
    fn from(error: ProviderError) -> Self {
        match error {
            ProviderError::Stopped => Self::Halted,
            error => Self::failed(error.to_string(), error.cure()),
        }
    }
}
