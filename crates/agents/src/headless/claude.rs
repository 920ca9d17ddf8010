//! Claude Code under `-p`.

use jarvis_model::Agent;
use jarvis_sys::process::warden::Job;
use serde_json::{Map, Value, json};

use super::{Assignment, Close, Consultation, Hearing, INHERITED_SIGNS, SERVER, add, set, text};
use crate::claude::DIALECT;
use crate::connect::read_json;
use crate::{ConnectError, Machine};

/// The user's settings that choose the account and the model. The others stay out, with the hooks and plugins.
const KEPT_SETTINGS: [&str; 11] = [
    "env",
    "apiKeyHelper",
    "awsAuthRefresh",
    "awsCredentialExport",
    "gcpAuthRefresh",
    "forceLoginMethod",
    "forceLoginOrgUUID",
    "model",
    "modelOverrides",
    "effortLevel",
    "alwaysThinkingEnabled",
];
/// Most of these would read a file with no hook in between. A command must also not go on in the background.
const SWITCHED_OFF: [&str; 6] = [
    "FILE_MENTIONS",
    "CLAUDE_MDS",
    "AUTO_MEMORY",
    "GIT_INSTRUCTIONS",
    "BACKGROUND_TASKS",
    "MCP_TASK_BACKGROUND",
];
const EVENTS: [&str; 4] = ["SessionStart", "PreToolUse", "PostToolUse", "PostToolUseFailure"];

pub fn prepare(machine: &Machine, assignment: &Assignment, job: &mut Job) -> Result<(), ConnectError> {
    let mut settings = kept_settings(machine);
    settings["hooks"] = assignment.hooks(&EVENTS)?.into();
    settings["disableAllHooks"] = false.into();

    let writing = if assignment.may_write { ",Edit,Write" } else { "" };
    let web = if assignment.web { ",WebFetch,WebSearch" } else { "" };
    let named: String = assignment.servers.iter().map(|name| format!(",mcp__{name}")).collect();
    add(job, ["-p", "--output-format=stream-json", "--verbose", "--permission-mode=acceptEdits"]);
    add(job, ["--setting-sources=", "--strict-mcp-config", "--disable-slash-commands"]);
    add(
        job,
        [
            format!("--settings={}", assignment.write("settings.json", &settings)?),
            format!("--mcp-config={}", assignment.write("servers.json", &servers(machine, assignment)?)?),
            format!("--tools=Read,Grep,Glob{writing}{web}"),
            format!("--allowedTools=mcp__{SERVER}__run{web}{named}"),
            format!("--json-schema={}", assignment.schema),
        ],
    );
    add(job, assignment.model.map(|model| format!("--model={model}")));
    add(job, assignment.resumes.map(|session| format!("--resume={session}")));

    job.folder = assignment.folder.into();
    SWITCHED_OFF.iter().for_each(|name| set(job, &format!("CLAUDE_CODE_DISABLE_{name}"), "1"));
    // The limits on turns and cost are read from its log.
    set(job, "CLAUDE_CODE_EAGER_FLUSH", "1");
    for name in ["MCP_TOOL_TIMEOUT", "CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT"] {
        set(job, name, &assignment.patience().as_millis().to_string());
    }
    Ok(())
}

pub fn prepare_without_tools(
    machine: &Machine,
    consultation: &Consultation,
    job: &mut Job,
) -> Result<(), ConnectError> {
    let mut settings = kept_settings(machine);
    settings["disableAllHooks"] = true.into();
    add(job, ["-p", "--output-format=stream-json", "--verbose", "--tools=", "--no-session-persistence"]);
    add(job, ["--setting-sources=", "--strict-mcp-config", "--disable-slash-commands"]);
    add(job, [format!("--settings={}", consultation.write("settings.json", &settings.to_string())?)]);
    add(job, [format!("--system-prompt-file={}", consultation.write_instructions()?)]);
    SWITCHED_OFF.iter().for_each(|name| set(job, &format!("CLAUDE_CODE_DISABLE_{name}"), "1"));
    Ok(())
}

fn kept_settings(machine: &Machine) -> Value {
    let own =
        read_json(&machine.folder(Agent::Claude).join(DIALECT.user_file), DIALECT.syntax).unwrap_or_default();
    let mut settings: Value =
        KEPT_SETTINGS.iter().filter_map(|&key| Some((key, own.get(key)?.clone()))).collect();
    if let Some(variables) = settings.get_mut("env").and_then(Value::as_object_mut) {
        variables.retain(|name, _| !INHERITED_SIGNS.contains(&name.as_str()));
    }
    settings
}

fn servers(machine: &Machine, assignment: &Assignment) -> Result<Value, ConnectError> {
    let mut servers = Map::from_iter([(SERVER.into(), assignment.server())]);
    servers[SERVER]["alwaysLoad"] = true.into();
    let file = machine.path_in("CLAUDE_CONFIG_DIR").unwrap_or(machine.home.clone()).join(".claude.json");
    let own = (!assignment.servers.is_empty())
        .then(|| read_json(&file, DIALECT.syntax))
        .flatten()
        .unwrap_or_default();
    for name in assignment.servers.iter().filter(|name| *name != SERVER) {
        let local = &own["projects"][&*assignment.checkout.to_string_lossy()];
        let found = [local, &own].into_iter().find_map(|table| table["mcpServers"].get(name));
        let mut server = found
            .filter(|server| server.is_object())
            .ok_or_else(|| assignment.lacks(name, file.clone()))?
            .clone();
        // In the worktree, `npx` and its like would run what the agent has put there.
        if let Some(program) = server.get("command").cloned() {
            let start = [
                json!("-c"),
                json!("unset GIT_DIR; cd \"$0\" && exec \"$@\""),
                json!(assignment.checkout),
                program,
            ];
            server["args"] =
                start.into_iter().chain(server["args"].as_array().into_iter().flatten().cloned()).collect();
            server["command"] = "/bin/sh".into();
        }
        servers.insert(name.clone(), server);
    }
    Ok(json!({"mcpServers": servers}))
}

pub fn hear(hearing: &mut Hearing, event: &Value) -> Option<String> {
    match text(&event["type"]) {
        "assistant" if event["message"]["model"] != "<synthetic>" => {
            hearing.has_begun = true;
            Some(event["message"]["content"].as_array()?.iter().map(|block| text(&block["text"])).collect())
        }
        "user" => {
            let failed =
                event["message"]["content"].as_array()?.iter().filter(|block| block["is_error"] == true);
            hearing.failures.extend(
                failed.map(|block| (text(&block["tool_use_id"]).into(), text(&block["content"]).into())),
            );
            None
        }
        "result" => {
            let errors = event["errors"].as_array().into_iter().flatten().map(text);
            let said = Vec::from_iter(event["result"].as_str().into_iter().chain(errors)).join("; ");
            // An agent that never finds the answer's form has still finished.
            let has_failed =
                event["is_error"] == true && !text(&event["subtype"]).contains("structured_output");
            hearing.end = Some(match event["api_error_status"].as_u64() {
                Some(429 | 529) => Close::RateLimit(said.clone()),
                _ if has_failed => Close::of_error(&said),
                _ => Close::Finished,
            });
            hearing.answer = event
                .get("structured_output")
                .filter(|value| !value.is_null())
                .map_or(said, Value::to_string);
            None
        }
        _ => None,
    }
}
