//! A tree of files in memory, none of whose paths can lead out of the folder that it is written to.

use std::collections::{BTreeMap, HashMap};
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use jarvis_knowledge::KnowledgeError;
use jarvis_model::Digest;
use jarvis_model::text::clip;
use jarvis_sys::fs::{replace_derived, set_executable};
use jarvis_sys::path::{real, with_slashes};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use crate::{MAIN_FILE, refused};

pub(crate) const MAX_BYTES: u64 = 256 << 20;
pub(crate) const MAX_ENTRIES: usize = 10_000;
const MAX_DEPTH: usize = 16;
const MAX_NAME_BYTES: usize = 200;
/// What tools leave in a folder, and is no part of what its author wrote.
const LITTER: [&str; 4] = [".git", "__MACOSX", ".DS_Store", "__pycache__"];

#[derive(Clone, Debug, Default)]
pub struct Bundle {
    /// By path, with `/` between its parts.
    files: BTreeMap<String, File>,
    pub left_out: Vec<LeftOut>,
    /// Each path as a file system that ignores letter case sees it, and whether it is a folder.
    taken: HashMap<String, bool>,
    bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct File {
    pub bytes: Vec<u8>,
    pub executable: bool,
}

/// An entry that was not taken.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LeftOut {
    pub path: String,
    /// What it is, such as a link and its target.
    pub what: String,
}

impl File {
    pub fn read(path: &Path) -> std::io::Result<Self> {
        Ok(Self { bytes: fs_err::read(path)?, executable: is_executable(path) })
    }
}

impl Bundle {
    /// Reads a folder. A link counts as the file that it leads to if `may_follow` allows that target.
    pub fn of_folder(folder: &Path, may_follow: impl Fn(&Path) -> bool) -> Result<Self, KnowledgeError> {
        Self::of_folder_as(folder, may_follow, |path, executable| Some((path, executable)))
    }

    /// Does the same, with `meant` giving each file's true path and whether it is a program, or passing it over.
    pub(crate) fn of_folder_as(
        folder: &Path,
        may_follow: impl Fn(&Path) -> bool,
        meant: impl Fn(String, bool) -> Option<(String, bool)>,
    ) -> Result<Self, KnowledgeError> {
        let mut bundle = Self::default();
        let mut walk = walkdir::WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter();
        while let Some(entry) = walk.next() {
            let entry = entry.map_err(std::io::Error::from)?;
            let (file, kind) = (entry.path(), entry.file_type());
            let path = with_slashes(file.strip_prefix(folder).unwrap_or(file));
            if kind.is_dir() && is_litter(&path) {
                walk.skip_current_dir();
                bundle.leave_out(&path, "a tool's own folder")?;
            } else if kind.is_file() || (kind.is_symlink() && file.is_file() && may_follow(&real(file))) {
                let Some((path, executable)) = meant(path, is_executable(file)) else { continue };
                bundle.add(&path, fs_err::File::open(file)?, executable)?;
            } else if kind.is_symlink() {
                bundle.leave_out(&path, &format!("a link to {}", fs_err::read_link(file)?.display()))?;
            } else if !kind.is_dir() {
                bundle.leave_out(&path, "not a regular file")?;
            }
        }
        Ok(bundle)
    }

    /// Adds a file, reading no more of it than the limit allows, whatever size it claims to have.
    pub fn add(&mut self, path: &str, content: impl Read, executable: bool) -> Result<(), KnowledgeError> {
        let path = checked(path)?;
        if is_litter(&path) {
            return self.leave_out(&path, "a tool's own file");
        }
        self.require_room()?;
        self.claim(&path)?;
        let mut bytes = Vec::new();
        self.bytes += content.take(MAX_BYTES.saturating_sub(self.bytes) + 1).read_to_end(&mut bytes)? as u64;
        if self.bytes > MAX_BYTES {
            return Err(too_large());
        }
        self.files.insert(path, File { bytes, executable });
        Ok(())
    }

    pub(crate) fn leave_out(&mut self, path: &str, what: &str) -> Result<(), KnowledgeError> {
        self.require_room()?;
        self.left_out.push(LeftOut { path: clip(path, 500).into(), what: clip(what, 500).into() });
        Ok(())
    }

    pub fn files(&self) -> &BTreeMap<String, File> {
        &self.files
    }

    /// Returns the path of the SKILL.md at its top, in whatever letter case.
    pub fn main_file(&self) -> Option<&str> {
        self.files.keys().map(String::as_str).find(|path| path.eq_ignore_ascii_case(MAIN_FILE))
    }

    /// Covers each path, each byte, and which files can be run.
    pub fn digest(&self) -> Digest {
        Digest::of(self.files.iter().flat_map(|(path, file)| {
            [path.as_bytes(), if file.executable { b"x" } else { b"-" }, &file.bytes]
        }))
    }

    /// Returns the same files without the folders that hold all of them, as an archive has around a skill.
    pub(crate) fn unwrapped(mut self) -> Result<Self, KnowledgeError> {
        let first = self.files.keys().next().cloned().unwrap_or_default();
        let mut prefixes = first.rmatch_indices('/').map(|(at, _)| &first[..=at]);
        let Some(prefix) = prefixes.find(|prefix| self.files.keys().all(|path| path.starts_with(prefix)))
        else {
            return Ok(self);
        };
        let mut inner = Self { left_out: std::mem::take(&mut self.left_out), ..Self::default() };
        for (path, file) in self.files {
            inner.add(&path[prefix.len()..], file.bytes.as_slice(), file.executable)?;
        }
        Ok(inner)
    }

    /// Creates `folder` with all of the files, or not at all.
    pub(crate) fn write_new(&self, folder: &Path) -> std::io::Result<()> {
        write_tree(
            folder,
            self.files.iter().map(|(path, file)| (path.clone(), &*file.bytes, file.executable)),
        )
    }

    fn require_room(&self) -> Result<(), KnowledgeError> {
        if self.files.len() + self.left_out.len() < MAX_ENTRIES { Ok(()) } else { Err(too_many()) }
    }

    /// Of two entries for one place, a person could be shown one and get the other.
    fn claim(&mut self, path: &str) -> Result<(), KnowledgeError> {
        let key = folded(path);
        let mut folders = key.match_indices('/').map(|(at, _)| key[..at].to_owned());
        let is_free = folders.all(|folder| *self.taken.entry(folder).or_insert(true));
        if is_free && self.taken.insert(key.clone(), false).is_none() {
            return Ok(());
        }
        Err(refused(
            format!("{path:?} would take the place of another entry"),
            "rename one of them; names that differ only in letter case count as one",
        ))
    }
}

pub(crate) fn too_large() -> KnowledgeError {
    refused(
        format!("it holds more than the limit of {} MB", MAX_BYTES >> 20),
        "take only the part that you need",
    )
}

pub(crate) fn too_many() -> KnowledgeError {
    refused(
        format!("it holds more than the limit of {MAX_ENTRIES} entries"),
        "take only the part that you need",
    )
}

/// Returns where a checked path is below `folder`.
pub(crate) fn below(folder: &Path, path: &str) -> PathBuf {
    folder.components().map(Component::as_os_str).chain(path.split('/').map(AsRef::as_ref)).collect()
}

pub(crate) fn write_tree<'b>(
    folder: &Path,
    files: impl Iterator<Item = (String, &'b [u8], bool)>,
) -> std::io::Result<()> {
    let parent = folder.parent().unwrap_or(folder);
    fs_err::create_dir_all(parent)?;
    let staging = tempfile::Builder::new().prefix(jarvis_sys::fs::SIBLING_PREFIX).tempdir_in(parent)?;
    let staged = staging.path().join("files");
    fs_err::create_dir(&staged)?;
    for (path, bytes, executable) in files {
        replace_derived(&below(&staged, &path), bytes)?;
        set_executable(&below(&staged, &path), executable)?;
    }
    fs_err::rename(&staged, folder)
}

/// Returns a path in its plain form, or refuses one that any system could take as leading elsewhere.
pub(crate) fn checked(written: &str) -> Result<String, KnowledgeError> {
    let parts: Vec<_> = written.split(['/', '\\']).filter(|part| !matches!(*part, "" | ".")).collect();
    let leads_out = |part: &&str| {
        // Windows drops dots and spaces at a name's end, and takes `C:` for a drive anywhere in a path.
        part.trim_end_matches(['.', ' ']).is_empty()
            || matches!(part.as_bytes(), [letter, b':', ..] if letter.is_ascii_alphabetic())
    };
    let fault = if written.starts_with(['/', '\\']) || parts.iter().any(leads_out) {
        "leads out of its folder".into()
    } else if parts.is_empty() || written.contains(char::is_control) {
        "is empty or holds a control character".into()
    } else if parts.len() > MAX_DEPTH || parts.iter().any(|part| part.len() > MAX_NAME_BYTES) {
        format!("has more than {MAX_DEPTH} parts, or one of more than {MAX_NAME_BYTES} bytes")
    } else {
        return Ok(parts.join("/"));
    };
    Err(refused(
        format!("the path {:?} {fault}", clip(written, 300)),
        "nothing was taken; ask its author for one without that entry",
    ))
}

fn folded(path: &str) -> String {
    path.nfc().collect::<String>().to_lowercase()
}

fn is_litter(path: &str) -> bool {
    let is_named =
        |part: &str| LITTER.iter().any(|name| part.trim_end_matches(['.', ' ']).eq_ignore_ascii_case(name));
    path.split('/').any(|part| is_named(part) || part.starts_with("._"))
}

#[cfg(unix)]
fn is_executable(file: &Path) -> bool {
    file.metadata().is_ok_and(|metadata| std::os::unix::fs::MetadataExt::mode(&metadata) & 0o100 != 0)
}

#[cfg(not(unix))]
fn is_executable(_: &Path) -> bool {
    false
}
