//! Keeping a base in step with its remote.

use std::path::{Path, PathBuf};

use jarvis_sys::git::Git;
use jarvis_sys::path::with_slashes;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Base, KnowledgeError};

const NO_COMMIT: &str = "0000000000000000000000000000000000000000";

/// What one sync did.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Synced {
    pub pulled: usize,
    pub pushed: usize,
    /// The user's own edits, which stay on this machine until they are committed.
    pub uncommitted: Vec<String>,
}

/// Merges what git cannot merge by lines. It is given the files in conflict and a way to read any file's
/// [`Versions`], and returns the texts to write.
pub type Settle<'a> = &'a dyn Fn(&[PathBuf], &dyn Fn(&Path) -> Option<Versions>) -> Vec<(PathBuf, String)>;

/// A file where the two histories parted, on this machine, and on the remote. One that is absent is empty.
pub type Versions = [String; 3];

impl Base {
    /// Merges the remote's commits and pushes ours. `url` first becomes the remote, if given.
    pub fn sync(&self, url: Option<&str>, settle: Settle) -> Result<Synced, KnowledgeError> {
        let git = self.repository()?;
        let branch = git.query(&["symbolic-ref", "--quiet", "--short", "HEAD"])?.ok_or_else(|| {
            KnowledgeError::refused(
                "the base is on no branch",
                format!("run `git switch main` in {}", self.root().display()),
            )
        })?;
        // An address that does not answer must not replace one that works.
        url.map(|url| git.text(&["ls-remote", "--heads", "--", url])).transpose()?;
        let remote = remote(&git, &branch, url)?;
        let tracked = git.query(&["config", &format!("branch.{branch}.merge")])?;
        let theirs = tracked.as_deref().and_then(|name| name.strip_prefix("refs/heads/")).unwrap_or(&branch);
        let upstream = format!("{remote}/{theirs}");
        git.text(&["fetch", "--quiet", "--prune", &remote])?;

        let mut synced = Synced::default();
        let tip = git.commit(&format!("refs/remotes/{upstream}"))?;
        if let Some(tip) = &tip {
            synced.pulled = count(&git, &format!("HEAD..{tip}"))?;
            if synced.pulled > 0 {
                self.merge(&git, tip, upstream, settle)?;
            }
        }
        self.refresh_catalogue()?;
        synced.pushed = count(&git, &tip.map_or("HEAD".into(), |tip| format!("{tip}..HEAD")))?;
        if synced.pushed > 0 {
            git.text(&[
                "push",
                "--quiet",
                "--set-upstream",
                &remote,
                &format!("{branch}:refs/heads/{theirs}"),
            ])?;
        }
        synced.uncommitted = git.uncommitted()?;
        Ok(synced)
    }

    fn merge(&self, git: &Git, tip: &str, upstream: String, settle: Settle) -> Result<(), KnowledgeError> {
        let edited = git.uncommitted()?;
        // Two machines that each ran `jarvis init` share no commit.
        let options = [
            "--quiet",
            "--ff",
            "--no-edit",
            "--no-gpg-sign",
            "--no-autostash",
            "--allow-unrelated-histories",
        ];
        let message = format!("Merge {upstream}");
        let Err(error) = git.text(&[&["merge"][..], &options, &["-m", &message, tip]].concat()) else {
            return Ok(());
        };
        if git.commit("MERGE_HEAD")?.is_none() {
            return Err(KnowledgeError::refused(
                error.to_string(),
                format!(
                    "nothing was changed; commit your edits in {}, and sync again",
                    self.root().display()
                ),
            ));
        }
        let in_conflict = || git.list(&["diff", "--name-only", "--diff-filter=U", "-z"]);
        let finish = || {
            let files = in_conflict()?;
            if files.is_empty() {
                return Err(error.into());
            }
            self.write_settled(git, &files, &edited, settle)?;
            let files = in_conflict()?;
            if !files.is_empty() {
                return Err(KnowledgeError::Conflict { base: self.root().into(), upstream, files });
            }
            Ok(git.text(&["commit", "--quiet", "--no-gpg-sign", "-m", &message]).map(drop)?)
        };
        finish().or_else(|error| git.text(&["merge", "--abort"]).map_err(Into::into).and(Err(error)))
    }

    /// Stages what `settle` makes of a merge, unless that would replace an edit which is not committed.
    fn write_settled(
        &self,
        git: &Git,
        in_conflict: &[String],
        edited: &[String],
        settle: Settle,
    ) -> Result<(), KnowledgeError> {
        let name_of = |file: &Path| with_slashes(file.strip_prefix(self.root()).unwrap_or(file));
        let parting = git.query(&["merge-base", "HEAD", "MERGE_HEAD"])?;
        let versions = |file: &Path| {
            let commits = [parting.as_deref().unwrap_or(NO_COMMIT), "HEAD", "MERGE_HEAD"];
            let contents = git.files(&commits.map(|commit| format!("{commit}:{}", name_of(file)))).ok()?;
            let texts = contents.into_iter().map(|bytes| String::from_utf8(bytes.unwrap_or_default()).ok());
            texts.collect::<Option<Vec<_>>>()?.try_into().ok()
        };
        let settled =
            settle(&Vec::from_iter(in_conflict.iter().map(|name| self.root().join(name))), &versions);
        if settled.iter().any(|(file, _)| edited.contains(&name_of(file))) {
            return Ok(());
        }
        for (file, text) in settled {
            jarvis_sys::fs::replace(&file, text)?;
            git.text(&["add", "--", &name_of(&file)])?;
        }
        Ok(())
    }
}

/// Returns the name of the remote to sync with.
fn remote(git: &Git, branch: &str, url: Option<&str>) -> Result<String, KnowledgeError> {
    let names = git.text(&["remote"])?;
    let usual = names.lines().find(|name| *name == "origin").or(names.lines().next()).map(String::from);
    match (git.query(&["config", &format!("branch.{branch}.remote")])?.or(usual), url) {
        (Some(name), None) => Ok(name),
        (Some(name), Some(url)) => Ok(git.text(&["remote", "set-url", "--", &name, url]).map(|_| name)?),
        (None, Some(url)) => {
            Ok(git.text(&["remote", "add", "--", "origin", url]).map(|_| "origin".into())?)
        }
        (None, None) => Err(KnowledgeError::refused(
            "the base has no remote to sync with",
            "create an empty private repository, and run `jarvis sync --remote URL`",
        )),
    }
}

fn count(git: &Git, range: &str) -> Result<usize, KnowledgeError> {
    Ok(git.text(&["rev-list", "--count", range, "--"])?.parse().map_err(std::io::Error::other)?)
}
