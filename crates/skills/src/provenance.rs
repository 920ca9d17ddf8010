//! Where a skill in the base came from, if its owner did not write it there.

use std::path::Path;

use jarvis_knowledge::MAX_FILE_BYTES;
use jarvis_sys::fs::{optional, read_text};
use serde::{Deserialize, Serialize};

/// The content of a hidden file in the skill's folder.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Provenance {
    pub from: String,
    /// Of its files as they came.
    pub digest: String,
    /// Whether it came from the owner's own files, so that its checks need no trust.
    pub own: bool,
}

impl Provenance {
    pub const FILE: &str = ".origin.json";

    /// Returns whether some file system would take a path for this record, which no skill may bring with it.
    pub(crate) fn is_at(path: &str) -> bool {
        path.to_lowercase().starts_with(Self::FILE)
    }

    /// A record that cannot be read counts as a stranger's.
    pub fn of(folder: &Path) -> Option<Self> {
        let text = optional(read_text(&folder.join(Self::FILE), MAX_FILE_BYTES)).transpose()?;
        Some(text.ok().and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default())
    }

    pub fn text(&self) -> String {
        serde_json::to_string_pretty(self).unwrap_or_default() + "\n"
    }
}
