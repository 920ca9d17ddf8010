//! Finding overrides whose target has changed since they were written.
//!
//! `jarvis rule override` pins its target's digest. For an override written by hand, git tells how the
//! target read when the override's file was last committed.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use jarvis_model::Problem;
use jarvis_sys::git::{Checkout, Git};
use jarvis_sys::path::{real, with_slashes};

use crate::chain::Place;
use crate::{Chain, Document, Field, Rule};

/// An override and its target.
pub(super) struct Pair {
    overriding: (Rc<Document>, usize),
    target: (Rc<Document>, usize),
}

impl Pair {
    pub fn new(chain: &Chain, overriding: Place, target: Place) -> Self {
        let held = |(link, index): Place| (Rc::clone(&chain.links[link].document), index);
        Self { overriding: held(overriding), target: held(target) }
    }

    fn rule(&self) -> &Rule {
        &self.overriding.0.rules[self.overriding.1]
    }

    fn target(&self) -> &Rule {
        &self.target.0.rules[self.target.1]
    }

    fn pin(&self) -> Option<&str> {
        self.rule().overrides.iter().find(|replaced| replaced.target == self.target().id)?.pinned.as_deref()
    }

    fn problem(&self) -> Problem {
        let (id, target) = (&self.rule().id, self.target());
        Problem::warning(
            "stale-override",
            &self.overriding.0.file,
            self.rule().line_of(Field::Overrides),
            format!("{} has changed since {id} was written to override it", target.id),
            format!(
                "read both; if the override still holds, write `- Overrides: {} (at {})`",
                target.id,
                target.digest().short()
            ),
        )
    }
}

pub(super) fn changed_targets(pairs: &[Pair]) -> Vec<Problem> {
    let (pinned, by_hand): (Vec<_>, Vec<_>) = pairs.iter().partition(|pair| pair.pin().is_some());
    let moved =
        |pair: &&Pair| pair.pin().is_some_and(|pin| !pair.target().digest().as_str().starts_with(pin));
    pinned.into_iter().filter(moved).chain(changed_in_git(&by_hand)).map(Pair::problem).collect()
}

fn changed_in_git<'a>(pairs: &[&'a Pair]) -> Vec<&'a Pair> {
    let mut known = HashMap::new();
    let mut in_git = |file: &'a Path| {
        let find = || {
            let file = real(file);
            let top = Checkout::holding(&file)?.root;
            Some((with_slashes(file.strip_prefix(&top).ok()?), top))
        };
        known.entry(file).or_insert_with(find).clone()
    };
    let located: Vec<_> = pairs
        .iter()
        .filter_map(|&pair| Some((pair, in_git(&pair.overriding.0.file)?, in_git(&pair.target.0.file)?)))
        .collect();
    let mut wanted: HashMap<&PathBuf, HashSet<&str>> = HashMap::new();
    for (path, top) in located.iter().flat_map(|(_, overriding, target)| [overriding, target]) {
        // One pattern for the whole base is far cheaper for git than one for each file.
        let section =
            path.split('/').next().filter(|first| matches!(*first, "projects" | "core" | "modules"));
        wanted.entry(top).or_default().insert(section.unwrap_or(path));
    }
    let histories: HashMap<_, _> =
        wanted.iter().filter_map(|(top, paths)| Some((*top, History::read(top, paths)?))).collect();

    // Many overrides have one target, whose old text is then fetched and parsed once.
    let mut questions: HashMap<&PathBuf, BTreeMap<String, Vec<&Pair>>> = HashMap::new();
    for (pair, (path, top), (target_path, target_top)) in &located {
        let Some(written) = histories.get(top).and_then(|history| history.last_commit(path)) else {
            continue;
        };
        let Some(history) = histories.get(target_top) else { continue };
        let commit =
            if top == target_top { Some(written) } else { history.commit_by(target_path, written.time) };
        if let Some(commit) =
            commit.filter(|commit| history.last_commit(target_path).is_none_or(|last| last.id != commit.id))
        {
            questions
                .entry(target_top)
                .or_default()
                .entry(format!("{}:{target_path}", commit.id))
                .or_default()
                .push(pair);
        }
    }
    let mut changed = Vec::new();
    for (top, asked) in questions {
        let names: Vec<_> = asked.keys().cloned().collect();
        for (pairs, old) in asked.values().zip(Git::new(top).files(&names).unwrap_or_default()) {
            let old = Document::parse(top, &String::from_utf8_lossy(&old.unwrap_or_default()));
            let differs = |target: &Rule| {
                old.rules.iter().any(|rule| rule.id == target.id && rule.digest() != target.digest())
            };
            changed.extend(pairs.iter().filter(|pair| differs(pair.target())));
        }
    }
    changed
}

#[derive(Clone)]
struct Commit {
    id: String,
    time: u64,
}

/// The commits that touched each file of one repository, newest first.
struct History {
    commits: HashMap<String, Vec<Commit>>,
    edited: HashSet<String>,
}

impl History {
    fn read(top: &Path, paths: &HashSet<&str>) -> Option<Self> {
        let git = Git::new(top);
        let limited = |arguments: &[&str]| {
            git.list(&[arguments, &["--"], &Vec::from_iter(paths.iter().copied())].concat()).ok()
        };
        let log = limited(&[
            "log",
            "-z",
            "--no-renames",
            "--no-show-signature",
            "--name-only",
            "--format=%x01%H %ct",
        ])?;
        let mut commits: HashMap<_, Vec<_>> = HashMap::new();
        let mut current = None;
        for item in log.iter().map(|item| item.trim_start_matches('\n')) {
            match item.strip_prefix('\u{1}').and_then(|header| header.split_once(' ')) {
                Some((id, time)) => current = Some(Commit { id: id.into(), time: time.trim().parse().ok()? }),
                None => commits.entry(item.to_owned()).or_default().extend(current.clone()),
            }
        }
        let edited = limited(&["diff", "-z", "--name-only", "--no-renames", "--no-ext-diff", "HEAD"])?;
        Some(Self { commits, edited: edited.into_iter().collect() })
    }

    /// A file that is being edited is newer than any commit.
    fn last_commit(&self, path: &str) -> Option<&Commit> {
        self.commits.get(path).filter(|_| !self.edited.contains(path))?.first()
    }

    fn commit_by(&self, path: &str, time: u64) -> Option<&Commit> {
        self.commits.get(path)?.iter().find(|commit| commit.time <= time)
    }
}
