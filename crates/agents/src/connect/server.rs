//! Registering `jarvis mcp` with an agent. An entry of that name which runs something else is the user's, and stays.

use std::path::PathBuf;

use jarvis_model::{Agent, Part};
use serde_json::{Value, json};

use super::{Origin, Plan, Site, exclude, read};
use crate::codex::trust::MARK;
use crate::edit::json::Step::{self, Key};
use crate::edit::json::{Empties, Json, Syntax, pointer};
use crate::edit::toml::Toml;
use crate::{ConnectError, HookCommand, codex};

const NAME: &str = "jarvis";
const COMMAND: &str = "mcp";
const JSON_KEY: &str = "mcpServers";
const TOML_TABLE: [&str; 2] = ["mcp_servers", NAME];
pub const CLAUDE_FILE: &str = ".claude.json";

/// What an agent starts.
pub struct Server {
    program: String,
    arguments: Vec<String>,
}

impl Server {
    /// Returns the server that belongs to a connection, if it has one.
    pub fn of(hook: &HookCommand) -> Option<Self> {
        let base = hook.base.iter().flat_map(|base| ["--home".into(), base.to_string_lossy().into_owned()]);
        hook.parts.contains(&Part::Memory).then(|| Self {
            program: hook.binary.to_string_lossy().into(),
            arguments: std::iter::once(COMMAND.into()).chain(base).collect(),
        })
    }
}

/// Makes the object at `within` hold this server, or with `None` hold none. Other keys of its entry stay.
pub fn set_in_json(
    plan: &mut Plan,
    json: &mut Json,
    within: &[&str],
    server: Option<&Server>,
    empties: &mut Empties,
) -> Result<(), ConnectError> {
    let keys: Vec<_> = within.iter().copied().chain([JSON_KEY, NAME]).collect();
    let path: Vec<Step> = keys.iter().map(|key| Key(key)).collect();
    let at = |json: &Json, depth: usize| {
        keys[..depth].iter().try_fold(json.value(), |value, key| value.get(key)).cloned()
    };
    match (at(json, keys.len()), server) {
        (None, None) => {}
        (Some(entry), _)
            if !is_ours(
                plan,
                entry["command"].as_str(),
                &serde_json::from_value::<Vec<_>>(entry["args"].clone()).unwrap_or_default(),
                server,
            ) => {}
        (Some(_), None) => {
            json.remove(&path, empties)?;
            for container in (1..path.len()).rev().map(|depth| &path[..depth]) {
                if json.is_hollow(container) && !empties.contains_key(&pointer(container)) {
                    json.remove(container, empties)?;
                }
            }
        }
        (Some(old), Some(server)) => {
            let mut entry = old.clone();
            (entry["command"], entry["args"]) = (json!(server.program), json!(server.arguments));
            if entry != old {
                json.replace(&path, &entry)?;
            }
        }
        (None, Some(server)) => {
            let (depth, holder) =
                (0..keys.len()).rev().find_map(|depth| Some((depth, at(json, depth)?))).unwrap_or_default();
            if !holder.is_object() {
                return Err(json.refuse(&path[..depth], "this must be an object"));
            }
            let entry = json!({"command": server.program, "args": server.arguments});
            let nested = keys[depth + 1..].iter().rev().fold(entry, |inner: Value, key| json!({*key: inner}));
            json.append(&path[..depth], Some(keys[depth]), &nested, empties)?;
        }
    }
    Ok(())
}

/// Returns whether an entry runs `jarvis mcp`, and otherwise notes that it stands in the way of `server`.
fn is_ours(plan: &mut Plan, program: Option<&str>, arguments: &[String], server: Option<&Server>) -> bool {
    let words: Vec<_> = arguments.iter().map(String::as_str).collect();
    let is_jarvis = |program: &str| {
        // A binary that goes by another name is known from the hooks that run it.
        let runs_hooks = || {
            std::path::Path::new(program).is_absolute()
                && read(&plan.subject)
                    .is_ok_and(|hooks| hooks.is_some_and(|text| text.contains(&format!("{program} hook "))))
        };
        std::path::Path::new(program).file_stem().is_some_and(|stem| stem == NAME)
            || server.is_some_and(|server| server.program == program)
            || runs_hooks()
    };
    let is_ours = matches!(words[..], [COMMAND] | [COMMAND, "--home", _]) && program.is_some_and(is_jarvis);
    if !is_ours && server.is_some() {
        plan.notes.push(format!(
            "{} has another MCP server called `{NAME}`, so this one is not registered.",
            plan.agent.title()
        ));
    }
    is_ours
}

/// Does the same as [`set_in_json`] in Codex's settings.
pub fn set_in_toml(plan: &mut Plan, config: &mut Toml, server: Option<&Server>) -> Result<(), ConnectError> {
    let key = |name| [TOML_TABLE[0], TOML_TABLE[1], name];
    let arguments = config.get(&key("args")).and_then(|item| item.as_array());
    let arguments: Vec<_> =
        arguments.into_iter().flatten().filter_map(|value| value.as_str().map(String::from)).collect();
    let is_marked = config.line_of(&key("command")).is_some_and(|line| line.contains(MARK));
    if config.get(&TOML_TABLE).is_some()
        && !is_marked
        && !is_ours(plan, config.get(&key("command")).and_then(|item| item.as_str()), &arguments, server)
    {
        return Ok(());
    }
    let Some(server) = server else { return remove_table(config, &TOML_TABLE) };
    if arguments != server.arguments
        || config.get(&key("command")).and_then(|item| item.as_str()) != Some(&server.program)
    {
        ["args", "command"].into_iter().try_for_each(|name| config.remove(&key(name)))?;
        config.add(&TOML_TABLE, "args", toml_edit::Array::from_iter(&server.arguments), None)?;
        config.add(&TOML_TABLE, "command", server.program.as_str(), Some(MARK))?;
    }
    Ok(())
}

/// A table that is left below the entry would be a server without a command, over which Codex does not start.
fn remove_table(config: &mut Toml, table: &[&str]) -> Result<(), ConnectError> {
    for key in config.keys(table) {
        let inner = [table, &[&key]].concat();
        if config.get(&inner).and_then(|item| item.as_table()).is_some_and(|table| !table.is_dotted()) {
            remove_table(config, &inner)?;
        }
    }
    config.remove(table)
}

/// Plans the entry where it stands in a file that the connection does not change anyway.
pub fn plan_apart(plan: &mut Plan, site: &Site, server: Option<&Server>) -> Result<(), ConnectError> {
    match (site.agent, codex_project_file(site)) {
        (Agent::Claude, _) => plan_for_claude(plan, site, server),
        (Agent::Codex, Some(file)) if !exclude::is_tracked_in_owner(site, &file)? => {
            let old = read(&file)?;
            let mut config = Toml::parse(&file, old.clone().unwrap_or_default())?;
            set_in_toml(plan, &mut config, server)?;
            match (old, server) {
                (old, _) if old.as_deref().unwrap_or_default() == config.text() => {}
                (Some(old), None) => plan.restore_text(recorded(site, &file), old, config.text().into()),
                (old, _) => {
                    plan.write(site.records.origin_of_text(&file, old.as_deref()), old, config.text().into())
                }
            }
            Ok(())
        }
        (Agent::Codex, Some(file)) => {
            let note = format!(
                "Git tracks {}, so the MCP server is not registered there. `jarvis connect codex` does that for all projects.",
                file.display()
            );
            plan.notes.extend(server.map(|_| note));
            Ok(())
        }
        (Agent::Codex | Agent::Gemini, _) => Ok(()),
    }
}

pub fn codex_project_file(site: &Site) -> Option<PathBuf> {
    (site.agent == Agent::Codex && site.owner.is_some()).then(|| site.file.with_file_name(codex::CONFIG))
}

fn plan_for_claude(plan: &mut Plan, site: &Site, server: Option<&Server>) -> Result<(), ConnectError> {
    let file = site
        .machine
        .path_in("CLAUDE_CONFIG_DIR")
        .unwrap_or_else(|| site.machine.home.clone())
        .join(CLAUDE_FILE);
    let old = read(&file)?;
    if server.is_none() && old.as_ref().is_none_or(|text| !text.contains(NAME)) {
        return Ok(());
    }
    let root = site.owner.as_ref().map(|root| root.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"));
    let within: Vec<_> = root.iter().flat_map(|root| ["projects", root]).collect();
    let mut json = Json::parse(&file, old.as_deref(), Syntax::Strict)?;
    let before = json.text().to_owned();
    let mut origin = if server.is_some() {
        site.records.origin_of_text(&file, old.as_deref())
    } else {
        recorded(site, &file)
    };
    set_in_json(plan, &mut json, &within, server, &mut origin.empty)?;
    match (old, server) {
        _ if json.text() == before => {}
        (Some(old), None) => plan.restore_json(origin, old, &json),
        (old, _) => plan.write(origin, old, json.text().into()),
    }
    Ok(())
}

fn recorded(site: &Site, file: &std::path::Path) -> Origin {
    site.records
        .origin(file)
        .unwrap_or_else(|| Origin::guessed(file, site.owner.as_deref().filter(|root| file.starts_with(root))))
}
