//! A briefing, as it is shown and as it is kept. A field that is added needs a default, so that old ones still open.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::advice::{Blocker, Move};
use crate::ledger::Ledger;
use crate::repos::Repo;
use crate::sessions::Session;
use crate::todos::Todo;
use crate::vault::Vault;

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Briefing {
    /// When gathering began.
    #[schemars(with = "String")]
    pub time: Timestamp,
    /// The earliest of the sources' cursors.
    #[schemars(with = "String")]
    pub since: Timestamp,
    /// What holds work up, the worst first.
    pub blockers: Vec<Blocker>,
    /// What to do, ranked by what it unblocks.
    pub next: Vec<Move>,
    pub sessions: Vec<Session>,
    /// How many more sessions were active.
    pub more_sessions: usize,
    pub vaults: Vec<Vault>,
    /// All that are open, ranked by commitment and energy.
    pub todos: Vec<Todo>,
    pub repos: Vec<Repo>,
    pub ledger: Ledger,
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Sessions,
    Vaults,
    Todos,
    Repos,
    Ledger,
}

impl Source {
    pub const ALL: [Self; 5] = [Self::Sessions, Self::Vaults, Self::Todos, Self::Repos, Self::Ledger];

    pub fn name(self) -> &'static str {
        match self {
            Self::Sessions => "sessions",
            Self::Vaults => "vaults",
            Self::Todos => "todos",
            Self::Repos => "repos",
            Self::Ledger => "ledger",
        }
    }
}
