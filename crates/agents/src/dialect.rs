//! The facts that each agent's module supplies.

use jarvis_model::{Agent, ToolKind};
use serde_json::Value;

use crate::Subagent;
use crate::edit::json::Syntax;
use crate::hook::{Event, Fields, PayloadError};
use crate::{claude, codex, gemini};

/// Seconds that an agent waits for the hook. A healthy one takes milliseconds, a loaded machine far more.
pub const TIMEOUT_SECONDS: u64 = 30;

/// How one agent names and shapes its hooks.
pub struct Dialect {
    /// The agent's folder, in the home folder and in a project.
    pub folder: &'static str,
    pub user_file: &'static str,
    pub project_file: &'static str,
    pub syntax: Syntax,
    /// Every event that Jarvis registers, including those that it only listens to so far.
    pub events: &'static [&'static str],
    pub before_tool: &'static str,
    /// Returns the settings entry that runs a command line on an event.
    pub handler: fn(event: &str, line: String) -> Value,
    pub read_event: fn(name: &str, payload: &Fields) -> Result<Event, PayloadError>,
    /// Returns the family of a tool whose input Jarvis does not read, or `None` if it only keeps the books.
    pub other_tool_kind: fn(tool: &str) -> Option<ToolKind>,
    pub subagent_format: Option<SubagentFormat>,
}

/// How an agent wants a sub-agent defined.
pub struct SubagentFormat {
    pub extension: &'static str,
    /// Returns a file's text, with the comment `mark` as its first or second line.
    pub text: fn(subagent: &Subagent, mark: &str) -> String,
}

impl Dialect {
    pub fn of(agent: Agent) -> &'static Self {
        match agent {
            Agent::Claude => &claude::DIALECT,
            Agent::Codex => &codex::DIALECT,
            Agent::Gemini => &gemini::DIALECT,
        }
    }
}
