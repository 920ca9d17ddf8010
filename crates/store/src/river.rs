//! Reading the database of river, another program's list of things to do.

use std::path::{Path, PathBuf};
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags, Row};

use crate::StoreError;

/// A briefing would sooner do without river than wait for it.
const BUSY_TIMEOUT: Duration = Duration::from_millis(300);

/// One row. A value of an unexpected type reads as absent.
#[derive(Clone, Debug, PartialEq)]
pub struct Task {
    pub name: String,
    pub minutes: Option<f64>,
    pub anchor: Option<String>,
    pub commitment: Option<f64>,
    pub energy: Option<f64>,
    /// It is an appointment, which does not move when its time has passed.
    pub is_fixed: bool,
    /// It is being worked on.
    pub is_alive: bool,
    pub tags: Vec<String>,
    pub created: Option<String>,
}

/// Returns the tasks of the current timeline.
pub fn tasks(file: &Path) -> Result<Vec<Task>, StoreError> {
    let read = || {
        let connection = open(file)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        let mut query = connection.prepare(
            "SELECT name, mass, anchor, solidity, energy, fixed, alive, tags, created FROM tasks \
             WHERE timeline_id = (SELECT value FROM meta WHERE key = 'current_timeline_id') ORDER BY created, id",
        )?;
        query.query_map([], |row| Ok(task(row)))?.collect::<Result<Vec<_>, _>>()
    };
    read().map_err(|cause| StoreError::Database { file: file.into(), cause })
}

/// Even a reader would create the side files of a WAL database, and leave them behind. Where there are none,
/// nobody has the database open and all of it is in the one file, which can then be read as it lies.
fn open(file: &Path) -> rusqlite::Result<Connection> {
    let file = jarvis_sys::path::real(file);
    let has = |ending| PathBuf::from(format!("{}{ending}", file.display())).exists();
    let mut header = [0; 19];
    let read =
        std::fs::File::open(&file).and_then(|mut file| std::io::Read::read_exact(&mut file, &mut header));
    let is_at_rest = read.is_ok() && header[18] == 2 && !has("-wal");
    let path = percent_encode(file.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    Connection::open_with_flags(format!("file:{path}?immutable={}", u8::from(is_at_rest)), flags)
}

fn task(row: &Row) -> Task {
    let text = |column| match row.get_ref(column) {
        Ok(ValueRef::Text(bytes)) => Some(String::from_utf8_lossy(bytes).into_owned()),
        _ => None,
    };
    let number = |column| row.get::<_, f64>(column).ok().filter(|number| number.is_finite());
    let flag = |column| number(column).is_some_and(|number| number != 0.0);
    Task {
        name: text(0).unwrap_or_default(),
        minutes: number(1),
        anchor: text(2),
        commitment: number(3),
        energy: number(4),
        is_fixed: flag(5),
        is_alive: flag(6),
        tags: text(7).and_then(|tags| serde_json::from_str(&tags).ok()).unwrap_or_default(),
        created: text(8),
    }
}
