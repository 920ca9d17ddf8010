//! `jarvis file history`.

use std::path::PathBuf;

use jarvis_gate::Permit;
use jarvis_model::text::clip;
use jarvis_model::{Audience, Manifest, redact};
use jarvis_sys::git::Git;
use jarvis_sys::path::{fold, with_slashes};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::table::shows;
use crate::{App, AppError, Command, Dialogue, View};

const USUAL_LIMIT: usize = 30;
const MAX_DIFF_BYTES: usize = 100_000;

/// List the commits of the base, or of one of its files.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct FileHistory {
    /// A file or folder of the base [default: all of it]
    pub target: Option<PathBuf>,
    /// Show only this commit, with what it changed
    #[arg(long, value_name = "ID")]
    pub commit: Option<String>,
    /// How many to list [default: 30]
    #[arg(long, short = 'n', value_name = "COUNT")]
    pub limit: Option<usize>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct History {
    /// Newest first. A file outside the base has none here.
    pub revisions: Vec<Revision>,
    /// What `--commit` changed.
    pub diff: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Revision {
    pub commit: String,
    #[schemars(with = "String")]
    pub time: Timestamp,
    pub author: String,
    pub subject: String,
}

impl View for History {}

impl Command for FileHistory {
    const MANIFEST: Manifest = Manifest { audience: Audience::PersonOnly, ..shows("file history") };
    type View = History;

    fn run(self, app: &App, _: &dyn Dialogue, _: Permit) -> Result<History, AppError> {
        app.settings()?;
        let (root, mut history) = (app.base.root(), History { revisions: Vec::new(), diff: None });
        let target = self.target.map_or(root.into(), |given| fold(&app.world.resolve(&given)));
        let (is_there, shown) = (target.exists(), app.short(&target));
        let unknown = || {
            AppError::failed(
                format!("there is no {shown}, and the base has no commit of it"),
                "a relative path starts at the working folder",
            )
        };
        if !is_there && !target.starts_with(root) {
            return Err(unknown());
        }
        let Some(inner) = target.strip_prefix(root).ok().filter(|_| root.join(".git").exists()) else {
            return Ok(history);
        };
        let (git, path) = (Git::new(root).with("GIT_LITERAL_PATHSPECS", "1"), with_slashes(inner));
        let paths =
            Vec::from_iter(["--"].into_iter().chain(Some(path.as_str()).filter(|path| !path.is_empty())));
        let (start, limit) = match &self.commit {
            Some(id) if id.chars().all(|digit| digit.is_ascii_hexdigit()) && git.commit(id)?.is_some() => {
                (id.as_str(), 1)
            }
            Some(id) => {
                return Err(AppError::failed(
                    format!("the base has no commit `{id}`"),
                    "leave out --commit to list them",
                ));
            }
            None => ("HEAD", self.limit.unwrap_or(USUAL_LIMIT)),
        };
        let count = format!("--max-count={}", limit.min(1_000_000));
        let log = ["log", "-z", "--no-show-signature", "--format=%H%n%ct%n%an%n%s", &count, start];
        history.revisions =
            git.list(&[&log[..], &paths].concat())?.iter().filter_map(|lines| revision(lines)).collect();
        if history.revisions.is_empty() && !is_there {
            return Err(unknown());
        } else if self.commit.is_some() {
            let show = [
                "show",
                "--format=",
                "--no-show-signature",
                "--no-color",
                "--no-ext-diff",
                "--no-textconv",
                start,
            ];
            history.diff = Some(redact(&clip(&git.text(&[&show[..], &paths].concat())?, MAX_DIFF_BYTES)));
        }
        Ok(history)
    }
}

fn revision(lines: &str) -> Option<Revision> {
    let mut fields = lines.splitn(4, '\n');
    Some(Revision {
        commit: fields.next()?.into(),
        time: Timestamp::from_second(fields.next()?.parse().ok()?).ok()?,
        author: fields.next()?.into(),
        subject: fields.next().unwrap_or_default().into(),
    })
}
