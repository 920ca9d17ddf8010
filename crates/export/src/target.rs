//! The programs that rules are exported for, and where each looks for them.

use jarvis_model::Agent;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A program that reads instruction files. They are compiled for in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    Codex,
    Gemini,
    Claude,
    Cursor,
    Copilot,
}

/// A folder of files, each of which says in its front matter which paths it is for.
#[derive(Clone, Copy)]
pub(crate) struct RulesFolder {
    pub path: &'static str,
    pub ending: &'static str,
    /// The key that holds the patterns, in lowercase.
    pub key: &'static str,
}

pub(crate) const AGENTS_FILE: &str = "AGENTS.md";
pub(crate) const COPILOT_FILE: &str = ".github/copilot-instructions.md";

impl Target {
    pub const ALL: [Self; 5] = [Self::Codex, Self::Gemini, Self::Claude, Self::Cursor, Self::Copilot];

    pub fn name(self) -> &'static str {
        match self {
            Self::Codex => Agent::Codex.name(),
            Self::Gemini => Agent::Gemini.name(),
            Self::Claude => Agent::Claude.name(),
            Self::Cursor => "cursor",
            Self::Copilot => "copilot",
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Codex => Agent::Codex.title(),
            Self::Gemini => Agent::Gemini.title(),
            Self::Claude => Agent::Claude.title(),
            Self::Cursor => "Cursor",
            Self::Copilot => "Copilot",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|target| target.name().eq_ignore_ascii_case(name))
    }

    pub(crate) fn agent(self) -> Option<Agent> {
        Agent::from_name(self.name())
    }

    /// Returns the files that a block may stand in, in any folder. Of those that exist, the first is read.
    pub(crate) fn folder_files(self) -> &'static [&'static str] {
        match self {
            Self::Codex => &["AGENTS.override.md", AGENTS_FILE],
            Self::Gemini => &["GEMINI.md"],
            Self::Claude | Self::Cursor | Self::Copilot => &[],
        }
    }

    /// Returns the file at the repository's top that an editor always reads, besides AGENTS.md.
    pub(crate) fn top_file(self) -> Option<&'static str> {
        match self {
            Self::Cursor => Some(".cursorrules"),
            Self::Copilot => Some(COPILOT_FILE),
            Self::Codex | Self::Gemini | Self::Claude => None,
        }
    }

    pub(crate) fn rules_folder(self) -> Option<RulesFolder> {
        let (path, ending, key) = match self {
            Self::Claude => (".claude/rules", ".md", "paths"),
            Self::Cursor => (".cursor/rules", ".mdc", "globs"),
            Self::Copilot => (".github/instructions", ".instructions.md", "applyto"),
            Self::Codex | Self::Gemini => return None,
        };
        Some(RulesFolder { path, ending, key })
    }
}
