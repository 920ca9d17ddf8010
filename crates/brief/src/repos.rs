//! Repositories: finding them, and the work in them that is new, uncommitted or unpushed.

mod history;
mod noise;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use history::{Commit, News, Tips};
use jarvis_model::Digest;
use jarvis_sys::git::{Checkout, Git, GitError, Status};
use jarvis_sys::path::real;
use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::cursor::{Cursors, before};
use crate::gather::Tally;
use crate::words::some_of;
use crate::{Places, Request, Source};

/// A repository that no project and no session names is followed until it has been quiet for this long.
const FOLLOWED_FOR: SignedDuration = SignedDuration::from_hours(30 * 24);
const MAX_LISTED: usize = 30;
/// The files by which git remembers an operation that waits for a person.
const OPERATIONS: [(&str, &str); 5] = [
    ("rebase-merge", "rebase"),
    ("rebase-apply", "rebase"),
    ("MERGE_HEAD", "merge"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
];

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Repo {
    /// Its main working tree.
    pub path: String,
    pub project: String,
    /// The latest that a person or an agent wrote, on any local branch.
    pub commits: Vec<Commit>,
    pub commit_count: usize,
    /// How many more a program made.
    pub auto_commits: usize,
    /// The files that all of them changed, the most changed first.
    pub files: Vec<String>,
    pub file_count: usize,
    pub insertions: u64,
    pub deletions: u64,
    pub worktrees: Vec<Worktree>,
    pub unpushed: Vec<Unpushed>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Worktree {
    pub path: String,
    pub branch: Option<String>,
    pub uncommitted: Vec<String>,
    pub uncommitted_count: usize,
    pub conflicts: usize,
    /// The merge, rebase or the like that is half done.
    pub operation: Option<String>,
}

/// A branch with commits that no remote is known to have.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Unpushed {
    pub branch: String,
    pub commits: usize,
    pub remote: String,
    /// Whether the remote has moved on too, so that a push would be refused.
    #[serde(rename = "behind")]
    pub is_behind: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Cursor {
    time: Timestamp,
    /// When it last had news.
    moved: Timestamp,
    tips: Tips,
    /// Stands for its uncommitted work.
    unfinished: String,
}

pub(crate) struct Reading {
    tops: Vec<PathBuf>,
    since: Timestamp,
    outcome: Result<Found, GitError>,
}

struct Found {
    news: News,
    trees: Vec<(PathBuf, Status)>,
    unpushed: Vec<Unpushed>,
    cursor: Cursor,
    is_new: bool,
    warnings: Vec<String>,
}

/// Returns the working trees of each repository, and warns once of each folder that is gone.
pub(crate) fn find(
    request: &Request,
    places: &dyn Places,
    worked_in: &BTreeSet<PathBuf>,
    old: &Cursors,
    cursors: &mut Cursors,
    warnings: &mut Vec<String>,
) -> Vec<Vec<PathBuf>> {
    if !request.reads(Source::Repos) {
        return Vec::new();
    }
    let followed = old.repos.iter().filter(|(_, cursor)| cursor.moved >= before(request.now, FOLLOWED_FOR));
    let followed = followed.map(|(path, _)| Path::new(path)).filter(|path| places.is_asked(None, Some(path)));
    let sources = request.projects.iter().flat_map(|project| &project.sources);
    let folders = worked_in.iter().chain(sources).map(PathBuf::as_path).chain(followed);
    let (mut sites, mut gone) = (BTreeMap::new(), BTreeSet::new());
    for folder in folders.filter(|folder| folder.is_absolute() && !places.is_withheld(folder)) {
        // A repository of dotfiles would make all of home uncommitted work.
        let checkout = Checkout::holding(&real(folder))
            .filter(|found| !real(&request.machine.home).starts_with(&found.root));
        match checkout {
            Some(checkout) => {
                sites.entry(checkout.common.clone()).or_insert_with(|| checkout.worktrees());
            }
            None if !folder.exists() => gone.extend([folder.to_string_lossy().into_owned()]),
            None => {}
        }
    }
    let unheard: Vec<_> = gone.difference(&old.gone).map(|folder| request.short(folder)).collect();
    if !unheard.is_empty() {
        let verb = if unheard.len() == 1 { "is" } else { "are" };
        warnings.push(format!("{} {verb} gone", some_of(&unheard, 3, unheard.len())));
    }
    cursors.gone = gone;
    sites.values_mut().for_each(|tops| tops.retain(|top| !places.is_withheld(top)));
    sites.into_values().filter(|tops| !tops.is_empty()).collect()
}

pub(crate) fn read(request: &Request, tops: &[PathBuf], old: &Cursors, is_outward: bool) -> Reading {
    let cursor = old.repos.get(&*tops[0].to_string_lossy());
    let since = cursor.map(|cursor| cursor.time).or(old.repos_time).unwrap_or(request.start());
    // One that could not be read at first has a time, and no tips.
    let outcome = look(request, tops, cursor.filter(|cursor| !cursor.tips.is_empty()), since, is_outward);
    Reading { tops: tops.into(), since, outcome }
}

fn look(
    request: &Request,
    tops: &[PathBuf],
    old: Option<&Cursor>,
    since: Timestamp,
    is_outward: bool,
) -> Result<Found, GitError> {
    let git = Git::looking_at(&tops[0])?;
    let (mut trees, mut warnings) = (vec![(tops[0].clone(), git.status()?)], Vec::new());
    for top in &tops[1..] {
        match Git::looking_at(top).and_then(|git| git.status()) {
            Ok(status) => trees.push((top.clone(), status)),
            Err(error) => warnings.push(error.to_string()),
        }
    }
    let references = history::references(&git, &trees)?;
    let news = history::since(&git, &references, old.map(|cursor| &cursor.tips), since, is_outward)?;
    warnings.extend(news.rewritten.first().map(|_| {
        let branches = some_of(&news.rewritten, 3, news.rewritten.len());
        format!("{branches} in {} was rebased, amended or reset", request.short(&tops[0]))
    }));
    let unpushed = history::unpushed(&git, &references)?;
    let stamps = trees.iter().flat_map(|(top, status)| status.changed.iter().map(move |file| top.join(file)));
    let stamps = stamps.map(|file| {
        let stamp = file.symlink_metadata().ok().map(|metadata| (metadata.len(), metadata.modified().ok()));
        format!("{file:?}{stamp:?}")
    });
    let unfinished = Digest::of(stamps).short().to_owned();
    let has_work = trees.iter().any(|(_, status)| !status.changed.is_empty());
    let is_new = !news.commits.is_empty()
        || !news.changes.is_empty()
        || old.map_or(has_work || !unpushed.is_empty(), |cursor| has_work && cursor.unfinished != unfinished);
    let moved = old.filter(|_| !is_new).map_or(request.now, |cursor| cursor.moved);
    let cursor = Cursor { time: request.now, moved, tips: references.tips, unfinished };
    Ok(Found { news, trees, unpushed, cursor, is_new, warnings })
}

/// Returns the repositories that have no news, whose work may still be unfinished.
pub(crate) fn add(readings: Vec<Reading>, tally: &mut Tally) -> Vec<Repo> {
    let (now, mut quiet) = (tally.request.now, Vec::new());
    if tally.request.reads(Source::Repos) {
        tally.reaches_back_to(tally.cursors.repos_time.unwrap_or(tally.request.start()));
        tally.cursors.repos_time = Some(now);
        tally.cursors.repos.retain(|_, cursor| cursor.time >= before(now, FOLLOWED_FOR));
    }
    for Reading { tops, since, outcome } in readings {
        let path = tops[0].to_string_lossy().into_owned();
        let found = match outcome {
            Ok(found) => found,
            Err(error) => {
                tally.warnings.push(error.to_string());
                tally.cursors.repos.entry(path).or_insert(Cursor {
                    time: since,
                    moved: now,
                    ..Cursor::default()
                });
                continue;
            }
        };
        let repo = view(&found, &tops[0], tally);
        tally.warnings.extend(found.warnings);
        tally.cursors.repos.insert(path, found.cursor);
        if found.is_new { &mut tally.briefing.repos } else { &mut quiet }.push(repo);
    }
    quiet
}

fn view(found: &Found, top: &Path, tally: &Tally) -> Repo {
    let is_shown = |top: &Path, file: &str| !tally.places.is_withheld(&top.join(file));
    let mut changes: Vec<_> = found.news.changes.iter().filter(|(file, _)| is_shown(top, file)).collect();
    changes.sort_by_key(|(_, (added, removed))| std::cmp::Reverse(added + removed));
    let is_open = |commit: &&Commit| commit.files.iter().all(|file| is_shown(top, file));
    let commits: Vec<_> = found.news.commits.iter().filter(is_open).cloned().collect();
    let written = noise::written(&commits);
    let worktree = |(top, status): &(PathBuf, Status)| {
        let uncommitted: Vec<_> = status.changed.iter().filter(|file| is_shown(top, file)).collect();
        let own = Checkout::at(top).map(|checkout| checkout.own_folder()).unwrap_or_default();
        Worktree {
            path: top.to_string_lossy().into(),
            branch: status.branch.clone(),
            uncommitted: uncommitted.iter().take(MAX_LISTED).map(|file| (*file).clone()).collect(),
            uncommitted_count: uncommitted.len(),
            conflicts: status.conflicted.len(),
            operation: OPERATIONS
                .iter()
                .find(|(file, _)| own.join(file).exists())
                .map(|(_, name)| (*name).into()),
        }
    };
    let veiled = |commit: &&Commit| Commit { subject: tally.veiled(&commit.subject), ..(*commit).clone() };
    Repo {
        path: top.to_string_lossy().into(),
        project: tally.places.project(top),
        commits: written.iter().take(MAX_LISTED).map(veiled).collect(),
        commit_count: written.len(),
        auto_commits: commits.len() - written.len(),
        files: changes.iter().take(MAX_LISTED).map(|(file, _)| (*file).clone()).collect(),
        file_count: changes.len(),
        insertions: changes.iter().map(|(_, lines)| lines.0).sum(),
        deletions: changes.iter().map(|(_, lines)| lines.1).sum(),
        worktrees: found.trees.iter().map(worktree).collect(),
        unpushed: found.unpushed.clone(),
    }
}
