//! Gemini CLI, headless.
//!
//! It takes no settings for one run, and hooks only from a folder that it trusts. So it starts in a folder of Jarvis's
//! own, and is shown the worktree as a further one, from which it loads no settings.

use jarvis_model::Agent;
use jarvis_sys::process::warden::Job;
use serde_json::{Value, json};

use super::{Assignment, Close, Hearing, SERVER, add, set, text};
use crate::connect::read_json;
use crate::gemini::DIALECT;
use crate::{ConnectError, Machine};

const READING: [&str; 4] = ["read_file", "list_directory", "glob", "grep_search"];
const WRITING: [&str; 2] = ["write_file", "replace"];
const WEB: [&str; 2] = ["web_fetch", "google_web_search"];
const EVENTS: [&str; 3] = ["SessionStart", "BeforeTool", "AfterTool"];
/// The user may have switched off the hooks of a connection by their name.
const HOOK_NAME: &str = "jarvis-task";

pub fn prepare(machine: &Machine, assignment: &Assignment, job: &mut Job) -> Result<(), ConnectError> {
    let file = machine.folder(Agent::Gemini).join(DIALECT.user_file);
    let own = read_json(&file, DIALECT.syntax).unwrap_or_default();
    if let Some(name) = assignment.servers.iter().find(|name| own["mcpServers"].get(name).is_none()) {
        return Err(assignment.lacks(name, file));
    }
    let mut hooks = assignment.hooks(&EVENTS)?;
    hooks.values_mut().for_each(|groups| groups[0]["hooks"][0]["name"] = HOOK_NAME.into());
    let groups =
        own["hooks"].as_object().into_iter().flatten().filter_map(|(_, groups)| groups.as_array()).flatten();
    let users_hooks = groups.filter_map(|group| group["hooks"].as_array()).flatten();
    let disabled: Vec<_> = users_hooks.filter_map(|hook| hook.get("name").or(hook.get("command"))).collect();
    let mut server = assignment.server();
    server["trust"] = true.into();
    server["timeout"] = json!(assignment.patience().as_millis());
    let writing = WRITING.iter().filter(|_| assignment.may_write);
    let own_tools = READING.iter().chain(writing).chain(WEB.iter().filter(|_| assignment.web));
    let servers = assignment.servers.iter().map(String::as_str).chain([SERVER]);
    let tools: Vec<_> = own_tools
        .map(|&tool| tool.into())
        .chain(servers.clone().map(|name| format!("mcp_{name}_*")))
        .collect();
    let settings = json!({
        "hooks": hooks,
        "hooksConfig": {"enabled": true, "disabled": disabled},
        "mcpServers": {SERVER: server},
        "tools": {"core": tools, "sandbox": false},
        "context": {"fileName": "no-instructions", "loadMemoryFromIncludeDirectories": false},
        "skills": {"enabled": false},
        "experimental": {"enableAgents": false},
        "general": {"checkpointing": {"enabled": false}},
    });
    assignment.write(".gemini/settings.json", &settings)?;

    add(job, ["--output-format=stream-json", "--approval-mode=yolo", "--extensions=none"]);
    add(job, [format!("--include-directories={}", assignment.folder.display())]);
    add(job, servers.map(|name| format!("--allowed-mcp-server-names={name}")));
    add(job, assignment.model.map(|model| format!("--model={model}")));
    add(job, assignment.resumes.map(|session| format!("--resume={session}")));
    set(job, "GEMINI_CLI_TRUST_WORKSPACE", "true");
    Ok(())
}

/// It would put the file of each `@path` into the prompt, with no hook in between.
pub fn without_mentions(prompt: &str) -> String {
    prompt.replace('@', "\\@")
}

pub fn hear(hearing: &mut Hearing, event: &Value) -> Option<String> {
    match text(&event["type"]) {
        "message" if event["role"] == "assistant" => {
            hearing.has_begun = true;
            hearing.answer += text(&event["content"]);
        }
        // Text comes in pieces, and what stands before a tool call is not the answer.
        "tool_use" => {
            hearing.has_begun = true;
            return Some(std::mem::take(&mut hearing.answer));
        }
        "result" if event["status"] == "success" => hearing.end = Some(Close::Finished),
        "result" => hearing.end = Some(Close::of_error(text(&event["error"]["message"]))),
        _ => {}
    }
    None
}
