//! The tasks' records. What one holds is no concern of the store.

use jiff::Timestamp;
use rusqlite::params;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::database::{from_json, to_json, version};
use crate::{Store, StoreError};

/// The first version of the database that has tasks.
const SINCE_VERSION: usize = 2;

#[derive(Clone, Copy, Debug)]
pub enum TaskChoice {
    One(i64),
    Open,
    /// The open ones, and those that changed since a time.
    Recent(Timestamp),
    All,
}

impl Store {
    /// Stores a new, open task, and returns its ID.
    pub fn add_task(&self, record: &impl Serialize, now: Timestamp) -> Result<i64, StoreError> {
        let connection = self.open()?;
        let insert = "INSERT INTO tasks (is_open, updated_at, record) VALUES (1, ?, ?)";
        let added =
            to_json(record).and_then(|json| connection.execute(insert, params![now.as_microsecond(), json]));
        added.map(|_| connection.last_insert_rowid()).map_err(|cause| self.failed(cause))
    }

    /// Replaces a task's record. It has reached the disk when this returns.
    pub fn save_task(
        &self,
        id: i64,
        record: &impl Serialize,
        is_open: bool,
        now: Timestamp,
    ) -> Result<(), StoreError> {
        let connection = self.open()?;
        let update = "UPDATE tasks SET is_open = ?, updated_at = ?, record = ? WHERE id = ?";
        let save = |json| connection.execute(update, params![is_open, now.as_microsecond(), json, id]);
        to_json(record).and_then(save).map(drop).map_err(|cause| self.failed(cause))
    }

    /// Returns some tasks with their IDs, oldest first. This works in a read-only folder.
    pub fn tasks<T: DeserializeOwned>(&self, choice: TaskChoice) -> Result<Vec<(i64, T)>, StoreError> {
        let Some(connection) = self.open_existing()? else { return Ok(Vec::new()) };
        let (condition, value) = match choice {
            TaskChoice::One(id) => ("id = ?", id),
            TaskChoice::Open => ("is_open = ?", 1),
            TaskChoice::Recent(since) => ("is_open = 1 OR updated_at >= ?", since.as_microsecond()),
            TaskChoice::All => ("id > ?", 0),
        };
        let read = || {
            if version(&connection)? < SINCE_VERSION {
                return Ok(Vec::new());
            }
            let mut query =
                connection.prepare(&format!("SELECT id, record FROM tasks WHERE {condition} ORDER BY id"))?;
            query.query_map([value], |row| Ok((row.get(0)?, from_json(row, 1)?)))?.collect()
        };
        read().map_err(|cause| self.failed(cause))
    }
}
