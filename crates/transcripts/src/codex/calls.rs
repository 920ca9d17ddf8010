//! Turning Codex's running sums into calls, like those of the other agents.

use foldhash::{HashMap, HashSet};
use jarvis_model::Agent;

use crate::Tokens;
use crate::activity::Transcript;
use crate::facts::{Call, Count, Event, Key, Name, Place};

/// What a session's children need to know of it.
#[derive(Default)]
struct Ancestor {
    parent: Name,
    is_subagent: bool,
    counts: HashSet<Key>,
}

/// Rewrites the events of Codex's logs, and returns the sessions whose parent's log is missing.
pub(crate) fn resolve(transcripts: &mut [Transcript]) -> Vec<Name> {
    let mut sessions: HashMap<Name, Ancestor> = HashMap::default();
    let is_codex = |transcript: &Transcript| transcript.agent == Agent::Codex;
    for transcript in transcripts.iter().filter(|transcript| is_codex(transcript)) {
        let (place, parent) = header(transcript);
        let session = sessions.entry(place.session).or_default();
        (session.parent, session.is_subagent) = (parent, place.is_subagent);
        session.counts.extend(transcript.events.iter().filter_map(|event| match event {
            Event::Count(count) => Some(signature(count)),
            _ => None,
        }));
    }
    let mut orphans = Vec::new();
    for transcript in transcripts.iter_mut().filter(|transcript| is_codex(transcript)) {
        let (place, parent) = header(transcript);
        if parent != Name::default() && !sessions.contains_key(&parent) {
            orphans.push(place.session);
        }
        // Bounded, since damaged logs could name each other as parents.
        let parent_of = |id: &Name| Some(sessions.get(id)?.parent).filter(|id| *id != Name::default());
        let lineage: Vec<_> = std::iter::successors(Some(place.session), parent_of).take(100).collect();
        let is_main = |id: &&Name| sessions.get(id).is_none_or(|session| !session.is_subagent);
        let mut replay = Replay {
            id: Key::default().with(place.session.0.into()),
            family: lineage.last().map_or(0, |root| root.0.into()),
            place: Place { session: *lineage.iter().find(is_main).unwrap_or(&place.session), ..place },
            inherited: sessions.get(&parent).filter(|_| parent != place.session).map(|parent| &parent.counts),
            ..Replay::default()
        };
        replay.events.push(Event::Place(replay.place));
        std::mem::take(&mut transcript.events).into_iter().for_each(|event| replay.take(event));
        replay.events.append(&mut replay.early);
        transcript.events = replay.events;
    }
    orphans.sort_unstable();
    orphans.dedup();
    orphans
}

/// Only the first header counts: a fork also copies its parent's.
fn header(transcript: &Transcript) -> (Place, Name) {
    let found = transcript.events.iter().find_map(|event| match *event {
        Event::Session { id, parent, folder, is_subagent } => {
            let session = id.or(transcript.place.session);
            Some((Place { session, folder, subagent: session, is_subagent }, parent))
        }
        _ => None,
    });
    found.unwrap_or((transcript.place, Name::default()))
}

fn signature(count: &Count) -> Key {
    let tokens = count.sum.or(count.last).unwrap_or_default();
    Key::default().with(tokens.context()).with(tokens.cache_read).with(tokens.output)
}

/// Only a record tells how much of the input was written to the cache.
fn is_same_call(one: Tokens, other: Tokens) -> bool {
    (one.context(), one.output) == (other.context(), other.output)
}

#[derive(Default)]
struct Replay<'a> {
    events: Vec<Event>,
    /// What the keys of this session's calls start from. It changes whenever a sum could come up again.
    id: Key,
    /// Shared with forks, whose copies of a tool's result are the same result.
    family: u64,
    place: Place,
    model: Name,
    sum: Tokens,
    /// The parent's counts, until the first that is not one of them.
    inherited: Option<&'a HashSet<Key>>,
    latest: Latest,
    /// A call's usage is logged after its requests, and at times after their results. They wait here for it.
    early: Vec<Event>,
}

/// Newer versions tell of each call twice, in either order.
#[derive(Clone, Copy, Default)]
enum Latest {
    #[default]
    Paired,
    Count(usize),
    Record(Tokens),
}

impl Replay<'_> {
    fn take(&mut self, event: Event) {
        match event {
            Event::Turn { model, folder } => {
                self.model = model.or(self.model);
                self.place.folder = folder.or(self.place.folder);
                self.events.push(Event::Place(self.place));
            }
            Event::Count(count) => self.count(&count),
            Event::Call(record) => self.record(*record),
            Event::Use(mut request) => {
                request.key = request.key.with(self.family);
                self.early.push(Event::Use(request));
            }
            Event::Result { key, tokens } => {
                let result = Event::Result { key: key.with(self.family), tokens };
                if self.early.is_empty() { self.events.push(result) } else { self.early.push(result) }
            }
            Event::Prompt { .. } | Event::Compaction => {
                self.events.append(&mut self.early);
                self.events.push(event);
            }
            Event::Session { .. } | Event::Place(_) | Event::Link { .. } | Event::Inherited => {}
        }
    }

    fn count(&mut self, count: &Count) {
        let size = |tokens: Tokens| tokens.context().saturating_add(tokens.output);
        let before = std::mem::replace(&mut self.sum, count.sum.unwrap_or_default());
        if count.sum == Some(before) {
            return;
        }
        let was_reset = count.sum.is_none() || size(self.sum) < size(before);
        if was_reset {
            self.id = self.id.with(0);
        }
        let growth = if was_reset { self.sum } else { self.sum.zip(before, u64::saturating_sub) };
        let (tokens, signature) = (count.last.unwrap_or(growth), signature(count));
        self.inherited = self.inherited.filter(|counts| counts.contains(&signature));
        let latest = std::mem::take(&mut self.latest);
        if matches!(latest, Latest::Record(recorded) if is_same_call(recorded, tokens)) || size(tokens) == 0 {
            return;
        }
        self.latest = Latest::Count(self.events.len());
        let call = Call { key: self.id.with(signature.0), time: count.time, tokens, ..Call::default() };
        if self.inherited.is_some() { self.push(Event::Inherited) } else { self.push(self.completed(call)) }
    }

    fn record(&mut self, record: Call) {
        if let Latest::Count(at) = std::mem::take(&mut self.latest)
            && matches!(&self.events[at], Event::Call(counted) if is_same_call(counted.tokens, record.tokens))
        {
            self.events[at] = self.completed(record);
        } else {
            self.latest = Latest::Record(record.tokens);
            self.push(self.completed(record));
        }
    }

    fn completed(&self, call: Call) -> Event {
        Event::Call(Call { model: call.model.or(self.model), ..call }.into())
    }

    fn push(&mut self, call: Event) {
        self.events.push(call);
        self.events.append(&mut self.early);
    }
}
