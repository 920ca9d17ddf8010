//! What is kept of a log's lines: numbers, hashes and a few short, redacted names.
//!
//! These types are the history's stored form, in which fields and variants go by position. A change to one needs
//! a new format in `history`, with a reader for the old.

use foldhash::{HashMap, HashMapExt};
use jarvis_model::redact;
use jarvis_model::text::{clip, one_line};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::Tokens;
use crate::json::Quoted;

const MAX_NAME_BYTES: usize = 1_000;
const MAX_COMMAND_BYTES: usize = 160;
/// Redaction sees this much of a text, so that a secret is not cut in two at the length that is kept.
const MAX_REDACTED_BYTES: usize = 4_000;

/// The facts of a run of lines.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Facts {
    pub events: Vec<Event>,
    pub names: Vec<Box<str>>,
    /// The newest reading of each.
    pub limits: Vec<Limit>,
    pub bad_lines: u64,
}

/// A place in `Facts::names`, counted from 1. The default is no name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Name(pub u32);

/// The hash of an ID.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Key(#[serde(with = "postcard::fixint::le")] pub u64);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Event {
    /// Whose the following events are.
    Place(Place),
    /// A line's place in its chain, which alone tells apart sub-agents that share a file and have no ID.
    Link {
        line: Key,
        parent: Key,
    },
    Prompt {
        line: Key,
        parent: Key,
        is_warm_up: bool,
    },
    Call(Box<Call>),
    Use(Use),
    Result {
        key: Key,
        tokens: u32,
    },
    Compaction,
    /// Codex's header.
    Session {
        id: Name,
        parent: Name,
        folder: Name,
        is_subagent: bool,
    },
    /// Codex's settings for the following calls.
    Turn {
        model: Name,
        folder: Name,
    },
    /// Codex's running sum, which may or may not tell of a new call.
    Count(Box<Count>),
    /// A call that a fork has copied from its parent.
    Inherited,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Place {
    pub session: Name,
    pub folder: Name,
    pub subagent: Name,
    pub is_subagent: bool,
}

/// What one or more lines say of a call.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Call {
    pub key: Key,
    /// In Unix milliseconds.
    pub time: Option<i64>,
    pub model: Name,
    pub tokens: Tokens,
    pub searches: u32,
    /// The length of what the model wrote on the lines that have no stop reason.
    pub written_characters: u32,
    pub has_stop_reason: bool,
    pub is_fast: bool,
    pub is_us_only: bool,
    /// It was made within another call, and has a context of its own.
    pub is_advisor: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Count {
    pub time: Option<i64>,
    pub sum: Option<Tokens>,
    pub last: Option<Tokens>,
}

/// The model's request to run a tool.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Use {
    pub key: Key,
    pub tool: Name,
    /// The file or the command.
    pub subject: Name,
    /// Equal for two requests that ask the same.
    pub signature: u32,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Purpose {
    #[default]
    Other,
    Read,
    Edit,
    Run,
    /// A command that only lets time pass.
    Sleep,
}

/// How much of a subscription's allowance was used.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Limit {
    /// Tells apart the allowances of one plan.
    pub pool: Key,
    pub minutes: Option<u64>,
    pub percent: f64,
    /// In Unix milliseconds, like `resets`.
    pub seen: i64,
    pub resets: Option<i64>,
}

/// Facts that are being gathered.
pub(crate) struct Gatherer {
    pub facts: Facts,
    known: HashMap<u64, Name>,
    place: Option<Place>,
}

impl Key {
    pub fn of(id: Option<Quoted>) -> Self {
        Self(id.map_or(0, Quoted::hash))
    }

    pub fn of_bytes(bytes: &[u8]) -> Self {
        Self(xxh3_64(bytes))
    }

    pub fn with(self, number: u64) -> Self {
        Self(xxh3_64_with_seed(&number.to_le_bytes(), self.0))
    }

    pub fn is_absent(self) -> bool {
        self.0 == 0
    }
}

impl Name {
    pub fn or(self, other: Self) -> Self {
        if self.0 == 0 { other } else { self }
    }

    pub fn among(self, names: &[Box<str>]) -> &str {
        names.get((self.0 as usize).wrapping_sub(1)).map_or("", |name| name)
    }
}

impl Facts {
    /// Adds the facts of the lines that follow.
    pub fn append(&mut self, mut later: Self) {
        if self.names.is_empty() && self.events.is_empty() {
            (self.names, self.events) = (later.names, later.events);
        } else if !later.events.is_empty() {
            let mut known: HashMap<_, _> =
                self.names.iter().zip(1..).map(|(name, at)| (xxh3_64(name.as_bytes()), Name(at))).collect();
            later.rename(|name| {
                *known.entry(xxh3_64(name.as_bytes())).or_insert_with(|| {
                    self.names.push(name);
                    Name(self.names.len() as u32)
                })
            });
            self.events.append(&mut later.events);
        }
        later.limits.into_iter().for_each(|limit| self.note_limit(limit));
        self.bad_lines += later.bad_lines;
    }

    /// Hands each name to another list, and makes the events refer to that.
    pub fn rename(&mut self, adopt: impl FnMut(Box<str>) -> Name) {
        let names = std::mem::take(&mut self.names).into_iter().map(adopt);
        let adopted: Vec<_> = [Name::default()].into_iter().chain(names).collect();
        let change = |name: &mut Name| *name = adopted.get(name.0 as usize).copied().unwrap_or_default();
        for event in &mut self.events {
            match event {
                Event::Place(Place { session: first, folder, subagent: second, .. })
                | Event::Session { id: first, parent: second, folder, .. } => {
                    [first, second, folder].into_iter().for_each(change);
                }
                Event::Use(Use { tool: first, subject: second, .. })
                | Event::Turn { model: first, folder: second } => {
                    [first, second].into_iter().for_each(change)
                }
                Event::Call(call) => change(&mut call.model),
                Event::Link { .. }
                | Event::Prompt { .. }
                | Event::Result { .. }
                | Event::Compaction
                | Event::Count(_)
                | Event::Inherited => {}
            }
        }
    }

    pub fn note_limit(&mut self, limit: Limit) {
        match self.limits.iter_mut().find(|known| (known.pool, known.minutes) == (limit.pool, limit.minutes))
        {
            Some(known) if known.seen > limit.seen => {}
            Some(known) => *known = limit,
            None => self.limits.push(limit),
        }
    }
}

impl Call {
    /// Takes in what another line says of the same call.
    pub fn merge(&mut self, other: &Self) {
        self.time = self.time.or(other.time);
        self.model = self.model.or(other.model);
        self.tokens = self.tokens.most(other.tokens);
        self.searches = self.searches.max(other.searches);
        self.has_stop_reason |= other.has_stop_reason;
        self.is_fast |= other.is_fast;
        self.is_us_only |= other.is_us_only;
    }
}

impl Gatherer {
    pub fn new() -> Self {
        Self { facts: Facts::default(), known: HashMap::new(), place: None }
    }

    pub fn push(&mut self, event: Event) {
        self.facts.events.push(event);
    }

    pub fn enter(&mut self, place: Place) {
        if self.place.replace(place) != Some(place) {
            self.push(Event::Place(place));
        }
    }

    pub fn name(&mut self, text: Option<Quoted>) -> Name {
        text.map_or_else(Name::default, |text| self.keep(text.hash(), || kept_name(&text.decode())))
    }

    pub fn decoded_name(&mut self, text: &str) -> Name {
        self.keep(xxh3_64_with_seed(text.as_bytes(), 1), || kept_name(text))
    }

    pub fn command(&mut self, text: &str) -> Name {
        let kept = || clip(&one_line(&redact(&clip(text, MAX_REDACTED_BYTES))), MAX_COMMAND_BYTES).into();
        self.keep(xxh3_64_with_seed(text.as_bytes(), 2), kept)
    }

    fn keep(&mut self, hash: u64, text: impl FnOnce() -> Box<str>) -> Name {
        *self.known.entry(hash).or_insert_with(|| {
            self.facts.names.push(text());
            Name(self.facts.names.len() as u32)
        })
    }

    pub fn finish(mut self) -> Facts {
        self.facts.events.shrink_to_fit();
        self.facts
    }
}

/// A name stays on one line, so that it cannot pass for another line of the report.
pub(crate) fn kept_name(text: &str) -> Box<str> {
    clip(&redact(&clip(text, MAX_REDACTED_BYTES)).replace(['\n', '\r', '\t'], " "), MAX_NAME_BYTES).into()
}

pub(crate) fn milliseconds(time: Option<Quoted>) -> Option<i64> {
    time?.time().map(jiff::Timestamp::as_millisecond)
}

pub(crate) fn narrow(number: impl TryInto<u32>) -> u32 {
    number.try_into().unwrap_or(u32::MAX)
}
