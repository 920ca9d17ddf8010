//! Finding the few sessions that matter among many logs, and reading only those.

mod telling;

use std::io::{self, ErrorKind};
use std::path::Path;

use foldhash::HashSet;
use jarvis_model::Agent;
use jarvis_model::text::counted;
use jarvis_sys::cache::Cache;
use jiff::Timestamp;

use crate::logs::{Log, Root, unreadable};
use crate::story::Story;
use crate::{Activity, History, Prices, gemini, parallel, prices};

/// The logs of all agents.
pub struct Sessions {
    logs: Vec<Log>,
    pub faults: Faults,
}

#[derive(Default)]
pub struct Faults {
    /// What could not be read, and may hide something new.
    pub unread: Vec<String>,
    /// What was read, and makes no sense.
    pub damaged: Vec<String>,
}

/// A main session.
#[derive(Clone, Debug)]
pub struct Session {
    pub id: String,
    pub log: Log,
    /// After a glance, only what the two ends of the log say.
    pub story: Story,
    /// Its own calls and those of its sub-agents, each with its price if that is known.
    pub calls: Vec<(Timestamp, Option<f64>)>,
}

impl Sessions {
    pub fn find(roots: &[Root]) -> Self {
        let (logs, warnings): (Vec<_>, Vec<_>) = parallel::map(roots, Root::logs).into_iter().unzip();
        let faults = Faults { unread: warnings.concat(), damaged: Vec::new() };
        Self { logs: logs.into_iter().flatten().collect(), faults }
    }

    /// Returns the sessions that were active since the time that `since` gives for their log, the latest first.
    pub fn glance(&mut self, since: impl Fn(&Log) -> Timestamp + Sync) -> Vec<Session> {
        let is_candidate =
            |log: &&Log| !is_named_subagent(log) && log.modified().is_none_or(|time| time >= since(log));
        let candidates: Vec<_> = self.logs.iter().filter(is_candidate).collect();
        let stories = parallel::map(&candidates, |log| telling::ends(log, since(log)));
        let mut sessions = Vec::new();
        for (log, story) in candidates.into_iter().zip(stories) {
            match story {
                Ok(Some(story)) if !story.is_subagent => {
                    let id =
                        story.id.clone().filter(|_| log.agent != Agent::Claude).unwrap_or_else(|| log.stem());
                    sessions.push(Session { id, log: log.clone(), story, calls: Vec::new() });
                }
                Ok(_) => {}
                Err(error) => self.faults.note(&log.path, &error),
            }
        }
        sessions.sort_by(|one, other| {
            (other.story.last_active, &one.id).cmp(&(one.story.last_active, &other.id))
        });
        let mut seen = HashSet::default();
        sessions.retain(|session| seen.insert((session.log.agent, session.id.clone())));
        sessions
    }

    /// Reads all of some sessions. One whose log cannot be read stays as the glance found it.
    pub fn complete(
        &mut self,
        sessions: &mut [Session],
        prices: &Prices,
        cache: Option<&Cache>,
        now: Timestamp,
    ) {
        let mut logs: Vec<_> = sessions.iter().map(|session| (session.log.clone(), Role::Main)).collect();
        logs.extend(self.companions(sessions));
        let told = telling::whole(&logs.iter().map(|(log, _)| log).collect::<Vec<_>>(), cache);
        let mut read = Vec::new();
        for (at, ((log, role), told)) in logs.iter().zip(told).enumerate() {
            let (progress, story) = match told {
                Ok(told) => told,
                Err(error) => {
                    self.faults.note(&log.path, &error);
                    continue;
                }
            };
            match *role {
                Role::Main => sessions[at].story = story,
                Role::Subagent(owner) => {
                    for (file, time) in story.files {
                        let latest = sessions[owner].story.files.entry(file).or_default();
                        *latest = time.max(*latest);
                    }
                }
                Role::Ancestor => {}
            }
            if progress.facts.bad_lines > 0 {
                let lines = counted(progress.facts.bad_lines as usize, "damaged line");
                self.faults.damaged.push(format!("passed over {lines} in {}", log.path.display()));
            }
            read.push((log, progress));
        }
        let activity = Activity::replay(History::of(read.into_iter(), now));
        let mut by_model = foldhash::HashMap::default();
        for call in &activity.calls {
            let is_owner = |session: &&mut Session| {
                session.log.agent == call.agent && session.id == activity.name(call.place.session)
            };
            let Some(session) = sessions.iter_mut().find(is_owner) else { continue };
            let known = by_model
                .entry(call.facts.model)
                .or_insert_with(|| prices.of(activity.name(call.facts.model)));
            let usd = prices::rates(known, &call.facts, call.time).map(|rates| rates.usd(&call.facts));
            session.calls.push((Timestamp::from_millisecond(call.time).unwrap_or(now), usd));
        }
    }

    /// Returns the other logs that bear on these sessions' files and costs.
    fn companions(&self, sessions: &[Session]) -> Vec<(Log, Role)> {
        let others =
            self.logs.iter().filter(|log| sessions.iter().all(|session| session.log.path != log.path));
        let (mut found, mut unplaced) = (Vec::new(), Vec::new());
        let nests: Vec<_> = sessions.iter().map(nest).collect();
        for log in others {
            let beside = |session: &Session| {
                let is_near = match log.agent {
                    Agent::Claude => is_named_subagent(log) && log.path.parent() == session.log.path.parent(),
                    Agent::Codex => true,
                    Agent::Gemini => false,
                };
                session.log.agent == log.agent && is_near && log.modified() >= session.story.began
            };
            let is_parent = |session: &Session| {
                session.story.parent.as_ref().is_some_and(|parent| log.stem().ends_with(parent.as_str()))
            };
            let bytes = log.path.as_os_str().as_encoded_bytes();
            if let Some(owner) = nests.iter().position(|nest| bytes.starts_with(nest.as_bytes())) {
                found.push((log.clone(), Role::Subagent(owner)));
            } else if sessions.iter().any(is_parent) {
                found.push((log.clone(), Role::Ancestor));
            } else if sessions.iter().any(beside) {
                unplaced.push(log);
            }
        }
        let heads = parallel::map(&unplaced, |log| telling::head(log).unwrap_or_default());
        let parent_of = |id: &&String| {
            let head = heads.iter().find(|head| head.is_subagent && head.id.as_ref() == Some(id))?;
            head.parent.as_ref()
        };
        for (log, head) in unplaced.into_iter().zip(&heads) {
            // Claude Code's sub-agents carry their session's ID, and Codex's name their parent. Damaged ones may loop.
            let mut lineage = std::iter::successors(head.id.as_ref(), parent_of).take(20);
            let owner = lineage.find_map(|id| sessions.iter().position(|session| session.id == *id));
            found.extend(owner.map(|owner| (log.clone(), Role::Subagent(owner))));
        }
        found
    }
}

#[derive(Clone, Copy)]
enum Role {
    Main,
    /// Of the session at this place.
    Subagent(usize),
    /// A fork repeats its calls.
    Ancestor,
}

impl Faults {
    fn note(&mut self, path: &Path, error: &io::Error) {
        match error.kind() {
            ErrorKind::NotFound => {}
            ErrorKind::InvalidData => self.damaged.push(unreadable(path, error)),
            _ => self.unread.push(unreadable(path, error)),
        }
    }
}

/// Returns how the paths of a session's sub-agents start, where they have a folder.
fn nest(session: &Session) -> String {
    format!("{}{}", session.log.path.with_file_name(&session.id).display(), std::path::MAIN_SEPARATOR)
}

fn is_named_subagent(log: &Log) -> bool {
    match log.agent {
        Agent::Claude => {
            log.stem().starts_with("agent-")
                || log.path.ancestors().take(5).any(|up| up.ends_with("subagents"))
        }
        Agent::Codex => false,
        Agent::Gemini => gemini::is_nested(&log.path),
    }
}
