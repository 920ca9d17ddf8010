//! Keeping a base in step with its remote.

use jarvis_sys::git::Git;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Base, KnowledgeError};

/// What one sync did.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Synced {
    pub pulled: usize,
    pub pushed: usize,
    /// The user's own edits, which stay on this machine until they are committed.
    pub uncommitted: Vec<String>,
}

impl Base {
    /// Merges the remote's commits and pushes ours. `url` first becomes the remote, if given.
    pub fn sync(&self, url: Option<&str>) -> Result<Synced, KnowledgeError> {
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
                self.merge(&git, tip, upstream)?;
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

    fn merge(&self, git: &Git, tip: &str, upstream: String) -> Result<(), KnowledgeError> {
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
        let files = git.list(&["diff", "--name-only", "--diff-filter=U", "-z"])?;
        git.text(&["merge", "--abort"])?;
        if files.is_empty() {
            return Err(error.into());
        }
        Err(KnowledgeError::Conflict { base: self.root().into(), upstream, files })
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
