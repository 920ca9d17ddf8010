//! Opening and migrating the SQLite file.

use std::path::PathBuf;
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior};

use crate::{Store, StoreError};

/// A released migration is never edited. The database's `user_version` counts those that it has had.
const MIGRATIONS: [&str; 5] = [
    include_str!("../migrations/0001_start.sql"),
    include_str!("../migrations/0002_tasks.sql"),
    include_str!("../migrations/0003_issues.sql"),
    include_str!("../migrations/0004_queue.sql"),
    include_str!("../migrations/0005_missions.sql"),
];
/// A hook may wait this long twice, and must still answer well within its agent's time limit.
const BUSY_TIMEOUT: Duration = Duration::from_secs(3);

impl Store {
    /// Fails unless the database can be written, and creates or migrates it on the way.
    pub fn prepare(&self) -> Result<(), StoreError> {
        self.open()?.execute_batch("BEGIN IMMEDIATE; ROLLBACK").map_err(|cause| self.failed(cause))
    }

    /// Fails if there is a database that cannot be opened. This reads only its start.
    pub fn glance(&self) -> Result<(), StoreError> {
        self.open_existing().map(drop)
    }

    pub(crate) fn database_file(&self) -> PathBuf {
        self.folder.join("jarvis.sqlite")
    }

    pub(crate) fn failed(&self, cause: rusqlite::Error) -> StoreError {
        let is_garbled = matches!(&cause, rusqlite::Error::FromSqlConversionFailure(.., inner)
            if inner.downcast_ref::<serde_json::Error>().is_some_and(|error| !error.is_data()));
        match cause.sqlite_error_code() {
            _ if is_garbled => StoreError::Damaged { file: self.database_file() },
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
                StoreError::Damaged { file: self.database_file() }
            }
            _ => StoreError::Database { file: self.database_file(), cause },
        }
    }

    /// Opens the database for writing, creating and migrating it if need be.
    pub(crate) fn open(&self) -> Result<Connection, StoreError> {
        jarvis_sys::fs::create_private_folder(&self.folder)?;
        let mut connection = self.connect(OpenFlags::default())?;
        migrate(&mut connection).map_err(|cause| self.failed(cause))?;
        Ok(connection)
    }

    /// Opens the database for reading, if it has been set up. This works in a read-only folder.
    pub(crate) fn open_existing(&self) -> Result<Option<Connection>, StoreError> {
        if !self.database_file().exists() {
            return Ok(None);
        }
        // Only with leave to write can it roll back what a crash left half done. Where there is none, SQLite does without.
        let connection = self.connect(OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        Ok((version(&connection).map_err(|cause| self.failed(cause))? > 0).then_some(connection))
    }

    fn connect(&self, flags: OpenFlags) -> Result<Connection, StoreError> {
        let open = || {
            let connection = Connection::open_with_flags(self.database_file(), flags)?;
            connection.busy_timeout(BUSY_TIMEOUT)?;
            // One statement sees one moment, also while another process migrates.
            let query = "SELECT user_version, (SELECT count(*) FROM sqlite_schema) FROM pragma_user_version";
            let (version, objects): (u32, u32) = connection.query_row(query, [], |row| row.try_into())?;
            Ok((version as usize, objects, connection))
        };
        match open().map_err(|cause| self.failed(cause))? {
            // Taken for a new one, it would hand out the IDs of tasks that have branches.
            (0, objects, _)
                if objects > 0 || !jarvis_sys::fs::children(&self.folder.join("tasks")).is_empty() =>
            {
                Err(StoreError::Damaged { file: self.database_file() })
            }
            (version, ..) if version > MIGRATIONS.len() => {
                Err(StoreError::Newer { file: self.database_file() })
            }
            (.., connection) => Ok(connection),
        }
    }
}

pub(crate) fn to_json(value: &impl serde::Serialize) -> rusqlite::Result<String> {
    serde_json::to_string(value).map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))
}

pub(crate) fn from_json<T: serde::de::DeserializeOwned>(
    row: &rusqlite::Row,
    column: usize,
) -> rusqlite::Result<T> {
    serde_json::from_str(row.get_ref(column)?.as_str()?).map_err(|error| {
        rusqlite::Error::FromSqlConversionFailure(column, rusqlite::types::Type::Text, error.into())
    })
}

pub(crate) fn version(connection: &Connection) -> rusqlite::Result<usize> {
    connection
        .pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))
        .map(|version| version as usize)
}

pub(crate) fn migrate(connection: &mut Connection) -> rusqlite::Result<()> {
    if version(connection)? == MIGRATIONS.len() {
        return Ok(());
    }
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    for migration in MIGRATIONS.iter().skip(version(&transaction)?) {
        transaction.execute_batch(migration)?;
    }
    transaction.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?;
    transaction.commit()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Choice, Table};

    #[test]
    fn a_database_from_before_tasks_keeps_its_rows_and_gains_them() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::new(folder.path());
        let old = Connection::open(store.database_file()).unwrap();
        old.execute_batch(&format!(
            "{} CREATE TABLE kept AS SELECT 7; PRAGMA user_version = 1;",
            MIGRATIONS[0]
        ))
        .unwrap();
        assert_eq!(store.records::<u8>(Table::Tasks, Choice::All).unwrap(), []);
        store.add(Table::Tasks, &5, jiff::Timestamp::UNIX_EPOCH).unwrap();
        assert_eq!(store.records::<u8>(Table::Tasks, Choice::All).unwrap(), [(1, 5)]);
        assert_eq!(old.query_row("SELECT * FROM kept", [], |row| row.get(0)), Ok(7));
    }

    #[test]
    fn what_a_crash_left_half_written_is_rolled_back_by_a_reader() {
        let [live, crashed] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let store = Store::new(live.path());
        store.add(Table::Tasks, &"whole", jiff::Timestamp::UNIX_EPOCH).unwrap();
        let writer = store.open().unwrap();
        writer
            .execute_batch("PRAGMA cache_size = 1; BEGIN; UPDATE tasks SET record = hex(zeroblob(500000));")
            .unwrap();
        for name in ["jarvis.sqlite", "jarvis.sqlite-journal"] {
            fs_err::copy(live.path().join(name), crashed.path().join(name)).unwrap();
        }
        assert_eq!(
            Store::new(crashed.path()).records(Table::Tasks, Choice::All).unwrap(),
            [(1, String::from("whole"))]
        );
    }

    #[test]
    fn a_newer_database_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::new(folder.path());
        store.open().unwrap().pragma_update(None, "user_version", 99).unwrap();
        assert!(matches!(store.open(), Err(StoreError::Newer { .. })));
        assert!(matches!(store.open_existing(), Err(StoreError::Newer { .. })));
    }
}
