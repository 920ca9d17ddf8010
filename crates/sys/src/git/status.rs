//! What a working tree holds that its last commit does not.

use super::{Git, GitError};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Status {
    /// `None` before the first commit.
    pub commit: Option<String>,
    /// `None` on no branch.
    pub branch: Option<String>,
    /// The paths, from the tree's top, that differ from the commit or are new and not ignored.
    pub changed: Vec<String>,
    /// Those of them that a merge left unresolved.
    pub conflicted: Vec<String>,
}

impl Git {
    /// Returns the status of all that is in and below this folder. A submodule's own files are not looked at.
    pub fn status(&self) -> Result<Status, GitError> {
        let entries = self.list(&[
            "status",
            "--porcelain=v2",
            "-z",
            "--branch",
            "--no-ahead-behind",
            "--untracked-files=all",
            "--no-renames",
            "--ignore-submodules=dirty",
            "--",
            ".",
        ])?;
        let mut status = Status::default();
        for entry in &entries {
            let field = |at: usize| entry.splitn(at + 1, ' ').nth(at).map(String::from);
            match entry.split(' ').take(2).collect::<Vec<_>>()[..] {
                ["#", "branch.oid"] => status.commit = field(2).filter(|id| id != "(initial)"),
                ["#", "branch.head"] => status.branch = field(2).filter(|name| name != "(detached)"),
                ["1", _] => status.changed.extend(field(8)),
                ["?", _] => status.changed.extend(field(1)),
                ["u", _] => {
                    status.changed.extend(field(10));
                    status.conflicted.extend(field(10));
                }
                _ => {}
            }
        }
        Ok(status)
    }
}
