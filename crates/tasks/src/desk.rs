//! A task's folder in the state: who has the task, its log, and the files of the attempt that runs.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use jarvis_model::redact;
use jarvis_model::text::{clip, printable};
use jarvis_sys::fs::{append, optional, replace};
use jarvis_sys::lock::{claim, is_claimed, lock};
use jiff::Timestamp;
use jiff::tz::TimeZone;

const PARTING_TIME: Duration = Duration::from_secs(120);
const MAX_ENTRY_BYTES: usize = 4_000;

#[derive(Clone, Debug)]
pub struct Desk {
    pub task: i64,
    pub(crate) folder: PathBuf,
}

/// The sole right to change one task. The system takes it back when its holder dies.
pub struct Claim {
    _owner: File,
    /// Shared with the programs that work for the holder, so that the next one waits until they have ended too.
    pub children: Arc<File>,
}

impl Desk {
    pub fn new(state: &Path, task: i64) -> Self {
        Self { task, folder: state.join("tasks").join(task.to_string()) }
    }

    pub fn all(state: &Path) -> impl Iterator<Item = Self> + use<> {
        let entries = std::fs::read_dir(state.join("tasks")).into_iter().flatten().flatten();
        entries.filter_map(|entry| {
            Some(Self { task: entry.file_name().to_str()?.parse().ok()?, folder: entry.path() })
        })
    }

    /// Returns whether a worker has the task, or has had it since a time.
    pub fn was_active_since(&self, time: std::time::SystemTime) -> bool {
        self.log_file().metadata().and_then(|log| log.modified()).is_ok_and(|logged| logged >= time)
            || self.is_claimed()
    }

    /// Takes the task, unless another process has it.
    pub fn claim(&self) -> io::Result<Option<Claim>> {
        let Some(owner) = claim(&self.folder.join("owner"))? else { return Ok(None) };
        let children = lock(&self.folder.join("children"), File::try_lock, PARTING_TIME)?
            .ok_or_else(|| io::Error::other("a program that its last run started has still not ended"))?;
        Ok(Some(Claim { _owner: owner, children: children.into() }))
    }

    pub fn is_claimed(&self) -> bool {
        is_claimed(&self.folder.join("owner"))
    }

    /// Asks whoever has the task to let go of it, or takes that back. With `for_good`, it is to be cancelled.
    pub fn recall(&self, for_good: bool, is_asked: bool) -> io::Result<()> {
        let flag = self.recall_flag(for_good);
        if is_asked { replace(&flag, "") } else { optional(fs_err::remove_file(flag)).map(drop) }
    }

    pub fn is_recalled(&self, for_good: bool) -> bool {
        self.recall_flag(for_good).exists()
    }

    /// Adds to the log, with secrets masked. A log that cannot be written holds nothing up.
    pub fn log(&self, now: Timestamp, text: &str) {
        let time = now.to_zoned_datetime(TimeZone::system()).strftime("%H:%M:%S");
        let text = printable(&clip(&redact(&clip(text.trim_end(), MAX_ENTRY_BYTES * 4)), MAX_ENTRY_BYTES));
        let _ =
            append(&self.log_file(), format!("{time} {}\n", text.replace('\n', "\n         ")).as_bytes());
    }

    pub fn log_length(&self) -> u64 {
        self.log_file().metadata().map_or(0, |metadata| metadata.len())
    }

    /// Returns the log's lines from `offset` on, and moves that past them.
    pub fn read_log(&self, offset: &mut u64) -> String {
        String::from_utf8_lossy(&Self::whole_lines(&self.log_file(), offset)).into()
    }

    /// Returns the whole lines that a growing file has from `offset` on, and moves that past them.
    pub fn whole_lines(path: &Path, offset: &mut u64) -> Vec<u8> {
        let mut bytes = Vec::new();
        let _ = File::open(path)
            .and_then(|mut file| file.seek(SeekFrom::Start(*offset)).and(file.read_to_end(&mut bytes)));
        bytes.truncate(bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1));
        *offset += bytes.len() as u64;
        bytes
    }

    /// Returns the folder of the attempt that runs, which goes once the attempt is settled.
    pub fn attempt_folder(&self) -> PathBuf {
        self.folder.join("attempt")
    }

    fn log_file(&self) -> PathBuf {
        self.folder.join("log")
    }

    fn recall_flag(&self, for_good: bool) -> PathBuf {
        self.folder.join(if for_good { "cancel" } else { "yield" })
    }
}
