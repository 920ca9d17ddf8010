//! A ticket's folder in the state: its parcel, what its job printed, and the lock that is its heartbeat.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::time::SystemTime;

use jarvis_sys::fs::{read_text, replace};
use jarvis_sys::lock::{claim, is_claimed};
use jarvis_sys::process::warden;

use crate::Launch;

const SECRET_WORDS: [&str; 7] = ["TOKEN", "KEY", "SECRET", "PASS", "AUTH", "CREDENTIAL", "COOKIE"];
const MAX_LAUNCH_BYTES: u64 = 4 << 20;

#[derive(Clone, Debug)]
pub struct Folder(pub(crate) PathBuf);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Output,
    Errors,
}

impl Stream {
    pub const BOTH: [Self; 2] = [Self::Output, Self::Errors];
}

impl Folder {
    /// Returns whether a steward is alive for it.
    pub fn is_kept(&self) -> bool {
        is_claimed(&self.0.join("steward"))
    }

    /// Returns what the job printed, from `offset` on.
    pub fn read(&self, stream: Stream, offset: u64) -> Box<dyn Read> {
        let open = || {
            let mut file = File::open(self.log(stream))?;
            file.seek(SeekFrom::Start(offset)).map(|_| file)
        };
        open().map_or_else(|_| Box::new(io::empty()) as Box<dyn Read>, |file| Box::new(file))
    }

    pub fn length(&self, stream: Stream) -> u64 {
        self.log(stream).metadata().map_or(0, |metadata| metadata.len())
    }

    pub(crate) fn last_printed(&self) -> Option<SystemTime> {
        Stream::BOTH.iter().filter_map(|stream| self.log(*stream).metadata().ok()?.modified().ok()).max()
    }

    pub(crate) fn claim(&self) -> io::Result<Option<File>> {
        claim(&self.0.join("steward"))
    }

    pub(crate) fn ask_to_cancel(&self) -> io::Result<()> {
        replace(&self.0.join("cancel"), "")
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        self.0.join("cancel").exists()
    }

    pub(crate) fn log(&self, stream: Stream) -> PathBuf {
        self.0.join(if stream == Stream::Output { warden::OUTPUT } else { warden::ERRORS })
    }

    pub(crate) fn parcel(&self) -> PathBuf {
        self.0.join("parcel.tar")
    }

    pub(crate) fn launch(&self) -> io::Result<Launch> {
        Ok(serde_json::from_str(&read_text(&self.launch_file(), MAX_LAUNCH_BYTES)?)?)
    }

    pub(crate) fn set_launch(&self, launch: &Launch) -> io::Result<()> {
        replace(&self.launch_file(), serde_json::to_vec(launch)?)
    }

    /// Returns the submitter's variables, and the names of those that were not stored.
    pub(crate) fn variables(&self) -> (BTreeMap<String, String>, Vec<String>) {
        let text = read_text(&self.variables_file(), MAX_LAUNCH_BYTES).unwrap_or_default();
        serde_json::from_str(&text).unwrap_or_default()
    }

    pub(crate) fn set_variables(&self, variables: &BTreeMap<String, String>) -> io::Result<()> {
        let may_be_secret = |(name, value): &(&String, &String)| {
            SECRET_WORDS.iter().any(|word| name.to_uppercase().contains(word))
                || jarvis_model::redact(value) != **value
        };
        let (withheld, kept): (BTreeMap<_, _>, _) = variables.iter().partition(may_be_secret);
        replace(&self.variables_file(), serde_json::to_vec(&(kept, Vec::from_iter(withheld.into_keys())))?)
    }

    /// Removes what only an open ticket needs.
    pub(crate) fn tidy(&self) {
        warden::forget_job(&self.0);
        for file in [self.parcel(), self.launch_file(), self.variables_file()] {
            let _ = std::fs::remove_file(file);
        }
    }

    fn variables_file(&self) -> PathBuf {
        self.0.join("variables.json")
    }

    fn launch_file(&self) -> PathBuf {
        self.0.join("launch.json")
    }
}
