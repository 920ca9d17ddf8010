//! The files that an agent sees: this machine's, or those of a preview.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use jarvis_model::Agent;
use jarvis_sys::git::Checkout;
use jarvis_sys::path::real;
use serde_json::Value;

use super::{InstructionFile, Instructions, LossKind, Preview, Reason};
use crate::Machine;
use crate::edit::json::{Json, Syntax};

/// A larger file still counts in full, but only this much of its text is known.
const MAX_TEXT_BYTES: u64 = 4 << 20;
/// Limits on the search of one rules or skills folder.
const MAX_ENTRIES: usize = 4096;
const MAX_DEPTH: usize = 8;

#[derive(Clone, Copy)]
pub enum Disk<'a> {
    Machine(&'a Machine),
    Preview(&'a Preview),
}

impl<'a> Disk<'a> {
    pub fn machine(self) -> Option<&'a Machine> {
        match self {
            Self::Machine(machine) => Some(machine),
            Self::Preview(_) => None,
        }
    }

    pub fn user_folder(self, agent: Agent) -> Option<PathBuf> {
        self.machine().map(|machine| machine.folder(agent))
    }

    /// Returns the top of the repository that holds `folder`, or else `folder`.
    pub fn top(self, folder: &Path) -> PathBuf {
        match self {
            Self::Machine(_) => Checkout::holding(folder).map_or_else(|| folder.into(), |found| found.root),
            Self::Preview(preview) => preview.root.clone(),
        }
    }

    /// Returns the size of a regular file.
    pub fn size(self, path: &Path) -> Option<usize> {
        if let Self::Preview(preview) = self {
            let target = real(path);
            if !path.starts_with(&preview.root) || !target.starts_with(&preview.root) {
                return None;
            }
            if let Some(edit) = preview.edits.get(&target) {
                return edit.as_ref().map(String::len);
            }
        }
        path.metadata().ok().filter(std::fs::Metadata::is_file).map(|metadata| metadata.len() as usize)
    }

    pub fn text(self, path: &Path) -> Option<String> {
        self.size(path).and_then(|_| self.read(path).ok())
    }

    /// Returns a settings file, or null.
    pub fn json(self, path: &Path, syntax: Syntax) -> Value {
        let parsed = self.text(path).and_then(|text| Json::parse(path, Some(&text), syntax).ok());
        parsed.map_or(Value::Null, |json| json.value().clone())
    }

    /// Returns a file that holds some text. One that is there and cannot be read is noted in `loaded`.
    pub fn open(self, path: &Path, reason: Reason, loaded: &mut Instructions) -> Option<InstructionFile> {
        let Some(bytes) = self.size(path) else {
            if path.is_symlink() && !path.exists() {
                loaded.lose(LossKind::Unreadable, path, None, 0, "this link leads nowhere".into());
            }
            return None;
        };
        match self.read(path) {
            Ok(text) if text.trim().is_empty() => None,
            Ok(text) => Some(InstructionFile { path: path.into(), real: real(path), text, bytes, reason }),
            Err(error) => {
                loaded.lose(LossKind::Unreadable, path, None, bytes, format!("it cannot be read: {error}"));
                None
            }
        }
    }

    fn read(self, path: &Path) -> io::Result<String> {
        if let Self::Preview(preview) = self
            && let Some(Some(text)) = preview.edits.get(&real(path))
        {
            return Ok(text.clone());
        }
        let mut bytes = Vec::new();
        std::fs::File::open(path)?.take(MAX_TEXT_BYTES).read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}

/// Returns what a folder holds, in order of name.
pub fn children(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.take(MAX_ENTRIES).map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// Returns the files in and below a folder, entering each folder once.
pub fn files_below(folder: &Path) -> Vec<PathBuf> {
    let (mut pending, mut entered, mut files) = (vec![(folder.to_path_buf(), 0)], Vec::new(), Vec::new());
    while let Some((path, depth)) = pending.pop()
        && files.len() + entered.len() < MAX_ENTRIES
    {
        if !path.is_dir() {
            files.extend((depth > 0).then_some(path));
        } else if depth < MAX_DEPTH && !entered.contains(&real(&path)) {
            entered.push(real(&path));
            pending.extend(children(&path).into_iter().rev().map(|child| (child, depth + 1)));
        }
    }
    files
}
