//! Claude Code.

mod subagent;

use std::path::PathBuf;

use jarvis_model::{Agent, ToolCall, ToolKind};
use serde_json::{Value, json};

use crate::connect::{Fault, Site, read_json};
use crate::dialect::{Dialect, TIMEOUT_SECONDS};
use crate::edit::json::Syntax;
use crate::hook::{Event, Fields, PayloadError};

pub static DIALECT: Dialect = Dialect {
    folder: ".claude",
    user_file: "settings.json",
    project_file: "settings.local.json",
    syntax: Syntax::Strict,
    events: &[
        "SessionStart",
        "UserPromptSubmit",
        "PreToolUse",
        "PermissionRequest",
        "PostToolUse",
        "PostToolUseFailure",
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
    let mut handler = json!({"type": "command", "command": line, "timeout": TIMEOUT_SECONDS});
    if event == DIALECT.before_tool {
        handler["onFailure"] = "block".into();
    }
    handler
}

fn read_event(name: &str, payload: &Fields) -> Result<Event, PayloadError> {
    Ok(match name {
        // Every compaction ends in this event, in a sub-agent too.
        "SessionStart" => Event::SessionStart { fresh: payload.text("source").as_deref() != Some("resume") },
        "SubagentStart" => Event::SubagentStart,
        "UserPromptSubmit" => {
            let typed = payload.text("prompt").filter(|text| !text.starts_with("<task-notification>"));
            Event::Prompt { text: typed.unwrap_or_default() }
        }
        "PreToolUse" => payload.before_tool(read_call)?,
        "PostToolUse" => payload.after_tool(read_call, false)?,
        "PostToolUseFailure" => payload.after_tool(read_call, true)?,
        "Stop" => Event::TurnEnd { subagent: false },
        // The writer of a compaction's summary is a sub-agent with an empty type.
        "SubagentStop" if payload.text("agent_type").as_deref() != Some("") => {
            Event::TurnEnd { subagent: true }
        }
        "SessionEnd" => Event::SessionEnd,
        _ => Event::Other,
    })
}

fn read_call(tool: &str, input: &Fields) -> Result<Option<ToolCall>, PayloadError> {
    let shell = || input.required("command").map(|command| ToolCall::Shell { command, folder: None });
    let search = |glob| ToolCall::Search {
        root: input.filled("path"),
        globs: Vec::from_iter(input.filled(glob)),
        names_only: tool == "Glob",
    };
    Ok(Some(match tool {
        "Bash" | "PowerShell" => shell()?,
        "Monitor" if input.raw("command").is_some() => shell()?,
        "Read" => ToolCall::Read { paths: vec![input.required("file_path")?] },
        "LS" => ToolCall::Read { paths: vec![input.required("path")?] },
        "Glob" => search("pattern"),
        "Grep" => search("glob"),
        "Write" | "Edit" | "MultiEdit" => input.write("file_path")?,
        "NotebookEdit" => input.write("notebook_path")?,
        "Agent" | "Task" => input.delegate("subagent_type", "prompt"),
        _ => return Ok(None),
    }))
}

fn other_tool_kind(tool: &str) -> Option<ToolKind> {
    match tool {
        "TodoWrite" | "TaskCreate" | "TaskGet" | "TaskList" | "TaskUpdate" | "TaskOutput" | "TaskStop"
        | "BashOutput" | "StructuredOutput" | "ToolSearch" | "AskUserQuestion" | "EnterPlanMode"
        | "ExitPlanMode" | "ReportFindings" | "ListAgents" => None,
        // A monitor without a command listens to a web socket.
        "WebFetch" | "WebSearch" | "Monitor" => Some(ToolKind::Web),
        "SendMessage" | "Workflow" | "ScheduleWakeup" => Some(ToolKind::Agent),
        "Skill" => Some(ToolKind::Read),
        "LSP" => Some(ToolKind::Search),
        _ => Some(ToolKind::Mcp),
    }
}

/// Returns the setting that switches hooks off at a site, with the file that holds it.
pub fn switched_off(site: &Site) -> Option<(PathBuf, Fault)> {
    let local = site.root.is_some().then(|| site.file.clone());
    let shared = site.root.as_ref().map(|root| root.join(DIALECT.folder).join(DIALECT.user_file));
    let in_project = local.into_iter().chain(shared);
    // The narrowest file that has the setting decides.
    let (file, off) =
        in_project.chain([site.machine.folder(Agent::Claude).join(DIALECT.user_file)]).find_map(|file| {
            let off = read_json(&file, DIALECT.syntax)?["disableAllHooks"].as_bool()?;
            Some((file, off))
        })?;
    off.then(|| (file.clone(), Fault::switched_off(&file, "\"disableAllHooks\": true")))
}
