//! Fetching, pushing, and taking in what others have pushed. Nothing is ever forced.

use jarvis_gate::Permit;
use jarvis_model::redact;
use jarvis_model::text::{clip, one_line};
use jarvis_sys::git::{Git, GitError};

use super::{Outcome, Repository, RepositoryError, commit_tree, items};

/// Git's words for a failure that waiting does not cure.
const REFUSALS: [&str; 7] = [
    "remote rejected",
    "Authentication failed",
    "could not read Username",
    "Permission denied",
    "error: 403",
    "error: 30",
    "not found",
];

/// A remote by its name, with the settings that let git in.
pub struct Remote {
    pub name: String,
    pub settings: Vec<(String, String)>,
}

impl Repository {
    /// Returns the tip of a remote's branch, if it has that.
    pub fn remote_tip(&self, remote: &Remote, branch: &str) -> Outcome<Option<String>> {
        let name = format!("refs/heads/{branch}");
        let listed = self.reach(remote, &["ls-remote", "--", &remote.name, &name])?;
        Ok(listed.lines().find_map(|line| Some(line.strip_suffix(&name)?.strip_suffix('\t')?.into())))
    }

    /// Does the same, and brings that commit here.
    pub fn fetch(&self, remote: &Remote, branch: &str) -> Outcome<Option<String>> {
        let Some(tip) = self.remote_tip(remote, branch)? else { return Ok(None) };
        if self.git.query(&["rev-list", "--quiet", "--objects", &tip, "--not", "--all", "--"])?.is_none() {
            let options = [
                "--quiet",
                "--no-tags",
                "--no-write-fetch-head",
                "--refmap=",
                "--no-prune",
                "--no-recurse-submodules",
                "--no-auto-gc",
            ];
            self.reach(
                remote,
                &[&["fetch"][..], &options, &["--", &remote.name, &format!("refs/heads/{branch}")]].concat(),
            )?;
        }
        // A checkout would ask for these without the token.
        let attributes = self.git.query(&["cat-file", "blob", &format!("{tip}:.gitattributes")])?;
        if attributes.is_some_and(|text| text.contains("filter=lfs")) && self.has_lfs()? {
            self.reach(remote, &["lfs", "fetch", &remote.name, &tip])?;
        }
        Ok(Some(tip))
    }

    /// Puts a commit on a remote's branch. Returns false if someone else has pushed there.
    pub fn push(&self, _permit: &Permit, remote: &Remote, branch: &str, commit: &str) -> Outcome<bool> {
        // LFS would send its files from a hook.
        if self.common.join("lfs/objects").is_dir() && self.has_lfs()? {
            self.reach(remote, &["lfs", "push", &remote.name, commit])?;
        }
        let options = [
            "push",
            "--quiet",
            "--no-verify",
            "--no-follow-tags",
            "--no-signed",
            "--recurse-submodules=no",
            "--",
        ];
        let Err(error) = self.reach(
            remote,
            &[&options[..], &[&remote.name, &format!("{commit}:refs/heads/{branch}")]].concat(),
        ) else {
            return Ok(true);
        };
        match self.fetch(remote, branch) {
            Ok(Some(theirs)) if self.leads_to(commit, &theirs)? => Ok(true),
            Ok(Some(theirs)) if !self.leads_to(&theirs, commit)? => Ok(false),
            _ => Err(error),
        }
    }

    /// Returns whether a commit is another, or one of its ancestors.
    pub fn leads_to(&self, older: &str, newer: &str) -> Outcome<bool> {
        Ok(self.git.query(&["merge-base", "--is-ancestor", older, newer])?.is_some())
    }

    pub fn fork_point(&self, one: &str, other: &str) -> Outcome<Option<String>> {
        Ok(self.git.query(&["merge-base", one, other])?)
    }

    /// Returns the tree that two commits would give together, or the files in which they conflict.
    pub fn merged(&self, one: &str, other: &str) -> Outcome<Result<String, Vec<String>>> {
        let arguments = ["merge-tree", "--stdin", "--write-tree", "--name-only", "--no-messages"];
        let output = self.git.bytes(&arguments, format!("{one} {other}\n").as_bytes())?;
        let mut fields = items(&output)
            .take_while(|field| !field.is_empty())
            .map(|field| String::from_utf8_lossy(field).into_owned());
        let (is_clean, tree) =
            (fields.next().is_some_and(|status| status == "1"), fields.next().unwrap_or_default());
        Ok(if is_clean { Ok(tree) } else { Err(fields.collect()) })
    }

    /// Makes a commit that is on no branch.
    pub fn loose_commit(&self, parents: &[&str], tree: &str, message: &str) -> Outcome<String> {
        commit_tree(&self.git.clone().with_identity()?, parents, tree, message)
    }

    /// Moves a branch from `tip` to a descendant of that.
    pub fn advance(&self, branch: &str, tip: &str, to: &str) -> Outcome<()> {
        self.git.text(&["merge-base", "--is-ancestor", tip, to])?;
        Ok(self
            .git
            .text(&["update-ref", "-m", "jarvis: task", &format!("refs/heads/{branch}"), to, tip])
            .map(drop)?)
    }

    /// Returns a commit's tree with some more files, each given by its path and its text.
    pub fn tree_with(&self, commit: &str, files: &[(String, String)]) -> Outcome<String> {
        let scratch = jarvis_sys::fs::scratch_folder()?;
        let git = self.git.clone().with("GIT_INDEX_FILE", scratch.path().join("index"));
        git.text(&["read-tree", commit])?;
        for (path, text) in files {
            // In the user's checkout, whose filters may have to encrypt it.
            let blob = Git::new(&self.checkout)
                .bytes(&["hash-object", "-w", "--stdin", &format!("--path={path}")], text.as_bytes())?;
            git.text(&[
                "update-index",
                "--add",
                "--cacheinfo",
                &format!("100644,{},{path}", String::from_utf8_lossy(&blob).trim()),
            ])?;
        }
        Ok(git.text(&["write-tree"])?)
    }

    fn has_lfs(&self) -> Outcome<bool> {
        Ok(self.git.query(&["lfs", "version"])?.is_some())
    }

    /// The settings go by the environment, so that no token stands on a command line.
    fn reach(&self, remote: &Remote, arguments: &[&str]) -> Outcome<String> {
        let git = self
            .filtering
            .clone()
            .in_folder(&self.checkout)
            .with("GIT_TERMINAL_PROMPT", "0")
            .with("LC_ALL", "C");
        let git = git
            .setting("http.lowSpeedLimit=1")
            .setting("http.lowSpeedTime=60")
            .with("GIT_CONFIG_COUNT", remote.settings.len().to_string());
        let git = remote.settings.iter().enumerate().fold(git, |git, (at, (key, value))| {
            git.with(&format!("GIT_CONFIG_KEY_{at}"), key).with(&format!("GIT_CONFIG_VALUE_{at}"), value)
        });
        git.text(arguments).map_err(|error| {
            let GitError::Failed { message, .. } = error else { return error.into() };
            let said = clip(&one_line(&redact(&message)), 500).into_owned();
            if REFUSALS.iter().any(|sign| message.contains(sign)) {
                RepositoryError::Refused(said)
            } else {
                RepositoryError::Unreachable(said)
            }
        })
    }
}
