//! Why a model gave no answer.

use jarvis_model::text::{clip, one_line, printable};
use jarvis_model::{Agent, redact};
use jarvis_net::{NetError, StreamError};

const MAX_QUOTED_BYTES: usize = 400;

/// None of these holds a key, or more of a URL than its host.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ProviderError {
    #[error("it was stopped")]
    Stopped,
    #[error("the provider's address is not an http or https URL")]
    NotAUrl,
    /// `entry` would allow it.
    #[error("{entry} is not among the allowed hosts")]
    NotAllowed { entry: String },
    #[error("the key for {host} would travel unencrypted")]
    Unencrypted { host: String },
    #[error("there is no key for {host}")]
    NoKey { host: String },
    #[error("the key holds characters that cannot be sent")]
    BadKey,
    #[error("cannot reach {host}: {cause}")]
    Unreachable { host: String, cause: String },
    #[error("{host} answered with status {status}: {message}")]
    Status { host: String, status: u16, message: String },
    /// The server reported an error in the middle of a reply.
    #[error("the model failed: {message}")]
    Failed { message: String },
    #[error("the model's reply broke off before its end")]
    Broken,
    #[error("the reply is not in the format that `kind` names")]
    Malformed,
    #[error("the reply is larger than {} MB, or has more than {} calls", crate::MAX_REPLY_BYTES >> 20, crate::MAX_CALLS)]
    TooLarge,
    #[error("the model did not finish in time")]
    TimedOut,
    #[error("`{}` is not on the PATH", .0.name())]
    NotInstalled(Agent),
    #[error("{} gave no answer: {message}", agent.title())]
    Agent { agent: Agent, message: String },
}

impl ProviderError {
    /// Returns what the user can do about it.
    pub fn cure(&self) -> String {
        match self {
            Self::Stopped => "ask again when you are ready".into(),
            Self::NotAUrl | Self::Malformed | Self::Status { status: 300..=399, .. } => {
                "check `kind` and `url` under [provider]".into()
            }
            Self::NotAllowed { entry } => format!("add \"{entry}\" to `allowed_hosts` in the settings"),
            Self::Unencrypted { .. } => "use an https URL, or take the key out of [provider]".into(),
            Self::NoKey { .. } | Self::BadKey | Self::Status { status: 401 | 403, .. } => {
                "check the key that `key_variable` or `key_command` under [provider] names".into()
            }
            Self::Unreachable { .. } => "check that the server runs, and `url` under [provider]".into(),
            Self::Status { status: 404, .. } => "check `model` and `url` under [provider]".into(),
            Self::Status { status: 402 | 429, .. } => "wait a little, or check your account's limits".into(),
            Self::Status { status: 500.., .. } | Self::Failed { .. } | Self::Broken => {
                "try again; if it goes on, look at the server's log or its status page".into()
            }
            Self::Status { .. } => {
                "check that `model` under [provider] takes tools, and has room for `prompt_tokens`".into()
            }
            Self::TooLarge => "ask for less, or choose another `model` under [provider]".into(),
            Self::TimedOut => "raise `timeout_seconds` under [provider], or choose a faster model".into(),
            Self::NotInstalled(agent) => {
                format!("install {}, or choose another `kind` under [provider]", agent.title())
            }
            Self::Agent { agent, .. } => {
                format!("check that `{}` answers when you run it yourself", agent.name())
            }
        }
    }
}

impl From<NetError> for ProviderError {
    fn from(error: NetError) -> Self {
        match error {
            NetError::NotAUrl => Self::NotAUrl,
            NetError::Refused { entry } => Self::NotAllowed { entry },
            NetError::Unencrypted { host } => Self::Unencrypted { host },
            NetError::Unreachable { host, cause } => Self::Unreachable { host, cause },
            NetError::Status { host, status } => Self::Status { host, status, message: String::new() },
        }
    }
}

impl From<StreamError> for ProviderError {
    fn from(error: StreamError) -> Self {
        match error {
            StreamError::Stopped => Self::Stopped,
            StreamError::TimedOut { .. } => Self::TimedOut,
            StreamError::TooLarge { .. } => Self::TooLarge,
            StreamError::Broken { .. } => Self::Broken,
            StreamError::BadHeader => Self::BadKey,
            StreamError::Net(error) => error.into(),
        }
    }
}

/// Returns another program's words in a form that can be shown and kept. Servers do repeat a key that they refuse.
pub(crate) fn quoted(words: &str, secrets: &[String]) -> String {
    let masked = secrets.iter().fold(words.to_owned(), |words, secret| words.replace(secret, "…"));
    printable(&clip(&redact(&one_line(&masked)), MAX_QUOTED_BYTES))
}
