//! What the gate is asked about.

use std::path::PathBuf;

use crate::{Agent, Digest, Effects, Manifest};

/// Something that someone wants done.
#[derive(Clone, Debug)]
pub struct Action {
    pub actor: Actor,
    pub deed: Deed,
    pub folder: PathBuf,
    pub project: Option<String>,
    /// The deed in one line, for the ledger.
    pub summary: String,
}

/// Where an action comes from.
#[derive(Clone, Debug)]
pub enum Actor {
    /// Jarvis's own command line. An agent that types there has already passed its hook.
    CommandLine,
    /// An agent's hook. `call` is the same for every hook that one tool call fires.
    Hook { agent: Agent, session: String, call: Option<Digest> },
}

#[derive(Clone, Debug)]
pub enum Deed {
    ToolCall {
        tool: String,
        effects: Effects,
    },
    Command(Manifest),
    /// A rule's check. `needs_grant` holds its digest when a repository, not the owner, wrote it.
    Check {
        effects: Effects,
        needs_grant: Option<Digest>,
    },
}
