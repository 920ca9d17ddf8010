//! What the gate is asked about.

use std::path::Path;

use crate::{Agent, Digest, Effects, Manifest, ToolCall, ToolKind};

/// Something that someone wants done.
#[derive(Clone, Debug)]
pub struct Action<'a> {
    pub actor: Actor<'a>,
    pub deed: Deed<'a>,
    pub folder: &'a Path,
    pub project: Option<&'a str>,
    /// What a grant for this action covers: its project, or else its checkout or folder.
    pub realm: &'a str,
}

/// Where an action comes from.
#[derive(Clone, Copy, Debug)]
pub enum Actor<'a> {
    /// Jarvis's own command line. An agent that types there has already passed its hook.
    CommandLine,
    Hook(Caller<'a>),
    /// An agent that calls a tool of `jarvis mcp`.
    Mcp,
    /// A person's click.
    Hud,
    /// Jarvis itself, at work on the task that has this session.
    Task(&'a str),
    /// A person's spoken words.
    Voice,
    /// The assistant, on what a model proposed.
    Assistant,
}

/// One hook call of one agent.
#[derive(Clone, Copy, Debug)]
pub struct Caller<'a> {
    pub agent: Agent,
    pub session: &'a str,
    /// The same for the two hooks that one call fires when Jarvis is connected twice.
    pub payload: Option<&'a Digest>,
    /// The agent's own ID for the tool call, and for the call that it is part of.
    pub tool_use: Option<&'a str>,
    pub parent_tool_use: Option<&'a str>,
    pub in_project: bool,
}

#[derive(Clone, Debug)]
pub enum Deed<'a> {
    ToolCall {
        tool: &'a str,
        kind: Option<ToolKind>,
        call: &'a ToolCall,
        effects: &'a Effects,
    },
    /// One of Jarvis's commands, with its name and subject as `line`.
    Command {
        manifest: Manifest,
        only_shows: bool,
        line: &'a str,
    },
    /// A command of the body, or one that a model proposed. `detail` is shown to whoever approves it, and never logged.
    Act {
        manifest: Manifest,
        line: &'a str,
        detail: &'a str,
        effects: &'a Effects,
    },
    /// A rule's check. `needs_grant` holds its digest when a repository, not the owner, wrote it.
    Check {
        command: &'a str,
        effects: &'a Effects,
        needs_grant: Option<&'a Digest>,
    },
}

impl<'a> Actor<'a> {
    /// Returns the agent's name, or `cli`, `mcp`, `hud`, `voice`, `task` or `assistant`.
    pub fn source(self) -> &'static str {
        match self {
            Self::CommandLine => "cli",
            Self::Mcp => "mcp",
            Self::Hud => "hud",
            Self::Task(_) => "task",
            Self::Voice => "voice",
            Self::Assistant => "assistant",
            Self::Hook(caller) => caller.agent.name(),
        }
    }

    pub fn session(self) -> Option<&'a str> {
        match self {
            Self::CommandLine | Self::Mcp | Self::Hud | Self::Voice | Self::Assistant => None,
            Self::Task(session) => Some(session),
            Self::Hook(caller) => Some(caller.session),
        }
    }
}
