//! Finding and reading the Markdown files of a scope.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use jarvis_knowledge::{Library, Location, Scope};
use jarvis_model::Problem;
use walkdir::WalkDir;

/// An item of the inbox may be this deep.
const MAX_DEPTH: usize = 17;

/// A folder that has the shape of a scope.
#[derive(Clone, Debug)]
pub struct Shelf {
    pub folder: PathBuf,
    /// Whether others than the owner write it. Its links are then not followed, since they could lead to any file.
    pub is_foreign: bool,
}

impl Shelf {
    /// Returns a scope's folder in the base, and then those that its team shares.
    pub fn of(library: &Library, scope: &Scope, here: &Location) -> Vec<Self> {
        let roots = library.roots(scope, here);
        let shared = roots.iter().filter_map(|root| library.scopes.team_folder(root));
        let own = Self { folder: scope.folder.clone(), is_foreign: false };
        std::iter::once(own).chain(shared.map(|folder| Self { folder, is_foreign: true })).collect()
    }

    /// Returns the files in and below one of its folders that are not hidden, in no order.
    pub fn files(&self, section: &str) -> impl Iterator<Item = PathBuf> + use<> {
        let follows = !self.is_foreign;
        let depth = if follows || !self.folder.is_symlink() { MAX_DEPTH } else { 0 };
        let walk = WalkDir::new(self.folder.join(section)).follow_links(follows).follow_root_links(follows);
        walk.max_depth(depth)
            .into_iter()
            .filter_entry(|entry| {
                entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
            })
            .flatten()
            .filter(|entry| entry.file_type().is_file())
            .map(walkdir::DirEntry::into_path)
    }
}

pub fn is_markdown(file: &Path) -> bool {
    file.extension()
        .is_some_and(|ending| ending.eq_ignore_ascii_case("md") || ending.eq_ignore_ascii_case("markdown"))
}

/// Returns a file of this name in any letter case, or else the place for one.
pub fn in_any_case(folder: &Path, name: &str) -> PathBuf {
    let exact = folder.join(name);
    if exact.exists() {
        return exact;
    }
    let mut entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.find(|entry| entry.file_name().eq_ignore_ascii_case(name)).map_or(exact, |entry| entry.path())
}

pub fn unreadable(file: &Path, error: &io::Error) -> Problem {
    let cure = match error.kind() {
        ErrorKind::InvalidData => "save it as UTF-8",
        ErrorKind::FileTooLarge => "shorten it",
        _ => "make it a file that you can read, or remove it",
    };
    Problem::error("unreadable", file, 1, format!("cannot read this file: {error}"), cure)
}
