//! A person's leave for what a rule would stop: once, or standing.

use std::fmt;
use std::path::PathBuf;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

/// One request for a person's yes. It binds the digest of exactly what it shows, expires, and is used once.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Approval {
    #[schemars(with = "String")]
    pub id: ApprovalId,
    pub state: ApprovalState,
    #[serde(flatten)]
    pub request: Request,
    #[schemars(with = "String")]
    pub asked_at: Timestamp,
    #[schemars(with = "String")]
    pub expires_at: Timestamp,
}

/// What a person is shown.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Request {
    /// The rules that ask, and the reason of each.
    pub rules: Vec<String>,
    pub reasons: Vec<String>,
    /// The command, or the file with its change. Secrets are masked.
    pub summary: String,
    pub folder: PathBuf,
    pub project: Option<String>,
    /// What a grant made from this request would cover.
    pub realm: String,
    /// The agent's name, or `cli`, `mcp`, `hud`, `voice`, `task` or `assistant`.
    pub source: String,
    pub session: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ApprovalState {
    Pending,
    Approved,
    Rejected,
    Used,
}

impl ApprovalState {
    pub const ALL: [Self; 4] = [Self::Pending, Self::Approved, Self::Rejected, Self::Used];

    pub fn name(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Approved => "approved",
            Self::Rejected => "rejected",
            Self::Used => "used",
        }
    }
}

/// The standing form of an approval: one rule, in one project, until it ends or is revoked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Grant {
    #[schemars(with = "String")]
    pub id: ApprovalId,
    #[serde(flatten)]
    pub terms: Terms,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Terms {
    pub rule: String,
    /// A project's ID, a folder that is in none, or null for wherever its session works.
    pub project: Option<String>,
    /// The one session that it is for.
    pub session: Option<String>,
    /// The digest of the one command that it is for.
    pub digest: Option<String>,
    #[schemars(with = "Option<String>")]
    pub expires_at: Option<Timestamp>,
}

/// The ID of an approval (`A12`) or of a grant (`G3`). The letter keeps them from each other, and from tasks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ApprovalId {
    Approval(i64),
    Grant(i64),
}

impl ApprovalId {
    pub fn parse(text: &str) -> Option<Self> {
        let number =
            text.get(1..).filter(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()))?.parse().ok()?;
        match text.as_bytes()[0].to_ascii_uppercase() {
            b'A' => Some(Self::Approval(number)),
            b'G' => Some(Self::Grant(number)),
            _ => None,
        }
    }

    pub fn number(self) -> i64 {
        match self {
            Self::Approval(number) | Self::Grant(number) => number,
        }
    }
}

impl fmt::Display for ApprovalId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Approval(number) => write!(formatter, "A{number}"),
            Self::Grant(number) => write!(formatter, "G{number}"),
        }
    }
}

impl Serialize for ApprovalId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
