//! The facts of every log that was ever read, kept up to date with the logs that are still there.

mod volume;

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use jarvis_model::Agent;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::facts::{Key, kept_name};
use crate::logs::{Log, Root, unreadable};
use crate::reading::{self, Progress, Stamp};
use crate::{gemini, parallel};
use volume::Shelf;

/// Raised when a line yields other facts than it did, so that the logs which still exist are read again.
const READER: u32 = 2;
/// A log this young could change again within one tick of the file system's clock, unnoticed.
const SETTLING_NANOSECONDS: i128 = 2_000_000_000;

pub struct History {
    pub(crate) entries: Vec<Entry>,
    pub(crate) warnings: Vec<String>,
}

pub(crate) struct Entry {
    pub record: Record,
    /// Where the log is, unless it is gone.
    pub path: Option<PathBuf>,
    volume: String,
}

/// One log. This is the history's stored form.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Record {
    pub key: Key,
    root: Key,
    pub agent: Agent,
    /// What the log's path says, for lines that do not say it themselves.
    pub session: Box<str>,
    pub folder: Box<str>,
    pub is_subagent: bool,
    /// In Unix milliseconds.
    pub modified: i64,
    reader: u32,
    is_settled: bool,
    pub progress: Progress,
}

/// A log that has something to read.
struct Changed {
    log: Log,
    key: Key,
    root: Key,
    known: Option<usize>,
}

/// What a log's path says of its lines.
struct Whereabouts {
    session: Box<str>,
    folder: Box<str>,
    is_subagent: bool,
}

impl History {
    /// Reads what is new in the logs under `roots`, and returns all that is known of those folders.
    ///
    /// The history is kept in `folder`. Without one, or if it cannot be written, more is read each time.
    /// `announce` is told how many bytes there are to read.
    pub fn update(folder: Option<&Path>, roots: &[Root], now: Timestamp, announce: impl FnOnce(u64)) -> Self {
        let mut history = Self { entries: Vec::new(), warnings: Vec::new() };
        let (found, mut shelf) = parallel::join(
            || parallel::map(roots, Root::logs),
            || folder.filter(|folder| folder.exists()).map(|folder| Shelf::open(folder, &mut history)),
        );
        if shelf.is_none() && found.iter().any(|(logs, _)| !logs.is_empty()) {
            shelf = folder.map(|folder| Shelf::open(folder, &mut history));
        }
        let changed = history.compare(roots, found);
        let volumes = history.read(changed, now, announce);
        if let Some(shelf) = shelf {
            let warnings = shelf.save(&history.entries, &volumes);
            history.warnings.extend(warnings);
        }
        let wanted: Vec<_> = roots.iter().map(root_key).collect();
        history.entries.retain(|entry| wanted.contains(&entry.record.root));
        history
    }

    /// Returns the history of just these logs, which is kept nowhere.
    pub(crate) fn of<'a>(read: impl Iterator<Item = (&'a Log, Progress)>, now: Timestamp) -> Self {
        let entry = |(log, progress): (&Log, Progress)| {
            let key = Key::of_bytes(log.path.as_os_str().as_encoded_bytes());
            let change = Changed { log: log.clone(), key, root: Key::default(), known: None };
            Entry { record: change.record(progress, now), path: Some(change.log.path), volume: String::new() }
        };
        Self { entries: read.map(entry).collect(), warnings: Vec::new() }
    }

    fn compare(&mut self, roots: &[Root], found: Vec<(Vec<Log>, Vec<String>)>) -> Vec<Changed> {
        let places: HashMap<_, _> =
            self.entries.iter().enumerate().map(|(at, entry)| (entry.record.key, at)).collect();
        let mut changed = Vec::new();
        for (root, (logs, warnings)) in roots.iter().zip(found) {
            self.warnings.extend(warnings);
            for log in logs {
                let relative =
                    jarvis_sys::path::with_slashes(log.path.strip_prefix(&root.folder).unwrap_or(&log.path));
                // A rollout that Codex has compressed is still the same log.
                let key = root_key(root).with(Key::of_bytes(relative.trim_end_matches(".zst").as_bytes()).0);
                let known = places.get(&key).copied();
                if let Some(Entry { record, path, .. }) = known.map(|at| &mut self.entries[at]) {
                    *path = Some(log.path.clone());
                    if record.is_settled
                        && record.reader == READER
                        && record.progress.stamp == Stamp::of(&log.metadata)
                    {
                        continue;
                    }
                }
                changed.push(Changed { log, key, root: root_key(root), known });
            }
        }
        self.recognise_moves(&mut changed);
        changed
    }

    /// Gives a new log the record of one that has gone, if it is that log in another place.
    fn recognise_moves(&mut self, changed: &mut [Changed]) {
        let mut gone: HashMap<_, Vec<_>> = HashMap::default();
        for (at, Entry { record, .. }) in
            self.entries.iter().enumerate().filter(|(_, entry)| entry.path.is_none())
        {
            gone.entry((record.root, record.session.clone())).or_default().push(at);
        }
        for change in changed.iter_mut().filter(|change| change.known.is_none() && !gone.is_empty()) {
            let name = (change.root, whereabouts(&change.log).session);
            change.known = gone.get(&name).into_iter().flatten().copied().find(|at| {
                let Entry { record, path, .. } = &self.entries[*at];
                path.is_none() && record.progress.is_start_of(&change.log)
            });
            if let Some(at) = change.known {
                self.entries[at].path = Some(change.log.path.clone());
            }
        }
    }

    /// Returns the volumes that changed.
    fn read(
        &mut self,
        changed: Vec<Changed>,
        now: Timestamp,
        announce: impl FnOnce(u64),
    ) -> BTreeSet<String> {
        let offsets = parallel::map(&changed, |change| {
            let record =
                change.known.map(|at| &self.entries[at].record).filter(|record| record.reader == READER);
            record.map_or(0, |record| record.progress.resumption(&change.log))
        });
        let parts: Vec<_> = changed.iter().map(|change| &change.log).zip(offsets.iter().copied()).collect();
        announce(parts.iter().map(|(log, offset)| log.metadata.len() - offset).sum());
        let outcomes = reading::read(&parts);
        let mut volumes = BTreeSet::new();
        for ((change, offset), outcome) in changed.into_iter().zip(offsets).zip(outcomes) {
            let mut record = match outcome {
                Ok(progress) => change.record(progress, now),
                Err(error) => {
                    let is_gone = error.kind() == ErrorKind::NotFound;
                    self.warnings.extend((!is_gone).then(|| unreadable(&change.log.path, &error)));
                    continue;
                }
            };
            if let Some(entry) = change.known.map(|at| &mut self.entries[at]) {
                if offset > 0 {
                    record.progress.follow(std::mem::take(&mut entry.record.progress));
                }
                entry.record = record;
                volumes.insert(entry.volume.clone());
            } else {
                let volume = volume::name_for(record.modified);
                volumes.insert(volume.clone());
                self.entries.push(Entry { record, path: Some(change.log.path), volume });
            }
        }
        volumes
    }

    /// Adds stored records. Of two for one log, the one that was read later counts.
    fn adopt(&mut self, records: impl Iterator<Item = (String, Record)>) {
        let mut newest = BTreeMap::new();
        for (volume, record) in records {
            let is_newer =
                |known: &Entry| known.record.progress.stamp.changed < record.progress.stamp.changed;
            if newest.get(&record.key).is_none_or(is_newer) {
                newest.insert(record.key, Entry { record, path: None, volume });
            }
        }
        self.entries.extend(newest.into_values());
    }
}

impl Changed {
    fn record(&self, progress: Progress, now: Timestamp) -> Record {
        let Self { log, key, root, .. } = self;
        let Whereabouts { session, folder, is_subagent } = whereabouts(log);
        Record {
            key: *key,
            root: *root,
            agent: log.agent,
            is_subagent,
            session,
            folder,
            modified: log.modified().unwrap_or(now).as_millisecond(),
            reader: READER,
            is_settled: now.as_nanosecond() > i128::from(progress.stamp.changed) + SETTLING_NANOSECONDS,
            progress,
        }
    }
}

fn whereabouts(log: &Log) -> Whereabouts {
    let name = |path: &Path| path.file_name().map(|name| name.to_string_lossy().into_owned());
    let (folder, parent) = match log.agent {
        Agent::Claude => {
            let subagents = log.path.ancestors().find(|folder| folder.ends_with("subagents"));
            let session = subagents.and_then(Path::parent).and_then(name);
            (String::new(), log.stem().starts_with("agent-").then(|| session.unwrap_or_else(|| log.stem())))
        }
        Agent::Codex => (String::new(), None),
        Agent::Gemini => gemini::whereabouts(&log.path),
    };
    Whereabouts {
        is_subagent: parent.is_some(),
        session: kept_name(&parent.unwrap_or_else(|| log.stem())),
        folder: kept_name(&folder),
    }
}

fn root_key(root: &Root) -> Key {
    Key::of_bytes(format!("{} {}", root.agent.name(), root.name).as_bytes())
}
