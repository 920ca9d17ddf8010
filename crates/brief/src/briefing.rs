//! A briefing, as it is shown and as it is kept. A field that is added needs a default, so that old ones still open.

use std::path::Path;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Places;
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

impl Briefing {
    /// Returns whether it names a place or a project that is now withheld from its reader.
    pub fn tells_of_withheld(&self, places: &dyn Places) -> bool {
        let below = |top: &String, names: Vec<&String>| {
            places.is_withheld(Path::new(top))
                || names.iter().any(|name| places.is_withheld(&Path::new(top).join(name)))
        };
        let ledger = &self.ledger;
        let advised = self
            .next
            .iter()
            .flat_map(|step| &step.project)
            .chain(self.todos.iter().flat_map(|todo| &todo.project));
        let recorded = ledger
            .denials
            .iter()
            .map(|denial| &denial.project)
            .chain(ledger.handoffs.iter().map(|handoff| &handoff.project));
        let in_repo = |repo: &Repo| {
            below(&repo.path, repo.files.iter().collect())
                || repo.worktrees.iter().any(|tree| below(&tree.path, tree.uncommitted.iter().collect()))
        };
        advised.chain(recorded).any(|id| places.is_project_withheld(id))
            || self
                .sessions
                .iter()
                .any(|session| session.folder.iter().any(|top| below(top, session.files.iter().collect())))
            || self
                .vaults
                .iter()
                .any(|vault| below(&vault.path, vault.notes.iter().map(|note| &note.path).collect()))
            || self.repos.iter().any(in_repo)
            || ledger.tasks.iter().any(|task| {
                places.is_withheld(&task.folder)
                    || task.project.iter().any(|id| places.is_project_withheld(id))
            })
    }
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
