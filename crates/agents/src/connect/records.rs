//! What a file was like before Jarvis changed it. A record holds none of the file's settings.

use std::path::{Path, PathBuf};

use jarvis_model::{Agent, Digest};
use jarvis_sys::fs;
use serde::{Deserialize, Serialize};

use super::failure_at;
use crate::ConnectError;
use crate::edit::json::{Empties, is_blank};

/// A folder with one record for each changed file.
pub struct Records<'a>(&'a Path);

/// The record of one file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub path: PathBuf,
    /// If Jarvis created the file: the nearest folder above it that was already there.
    pub created_below: Option<PathBuf>,
    /// The file's text, if it was only white space.
    pub blank: Option<String>,
    pub empty: Empties,
    /// The hashes or folders that Jarvis had trusted.
    pub trusted: Vec<String>,
    pub project: Option<(Agent, PathBuf)>,
}

impl Origin {
    /// Describes a file that Jarvis is about to change for the first time.
    pub fn observed(path: &Path, text: Option<&str>) -> Self {
        let existing_folder = || path.ancestors().skip(1).find(|folder| folder.exists()).map(PathBuf::from);
        Self {
            path: path.into(),
            created_below: text.is_none().then(existing_folder).flatten(),
            blank: text.filter(|text| is_blank(text)).map(String::from),
            empty: Empties::new(),
            trusted: Vec::new(),
            project: None,
        }
    }

    /// Stands in for a lost record. A plain file with nothing but Jarvis's entries is taken to be its own.
    pub fn guessed(path: &Path, checkout: Option<&Path>) -> Self {
        let created_below = checkout.or(path.parent()).filter(|_| !path.is_symlink()).map(PathBuf::from);
        Self { created_below, ..Self::observed(path, None) }
    }
}

impl<'a> Records<'a> {
    pub fn new(folder: &'a Path) -> Self {
        Self(folder)
    }

    pub fn origin(&self, path: &Path) -> Option<Origin> {
        load(&self.file_for(path))
    }

    /// Returns the record for a line-based file, which several connections may share.
    pub fn origin_of_text(&self, path: &Path, text: Option<&str>) -> Origin {
        let earlier = self.origin(path).filter(|_| text.is_some_and(|text| !text.is_empty()));
        earlier.unwrap_or_else(|| Origin::observed(path, text))
    }

    pub fn all(&self) -> impl Iterator<Item = Origin> {
        std::fs::read_dir(self.0).into_iter().flatten().flatten().filter_map(|entry| load(&entry.path()))
    }

    pub fn save(&self, origin: &Origin) -> Result<(), ConnectError> {
        let file = self.file_for(&origin.path);
        let json = serde_json::to_vec_pretty(origin).map_err(std::io::Error::from);
        json.and_then(|json| fs::replace(&file, json)).map_err(failure_at(&file))
    }

    /// Removes a record if it can. One that stays is replaced by the next connection.
    pub fn delete(&self, path: &Path) {
        let _ = std::fs::remove_file(self.file_for(path));
    }

    /// Keeps other Jarvis processes from changing a connection until the result is dropped.
    pub fn lock(&self) -> Result<fs_err::File, ConnectError> {
        fs::open_locked(&self.0.join("lock")).map_err(failure_at(self.0))
    }

    fn file_for(&self, path: &Path) -> PathBuf {
        self.0.join(format!("{}.json", Digest::of([path.as_os_str().as_encoded_bytes()]).short()))
    }
}

fn load(file: &Path) -> Option<Origin> {
    serde_json::from_slice(&std::fs::read(file).ok()?).ok()
}
