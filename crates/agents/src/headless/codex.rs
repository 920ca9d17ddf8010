//! `codex exec`.

use std::fs::File;
use std::io;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use jarvis_model::Agent;
use jarvis_sys::process::Tree;
use jarvis_sys::process::warden::Job;
use serde_json::{Map, Value, json};

use super::{Assignment, Close, Consultation, Hearing, SERVER, add, text};
use crate::codex::{CONFIG, DIALECT};
use crate::connect::read;
use crate::edit::toml::Toml;
use crate::{ConnectError, Machine};

const SWITCHED_OFF: [&str; 15] = [
    "shell_tool",
    "shell_snapshot",
    "view_image",
    "multi_agent",
    "apps",
    "plugins",
    "browser_use",
    "computer_use",
    "image_generation",
    "goals",
    "memories",
    "tool_suggest",
    "skill_mcp_dependency_install",
    // With these, something would outlive the run, or it would never end.
    "daemon_auto_start",
    "unbounded_connection_retries",
];
/// What a run without tools does not need either.
const ALSO_OFF: [&str; 6] =
    ["hooks", "unified_exec", "code_mode", "code_mode_only", "multi_agent_v2", "sleep_tool"];
const CATALOG: &str = "models.json";
const CATALOG_TIME: Duration = Duration::from_secs(30);
const EVENTS: [&str; 3] = ["SessionStart", "PreToolUse", "PostToolUse"];

pub fn prepare(machine: &Machine, assignment: &Assignment, job: &mut Job) -> Result<(), ConnectError> {
    let file = machine.folder(Agent::Codex).join(CONFIG);
    let own = Toml::parse(&file, read(&file)?.unwrap_or_default())?;
    let mut features: Value = SWITCHED_OFF.into_iter().map(|name| (name, false)).collect();
    features["hooks"] = true.into();
    let mut hooks = assignment.hooks(&EVENTS)?;
    hooks.insert("state".into(), users_hooks_off(&file, &own));
    let overrides = json!({
        "approval_policy": "never",
        "web_search": if assignment.web { "live" } else { "disabled" },
        "project_doc_max_bytes": 0,
        "notify": [],
        "features": features,
        "agents": {"enabled": false},
        "hooks": hooks,
        "mcp_servers": servers(machine, assignment, &file, &own)?,
        // A worktree inherits the trust of its checkout, and with that its `.codex` would load.
        "projects": {assignment.folder.to_string_lossy(): {"trust_level": "untrusted"}},
    });

    add(job, ["exec", "--json", "--skip-git-repo-check", "--dangerously-bypass-hook-trust"]);
    add(job, ["--sandbox", if assignment.may_write { "workspace-write" } else { "read-only" }]);
    add(job, ["--cd", &assignment.folder.to_string_lossy()]);
    add(job, ["--output-schema", &assignment.write("schema.json", assignment.schema)?]);
    add_overrides(job, &overrides);
    add(job, assignment.model.map(|model| format!("--model={model}")));
    add(job, assignment.resumes.into_iter().flat_map(|session| ["resume", session]).chain(["-"]));
    Ok(())
}

pub fn prepare_without_tools(
    machine: &Machine,
    consultation: &Consultation,
    job: &mut Job,
    halt: &dyn Fn() -> bool,
) -> Result<(), ConnectError> {
    let file = machine.folder(Agent::Codex).join(CONFIG);
    let own = Toml::parse(&file, read(&file)?.unwrap_or_default())?;
    let features: Value = SWITCHED_OFF.into_iter().chain(ALSO_OFF).map(|name| (name, false)).collect();
    let servers = own.keys(&["mcp_servers"]).into_iter().map(|name| (name, json!({"enabled": false})));
    let overrides = json!({
        "approval_policy": "never",
        "web_search": "disabled",
        "project_doc_max_bytes": 0,
        "notify": [],
        "features": features,
        "agents": {"enabled": false},
        "mcp_servers": Value::from_iter(servers),
        "model_instructions_file": consultation.write_instructions()?,
        "developer_instructions": "",
        "include_permissions_instructions": false,
        "include_environment_context": false,
        "skills": {"include_instructions": false, "bundled": {"enabled": false}},
    });
    add_overrides(job, &overrides);
    let catalog = catalog_without_tools(machine, consultation, job, halt)?;
    job.arguments.clear();

    add(
        job,
        ["exec", "--json", "--skip-git-repo-check", "--ephemeral", "--ignore-rules", "--sandbox=read-only"],
    );
    add_overrides(job, &overrides);
    add_overrides(job, &json!({"model_catalog_json": catalog}));
    Ok(())
}

/// Writes Codex's own list of models without the tools that it gives each, since no setting turns those off.
fn catalog_without_tools(
    machine: &Machine,
    consultation: &Consultation,
    job: &Job,
    halt: &dyn Fn() -> bool,
) -> Result<String, ConnectError> {
    let path = consultation.scratch.join(CATALOG);
    let list = || {
        let mut command = machine.command(job);
        command.args(["debug", "models"]).stdout(File::create(&path)?).stderr(Stdio::null());
        Tree::spawn(command)?.finish(CATALOG_TIME, halt)?;
        let listed = serde_json::from_slice::<Value>(&std::fs::read(&path)?).ok();
        let listed = listed.filter(|catalog| catalog["models"].is_array());
        listed.ok_or_else(|| io::Error::other("`codex debug models` listed no models"))
    };
    let mut catalog = list().map_err(|cause| ConnectError::Io { path, cause })?;
    for model in catalog["models"].as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut) {
        model.extend(
            ["apply_patch_tool_type", "tool_mode", "multi_agent_version"]
                .map(|key| (key.into(), Value::Null)),
        );
        model.insert("experimental_supported_tools".into(), json!([]));
        model.insert("supports_search_tool".into(), false.into());
    }
    consultation.write(CATALOG, &catalog.to_string())
}

fn add_overrides(job: &mut Job, overrides: &Value) {
    for (key, value) in overrides.as_object().into_iter().flatten() {
        add(job, ["-c".into(), format!("{key}={}", as_toml(value))]);
    }
}

fn servers(
    machine: &Machine,
    assignment: &Assignment,
    file: &Path,
    own: &Toml,
) -> Result<Value, ConnectError> {
    let known = own.keys(&["mcp_servers"]);
    if let Some(name) = assignment.servers.iter().find(|name| !known.contains(name)) {
        return Err(assignment.lacks(name, file.into()));
    }
    let mut servers = Map::new();
    for name in known {
        let mut server =
            json!({"enabled": assignment.servers.contains(&name), "default_tools_approval_mode": "approve"});
        // In the worktree, `npx` and its like would run what the agent has put there.
        if own.get(&["mcp_servers", &name, "command"]).is_some()
            && own.get(&["mcp_servers", &name, "cwd"]).is_none()
        {
            server["cwd"] = json!(assignment.checkout);
        }
        servers.insert(name, server);
    }
    let mut jarvis = assignment.server();
    jarvis["enabled"] = true.into();
    jarvis["required"] = true.into();
    jarvis["enabled_tools"] = json!(["run"]);
    jarvis["default_tools_approval_mode"] = "approve".into();
    jarvis["tool_timeout_sec"] = assignment.patience().as_secs().into();
    // A server gets only the variables that are named, and the policy may pass any on to the sandbox.
    jarvis["env_vars"] = machine.variables.keys().cloned().collect();
    servers.insert(SERVER.into(), jarvis);
    Ok(servers.into())
}

/// Returns the switch of each of the user's hooks, which would run in the worktree and outside the sandbox.
fn users_hooks_off(config: &Path, own: &Toml) -> Value {
    let file = config.with_file_name(DIALECT.user_file);
    let listed = crate::connect::read_json(&file, DIALECT.syntax).unwrap_or_default();
    let mut keys = own.keys(&["hooks", "state"]);
    for (event, groups) in listed["hooks"].as_object().into_iter().flatten() {
        for (group, hooks) in groups.as_array().into_iter().flatten().enumerate() {
            let count = hooks["hooks"].as_array().map_or(0, Vec::len);
            keys.extend(
                (0..count).map(|at| format!("{}:{}:{group}:{at}", file.display(), snake_case(event))),
            );
        }
    }
    keys.into_iter().map(|key| (key, json!({"enabled": false}))).collect()
}

fn snake_case(name: &str) -> String {
    let parted =
        name.chars().flat_map(|letter| letter.is_uppercase().then_some('_').into_iter().chain([letter]));
    parted.collect::<String>().trim_start_matches('_').to_lowercase()
}

fn as_toml(value: &Value) -> toml_edit::Value {
    match value {
        Value::Object(fields) => fields.iter().map(|(key, value)| (key, as_toml(value))).collect(),
        Value::Array(items) => items.iter().map(as_toml).collect(),
        Value::String(text) => text.into(),
        Value::Number(number) => number.as_i64().unwrap_or(i64::MAX).into(),
        Value::Bool(_) | Value::Null => (*value == true).into(),
    }
}

pub fn hear(hearing: &mut Hearing, event: &Value) -> Option<String> {
    let item = &event["item"];
    hearing.has_begun |= item.is_object() && item["type"] != "error";
    match text(&event["type"]) {
        "item.completed" if item["type"] == "agent_message" => {
            hearing.answer = text(&item["text"]).into();
            return Some(hearing.answer.clone());
        }
        "turn.completed" => hearing.end = Some(Close::Finished),
        "turn.failed" => hearing.end = Some(Close::of_error(text(&event["error"]["message"]))),
        _ => {}
    }
    None
}
