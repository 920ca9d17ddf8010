//! Opening and migrating the SQLite file.

use std::path::PathBuf;
use std::time::Duration;

use rusqlite::{Connection, OpenFlags, TransactionBehavior};

use crate::{Store, StoreError};

/// A released migration is never edited. The database's `user_version` counts those that it has had.
const MIGRATIONS: [&str; 2] =
    [include_str!("../migrations/0001_start.sql"), include_str!("../migrations/0002_tasks.sql")];
/// A hook may wait this long twice, and must still answer well within its agent's time limit.
const BUSY_TIMEOUT: Duration = Duration::from_secs(3);

impl Store {
    /// Fails if there is a database that cannot be used.
    pub fn check(&self) -> Result<(), StoreError> {
        self.open_existing().map(drop)
    }

    pub(crate) fn database_file(&self) -> PathBuf {
        self.folder.join("jarvis.sqlite")
    }

    pub(crate) fn failed(&self, cause: rusqlite::Error) -> StoreError {
        StoreError::Database { file: self.database_file(), cause }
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
        let connection = self.connect(OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        Ok((version(&connection).map_err(|cause| self.failed(cause))? > 0).then_some(connection))
    }

    fn connect(&self, flags: OpenFlags) -> Result<Connection, StoreError> {
        let open = || {
            let connection = Connection::open_with_flags(self.database_file(), flags)?;
            connection.busy_timeout(BUSY_TIMEOUT)?;
            Ok((version(&connection)?, connection))
        };
        match open().map_err(|cause| self.failed(cause))? {
            (version, _) if version > MIGRATIONS.len() => {
                Err(StoreError::Newer { file: self.database_file() })
            }
            (_, connection) => Ok(connection),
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

fn migrate(connection: &mut Connection) -> rusqlite::Result<()> {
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

    #[test]
    fn a_newer_database_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::new(folder.path());
        store.open().unwrap().pragma_update(None, "user_version", 99).unwrap();
        assert!(matches!(store.open(), Err(StoreError::Newer { .. })));
        assert!(matches!(store.open_existing(), Err(StoreError::Newer { .. })));
    }
}
