//! One destination's past briefings. Each file holds a briefing with the cursors after it, so both move as one.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use jarvis_model::Digest;
use jarvis_sys::fs;
use serde::{Deserialize, Serialize};

use crate::cursor::Cursors;
use crate::{Briefing, Gathered};

const FORMAT: u32 = 1;
const KEPT: usize = 60;
const MAX_FILE_BYTES: u64 = 256 << 20;
/// Holds the text of the notes that were not committed, each under its digest.
const NOTES: &str = "notes";
const ANNOUNCED: &str = "announced";

pub struct Archive {
    folder: PathBuf,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Record {
    format: u32,
    pub briefing: Briefing,
    pub cursors: Cursors,
}

impl Archive {
    /// `destination` is any text that tells it from the others. It is not stored, since it may hold a secret.
    pub fn new(state: &Path, destination: &str) -> Self {
        Self { folder: state.join("briefings").join(Digest::of([destination]).short()) }
    }

    /// Returns the previous briefing, with a warning for each later one that cannot be read.
    pub fn last(&self) -> Option<Briefing> {
        let (record, warnings) = self.latest();
        let mut briefing = record?.briefing;
        briefing.warnings.extend(warnings);
        Some(briefing)
    }

    pub(crate) fn latest(&self) -> (Option<Record>, Vec<String>) {
        let mut warnings = Vec::new();
        for file in self.records().into_values().rev() {
            let parse = |text: String| Ok(serde_json::from_str::<Record>(&text)?);
            match fs::read_text(&file, MAX_FILE_BYTES).and_then(parse) {
                Ok(record) if record.format == FORMAT => return (Some(record), warnings),
                _ if warnings.is_empty() => warnings.push(format!(
                    "{} is damaged or from a newer Jarvis, so this may repeat what it told",
                    file.display()
                )),
                _ => {}
            }
        }
        (None, warnings)
    }

    /// Keeps a briefing, which moves the cursors. Of two that ran at once, the one that began later counts.
    pub fn keep(&self, gathered: Gathered) -> io::Result<()> {
        let Gathered { briefing, cursors, notes, follows } = gathered;
        fs::create_private_folder(&self.folder)?;
        for (digest, text) in &notes {
            fs::replace(&self.folder.join(NOTES).join(digest), text)?;
        }
        let wanted: BTreeSet<_> = cursors
            .vaults
            .values()
            .chain(cursors.checkboxes.values())
            .flat_map(|cursor| cursor.digests())
            .cloned()
            .collect();
        // The clock may have been set back since the previous one.
        let number = briefing.time.as_microsecond().max(follows + 1);
        let record = serde_json::to_vec(&Record { format: FORMAT, briefing, cursors })?;
        fs::replace(&self.folder.join(format!("{number}.json")), record)?;

        let records = self.records();
        let notes = std::fs::read_dir(self.folder.join(NOTES)).into_iter().flatten().flatten();
        let is_latest = records.keys().next_back() == Some(&number);
        let unwanted =
            notes.filter(|note| is_latest && !wanted.contains(&*note.file_name().to_string_lossy()));
        for file in records.into_values().rev().skip(KEPT).chain(unwanted.map(|note| note.path())) {
            let _ = std::fs::remove_file(file);
        }
        Ok(())
    }

    /// Has `send` tell of those `keys` that this destination has not been told of, and returns how many it did.
    pub fn announce<E: From<io::Error>>(
        &self,
        keys: &[String],
        send: impl FnOnce(&[&String]) -> Result<(), E>,
    ) -> Result<usize, E> {
        if keys.is_empty() {
            return Ok(0);
        }
        let _only_sender = fs::open_locked(&self.folder.join("lock"))?;
        let file = self.folder.join(ANNOUNCED);
        let told = fs::optional(fs::read_text(&file, MAX_FILE_BYTES))?.unwrap_or_default();
        let new: Vec<_> = keys.iter().filter(|key| told.lines().all(|line| line != *key)).collect();
        if !new.is_empty() {
            send(&new)?;
            fs::replace(&file, keys.join("\n"))?;
        }
        Ok(new.len())
    }

    pub(crate) fn latest_number(&self) -> i64 {
        self.records().into_keys().next_back().unwrap_or(0)
    }

    pub(crate) fn note(&self, digest: &str) -> Option<String> {
        fs::read_text(&self.folder.join(NOTES).join(digest), MAX_FILE_BYTES).ok()
    }

    fn records(&self) -> BTreeMap<i64, PathBuf> {
        let numbered =
            |file: PathBuf| Some((file.file_name()?.to_str()?.strip_suffix(".json")?.parse().ok()?, file));
        std::fs::read_dir(&self.folder)
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|entry| numbered(entry.path()))
            .collect()
    }
}
