//! Finding, reading, writing, moving and trashing the user's files. Paths are absolute and already resolved.

mod find;
#[cfg(test)]
mod tests;
mod transfer;
mod trash;

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

pub use find::{Found, find};
use jarvis_gate::Permit;
use jarvis_sys::fs::{Replacement, optional};
use schemars::JsonSchema;
use serde::Serialize;
use sha2::{Digest, Sha256};
pub use trash::{Trash, Trashed, trash};

use crate::wait::go_on;
use crate::{BodyError, Halt};

pub const MAX_READ_BYTES: usize = 1 << 20;
const MAX_WRITE_BYTES: usize = 8 << 20;
const MAX_HASHED_BYTES: u64 = 4 << 30;
const CHUNK_BYTES: usize = 64 << 10;

/// Something on the disk, as it was seen.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Entry {
    pub path: PathBuf,
    pub kind: EntryKind,
    /// Zero for anything but a file.
    pub bytes: u64,
    #[schemars(with = "Option<String>")]
    #[serde(rename = "modified_at")]
    pub modified: Option<jiff::Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum EntryKind {
    File,
    Folder,
    Link,
    /// A pipe, a socket or a device.
    Special,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Text {
    pub path: PathBuf,
    pub text: String,
    /// The size of the whole file.
    pub bytes: u64,
    #[serde(rename = "cut")]
    pub is_cut: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Fingerprint {
    pub bytes: u64,
    /// In lower-case hexadecimal.
    pub sha256: String,
}

/// What a write does about a file that is already there.
#[derive(Clone, Copy, Debug)]
pub enum Existing<'a> {
    Refuse,
    ReplaceInto(&'a Trash),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Written {
    pub path: PathBuf,
    /// Of what was read back.
    pub content: Fingerprint,
    pub replaced: Option<Trashed>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Moved {
    pub from: PathBuf,
    pub to: Entry,
}

/// Returns the start of a text file: at most `limit` bytes of it, and never more than [`MAX_READ_BYTES`].
pub fn read(path: &Path, limit: usize) -> Result<Text, BodyError> {
    let (file, size) = open_regular(path)?;
    let (limit, mut bytes) = (limit.min(MAX_READ_BYTES), Vec::new());
    file.take(limit as u64 + 1).read_to_end(&mut bytes).map_err(cannot("read", path))?;
    let is_cut = bytes.len() > limit;
    bytes.truncate(limit);
    // A cut may fall inside a character, which then takes up to three bytes with it.
    let decode = |dropped| jarvis_sys::fs::decode(&bytes[..bytes.len().saturating_sub(dropped)]).ok();
    let text = (0..if is_cut { 4 } else { 1 }).find_map(decode).filter(|text| !text.contains('\0'));
    let text = text.ok_or_else(|| {
        BodyError::failed(format!("{} is not text", path.display()), "open it with an application instead")
    })?;
    Ok(Text { path: path.into(), text, bytes: size, is_cut })
}

/// Returns the SHA-256 of a regular file.
pub fn sha256(path: &Path, halt: Halt) -> Result<Fingerprint, BodyError> {
    let (mut file, size) = open_regular(path)?;
    let (mut hasher, mut bytes, mut chunk) = (Sha256::new(), 0, vec![0; CHUNK_BYTES]);
    while size.max(bytes) <= MAX_HASHED_BYTES {
        go_on(halt)?;
        match file.read(&mut chunk) {
            Ok(0) => return Ok(Fingerprint { bytes, sha256: hexadecimal(&hasher.finalize()) }),
            Ok(count) => {
                hasher.update(&chunk[..count]);
                bytes += count as u64;
            }
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(cannot("read", path)(error)),
        }
    }
    let message = format!("{} is larger than the limit of {} GB", path.display(), MAX_HASHED_BYTES >> 30);
    Err(BodyError::failed(message, "choose a smaller file"))
}

/// Writes a file in one step, creating its folder if need be.
pub fn write(
    _permit: &Permit,
    path: &Path,
    content: &[u8],
    existing: Existing,
    halt: Halt,
) -> Result<Written, BodyError> {
    go_on(halt)?;
    if content.len() > MAX_WRITE_BYTES {
        let message = format!("the content is larger than the limit of {} MB", MAX_WRITE_BYTES >> 20);
        return Err(BodyError::failed(message, "split it over several files"));
    }
    let old = optional(path.symlink_metadata()).map_err(cannot("write", path))?;
    let trash = match (old, existing) {
        (None, _) => None,
        (Some(old), _) if !old.is_file() => return Err(not_regular(path)),
        (Some(_), Existing::Refuse) => return Err(taken(path)),
        (Some(_), Existing::ReplaceInto(trash)) => Some(trash),
    };
    let replacement = Replacement::prepare(path, content).map_err(cannot("write", path))?;
    // The trash gets a copy, so that the name is never without a file.
    let replaced = trash.map(|trash| trash.receive(path, |place| transfer::copy(path, place, halt)));
    let replaced = replaced.transpose()?;
    let finished = if replaced.is_some() { replacement.finish() } else { replacement.finish_new() };
    finished.map_err(cannot("write", path))?;
    // The effect has happened, so a stop must not keep it from being reported.
    let seen = sha256(path, &|| false)?;
    if seen.sha256 != hexadecimal(&Sha256::digest(content)) {
        let message = format!("{} was written, and then held something else", path.display());
        return Err(BodyError::failed(message, "close the program that also writes to it"));
    }
    Ok(Written { path: path.into(), content: seen, replaced })
}

/// Gives a file or a folder the full new name `to`, creating its folder if need be. Nothing is ever overwritten.
pub fn move_to(_permit: &Permit, from: &Path, to: &Path, halt: Halt) -> Result<Moved, BodyError> {
    go_on(halt)?;
    Entry::at(from)?;
    if to.symlink_metadata().is_ok() {
        return Err(taken(to));
    }
    if to.starts_with(from) {
        let message = format!("{} cannot be moved into itself", from.display());
        return Err(BodyError::failed(message, "choose a place outside it"));
    }
    to.parent().map(std::fs::create_dir_all).transpose().map_err(cannot("create the folder of", to))?;
    transfer::relocate(from, to, halt)?;
    Ok(Moved { from: from.into(), to: Entry::at(to)? })
}

impl Entry {
    /// Looks at a path without following a link at its end.
    pub fn at(path: &Path) -> Result<Self, BodyError> {
        let metadata = path.symlink_metadata().map_err(cannot("find", path))?;
        let (kind, bytes) = match metadata.file_type() {
            kind if kind.is_file() => (EntryKind::File, metadata.len()),
            kind if kind.is_dir() => (EntryKind::Folder, 0),
            kind if kind.is_symlink() => (EntryKind::Link, 0),
            _ => (EntryKind::Special, 0),
        };
        let modified = metadata.modified().ok().and_then(|time| time.try_into().ok());
        Ok(Self { path: path.into(), kind, bytes, modified })
    }
}

/// Returns a regular file and its size.
fn open_regular(path: &Path) -> Result<(File, u64), BodyError> {
    // Opening a device can itself have an effect.
    if Entry::at(path)?.kind != EntryKind::File {
        return Err(not_regular(path));
    }
    let mut options = File::options();
    // A pipe or a link may have taken the file's place since.
    #[cfg(unix)]
    {
        use rustix::fs::OFlags;
        let flags = (OFlags::NONBLOCK | OFlags::NOFOLLOW).bits().cast_signed();
        std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, flags);
    }
    let file = options.read(true).open(path).map_err(cannot("read", path))?;
    let metadata = file.metadata().map_err(cannot("read", path))?;
    if metadata.is_file() { Ok((file, metadata.len())) } else { Err(not_regular(path)) }
}

fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn cannot(verb: &str, path: &Path) -> impl Fn(io::Error) -> BodyError {
    move |error| {
        let cure = match error.kind() {
            ErrorKind::NotFound | ErrorKind::NotADirectory => "check the name, or search for it",
            ErrorKind::AlreadyExists => "choose another name",
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded => "make room on the disk",
            _ => "check the permissions of the file and its folder",
        };
        BodyError::failed(format!("cannot {verb} {}: {error}", path.display()), cure)
    }
}

fn not_regular(path: &Path) -> BodyError {
    let message = format!("{} is not a regular file", path.display());
    BodyError::failed(message, "name a file, not a folder, link, pipe or device")
}

fn taken(path: &Path) -> BodyError {
    let message = format!("{} already exists", path.display());
    BodyError::failed(message, "choose another name, or put what is there in the trash")
}
