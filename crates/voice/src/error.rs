//! What can go wrong, each with its cure.

use jarvis_net::{NetError, StreamError};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum VoiceError {
    #[error("it was stopped")]
    Stopped,
    /// Something is missing, such as a device, a model or leave to reach a host.
    #[error("{message}")]
    Unavailable { message: String, cure: String },
    #[error("{message}")]
    Failed { message: String, cure: String },
}

impl VoiceError {
    pub fn cure(&self) -> Option<&str> {
        match self {
            Self::Stopped => None,
            Self::Unavailable { cure, .. } | Self::Failed { cure, .. } => Some(cure),
        }
    }

    pub(crate) fn unavailable(message: impl Into<String>, cure: impl Into<String>) -> Self {
        Self::Unavailable { message: message.into(), cure: cure.into() }
    }

    pub(crate) fn failed(message: impl Into<String>, cure: impl Into<String>) -> Self {
        Self::Failed { message: message.into(), cure: cure.into() }
    }
}

impl From<NetError> for VoiceError {
    fn from(error: NetError) -> Self {
        let message = error.to_string();
        match error {
            NetError::Refused { entry } => {
                Self::unavailable(message, format!("add \"{entry}\" to the allowed hosts in the settings"))
            }
            NetError::Unencrypted { .. } => Self::unavailable(message, "use an https URL"),
            NetError::NotAUrl => Self::failed(message, "check the URL"),
            NetError::Unreachable { .. } => {
                Self::unavailable(message, "check the network, and that the server runs")
            }
            NetError::Status { status: 401 | 403, .. } => {
                Self::failed(message, "check that this server lets you in, and its key if it needs one")
            }
            NetError::Status { .. } => Self::failed(message, "check the server, or try again later"),
        }
    }
}

impl From<StreamError> for VoiceError {
    fn from(error: StreamError) -> Self {
        match error {
            StreamError::Stopped => Self::Stopped,
            StreamError::Net(error) => error.into(),
            StreamError::BadHeader => Self::failed(error.to_string(), "check the key"),
            StreamError::TimedOut { .. } | StreamError::TooLarge { .. } | StreamError::Broken { .. } => {
                Self::failed(error.to_string(), "check the network and the server, and try again")
            }
        }
    }
}
