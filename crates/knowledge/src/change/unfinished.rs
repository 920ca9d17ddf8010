//! The mark that a change is under way, by which the next one cleans up after a crash.

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use jarvis_sys::fs::{SIBLING_PREFIX, optional, replace_derived};

use crate::Base;

/// How long a git that has outlived its Jarvis gets to finish.
const PATIENCE: Duration = Duration::from_secs(1);
/// A lock that is younger than the mark by more than this is someone else's.
const LONGEST_CHANGE: Duration = Duration::from_secs(60);

pub(super) struct Unfinished {
    mark: PathBuf,
    /// The files that the change writes, from the base's top.
    pub paths: Vec<String>,
}

impl Unfinished {
    pub fn begin(base: &Base, paths: &[String]) -> io::Result<Self> {
        jarvis_sys::fs::create_private_folder(&base.state())?;
        replace_derived(&mark(base), paths.join("\0"))?;
        Ok(Self { mark: mark(base), paths: paths.into() })
    }

    pub fn end(self) -> io::Result<()> {
        optional(fs_err::remove_file(self.mark)).map(drop)
    }

    /// Returns the change that a crash cut short, without the locks and half-written files that it left.
    pub fn find(base: &Base, git_folder: &Path) -> io::Result<Option<Self>> {
        let Some(text) = optional(fs_err::read_to_string(mark(base)))? else { return Ok(None) };
        let paths: Vec<String> = text.split_terminator('\0').map(String::from).collect();
        let latest = mark(base).metadata()?.modified()? + LONGEST_CHANGE;
        let head = std::fs::read_to_string(git_folder.join("HEAD")).unwrap_or_default();
        let names = ["index", "HEAD", head.trim().trim_start_matches("ref: ")];
        let started = Instant::now();
        for lock in names.map(|name| git_folder.join(format!("{name}.lock"))) {
            while lock.exists() && started.elapsed() < PATIENCE {
                std::thread::sleep(PATIENCE / 100);
            }
            if lock.metadata().and_then(|metadata| metadata.modified()).is_ok_and(|time| time <= latest) {
                optional(fs_err::remove_file(lock))?;
            }
        }
        let mut folders: Vec<_> =
            paths.iter().filter_map(|path| Some(base.root().join(path).parent()?.to_owned())).collect();
        folders.dedup();
        for entry in folders.iter().flat_map(std::fs::read_dir).flatten().flatten() {
            if entry.file_name().to_string_lossy().starts_with(SIBLING_PREFIX) {
                optional(fs_err::remove_file(entry.path()))?;
            }
        }
        Ok(Some(Self { mark: mark(base), paths }))
    }
}

fn mark(base: &Base) -> PathBuf {
    base.state().join("unfinished-change")
}
