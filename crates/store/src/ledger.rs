//! The ledger. Entries go to a spool file first, which takes microseconds where SQLite takes milliseconds.

use std::collections::HashSet;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::ops::ControlFlow;
use std::path::PathBuf;

use jarvis_model::Entry;
use jarvis_sys::fs::{open_locked, optional};
use jiff::{SignedDuration, Timestamp};
use rusqlite::{Connection, OptionalExtension, params};

use crate::database::{from_json, to_json};
use crate::{Store, StoreError};

/// How long a routine entry stays whole, and a finished approval or grant is kept.
const RETENTION: SignedDuration = SignedDuration::from_hours(90 * 24);

/// Which part of the ledger to go through.
#[derive(Clone, Copy, Debug, Default)]
pub struct Span<'a> {
    /// Whether to include the tool calls on which no rule fired.
    pub routine: bool,
    pub since: Option<Timestamp>,
    /// The first moment that is left out.
    pub until: Option<Timestamp>,
    /// A text that the JSON of each wanted entry holds, in any letter case. It only spares the parsing of others.
    pub hint: &'a str,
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

    pub fn spool_bytes(&self) -> u64 {
        self.spool_file().metadata().map_or(0, |metadata| metadata.len())
    }

    /// Shows `visit` the entries of a span, newest first, until it has seen enough.
    pub fn visit_entries(
        &self,
        span: Span,
        now: Timestamp,
        mut visit: impl FnMut(Entry) -> ControlFlow<()>,
    ) -> Result<(), StoreError> {
        let (since, until) = (span.since.unwrap_or(Timestamp::MIN), span.until.unwrap_or(Timestamp::MAX));
        let mut seen = HashSet::new();
        // A spool that cannot be emptied, as in a read-only base, is read where it lies.
        if self.spool_bytes() > 0 && !self.drain_spool(now, true).unwrap_or(false) {
            let spool = optional(fs_err::File::open(self.spool_file()))?.into_iter().flat_map(spooled);
            let wanted = spool.filter(|entry| {
                (since..until).contains(&entry.time) && (span.routine || !entry.is_routine())
            });
            let entries: Vec<_> = wanted.filter(|entry| seen.insert(entry.key.clone())).collect();
            if entries.into_iter().rev().try_for_each(&mut visit).is_break() {
                return Ok(());
            }
        }
        let Some(connection) = self.open_existing()? else { return Ok(()) };
        let notable = if span.routine { "" } else { "AND routine = 0" };
        let mut select = || {
            let mut query = connection.prepare(&format!(
                "SELECT entry FROM ledger WHERE time >= ? AND time < ? {notable} AND entry LIKE ? ORDER BY time DESC, id DESC"
            ))?;
            let bounds = params![since.as_microsecond(), until.as_microsecond(), format!("%{}%", span.hint)];
            for entry in query.query_map(bounds, |row| from_json::<Entry>(row, 0))? {
                let entry = entry?;
                if !seen.contains(&entry.key) && visit(entry).is_break() {
                    break;
                }
            }
            Ok(())
        };
        select().map_err(|cause| self.failed(cause))
    }

    /// Returns the entry with a key, if the ledger has one.
    pub fn entry(&self, key: &str, now: Timestamp) -> Result<Option<Entry>, StoreError> {
        if self.spool_bytes() > 0 {
            self.drain_spool(now, true)?;
        }
        let Some(connection) = self.open_existing()? else { return Ok(None) };
        let found =
            connection.query_row("SELECT entry FROM ledger WHERE key = ?", [key], |row| from_json(row, 0));
        found.optional().map_err(|cause| self.failed(cause))
    }

    /// Moves the spool into the database and folds what has grown old. Returns false if another process is
    /// doing that and `waits` is not set.
    ///
    /// Hooks wait only while the spool's last lines are moved. A crash before it is emptied repeats the inserts,
    /// which their keys make harmless.
    pub fn drain_spool(&self, now: Timestamp, waits: bool) -> Result<bool, StoreError> {
        let only_drainer =
            fs_err::OpenOptions::new().append(true).create(true).open(self.folder.join("drain.lock"))?;
        if waits {
            only_drainer.file().lock()?;
        } else if only_drainer.file().try_lock().is_err() {
            return Ok(false);
        }
        let mut connection = self.open()?;
        let settled = open_locked(&self.spool_file())?.metadata()?.len();
        let early = io::Read::take(fs_err::File::open(self.spool_file())?, settled);
        insert(&mut connection, spooled(early)).map_err(|cause| self.failed(cause))?;
        let mut spool = open_locked(&self.spool_file())?;
        spool.seek(SeekFrom::Start(settled))?;
        insert(&mut connection, spooled(&mut spool)).map_err(|cause| self.failed(cause))?;
        spool.set_len(0)?;
        drop(spool);
        fold(&mut connection, now.as_microsecond() - RETENTION.as_micros() as i64)
            .map_err(|cause| self.failed(cause))?;
        Ok(true)
    }

    fn spool_file(&self) -> PathBuf {
        self.folder.join("spool.jsonl")
    }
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
        transaction
            .prepare_cached(
                "INSERT OR IGNORE INTO ledger (key, time, routine, folds, entry) VALUES (?, ?, ?, ?, ?)",
            )?
            .execute(params![
                entry.key,
                entry.time.as_microsecond(),
                entry.is_routine(),
                entry.folds(),
                to_json(&entry)?
            ])?;
    }
    transaction.commit()
}

/// Turns old routine entries into counts, and drops approvals and grants that ended as long ago.
///
/// Freed pages are used again, so the file stops growing once routine entries fold as fast as they come.
fn fold(connection: &mut Connection, before: i64) -> rusqlite::Result<()> {
    let transaction = connection.transaction()?;
    for statement in [
        "INSERT INTO ledger_counts (day, source, project, kind, count) \
         SELECT date(time / 1000000, 'unixepoch'), entry ->> 'source', coalesce(entry ->> 'project', ''), entry ->> 'kind', count(*) \
         FROM ledger WHERE time < ? AND folds = 1 GROUP BY 1, 2, 3, 4 \
         ON CONFLICT DO UPDATE SET count = count + excluded.count",
        "DELETE FROM ledger WHERE time < ? AND folds = 1",
        "DELETE FROM approvals WHERE expires_at < ?",
        "DELETE FROM grants WHERE coalesce(revoked_at, expires_at) < ?",
    ] {
        transaction.execute(statement, [before])?;
    }
    transaction.commit()
}

#[cfg(test)]
#[expect(clippy::disallowed_methods, reason = "these test that door")]
mod tests {
    use jarvis_model::{Happening, Verdict};

    use super::*;

    const DAY: i64 = 24 * 60 * 60;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn entry(second: i64, rules: &[&str]) -> Entry {
        let rules = rules.iter().map(|rule| (*rule).into()).collect();
        Entry {
            key: second.to_string(),
            time: at(second),
            source: "claude".into(),
            session: Some("session".into()),
            project: None,
            folder: "/work".into(),
            summary: "ls".into(),
            happening: Happening::Decision {
                tool: "Bash".into(),
                verdict: Verdict::NoOpinion,
                rules,
                leave: None,
                approval: None,
            },
        }
    }

    fn entries(store: &Store, routine: bool, now: i64) -> Vec<Entry> {
        let mut entries = Vec::new();
        let collect = |entry| {
            entries.push(entry);
            ControlFlow::Continue(())
        };
        store.visit_entries(Span { routine, ..Span::default() }, at(now), collect).unwrap();
        entries
    }

    #[test]
    fn an_event_reported_twice_or_after_a_torn_line_is_kept_once() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::new(folder.path());
        let (quiet, notable) = (entry(1, &[]), entry(2, &["private"]));
        jarvis_sys::fs::replace(&store.spool_file(), "\n{\"key\":\"to").unwrap();
        for entry in [&quiet, &notable, &notable] {
            store.record(entry).unwrap();
        }
        assert_eq!(entries(&store, true, 3), [notable.clone(), quiet.clone()]);
        store.record(&quiet).unwrap();
        assert_eq!(entries(&store, true, 3), [notable.clone(), quiet]);
        assert_eq!(entries(&store, false, 3), [notable]);
    }

    #[test]
    fn writers_lose_nothing_while_the_spool_is_drained() {
        let folder = tempfile::tempdir().unwrap();
        let store = &Store::new(folder.path());
        std::thread::scope(|threads| {
            for writer in 0..8 {
                threads.spawn(move || {
                    for second in writer * 50..(writer + 1) * 50 {
                        store.record(&entry(second, &[])).unwrap();
                        if second % 25 == 0 {
                            store.drain_spool(at(0), false).unwrap();
                        }
                    }
                });
            }
        });
        assert_eq!(entries(store, true, 0).len(), 400);
    }

    #[test]
    fn over_a_year_the_file_stops_growing_and_only_routine_calls_fold() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::new(folder.path());
        let mut sizes = Vec::new();
        for day in (0..360).step_by(10) {
            store.record(&entry(day * DAY, &["private"])).unwrap();
            (1..=300).for_each(|call| store.record(&entry(day * DAY + call, &[])).unwrap());
            store.drain_spool(at(day * DAY + 400), true).unwrap();
            sizes.push(store.database_file().metadata().unwrap().len());
        }
        assert!(sizes[35] < sizes[11] * 12 / 10, "{sizes:?}");
        assert_eq!(entries(&store, false, 0).len(), 36);
        let query = "SELECT sum(count) FROM ledger_counts WHERE kind = 'decision'";
        let folded: u32 =
            store.open_existing().unwrap().unwrap().query_row(query, [], |row| row.get(0)).unwrap();
        assert_eq!((entries(&store, true, 0).len() - 36, folded), (9 * 300, 27 * 300));
    }
}
