//! Making, resetting and removing a worktree.

use std::path::{Path, PathBuf};

use jarvis_sys::fs::{read_text, remove_tree, replace_derived};
use jarvis_sys::git::Git;
use jarvis_sys::path::real;

use super::index::Index;
use super::{Outcome, Repository, items};

const MAX_POINTER_BYTES: u64 = 8 << 10;

pub struct Worktree<'r> {
    pub(super) repository: &'r Repository,
    pub path: PathBuf,
    /// Its folder within the repository's git folder.
    own: PathBuf,
}

impl Repository {
    /// Returns the worktree at a path, if both it and the repository's record of it are still there.
    pub fn worktree(&self, path: &Path) -> Option<Worktree<'_>> {
        let own = self.record_of(path).filter(|own| own.join("index").is_file())?;
        path.join(".git").is_file().then(|| Worktree { repository: self, path: path.into(), own })
    }

    /// Checks out the base commit, on no branch, in place of whatever is at `path`.
    pub fn check_out(&self, path: &Path) -> Outcome<Worktree<'_>> {
        self.remove(path)?;
        self.git.text(&[
            "worktree",
            "add",
            "--quiet",
            "--detach",
            "--no-checkout",
            &path.to_string_lossy(),
            &self.base,
        ])?;
        let own = self.record_of(path).ok_or_else(|| std::io::Error::other("git made no worktree"))?;
        in_tree(&self.filtering, path, &own.join("index")).text(&[
            "read-tree",
            "-u",
            "--reset",
            &self.base,
        ])?;
        self.copy_submodules(path)?;
        Ok(Worktree { repository: self, path: path.into(), own })
    }

    /// Removes a worktree with all that is in it.
    pub fn remove(&self, path: &Path) -> Outcome<()> {
        remove_tree(path)?;
        Ok(self.record_of(path).map_or(Ok(()), |own| remove_tree(&own))?)
    }

    fn record_of(&self, path: &Path) -> Option<PathBuf> {
        let records =
            std::fs::read_dir(self.common.join("worktrees")).ok()?.flatten().map(|entry| entry.path());
        records.into_iter().find(|own| {
            let pointer = read_text(&own.join("gitdir"), MAX_POINTER_BYTES).unwrap_or_default();
            own.join(pointer.trim()).parent().is_some_and(|top| real(top) == path)
        })
    }
}

impl Worktree<'_> {
    /// Puts it on a branch, and changes no file.
    pub fn attach(&self, branch: &str) -> Outcome<()> {
        Ok(self.own_git().text(&["symbolic-ref", "HEAD", &format!("refs/heads/{branch}")]).map(drop)?)
    }

    /// Returns whether it stands on a commit that nothing else leads to.
    pub fn has_loose_commit(&self) -> Outcome<bool> {
        let arguments = [
            "rev-list",
            "--ignore-missing",
            "-1",
            "HEAD",
            "--not",
            "--branches",
            "--tags",
            "--remotes",
            &self.repository.base,
            "--",
        ];
        Ok(!self.own_git().text(&arguments)?.is_empty())
    }

    /// Returns the tree that git has staged in it.
    pub fn staged(&self) -> Outcome<Option<String>> {
        Ok(self.index()?.git()?.query(&["write-tree"])?)
    }

    /// Stages the tree that was committed to a branch, if it is on that branch, so that git finds it clean.
    pub fn catch_up(&self, branch: &str, tree: &str) -> Outcome<()> {
        if self.own_git().query(&["symbolic-ref", "--quiet", "HEAD"])? != Some(format!("refs/heads/{branch}"))
        {
            return Ok(());
        }
        let index = self.index()?.distrusting_touched()?;
        index.git()?.text(&["read-tree", "--reset", tree])?;
        index.adopt()
    }

    /// Removes all that git does not track, ignored files too.
    pub fn sweep(&self) -> Outcome<()> {
        Ok(self.index()?.git()?.text(&["clean", "-ffdxq"]).map(drop)?)
    }

    /// Makes every tracked file what it is in `tree`.
    pub fn reset_to(&self, tree: &str) -> Outcome<()> {
        let index = self.index()?.distrusting_touched()?;
        let pristine = self.repository.pristine()?;
        let compare = ["diff-index", "-z", "--name-only", "--no-renames", "--ignore-submodules", tree];
        let differing = if pristine.is_some() { index.git()?.bytes(&compare, b"")? } else { Vec::new() };
        index.git()?.text(&["read-tree", "-u", "--reset", tree])?;
        let is_file = |path: &&[u8]| {
            let file = self.path.join(jarvis_sys::path::of_bytes(path));
            file.is_file() && real(&file) == file
        };
        if let Some(pristine) = pristine {
            for path in pristine.filtered(&Vec::from_iter(items(&differing).filter(is_file)))? {
                replace_derived(&self.path.join(&path), pristine.smudge(tree, &path)?)?;
            }
        }
        index.adopt()
    }

    pub(super) fn index(&self) -> Outcome<Index> {
        Index::copy(self.repository, &self.path, self.own.join("index"))
    }

    fn own_git(&self) -> Git {
        self.repository.git.clone().with("GIT_DIR", &self.own)
    }
}

pub(super) fn in_tree(git: &Git, top: &Path, index: &Path) -> Git {
    git.clone().in_folder(top).with("GIT_WORK_TREE", top).with("GIT_INDEX_FILE", index)
}
