//! The history's files. Each holds the logs of one month, so that a run rewrites little however old the history is.
//!
//! A volume is the line `jarvis usage FORMAT`, a checksum, and its records in `postcard`'s encoding.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use jarvis_sys::fs;
use jiff::Timestamp;
use xxhash_rust::xxh3::xxh3_64;

use super::{Entry, History, Record};
use crate::logs::unreadable;
use crate::parallel;

const MARK: &str = "jarvis usage ";
const FORMAT: u32 = 1;
const EXTENSION: &str = "usage";

/// The history's folder, locked for as long as this lives.
pub(super) struct Shelf {
    folder: PathBuf,
    lock: io::Result<Box<dyn Send + Sync>>,
    /// Volumes that could not be read, and so must not be written over.
    spared: BTreeSet<String>,
}

enum Fault {
    Unreadable(io::Error),
    Newer,
    Damaged,
}

impl Shelf {
    pub fn open(folder: &Path, history: &mut History) -> Self {
        let lock = fs::open_locked(&folder.join("lock")).map(|file| Box::new(file) as _);
        let mut shelf = Self { folder: folder.into(), lock, spared: BTreeSet::new() };
        let entries = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let mut files: Vec<_> = entries.filter(|file| file.extension() == Some(EXTENSION.as_ref())).collect();
        files.sort();
        let mut records = Vec::new();
        for (file, outcome) in files.iter().zip(parallel::map(&files, |file| load(file))) {
            let name = file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            match outcome {
                Ok(loaded) => records.extend(loaded.into_iter().map(|record| (name.clone(), record))),
                Err(fault) => history.warnings.push(shelf.set_aside(file, name, fault)),
            }
        }
        history.adopt(records.into_iter());
        shelf
    }

    /// Keeps a volume that cannot be used from harm, and returns the warning.
    fn set_aside(&mut self, file: &Path, name: String, fault: Fault) -> String {
        let shown = file.display();
        let warning = match fault {
            Fault::Unreadable(error) => unreadable(file, &error),
            Fault::Newer => {
                format!("{shown} was written by a newer Jarvis, and is left out; install that version")
            }
            Fault::Damaged => {
                let mut names = (1..).map(|number| file.with_extension(format!("damaged-{number}")));
                let free = names.find(|name| !name.exists()).unwrap_or_default();
                let warning = format!("{shown} is damaged, so the deleted logs that it held are left out");
                if self.lock.is_ok() && std::fs::rename(file, &free).is_ok() {
                    return format!("{warning}; it is kept as {}", free.display());
                }
                warning
            }
        };
        self.spared.insert(name);
        warning
    }

    /// Writes the volumes named, and returns warnings.
    pub fn save(&self, entries: &[Entry], volumes: &BTreeSet<String>) -> Option<String> {
        let write = |name: &String| {
            let records: Vec<_> =
                entries.iter().filter(|entry| entry.volume == *name).map(|entry| &entry.record).collect();
            fs::replace(&self.folder.join(format!("{name}.{EXTENSION}")), encode(&records)?)
        };
        let failure = match &self.lock {
            Ok(_) => &volumes.difference(&self.spared).try_for_each(write).err()?,
            Err(error) => error,
        };
        // A read-only base is a way to use Jarvis, and no fault.
        let is_meant = matches!(failure.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem);
        (!is_meant).then(|| format!("the history of usage was not saved: {failure}"))
    }
}

/// Returns the volume for a log that was last written at this time when it was first seen.
pub(super) fn name_for(milliseconds: i64) -> String {
    Timestamp::from_millisecond(milliseconds).unwrap_or_default().strftime("%Y-%m").to_string()
}

fn encode(records: &[&Record]) -> io::Result<Vec<u8>> {
    let mut bytes = format!("{MARK}{FORMAT}\n").into_bytes();
    let checksum = bytes.len()..bytes.len() + size_of::<u64>();
    bytes.resize(checksum.end, 0);
    let mut bytes = postcard::to_io(records, bytes).map_err(io::Error::other)?;
    let sum = xxh3_64(&bytes[checksum.end..]);
    bytes[checksum].copy_from_slice(&sum.to_le_bytes());
    Ok(bytes)
}

fn load(file: &Path) -> Result<Vec<Record>, Fault> {
    let bytes = std::fs::read(file).map_err(Fault::Unreadable)?;
    let parts = || {
        let (heading, rest) = bytes.split_at(memchr::memchr(b'\n', &bytes)?);
        let format: u32 = str::from_utf8(heading).ok()?.strip_prefix(MARK)?.parse().ok()?;
        Some((format, &rest[1..]))
    };
    let (format, rest) = parts().ok_or(Fault::Damaged)?;
    match rest.split_first_chunk() {
        _ if format > FORMAT => Err(Fault::Newer),
        Some((checksum, body)) if u64::from_le_bytes(*checksum) == xxh3_64(body) => {
            postcard::from_bytes(body).map_err(|_| Fault::Damaged)
        }
        _ => Err(Fault::Damaged),
    }
}
