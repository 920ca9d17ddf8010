//! Gemini CLI, headless.
//!
//! It takes no settings for one run, and hooks only from a folder that it trusts. So it starts in a folder of Jarvis's
//! own, and is shown the worktree as a further one, from which it loads no settings.

use std::io;
use std::path::Path;

use jarvis_model::Agent;
use jarvis_sys::process::warden::Job;
use serde_json::{Value, json};

use super::{Assignment, Close, Consultation, Hearing, SERVER, add, set, text};
use crate::connect::read_json;
use crate::gemini::DIALECT;
use crate::{ConnectError, Machine};

const READING: [&str; 4] = ["read_file", "list_directory", "glob", "grep_search"];
const WRITING: [&str; 2] = ["write_file", "replace"];
const WEB: [&str; 2] = ["web_fetch", "google_web_search"];
const EVENTS: [&str; 3] = ["SessionStart", "BeforeTool", "AfterTool"];
/// The user may have switched off the hooks of a connection by their name.
const HOOK_NAME: &str = "jarvis-task";
/// The files of its folder that hold the user's login.
const LOGIN: [&str; 5] =
    ["oauth_creds.json", "gemini-credentials.json", "google_accounts.json", "installation_id", ".env"];
/// The user's settings that choose the account and the model, and say what may be reported.
const KEPT_SETTINGS: [&str; 4] = ["model", "modelConfigs", "privacy", "billing"];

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

/// No option keeps it from saving the session, so it gets a home for this one run, which has only the login.
pub fn prepare_without_tools(
    machine: &Machine,
    consultation: &Consultation,
    job: &mut Job,
) -> Result<(), ConnectError> {
    let (folder, home) = (machine.folder(Agent::Gemini), consultation.scratch);
    let own = read_json(&folder.join(DIALECT.user_file), DIALECT.syntax).unwrap_or_default();
    let mut settings = json!({
        "hooksConfig": {"enabled": false},
        // With no tool at all it sends an empty list, which Google's API refuses. This one only names a chat's topic.
        // It is registered by its class, and allowed by its name.
        "tools": {"core": ["UpdateTopicTool", "update_topic"], "sandbox": false},
        "context": {"fileName": "no-instructions", "includeDirectoryTree": false},
        "skills": {"enabled": false},
        "experimental": {"enableAgents": false},
        "general": {"enableAutoUpdate": false},
    });
    for (key, value) in KEPT_SETTINGS.iter().filter_map(|&key| Some((key, own.get(key)?))) {
        settings[key] = value.clone();
    }
    if let Some(login) = own["security"].get("auth") {
        settings["security"] = json!({"auth": login});
    }
    consultation.write(".gemini/settings.json", &settings.to_string())?;
    let login = LOGIN.map(|name| (folder.join(name), home.join(DIALECT.folder).join(name)));
    for (file, path) in login.into_iter().chain([(folder.with_file_name(".env"), home.join(".env"))]) {
        lend(&file, &path).map_err(|cause| ConnectError::Io { path, cause })?;
    }
    // It takes its variables from the first such file on the way up, which must not be a stranger's.
    if !home.join(".env").exists() {
        consultation.write(".env", "")?;
    }

    add(job, ["--output-format=stream-json", "--extensions=none", "--allowed-mcp-server-names=none"]);
    set(job, "GEMINI_CLI_HOME", &home.to_string_lossy());
    set(job, "GEMINI_SYSTEM_MD", &consultation.write_instructions()?);
    set(job, "GEMINI_CLI_TRUST_WORKSPACE", "true");
    // It would start itself a second time, only to have more memory.
    set(job, "GEMINI_CLI_NO_RELAUNCH", "true");
    Ok(())
}

/// Makes a file, if there is one, appear at a second path. A link leaves no copy of a secret behind a crash.
fn lend(file: &Path, path: &Path) -> io::Result<()> {
    if !file.is_file() {
        return Ok(());
    }
    #[cfg(unix)]
    return std::os::unix::fs::symlink(file, path);
    #[cfg(not(unix))]
    std::fs::copy(file, path).map(drop)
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
