//! A change to a connection that has been worked out and not yet made.

use std::path::{Path, PathBuf};

use jarvis_model::Agent;
use jarvis_sys::fs;
use jarvis_sys::path::real;

use super::{Level, Origin, Records, failure_at, read};
use crate::edit::json::Json;
use crate::{ConnectError, HookCommand, Subagent};

/// What connecting, disconnecting or defining sub-agents will do. With no edits and no steps there is nothing to do.
#[derive(Clone, Debug)]
pub struct Plan {
    pub edits: Vec<FileEdit>,
    /// What the user consents to beyond the hooks themselves, in words.
    pub steps: Vec<String>,
    /// What the plan cannot do, and how the user can. Applying it returns these too.
    pub notes: Vec<String>,
    pub(super) agent: Agent,
    pub(super) level: Level,
    pub(super) purpose: Purpose,
    /// The file of hooks, or the folder of sub-agents. No other plan has a reason to change it.
    pub(super) subject: PathBuf,
    kept: Vec<Origin>,
    dropped: Vec<PathBuf>,
    /// For each deleted file, the folder below which empty folders go too.
    limits: Vec<(PathBuf, PathBuf)>,
}

#[derive(Clone, Debug)]
pub(super) enum Purpose {
    Connect(HookCommand),
    Disconnect,
    Define(Vec<Subagent>),
}

impl Purpose {
    /// Returns whether it only takes Jarvis's traces away.
    pub fn is_undoing(&self) -> bool {
        match self {
            Self::Connect(_) => false,
            Self::Disconnect => true,
            Self::Define(subagents) => subagents.is_empty(),
        }
    }
}

/// One file's text before and after. `None` is no file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileEdit {
    pub path: PathBuf,
    pub before: Option<String>,
    pub after: Option<String>,
}

impl Plan {
    pub(super) fn new(agent: Agent, level: &Level, purpose: Purpose, subject: &Path) -> Self {
        Self {
            edits: Vec::new(),
            steps: Vec::new(),
            notes: Vec::new(),
            agent,
            level: level.clone(),
            purpose,
            subject: subject.into(),
            kept: Vec::new(),
            dropped: Vec::new(),
            limits: Vec::new(),
        }
    }

    /// Plans to put something into a file, and to keep the record that undoing it needs.
    pub(crate) fn write(&mut self, origin: Origin, before: Option<String>, after: String) {
        self.edit(&origin.path, before, Some(after));
        self.kept.push(origin);
    }

    /// Plans to keep the hashes of trusted hooks with the record of their file.
    pub(crate) fn remember_trust(&mut self, hashes: Vec<String>) {
        if let Some(origin) = self.kept.iter_mut().find(|origin| origin.path == self.subject) {
            origin.trusted = hashes;
        }
    }

    /// Plans to leave a JSON file as `after`, or as it first was if nothing remains in it.
    pub(crate) fn restore_json(&mut self, origin: Origin, before: String, after: &Json) {
        match (after.is_bare(), &origin.created_below, &origin.blank) {
            (true, Some(limit), _) => self.delete(&origin.path, before, limit),
            (true, None, Some(blank)) => self.edit(&origin.path, Some(before), Some(blank.clone())),
            _ => self.edit(&origin.path, Some(before), Some(after.text().into())),
        }
        if origin.trusted.is_empty() { self.drop_record(&origin.path) } else { self.kept.push(origin) }
    }

    /// Plans to leave a line-based file as `after`, or to delete it if Jarvis made it and nothing remains.
    pub(crate) fn restore_text(&mut self, origin: Origin, before: String, after: String) {
        match origin.created_below.filter(|_| after.is_empty()) {
            Some(limit) => {
                self.delete(&origin.path, before, &limit);
                self.drop_record(&origin.path);
            }
            None => self.edit(&origin.path, Some(before), Some(after)),
        }
    }

    pub(super) fn drop_record(&mut self, path: &Path) {
        self.dropped.push(path.into());
    }

    /// Returns a file that is no longer as the plan found it.
    pub(super) fn stale_file(&self) -> Result<Option<PathBuf>, ConnectError> {
        let mut edits: Vec<_> = self.edits.iter().collect();
        // The settings come first, since a change there is the one that ends the plan.
        edits.sort_by_key(|edit| !edit.path.starts_with(&self.subject));
        for edit in edits {
            if read(&edit.path)? != edit.before {
                return Ok(Some(edit.path.clone()));
            }
        }
        Ok(None)
    }

    /// Makes the edits. Records are saved first and dropped last, so an interrupted run can still be undone.
    pub(super) fn carry_out(&self, records: &Records) -> Result<(), ConnectError> {
        let mut changed =
            self.kept.iter().filter(|origin| records.origin(&origin.path).as_ref() != Some(origin));
        let saved = changed.try_for_each(|origin| records.save(origin));
        if !self.purpose.is_undoing() {
            saved?;
        }
        for edit in &self.edits {
            let FileEdit { path, after, .. } = edit;
            let done = match after {
                Some(text) => fs::replace(path, text),
                None => std::fs::remove_file(real(path)),
            };
            done.map_err(failure_at(path))?;
            // Claude Code will keep the user's account in that file.
            #[cfg(unix)]
            if edit.before.is_none() && path.ends_with(super::server::CLAUDE_FILE) {
                let private = std::os::unix::fs::PermissionsExt::from_mode(0o600);
                std::fs::set_permissions(path, private).map_err(failure_at(path))?;
            }
        }
        // The deepest go first, since their folders may be all that is left in another's.
        let mut limits: Vec<_> = self.limits.iter().collect();
        limits.sort_by_key(|(path, _)| std::cmp::Reverse(path.components().count()));
        for (path, limit) in limits {
            fs::remove_empty_folders(path.parent().unwrap_or(limit), limit);
        }
        self.dropped.iter().for_each(|path| records.delete(path));
        Ok(())
    }

    pub(super) fn delete(&mut self, path: &Path, before: String, limit: &Path) {
        self.edit(path, Some(before), None);
        self.limits.push((path.into(), limit.into()));
    }

    pub(super) fn edit(&mut self, path: &Path, before: Option<String>, after: Option<String>) {
        if before != after {
            self.edits.push(FileEdit { path: path.into(), before, after });
        }
    }
}
