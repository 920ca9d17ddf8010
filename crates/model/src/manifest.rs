//! What the command table says about each command.

use schemars::JsonSchema;
use serde::Serialize;

use crate::Run;

/// The facts about one command that the gate and the front ends act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Manifest {
    /// The words after `jarvis`, such as `project add`.
    pub name: &'static str,
    pub audience: Audience,
    /// The options that only a person may give, even where an agent may run the rest.
    pub person_only_options: &'static [&'static str],
    pub risk: Risk,
    /// The options with which it only shows.
    pub showing_options: &'static [&'static str],
    /// Whether it works after `jarvis stop`, as whatever only shows does too.
    pub while_stopped: bool,
    pub cost: Cost,
    pub concurrency: Concurrency,
    pub cancellation: Cancellation,
}

/// Who may run a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Audience {
    Agents,
    /// A person, or the assistant that they talk to, and no coding agent.
    Assistant,
    PersonOnly,
}

/// The most that a command can change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Risk {
    Shows,
    /// It can only make Jarvis stricter.
    Stops,
    /// It exchanges what is already committed with the base's remote.
    Syncs,
    /// It writes a project's handoff or progress log.
    Records,
    /// It writes or removes a note.
    Remembers,
    ChangesBase,
    ChangesAgentSettings,
    Approves,
    RunsCommands,
    /// It sets an agent to work on what nobody has approved yet.
    Delegates,
    /// It changes something outside Jarvis: a file, a window, a page or a printer.
    Acts,
}

/// What running a command spends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Cost {
    Instant,
    /// It waits for other programs.
    Slow,
    Network,
}

/// Whether a command can run beside others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Concurrency {
    Shared,
    /// It holds the base's lock.
    Exclusive,
}

/// What an interrupt does to a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Cancellation {
    /// It dies at once, and every file is either old or new.
    Immediate,
    /// It ends what it started and reports how far it came.
    Graceful,
}

impl Run {
    /// Returns the words of a run of `jarvis` that are not options, which start with its command's name.
    pub fn jarvis_words(&self) -> impl Iterator<Item = &str> {
        let arguments = if self.program == "jarvis" { self.arguments.as_slice() } else { &[] };
        // Of the options that may come before a command's name, only this one takes a value.
        let is_value = move |at: usize| at > 0 && arguments[at - 1] == "--home";
        let words =
            arguments.iter().enumerate().filter(move |(at, word)| !word.starts_with('-') && !is_value(*at));
        words.map(|(_, word)| word.as_str())
    }
}
