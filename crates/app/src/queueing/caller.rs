//! Whose session a ticket is for, and whether that still lives.
//!
//! An agent tells its MCP server no session, and Gemini CLI tells its shell none. Its hook knows, and leaves a note.

use jarvis_agents::live::Presence;
use jarvis_gate::OWN_TOOL_PREFIXES;
use jarvis_model::{Agent, Digest, Effects, ToolCall};
use jarvis_queue::Owner;
use jarvis_sys::process::Running;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::App;

/// The user may be slow at their agent's own prompt.
const NOTE_TIME: SignedDuration = SignedDuration::from_hours(1);
const MAX_NOTES: usize = 16;

type Notes = Vec<(Agent, String, Timestamp)>;

/// Notes who is about to ask for a ticket, or to cancel one. The call is known again by its command, or its ID.
pub(crate) fn note(app: &App, agent: Agent, session: &str, tool: &str, call: &ToolCall, effects: &Effects) {
    let own_tool = OWN_TOOL_PREFIXES.iter().find_map(|prefix| tool.strip_prefix(prefix));
    let mut keys = Vec::new();
    if let (Some(family @ ("queue" | "experiment")), ToolCall::Other { input, .. }) = (own_tool, call) {
        let words = input["command"].as_array().map_or(std::slice::from_ref(&input["id"]), Vec::as_slice);
        keys.push(key(family, words.iter().filter_map(Value::as_str)));
    } else if own_tool == Some("verify") {
        keys.push(key("verify", []));
    }
    for run in effects.runs.iter().filter(|run| run.program == "jarvis") {
        let mut words = run.jarvis_words();
        let command = run.arguments.iter().skip_while(|word| *word != "--").skip(1).map(String::as_str);
        keys.extend(match (words.next(), words.next()) {
            (Some("queue"), Some("run" | "submit")) => Some(key("queue", command)),
            (Some(family @ "queue"), Some("cancel")) | (Some(family @ "experiment"), Some("run")) => {
                Some(key(family, words.next()))
            }
            (Some("verify"), _) if run.arguments.iter().any(|word| word.starts_with("--on")) => {
                Some(key("verify", []))
            }
            _ => None,
        });
    }
    for (mut scratch, mut notes) in keys.iter().filter_map(|key| app.store.scratch::<Notes>(key).ok()) {
        notes.retain(|(_, other, _)| other != session);
        notes.push((agent, session.into(), app.now()));
        let _ = scratch.save(&&notes[notes.len().saturating_sub(MAX_NOTES)..]);
    }
}

/// Returns the session that calls a command of `family` about `words`. A person has none.
pub(crate) fn owner<'w>(app: &App, family: &str, words: impl IntoIterator<Item = &'w str>) -> Option<Owner> {
    let machine = app.machine();
    let (server, in_shell) = (app.client.as_ref().map(|_| std::process::id()), machine.calling_agent());
    if let owner @ Some(_) = app.owner_of_job() {
        return owner;
    } else if server.is_none() && in_shell.is_none() {
        return None;
    }
    // A server outlives the session that its variables name.
    let told = in_shell.and_then(|(_, session)| session).filter(|_| server.is_none());
    let noted = app.store.scratch::<Notes>(&key(family, words)).ok().and_then(|(mut scratch, mut notes)| {
        notes.retain(|(_, _, time)| app.now().duration_since(*time) < NOTE_TIME);
        let is_of_agent = |agent: &Agent| server.is_some() || in_shell.is_some_and(|(own, _)| own == *agent);
        let fits = |(agent, session, _): &(Agent, String, _)| {
            is_of_agent(agent) && told.is_none_or(|told| told == session)
        };
        let note = notes.iter().rposition(fits).map(|at| notes.remove(at));
        scratch.save(&notes).ok().and(note)
    });
    let agent = in_shell.map(|(agent, _)| agent);
    Some(match (noted, told, &app.client) {
        (Some((agent, session, _)), ..) => Owner { agent: Some(agent), session, server },
        (None, Some(session), _) => Owner { agent, session: session.into(), server },
        (None, None, Some(client)) => Owner { agent, session: client.session.clone(), server },
        (None, None, None) => {
            Owner { agent, session: format!("{} in {}", agent?.name(), app.short(&app.world.folder)), server }
        }
    })
}

pub(super) fn presences(app: &App) -> Vec<Presence> {
    let machine = app.machine();
    let folders = Agent::ALL.map(|agent| machine.folder(agent));
    machine
        .presences(&Vec::from_iter(Agent::ALL.into_iter().zip(folders.iter().map(|folder| folder.as_path()))))
}

/// An agent that tells no session is taken to be the owner.
pub(super) fn is_alive(owner: &Owner, presences: &[Presence]) -> bool {
    let serves = |server: Running| server.arguments.iter().any(|word| word == "mcp");
    let may_be_it = |presence: &Presence| {
        Some(presence.agent) == owner.agent
            && presence.session.as_ref().is_none_or(|session| *session == owner.session)
    };
    owner.server.and_then(Running::with_id).is_some_and(serves) || presences.iter().any(may_be_it)
}

fn key<'w>(family: &str, words: impl IntoIterator<Item = &'w str>) -> Digest {
    Digest::of(["caller", family].map(String::from).into_iter().chain(words.into_iter().map(String::from)))
}
