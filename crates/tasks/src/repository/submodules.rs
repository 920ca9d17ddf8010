//! Submodules, as plain files from the user's own checkout. Nothing is fetched, and no change to one is committed.

use std::path::{Path, PathBuf};

use jarvis_sys::git::{Checkout, Git};

use super::worktree::in_tree;
use super::{Outcome, Repository, SUBMODULE, Worktree};

struct Submodule {
    /// From the top of the outermost repository.
    path: PathBuf,
    commit: String,
    git: Git,
}

impl Repository {
    pub(super) fn copy_submodules(&self, top: &Path) -> Outcome<()> {
        for Submodule { path, commit, git } in
            list(&self.filtering, &self.base, &self.checkout, Path::new(""))?
        {
            let scratch = jarvis_sys::fs::scratch_folder()?;
            in_tree(&git, &top.join(path), &scratch.path().join("index")).text(&[
                "read-tree",
                "-u",
                "--reset",
                &commit,
            ])?;
        }
        Ok(())
    }
}

impl Worktree<'_> {
    /// Returns those with a tracked file that `is_changed`.
    pub(super) fn changed_submodules(&self, is_changed: impl Fn(&Path) -> bool) -> Outcome<Vec<String>> {
        let (repository, mut changed) = (self.repository, Vec::new());
        for Submodule { path, commit, git } in
            list(&repository.git, &repository.base, &repository.checkout, Path::new(""))?
        {
            let files = git.list(&["ls-tree", "-r", "-z", "--name-only", "--full-tree", &commit])?;
            let mut files = files.iter().map(|name| self.path.join(&path).join(name));
            changed.extend(
                files
                    .any(|file| !file.is_dir() && is_changed(&file))
                    .then(|| jarvis_sys::path::with_slashes(&path)),
            );
        }
        Ok(changed)
    }
}

/// Returns the submodules of a commit that the checkout has, each before its own.
fn list(git: &Git, commit: &str, checkout: &Path, below: &Path) -> Outcome<Vec<Submodule>> {
    let mut all = Vec::new();
    if !checkout.join(below).join(".gitmodules").exists() {
        return Ok(all);
    }
    for entry in git.list(&["ls-tree", "-r", "-z", "--full-tree", commit])? {
        let link =
            entry.strip_prefix(SUBMODULE).and_then(|rest| rest.strip_prefix(" commit ")?.split_once('\t'));
        let Some((id, path)) = link.map(|(id, path)| (id, below.join(path))) else { continue };
        let Some(inner) = Checkout::at(&checkout.join(&path)) else { continue };
        let git = git.clone().with("GIT_DIR", &inner.common);
        if git.commit(id)?.is_some() {
            let within = list(&git, id, checkout, &path)?;
            all.extend([Submodule { path, commit: id.into(), git }].into_iter().chain(within));
        }
    }
    Ok(all)
}
