//! Moving and copying, without ever replacing anything.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use jarvis_sys::fs::{SIBLING_PREFIX, remove_tree};

use super::{Entry, EntryKind, cannot, open_regular};
use crate::wait::go_on;
use crate::{BodyError, Halt};

const MAX_COPIED_BYTES: u64 = 4 << 30;
const MAX_COPIED_ENTRIES: usize = 10_000;
/// Each piece is sent to the disk by itself, so that no single wait outlasts a stop by much.
const PIECE_BYTES: u64 = 2 << 20;

pub(super) fn relocate(from: &Path, to: &Path, halt: Halt) -> Result<(), BodyError> {
    match rename_new(from, to) {
        Err(error) if error.kind() == ErrorKind::CrossesDevices => carry(from, to, halt)?,
        renamed => renamed.map_err(cannot("move", from))?,
    }
    if from.symlink_metadata().is_ok() {
        let message = format!("{} went to {}, and is there again", from.display(), to.display());
        return Err(BodyError::failed(message, "close the program that creates it"));
    }
    Ok(())
}

/// Moves between file systems. Only what was copied is removed, so a file that came meanwhile stays.
pub(super) fn carry(from: &Path, to: &Path, halt: Halt) -> Result<(), BodyError> {
    for entry in copy_entries(from, to, halt)?.iter().rev() {
        let is_folder = entry.kind == EntryKind::Folder;
        let removed =
            if is_folder { std::fs::remove_dir(&entry.path) } else { std::fs::remove_file(&entry.path) };
        removed.map_err(|error| {
            let (to, left) = (to.display(), entry.path.display());
            BodyError::failed(
                format!("a whole copy is at {to}, but {left} cannot be removed: {error}"),
                "remove the original yourself",
            )
        })?;
    }
    Ok(())
}

pub(super) fn copy(from: &Path, to: &Path, halt: Halt) -> Result<(), BodyError> {
    copy_entries(from, to, halt).map(drop)
}

/// The copy is made under another name, so that a stop or a failure leaves nothing.
fn copy_entries(from: &Path, to: &Path, halt: Halt) -> Result<Vec<Entry>, BodyError> {
    let entries = survey(from, halt)?;
    let staging = tempfile::Builder::new().prefix(SIBLING_PREFIX).tempdir_in(to.parent().unwrap_or(to));
    let staging = staging.map_err(cannot("write", to))?;
    let staged = staging.path().join("copy");
    let place_of = |entry: &Entry, root: &Path| -> std::path::PathBuf {
        root.components().chain(entry.path.components().skip(from.components().count())).collect()
    };
    let copied = entries.iter().try_for_each(|entry| copy_one(entry, &place_of(entry, &staged), halt));
    let finished = copied.and_then(|()| {
        if survey(from, halt)? != entries {
            let message = format!("{} changed while it was being copied", from.display());
            return Err(BodyError::failed(message, "try again when nothing writes to it"));
        }
        // The staging folder is private, and hides the folders until they have their own permissions.
        for folder in entries.iter().rev().filter(|entry| entry.kind == EntryKind::Folder) {
            if let Ok(metadata) = folder.path.metadata() {
                let _ = std::fs::set_permissions(place_of(folder, &staged), metadata.permissions());
            }
        }
        rename_new(&staged, to).map_err(cannot("write", to))
    });
    let _ = remove_tree(staging.path());
    finished.map(|()| entries)
}

/// Returns all that is to be copied, each folder before its contents.
fn survey(from: &Path, halt: Halt) -> Result<Vec<Entry>, BodyError> {
    let (mut entries, mut bytes) = (Vec::new(), 0);
    for next in walkdir::WalkDir::new(from).follow_root_links(false).sort_by_file_name() {
        go_on(halt)?;
        let entry = Entry::at(next.map_err(|error| cannot("read", from)(error.into()))?.path())?;
        bytes += entry.bytes;
        entries.push(entry);
        if bytes > MAX_COPIED_BYTES || entries.len() > MAX_COPIED_ENTRIES {
            let message = format!(
                "{} would have to be copied, and is past the limit of {} GB or {MAX_COPIED_ENTRIES} entries",
                from.display(),
                MAX_COPIED_BYTES >> 30
            );
            return Err(BodyError::failed(message, "use a file manager for this one"));
        }
    }
    Ok(entries)
}

fn copy_one(entry: &Entry, place: &Path, halt: Halt) -> Result<(), BodyError> {
    go_on(halt)?;
    let failed = cannot("copy", &entry.path);
    match entry.kind {
        EntryKind::Folder => std::fs::create_dir(place).map_err(failed),
        EntryKind::Link => copy_link(&entry.path, place).map_err(failed),
        EntryKind::File | EntryKind::Special => {
            let (source, _) = open_regular(&entry.path)?;
            let mut copy = File::create_new(place).map_err(&failed)?;
            let mut left = entry.bytes;
            while left > 0 {
                go_on(halt)?;
                let piece = left.min(PIECE_BYTES);
                if io::copy(&mut (&source).take(piece), &mut copy).map_err(&failed)? != piece {
                    return Err(failed(ErrorKind::UnexpectedEof.into()));
                }
                copy.sync_data().map_err(&failed)?;
                left -= piece;
            }
            // Some file systems keep neither times nor permissions.
            let metadata = source.metadata().map_err(&failed)?;
            let _ = metadata.modified().map(|time| copy.set_modified(time));
            let _ = copy.set_permissions(metadata.permissions());
            Ok(())
        }
    }
}

#[cfg(unix)]
fn copy_link(link: &Path, place: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(std::fs::read_link(link)?, place)
}

#[cfg(not(unix))]
fn copy_link(_: &Path, _: &Path) -> io::Result<()> {
    Err(io::Error::other("a link cannot be copied to another drive"))
}

fn rename_new(from: &Path, to: &Path) -> io::Result<()> {
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    {
        use rustix::fs::{CWD, RenameFlags, renameat_with};
        use rustix::io::Errno;
        match renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE) {
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => {}
            renamed => return Ok(renamed?),
        }
    }
    // A hard link also refuses a name that is taken. Where there is none, a look must do.
    if std::fs::hard_link(from, to).is_ok() {
        std::fs::remove_file(from).inspect_err(|_| drop(std::fs::remove_file(to)))
    } else if to.symlink_metadata().is_ok() {
        Err(ErrorKind::AlreadyExists.into())
    } else {
        std::fs::rename(from, to)
    }
}
