//! What Jarvis itself has on record: what waits, tasks, what was denied, which checks failed, and handoffs.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::path::Path;

use jarvis_memory::handoff;
use jarvis_model::text::clip;
use jarvis_model::{Approval, CheckStatus, Entry, Happening, TaskNotice, Verdict, redact};
use jarvis_store::{Span, Store, StoreError};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::cursor::{BLOCKED_FOR, Cursors, Window, before};
use crate::gather::Tally;
use crate::veil::veiled;
use crate::words::gist;
use crate::{Places, Request, Source};

const MAX_SUMMARY_BYTES: usize = 300;
const MAX_HANDOFF_BYTES: u64 = 1 << 20;
/// What these rules deny names a withheld place, in whatever way the agent spelled it.
const RULES_OF_PRIVACY: [&str; 2] = ["private", "personal-scope"];

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Ledger {
    /// Whether `jarvis stop` holds everything.
    pub stopped: bool,
    pub stopped_sessions: Vec<String>,
    pub approvals: Vec<Waiting>,
    /// Those that have moved, or need the user.
    pub tasks: Vec<TaskNotice>,
    pub denials: Vec<Denial>,
    /// The checks whose latest run failed.
    pub failed_checks: Vec<FailedCheck>,
    pub handoffs: Vec<Handoff>,
}

/// A call that waits for a person's yes.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Waiting {
    pub id: String,
    pub project: String,
    /// The agent's name, or `cli`.
    pub source: String,
    pub session: Option<String>,
    pub summary: String,
    #[schemars(with = "String")]
    pub asked_at: Timestamp,
}

/// All that one rule denied in one project.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Denial {
    pub rule: String,
    pub project: String,
    pub count: usize,
    pub latest: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct FailedCheck {
    pub project: String,
    pub folder: String,
    pub command: String,
    pub rules: Vec<String>,
    #[schemars(with = "String")]
    pub time: Timestamp,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Handoff {
    pub project: String,
    pub branch: Option<String>,
    pub file: String,
    pub goal: Option<String>,
    pub next: Option<String>,
}

pub(crate) struct Reading {
    window: Window,
    /// The newest first.
    entries: Result<Vec<Entry>, StoreError>,
}

pub(crate) fn read(request: &Request, old: &Cursors) -> Option<Reading> {
    request.reads(Source::Ledger).then(|| {
        let (window, mut entries) =
            (Window::open(old.ledger.as_ref(), request.start(), request.now), Vec::new());
        let span =
            Span { since: Some(window.earliest.min(before(request.now, BLOCKED_FOR))), ..Span::default() };
        let outcome = request.store.visit_entries(span, request.now, |entry| {
            // What a task's checks amount to is in its outcome.
            let is_notable = matches!(entry.happening, Happening::Decision { verdict: Verdict::Deny(_), .. })
                || (matches!(entry.happening, Happening::Check { .. }) && entry.session.is_none());
            entries.extend(is_notable.then_some(entry));
            ControlFlow::Continue(())
        });
        Reading { window, entries: outcome.map(|()| entries) }
    })
}

/// Returns the calls that wait, the oldest first. Of one in a withheld place, only that it waits is told.
pub fn waiting(
    store: &Store,
    places: &dyn Places,
    home: &Path,
    now: Timestamp,
) -> Result<Vec<Waiting>, StoreError> {
    let mut pending = store.read_registry(now, |registry| registry.pending())?;
    pending.retain(|approval| {
        places.is_asked(approval.request.project.as_deref(), Some(&approval.request.folder))
    });
    let view = |Approval { id, request, asked_at, .. }: Approval| {
        let (project, summary) = match place(places, request.project.as_deref(), &request.folder) {
            Some(project) => (
                project,
                clip(&veiled(&request.summary, places, home, Some(&request.folder)), MAX_SUMMARY_BYTES)
                    .into(),
            ),
            None => ("(private)".into(), "a call".into()),
        };
        Waiting {
            id: id.to_string(),
            project,
            source: request.source,
            session: request.session,
            summary,
            asked_at,
        }
    };
    Ok(pending.into_iter().map(view).collect())
}

/// Returns an entry's project, unless it is withheld.
fn place(places: &dyn Places, project: Option<&str>, folder: &Path) -> Option<String> {
    let is_withheld = places.is_withheld(folder) || project.is_some_and(|id| places.is_project_withheld(id));
    (!is_withheld).then(|| project.map_or_else(|| places.project(folder), String::from))
}

pub(crate) fn add(reading: Option<Reading>, tally: &mut Tally) {
    let Some(Reading { window, entries }) = reading else { return };
    let (request, places) = (tally.request, tally.places);
    let stops = request.store.stops();
    let mut ledger =
        Ledger { stopped: stops.everything, stopped_sessions: stops.sessions, ..Ledger::default() };
    let read = entries.and_then(|entries| {
        Ok((entries, waiting(request.store, places, &request.machine.home, request.now)?))
    });
    tally.warnings.extend(read.as_ref().err().map(StoreError::to_string));
    let is_whole = read.is_ok();
    let entries;
    (entries, ledger.approvals) = read.unwrap_or_default();

    let mut checked = BTreeSet::new();
    // A check that failed stands until it is run again.
    let is_told = |entry: &&Entry| {
        matches!(entry.happening, Happening::Check { .. }) || window.is_new(&entry.key, entry.time)
    };
    for entry in entries.iter().filter(is_told) {
        let project = place(places, entry.project.as_deref(), &entry.folder);
        let Some(project) =
            project.filter(|_| places.is_asked(entry.project.as_deref(), Some(&entry.folder)))
        else {
            continue;
        };
        let summary = gist(&tally.veiled_in(&entry.summary, Some(&entry.folder)), MAX_SUMMARY_BYTES);
        match &entry.happening {
            Happening::Decision { verdict: Verdict::Deny(objection), rules, .. } => {
                let is_same =
                    |denial: &&mut Denial| denial.rule == objection.rule && denial.project == project;
                let is_telling =
                    places.is_outward() && rules.iter().any(|rule| RULES_OF_PRIVACY.contains(&rule.as_str()));
                let latest = if is_telling { "(private)".into() } else { summary };
                match ledger.denials.iter_mut().find(is_same) {
                    Some(denial) => denial.count += 1,
                    None => ledger.denials.push(Denial {
                        rule: objection.rule.clone(),
                        project,
                        count: 1,
                        latest,
                    }),
                }
            }
            Happening::Check { rules, status } => {
                if checked.insert((project.clone(), &entry.summary)) && *status == CheckStatus::NotMet {
                    let (folder, rules) = (entry.folder.to_string_lossy().into(), rules.clone());
                    ledger.failed_checks.push(FailedCheck {
                        project,
                        folder,
                        command: summary,
                        rules,
                        time: entry.time,
                    });
                }
            }
            Happening::Decision { .. }
            | Happening::Answer { .. }
            | Happening::Failure { .. }
            | Happening::Task { .. }
            | Happening::Act { .. }
            | Happening::Grant { .. }
            | Happening::ModelCall { .. } => {}
        }
    }
    let mut events: Vec<_> = entries.into_iter().map(|entry| (entry.key, entry.time)).collect();
    ledger.handoffs = handoffs(&window, &mut events, tally);
    let notices = (request.tasks)(window.earliest).inspect_err(|error| tally.warnings.push(error.clone()));
    let is_whole = is_whole && notices.is_ok();
    ledger.tasks = tasks(notices.unwrap_or_default(), &window, &mut events, tally);
    tally.reaches_back_to(window.since);
    tally.cursors.ledger = Some(window.close(events.into_iter(), request.now, is_whole));
    tally.briefing.ledger = ledger;
}

fn tasks(
    all: Vec<TaskNotice>,
    window: &Window,
    events: &mut Vec<(String, Timestamp)>,
    tally: &Tally,
) -> Vec<TaskNotice> {
    let key = |task: &TaskNotice| format!("task {}", task.id);
    events.extend(all.iter().map(|task| (key(task), task.time)));
    let is_told = |task: &TaskNotice| {
        (task.needs_user || window.is_new(&key(task), task.time))
            && tally.places.is_asked(task.project.as_deref(), Some(&task.folder))
    };
    let view = |task: TaskNotice| {
        let project = Some(place(tally.places, task.project.as_deref(), &task.folder)?);
        let [title, standing] =
            [&task.title, &task.standing].map(|text| tally.veiled_in(text, Some(&task.folder)));
        Some(TaskNotice { project, title, standing, ..task })
    };
    all.into_iter().filter(is_told).filter_map(view).collect()
}

fn handoffs(window: &Window, events: &mut Vec<(String, Timestamp)>, tally: &mut Tally) -> Vec<Handoff> {
    let mut handoffs = Vec::new();
    for project in tally.request.projects {
        for (path, branch) in handoff::files_in(&project.scope) {
            let written = path.metadata().and_then(|metadata| metadata.modified()).ok();
            let Some(time) = written.and_then(|time| Timestamp::try_from(time).ok()) else { continue };
            let file = path.to_string_lossy().into_owned();
            events.push((file.clone(), time));
            if !window.is_new(&file, time) {
                continue;
            }
            match jarvis_sys::fs::read_text(&path, MAX_HANDOFF_BYTES) {
                Ok(text) if handoff::is_empty(&text) => {}
                Ok(text) => {
                    let [goal, next] = ["Goal", "Next"].map(|section| {
                        handoff::first_under(&text, section)
                            .map(|line| gist(&tally.veiled(&redact(&line)), MAX_SUMMARY_BYTES))
                    });
                    handoffs.push(Handoff { project: project.id.clone(), branch, file, goal, next });
                }
                Err(error) => tally.warnings.push(format!("cannot read {file}: {error}")),
            }
        }
    }
    handoffs
}
