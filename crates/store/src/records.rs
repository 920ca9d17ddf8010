//! The records of tasks, tickets and their like. What one holds is no concern of the store.

use jiff::Timestamp;
use rusqlite::params;
use rusqlite::types::Value;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::database::{from_json, to_json, version};
use crate::{Store, StoreError};

/// The first versions of the database that have each.
const TASKS_SINCE: usize = 2;
const ISSUES_SINCE: usize = 3;
const QUEUE_SINCE: usize = 4;
const MISSIONS_SINCE: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Table {
    Tasks,
    Tickets,
    Reports,
    Experiments,
    Waves,
    Missions,
}

#[derive(Clone, Copy, Debug)]
pub enum Choice<'a> {
    One(i64),
    Among(&'a [i64]),
    /// Only tasks have one.
    OfIssue(&'a str),
    OfOrigin(&'a str),
    Open,
    /// The open ones, and those that changed since a time.
    Recent(Timestamp),
    All,
}

impl Table {
    fn name(self) -> &'static str {
        match self {
            Self::Tasks => "tasks",
            Self::Tickets => "tickets",
            Self::Reports => "reports",
            Self::Experiments => "experiments",
            Self::Waves => "waves",
            Self::Missions => "missions",
        }
    }
}

impl Store {
    /// Stores a new, open record, and returns its ID.
    pub fn add(&self, table: Table, record: &impl Serialize, now: Timestamp) -> Result<i64, StoreError> {
        let connection = self.open()?;
        let insert = format!("INSERT INTO {} (is_open, updated_at, record) VALUES (1, ?, ?)", table.name());
        let added =
            to_json(record).and_then(|json| connection.execute(&insert, params![now.as_microsecond(), json]));
        added.map(|_| connection.last_insert_rowid()).map_err(|cause| self.failed(cause))
    }

    /// Does the same, unless a record has this origin already.
    pub fn add_once(
        &self,
        table: Table,
        origin: &str,
        record: &impl Serialize,
        now: Timestamp,
    ) -> Result<Option<i64>, StoreError> {
        let (connection, table) = (self.open()?, table.name());
        let insert = format!(
            "INSERT INTO {table} (is_open, updated_at, record, origin) SELECT 1, ?1, ?2, ?3 \
             WHERE NOT EXISTS (SELECT 1 FROM {table} WHERE origin = ?3)"
        );
        let add = |json| connection.execute(&insert, params![now.as_microsecond(), json, origin]);
        let added = to_json(record).and_then(add).map_err(|cause| self.failed(cause))?;
        Ok((added > 0).then(|| connection.last_insert_rowid()))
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

    /// Replaces a record. It has reached the disk when this returns.
    pub fn save(
        &self,
        table: Table,
        id: i64,
        record: &impl Serialize,
        is_open: bool,
        now: Timestamp,
    ) -> Result<(), StoreError> {
        let connection = self.open()?;
        let update =
            format!("UPDATE {} SET is_open = ?, updated_at = ?, record = ? WHERE id = ?", table.name());
        let save = |json| connection.execute(&update, params![is_open, now.as_microsecond(), json, id]);
        to_json(record).and_then(save).map(drop).map_err(|cause| self.failed(cause))
    }

    /// Returns some records with their IDs, oldest first. This works in a read-only folder.
    pub fn records<T: DeserializeOwned>(
        &self,
        table: Table,
        choice: Choice,
    ) -> Result<Vec<(i64, T)>, StoreError> {
        let Some(connection) = self.open_existing()? else { return Ok(Vec::new()) };
        let (condition, value) = match choice {
            Choice::One(id) => ("id = ?", Value::from(id)),
            Choice::Among(ids) => ("id IN (SELECT value FROM json_each(?))", format!("{ids:?}").into()),
            Choice::OfIssue(url) => ("issue = lower(?)", url.to_owned().into()),
            Choice::OfOrigin(origin) => ("origin = ?", origin.to_owned().into()),
            Choice::Open => ("is_open = ?", 1.into()),
            Choice::Recent(since) => ("is_open = 1 OR updated_at >= ?", since.as_microsecond().into()),
            Choice::All => ("id > ?", 0.into()),
        };
        let since_version = match (table, choice) {
            (Table::Tasks, Choice::OfIssue(_)) => ISSUES_SINCE,
            (
                Table::Tasks,
                Choice::One(_) | Choice::Among(_) | Choice::Open | Choice::Recent(_) | Choice::All,
            ) => TASKS_SINCE,
            (Table::Missions, _) => MISSIONS_SINCE,
            _ => QUEUE_SINCE,
        };
        let read = || {
            if version(&connection)? < since_version {
                return Ok(Vec::new());
            }
            let select = format!("SELECT id, record FROM {} WHERE {condition} ORDER BY id", table.name());
            let mut query = connection.prepare(&select)?;
            query.query_map([value], |row| Ok((row.get(0)?, from_json(row, 1)?)))?.collect()
        };
        read().map_err(|cause| self.failed(cause))
    }

    /// Returns when anything was last stored, which costs far less than a look at the records.
    pub fn changed_at(&self) -> Option<std::time::SystemTime> {
        self.database_file().metadata().ok()?.modified().ok()
    }
}
