//! Turning what is in a worktree into a git tree.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::index::Index;
use super::{Outcome, RepositoryError, Worktree, items, joined};
use crate::Litter;

const MAX_CHANGES: usize = 50_000;
/// What running a project's tools leaves behind. None of it is new work, even where git is not told to ignore it.
const PRODUCTS: [&str; 10] = [
    "*.egg-info/",
    ".coverage",
    ".tox/",
    "__pycache__/",
    "node_modules/",
    ".pytest_cache/",
    ".mypy_cache/",
    ".ruff_cache/",
    ".venv/",
    ".DS_Store",
];
/// These mark a folder of built files, such as Cargo's `target`, and one of Python's environments.
const TAGS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];

#[derive(Clone, Debug)]
pub struct Snapshot {
    pub tree: String,
    /// The repositories that were made inside the worktree and the submodules that were changed, whose files are not in the tree.
    pub nested: Vec<String>,
}

impl Worktree<'_> {
    /// Stores every file that is tracked, or new and neither ignored nor `litter`.
    pub fn snapshot(&self, litter: &Litter) -> Outcome<Snapshot> {
        let index = self.index()?.distrusting_touched()?;
        let tracked = index
            .git()?
            .bytes(&["diff-files", "-z", "--name-status", "--no-renames", "--ignore-submodules"], b"")?;
        let (tracked, untracked) = (Vec::from_iter(items(&tracked)), untracked(&index, &[])?);
        let is_later = |file: &Path| {
            file.symlink_metadata()
                .and_then(|own| own.modified())
                .is_ok_and(|time| jiff::Timestamp::try_from(time).is_ok_and(|time| time > litter.until))
        };
        let (mut gone, mut present, mut nested) =
            (Vec::new(), Vec::new(), self.changed_submodules(is_later)?);
        let is_storable = |path: &[u8]| {
            self.path
                .join(jarvis_sys::path::of_bytes(path))
                .symlink_metadata()
                .is_ok_and(|kind| kind.is_file() || kind.is_symlink())
        };
        for pair in tracked.chunks_exact(2) {
            if pair[0] != b"D" && is_storable(pair[1]) { &mut present } else { &mut gone }.push(pair[1]);
        }
        let (littered, mut tagged): (HashSet<_>, _) =
            (litter.paths.iter().map(Path::new).collect(), HashMap::new());
        let mut is_left_out = |path: &Path| {
            (path.ancestors().any(|above| littered.contains(above)) && !is_later(&self.path.join(path)))
                || self.is_built(path, &mut tagged)
        };
        for path in items(&untracked).filter(|path| !is_left_out(&jarvis_sys::path::of_bytes(path))) {
            match path.strip_suffix(b"/") {
                Some(folder) => nested.push(String::from_utf8_lossy(folder).into()),
                None => present.push(path),
            }
        }
        if gone.len() + present.len() > MAX_CHANGES {
            return Err(RepositoryError::TooManyChanges(MAX_CHANGES));
        }

        update(&index, &["--force-remove", "--stdin"], &joined(gone))?;
        let files: Vec<_> = present
            .iter()
            .copied()
            .filter(|path| !self.path.join(jarvis_sys::path::of_bytes(path)).is_symlink())
            .collect();
        if let Some(pristine) = (!files.is_empty()).then(|| self.repository.pristine()).transpose()?.flatten()
        {
            let filtered = pristine.filtered(&files)?;
            present.retain(|path| !filtered.contains(&*String::from_utf8_lossy(path)));
            let entries = filtered.iter().map(|path| pristine.clean(path, &self.path.join(path)));
            update(
                &index,
                &["--add", "--replace", "--index-info"],
                entries.collect::<Outcome<String>>()?.as_bytes(),
            )?;
        }
        update(&index, &["--add", "--replace", "--stdin"], &joined(present))?;
        Ok(Snapshot { tree: index.git()?.text(&["write-tree"])?, nested })
    }

    /// Returns the files, and whole folders, that git neither tracks nor ignores.
    pub fn untracked(&self) -> Outcome<Vec<String>> {
        let index = self.index()?;
        Ok(items(&untracked(&index, &["--directory", "--no-empty-directory"])?)
            .map(|path| String::from_utf8_lossy(path).into())
            .collect())
    }

    fn is_built(&self, path: &Path, known: &mut HashMap<PathBuf, bool>) -> bool {
        let mut below_top = path.ancestors().filter(|above| !above.as_os_str().is_empty());
        below_top.any(|above| {
            *known
                .entry(above.into())
                .or_insert_with(|| TAGS.iter().any(|tag| self.path.join(above).join(tag).is_file()))
        })
    }
}

fn untracked(index: &Index, options: &[&str]) -> Outcome<Vec<u8>> {
    let mut arguments = [&["ls-files", "-z", "--others", "--exclude-standard"], options].concat();
    arguments.extend(PRODUCTS.into_iter().flat_map(|pattern| ["--exclude", pattern]));
    Ok(index.git()?.bytes(&arguments, b"")?)
}

fn update(index: &Index, options: &[&str], input: &[u8]) -> Outcome<()> {
    if !input.is_empty() {
        index.git()?.bytes(&[&["update-index", "-z"], options].concat(), input)?;
    }
    Ok(())
}
