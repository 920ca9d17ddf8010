//! A bare "stop", which ends the requests under way in any process, and nothing else.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use jarvis_sys::fs::{create_private_folder, replace_derived};
use jarvis_sys::lock::lock;

use crate::App;

const PARTING_TIME: Duration = Duration::from_secs(3);

/// What became of the requests under way.
pub(super) enum Hushed {
    NoneRan,
    Ended,
    StillEnding,
}

impl App<'_> {
    /// Makes its work end at the next "stop". The work counts as under way while the file is held.
    pub(crate) fn heeding_hush(self) -> io::Result<(Self, Option<File>)> {
        create_private_folder(&self.assistant_folder())?;
        let file = self.hush_file();
        let seen = std::fs::read(&file).ok();
        let held = lock(&self.under_way_file(), File::try_lock_shared, PARTING_TIME)?;
        Ok((self.until(move || std::fs::read(&file).ok() != seen), held))
    }

    pub(super) fn hush(&self) -> io::Result<Hushed> {
        if self.is_idle_within(Duration::ZERO) {
            return Ok(Hushed::NoneRan);
        }
        replace_derived(&self.hush_file(), fastrand::u64(..).to_string())?;
        Ok(if self.is_idle_within(PARTING_TIME) { Hushed::Ended } else { Hushed::StillEnding })
    }

    /// Returns whether no request or mission is under way, after waiting for that a while.
    pub(crate) fn is_idle_within(&self, patience: Duration) -> bool {
        !matches!(lock(&self.under_way_file(), File::try_lock, patience), Ok(None))
    }

    fn hush_file(&self) -> PathBuf {
        self.assistant_folder().join("hush")
    }

    fn under_way_file(&self) -> PathBuf {
        self.assistant_folder().join("under-way")
    }
}
