//! What is remembered of one session from one hook call to the next.

use std::collections::{BTreeMap, BTreeSet};

use jarvis_agents::hook::{Event, Payload};
use jarvis_knowledge::Location;
use jarvis_model::{Agent, Digest, ToolCall};
use jarvis_store::Scratch;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::recall::{Duties, Recalled};
use super::roles::Named;
use super::{Call, Connection};

use crate::App;

/// The two hooks of one event start together, or one right after the other.
const TWIN_WINDOW: SignedDuration = SignedDuration::from_secs(30);
const MAX_RECENT_EVENTS: usize = 16;
const MAX_RUNNING_CALLS: usize = 32;
/// The key of a sub-agent whose calls carry no ID.
const UNNAMED_SUBAGENT: &str = "(sub-agent)";

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Memory {
    /// Where the session began, which decides whether it may see a personal scope.
    origin: Option<String>,
    /// Whether that is known from its start, and not just from the first call seen.
    saw_start: bool,
    /// The main agent's context is under the empty key, and each sub-agent's under its ID.
    contexts: BTreeMap<String, Context>,
    unnamed_subagents: usize,
    recent: Vec<Handled>,
    pub warned: BTreeSet<String>,
    pub turn: Turn,
    pub duties: Duties,
    /// The request behind each call that is at the agent's own prompt, by the call's digest.
    pub prompted: BTreeMap<String, i64>,
    pub named: Named,
    /// The folder in which each running call that changes folder began, by its ID.
    started_in: Vec<(String, String)>,
}

/// What one model's context holds.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Context {
    pub introduced: bool,
    /// The digests of the items that were sent or named, so that an edited rule is sent again.
    pub sent: BTreeSet<String>,
    /// The rules for which an override was sent.
    pub replaced: BTreeSet<String>,
    pub topics: Vec<String>,
    /// The signatures of the selections that it lacks nothing of, which spare most calls the parsing of any rule.
    pub complete: Vec<u64>,
    pub recalled: Recalled,
}

/// What has happened since the last turn ended.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Turn {
    pub changed: BTreeMap<String, Timestamp>,
    /// The digests of the commands that ran after the first change.
    pub ran: BTreeMap<String, Timestamp>,
    /// Whether the agent has committed, which hides its changes from a plain `jarvis verify`.
    pub committed: bool,
    pub sent_back: bool,
}

/// An event that must be acted on once, though two connections may report it.
#[derive(Debug, Serialize, Deserialize)]
struct Handled {
    payload: String,
    in_project: bool,
    time: Timestamp,
}

/// Returns the ID of a call after which its agent may report another folder than the one that it ran from.
pub(super) fn may_move<'p>(connection: &Connection, payload: &'p Payload) -> Option<&'p str> {
    let (Event::BeforeTool { call, .. } | Event::AfterTool { call, .. }) = &payload.event else {
        return None;
    };
    let ToolCall::Shell { command, .. } = call else { return None };
    let changes_folder = ["cd", "pushd", "popd"].iter().any(|word| command.contains(word));
    payload.tool_use.as_deref().filter(|_| connection.agent == Agent::Claude && changes_folder)
}

impl Memory {
    /// Locks the session's record. Where none can be kept, the session starts afresh on every call.
    pub fn open(app: &App, connection: &Connection, payload: &Payload) -> (Option<Scratch>, Self) {
        let session = Digest::of([connection.agent.name(), &payload.session]);
        match app.keeps_state().then(|| app.store.scratch(&session)) {
            Some(Ok((scratch, memory))) => (Some(scratch), memory),
            Some(Err(_)) | None => (None, Self::default()),
        }
    }

    pub fn note_origin(&mut self, call: &Call) {
        let begins =
            matches!(call.payload.event, Event::SessionStart { .. }) && !call.payload.follows_compaction;
        if begins || self.origin.is_none() {
            self.origin = Some(call.here.path.to_string_lossy().into());
            self.saw_start = begins;
        }
    }

    pub fn note_start(&mut self, call: &Call) {
        if let (Event::BeforeTool { .. }, Some(id)) =
            (&call.payload.event, may_move(call.connection, call.payload))
        {
            self.started_in.drain(..self.started_in.len().saturating_sub(MAX_RUNNING_CALLS));
            self.started_in.push((id.into(), call.here.path.to_string_lossy().into()));
        }
    }

    pub fn start_of(&self, id: &str) -> Option<&str> {
        self.started_in.iter().rfind(|(call, _)| call == id).map(|(_, folder)| folder.as_str())
    }

    pub fn origin<'a>(&self, call: &Call<'a>) -> Location<'a> {
        let elsewhere = self.origin.as_deref().filter(|origin| call.here.path != **origin);
        elsewhere.map_or_else(|| call.here.clone(), |origin| call.library.scopes.locate_real(origin.into()))
    }

    /// Returns where the session began or, if that was not seen, where it is now. A guess is no ground for a denial.
    pub fn known_origin<'a>(&self, call: &Call<'a>) -> Location<'a> {
        if self.saw_start { self.origin(call) } else { call.here.clone() }
    }

    /// Returns the context that a call belongs to.
    pub fn context(&mut self, call: &Call) -> &mut Context {
        self.contexts.entry(self.key(call)).or_default()
    }

    /// Follows the session's contexts as they begin and end. Returns false if a twin hook has done so already.
    pub fn follow(&mut self, call: &Call, bytes: &[u8]) -> bool {
        let (event, brackets) = (&call.payload.event, call.payload.brackets_subagent());
        let is_repeatable = matches!(event, Event::BeforeTool { .. } | Event::AfterTool { .. }) && !brackets;
        if !is_repeatable && self.is_twin(call, bytes) {
            return false;
        }

        match event {
            Event::SessionStart { fresh: true } | Event::Compacted => {
                // The work goes on after a compaction, and so do its topics.
                let context = self.context(call);
                *context = Context { topics: std::mem::take(&mut context.topics), ..Context::default() };
                self.warned.clear();
            }
            Event::BeforeTool { .. } if brackets => {
                self.unnamed_subagents += 1;
                self.contexts.remove(UNNAMED_SUBAGENT);
            }
            Event::AfterTool { .. } if brackets => {
                self.unnamed_subagents = self.unnamed_subagents.saturating_sub(1)
            }
            Event::Prompt { .. } | Event::TurnEnd { subagent: false } => self.unnamed_subagents = 0,
            Event::SessionStart { fresh: false }
            | Event::SubagentStart
            | Event::BeforeTool { .. }
            | Event::AfterTool { .. }
            | Event::TurnEnd { subagent: true }
            | Event::SessionEnd
            | Event::Other => {}
        }
        true
    }

    pub fn is_main(&self, call: &Call) -> bool {
        self.key(call).is_empty()
    }

    fn key(&self, call: &Call) -> String {
        let unnamed = (self.unnamed_subagents > 0).then_some(UNNAMED_SUBAGENT);
        call.payload.subagent.as_deref().or(unnamed).unwrap_or_default().into()
    }

    fn is_twin(&mut self, call: &Call, bytes: &[u8]) -> bool {
        let (payload, in_project, time) =
            (Digest::of([bytes]).short().to_owned(), call.connection.in_project, call.app.now());
        self.recent.retain(|handled| time.duration_since(handled.time) < TWIN_WINDOW);
        if let Some(at) = self
            .recent
            .iter()
            .position(|handled| handled.payload == payload && handled.in_project != in_project)
        {
            self.recent.remove(at);
            return true;
        }
        self.recent.drain(..self.recent.len().saturating_sub(MAX_RECENT_EVENTS));
        self.recent.push(Handled { payload, in_project, time });
        false
    }
}
