//! Where one connection lives.

use std::path::PathBuf;

use jarvis_model::Agent;
use jarvis_sys::git::Checkout;
use jarvis_sys::path::real;

use super::{Connections, Level, Origin, Records};
use crate::Machine;
use crate::dialect::Dialect;

/// One agent's settings at one level.
pub struct Site<'a> {
    pub machine: &'a Machine,
    pub records: Records<'a>,
    pub agent: Agent,
    /// The checkout that was named, at the project level.
    pub root: Option<PathBuf>,
    /// The checkout that holds `file`. Claude Code and Codex look in the main one from every worktree.
    pub owner: Option<PathBuf>,
    /// The file that holds the hooks.
    pub file: PathBuf,
}

impl<'a> Site<'a> {
    pub fn new(connections: &'a Connections, agent: Agent, level: &Level) -> Self {
        let (machine, dialect) = (connections.machine, Dialect::of(agent));
        let root = match level {
            Level::User => None,
            Level::Project(root) => Some(real(root)),
        };
        let checkout = root.as_deref().filter(|_| agent != Agent::Gemini).and_then(Checkout::at);
        let main = checkout.as_ref().and_then(Checkout::main).map(real);
        let owner = main.or(root.clone());
        let file = match &owner {
            Some(owner) => owner.join(dialect.folder).join(dialect.project_file),
            None => machine.folder(agent).join(dialect.user_file),
        };
        Self { machine, records: Records::new(&connections.records), agent, root, owner, file }
    }

    pub fn dialect(&self) -> &'static Dialect {
        Dialect::of(self.agent)
    }

    /// Returns what is known, or else likely, about the settings file before Jarvis changed it.
    pub fn origin(&self) -> Origin {
        self.records.origin(&self.file).unwrap_or_else(|| Origin::guessed(&self.file, self.owner.as_deref()))
    }

    /// Returns whether a project's file is the user's own, as when the home folder is a repository.
    pub fn is_users_file_too(&self) -> bool {
        self.root.is_some()
            && real(&self.file) == real(&self.machine.folder(self.agent).join(self.dialect().user_file))
    }

    /// Returns the folder that a linked worktree needs before Codex looks for hooks at all.
    pub fn marker_folder(&self) -> Option<PathBuf> {
        self.root
            .as_ref()
            .filter(|_| self.agent == Agent::Codex && self.root != self.owner)
            .map(|root| root.join(self.dialect().folder))
    }

    /// Returns the cure for all that connecting again repairs.
    pub fn reconnect(&self) -> String {
        match &self.root {
            Some(root) => {
                format!("run `jarvis connect {} --project` in {}", self.agent.name(), root.display())
            }
            None => format!("run `jarvis connect {}`", self.agent.name()),
        }
    }
}
