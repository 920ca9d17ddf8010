//! What a briefing says of one session.

use std::cmp::Reverse;
use std::path::Path;

use jarvis_agents::live::{Presence, Status, resume_words};
use jarvis_model::Agent;
use jarvis_sys::path::with_slashes;
use jarvis_transcripts::sessions::Session as Logged;
use jarvis_transcripts::story::{Ending, Story};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::gather::Tally;
use crate::words::gist;

const MAX_TITLE_BYTES: usize = 100;
const MAX_REASON_BYTES: usize = 400;
const MAX_FILES: usize = 50;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Session {
    pub id: String,
    pub agent: Agent,
    pub title: String,
    pub project: String,
    pub folder: Option<String>,
    pub branch: Option<String>,
    pub state: State,
    /// The question that it waits on, or the error that stopped it.
    pub reason: Option<String>,
    /// Whether its process still runs.
    #[serde(rename = "live")]
    pub is_live: bool,
    /// Whether it moved since the last briefing.
    #[serde(rename = "new")]
    pub is_new: bool,
    /// Whether it is the session that asks for this briefing.
    #[serde(rename = "caller")]
    pub is_caller: bool,
    pub asked: Option<String>,
    /// The latest prompt, if there was more than one.
    pub last_asked: Option<String>,
    pub last_words: Option<String>,
    pub recap: Option<String>,
    /// The files that it and its sub-agents changed with their editing tools, the latest first.
    pub files: Vec<String>,
    pub file_count: usize,
    /// All that it cost at list prices, sub-agents included.
    pub usd: f64,
    /// The part of that since the last briefing.
    pub new_usd: f64,
    /// The calls that have no known price, and so are in neither amount.
    pub unpriced_calls: usize,
    #[schemars(with = "String")]
    #[serde(rename = "last_active_at")]
    pub last_active: Timestamp,
    pub transcript: String,
    pub resume: Option<String>,
    pub turn_count: usize,
    /// Only for `--session`: the first turn and the latest ones.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub turns: Vec<Turn>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Running,
    Waiting,
    Interrupted,
    Limit,
    Finished,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Turn {
    #[schemars(with = "Option<String>")]
    pub time: Option<Timestamp>,
    pub prompt: String,
    pub reply: String,
}

impl State {
    /// A session that is merely open waits too, but holds nothing up.
    pub(super) fn is_blocked(self, has_reason: bool) -> bool {
        self == Self::Limit || (matches!(self, Self::Waiting | Self::Interrupted) && has_reason)
    }

    pub(super) fn is_under_way(self, has_reason: bool) -> bool {
        self == Self::Running || self.is_blocked(has_reason)
    }
}

/// Returns where a session stands, and why.
pub(super) fn standing<'s>(story: &'s Story, live: Option<&Presence>) -> (State, Option<&'s str>) {
    let question = story.question().map(|text| if text.is_empty() { "It has a question." } else { text });
    match (&story.ending, live.map(|presence| presence.status)) {
        (Ending::Asks(_), _) => (State::Waiting, question),
        (_, Some(Some(Status::Waiting))) => (State::Waiting, Some("It needs your answer to a prompt.")),
        (_, Some(Some(Status::Busy))) | (Ending::Working, Some(None)) => (State::Running, None),
        (Ending::Limit(error), _) => (State::Limit, Some(error)),
        (Ending::Failed(error), _) => (State::Interrupted, Some(error)),
        (Ending::Interrupted, _) | (Ending::Working, None) => (State::Interrupted, None),
        (Ending::Done, None) if question.is_none() => (State::Finished, None),
        (Ending::Done | Ending::Working, _) => (State::Waiting, question),
    }
}

impl Session {
    pub(super) fn of(logged: &Logged, live: Option<&Presence>, since: Timestamp, tally: &Tally) -> Self {
        let Logged { id, log, story, calls } = logged;
        let (state, reason) = standing(story, live);
        let folder = story.folders.first().map(Path::new);
        let text = |text: Option<&str>| {
            text.filter(|text| !text.is_empty()).map(|text| tally.veiled_in(text, folder))
        };
        let mut prompts =
            story.turns.iter().map(|turn| turn.prompt.as_str()).filter(|prompt| !prompt.is_empty());
        let (asked, last_asked) = (text(prompts.next()), text(prompts.next_back()));
        // A bare command, such as `/init`, says less of the work than the first request in words.
        let in_words =
            story.turns.iter().map(|turn| turn.prompt.as_str()).find(|prompt| prompt.contains(' '));
        let title = text(story.title())
            .or(text(in_words.filter(|_| asked.as_ref().is_some_and(|asked| asked.starts_with('/')))));
        let mut files: Vec<_> = story.files.iter().collect();
        files.sort_by_key(|(_, time)| Reverse(**time));
        let relative =
            |file: &String| match folder.and_then(|folder| Path::new(file).strip_prefix(folder).ok()) {
                Some(inside) => with_slashes(inside),
                None => file.clone(),
            };
        let usd = |since| {
            calls
                .iter()
                .filter(|call| call.0 >= since)
                .filter_map(|call| call.1)
                .fold(0.0, |sum, usd| sum + usd)
        };
        let enter = folder.filter(|folder| folder.is_absolute() && folder.is_dir());
        let enter =
            enter.map(|folder| format!("cd {} && ", tally.request.quoted(folder))).unwrap_or_default();
        Self {
            id: id.clone(),
            agent: log.agent,
            title: gist(
                title.as_ref().or(asked.as_ref()).map_or("(untitled)", String::as_str),
                MAX_TITLE_BYTES,
            ),
            project: tally.places.project(folder.unwrap_or(Path::new(""))),
            folder: story.folders.first().cloned(),
            branch: story.branch.clone(),
            state,
            reason: text(reason).map(|reason| gist(&reason, MAX_REASON_BYTES)),
            is_live: live.is_some(),
            is_new: false,
            is_caller: tally.request.machine.calling_agent() == Some((log.agent, Some(id))),
            asked,
            last_asked,
            last_words: text(story.last_words()),
            recap: text(story.recap.as_deref()),
            files: files.iter().take(MAX_FILES).map(|(file, _)| relative(file)).collect(),
            file_count: files.len(),
            usd: usd(Timestamp::MIN),
            new_usd: usd(since),
            unpriced_calls: calls.iter().filter(|call| call.1.is_none()).count(),
            last_active: story.last_active.unwrap_or_default(),
            transcript: log.path.to_string_lossy().into(),
            resume: resume_words(log.agent, id).map(|words| enter + &words.join(" ")),
            turn_count: story.turn_count,
            turns: Vec::new(),
        }
    }

    pub(super) fn with_turns(self, logged: &Logged, tally: &Tally) -> Self {
        let folder = logged.story.folders.first().map(Path::new);
        let turns = logged.story.turns.iter().map(|turn| Turn {
            time: turn.time,
            prompt: tally.veiled_in(&turn.prompt, folder),
            reply: tally.veiled_in(&turn.reply, folder),
        });
        Self { turns: turns.collect(), ..self }
    }

    pub(crate) fn is_blocked(&self) -> bool {
        self.state.is_blocked(self.reason.is_some()) && !self.is_caller
    }

    /// Returns as much of the ID as tells it from others. Codex's start with the time.
    pub(crate) fn short_id(&self) -> &str {
        &self.id[..self.id.floor_char_boundary(13)]
    }
}
