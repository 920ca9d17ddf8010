//! Which agents run on this machine now, and what each lets us know of its session.

use std::path::{Path, PathBuf};

use jarvis_model::Agent;
use jarvis_sys::process::Running;
use jiff::Timestamp;
use serde_json::Value;

use crate::Machine;

const MAX_RECORD_BYTES: u64 = 64 << 10;
/// A process's start is known only to a second or two.
const START_SLACK_SECONDS: i64 = 3;
/// How long an agent takes from its start to its first record.
pub const START_UP_SECONDS: i64 = 60;

/// One live process of an agent.
#[derive(Clone, Debug)]
pub struct Presence {
    pub agent: Agent,
    pub session: Option<String>,
    pub folder: Option<PathBuf>,
    pub started: Timestamp,
    /// Only Claude Code tells.
    pub status: Option<Status>,
    /// Its command line, which may name the session that it resumed.
    pub arguments: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Busy,
    /// A prompt or a question is on its screen.
    Waiting,
    Idle,
}

/// Returns the words that resume a session, unless its ID could pass for something else.
pub fn resume_words(agent: Agent, session: &str) -> Option<[&str; 3]> {
    let is_plain = session.starts_with(char::is_alphanumeric)
        && session.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_".contains(letter));
    is_plain.then_some([agent.name(), if agent == Agent::Codex { "resume" } else { "--resume" }, session])
}

impl Machine {
    /// Returns the live processes of the agents that keep their sessions in `folders`.
    pub fn presences(&self, folders: &[(Agent, &Path)]) -> Vec<Presence> {
        let (mut presences, mut unrecorded) = (Vec::new(), Vec::new());
        for &(agent, folder) in folders.iter().filter(|(_, folder)| folder.is_dir()) {
            let locks = folder.join("thread-writer-locks");
            match agent {
                Agent::Claude => presences.extend(files(&folder.join("sessions"), "json").filter_map(claude)),
                Agent::Codex if locks.is_dir() => presences.extend(files(&locks, "lock").filter_map(codex)),
                Agent::Codex | Agent::Gemini => unrecorded.push(agent),
            }
        }
        if !unrecorded.is_empty() {
            let processes = Running::all();
            presences.extend(unrecorded.into_iter().flat_map(|agent| by_name(agent, &processes)));
        }
        presences
    }
}

fn files(folder: &Path, extension: &'static str) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).filter(move |file| file.extension() == Some(extension.as_ref()))
}

/// A record outlives a crash, and its process's number may since have gone to another.
fn claude(file: PathBuf) -> Option<Presence> {
    let record: Value =
        serde_json::from_str(&jarvis_sys::fs::read_text(&file, MAX_RECORD_BYTES).ok()?).ok()?;
    let process = Running::with_id(record["pid"].as_u64()?.try_into().ok()?)?;
    let recorded_ticks = record["procStart"]
        .as_str()
        .map(String::from)
        .or(record["procStart"].as_u64().map(|ticks| ticks.to_string()));
    let is_its_own = match (recorded_ticks, process.start_ticks()) {
        (Some(recorded), Some(real)) => recorded == real,
        _ => {
            let delay = record["startedAt"].as_i64()? / 1_000 - process.started;
            let is_named = process.arguments.iter().take(2).any(|word| word.contains("claude"));
            delay >= -START_SLACK_SECONDS && (is_named || delay <= START_UP_SECONDS)
        }
    };
    is_its_own.then(|| Presence {
        session: record["sessionId"].as_str().map(String::from),
        folder: record["cwd"].as_str().map(PathBuf::from),
        status: match record["status"].as_str() {
            Some("busy") => Some(Status::Busy),
            Some("waiting") => Some(Status::Waiting),
            Some("idle" | "shell") => Some(Status::Idle),
            _ => None,
        },
        ..presence(Agent::Claude, &process)
    })
}

/// Codex holds this lock for as long as it has the session open, and the system lets go of it after a crash.
fn codex(lock: PathBuf) -> Option<Presence> {
    let attempt = std::fs::File::open(Some(&lock).filter(|lock| lock.is_file())?).ok()?.try_lock_shared();
    matches!(attempt, Err(std::fs::TryLockError::WouldBlock)).then(|| Presence {
        agent: Agent::Codex,
        session: lock.file_stem().map(|name| name.to_string_lossy().into_owned()),
        folder: None,
        started: Timestamp::MIN,
        status: None,
        arguments: Vec::new(),
    })
}

/// A launcher and the program that it starts are one agent.
fn by_name(agent: Agent, processes: &[Running]) -> Vec<Presence> {
    let is_named = |word: &String| {
        Path::new(word).file_prefix().is_some_and(|name| name == agent.name())
            || word.contains(&format!("{}-cli", agent.name()))
    };
    let is_agent = |process: &&Running| {
        let mut words = process.arguments.iter().filter(|word| !word.starts_with('-'));
        let is_runtime =
            |word: &String| Path::new(word).file_prefix().is_some_and(|name| name == "node" || name == "bun");
        match words.next() {
            Some(program) if is_runtime(program) => words.next().is_some_and(is_named),
            program => program.is_some_and(is_named),
        }
    };
    let all: Vec<_> = processes.iter().filter(is_agent).collect();
    let outermost = all.iter().filter(|process| all.iter().all(|other| Some(other.id) != process.parent));
    outermost.map(|process| presence(agent, process)).collect()
}

fn presence(agent: Agent, process: &Running) -> Presence {
    Presence {
        agent,
        session: None,
        folder: process.folder.clone(),
        started: Timestamp::from_second(process.started).unwrap_or_default(),
        status: None,
        arguments: process.arguments.clone(),
    }
}
