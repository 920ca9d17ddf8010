//! A copy of a worktree's index, so that a crash leaves no lock and no half of a change.
//!
//! Git compares times in whole seconds, so in every command it reads each file again that was checked out in the
//! index's last second. With the exact times, only those that were touched since need that.

use std::fs::{File, Metadata};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use jarvis_sys::git::Git;
use tempfile::TempPath;

use super::worktree::in_tree;
use super::{Outcome, Repository, items, joined};

const TICK: Duration = Duration::from_secs(2);

pub struct Index {
    git: Git,
    top: PathBuf,
    original: PathBuf,
    copy: TempPath,
}

impl Index {
    pub fn copy(repository: &Repository, top: &Path, original: PathBuf) -> Outcome<Self> {
        let copy = tempfile::Builder::new()
            .prefix("index-")
            .tempfile_in(original.with_file_name(""))?
            .into_temp_path();
        fs_err::copy(&original, &copy)?;
        let git = in_tree(&repository.git, top, &copy).with("GIT_ATTR_SOURCE", &repository.base);
        Ok(Self { git, top: top.into(), original, copy })
    }

    /// Makes git look at each file that may have changed unseen. It must come before any comparison with the files.
    pub fn distrusting_touched(self) -> Outcome<Self> {
        let (written, listed) = (
            fs_err::metadata(&self.original)?.modified()?,
            self.git()?.bytes(&["ls-files", "-z", "--stage"], b"")?,
        );
        let is_touched = |entry: &&[u8]| {
            let file = self.top.join(jarvis_sys::path::of_bytes(
                entry.splitn(2, |&byte| byte == b'\t').nth(1).unwrap_or_default(),
            ));
            // A later change shows in the seconds too.
            file.symlink_metadata().is_ok_and(|own| {
                !own.is_dir() && changed_at(&own).is_none_or(|time| (written..written + TICK).contains(&time))
            })
        };
        let entries = Vec::from_iter(items(&listed));
        let touched = joined(
            jarvis_sys::parallel::map(&entries, |entry| is_touched(entry).then_some(*entry))
                .into_iter()
                .flatten(),
        );
        if !touched.is_empty() {
            // An entry that is set anew has no times.
            self.git()?.bytes(&["update-index", "-z", "--index-info"], &touched)?;
        }
        Ok(self)
    }

    /// Returns git, for one command that takes the entries' times at their word.
    pub fn git(&self) -> Outcome<&Git> {
        File::options().write(true).open(&self.copy)?.set_modified(SystemTime::now() + TICK)?;
        Ok(&self.git)
    }

    /// Puts it in the place of the original. The last command must have written it, which gives it a true time.
    pub fn adopt(self) -> Outcome<()> {
        Ok(self.copy.persist(&self.original).map_err(|failure| failure.error)?)
    }
}

fn changed_at(file: &Metadata) -> Option<SystemTime> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        Some(
            SystemTime::UNIX_EPOCH
                + Duration::new(file.ctime().try_into().ok()?, file.ctime_nsec().try_into().ok()?),
        )
    }
    #[cfg(not(unix))]
    file.modified().ok()
}
