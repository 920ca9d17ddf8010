//! Setting a damaged database aside, and starting a new one with what can still be read of it.

use std::path::{Path, PathBuf};

use jarvis_sys::fs::{children, open_locked, optional};
use jiff::Timestamp;
use rusqlite::types::Value;
use rusqlite::{Connection, OpenFlags, params_from_iter};

use crate::database::{migrate, version};
use crate::{Store, StoreError};

const PREFIX: &str = "damaged-";
/// Where the last ID is lost, new ones start this far on, so that none names an old task's branch or an old request.
const ID_LEAP: i64 = 10_000;

#[derive(Debug)]
pub struct SetAside {
    pub file: PathBuf,
    /// How many records were carried over.
    pub saved: usize,
}

impl Store {
    /// Fails if there is a database that cannot be used. This reads all of it.
    pub fn check(&self) -> Result<(), StoreError> {
        let Some(connection) = self.open_existing()? else { return Ok(()) };
        let is_sound = is_sound(&connection).map_err(|cause| self.failed(cause))?;
        is_sound.then_some(()).ok_or_else(|| StoreError::Damaged { file: self.database_file() })
    }

    /// Sets the database aside if it is damaged. Its bytes are never changed.
    pub fn set_aside(&self, now: Timestamp) -> Result<Option<SetAside>, StoreError> {
        let _alone = open_locked(&self.folder.join("drain.lock"))?;
        if !matches!(self.check(), Err(StoreError::Damaged { .. })) {
            return Ok(None);
        }
        let (own, fresh) = (self.database_file(), self.folder.join("fresh.sqlite"));
        let number = self.damaged_files().len() as i64 + 1;
        let file = self.folder.join(format!("{PREFIX}{}-{number}.sqlite", now.strftime("%Y%m%d-%H%M%S")));
        optional(fs_err::remove_file(&fresh))?;
        let saved = salvage(&own, &fresh, number * ID_LEAP).map_err(|cause| self.failed(cause))?;
        fs_err::rename(&own, &file)?;
        // A journal of the old file would be played into the new one.
        optional(fs_err::rename(
            own.with_extension("sqlite-journal"),
            file.with_extension("sqlite-journal"),
        ))?;
        fs_err::rename(fresh, own)?;
        Ok(Some(SetAside { file, saved }))
    }

    pub fn damaged_files(&self) -> Vec<PathBuf> {
        let is_one = |file: &PathBuf| {
            file.file_name()
                .and_then(|name| name.to_str())
                .is_some_and(|name| name.starts_with(PREFIX) && name.ends_with(".sqlite"))
        };
        children(&self.folder).into_iter().filter(is_one).collect()
    }
}

/// SQLite checks its pages, and not what is written on them.
fn is_sound(connection: &Connection) -> rusqlite::Result<bool> {
    if connection.query_row("PRAGMA quick_check(1)", [], |row| row.get::<_, String>(0))? != "ok" {
        return Ok(false);
    }
    let mut model = Connection::open_in_memory()?;
    migrate(&mut model)?;
    let found = columns(connection)?;
    if version(connection)? == version(&model)? && found != columns(&model)? {
        return Ok(false);
    }
    for (table, column) in
        found.iter().filter(|(_, column)| ["entry", "request", "record"].contains(&column.as_str()))
    {
        if connection.prepare(&format!("SELECT 1 FROM {table} WHERE NOT json_valid({column})"))?.exists([])? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn columns(connection: &Connection) -> rusqlite::Result<Vec<(String, String)>> {
    let query = "SELECT own.name, field.name FROM sqlite_schema AS own, pragma_table_info(own.name) AS field \
                 WHERE own.type = 'table' AND own.name NOT LIKE 'sqlite%' ORDER BY 1, 2";
    connection.prepare(query)?.query_map([], |row| row.try_into())?.collect()
}

fn salvage(damaged: &Path, fresh: &Path, first_id: i64) -> rusqlite::Result<usize> {
    let (old, mut new) =
        (Connection::open_with_flags(damaged, OpenFlags::SQLITE_OPEN_READ_ONLY)?, Connection::open(fresh)?);
    // With this, SQLite also reads a file that was cut short.
    let _ = old.pragma_update(None, "writable_schema", true);
    migrate(&mut new)?;
    let (new, mut saved) = (new.transaction()?, 0);
    let listing = "SELECT name, sql LIKE '%AUTOINCREMENT%' FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'";
    let tables: Vec<(String, bool)> =
        new.prepare(listing)?.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?;
    for (table, is_numbered) in tables {
        // Reading ends at the first bad page, so each table is read from both ends.
        for order in ["ASC", "DESC"] {
            saved += copy(&old, &new, &table, order)?;
        }
        if is_numbered {
            let last = old.query_row(
                "SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = ?",
                [&table],
                |row| row.get(0),
            );
            new.execute("DELETE FROM sqlite_sequence WHERE name = ?", [&table])?;
            new.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", (&table, last.unwrap_or(first_id)))?;
        }
    }
    new.commit().map(|()| saved)
}

fn copy(old: &Connection, new: &Connection, table: &str, order: &str) -> rusqlite::Result<usize> {
    let Ok(mut query) = old.prepare(&format!("SELECT * FROM {table} ORDER BY 1 {order}")) else {
        return Ok(0);
    };
    let (columns, count) = (Vec::from_iter(query.column_names()).join(", "), query.column_count());
    let insert =
        format!("INSERT OR IGNORE INTO {table} ({columns}) VALUES ({})", vec!["?"; count].join(", "));
    let Ok(mut insert) = new.prepare(&insert) else { return Ok(0) };
    let rows = query
        .query_map([], |row| (0..count).map(|at| row.get::<_, Value>(at)).collect::<Result<Vec<_>, _>>())?;
    // A record that is no longer JSON would fail every reading of its table.
    let is_whole = |row: &Vec<Value>| {
        row.iter().all(|value| !matches!(value, Value::Text(text) if text.starts_with('{') && serde_json::from_str::<serde::de::IgnoredAny>(text).is_err()))
    };
    rows.map_while(Result::ok).filter(is_whole).map(|row| insert.execute(params_from_iter(row))).sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Choice, Table};

    const NOW: Timestamp = Timestamp::UNIX_EPOCH;
    const PAGE: usize = 4_096;

    /// Returns how many of 100 tasks are left after some damage, and the next task's ID.
    fn after(damage: impl Fn(&mut Vec<u8>)) -> (usize, i64) {
        let folder = tempfile::tempdir().unwrap();
        let (store, record) = (Store::new(folder.path()), serde_json::json!({"text": "x".repeat(900)}));
        (1..=100).for_each(|id| assert_eq!(store.add(Table::Tasks, &record, NOW).unwrap(), id));
        fs_err::create_dir_all(folder.path().join("tasks/1")).unwrap();
        assert!(store.set_aside(NOW).unwrap().is_none());
        let mut bytes = fs_err::read(store.database_file()).unwrap();
        damage(&mut bytes);
        jarvis_sys::fs::replace(&store.database_file(), &bytes).unwrap();

        let aside = store.set_aside(NOW).unwrap().unwrap();
        assert!(fs_err::read(&aside.file).unwrap() == bytes && store.damaged_files() == [aside.file]);
        store.check().unwrap();
        assert_eq!(store.records::<serde_json::Value>(Table::Tasks, Choice::All).unwrap().len(), aside.saved);
        (aside.saved, store.add(Table::Tasks, &record, NOW).unwrap())
    }

    #[test]
    fn what_can_be_read_is_saved_and_no_id_is_used_again() {
        assert_eq!(
            after(|bytes| bytes.iter_mut().rev().skip(9 * PAGE).take(PAGE).for_each(|byte| *byte = 0xff)),
            (96, 101)
        );
        assert_eq!(after(|bytes| bytes.truncate(bytes.len() - 2 * PAGE)), (92, 101));
        assert_eq!(after(|bytes| bytes[..PAGE].fill(b'x')), (0, 10_001));
        assert_eq!(after(|bytes| bytes[60..64].fill(0)), (100, 101));
        assert_eq!(after(Vec::clear), (0, 10_001));
        let garble = |bytes: &mut Vec<u8>| {
            let at = bytes.windows(4).rposition(|four| four == b"xx\"}").unwrap();
            bytes[at] = b'"';
        };
        assert_eq!(after(garble), (99, 101));
    }
}
