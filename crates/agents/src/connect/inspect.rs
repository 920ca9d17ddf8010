//! Finding out whether a connection works, and what would cure it.

use std::path::{Path, PathBuf};

use jarvis_model::{Agent, Part};
use jarvis_sys::path::real;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Connections, Level, Settings, Site, read};
use crate::edit::split_mark;
use crate::{ConnectError, HookCommand, claude, codex, gemini};

/// The state of one connection.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inspection {
    pub connected: bool,
    pub file: PathBuf,
    pub parts: Vec<Part>,
    /// A project that is not connected can have faults too: its settings may silence the user's hooks.
    pub faults: Vec<Fault>,
}

/// Something that keeps a connection from working.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Fault {
    pub code: &'static str,
    pub message: String,
    pub cure: String,
}

impl Connections<'_> {
    /// Returns the parts of a connection, working or not, if there is one. Unlike inspecting, this starts no program.
    pub fn connected_parts(&self, agent: Agent, level: &Level) -> Option<Vec<Part>> {
        let settings = load(&Site::new(self, agent, level)).ok()?;
        settings.ours().find_map(|entry| Some(entry.hook.as_ref()?.parts.clone()))
    }

    /// Examines a connection against the binary and base of `expected`. Writes nothing.
    pub fn inspect(&self, agent: Agent, level: &Level, expected: &HookCommand) -> Inspection {
        let site = Site::new(self, agent, level);
        let mut inspection =
            Inspection { connected: false, file: site.file.clone(), parts: Vec::new(), faults: Vec::new() };
        if site.is_users_file_too() {
            return inspection;
        }
        let settings = match load(&site) {
            Ok(settings) => settings,
            Err(error) => {
                let call = format!(" hook {}", agent.name());
                inspection.connected =
                    read(&site.file).is_ok_and(|text| text.is_some_and(|text| text.contains(&call)));
                inspection.faults.push(Fault::unreadable(&error));
                return inspection;
            }
        };
        let switch = match agent {
            Agent::Claude => claude::switched_off(&site),
            Agent::Codex => codex::switched_off(&site),
            Agent::Gemini => gemini::switched_off(&site),
        };
        let Some(hook) = settings.ours().find_map(|entry| entry.hook.as_ref()) else {
            let user = Site::new(self, agent, &Level::User);
            if site.root.is_some() && load(&user).is_ok_and(|settings| settings.ours().next().is_some()) {
                let in_project = switch.filter(|(file, _)| file.parent() != user.file.parent());
                inspection.faults.extend(in_project.map(|(_, fault)| fault));
            }
            return inspection;
        };
        inspection.connected = true;
        inspection.parts.clone_from(&hook.parts);
        inspection.faults.extend(switch.map(|(_, fault)| fault));
        inspection.faults.extend(target_faults(&site, hook, expected));
        inspection.faults.extend(entry_faults(&site, &settings, hook));
        inspection.faults.extend(match agent {
            Agent::Claude => Vec::new(),
            Agent::Codex => codex::trust::faults(&site, &settings),
            Agent::Gemini => gemini::trust::faults(&site),
        });
        if let Some(file) = super::skill::wanted(&site, hook).filter(|file| !file.exists()) {
            let message = format!("the /jarvis skill is missing from {}", file.display());
            inspection.faults.push(Fault { code: "missing-skill", message, cure: site.reconnect() });
        }
        if agent == Agent::Gemini && !split_mark(settings.text()).0.is_empty() {
            inspection.faults.push(Fault {
                code: "invalid-settings",
                message: format!(
                    "{}:1: Gemini CLI cannot read a file with a byte-order mark",
                    site.file.display()
                ),
                cure: "save the file as plain UTF-8".into(),
            });
        }
        if let Some(folder) = site.marker_folder().filter(|folder| !folder.exists()) {
            let message =
                format!("Codex loads no project hooks in this worktree, which lacks {}", folder.display());
            inspection.faults.push(Fault { code: "missing-events", message, cure: site.reconnect() });
        }
        // Connecting again without `--only` would widen the connection.
        if hook.parts.len() < Part::ALL.len() {
            let parts: Vec<_> = hook.parts.iter().map(|part| part.name()).collect();
            let command = format!("`jarvis connect {}", agent.name());
            for fault in &mut inspection.faults {
                fault.cure = fault.cure.replace(&command, &format!("{command} --only {}", parts.join(",")));
            }
        }
        inspection
    }
}

impl Fault {
    pub(crate) fn unreadable(error: &ConnectError) -> Self {
        let cure = match error {
            ConnectError::Invalid { path, line, .. } => format!("correct line {line} of {}", path.display()),
            other => other.hint(),
        };
        Self { code: "invalid-settings", message: error.to_string(), cure }
    }

    pub(crate) fn switched_off(file: &Path, setting: &str) -> Self {
        Self {
            code: "disabled-hooks",
            message: format!("`{setting}` in {} switches Jarvis's hooks off", file.display()),
            cure: format!("remove that setting from {}", file.display()),
        }
    }
}

fn load(site: &Site) -> Result<Settings, ConnectError> {
    Settings::parse(site, read(&site.file)?.as_deref())
}

/// Returns what is wrong with the binary and the base that the hooks name.
fn target_faults(site: &Site, hook: &HookCommand, expected: &HookCommand) -> Vec<Fault> {
    let mut faults = Vec::new();
    let mut report = |code, message| faults.push(Fault { code, message, cure: site.reconnect() });
    let binary = hook.binary.display();
    match jarvis_sys::process::find(&hook.binary, site.machine.variable("PATH")) {
        None => report("missing-binary", format!("the hooks run {binary}, which is gone or cannot be run")),
        Some(found) if real(&found) != real(&expected.binary) => {
            report(
                "other-binary",
                format!("the hooks run {binary}, not this binary, {}", expected.binary.display()),
            );
        }
        Some(_) => {}
    }
    if hook.base.as_deref().map(real) != expected.base.as_deref().map(real) {
        let name = |hook: &HookCommand| {
            hook.base
                .as_ref()
                .map_or("the default base".into(), |base| format!("the base {}", base.display()))
        };
        report("other-base", format!("the hooks use {}, not {}", name(hook), name(expected)));
    }
    faults
}

/// Returns how the entries differ from those that connecting `hook` writes.
fn entry_faults(site: &Site, settings: &Settings, hook: &HookCommand) -> Vec<Fault> {
    let (mut missing, mut edited) = (Vec::new(), Vec::new());
    for &event in site.dialect().events {
        match settings.ours().filter(|entry| entry.event == event).collect::<Vec<_>>()[..] {
            [] => missing.push(event),
            [entry]
                if !entry.narrowed
                    && site.handler(hook, event).is_ok_and(|handler| handler == entry.handler) => {}
            _ => edited.push(event),
        }
    }
    let found =
        [("missing-events", "missing from", missing), ("edited-hooks", "edited or doubled in", edited)];
    let faults =
        found.into_iter().filter(|(_, _, events)| !events.is_empty()).map(|(code, state, events)| Fault {
            code,
            message: format!("Jarvis's hooks for {} are {state} {}", events.join(", "), site.file.display()),
            cure: site.reconnect(),
        });
    faults.collect()
}
