//! What a narrow agent may do.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The limits of one role. `None` leaves a matter unlimited.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Confinement {
    pub tools: Option<Vec<ToolKind>>,
    /// Paths and globs, from the project's source.
    pub read: Option<Vec<String>>,
    /// Whether it may also read the files that its prompt names.
    #[serde(rename = "read_named")]
    pub reads_named: bool,
    pub write: Option<Vec<String>>,
    /// The only commands that it may run, each as a program and its first arguments.
    pub allow_commands: Option<Vec<String>>,
    pub deny_commands: Vec<String>,
    /// What it may write through Jarvis. `None` is all for a role that may write anywhere, and else nothing.
    pub records: Option<Vec<Record>>,
}

/// A part of memory that Jarvis writes for an agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    Notes,
    Handoff,
    Progress,
}

impl Record {
    pub const ALL: [Self; 3] = [Self::Notes, Self::Handoff, Self::Progress];

    pub fn name(self) -> &'static str {
        match self {
            Self::Notes => "notes",
            Self::Handoff => "handoff",
            Self::Progress => "progress",
        }
    }

    /// Returns the one that a command's first word, or a tool's name, is about.
    pub fn of_command(word: &str) -> Option<Self> {
        match word {
            "remember" | "forget" => Some(Self::Notes),
            "handoff" => Some(Self::Handoff),
            "progress" => Some(Self::Progress),
            _ => None,
        }
    }
}

impl Confinement {
    /// Returns whether it may have Jarvis change a part of memory or, for `None`, anything else.
    pub fn may_change(&self, record: Option<Record>) -> bool {
        match (&self.records, record) {
            (Some(records), Some(record)) => records.contains(&record),
            _ => self.write.is_none(),
        }
    }

    /// Returns each limit as a line for a person or a model.
    pub fn in_words(&self) -> Vec<String> {
        let listed = |items: &[String]| if items.is_empty() { "nothing".into() } else { items.join(", ") };
        let tools =
            self.tools.as_ref().map(|tools| tools.iter().map(|kind| kind.name().into()).collect::<Vec<_>>());
        let named = self.reads_named.then(|| "the files that its prompt names".to_owned());
        let read = self.read.as_ref().map(|paths| paths.iter().cloned().chain(named).collect::<Vec<_>>());
        let denied = Some(&self.deny_commands).filter(|commands| !commands.is_empty());
        let records =
            self.records.as_ref().map(|all| all.iter().map(|record| record.name().into()).collect());
        let limits = [
            ("Tools", tools.as_ref()),
            ("May read", read.as_ref()),
            ("May write", self.write.as_ref()),
            ("May record through Jarvis", records.as_ref()),
            ("May run", self.allow_commands.as_ref()),
            ("May not run", denied),
        ];
        limits.into_iter().filter_map(|(label, items)| Some(format!("{label}: {}", listed(items?)))).collect()
    }
}

/// A role, as one agent holds it.
#[derive(Clone, Debug)]
pub struct HeldRole {
    pub name: String,
    pub confinement: Confinement,
    /// Where its relative paths start.
    pub anchors: Vec<PathBuf>,
    /// The files and folders that its prompt named.
    pub named: Vec<PathBuf>,
}

/// A family of tools, whatever each agent calls them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ToolKind {
    Read,
    Search,
    Write,
    Shell,
    Web,
    Agent,
    Mcp,
}

impl ToolKind {
    pub const ALL: [Self; 7] =
        [Self::Read, Self::Search, Self::Write, Self::Shell, Self::Web, Self::Agent, Self::Mcp];

    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Search => "search",
            Self::Write => "write",
            Self::Shell => "shell",
            Self::Web => "web",
            Self::Agent => "agent",
            Self::Mcp => "mcp",
        }
    }
}
