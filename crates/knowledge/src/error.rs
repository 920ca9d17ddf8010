//! Why a request to the base was refused.

use std::path::PathBuf;

use jarvis_model::Problem;
use jarvis_sys::git::GitError;

#[derive(Debug, thiserror::Error)]
pub enum KnowledgeError {
    /// The request cannot be met as it stands. Nothing was changed.
    #[error("{message}")]
    Refused { message: String, hint: String },
    #[error("{0}")]
    BadFile(Box<Problem>),
    #[error("the base and its remote both changed {}", files.join(", "))]
    Conflict { base: PathBuf, upstream: String, files: Vec<String> },
    #[error(transparent)]
    Git(#[from] GitError),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl KnowledgeError {
    pub(crate) fn refused(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Refused { message: message.into(), hint: hint.into() }
    }

    /// Returns what the user can do about it.
    pub fn hint(&self) -> Option<String> {
        match self {
            Self::Refused { hint, .. } => Some(hint.clone()),
            Self::BadFile(problem) => Some(problem.cure.clone()),
            Self::Conflict { base, upstream, .. } => Some(format!(
                "nothing was changed; in {} run `git merge {upstream}`, settle those files, commit, \
                 and run `jarvis sync` again",
                base.display()
            )),
            Self::Git(_) | Self::Io(_) => None,
        }
    }
}

impl From<Problem> for KnowledgeError {
    fn from(problem: Problem) -> Self {
        Self::BadFile(Box::new(problem))
    }
}
