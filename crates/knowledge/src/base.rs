//! Where the base's files are.

use std::path::{Path, PathBuf};

use jarvis_model::Problem;
use jarvis_sys::fs::{open_locked, optional, read_text};
use jarvis_sys::last_good::LastGood;

use crate::{KnowledgeError, MAX_FILE_BYTES};

/// The folder that holds all that Jarvis knows. It need not exist yet.
#[derive(Clone, Debug)]
pub struct Base {
    root: PathBuf,
    home: PathBuf,
}

/// What is at a base's place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Base,
    /// Nothing, or only the state that a hook leaves.
    Empty,
    /// Someone else's files.
    Foreign,
}

impl Base {
    /// `home` is the user's home folder, which `~` in the base's files stands for.
    pub fn new(root: &Path, home: &Path) -> Self {
        Self { root: jarvis_sys::path::real(root), home: home.into() }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn home(&self) -> &Path {
        &self.home
    }

    pub fn state(&self) -> PathBuf {
        self.root.join("state")
    }

    pub fn last_good(&self) -> LastGood {
        LastGood { folder: self.state().join("last-good") }
    }

    pub fn settings_file(&self) -> PathBuf {
        self.root.join("config").join("jarvis.toml")
    }

    pub(crate) fn local_file(&self) -> PathBuf {
        self.root.join("config").join("local.toml")
    }

    pub fn presence(&self) -> Presence {
        if self.settings_file().exists() {
            return Presence::Base;
        }
        let is_litter =
            |entry: &std::fs::DirEntry| entry.file_name() == "state" || entry.file_name() == ".DS_Store";
        match optional(std::fs::read_dir(&self.root)) {
            Ok(None) if !self.root.exists() => Presence::Empty,
            Ok(Some(entries)) => {
                if entries.flatten().all(|entry| is_litter(&entry)) {
                    Presence::Empty
                } else {
                    Presence::Foreign
                }
            }
            Ok(None) | Err(_) => Presence::Foreign,
        }
    }

    /// Waits until no other Jarvis is changing the base, and keeps them out until the result is dropped.
    pub fn lock(&self) -> Result<impl Drop + use<>, KnowledgeError> {
        Ok(Box::new(open_locked(&self.state().join("base.lock"))?))
    }
}

/// Returns the text of a file that people edit, or `None` if there is no such file.
pub(crate) fn read_optional(file: &Path) -> Result<Option<String>, Problem> {
    optional(read_text(file, MAX_FILE_BYTES)).map_err(|error| {
        let cure = match error.kind() {
            std::io::ErrorKind::InvalidData => "save it as UTF-8",
            std::io::ErrorKind::FileTooLarge => "split it into smaller files",
            _ => "make it a file that you can read, or remove it",
        };
        Problem::error("unreadable", file, 1, format!("cannot read this file: {error}"), cure)
    })
}

/// Does the same for a file that has been seen to be there.
pub(crate) fn read_listed(file: &Path) -> Result<String, Problem> {
    read_optional(file)?
        .ok_or_else(|| Problem::error("unreadable", file, 1, "this link leads nowhere", "mend or remove it"))
}

/// Returns a file's exact text, byte-order mark included, for an edit that keeps the rest as it is.
pub(crate) fn read_for_edit(file: &Path) -> Result<Option<String>, Problem> {
    optional(std::fs::read_to_string(file)).map_err(|error| {
        Problem::error("unreadable", file, 1, format!("cannot edit this file: {error}"), "save it as UTF-8")
    })
}
