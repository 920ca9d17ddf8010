//! Small records that a hook reads and writes without SQLite, such as what a session has been sent.
//!
//! Losing one costs a repeated message, so they are rewritten in place and dropped when old.

use std::io::{self, Read, Seek, Write};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use jarvis_model::Digest;
use jarvis_sys::fs::open_locked;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Store;

/// Claude Code forgets a session after this long too.
const LIFETIME: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// One record, locked against other processes until it is dropped.
pub struct Scratch {
    file: fs_err::File,
    stored: Vec<u8>,
}

impl Store {
    /// Locks a record and returns it with its value, which is the default if it is new or damaged.
    pub fn scratch<T: DeserializeOwned + Default>(&self, key: &Digest) -> io::Result<(Scratch, T)> {
        let mut file = open_locked(&self.scratch_file(key))?;
        let mut stored = Vec::with_capacity(2 << 10);
        file.read_to_end(&mut stored)?;
        let value = serde_json::from_slice(&stored).unwrap_or_default();
        Ok((Scratch { file, stored }, value))
    }

    /// Returns a record's value without locking or creating it.
    pub fn peek<T: DeserializeOwned>(&self, key: &Digest) -> Option<T> {
        serde_json::from_slice(&std::fs::read(self.scratch_file(key)).ok()?).ok()
    }

    /// Removes the records that have not changed for a month.
    pub fn forget_old_scratch(&self, now: SystemTime) {
        jarvis_sys::fs::remove_unchanged_since(&self.scratch_folder(), now - LIFETIME);
    }

    fn scratch_folder(&self) -> PathBuf {
        self.folder.join("sessions")
    }

    pub(crate) fn scratch_file(&self, key: &Digest) -> PathBuf {
        self.scratch_folder().join(&key.as_str()[..32])
    }
}

impl Scratch {
    /// Lets other processes in until [`Self::relock`], after saving `value` if that can be done.
    pub fn unlock(&mut self, value: &impl Serialize) -> io::Result<()> {
        let _ = self.save(value);
        self.file.file().unlock()
    }

    /// Takes the lock again, and replaces `value` if another process has changed the record meanwhile.
    pub fn relock<T: DeserializeOwned + Default>(&mut self, value: &mut T) -> io::Result<()> {
        self.file.file().lock()?;
        self.file.rewind()?;
        let mut stored = Vec::with_capacity(self.stored.len() + 1);
        self.file.read_to_end(&mut stored)?;
        if stored != self.stored {
            *value = serde_json::from_slice(&stored).unwrap_or_default();
            self.stored = stored;
        }
        Ok(())
    }

    pub fn save(&mut self, value: &impl Serialize) -> io::Result<()> {
        let bytes = serde_json::to_vec(value)?;
        if bytes != self.stored {
            self.file.rewind()?;
            self.file.write_all(&bytes)?;
            if bytes.len() < self.stored.len() {
                self.file.set_len(bytes.len() as u64)?;
            }
            self.stored = bytes;
        }
        Ok(())
    }
}
