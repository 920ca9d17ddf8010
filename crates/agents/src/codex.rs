//! Codex.

mod app_server;
mod subagent;
pub mod trust;

use std::path::PathBuf;

use jarvis_model::{Agent, ToolCall, ToolKind};
use serde_json::{Value, json};

use crate::connect::{Fault, Site, read};
use crate::dialect::{Dialect, TIMEOUT_SECONDS};
use crate::edit::json::Syntax;
use crate::edit::toml::Toml;
use crate::hook::{Event, Fields, PayloadError};

const SUBAGENT_TOOL: &str = "collaborationspawn_agent";
pub const CONFIG: &str = "config.toml";
/// Codex warns on every start about a longer limit for this event.
const SESSION_END_SECONDS: u64 = 3;

pub static DIALECT: Dialect = Dialect {
    folder: ".codex",
    user_file: "hooks.json",
    project_file: "hooks.json",
    syntax: Syntax::Strict,
    events: &[
        "SessionStart",
        "UserPromptSubmit",
        "PreToolUse",
        "PermissionRequest",
        "PostToolUse",
        "SubagentStart",
        "SubagentStop",
        "PreCompact",
        "PostCompact",
        "Stop",
        "SessionEnd",
    ],
    before_tool: "PreToolUse",
    handler,
    read_event,
    other_tool_kind,
    subagent_format: Some(subagent::FORMAT),
};

fn handler(event: &str, line: String) -> Value {
    let timeout = if event == "SessionEnd" { SESSION_END_SECONDS } else { TIMEOUT_SECONDS };
    let mut handler = json!({"type": "command", "command": line, "timeout": timeout});
    if event == DIALECT.before_tool {
        handler["onFailure"] = "block".into();
    }
    handler
}

fn read_event(name: &str, payload: &Fields) -> Result<Event, PayloadError> {
    Ok(match name {
        "SessionStart" => Event::SessionStart { fresh: payload.text("source").as_deref() != Some("resume") },
        // Only the main thread gets a `SessionStart` after its compaction.
        "PostCompact" if payload.filled("agent_id").is_some() => Event::Compacted,
        "SubagentStart" => Event::SubagentStart,
        "UserPromptSubmit" => Event::Prompt { text: payload.text("prompt").unwrap_or_default() },
        "PreToolUse" => payload.before_tool(read_call)?,
        "PostToolUse" => payload.after_tool(read_call, patch_failed(payload))?,
        "Stop" => Event::TurnEnd { subagent: false },
        "SubagentStop" => Event::TurnEnd { subagent: true },
        "SessionEnd" => Event::SessionEnd,
        _ => Event::Other,
    })
}

fn read_call(tool: &str, input: &Fields) -> Result<Option<ToolCall>, PayloadError> {
    Ok(Some(match tool {
        // The payload's `cwd` is already the command's own working folder.
        "Bash" => ToolCall::Shell { command: input.required("command")?, folder: None },
        "apply_patch" => ToolCall::Patch { text: input.required("command")? },
        // OpenAI's models encrypt the message, as a Fernet token.
        SUBAGENT_TOOL | "spawn_agent"
            if input.raw("message").is_some_and(|json| json.starts_with("\"gAAAA")) =>
        {
            ToolCall::Delegate { role: input.filled("agent_type"), prompt: String::new() }
        }
        SUBAGENT_TOOL | "spawn_agent" => input.delegate("agent_type", "message"),
        "view_image" => ToolCall::Read { paths: vec![input.required("path")?] },
        _ => return Ok(None),
    }))
}

fn other_tool_kind(tool: &str) -> Option<ToolKind> {
    // Codex puts a built-in tool's namespace before its name, with two underscores or with nothing in between.
    let namespaces = ["collaboration", "clock", "goals", "message_user"];
    let inner = namespaces.iter().find_map(|namespace| tool.strip_prefix(namespace));
    match inner.map_or(tool, |name| name.trim_start_matches('_')) {
        "update_plan"
        | "create_goal"
        | "get_goal"
        | "update_goal"
        | "request_user_input"
        | "request_user_input_async"
        | "send_message_to_user_async"
        | "tool_search"
        | "wait"
        | "sleep"
        | "curr_time"
        // A sub-agent reports with this, and it starts no work.
        | "send_message"
        | "wait_agent"
        | "list_agents"
        | "list_agent_models" => None,
        "web_search" | "webrun" | "web__run" => Some(ToolKind::Web),
        "send_input" | "followup_task" | "interrupt_agent" | "resume_agent"
        | "close_agent" => Some(ToolKind::Agent),
        _ => Some(ToolKind::Mcp),
    }
}

pub fn forks_history(payload: &Fields) -> bool {
    payload.text("tool_name").as_deref() == Some(SUBAGENT_TOOL)
        && payload.object("tool_input").text("fork_turns").as_deref() != Some("none")
}

/// A patch's result opens with its exit code. A shell command's is its bare output, which proves nothing.
fn patch_failed(payload: &Fields) -> bool {
    let code = payload.raw("tool_response").and_then(|json| json.strip_prefix("\"Exit code: "));
    payload.text("tool_name").as_deref() == Some("apply_patch")
        && code.is_some_and(|code| !code.starts_with('0'))
}

/// Returns the setting that switches hooks off at a site, with the file that holds it.
pub fn switched_off(site: &Site) -> Option<(PathBuf, Fault)> {
    let in_project = site.root.iter().map(|root| root.join(DIALECT.folder));
    let (file, on) = in_project.chain([site.machine.folder(Agent::Codex)]).find_map(|folder| {
        let file = folder.join(CONFIG);
        let config = Toml::parse(&file, read(&file).ok()??).ok()?;
        let on = config.get(&["features", "hooks"])?.as_bool()?;
        Some((file, on))
    })?;
    (!on).then(|| (file.clone(), Fault::switched_off(&file, "features.hooks = false")))
}
