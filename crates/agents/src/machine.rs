//! Finding agents' folders and programs the way the agents do.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jarvis_model::Agent;
use jarvis_sys::path::real;

use crate::dialect::Dialect;

/// The user's home folder and environment, as the binary found them.
#[derive(Clone)]
pub struct Machine {
    pub home: PathBuf,
    pub variables: BTreeMap<String, String>,
}

impl Machine {
    /// Returns the agents whose program is on the `PATH` or whose folder exists.
    pub fn installed(&self) -> Vec<Agent> {
        let present = |agent: &Agent| self.folder(*agent).is_dir() || self.program(*agent).is_some();
        Agent::ALL.into_iter().filter(present).collect()
    }

    /// Returns the folder that holds an agent's user-level settings.
    pub fn folder(&self, agent: Agent) -> PathBuf {
        let name = Dialect::of(agent).folder;
        let chosen = match agent {
            Agent::Claude => self.path_in("CLAUDE_CONFIG_DIR"),
            // Codex resolves links in this variable alone, and its trust keys hold the result.
            Agent::Codex => self.path_in("CODEX_HOME").map(|folder| real(&folder)),
            Agent::Gemini => self.path_in("GEMINI_CLI_HOME").map(|home| home.join(name)),
        };
        chosen.unwrap_or_else(|| self.home.join(name))
    }

    /// Returns the agent whose shell this process runs in, with its session's ID where it gives one.
    pub fn calling_agent(&self) -> Option<(Agent, Option<&str>)> {
        let signs = [
            (Agent::Codex, "CODEX_THREAD_ID", "CODEX_THREAD_ID"),
            (Agent::Gemini, "GEMINI_CLI", "GEMINI_SESSION_ID"),
            (Agent::Claude, "CLAUDECODE", "CLAUDE_CODE_SESSION_ID"),
        ];
        let (agent, _, session) = signs.into_iter().find(|(_, sign, _)| self.variable(sign).is_some())?;
        Some((agent, self.variable(session)))
    }

    pub fn program(&self, agent: Agent) -> Option<PathBuf> {
        jarvis_sys::process::find(agent.name(), self.variable("PATH"))
    }

    pub(crate) fn path_in(&self, name: &str) -> Option<PathBuf> {
        std::path::absolute(self.variable(name)?).ok()
    }

    pub(crate) fn variable(&self, name: &str) -> Option<&str> {
        let named = |key: &str| key == name || cfg!(windows) && key.eq_ignore_ascii_case(name);
        let (_, value) = self.variables.iter().find(|(key, _)| named(key))?;
        Some(value.as_str()).filter(|value| !value.is_empty())
    }
}

impl std::fmt::Debug for Machine {
    /// Leaves the variables out, since they may hold keys.
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Machine").field("home", &self.home).finish_non_exhaustive()
    }
}
