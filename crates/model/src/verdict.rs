//! What the gate decides.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The answer to an action. There is no `Allow`: Jarvis never widens what an agent may do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "verdict", rename_all = "snake_case")]
pub enum Verdict {
    NoOpinion,
    Ask(Objection),
    Deny(Objection),
}

/// Which rule stands against an action, and why.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Objection {
    pub rule: String,
    pub reason: String,
    /// What to do instead.
    pub safe_path: String,
}

impl Verdict {
    pub fn objection(&self) -> Option<&Objection> {
        match self {
            Self::NoOpinion => None,
            Self::Ask(objection) | Self::Deny(objection) => Some(objection),
        }
    }

    /// Returns the stricter of two verdicts, or `self` if they are equally strict.
    #[must_use]
    pub fn or_stricter(self, other: Self) -> Self {
        if other.strictness() > self.strictness() { other } else { self }
    }

    fn strictness(&self) -> u8 {
        match self {
            Self::NoOpinion => 0,
            Self::Ask(_) => 1,
            Self::Deny(_) => 2,
        }
    }
}
