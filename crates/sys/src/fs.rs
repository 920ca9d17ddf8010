//! Reading, replacing and locking files.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

/// Starts the name of a file that is about to replace another.
pub const SIBLING_PREFIX: &str = ".jarvis-";

/// A file's new content, finished under another name.
pub struct Replacement {
    sibling: tempfile::TempPath,
    target: PathBuf,
}

/// Returns a file's text, without its byte-order mark.
///
/// Anything but a regular file of at most `limit` bytes is refused, so that a pipe cannot hang a hook.
pub fn read_text(path: &Path, limit: u64) -> io::Result<String> {
    decode(&read_bytes(path, limit)?)
}

/// Returns the text in a file's bytes, as [`read_text`] does.
pub fn decode(bytes: &[u8]) -> io::Result<String> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text.into_owned()),
        (_, _, true) => Err(not_text()),
    }
}

/// Does the same, but keeps the byte-order mark, for a text that will be written back.
pub fn read_exactly(path: &Path, limit: u64) -> io::Result<String> {
    String::from_utf8(read_bytes(path, limit)?).map_err(|_| not_text())
}

fn read_bytes(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let metadata = std::fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    if metadata.len() > limit {
        let message = format!("it is larger than the limit of {} KB", limit / 1024);
        return Err(io::Error::new(ErrorKind::FileTooLarge, message));
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize + 1);
    File::open(path)?.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn not_text() -> io::Error {
    io::Error::new(ErrorKind::InvalidData, "it is not UTF-8 text")
}

/// Turns "not found" into `None`.
pub fn optional<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        Err(error) => Err(error),
    }
}

/// Replaces a file by renaming a finished sibling over it, creating its folder if need be.
///
/// A symlink stays a symlink, and an existing file keeps its permissions.
pub fn replace(path: &Path, content: impl AsRef<[u8]>) -> io::Result<()> {
    Replacement::prepare(path, content.as_ref())?.finish()
}

/// Replaces a file like [`replace`], without waiting for the disk. For data that can be made again.
pub fn replace_derived(path: &Path, content: impl AsRef<[u8]>) -> io::Result<()> {
    write_sibling(path, content.as_ref(), |_| Ok(()))?.finish()
}

/// Adds to the end of a file in one write, creating the file and its folder if need be.
pub fn append(path: &Path, content: &[u8]) -> io::Result<()> {
    path.parent().map(fs_err::create_dir_all).transpose()?;
    io::Write::write_all(&mut fs_err::OpenOptions::new().append(true).create(true).open(path)?, content)
}

impl Replacement {
    /// Does all of [`replace`] but the renaming, so that several files can change in one short moment.
    pub fn prepare(path: &Path, content: &[u8]) -> io::Result<Self> {
        write_sibling(path, content, File::sync_all)
    }

    pub fn finish(self) -> io::Result<()> {
        self.sibling.persist(&self.target).map_err(|failure| cannot_write(&self.target, &failure.error))
    }

    /// Does the same, but fails if the name has been taken.
    pub fn finish_new(self) -> io::Result<()> {
        let placed = self.sibling.persist_noclobber(&self.target);
        placed.map_err(|failure| cannot_write(&self.target, &failure.error))
    }
}

fn cannot_write(path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot write {}: {error}", path.display()))
}

fn write_sibling(path: &Path, content: &[u8], flush: fn(&File) -> io::Result<()>) -> io::Result<Replacement> {
    let write = || {
        let target = crate::path::real(&std::path::absolute(path)?);
        let folder = target.parent().ok_or(ErrorKind::InvalidInput)?;
        std::fs::create_dir_all(folder)?;
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
        let mut sibling = builder.prefix(SIBLING_PREFIX).tempfile_in(folder)?;
        if let Some(old) = optional(std::fs::metadata(&target))? {
            sibling.as_file().set_permissions(old.permissions())?;
        }
        sibling.write_all(content)?;
        flush(sibling.as_file())?;
        Ok(Replacement { sibling: sibling.into_temp_path(), target })
    };
    write().map_err(|error: io::Error| cannot_write(path, &error))
}

/// Lets those who may read a file run it, or lets nobody. Windows has no such mark.
pub fn set_executable(path: &Path, executable: bool) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        let mode = fs_err::metadata(path)?.permissions().mode();
        let mode = if executable { mode | (mode & 0o444) >> 2 } else { mode & !0o111 };
        fs_err::set_permissions(path, PermissionsExt::from_mode(mode))?;
    }
    #[cfg(not(unix))]
    let _ = (path, executable);
    Ok(())
}

/// Creates a temporary folder, which goes when the result is dropped.
pub fn scratch_folder() -> io::Result<tempfile::TempDir> {
    tempfile::Builder::new().prefix("jarvis-").tempdir()
}

/// Creates a folder, and any missing parents, that only its owner can enter.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    let mut builder = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder
        .recursive(true)
        .create(path)
        .map_err(|error| io::Error::new(error.kind(), format!("cannot create {}: {error}", path.display())))
}

/// Opens a file of Jarvis's state for reading and writing, and holds its lock until it is dropped.
pub fn open_locked(path: &Path) -> io::Result<fs_err::File> {
    let open = || fs_err::OpenOptions::new().read(true).write(true).create(true).truncate(false).open(path);
    let file = match (open(), path.parent()) {
        (Err(error), Some(folder)) if error.kind() == ErrorKind::NotFound => {
            create_private_folder(folder)?;
            open()?
        }
        (file, _) => file?,
    };
    file.file().lock()?;
    Ok(file)
}

/// Removes, as far as it can, the files in a folder that were last written before a time.
pub fn remove_unchanged_since(folder: &Path, time: std::time::SystemTime) {
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.metadata().and_then(|metadata| metadata.modified()).is_ok_and(|modified| modified < time) {
            let _ = std::fs::remove_file(entry.path());
        }
    }
}

/// Removes a folder with all in it, also where a program has made folders read-only. A link is never followed.
pub fn remove_tree(folder: &Path) -> io::Result<()> {
    #[cfg(unix)]
    if std::fs::remove_dir_all(folder).is_err_and(|error| error.kind() == ErrorKind::PermissionDenied) {
        let mut pending = vec![folder.to_path_buf()];
        while let Some(next) = pending.pop() {
            if next.symlink_metadata().is_ok_and(|metadata| metadata.is_dir()) {
                let _ = std::fs::set_permissions(&next, std::os::unix::fs::PermissionsExt::from_mode(0o700));
                pending.extend(
                    std::fs::read_dir(&next).into_iter().flatten().flatten().map(|entry| entry.path()),
                );
            }
        }
    }
    optional(fs_err::remove_dir_all(folder)).map(drop)
}

/// Removes `folder` and then its parents while they are empty, stopping below `limit`.
pub fn remove_empty_folders(folder: &Path, limit: &Path) {
    for folder in folder.ancestors().take_while(|folder| *folder != limit && folder.starts_with(limit)) {
        if std::fs::remove_dir(folder).is_err() {
            break;
        }
    }
}

/// Returns the entries of a folder in order of name, without hidden ones.
pub fn children(folder: &Path) -> Vec<PathBuf> {
    child_names(folder).iter().map(|name| folder.join(name)).collect()
}

pub fn child_names(folder: &Path) -> Vec<std::ffi::OsString> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries
        .map(|entry| entry.file_name())
        .filter(|name| !name.as_encoded_bytes().starts_with(b"."))
        .collect();
    names.sort_unstable();
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_reads_alike_with_any_byte_order_mark() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("a");
        for bytes in [&b"h\xc3\xa9"[..], b"\xef\xbb\xbfh\xc3\xa9", b"\xff\xfeh\0\xe9\0"] {
            replace(&file, bytes).unwrap();
            assert_eq!(read_text(&file, 100).unwrap(), "hé");
        }
        replace(&file, b"h\xe9").unwrap();
        assert_eq!(read_text(&file, 100).unwrap_err().kind(), ErrorKind::InvalidData);
        assert_eq!(read_text(&file, 1).unwrap_err().kind(), ErrorKind::FileTooLarge);
    }

    #[cfg(unix)]
    #[test]
    fn replacing_keeps_a_symlink_and_the_mode() {
        use std::os::unix::fs::{PermissionsExt, symlink};
        let folder = tempfile::tempdir().unwrap();
        let (target, link) = (folder.path().join("target"), folder.path().join("link"));
        symlink("target", &link).unwrap();
        replace(&link, "old").unwrap();
        std::fs::set_permissions(&target, PermissionsExt::from_mode(0o600)).unwrap();
        replace(&link, "new").unwrap();
        assert!(link.is_symlink());
        assert_eq!(read_text(&target, 100).unwrap(), "new");
        assert_eq!(target.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
}
