//! The commits of a repository since its cursor, and what they add up to.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;

use jarvis_model::redact;
use jarvis_sys::git::{Git, GitError, Status};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Unpushed;
use crate::words::gist;

const MAX_COMMITS: &str = "--max-count=5000";
/// Each branch that adds to the diffstat costs a run of git.
const MAX_BRANCHES: usize = 20;
const MAX_SUBJECT_BYTES: usize = 200;
const BRANCHES: &str = "refs/heads/";

/// The commit of each branch, and of each working tree that is on none.
pub type Tips = BTreeMap<String, String>;

pub struct References {
    pub tips: Tips,
    /// The main working tree's tip.
    current: Option<String>,
    branches: BTreeMap<String, Branch>,
    first_remote: Option<String>,
}

struct Branch {
    /// When its tip was committed, in Unix seconds.
    committed: i64,
    remote: Option<String>,
    /// Whether its upstream has commits that it lacks.
    is_behind: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Commit {
    pub id: String,
    pub subject: String,
    pub author: String,
    #[schemars(with = "String")]
    pub time: Timestamp,
    #[serde(skip)]
    pub(super) parents: Vec<String>,
    /// What it changed, if that was asked for.
    #[serde(skip)]
    pub(super) files: Vec<String>,
}

#[derive(Default)]
pub struct News {
    pub commits: Vec<Commit>,
    /// The lines added to and removed from each file.
    pub changes: BTreeMap<String, (u64, u64)>,
    /// The branches that no longer hold the commit that they had.
    pub rewritten: Vec<String>,
}

pub fn references(git: &Git, trees: &[(PathBuf, Status)]) -> Result<References, GitError> {
    let format = "--format=%(refname) %(objectname) %(committerdate:unix) %(upstream:trackshort) %(upstream:remotename)";
    let listed = git.text(&["for-each-ref", format, BRANCHES, "refs/remotes/"])?;
    let current = trees.first().and_then(|(_, status)| status.branch.clone());
    let mut found = References { tips: Tips::new(), current, branches: BTreeMap::new(), first_remote: None };
    for line in listed.lines() {
        let [name, id, time, track, remote] = line.splitn(5, ' ').collect::<Vec<_>>()[..] else { continue };
        if let Some(branch) = name.strip_prefix(BRANCHES) {
            found.tips.insert(branch.into(), id.into());
            let remote = (!matches!(remote, "" | ".")).then(|| remote.into());
            let facts =
                Branch { committed: time.parse().unwrap_or(0), remote, is_behind: track.contains('<') };
            found.branches.insert(branch.into(), facts);
        } else if found.first_remote.as_deref() != Some("origin") {
            found.first_remote = name.split('/').nth(2).map(String::from);
        }
    }
    // No branch's name holds a space.
    let detached = trees.iter().filter(|(_, status)| status.branch.is_none());
    found.tips.extend(
        detached.filter_map(|(top, status)| Some((format!(" {}", top.display()), status.commit.clone()?))),
    );
    Ok(found)
}

/// Returns what is in the tips and was not in the `old` ones, or without those, what was committed since `time`.
pub fn since(
    git: &Git,
    references: &References,
    old: Option<&Tips>,
    time: Timestamp,
    lists_files: bool,
) -> Result<News, GitError> {
    let tips = &references.tips;
    if tips.is_empty() || old == Some(tips) {
        return Ok(News::default());
    }
    let mut known = old.cloned().unwrap_or_default();
    let objects =
        if known.is_empty() { Vec::new() } else { git.files(&Vec::from_iter(known.values().cloned()))? };
    let mut exists = objects.iter().map(Option::is_some);
    let lost: Vec<_> =
        known.extract_if(.., |_, _| exists.next() != Some(true)).map(|(name, _)| name).collect();
    let mut news = News {
        rewritten: lost.into_iter().filter(|name| tips.contains_key(name)).collect(),
        ..News::default()
    };
    let by_time = known.is_empty() || !news.rewritten.is_empty();
    // Checking out an old branch for the first time is no news.
    let is_old = |name: &String| {
        references.branches.get(name).is_some_and(|branch| branch.committed < time.as_second())
    };
    for (name, tip) in tips.iter().filter(|(name, _)| is_old(name)) {
        known.entry(name.clone()).or_insert_with(|| tip.clone());
    }
    if known == *tips {
        return Ok(news);
    }
    news.commits = log(git, tips.values(), known.values(), by_time.then_some(time), lists_files)?;

    let graph: HashMap<_, _> =
        news.commits.iter().map(|commit| (commit.id.as_str(), commit.parents.as_slice())).collect();
    let (mut counted, mut replaced) = (BTreeSet::new(), Vec::new());
    let mut moved: Vec<_> = tips.iter().filter(|(name, tip)| known.get(*name) != Some(tip)).collect();
    moved.sort_by_key(|(name, _)| Some(*name) != references.current.as_ref());
    let mut ranges = Vec::new();
    for (name, tip) in moved {
        let mut first_parents = std::iter::successors(Some(tip), |id| graph.get(id.as_str())?.first());
        let mut base = first_parents.find(|id| !graph.contains_key(id.as_str()) || counted.contains(id));
        if let Some(was) = known.get(name).filter(|was| base != Some(was) && !name.starts_with(' '))
            && git.query(&["merge-base", "--is-ancestor", was, tip])?.is_none()
        {
            news.rewritten.push(name.clone());
            replaced.push(was);
            base = base.filter(|base| *base == tip).or(Some(was));
        }
        let mut unvisited = vec![tip];
        while let Some(id) = unvisited.pop() {
            unvisited
                .extend(graph.get(id.as_str()).filter(|_| counted.insert(id)).into_iter().copied().flatten());
        }
        ranges.extend((base != Some(tip)).then_some((base, tip)));
    }
    for (base, tip) in ranges.into_iter().take(MAX_BRANCHES) {
        add_changes(git.differences(base.map(String::as_str), tip, &["--numstat", "-M"])?, &mut news.changes);
    }
    // A rebase keeps a commit's subject and its author's time.
    if !replaced.is_empty() {
        let originals = log(git, replaced.into_iter(), tips.values(), None, false)?;
        let originals: BTreeSet<_> =
            originals.into_iter().map(|commit| (commit.time, commit.subject)).collect();
        news.commits.retain(|commit| !originals.contains(&(commit.time, commit.subject.clone())));
    }
    news.rewritten.retain(|name| !name.starts_with(' '));
    Ok(news)
}

/// Returns the branches with commits that are on no remote. A repository without a remote has none.
pub fn unpushed(git: &Git, references: &References) -> Result<Vec<Unpushed>, GitError> {
    let tracked = || references.branches.values().find_map(|branch| branch.remote.as_ref());
    let Some(usual) = references.first_remote.as_ref().or_else(tracked) else { return Ok(Vec::new()) };
    let listed =
        git.text(&["rev-list", "--parents", MAX_COMMITS, "--branches", "--not", "--remotes", "--"])?;
    let graph: HashMap<_, _> =
        listed.lines().map(|line| line.split_once(' ').unwrap_or((line, ""))).collect();
    let of_branch = |(branch, tip): (&String, &String)| {
        let (mut reached, mut unvisited) = (BTreeSet::new(), vec![tip.as_str()]);
        while let Some(id) = unvisited.pop() {
            unvisited.extend(
                graph.get(id).filter(|_| reached.insert(id)).into_iter().flat_map(|ids| ids.split(' ')),
            );
        }
        let Branch { remote, is_behind, .. } = references.branches.get(branch)?;
        let (remote, is_behind) = (remote.as_ref().unwrap_or(usual).clone(), *is_behind);
        (!reached.is_empty()).then(|| Unpushed {
            branch: branch.clone(),
            commits: reached.len(),
            remote,
            is_behind,
        })
    };
    let mut unpushed: Vec<_> = references.tips.iter().filter_map(of_branch).collect();
    unpushed.sort_by_key(|work| Some(&work.branch) != references.current.as_ref());
    Ok(unpushed)
}

fn log<'i>(
    git: &Git,
    wanted: impl Iterator<Item = &'i String>,
    known: impl Iterator<Item = &'i String>,
    since: Option<Timestamp>,
    lists_files: bool,
) -> Result<Vec<Commit>, GitError> {
    let revisions: String =
        wanted.map(|id| format!("{id}\n")).chain(known.map(|id| format!("^{id}\n"))).collect();
    let age = format!("--max-age={}", since.map_or(0, |time| time.as_second().max(0)));
    // No name of a file is empty, so two null characters open a commit.
    let mut arguments = vec![
        "log",
        "-z",
        "--encoding=UTF-8",
        "--format=%x00%x00%H%n%P%n%at%n%an%n%s",
        MAX_COMMITS,
        &age,
        "--stdin",
    ];
    arguments.extend(
        ["--name-only", "--no-renames", "--root", "--no-ext-diff"].into_iter().filter(|_| lists_files),
    );
    let output = git.bytes(&arguments, revisions.as_bytes())?;
    let commit = |record: &str| {
        let mut fields = record.split('\0').filter(|field| !field.is_empty());
        let record = fields.next()?;
        let [id, parents, time, author, subject] = record.splitn(5, '\n').collect::<Vec<_>>()[..] else {
            return None;
        };
        Some(Commit {
            id: id.into(),
            subject: gist(&redact(subject), MAX_SUBJECT_BYTES),
            author: gist(author, MAX_SUBJECT_BYTES),
            time: time
                .parse()
                .ok()
                .and_then(|second| Timestamp::from_second(second).ok())
                .unwrap_or_default(),
            parents: parents.split_whitespace().map(String::from).collect(),
            files: fields.map(|file| file.trim_start_matches('\n').into()).collect(),
        })
    };
    Ok(String::from_utf8_lossy(&output).split("\0\0").filter_map(commit).collect())
}

/// A renamed file's entry has no name, and is followed by the old and the new one.
fn add_changes(entries: Vec<String>, changes: &mut BTreeMap<String, (u64, u64)>) {
    let mut entries = entries.into_iter();
    while let Some(entry) = entries.next() {
        let [added, removed, file] = entry.splitn(3, '\t').collect::<Vec<_>>()[..] else { continue };
        let file = if file.is_empty() { entries.nth(1).unwrap_or_default() } else { file.into() };
        let lines = changes.entry(file).or_default();
        lines.0 += added.parse().unwrap_or(0);
        lines.1 += removed.parse().unwrap_or(0);
    }
}
