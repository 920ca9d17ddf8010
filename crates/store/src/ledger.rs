//! The ledger. Entries go to a spool file first, which takes microseconds where SQLite takes milliseconds.

use std::collections::HashSet;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::PathBuf;

use jarvis_model::{Entry, Happening, Verdict};
use jarvis_sys::fs::{open_locked, optional};
use rusqlite::{Connection, params};

use crate::{Store, StoreError};

/// Which entries to show.
#[derive(Clone, Debug)]
pub struct Filter {
    /// Whether to include the tool calls on which the gate had no opinion.
    pub routine: bool,
    pub project: Option<String>,
    /// The projects whose entries are left out.
    pub hidden: Vec<String>,
    /// How many of the newest.
    pub limit: usize,
}

impl Filter {
    fn admits(&self, entry: &Entry) -> bool {
        !entry.project.as_ref().is_some_and(|project| self.hidden.contains(project))
            && (self.routine || !is_routine(entry))
            && (self.project.is_none() || self.project == entry.project)
    }
}

impl Store {
    pub fn record(&self, entry: &Entry) -> io::Result<()> {
        // The line end comes first, so that a line cut short by a full disk spoils no other.
        let mut line = vec![b'\n'];
        serde_json::to_writer(&mut line, entry)?;
        let mut spool = open_locked(&self.spool_file())?;
        spool.seek(SeekFrom::End(0))?;
        spool.write_all(&line)
    }

    /// Returns the newest entries that pass `filter`, oldest first.
    pub fn entries(&self, filter: &Filter) -> Result<Vec<Entry>, StoreError> {
        let mut entries = Vec::new();
        // A spool that cannot be emptied, as in a read-only base, is read where it lies.
        if self.spool_file().exists() && self.drain_spool().is_err() {
            let spool = optional(fs_err::File::open(self.spool_file()))?;
            entries.extend(spool.into_iter().flat_map(spooled).filter(|entry| filter.admits(entry)));
        }
        if let Some(connection) = self.open_existing()? {
            entries.extend(select(&connection, filter).map_err(|cause| self.failed(cause))?);
        }
        entries.sort_by_key(|entry| entry.time);
        let mut keys = HashSet::new();
        entries.retain(|entry| keys.insert(entry.key.clone()));
        Ok(entries.split_off(entries.len().saturating_sub(filter.limit)))
    }

    fn spool_file(&self) -> PathBuf {
        self.folder.join("spool.jsonl")
    }

    /// Moves the spool into the database. Hooks wait only while its last lines are moved.
    ///
    /// A crash before the spool is emptied repeats the inserts, which their keys make harmless.
    fn drain_spool(&self) -> Result<(), StoreError> {
        let mut connection = self.open()?;
        let _only_drainer = open_locked(&self.folder.join("drain.lock"))?;
        let settled = open_locked(&self.spool_file())?.metadata()?.len();
        let early = io::Read::take(fs_err::File::open(self.spool_file())?, settled);
        insert(&mut connection, spooled(early)).map_err(|cause| self.failed(cause))?;
        let mut spool = open_locked(&self.spool_file())?;
        spool.seek(SeekFrom::Start(settled))?;
        insert(&mut connection, spooled(&mut spool)).map_err(|cause| self.failed(cause))?;
        Ok(spool.set_len(0)?)
    }
}

fn is_routine(entry: &Entry) -> bool {
    entry.session.is_some()
        && matches!(entry.happening, Happening::Decision { verdict: Verdict::NoOpinion, .. })
}

fn spooled(spool: impl io::Read) -> impl Iterator<Item = Entry> {
    BufReader::new(spool)
        .split(b'\n')
        .map_while(Result::ok)
        .filter_map(|line| serde_json::from_slice(&line).ok())
}

fn insert(connection: &mut Connection, entries: impl Iterator<Item = Entry>) -> rusqlite::Result<()> {
    let transaction = connection.transaction()?;
    for entry in entries {
        let json = serde_json::to_string(&entry)
            .map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?;
        transaction
            .prepare_cached(
                "INSERT OR IGNORE INTO ledger (key, time, project, routine, entry) VALUES (?, ?, ?, ?, ?)",
            )?
            .execute(params![
                entry.key,
                entry.time.as_microsecond(),
                entry.project,
                is_routine(&entry),
                json
            ])?;
    }
    transaction.commit()
}

fn select(connection: &Connection, filter: &Filter) -> rusqlite::Result<Vec<Entry>> {
    let notable = if filter.routine { "" } else { "AND routine = 0" };
    let query = format!(
        "SELECT entry FROM ledger WHERE (?1 IS NULL OR project = ?1) {notable} \
         AND coalesce(project, '') NOT IN (SELECT value FROM json_each(?3)) ORDER BY time DESC LIMIT ?2"
    );
    let limit = i64::try_from(filter.limit).unwrap_or(i64::MAX);
    let read = |row: &rusqlite::Row| {
        serde_json::from_str(&row.get::<_, String>(0)?).map_err(|error| {
            rusqlite::Error::FromSqlConversionFailure(0, rusqlite::types::Type::Text, error.into())
        })
    };
    connection
        .prepare(&query)?
        .query_map(
            params![filter.project, limit, serde_json::Value::from(filter.hidden.clone()).to_string()],
            read,
        )?
        .collect()
}

#[cfg(test)]
mod tests {
    use jarvis_model::Objection;

    use super::*;

    const ALL: Filter = Filter { routine: true, project: None, hidden: Vec::new(), limit: usize::MAX };

    fn entry(number: i64, verdict: Verdict) -> Entry {
        Entry {
            key: number.to_string(),
            time: jiff::Timestamp::from_second(number).unwrap(),
            source: "claude".into(),
            session: Some("session".into()),
            project: None,
            folder: "/work".into(),
            summary: "ls".into(),
            happening: Happening::Decision { tool: "Bash".into(), verdict },
        }
    }

    #[test]
    fn an_event_reported_twice_or_after_a_torn_line_is_kept_once() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::new(folder.path());
        let objection = Objection { rule: "private".into(), reason: "why".into(), safe_path: "how".into() };
        let (quiet, denied) = (entry(1, Verdict::NoOpinion), entry(2, Verdict::Deny(objection)));
        jarvis_sys::fs::replace(&store.spool_file(), "\n{\"key\":\"to").unwrap();
        for entry in [&quiet, &denied, &denied] {
            store.record(entry).unwrap();
        }
        assert_eq!(store.entries(&ALL).unwrap(), [quiet.clone(), denied.clone()]);
        store.record(&quiet).unwrap();
        assert_eq!(store.entries(&ALL).unwrap(), [quiet, denied.clone()]);
        assert_eq!(store.entries(&Filter { routine: false, ..ALL }).unwrap(), [denied]);
    }

    #[test]
    fn writers_lose_nothing_while_the_spool_is_drained() {
        let folder = tempfile::tempdir().unwrap();
        let store = &Store::new(folder.path());
        std::thread::scope(|threads| {
            for writer in 0..8 {
                threads.spawn(move || {
                    for number in writer * 50..(writer + 1) * 50 {
                        store.record(&entry(number, Verdict::NoOpinion)).unwrap();
                        if number % 25 == 0 {
                            store.entries(&ALL).unwrap();
                        }
                    }
                });
            }
        });
        assert_eq!(store.entries(&ALL).unwrap().len(), 400);
    }
}
