//! The archive that takes a job's code to its machine, as that code was when the job was submitted.

use std::collections::HashMap;
use std::fs::Metadata;
use std::io::{self, BufWriter, Read};
use std::path::{Path, PathBuf};

use jarvis_sys::fs::{create_private_folder, optional};
use jarvis_sys::git::{Checkout, Git};
use jarvis_sys::path::of_bytes;
use tempfile::{NamedTempFile, TempPath};

use crate::{MAX_PARCEL_BYTES, Queue, QueueError};

/// The folder of a parcel that holds the code, and the file with what Jarvis is to do on the machine.
pub const CODE: &str = "code";
pub const ORDERS: &str = "orders.json";
/// The argument with which the binary carries out the orders in its working folder.
pub const ORDERS_ARGUMENT: &str = "--run-orders";
const MAX_FILES: usize = 500_000;

pub struct Parcel {
    archive: tar::Builder<BufWriter<NamedTempFile>>,
    /// Files get a time in the past, since the machine's clock may be behind this one's.
    made_at: u64,
    files: usize,
    bytes: u64,
    /// The credential files that were left out, or sent without their secrets.
    pub withheld: Vec<PathBuf>,
}

/// What decides which files may leave.
pub struct Screen<'a> {
    pub home: &'a Path,
    pub is_private: &'a dyn Fn(&Path) -> bool,
}

impl Parcel {
    pub fn new(queue: &Queue) -> io::Result<Self> {
        create_private_folder(&Self::folder(queue))?;
        let archive = tar::Builder::new(BufWriter::new(NamedTempFile::new_in(Self::folder(queue))?));
        let made_at = queue.now().as_second().unsigned_abs().saturating_sub(3_600);
        Ok(Self { archive, made_at, files: 0, bytes: 0, withheld: Vec::new() })
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn add_text(&mut self, name: &Path, text: &str) -> Result<(), QueueError> {
        self.add(name, text.len() as u64, false, text.as_bytes())
    }

    /// Adds, below `into`, all under `top` that git tracks or would. Outside a repository, `.gitignore` still counts.
    pub fn add_folder(&mut self, top: &Path, into: &Path, screen: &Screen) -> Result<(), QueueError> {
        let mut passable = HashMap::new();
        for name in list(top)? {
            let path = top.join(&name);
            let mut folders: Vec<_> = path.ancestors().skip(1).take_while(|folder| *folder != top).collect();
            folders.reverse();
            let mut passes = |folder: &Path| {
                *passable.entry(folder.to_owned()).or_insert_with(|| self.lets_through(folder, screen))
            };
            if !folders.into_iter().all(&mut passes) || (screen.is_private)(&path) {
                continue;
            }
            let Some(metadata) = optional(fs_err::symlink_metadata(&path))? else { continue };
            if metadata.is_dir() {
                if self.lets_through(&path, screen) {
                    self.add_folder(&path, &into.join(name), screen)?;
                }
            } else if let Some(text) = jarvis_sandbox::stand_in(&path, false, screen.home) {
                if !text.is_empty() && metadata.is_file() {
                    self.add_text(&into.join(name), &text)?;
                }
                self.withheld.push(path);
            } else if metadata.is_symlink() {
                // From the copy, such a link would lead somewhere that nobody has looked at.
                let target = fs_err::read_link(&path)?;
                if target.is_relative()
                    && !jarvis_sys::path::fold(&into.join(&name).with_file_name(&target)).starts_with(into)
                {
                    continue;
                }
                let mut header = self.header(tar::EntryType::Symlink, 0, true);
                self.archive.append_link(&mut header, into.join(name), target)?;
            } else if metadata.is_file() {
                // A file that changes meanwhile must not shift all that follows it in the archive.
                let content = fs_err::File::open(&path)?.chain(io::repeat(0)).take(metadata.len());
                self.add(&into.join(name), metadata.len(), is_executable(&metadata), content)?;
            }
        }
        Ok(())
    }

    pub(crate) fn folder(queue: &Queue) -> PathBuf {
        queue.folder.join("packing")
    }

    pub(crate) fn finish(self) -> io::Result<TempPath> {
        let file = self.archive.into_inner()?.into_inner()?;
        file.as_file().sync_all()?;
        Ok(file.into_temp_path())
    }

    /// Git still lists the files of a folder that has become a link, which may lead anywhere.
    fn lets_through(&mut self, folder: &Path, screen: &Screen) -> bool {
        let is_secret = jarvis_sandbox::stand_in(folder, true, screen.home).is_some();
        self.withheld.extend(is_secret.then(|| folder.into()));
        !is_secret && !folder.is_symlink() && !(screen.is_private)(folder)
    }

    fn add(
        &mut self,
        name: &Path,
        size: u64,
        is_executable: bool,
        content: impl Read,
    ) -> Result<(), QueueError> {
        (self.files, self.bytes) = (self.files + 1, self.bytes + size);
        if self.files > MAX_FILES || self.bytes > MAX_PARCEL_BYTES {
            return Err(too_large());
        }
        let mut header = self.header(tar::EntryType::Regular, size, is_executable);
        Ok(self.archive.append_data(&mut header, name, content)?)
    }

    fn header(&self, kind: tar::EntryType, size: u64, is_executable: bool) -> tar::Header {
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(kind);
        header.set_size(size);
        header.set_mode(if is_executable { 0o755 } else { 0o644 });
        header.set_mtime(self.made_at);
        header.set_uid(0);
        header.set_gid(0);
        header
    }
}

/// Returns the files under `top`. A repository within is one entry.
fn list(top: &Path) -> Result<Vec<PathBuf>, QueueError> {
    let mut names: Vec<PathBuf> = if Checkout::at(top).is_some() {
        let listed = Git::looking_at(top)?
            .bytes(&["ls-files", "-z", "--cached", "--others", "--exclude-standard"], b"")?;
        let names = listed.split(|byte| *byte == 0).filter(|name| !name.is_empty());
        names.map(|name| of_bytes(name).components().collect()).collect()
    } else {
        let mut walk = ignore::WalkBuilder::new(top);
        walk.hidden(false)
            .parents(false)
            .ignore(false)
            .require_git(false)
            .filter_entry(|entry| entry.file_name() != ".git");
        let files =
            walk.build().flatten().filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()));
        files
            .filter_map(|entry| Some(entry.path().strip_prefix(top).ok()?.into()))
            .take(MAX_FILES + 1)
            .collect()
    };
    names.sort();
    names.dedup();
    // A tracked file that has become a folder is listed beside the files in it.
    let outer =
        names.windows(2).filter(|pair| pair[1].starts_with(&pair[0]) && !top.join(&pair[0]).is_symlink());
    let outer: std::collections::HashSet<_> = outer.map(|pair| pair[0].clone()).collect();
    names.retain(|name| !outer.contains(name));
    if names.len() > MAX_FILES { Err(too_large()) } else { Ok(names) }
}

fn too_large() -> QueueError {
    QueueError::refused(
        format!("the code is more than {} GB or {MAX_FILES} files", MAX_PARCEL_BYTES >> 30),
        "have git ignore what the job does not need, and keep large data on the machine",
    )
}

pub(crate) fn is_executable(metadata: &Metadata) -> bool {
    #[cfg(unix)]
    return std::os::unix::fs::PermissionsExt::mode(&metadata.permissions()) & 0o100 != 0;
    #[cfg(not(unix))]
    metadata.is_file()
}
