//! Replaying the facts of all logs: each call once, with one owner, in the context that it was made in.

mod contexts;
mod files;

use std::collections::BTreeMap;
use std::path::PathBuf;

use foldhash::{HashMap, HashMapExt};
use jarvis_model::Agent;
use jarvis_model::text::counted;

pub(crate) use contexts::{Context, Step, ToolResult};

use crate::facts::{self, Event, Facts, Key, Limit, Name, Place};
use crate::history::History;

/// All that the agents did, as far as their logs tell.
pub struct Activity {
    pub(crate) names: Vec<Box<str>>,
    pub(crate) calls: Vec<Call>,
    pub(crate) contexts: Vec<Context>,
    pub(crate) results: Vec<ToolResult>,
    pub(crate) limits: Vec<(Agent, Limit)>,
    pub(crate) logs: usize,
    pub(crate) deleted_logs: usize,
    /// The logs that have bad lines, and how many each has.
    pub(crate) bad_lines: Vec<(PathBuf, u64)>,
    pub(crate) warnings: Vec<String>,
}

pub(crate) struct Call {
    pub agent: Agent,
    pub place: Place,
    /// In Unix milliseconds.
    pub time: i64,
    pub facts: facts::Call,
    /// The transcript and the event that it is booked to. All others are copies.
    owner: (u32, u32),
}

/// One log's events, with names that hold across logs.
pub(crate) struct Transcript {
    pub agent: Agent,
    /// What stands in for whatever the lines do not say.
    pub place: Place,
    pub events: Vec<Event>,
    key: Key,
    modified: i64,
}

impl Activity {
    pub fn replay(history: History) -> Self {
        let mut names: HashMap<Box<str>, Name> = HashMap::from_iter([("".into(), Name::default())]);
        let mut adopt = |name| {
            let next = Name(names.len() as u32);
            *names.entry(name).or_insert(next)
        };
        let (mut transcripts, mut bad_lines, mut limits) = (Vec::new(), Vec::new(), BTreeMap::new());
        let deleted_logs = history.entries.iter().filter(|entry| entry.path.is_none()).count();
        let mut entries = history.entries;
        entries.sort_unstable_by_key(|entry| entry.record.key);
        for entry in entries {
            let (record, mut facts) = (entry.record, Facts::default());
            [record.progress.facts, record.progress.unfinished]
                .into_iter()
                .for_each(|part| facts.append(part));
            facts.rename(&mut adopt);
            bad_lines.extend(entry.path.filter(|_| facts.bad_lines > 0).map(|path| (path, facts.bad_lines)));
            let newest: &mut Facts = limits.entry(record.agent).or_default();
            facts.limits.into_iter().for_each(|limit| newest.note_limit(limit));
            let (session, folder) = (adopt(record.session), adopt(record.folder));
            transcripts.push(Transcript {
                agent: record.agent,
                place: Place { session, folder, subagent: Name::default(), is_subagent: record.is_subagent },
                events: facts.events,
                key: record.key,
                modified: record.modified,
            });
        }
        let mut listed = vec![Box::default(); names.len()];
        names.into_iter().for_each(|(name, at)| listed[at.0 as usize] = name);
        listed.remove(0);

        let orphans = crate::codex::calls::resolve(&mut transcripts);
        files::make_absolute(&mut transcripts, &mut listed);
        let mut warnings = history.warnings;
        warnings.extend(orphans.first().map(|first| {
            format!(
                "the parent's log is missing for {} of Codex, such as {}, so calls copied from it may be counted",
                counted(orphans.len(), "fork"),
                first.among(&listed)
            )
        }));
        // A copy of a session starts when the original does, or later, and goes on after it.
        transcripts.sort_by_cached_key(|transcript| {
            (transcript.span(), transcript.place.session.among(&listed), transcript.key)
        });
        let (calls, told) = settle_calls(&transcripts);
        let (logs, (contexts, results)) = (transcripts.len(), contexts::follow(transcripts, &calls, &told));
        let limits = limits
            .into_iter()
            .flat_map(|(agent, facts)| facts.limits.into_iter().map(move |limit| (agent, limit)));
        bad_lines.sort();
        Self {
            names: listed,
            calls,
            contexts,
            results,
            limits: limits.collect(),
            logs,
            deleted_logs,
            bad_lines,
            warnings,
        }
    }

    pub(crate) fn name(&self, name: Name) -> &str {
        name.among(&self.names)
    }
}

impl Transcript {
    /// Returns the times of the first and the last call.
    fn span(&self) -> (Option<i64>, Option<i64>) {
        let time = |event: &Event| if let Event::Call(call) = event { call.time } else { None };
        (self.events.iter().find_map(time), self.events.iter().rev().find_map(time))
    }

    /// Returns a line's place, filled in from the place before it.
    fn locate(&self, told: Place, before: Place) -> Place {
        // Gemini CLI gives a sub-agent a session of its own, and only its folder names the parent's.
        let is_nested = self.agent == Agent::Gemini && self.place.is_subagent;
        Place {
            session: if is_nested { self.place.session } else { told.session.or(before.session) },
            folder: told.folder.or(before.folder),
            subagent: if is_nested { told.session } else { told.subagent },
            is_subagent: told.is_subagent || self.place.is_subagent,
        }
    }
}

/// Joins the lines of each call. Its owner is the earliest transcript that has it, a main agent before any sub-agent.
///
/// Also returns which call each line told of, in the lines' order.
fn settle_calls(transcripts: &[Transcript]) -> (Vec<Call>, Vec<u32>) {
    let events = transcripts.iter().flat_map(|transcript| &transcript.events);
    let most = events.filter(|event| matches!(event, Event::Call(_))).count();
    let (mut calls, mut places) = (Vec::<Call>::with_capacity(most), HashMap::with_capacity(most));
    let mut told = Vec::with_capacity(most);
    for (number, transcript) in (0..).zip(transcripts) {
        let (mut place, mut time) = (transcript.place, transcript.span().0.unwrap_or(transcript.modified));
        for (at, event) in (0..).zip(&transcript.events) {
            let line = match event {
                Event::Place(next) => {
                    place = transcript.locate(*next, place);
                    continue;
                }
                Event::Call(line) => &**line,
                _ => continue,
            };
            time = line.time.unwrap_or(time);
            let (agent, owner) = (transcript.agent, (number, at));
            let index = *places.entry(line.key).or_insert(calls.len() as u32);
            told.push(index);
            let Some(call) = calls.get_mut(index as usize) else {
                calls.push(Call { agent, place, time, facts: line.clone(), owner });
                continue;
            };
            call.facts.merge(line);
            if agent == Agent::Gemini {
                call.facts = line.clone();
            }
            if call.place.is_subagent && !place.is_subagent {
                (call.place, call.time, call.owner, call.facts.written_characters) = (place, time, owner, 0);
            }
            if call.owner.0 == number {
                call.facts.written_characters =
                    call.facts.written_characters.saturating_add(line.written_characters);
            }
        }
    }
    (calls, told)
}
