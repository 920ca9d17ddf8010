//! Running the user's own filters, such as LFS and git-crypt, on what an agent wrote.
//!
//! A filter starts in the top of a checkout, and may take a script or settings from there. So it gets a checkout of
//! the base commit, whose attributes also choose it, and sees the agent's file only as its input.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::path::Path;

use jarvis_sys::git::Git;
use tempfile::TempDir;

use super::worktree::in_tree;
use super::{Outcome, Repository, items, joined};

pub struct Pristine {
    plain: Git,
    filtering: Git,
    /// Set once its files are there, which few changes need.
    is_filled: OnceCell<()>,
    _folder: TempDir,
}

impl Repository {
    /// Returns the place where filters run, if the user has any.
    pub(super) fn pristine(&self) -> Outcome<Option<&Pristine>> {
        if let Some(known) = self.pristine.get() {
            return Ok(known.as_ref());
        }
        let has_filters =
            self.filtering.query(&["config", "--name-only", "--get-regexp", r"^filter\."])?.is_some();
        let made = has_filters.then(|| Pristine::new(self)).transpose()?;
        Ok(self.pristine.get_or_init(|| made).as_ref())
    }
}

impl Pristine {
    fn new(repository: &Repository) -> Outcome<Self> {
        let folder = jarvis_sys::fs::scratch_folder()?;
        let (top, index) = (folder.path().join("top"), folder.path().join("index"));
        fs_err::create_dir(&top)?;
        let [plain, filtering] =
            [&repository.git, &repository.filtering].map(|git| in_tree(git, &top, &index));
        plain.text(&["read-tree", &repository.base])?;
        Ok(Self { plain, filtering, is_filled: OnceCell::new(), _folder: folder })
    }

    /// Returns those of some paths that the base commit gives a filter.
    pub fn filtered(&self, paths: &[&[u8]]) -> Outcome<BTreeSet<String>> {
        let answer = self
            .plain
            .bytes(&["check-attr", "--cached", "-z", "--stdin", "filter"], &joined(paths.iter().copied()))?;
        let fields: Vec<_> = items(&answer).collect();
        let named =
            fields.chunks_exact(3).filter(|line| !matches!(line[2], b"unspecified" | b"unset" | b"set"));
        Ok(named.map(|line| String::from_utf8_lossy(line[0]).into()).collect())
    }

    /// Stores a file through the filter of `path`, and returns its line for the index.
    pub fn clean(&self, path: &str, file: &Path) -> Outcome<String> {
        let id = self.filled()?.text(&[
            "hash-object",
            "-w",
            &format!("--path={path}"),
            "--",
            &file.to_string_lossy(),
        ])?;
        #[cfg(unix)]
        let is_program = std::os::unix::fs::MetadataExt::mode(&fs_err::metadata(file)?) & 0o100 != 0;
        #[cfg(not(unix))]
        let is_program = false;
        Ok(format!("{} {id}\t{path}\0", if is_program { "100755" } else { "100644" }))
    }

    /// Returns a file of a tree as a checkout has it.
    pub fn smudge(&self, tree: &str, path: &str) -> Outcome<Vec<u8>> {
        Ok(self.filled()?.bytes(&["cat-file", "--filters", &format!("{tree}:{path}")], b"")?)
    }

    fn filled(&self) -> Outcome<&Git> {
        if self.is_filled.get().is_none() {
            self.plain.text(&["checkout-index", "--all"])?;
            self.is_filled.get_or_init(|| ());
        }
        Ok(&self.filtering)
    }
}
