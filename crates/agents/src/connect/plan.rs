//! A change to a connection that has been worked out and not yet made.

use std::path::{Path, PathBuf};

use jarvis_model::Agent;
use jarvis_sys::fs;
use jarvis_sys::path::real;

use super::{Level, Origin, Records, Site, failure_at, read};
use crate::edit::json::Json;
use crate::{ConnectError, HookCommand};

/// What connecting or disconnecting will do. With no edits and no steps there is nothing to do.
#[derive(Clone, Debug)]
pub struct Plan {
    pub edits: Vec<FileEdit>,
    /// What the user consents to beyond the hooks themselves, in words.
    pub steps: Vec<String>,
    /// What the plan cannot do, and how the user can. Applying it returns these too.
    pub notes: Vec<String>,
    pub(super) agent: Agent,
    pub(super) level: Level,
    /// The hook to connect, or `None` to disconnect.
    pub(super) hook: Option<HookCommand>,
    pub(super) settings_file: PathBuf,
    kept: Vec<Origin>,
    dropped: Vec<PathBuf>,
    /// For each deleted file, the folder below which empty folders go too.
    limits: Vec<(PathBuf, PathBuf)>,
}

/// One file's text before and after. `None` is no file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileEdit {
    pub path: PathBuf,
    pub before: Option<String>,
    pub after: Option<String>,
}

impl Plan {
    pub(super) fn new(agent: Agent, level: &Level, hook: Option<&HookCommand>, site: &Site) -> Self {
        Self {
            edits: Vec::new(),
            steps: Vec::new(),
            notes: Vec::new(),
            agent,
            level: level.clone(),
            hook: hook.cloned(),
            settings_file: site.file.clone(),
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
        if let Some(origin) = self.kept.iter_mut().find(|origin| origin.path == self.settings_file) {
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
        edits.sort_by_key(|edit| edit.path != self.settings_file);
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
        if self.hook.is_some() {
            saved?;
        }
        for FileEdit { path, after, .. } in &self.edits {
            let done = match after {
                Some(text) => fs::replace(path, text),
                None => std::fs::remove_file(real(path)),
            };
            done.map_err(failure_at(path))?;
        }
        for (path, limit) in &self.limits {
            fs::remove_empty_folders(path.parent().unwrap_or(limit), limit);
        }
        self.dropped.iter().for_each(|path| records.delete(path));
        Ok(())
    }

    fn delete(&mut self, path: &Path, before: String, limit: &Path) {
        self.edit(path, Some(before), None);
        self.limits.push((path.into(), limit.into()));
    }

    fn edit(&mut self, path: &Path, before: Option<String>, after: Option<String>) {
        if before != after {
            self.edits.push(FileEdit { path: path.into(), before, after });
        }
    }
}
