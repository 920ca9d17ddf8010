//! A repository, as a task uses it.
//!
//! Git is always told where its folder is, so nothing in a worktree can point it elsewhere. It runs no hook. It runs a
//! filter only in a checkout of the base commit that no agent has touched. The only branch that it can move is the one
//! that it is given, and only to a descendant of that branch's tip.

mod filters;
mod index;
mod remote;
mod snapshot;
mod submodules;
mod worktree;

use std::cell::OnceCell;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jarvis_sys::git::{Git, GitError};
pub use remote::Remote;
pub use snapshot::Snapshot;
pub use worktree::Worktree;

use crate::Repo;
use crate::inspection::Change;

const SETTINGS: [&str; 12] = [
    "core.hooksPath=/dev/null",
    // Each of these would leave files out, or take one for unchanged without looking.
    "core.sparseCheckout=false",
    "core.ignoreStat=false",
    "core.untrackedCache=false",
    "core.trustctime=true",
    "core.checkStat=default",
    "core.splitIndex=false",
    "index.sparse=false",
    "submodule.recurse=false",
    "core.safecrlf=false",
    // What the record says is kept must have reached the disk.
    "core.fsync=committed,reference",
    "core.fsyncMethod=batch",
];
const SUBMODULE: &str = "160000";

pub struct Repository {
    /// With every filter switched off.
    git: Git,
    filtering: Git,
    common: PathBuf,
    checkout: PathBuf,
    base: String,
    pristine: OnceCell<Option<filters::Pristine>>,
}

#[derive(Debug, thiserror::Error)]
pub enum RepositoryError {
    #[error("the repository in {} is gone", .0.display())]
    Gone(PathBuf),
    #[error("more than {0} files have changed; have git ignore what was built or installed")]
    TooManyChanges(usize),
    #[error("{} is checked out in {}; switch that to another branch", .0, .1.display())]
    InUse(String, PathBuf),
    #[error("git cannot reach the remote: {0}")]
    Unreachable(String),
    #[error("the remote refuses: {0}")]
    Refused(String),
    #[error(transparent)]
    Git(#[from] GitError),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

type Outcome<T> = Result<T, RepositoryError>;

impl Repository {
    /// Each git command shares the lock on `held` while it runs.
    pub fn open(repo: &Repo, held: Option<Arc<File>>) -> Outcome<Self> {
        if !repo.common.is_dir() {
            return Err(RepositoryError::Gone(repo.checkout.clone()));
        }
        let fixed = |git: Git| {
            SETTINGS.into_iter().fold(git.with("GIT_DIR", &repo.common), Git::setting).holding(held.clone())
        };
        Ok(Self {
            git: fixed(Git::looking_at(&repo.common)?),
            filtering: fixed(Git::new(&repo.common)),
            common: repo.common.clone(),
            checkout: repo.checkout.clone(),
            base: repo.base.clone(),
            pristine: OnceCell::new(),
        })
    }

    pub fn tree_of(&self, revision: &str) -> Outcome<Option<String>> {
        Ok(self.git.query(&["rev-parse", "--quiet", "--verify", &format!("{revision}^{{tree}}")])?)
    }

    pub fn has_path(&self, commit: &str, path: &str) -> Outcome<bool> {
        Ok(self.git.query(&["cat-file", "-e", &format!("{commit}:{path}")])?.is_some())
    }

    pub fn tip(&self, branch: &str) -> Outcome<Option<String>> {
        Ok(self.git.commit(&format!("refs/heads/{branch}"))?)
    }

    /// Returns whether a branch of this name cannot be made, because of itself or one above or below it.
    pub fn is_taken(&self, branch: &str) -> Outcome<bool> {
        let top = branch.split('/').next().unwrap_or(branch);
        let names = self.git.text(&[
            "for-each-ref",
            "--format=%(refname:lstrip=2)/",
            &format!("refs/heads/{top}"),
        ])?;
        let own = format!("{branch}/");
        Ok(names.lines().any(|name| name.starts_with(&own) || own.starts_with(name)))
    }

    /// Fails if a branch is checked out anywhere but in `own`, where moving it would change the ground under someone.
    pub fn require_free(&self, branch: &str, own: &Path) -> Outcome<()> {
        let (listed, wanted) =
            (self.git.text(&["worktree", "list", "--porcelain"])?, format!("branch refs/heads/{branch}"));
        let on_branch = listed.split("\n\n").filter(|entry| entry.lines().any(|line| line == wanted));
        let mut tops =
            on_branch.filter_map(|entry| entry.lines().next()?.strip_prefix("worktree ")).map(Path::new);
        tops.find(|top| jarvis_sys::path::real(top) != own)
            .map_or(Ok(()), |top| Err(RepositoryError::InUse(branch.into(), top.into())))
    }

    /// Makes a branch that does not exist.
    pub fn start_branch(&self, branch: &str, commit: &str) -> Outcome<()> {
        Ok(self.git.text(&["update-ref", &format!("refs/heads/{branch}"), commit, ""]).map(drop)?)
    }

    /// Adds one commit to a branch, unless that has moved from `tip`.
    pub fn commit(&self, branch: &str, tip: &str, tree: &str, message: &str) -> Outcome<String> {
        let git = self.git.clone().with_identity()?;
        let commit = commit_tree(&git, &[tip], tree, message)?;
        git.text(&["update-ref", "-m", "jarvis: task", &format!("refs/heads/{branch}"), &commit, tip])?;
        Ok(commit)
    }

    /// Keeps a tree under a name of Jarvis's own, which is no branch and is not pushed.
    pub fn keep(&self, name: &str, tree: &str) -> Outcome<()> {
        Ok(self.git.text(&["update-ref", &kept_as(name), tree]).map(drop)?)
    }

    pub fn kept(&self, name: &str) -> Outcome<Option<String>> {
        self.tree_of(&kept_as(name))
    }

    pub fn let_go(&self, name: &str) -> Outcome<()> {
        Ok(self.git.text(&["update-ref", "-d", &kept_as(name)]).map(drop)?)
    }

    /// Returns how a tree differs from the base commit.
    pub fn changes(&self, tree: &str) -> Outcome<Vec<Change>> {
        self.changes_between(&self.base, tree)
    }

    pub fn changes_between(&self, old: &str, new: &str) -> Outcome<Vec<Change>> {
        let fields = self.filtering.list(&["diff-tree", "-r", "-z", "--raw", "--no-renames", old, new])?;
        let change = |pair: &[String]| {
            let [old_mode, new_mode, old, new, _] =
                pair[0].trim_start_matches(':').split(' ').collect::<Vec<_>>()[..]
            else {
                return None;
            };
            let blob = |mode: &str, id: &str| (mode != "000000" && mode != SUBMODULE).then(|| id.to_owned());
            Some(Change { path: pair[1].clone(), old: blob(old_mode, old), new: blob(new_mode, new) })
        };
        Ok(fields.chunks_exact(2).filter_map(change).collect())
    }

    /// Returns each blob's text, or nothing for one that is binary or larger than `limit`.
    pub fn texts(&self, blobs: &[String], limit: u64) -> Outcome<Vec<String>> {
        let sizes = self
            .git
            .bytes(&["cat-file", "--batch-check=%(objectsize)"], (blobs.join("\n") + "\n").as_bytes())?;
        let is_small = |size: &str| size.parse().is_ok_and(|size: u64| size <= limit);
        let sizes = String::from_utf8_lossy(&sizes).into_owned();
        let wanted = blobs
            .iter()
            .zip(sizes.lines())
            .map(|(blob, size)| if is_small(size) { blob.clone() } else { String::new() });
        let text = |bytes: Option<Vec<u8>>| {
            String::from_utf8_lossy(
                &bytes.filter(|bytes| !bytes.iter().take(8_000).any(|&byte| byte == 0)).unwrap_or_default(),
            )
            .into()
        };
        Ok(self.git.files(&Vec::from_iter(wanted))?.into_iter().map(text).collect())
    }

    /// Returns the patch from the base commit to a tree, or only its summary. `name` goes before each path.
    pub fn diff(&self, tree: &str, name: &str, only_counts: bool) -> Outcome<String> {
        let prefix = |option: &str, side: &str| {
            format!("--{option}-prefix={side}/{name}{}", if name.is_empty() { "" } else { "/" })
        };
        let (old, new) = (prefix("src", "a"), prefix("dst", "b"));
        let form = if only_counts { "--stat" } else { "--patch" };
        let arguments =
            ["diff-tree", "-r", "-M", form, "--no-textconv", "--no-ext-diff", &old, &new, &self.base, tree];
        Ok(String::from_utf8_lossy(&self.git.clone().setting("core.quotePath=false").bytes(&arguments, b"")?)
            .into())
    }
}

fn kept_as(name: &str) -> String {
    format!("refs/{name}/work")
}

fn commit_tree(git: &Git, parents: &[&str], tree: &str, message: &str) -> Outcome<String> {
    let parents = parents.iter().flat_map(|&parent| ["-p", parent]);
    let arguments = Vec::from_iter(["commit-tree", "--no-gpg-sign", tree].into_iter().chain(parents));
    let id = git.bytes(&arguments, message.replace('\0', "").as_bytes())?;
    Ok(String::from_utf8_lossy(&id).trim().into())
}

/// Returns the items that git printed with `-z`. A file's name need not be text.
fn items(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.strip_suffix(b"\0").into_iter().flat_map(|output| output.split(|&byte| byte == 0))
}

fn joined<'a>(paths: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    paths.into_iter().flat_map(|path| path.iter().copied().chain([0])).collect()
}
