//! Sending an agent back, once, for the checks that it has not run on the files that it changed.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use jarvis_agents::hook::{CONTEXT_BUDGET, Event};
use jarvis_knowledge::Origin;
use jarvis_model::text::{clip, one_line};
use jarvis_model::{Digest, Run, ToolCall};
use jarvis_sys::path::real;
use jiff::Timestamp;

use super::Call;
use super::memory::{Memory, Turn};
use crate::App;

/// More files than this in one turn bring in no further checks.
const MAX_CHANGED_FILES: usize = 2_000;
/// Stands for every check, after the agent has run `jarvis verify`.
const EVERY_CHECK: &str = "verify";

/// Notes that `jarvis verify` ran a check, so that no agent is sent back for it.
pub(crate) fn note_verified(app: &App, command: &str, folder: &Path, started: Timestamp) {
    if let Ok((mut scratch, _)) = app.store.scratch::<Option<Timestamp>>(&line_digest(command, folder)) {
        let _ = scratch.save(&started);
    }
}

/// Follows a turn's changes and commands, and returns the reason to go on when it would end too early.
pub(super) fn follow(call: &Call, memory: &mut Memory) -> Option<String> {
    match &call.payload.event {
        Event::AfterTool { call: tool_call, failed, .. } => {
            note_effects(call, tool_call, *failed, &mut memory.turn)
        }
        Event::Prompt { text } if !text.is_empty() => memory.turn.sent_back = false,
        Event::TurnEnd { subagent: false } => {
            let turn = std::mem::take(&mut memory.turn);
            let reason = (!turn.sent_back && !call.payload.continues_turn)
                .then(|| reminder(call, &turn, memory))
                .flatten();
            memory.turn.sent_back = reason.is_some();
            return reason;
        }
        _ => {}
    }
    None
}

fn note_effects(call: &Call, tool_call: &ToolCall, failed: bool, turn: &mut Turn) {
    let now = call.app.now();
    let line = if let ToolCall::Shell { command, .. } = tool_call { Some(command) } else { None };
    // A failed edit changed nothing, while a failed shell line may have got half-way.
    let accesses = call.touched.iter().zip(&call.effects.accesses).filter(|_| line.is_some() || !failed);
    for (place, _) in accesses.filter(|(place, access)| access.kind.changes() && place.is_work()) {
        let path = place.path.to_string_lossy();
        if !place.path.starts_with(call.app.base.root())
            && (turn.changed.len() < MAX_CHANGED_FILES || turn.changed.contains_key(&*path))
        {
            turn.changed.insert(path.into(), now);
        }
    }
    if let Some(line) = line.filter(|_| !turn.changed.is_empty()) {
        // In an agent's sandbox `jarvis verify` cannot write its own note.
        let mut verifies = false;
        for run in &call.effects.runs {
            let has =
                |word: &str| run.arguments.iter().any(|argument| argument.split('=').next() == Some(word));
            turn.committed |= run.program == "git" && has("commit");
            let sees_changes =
                !["--help", "-h", "--skill"].into_iter().any(has) && (!turn.committed || has("--since"));
            verifies |= sees_changes && run.jarvis_words().next() == Some(EVERY_CHECK);
        }
        let digests = call.effects.runs.iter().map(run_digest).chain([line_digest(line, &call.here.path)]);
        let keys =
            digests.map(|digest| digest.short().to_owned()).chain(verifies.then(|| EVERY_CHECK.into()));
        turn.ran.extend(keys.map(|key| (key, now)));
    }
}

/// A check, and the last change that it covers.
struct Due {
    rules: Vec<String>,
    since: Timestamp,
    from_repository: bool,
}

fn reminder(call: &Call, turn: &Turn, memory: &mut Memory) -> Option<String> {
    let scopes = call.library.scopes;
    let viewer = memory.origin(call).scope;
    let topics = &memory.context(call).topics;
    let mut due: BTreeMap<(PathBuf, String), Due> = BTreeMap::new();
    for (path, &changed) in &turn.changed {
        let place = scopes.locate_real(path.into());
        if !scopes.is_visible_from(place.scope, viewer) {
            continue;
        }
        for item in call.library.chain(&place).select(&place, topics).items {
            let Some((id, command)) = item.rule().and_then(|rule| Some((&rule.id, rule.check.clone()?)))
            else {
                continue;
            };
            let check = due.entry((item.folder.clone(), command)).or_insert(Due {
                rules: Vec::new(),
                since: changed,
                from_repository: true,
            });
            check.since = check.since.max(changed);
            check.from_repository &= item.document.origin == Origin::Repository;
            if !check.rules.contains(id) {
                check.rules.push(id.clone());
            }
        }
    }
    due.retain(|(folder, command), check| {
        last_run(call, turn, command, folder).is_none_or(|ran| ran < check.since)
    });
    if due.is_empty() {
        return None;
    }
    let mut text = format!(
        "Jarvis: you changed files, and these checks have not run on them since. Run `{} verify` (with `--since REF` if \
         you have committed), mend what fails, and report each check as passed, failed or not run.",
        call.app.invocation()
    );
    for ((folder, command), check) in due {
        // A repository's command needs a person's trust, which `jarvis verify` checks and an agent would not.
        let what = match check.from_repository {
            true => "the repository's own check".into(),
            false => format!("`{}` in {}", clip(&one_line(&command), 300), folder.display()),
        };
        let _ = write!(text, "\n- {}: {what}", check.rules.join(", "));
    }
    // The request for a block of progress may follow.
    Some(clip(&text, CONTEXT_BUDGET - 1_000).into())
}

/// Returns when a check last ran: through `jarvis verify`, as a line of its own, or as parts of other lines.
fn last_run(call: &Call, turn: &Turn, command: &str, folder: &Path) -> Option<Timestamp> {
    let ran = |digest: Digest| turn.ran.get(digest.short()).copied();
    let runs = call.app.effects(&ToolCall::Shell { command: command.into(), folder: None }, folder).runs;
    let in_parts = runs.iter().map(|run| ran(run_digest(run))).min().flatten();
    let line = line_digest(command, folder);
    [turn.ran.get(EVERY_CHECK).copied(), call.app.store.peek(&line), ran(line), in_parts]
        .into_iter()
        .max()
        .flatten()
}

fn line_digest(command: &str, folder: &Path) -> Digest {
    Digest::of(["check", &folder.to_string_lossy(), &one_line(command)])
}

fn run_digest(run: &Run) -> Digest {
    let folder = run.folder.as_deref().map(real).unwrap_or_default();
    Digest::of(
        [&*folder.to_string_lossy(), &run.program]
            .into_iter()
            .chain(run.arguments.iter().map(String::as_str)),
    )
}
