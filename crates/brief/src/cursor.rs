//! How far each source has been told of. This is a stored form.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{Source, repos, vault};

const FIRST_LOOK_BACK: SignedDuration = SignedDuration::from_hours(24);
/// How long a session that has ended, or a check that failed, is still told of as blocked.
pub const BLOCKED_FOR: SignedDuration = SignedDuration::from_hours(7 * 24);
/// An event may be written this long after the time that it bears.
const LATENESS: SignedDuration = SignedDuration::from_hours(1);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Cursors {
    pub sessions: Option<Marks>,
    /// The logs of the sessions that were left blocked.
    pub stuck: BTreeSet<String>,
    pub ledger: Option<Marks>,
    /// When repositories were last looked for, which is where one that is found later starts.
    pub repos_time: Option<Timestamp>,
    pub repos: BTreeMap<String, repos::Cursor>,
    pub vaults: BTreeMap<String, vault::Cursor>,
    /// The same for their checkboxes, which are to-dos and can be read apart.
    pub checkboxes: BTreeMap<String, vault::Cursor>,
    /// For each list, the digests of its to-dos.
    pub todos: BTreeMap<String, BTreeSet<String>>,
    /// Each blocker that was shown, with its source and its start.
    pub blocked: BTreeMap<String, (Source, Timestamp)>,
    /// The missing folders that were warned of.
    pub gone: BTreeSet<String>,
}

/// A moment, and the events around it that were already seen.
///
/// A time alone would miss an event that is written late, and repeat one that happened while gathering.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Marks {
    time: Timestamp,
    seen: BTreeMap<String, Timestamp>,
}

/// The events that count as new.
#[derive(Default)]
pub struct Window {
    pub since: Timestamp,
    /// Nothing before this needs a look.
    pub earliest: Timestamp,
    seen: BTreeMap<String, Timestamp>,
}

pub fn first_look(now: Timestamp) -> Timestamp {
    before(now, FIRST_LOOK_BACK)
}

pub fn before(time: Timestamp, length: SignedDuration) -> Timestamp {
    time.checked_sub(length).unwrap_or(Timestamp::MIN)
}

impl Window {
    /// Opens at some marks, or without any at `start`.
    pub fn open(marks: Option<&Marks>, start: Timestamp, now: Timestamp) -> Self {
        match marks {
            Some(Marks { time, seen }) => {
                let since = now.min(*time);
                Self { since, earliest: before(since, LATENESS), seen: seen.clone() }
            }
            None => Self { since: start, earliest: start, seen: BTreeMap::new() },
        }
    }

    pub fn is_new(&self, key: &str, time: Timestamp) -> bool {
        time >= self.earliest && self.seen.get(key) != Some(&time)
    }

    /// Returns the first moment of a session that has not been told of.
    pub fn untold_from(&self, key: &str) -> Timestamp {
        self.seen.get(key).map_or(self.earliest, |seen| before(*seen, SignedDuration::from_nanos(-1)))
    }

    /// Returns the marks after these events. If some could not be read, the moment stays where it was.
    pub fn close(
        &self,
        events: impl Iterator<Item = (String, Timestamp)>,
        now: Timestamp,
        is_whole: bool,
    ) -> Marks {
        let time = if is_whole { now } else { self.since };
        let mut seen = self.seen.clone();
        seen.extend(events);
        seen.retain(|_, seen| *seen >= before(time, LATENESS));
        Marks { time, seen }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(6),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        /// An event bears a time and is written up to an hour later. A run reads some time after it began.
        #[test]
        fn every_event_is_new_exactly_once(
            events in prop::collection::vec((0..20_000_i64, 0..3_600_i64), 0..30),
            runs in prop::collection::vec((1..5_000_i64, 0..600_i64, any::<bool>()), 1..12),
        ) {
            let at = |second| Timestamp::from_second(1_000_000 + second).unwrap();
            let (mut marks, mut clock, mut told) = (None, 0, vec![0; events.len()]);
            for (pause, duration, is_whole) in runs.into_iter().chain([(25_000, 0, true)]) {
                let began = clock + pause;
                clock = began + duration;
                let window = Window::open(marks.as_ref(), first_look(at(began)), at(began));
                let is_read = |(index, (time, delay)): &(usize, &(i64, i64))| {
                    time + delay <= clock && at(*time) >= window.earliest && (is_whole || index % 2 == 0)
                };
                let read: Vec<_> = events.iter().enumerate().filter(is_read).map(|(index, event)| (index, at(event.0))).collect();
                for (index, time) in &read {
                    told[*index] += usize::from(window.is_new(&index.to_string(), *time));
                }
                let keyed = read.into_iter().map(|(index, time)| (index.to_string(), time));
                marks = Some(window.close(keyed, at(began), is_whole));
            }
            prop_assert_eq!(told, vec![1; events.len()]);
        }
    }
}
