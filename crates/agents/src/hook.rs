//! What an agent sends to a hook, and what it accepts back.

mod fields;

use std::path::PathBuf;

use jarvis_model::{Agent, Digest, ToolCall, ToolKind};
use serde_json::{Map, Value, json};

use crate::dialect::Dialect;
use crate::{codex, gemini};
pub(crate) use fields::Fields;

/// Bytes of injected text, or of a block's reason, that every agent passes on uncut.
///
/// Claude Code cuts at 10,000 characters and Codex at 10,000 bytes.
pub const CONTEXT_BUDGET: usize = 9_500;

/// One hook call, with the agent's dialect removed.
#[derive(Clone, Debug, PartialEq)]
pub struct Payload {
    pub session: String,
    /// The sub-agent in which the event happened. Gemini CLI never says.
    pub subagent: Option<String>,
    /// That sub-agent's type.
    pub subagent_type: Option<String>,
    /// The agent's own ID for a tool call. Gemini CLI has none.
    pub tool_use: Option<String>,
    /// The ID of the call that this one is part of, as when Codex runs a patch through its shell.
    pub parent_tool_use: Option<String>,
    pub folder: Option<PathBuf>,
    pub transcript: Option<PathBuf>,
    /// Equal for the two hooks that one call fires when Jarvis is connected twice, and for no other call.
    pub call: Option<Digest>,
    pub event: Event,
    /// Whether the turn that now ends was already sent back by a hook.
    pub continues_turn: bool,
    /// Whether this start is the same session going on after a compaction.
    pub follows_compaction: bool,
    /// Whether the sub-agent that this call starts gets its parent's whole chat, as Codex's do by default.
    pub forks_history: bool,
    agent: Agent,
    event_name: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// `fresh` is false when the model still has the text that was injected at an earlier start.
    SessionStart {
        fresh: bool,
    },
    /// A compaction that no `SessionStart` will follow.
    Compacted,
    SubagentStart,
    /// `text` holds only what the user wrote.
    Prompt {
        text: String,
    },
    BeforeTool {
        tool: String,
        call: ToolCall,
    },
    /// Codex does not report a failed shell command, so `failed` is false there.
    AfterTool {
        tool: String,
        call: ToolCall,
        failed: bool,
    },
    TurnEnd {
        subagent: bool,
    },
    SessionEnd,
    Other,
}

#[derive(Debug, thiserror::Error)]
pub enum PayloadError {
    #[error("the hook's input is not a JSON object: {0}")]
    Json(#[from] serde_json::Error),
    #[error("the hook's input has no readable `{0}`")]
    Missing(&'static str),
}

/// What Jarvis has to say about one event. The default is silence.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reply {
    /// Text for the model. It is dropped where the event cannot carry it.
    pub context: Option<String>,
    pub decision: Option<Decision>,
    /// Text for the user.
    pub warning: Option<String>,
}

/// An objection to a tool call or to the end of a turn. It is ignored on other events.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Decision {
    Block(String),
    /// Claude Code's own prompt. Elsewhere a block, because Codex runs the call on an ask and Gemini CLI hangs.
    Ask(String),
    /// A block that also ends the agent's turn, where the agent offers that.
    Halt(String),
}

impl Payload {
    /// Reads a hook's standard input. Unknown fields, tools and events are no error.
    pub fn parse(agent: Agent, bytes: &[u8]) -> Result<Self, PayloadError> {
        let fields = Fields::parse(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes))?;
        let event_name = fields.required("hook_event_name")?;
        let event = (Dialect::of(agent).read_event)(&event_name, &fields)?;
        // An agent hands the same bytes to every hook of one event. Gemini CLI has no ids, only the time.
        let distinct = match agent {
            Agent::Claude | Agent::Codex => fields.filled("tool_use_id").is_some(),
            Agent::Gemini => fields.filled("timestamp").is_some() && event != Event::Other,
        };
        Ok(Self {
            session: fields.text("session_id").unwrap_or_default(),
            subagent: fields.filled("agent_id"),
            subagent_type: fields.filled("agent_type"),
            tool_use: fields.filled("tool_use_id"),
            parent_tool_use: fields.filled("parent_tool_use_id"),
            transcript: fields.filled("transcript_path").map(PathBuf::from),
            folder: fields.filled("cwd").map(PathBuf::from),
            call: distinct.then(|| Digest::of([agent.name().as_bytes(), bytes.trim_ascii()])),
            event,
            follows_compaction: fields.text("source").is_some_and(|source| source == "compact"),
            continues_turn: fields.get("stop_hook_active").unwrap_or(false),
            forks_history: agent == Agent::Codex && codex::forks_history(&fields),
            agent,
            event_name,
        })
    }

    /// Returns whether a reply to this event can add text for the model.
    pub fn carries_context(&self) -> bool {
        match self.event {
            Event::SessionStart { .. }
            | Event::SubagentStart
            | Event::Prompt { .. }
            | Event::AfterTool { .. } => true,
            Event::BeforeTool { .. } => self.agent != Agent::Gemini,
            Event::Compacted | Event::TurnEnd { .. } | Event::SessionEnd | Event::Other => false,
        }
    }

    /// Returns whether this event opens or closes a run of calls that are a sub-agent's but do not say so.
    pub fn brackets_subagent(&self) -> bool {
        self.agent == Agent::Gemini
            && matches!(&self.event, Event::BeforeTool { tool, .. } | Event::AfterTool { tool, .. } if tool == gemini::SUBAGENT_TOOL)
    }

    /// Returns the family of this event's tool, or `None` if it has no tool or one that only keeps the books.
    ///
    /// A tool that Jarvis does not know counts as an MCP tool, so a role with a list of tools does not get it.
    pub fn tool_kind(&self) -> Option<ToolKind> {
        let (Event::BeforeTool { call, .. } | Event::AfterTool { call, .. }) = &self.event else {
            return None;
        };
        match call {
            ToolCall::Shell { .. } => Some(ToolKind::Shell),
            ToolCall::Read { .. } => Some(ToolKind::Read),
            ToolCall::Search { .. } => Some(ToolKind::Search),
            ToolCall::Write { .. } | ToolCall::Patch { .. } => Some(ToolKind::Write),
            ToolCall::Delegate { .. } => Some(ToolKind::Agent),
            ToolCall::Other { name, .. } => (Dialect::of(self.agent).other_tool_kind)(name),
        }
    }

    /// Returns the hook's exact standard output, for exit code 0. It never grants a call.
    pub fn render(&self, reply: &Reply) -> String {
        let context = reply.context.as_deref().filter(|text| !text.is_empty() && self.carries_context());
        let mut output = match (&self.event, &reply.decision) {
            (Event::BeforeTool { .. }, Some(Decision::Ask(reason))) if self.agent == Agent::Claude => {
                let mut output = permission("ask", reason);
                if let Some(context) = context {
                    output["hookSpecificOutput"]["additionalContext"] = context.into();
                }
                output
            }
            (Event::BeforeTool { .. }, Some(Decision::Block(reason) | Decision::Ask(reason))) => match context {
                Some(context) => denial(self.agent, &format!("{reason}\n\n{context}")),
                None => denial(self.agent, reason),
            },
            (Event::BeforeTool { .. }, Some(Decision::Halt(reason))) => halt(self.agent, reason),
            (Event::TurnEnd { .. }, Some(Decision::Block(reason) | Decision::Ask(reason))) => block(reason),
            _ => context.map_or_else(
                || json!({}),
                |text| json!({"hookSpecificOutput": {"hookEventName": self.event_name, "additionalContext": text}}),
            ),
        };
        if let Some(warning) = reply.warning.as_deref().filter(|text| !text.is_empty()) {
            output["systemMessage"] = warning.into();
        }
        if output.as_object().is_some_and(Map::is_empty) { String::new() } else { format!("{output}\n") }
    }
}

/// Returns the output for a payload that could not be read or judged.
///
/// It blocks, unless the bytes show that no tool call is waiting; then it only warns.
pub fn answer_unreadable(agent: Agent, bytes: &[u8], reason: &str) -> String {
    let text = String::from_utf8_lossy(bytes);
    // A tool's input may hold the same key, so one mention of the pre-tool event is enough to block.
    let events: Vec<&str> = text
        .split("\"hook_event_name\"")
        .skip(1)
        .filter_map(|rest| {
            rest.trim_start().strip_prefix(':')?.trim_start().strip_prefix('"')?.split_once('"')
        })
        .map(|(name, _)| name)
        .collect();
    let may_be_a_call = events.is_empty() || events.contains(&Dialect::of(agent).before_tool);
    format!("{}\n", if may_be_a_call { denial(agent, reason) } else { json!({"systemMessage": reason}) })
}

fn denial(agent: Agent, reason: &str) -> Value {
    match agent {
        Agent::Claude | Agent::Codex => permission("deny", reason),
        Agent::Gemini => block(reason),
    }
}

fn halt(agent: Agent, reason: &str) -> Value {
    let mut output = denial(agent, reason);
    // Codex takes these keys for a mistake in the answer, and then runs the call.
    if agent != Agent::Codex {
        output["continue"] = false.into();
        output["stopReason"] = stated(reason).into();
    }
    output
}

fn permission(decision: &str, reason: &str) -> Value {
    json!({"hookSpecificOutput": {
        "hookEventName": "PreToolUse",
        "permissionDecision": decision,
        "permissionDecisionReason": stated(reason),
    }})
}

fn block(reason: &str) -> Value {
    json!({"decision": "block", "reason": stated(reason)})
}

/// Codex ignores a block that gives no reason.
fn stated(reason: &str) -> &str {
    if reason.trim().is_empty() { "Jarvis stopped this." } else { reason }
}
