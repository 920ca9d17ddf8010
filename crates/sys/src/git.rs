//! The git command, and what can be read from a checkout without starting it.

mod checkout;
mod exclude;
mod looking;
mod objects;
mod status;

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Output;
use std::sync::Arc;

pub use checkout::Checkout;
pub use status::Status;

/// Variables that would point git at another repository, as they do inside a git hook.
const REDIRECTING_VARIABLES: [&str; 9] = [
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_NAMESPACE",
    "GIT_PREFIX",
];

/// Every repository has the one of its kind of hash.
const EMPTY_TREES: [&str; 2] = [
    "4b825dc642cb6eb9a060e54bf8d69288fbee4904",
    "6ef19b41225c5369f1c104d45d8d85efa9b057b53b14b4b9b939dd74decc5321",
];

/// The git command, run in one folder.
#[derive(Clone, Debug)]
pub struct Git {
    folder: PathBuf,
    variables: Vec<(String, OsString)>,
    settings: Vec<String>,
    held: Option<Arc<File>>,
}

#[derive(Debug, thiserror::Error)]
pub enum GitError {
    #[error("cannot start git, which Jarvis needs on the PATH: {0}")]
    Start(std::io::Error),
    #[error("`git {subcommand}` failed in {}: {message}", folder.display())]
    Failed { subcommand: String, folder: PathBuf, message: String },
}

impl Git {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.into(), variables: Vec::new(), settings: Vec::new(), held: None }
    }

    /// Returns the same command with one more environment variable.
    #[must_use]
    pub fn with(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name.into(), value.as_ref().into()));
        self
    }

    /// Returns the same command with one more `key=value` of git's settings.
    #[must_use]
    pub fn setting(mut self, setting: &str) -> Self {
        self.settings.push(setting.into());
        self
    }

    #[must_use]
    pub fn in_folder(self, folder: &Path) -> Self {
        Self { folder: folder.into(), ..self }
    }

    /// Makes each command without input share an empty file's lock, which then lasts until git has ended too.
    #[must_use]
    pub fn holding(self, held: Option<Arc<File>>) -> Self {
        Self { held, ..self }
    }

    /// Returns the same command, which commits under Jarvis's name if git knows none of the user's.
    pub fn with_identity(self) -> Result<Self, GitError> {
        if self
            .query(&["var", "GIT_AUTHOR_IDENT"])?
            .and(self.query(&["var", "GIT_COMMITTER_IDENT"])?)
            .is_some()
        {
            return Ok(self);
        }
        Ok(["AUTHOR", "COMMITTER"].into_iter().fold(self, |git, role| {
            git.with(&format!("GIT_{role}_NAME"), "Jarvis")
                .with(&format!("GIT_{role}_EMAIL"), "jarvis@localhost")
        }))
    }

    /// Returns what a successful command printed, without its last line end.
    pub fn text(&self, arguments: &[&str]) -> Result<String, GitError> {
        let bytes = self.bytes(arguments, b"")?;
        Ok(String::from_utf8_lossy(&bytes).trim_end_matches('\n').into())
    }

    /// Returns the items that a successful command printed with `-z`.
    pub fn list(&self, arguments: &[&str]) -> Result<Vec<String>, GitError> {
        Ok(self.text(arguments)?.split_terminator('\0').map(String::from).collect())
    }

    /// Returns what a command printed, or `None` if it answered no through its exit code.
    pub fn query(&self, arguments: &[&str]) -> Result<Option<String>, GitError> {
        match self.text(arguments) {
            Ok(text) => Ok(Some(text)),
            Err(GitError::Failed { .. }) => Ok(None),
            Err(error @ GitError::Start(_)) => Err(error),
        }
    }

    /// Returns the exact output of a successful command that was given `input`.
    pub fn bytes(&self, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>, GitError> {
        let mut command = crate::process::command("git");
        for name in REDIRECTING_VARIABLES {
            command.env_remove(name);
        }
        command.env("GIT_LITERAL_PATHSPECS", "1").env("GIT_OPTIONAL_LOCKS", "0");
        command.envs(self.variables.iter().map(|(name, value)| (name, value)));
        command.args(self.settings.iter().flat_map(|setting| ["-c", setting]));
        // A repository's own settings must not start a program when Jarvis only looks at it.
        command.args(["-c", "core.fsmonitor=false", "-C"]).arg(&self.folder).args(arguments);
        let output = match self.held.as_ref().filter(|_| input.is_empty()) {
            Some(held) => held.try_clone().and_then(|held| command.stdin(held).output()),
            None => crate::process::output_with_input(&mut command, input),
        };
        let Output { status, stdout, stderr } = output.map_err(GitError::Start)?;
        if status.success() {
            return Ok(stdout);
        }
        Err(GitError::Failed {
            subcommand: arguments.first().copied().unwrap_or_default().into(),
            folder: self.folder.clone(),
            message: String::from_utf8_lossy(if stderr.is_empty() { &stdout } else { &stderr }).trim().into(),
        })
    }

    /// Returns the commit that `revision` names, if any.
    pub fn commit(&self, revision: &str) -> Result<Option<String>, GitError> {
        self.query(&[
            "rev-parse",
            "--quiet",
            "--verify",
            "--end-of-options",
            &format!("{revision}^{{commit}}"),
        ])
    }

    /// Returns what `diff-tree` lists between two commits, below this folder. With no `from`, all is new.
    pub fn differences(&self, from: Option<&str>, to: &str, form: &[&str]) -> Result<Vec<String>, GitError> {
        let from = from.unwrap_or(EMPTY_TREES[usize::from(to.len() > EMPTY_TREES[0].len())]);
        let start = ["diff-tree", "-r", "-z", "--no-textconv", "--no-ext-diff"];
        self.list(&[&start, form, &[from, to, "--", "."]].concat())
    }

    /// Returns the paths, from the repository's root, that differ from `HEAD` or are new and not ignored.
    pub fn uncommitted(&self) -> Result<Vec<String>, GitError> {
        let entries = self.list(&["status", "--porcelain", "-z", "--untracked-files=all", "--no-renames"])?;
        Ok(entries.iter().filter_map(|entry| entry.get(3..)).map(String::from).collect())
    }

    /// Returns those of some paths that git ignores. A file that it tracks is never one, nor any outside a repository.
    pub fn ignored(&self, paths: &[String]) -> Vec<String> {
        let input: String = paths.iter().map(|path| format!("{path}\0")).collect();
        let git = self.clone().with("GIT_LITERAL_PATHSPECS", "0");
        let output = git.bytes(&["check-ignore", "-z", "--stdin"], input.as_bytes()).unwrap_or_default();
        String::from_utf8_lossy(&output).split_terminator('\0').map(String::from).collect()
    }

    /// Returns the content of each `REVISION:PATH`, or `None` where there is no such file.
    pub fn files(&self, names: &[String]) -> Result<Vec<Option<Vec<u8>>>, GitError> {
        let input: String = names.iter().map(|name| format!("{}\n", name.replace('\n', " "))).collect();
        let output = self.bytes(&["cat-file", "--batch=%(objectsize)"], input.as_bytes())?;
        let mut rest = output.as_slice();
        let mut next = || {
            let (header, after) = rest.split_at(rest.iter().position(|&byte| byte == b'\n')? + 1);
            rest = after;
            let size: usize = std::str::from_utf8(header).ok()?.trim_end().parse().ok()?;
            let content = rest.get(..size)?.to_vec();
            rest = rest.get(size + 1..)?;
            Some(content)
        };
        Ok(names.iter().map(|_| next()).collect())
    }
}
