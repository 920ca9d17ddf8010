//! The record of a conversation, which outlasts the process of each utterance.

use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use jarvis_model::{ActOutcome, Digest};
use jarvis_sys::fs::{create_private_folder, open_locked, remove_unchanged_since};
use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Lane;

const MAX_TURNS: usize = 30;
/// After so long a silence, "that" no longer means what was shown before it.
const ATTENTION: SignedDuration = SignedDuration::from_mins(30);
const KEPT_TIME: Duration = Duration::from_secs(7 * 24 * 3_600);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Conversation {
    pub turns: Vec<Turn>,
    pub pending: Option<Pending>,
}

/// One utterance, and all that came of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Turn {
    pub id: String,
    #[schemars(with = "String")]
    pub time: Timestamp,
    /// With secrets masked.
    pub utterance: String,
    pub lane: Lane,
    /// Each command that was proposed, and what the ledger has of it.
    pub steps: Vec<Step>,
    /// What Jarvis itself says.
    pub reply: Vec<String>,
    /// What is said aloud in place of a long reply.
    #[serde(skip)]
    pub gist: Vec<String>,
    /// What "the second one" is counted in.
    pub shown: Vec<Item>,
    /// The model's own words. They are no report of what was done.
    pub model_said: Option<String>,
    /// Whether the model was shown someone else's text.
    pub read_untrusted: bool,
    /// Whether it was shown what it had written after such a text.
    pub carried_untrusted: bool,
    /// What its model calls cost at list prices. Null if there was none, or no price is known.
    pub usd: Option<f64>,
    /// Whether it failed, was stopped, or left undone what was asked.
    pub fell_short: bool,
    #[serde(rename = "running")]
    pub is_running: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "TurnStep")]
pub struct Step {
    pub command: String,
    /// The same as it is typed in a terminal, without any text that it writes or types.
    pub line: String,
    pub status: StepStatus,
    /// What was observed, or why nothing ran.
    pub report: String,
    /// The key of the ledger's entry that the report is read from.
    pub entry: Option<String>,
    /// The request that it waits for.
    pub approval: Option<String>,
    pub only_shows: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StepStatus {
    Done,
    Failed,
    Stopped,
    Waits,
    Refused,
    /// It names no command on offer, or does not fit the command's schema.
    Invalid,
    /// It ran, and the ledger has no record of how it ended.
    Unrecorded,
}

/// Something that was shown, and that the user can point at.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "ShownItem")]
pub struct Item {
    pub kind: ItemKind,
    /// What a command takes to name it.
    pub id: String,
    pub label: String,
    /// Whether someone else may have chosen its ID, as they may a file's name.
    #[serde(default)]
    #[serde(rename = "untrusted")]
    pub is_untrusted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "ShownKind")]
pub enum ItemKind {
    Task,
    Request,
    Mission,
    Job,
    File,
    Window,
    Link,
    Printer,
}

/// A request that goes on once the user has answered.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "for", rename_all = "snake_case")]
pub enum Pending {
    Choice { utterance: String, among: Vec<Item> },
    Approval { utterance: String, command: String, input: Value, read_untrusted: bool },
}

/// The file of one conversation.
#[derive(Clone, Debug)]
pub struct Journal {
    file: PathBuf,
}

impl Journal {
    /// What one front end showed in one folder is no part of any other conversation.
    pub fn new(conversations: &Path, front: &str, folder: &Path) -> Self {
        let name = Digest::of([front.as_bytes(), folder.as_os_str().as_encoded_bytes()]);
        Self { file: conversations.join(format!("{}.json", name.short())) }
    }

    pub fn file(&self) -> &Path {
        &self.file
    }

    /// A conversation that cannot be read starts afresh: what was done is in the ledger.
    pub fn read(&self) -> Conversation {
        let file = std::fs::File::open(&self.file).and_then(|file| file.lock_shared().map(|()| file));
        file.ok().and_then(|file| serde_json::from_reader(io::BufReader::new(file)).ok()).unwrap_or_default()
    }

    /// Changes it under its lock, since a stop is written while another turn runs.
    pub fn change<T>(&self, change: impl FnOnce(&mut Conversation) -> T) -> io::Result<T> {
        if let Some(folder) = self.file.parent().filter(|_| !self.file.exists()) {
            create_private_folder(folder)?;
            remove_unchanged_since(folder, SystemTime::now() - KEPT_TIME);
        }
        let (mut file, mut old) = (open_locked(&self.file)?, Vec::new());
        file.read_to_end(&mut old)?;
        let mut conversation = serde_json::from_slice(&old).unwrap_or_default();
        let result = change(&mut conversation);
        file.set_len(0)?;
        file.rewind()?;
        file.write_all(&serde_json::to_vec(&conversation)?).map(|()| result)
    }
}

impl Conversation {
    /// Adds a turn, or replaces its earlier state.
    pub fn put(&mut self, turn: &Turn) {
        match self.turns.iter_mut().find(|known| known.id == turn.id) {
            Some(known) => known.clone_from(turn),
            None => self.turns.push(turn.clone()),
        }
        self.turns.drain(..self.turns.len().saturating_sub(MAX_TURNS));
    }

    /// Returns the turns since the last long silence.
    pub fn recent(&self, now: Timestamp) -> &[Turn] {
        let times = self.turns.iter().map(|turn| turn.time);
        let gaps: Vec<_> = times.clone().zip(times.skip(1).chain([now])).collect();
        let silence = gaps.iter().rposition(|(earlier, later)| later.duration_since(*earlier) > ATTENTION);
        &self.turns[silence.map_or(0, |at| at + 1)..]
    }
}

impl Turn {
    /// Returns whether what it shows needs a list, which the one thing that a change was made to does not.
    pub fn lists_items(&self) -> bool {
        self.shown.len() > 1 || (self.shown.len() == 1 && self.steps.iter().all(|step| step.only_shows))
    }
}

impl Step {
    /// Returns the step for a proposal that never came to the gate.
    pub fn invalid(command: &str, fault: &str) -> Self {
        Self {
            command: command.into(),
            line: format!("jarvis {command}").trim_end().into(),
            status: StepStatus::Invalid,
            report: fault.into(),
            entry: None,
            approval: None,
            only_shows: true,
        }
    }

    pub fn describe(&self) -> String {
        match self.command.as_str() {
            "" => self.report.clone(),
            _ => format!("{}: {}", self.line, self.report),
        }
    }
}

impl From<ActOutcome> for StepStatus {
    fn from(outcome: ActOutcome) -> Self {
        match outcome {
            ActOutcome::Done => Self::Done,
            ActOutcome::Failed => Self::Failed,
            ActOutcome::Stopped => Self::Stopped,
        }
    }
}

impl StepStatus {
    pub fn label(self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Stopped => "stopped",
            Self::Waits => "waits",
            Self::Refused => "refused",
            Self::Invalid => "invalid",
            Self::Unrecorded => "unrecorded",
        }
    }
}

impl Item {
    pub fn new(kind: ItemKind, id: impl ToString, label: impl Into<String>) -> Self {
        Self { kind, id: id.to_string(), label: label.into(), is_untrusted: false }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn turn(id: &str, minute: i64) -> Turn {
        Turn { id: id.into(), time: Timestamp::from_second(minute * 60).unwrap(), ..Turn::default() }
    }

    #[test]
    fn a_long_silence_ends_what_can_be_referred_to() {
        let conversation =
            Conversation { turns: vec![turn("a", 0), turn("b", 40), turn("c", 60)], pending: None };
        assert_eq!(conversation.recent(turn("", 85).time), &conversation.turns[1..]);
        assert_eq!(conversation.recent(turn("", 95).time), []);
    }

    #[test]
    fn a_turn_is_kept_once_and_a_damaged_file_starts_afresh() {
        let folder = tempfile::tempdir().unwrap();
        let journal = Journal::new(&folder.path().join("talks"), "cli", Path::new("/app"));
        let finished = Turn { reply: vec!["Yes.".into()], ..turn("a", 0) };
        for turn in [&turn("a", 0), &turn("b", 1), &finished] {
            journal.change(|conversation| conversation.put(turn)).unwrap();
        }
        assert_eq!(journal.read().turns, [finished, turn("b", 1)]);
        jarvis_sys::fs::replace(journal.file(), "{\"turns\": [").unwrap();
        assert_eq!(journal.read(), Conversation::default());
    }
}
