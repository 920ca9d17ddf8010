//! Gemini CLI.

mod compression;
pub mod trust;

use std::path::PathBuf;

use jarvis_model::{Agent, ToolCall, ToolKind};
use serde_json::{Value, json};

use crate::connect::{Fault, Site, read_json};
use crate::dialect::{Dialect, TIMEOUT_SECONDS};
use crate::edit::json::Syntax;
use crate::hook::{Event, Fields, PayloadError};

pub const SUBAGENT_TOOL: &str = "invoke_agent";
/// The name under which Gemini CLI shows and disables the hooks.
const HOOK_NAME: &str = "jarvis";

pub static DIALECT: Dialect = Dialect {
    folder: ".gemini",
    user_file: "settings.json",
    project_file: "settings.json",
    syntax: Syntax::WithComments,
    events: &[
        "SessionStart",
        "BeforeAgent",
        "BeforeModel",
        "BeforeTool",
        "Notification",
        "AfterTool",
        "PreCompress",
        "AfterAgent",
        "SessionEnd",
    ],
    before_tool: "BeforeTool",
    handler,
    read_event,
    other_tool_kind,
    subagent_format: None,
};

fn handler(_event: &str, line: String) -> Value {
    json!({"name": HOOK_NAME, "type": "command", "command": line, "timeout": TIMEOUT_SECONDS * 1000})
}

fn read_event(name: &str, payload: &Fields) -> Result<Event, PayloadError> {
    Ok(match name {
        // A resumed chat is rebuilt without the text that was injected at its start.
        "SessionStart" => Event::SessionStart { fresh: true },
        // The automatic trigger fires before every model call, and so says nothing.
        "PreCompress" if payload.text("trigger").as_deref() == Some("manual") => Event::Compacted,
        "BeforeModel" if compression::just_happened(payload) => Event::Compacted,
        "BeforeAgent" => Event::Prompt { text: typed(&payload.text("prompt").unwrap_or_default()).into() },
        "BeforeTool" => payload.before_tool(read_call)?,
        "AfterTool" => payload.after_tool(read_call, failed(payload))?,
        "AfterAgent" => Event::TurnEnd { subagent: false },
        "SessionEnd" => Event::SessionEnd,
        _ => Event::Other,
    })
}

/// A headless run puts the start-up context in front of the prompt, where its words would bring in topics.
fn typed(prompt: &str) -> &str {
    let wrapped = prompt.strip_prefix("<hook_context>").and_then(|rest| rest.split_once("</hook_context>"));
    wrapped.map_or(prompt, |(_, typed)| typed.trim_start())
}

fn read_call(tool: &str, input: &Fields) -> Result<Option<ToolCall>, PayloadError> {
    let folder = || input.filled("dir_path");
    let search = |glob| ToolCall::Search {
        root: folder(),
        globs: Vec::from_iter(input.filled(glob)),
        names_only: tool == "glob",
    };
    Ok(Some(match tool {
        "run_shell_command" => ToolCall::Shell { command: input.required("command")?, folder: folder() },
        "read_file" => ToolCall::Read { paths: vec![input.required("file_path")?] },
        "list_directory" => ToolCall::Read { paths: vec![input.required("dir_path")?] },
        "read_many_files" => ToolCall::Search {
            root: None,
            names_only: false,
            globs: input.get("include").ok_or(PayloadError::Missing("include"))?,
        },
        "glob" => search("pattern"),
        "grep_search" | "search_file_content" => search("include_pattern"),
        "write_file" | "replace" => input.write("file_path")?,
        SUBAGENT_TOOL => input.delegate("agent_name", "prompt"),
        _ => return Ok(None),
    }))
}

fn other_tool_kind(tool: &str) -> Option<ToolKind> {
    match tool {
        "write_todos"
        | "complete_task"
        | "update_topic"
        | "ask_user"
        | "enter_plan_mode"
        | "exit_plan_mode"
        | "list_background_processes"
        | "read_background_output" => None,
        "web_fetch" | "google_web_search" => Some(ToolKind::Web),
        "activate_skill" | "get_internal_docs" => Some(ToolKind::Read),
        "save_memory" => Some(ToolKind::Write),
        _ => Some(ToolKind::Mcp),
    }
}

fn failed(payload: &Fields) -> bool {
    let response = payload.object("tool_response");
    let exit_code = || response.raw("llmContent")?.rsplit_once("\\nExit Code: ").map(|(_, code)| code);
    response.raw("error").is_some()
        || payload.text("tool_name").as_deref() == Some("run_shell_command")
            && exit_code().is_some_and(|code| !code.starts_with('0'))
}

/// Returns the setting that switches hooks off at a site, with the file that holds it.
pub fn switched_off(site: &Site) -> Option<(PathBuf, Fault)> {
    let in_project = site.root.iter().map(|root| root.join(DIALECT.folder));
    let mut decided = false;
    in_project.chain([site.machine.folder(Agent::Gemini)]).find_map(|folder| {
        let file = folder.join(DIALECT.user_file);
        let config = &read_json(&file, DIALECT.syntax)?["hooksConfig"];
        // The narrowest `enabled` decides, while the lists of disabled hooks add up.
        let setting = if config["enabled"] == false && !decided {
            "\"hooksConfig\": {\"enabled\": false}"
        } else if config["disabled"].as_array().is_some_and(|names| names.contains(&HOOK_NAME.into())) {
            "\"hooksConfig\": {\"disabled\": [\"jarvis\"]}"
        } else {
            decided |= config["enabled"].is_boolean();
            return None;
        };
        Some((file.clone(), Fault::switched_off(&file, setting)))
    })
}
