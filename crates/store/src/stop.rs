//! The stop flag. It is a file, so it needs no running process and outlasts a reboot.

use std::io;
use std::path::PathBuf;

use jarvis_model::Digest;
use jarvis_sys::fs::{open_locked, optional};

use crate::Store;

/// What is stopped.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stops {
    pub everything: bool,
    pub sessions: Vec<String>,
}

impl Store {
    /// Stops one session, or everything. The flag is its file's existence, which a full disk still has room for.
    pub fn stop(&self, session: Option<&str>) -> io::Result<()> {
        let flag = self.stop_file(session);
        let mut file = open_locked(&flag)?;
        let _ = io::Write::write_all(&mut file, session.unwrap_or_default().as_bytes());
        let _ = file.sync_all();
        // The folder holds the name, and so must reach the disk too. Windows cannot open one.
        let _ = flag.parent().map(|folder| std::fs::File::open(folder)?.sync_all());
        Ok(())
    }

    /// Lifts one session's stop, or every stop.
    pub fn resume(&self, session: Option<&str>) -> io::Result<()> {
        if session.is_none() {
            optional(fs_err::remove_dir_all(self.stopped_sessions()))?;
        }
        optional(fs_err::remove_file(self.stop_file(session))).map(drop)
    }

    pub fn is_stopped(&self, session: Option<&str>) -> bool {
        let is_set = |session| self.stop_file(session).symlink_metadata().is_ok();
        is_set(None) || (session.is_some() && is_set(session))
    }

    pub fn stops(&self) -> Stops {
        let flags = std::fs::read_dir(self.stopped_sessions()).into_iter().flatten().flatten();
        let mut sessions: Vec<_> =
            flags.filter_map(|flag| std::fs::read_to_string(flag.path()).ok()).collect();
        sessions.sort();
        Stops { everything: self.is_stopped(None), sessions }
    }

    fn stopped_sessions(&self) -> PathBuf {
        self.folder.join("stopped-sessions")
    }

    fn stop_file(&self, session: Option<&str>) -> PathBuf {
        match session {
            Some(session) => self.stopped_sessions().join(&Digest::of([session]).as_str()[..32]),
            None => self.folder.join("stop"),
        }
    }
}
