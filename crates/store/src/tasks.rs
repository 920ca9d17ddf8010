//! The tasks' records. What one holds is no concern of the store.

use jiff::Timestamp;
use rusqlite::params;
use rusqlite::types::Value;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::database::{from_json, to_json, version};
use crate::{Store, StoreError};

/// The first version of the database that has tasks.
const SINCE_VERSION: usize = 2;
const ISSUES_SINCE_VERSION: usize = 3;

#[derive(Clone, Copy, Debug)]
pub enum TaskChoice<'a> {
    One(i64),
    OfIssue(&'a str),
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

    /// Stores an issue's next task, unless it has more than `earlier` by now.
    pub fn add_task_of(
        &self,
        issue: &str,
        earlier: usize,
        record: &impl Serialize,
        now: Timestamp,
    ) -> Result<Option<i64>, StoreError> {
        let connection = self.open()?;
        let insert = "INSERT INTO tasks (is_open, updated_at, record, issue) SELECT 1, ?1, ?2, lower(?3) \
                      WHERE (SELECT count(*) FROM tasks WHERE issue = lower(?3)) = ?4";
        let add =
            |json| connection.execute(insert, params![now.as_microsecond(), json, issue, earlier as i64]);
        let added = to_json(record).and_then(add).map_err(|cause| self.failed(cause))?;
        Ok((added > 0).then(|| connection.last_insert_rowid()))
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
        let (condition, value, since_version) = match choice {
            TaskChoice::One(id) => ("id = ?", Value::from(id), SINCE_VERSION),
            TaskChoice::OfIssue(url) => ("issue = lower(?)", url.to_owned().into(), ISSUES_SINCE_VERSION),
            TaskChoice::Open => ("is_open = ?", 1.into(), SINCE_VERSION),
            TaskChoice::Recent(since) => {
                ("is_open = 1 OR updated_at >= ?", since.as_microsecond().into(), SINCE_VERSION)
            }
            TaskChoice::All => ("id > ?", 0.into(), SINCE_VERSION),
        };
        let read = || {
            if version(&connection)? < since_version {
                return Ok(Vec::new());
            }
            let mut query =
                connection.prepare(&format!("SELECT id, record FROM tasks WHERE {condition} ORDER BY id"))?;
            query.query_map([value], |row| Ok((row.get(0)?, from_json(row, 1)?)))?.collect()
        };
        read().map_err(|cause| self.failed(cause))
    }
}
