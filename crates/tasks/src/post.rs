//! What an attempt's hook and its `run` tool are told, and how they tell each other and the worker.
//!
//! The three are separate processes, and share the attempt's folder.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jarvis_model::{Agent, Backend, Confinement, Digest, TaskRules};
use jarvis_sys::fs::{create_private_folder, read_text, remove_tree, replace_derived};
use jarvis_sys::path::real;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Desk, Ending, Purpose};
use jarvis_sys::lock::lock;

const MAX_FILE_BYTES: u64 = 1 << 20;
/// Less than an agent waits for a hook.
const FILE_TOOL_PATIENCE: Duration = Duration::from_secs(20);
/// No hook reports the end of a file tool that the agent itself refused.
const FILE_TOOL_TIME: Duration = Duration::from_secs(10);

/// The orders of one attempt.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Post {
    pub task: i64,
    pub agent: Agent,
    pub purpose: Purpose,
    pub folder: PathBuf,
    pub places: Vec<Place>,
    pub backend: Backend,
    pub rules: TaskRules,
    pub started_at: Timestamp,
    /// What earlier attempts have used of the limit on cost.
    pub usd_before: f64,
    /// The name and the limits of its role.
    #[serde(default)]
    pub role: Option<(String, Confinement)>,
}

/// One repository, as the user has it and as the task has it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Place {
    pub checkout: PathBuf,
    pub worktree: PathBuf,
    /// The project's folder, from the top of either.
    pub start: PathBuf,
}

impl Post {
    pub fn session(&self) -> String {
        crate::task::session_of(self.task)
    }
}

impl Place {
    /// Returns a folder of the worktree, unless it is gone or a command has made it lead elsewhere.
    pub fn inside(&self, relative: &Path) -> Option<PathBuf> {
        Some(real(&self.worktree.join(relative)))
            .filter(|folder| folder.starts_with(&self.worktree) && folder.is_dir())
    }
}

impl Desk {
    /// Clears the attempt's folder, and puts up new orders.
    pub fn put_up(&self, post: &Post) -> io::Result<()> {
        self.clear()?;
        ["told", "busy"].into_iter().try_for_each(|name| create_private_folder(&self.file(name)))?;
        replace_derived(&self.file("post.json"), serde_json::to_vec(post)?)
    }

    pub fn clear(&self) -> io::Result<()> {
        remove_tree(&self.attempt_folder())
    }

    pub fn post(&self) -> io::Result<Post> {
        Ok(serde_json::from_str(&read_text(&self.file("post.json"), MAX_FILE_BYTES)?)?)
    }

    /// Tells the worker to end the attempt. The first word stands.
    pub fn call_off(&self, ending: &Ending) {
        if self.called_off().is_none() {
            let _ = serde_json::to_vec(ending).map(|json| replace_derived(&self.file("ending.json"), json));
        }
    }

    pub fn called_off(&self) -> Option<Ending> {
        serde_json::from_str(&read_text(&self.file("ending.json"), MAX_FILE_BYTES).ok()?).ok()
    }

    /// Notes that the hook has run, and where the agent keeps its log.
    pub fn check_in(&self, transcript: Option<&Path>) {
        let known = self.transcript();
        if known.is_none() || transcript.is_some_and(|path| known.as_deref() != Some(path)) {
            let _ = replace_derived(
                &self.file("transcript"),
                transcript.unwrap_or(Path::new("")).to_string_lossy().as_bytes(),
            );
        }
    }

    /// Returns the agent's log, once the hook has run.
    pub fn transcript(&self) -> Option<PathBuf> {
        read_text(&self.file("transcript"), MAX_FILE_BYTES).ok().map(PathBuf::from)
    }

    /// Returns true the first time that it is asked about a text in this attempt.
    pub fn is_news(&self, text: &str) -> bool {
        File::create_new(self.file("told").join(Digest::of([text]).short())).is_ok()
    }

    /// Keeps commands out while a file tool is judged, since one could turn its path into a link.
    pub fn hold_files(&self) -> io::Result<Option<File>> {
        lock(&self.file("files.lock"), File::try_lock_shared, FILE_TOOL_PATIENCE)
    }

    /// Notes that a file tool which has passed is at work, or no longer is.
    pub fn mark_file_tool(&self, call: &str, is_busy: bool) -> io::Result<()> {
        let mark = self.file("busy").join(Digest::of([call]).short());
        if is_busy { File::create(mark).map(drop) } else { fs_err::remove_file(mark) }
    }

    /// Waits until no other command and no file tool is at work, and keeps them out.
    pub fn hold_for_command(&self) -> io::Result<Option<File>> {
        let held = lock(&self.file("files.lock"), File::try_lock, Duration::MAX)?;
        let is_recent = |mark: fs_err::DirEntry| {
            let age = mark.metadata().and_then(|metadata| metadata.modified()).map(|time| time.elapsed());
            matches!(age, Ok(Ok(age)) if age < FILE_TOOL_TIME)
        };
        while fs_err::read_dir(self.file("busy"))?.flatten().any(is_recent) {
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok(held)
    }

    fn file(&self, name: &str) -> PathBuf {
        self.attempt_folder().join(name)
    }
}
