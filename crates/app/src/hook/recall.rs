//! Bringing notes and the handoff into a context, and telling an agent when to leave its own.

use std::collections::BTreeMap;

use jarvis_agents::hook::{CONTEXT_BUDGET, Event};
use jarvis_knowledge::{Library, Location, Settings};
use jarvis_memory::handoff::{Handoff, SECTIONS};
use jarvis_memory::note::{Note, Notes};
use jarvis_model::{Agent, Digest, MemoryMode, Problem, WITHHELD, prose, secret_line};
use serde::{Deserialize, Serialize};

use super::Call;
use super::memory::Memory;
use crate::App;
use crate::recollection::{CUT, LEAST_BYTES, Recollection};

/// What one context has been sent of memory.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Recalled {
    introduced: bool,
    /// A digest of each scope's notes as they were.
    scopes: BTreeMap<String, String>,
    /// Whether the handoff did not fit at the start, and comes with the first prompt.
    owes_handoff: bool,
}

/// What a session has been asked to leave behind.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Duties {
    told_to_hand_off: bool,
    changed_files: bool,
    /// Whether it has added a block, or been asked to.
    logged_progress: bool,
}

/// Returns the bytes that memory has beside rules that need `taken`.
pub(super) fn room_beside(taken: usize) -> usize {
    CONTEXT_BUDGET.saturating_sub(taken).max(LEAST_BYTES)
}

/// Returns what a session that starts at `here` is sent of memory.
pub(super) fn startup_text(
    app: &App,
    library: &Library,
    here: &Location,
    settings: &Settings,
    agent: Option<Agent>,
    room: usize,
) -> String {
    let mut recollection =
        Recollection { handoff: handoff_at(here, &mut Vec::new()), ..Recollection::default() };
    recollection.notes = servable(app, Notes::at(library, here), agent, here, &mut Vec::new());
    recollection.introduce(here, settings, &app.invocation());
    recollection.render(room, true, &app.invocation()).0
}

/// Returns what this event brings that its context lacks, and marks it as sent.
pub(super) fn prepare(
    call: &Call,
    settings: &Settings,
    room: usize,
    is_private: &dyn Fn(&std::path::Path) -> bool,
    memory: &mut Memory,
    problems: &mut Vec<Problem>,
) -> String {
    follow_handoff_call(call, memory);
    // Before a tool call, text is lost if the call is held back.
    if !call.payload.carries_context() || matches!(call.payload.event, Event::BeforeTool { .. }) {
        return String::new();
    }
    let (app, scopes, origin, is_main) =
        (call.app, call.library.scopes, memory.origin(call), memory.is_main(call));
    let (session, jarvis) = (&call.payload.session, std::cell::LazyCell::new(|| app.invocation()));
    let mut recollection = Recollection::default();
    if is_main && origin.project().is_some() && passes_threshold(call, settings, &mut memory.duties) {
        recollection.pointers.push(advice_to_hand_off(settings, &jarvis));
    }
    let recalled = &mut memory.context(call).recalled;
    let starts = call.starts_a_context() || !recalled.introduced;
    // A monorepo's top is work on its packages too. No other project's notes come in.
    let below = call.touched.iter().chain([&call.here]).filter(|place| {
        !recalled.scopes.contains_key(place.scope.id())
            && scopes.descends_from(place.scope, origin.scope)
            && scopes.is_visible_from(place.scope, origin.scope)
    });
    let mut places: Vec<_> = starts.then_some(&origin).into_iter().chain(below).collect();
    places.dedup_by_key(|place| place.scope.id());
    for place in places.into_iter().take(super::delivery::MAX_PROJECTS_READ + 1) {
        let mut notes =
            servable(app, Notes::at(&call.library, place), Some(call.connection.agent), place, problems);
        for scope in scopes.lineage(place.scope) {
            let own =
                notes.iter().filter(|note| note.scope == scope.id()).flat_map(|note| [&note.key, &note.text]);
            let digest = Digest::of(own).short().to_owned();
            let is_known = recalled
                .scopes
                .get(scope.id())
                .is_some_and(|known| *known == digest || !std::ptr::eq(place, &origin));
            match is_known {
                true => notes.retain(|note| note.scope != scope.id()),
                false if recalled.scopes.insert(scope.id().into(), digest).is_some() => {
                    recollection.pointers.push(format!(
                        "The notes of {} have changed: disregard those sent earlier.",
                        scope.id()
                    ));
                }
                false => {}
            }
        }
        recollection.notes.extend(notes.into_iter().filter(|note| !is_private(&note.file)));
    }
    if is_main && (starts || recalled.owes_handoff) {
        let is_resumed = recalled.introduced && !recalled.owes_handoff;
        let is_news = |handoff: &Handoff| !is_resumed || app.last_read(handoff, session) != handoff.version();
        recollection.handoff = handoff_at(&origin, problems).filter(is_news);
    }
    if is_main && !recalled.introduced {
        recollection.introduce(&origin, settings, &jarvis);
    }
    recalled.introduced = true;
    if recollection.handoff.is_none() && recollection.notes.is_empty() && recollection.pointers.is_empty() {
        return String::new();
    }
    let (text, has_handoff) = recollection.render(room, call.starts_a_context(), &jarvis);
    recalled.owes_handoff = recollection.handoff.is_some() && !has_handoff;
    let is_whole = |_: &&Handoff| has_handoff && !text.contains(CUT);
    recollection.handoff.iter().filter(is_whole).for_each(|handoff| app.note_delivered(handoff, session));
    text
}

/// Tells a `handoff` command that cannot know its session what that session has read.
fn follow_handoff_call(call: &Call, memory: &Memory) {
    let (Event::BeforeTool { tool, .. } | Event::AfterTool { tool, .. }) = &call.payload.event else {
        return;
    };
    let in_shell = call.effects.runs.iter().any(|run| run.jarvis_words().next() == Some("handoff"));
    let place = || if in_shell { call.here.clone() } else { memory.origin(call) };
    if (is_tool(tool, "handoff") || (in_shell && call.connection.agent == Agent::Gemini))
        && let Ok(handoff) = Handoff::at(&place())
    {
        match call.payload.event {
            Event::BeforeTool { .. } => call.app.vouch_for(&handoff, &call.payload.session),
            _ => call.app.credit(&handoff, &call.payload.session),
        }
    }
}

fn is_tool(tool: &str, name: &str) -> bool {
    tool.replace("__", "_").strip_prefix("mcp_jarvis_") == Some(name)
}

fn handoff_at(here: &Location, problems: &mut Vec<Problem>) -> Option<Handoff> {
    let handoff = Handoff::at(here).map_err(|problem| problems.push(problem)).ok();
    handoff.filter(|handoff| handoff.version().is_some())
}

/// Leaves out the notes that Claude Code loads from its own memory.
fn servable(
    app: &App,
    notes: Notes,
    agent: Option<Agent>,
    here: &Location,
    problems: &mut Vec<Problem>,
) -> Vec<Note> {
    let loaded = std::cell::LazyCell::new(|| {
        let memory = app.machine().auto_memory(&here.path);
        let text =
            memory.files.first().and_then(|file| std::fs::read_to_string(file).ok()).unwrap_or_default();
        prose::plain(&text[..text.floor_char_boundary(memory.bytes)])
    });
    problems.extend(notes.problems);
    let is_fit = |note: &Note| {
        problems.extend(secret_problem(note));
        let is_loaded = agent == Some(Agent::Claude)
            && note.source.as_deref() == Some(crate::commands::AUTO_MEMORY)
            && loaded.contains(&prose::plain(&note.text));
        !is_loaded
    };
    notes.all.into_iter().filter(is_fit).collect()
}

pub(crate) fn secret_problem(note: &Note) -> Option<Problem> {
    note.text.find(WITHHELD)?;
    let line = std::fs::read_to_string(&note.file).ok().and_then(|text| secret_line(&text)).unwrap_or(1);
    let message = "this looks like a secret, so the line is withheld from agents";
    Some(Problem::error(
        "secret",
        &note.file,
        line,
        message,
        "say where the secret is kept, and leave out its value",
    ))
}

/// Returns whether the context has just grown past the threshold. After a compaction it can do so again.
fn passes_threshold(call: &Call, settings: &Settings, duties: &mut Duties) -> bool {
    let known =
        settings.handoff_at_tokens.zip(call.payload.transcript.as_ref()).filter(|_| !call.starts_a_context());
    let Some(is_over) = known
        .and_then(|(most, log)| Some(jarvis_transcripts::latest_context(call.connection.agent, log)? > most))
    else {
        return false;
    };
    !std::mem::replace(&mut duties.told_to_hand_off, is_over) && is_over
}

fn advice_to_hand_off(settings: &Settings, jarvis: &str) -> String {
    format!(
        "Jarvis: this chat has passed {} tokens, and every call pays for all of them again. Finish the step that you \
         are on. Then hand off: pipe a page to `{jarvis} handoff write`, with the sections {}, in at most {} KB. Tell \
         the user that a new chat will carry on from it.",
        settings.handoff_at_tokens.unwrap_or_default(),
        SECTIONS.map(|(name, _)| name).join(", "),
        settings.handoff_cap_bytes >> 10,
    )
}

/// Follows what a session changes, and returns the request for a block of progress when its turn ends.
pub(super) fn ask_for_progress(call: &Call, settings: &Settings, memory: &mut Memory) -> Option<String> {
    let is_wanted =
        settings.ask_for_progress && settings.memory != MemoryMode::Off && call.here.project().is_some();
    let duties = &mut memory.duties;
    match &call.payload.event {
        Event::AfterTool { tool, call: tool_call, failed: false } => {
            let mut accesses = call.touched.iter().zip(&call.effects.accesses);
            duties.changed_files |=
                accesses.any(|(place, access)| access.kind.changes() && place.project().is_some());
            let by_tool = matches!(tool_call, jarvis_model::ToolCall::Other { input, .. } if input["text"].is_string() && is_tool(tool, "progress"));
            duties.logged_progress |= by_tool
                || call.effects.runs.iter().any(|run| run.jarvis_words().take(2).eq(["progress", "add"]));
            None
        }
        Event::TurnEnd { subagent: false }
            if is_wanted
                && duties.changed_files
                && !duties.logged_progress
                && !call.payload.continues_turn =>
        {
            duties.logged_progress = true;
            Some(format!(
                "Jarvis: this session has changed files. Before you finish, log it: pipe a few lines to `{} progress add`, \
                 or give them to the tool `progress`, saying what changed, what was checked and what is left. Then \
                 repeat your answer to the user. You are asked only once.",
                call.app.invocation()
            ))
        }
        _ => None,
    }
}
