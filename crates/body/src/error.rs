//! How an act ends early.

/// Returns whether the act in progress must end now.
pub type Halt<'a> = &'a (dyn Fn() -> bool + Sync);

#[derive(Debug, thiserror::Error)]
pub enum BodyError {
    #[error("it was stopped")]
    Stopped,
    /// This machine lacks what the act needs.
    #[error("{message}")]
    Unavailable { message: String, cure: String },
    #[error("{message}")]
    Failed { message: String, cure: String },
}

impl BodyError {
    pub(crate) fn unavailable(message: impl Into<String>, cure: impl Into<String>) -> Self {
        Self::Unavailable { message: message.into(), cure: cure.into() }
    }

    pub(crate) fn failed(message: impl Into<String>, cure: impl Into<String>) -> Self {
        Self::Failed { message: message.into(), cure: cure.into() }
    }
}
