//! The paths that one key of a policy or a role covers.

use std::ffi::OsStr;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use glob::{MatchOptions, Pattern};
use jarvis_sys::path::{expand, fold, real};

use crate::disk::{self, IGNORES_CASE, Lister};
use crate::file::with_tilde;

/// Entries are resolved on first use, since most calls have no path to compare with most sets.
#[derive(Debug, Default)]
pub struct PathSet {
    entries: Vec<Entry>,
    members: OnceLock<Vec<Member>>,
    /// Whether the set gives leave. A symlink that a glob matches then gives none for its target.
    grants: bool,
}

#[derive(Debug)]
struct Entry {
    text: String,
    origin: PathBuf,
    /// Where it starts if it is relative.
    starts: Vec<PathBuf>,
    home: PathBuf,
}

/// One protected path or glob, under one of its names.
#[derive(Debug)]
pub struct Member {
    /// The entry as written in the policy file.
    pub entry: String,
    pub origin: PathBuf,
    base: PathBuf,
    /// What must follow `base`.
    steps: Vec<Step>,
}

#[derive(Clone, Debug)]
enum Step {
    Name(Pattern),
    AnyFolders,
}

impl PathSet {
    pub fn granting() -> Self {
        Self { grants: true, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn add(&mut self, entry: &str, origin: &Path, anchors: &[PathBuf], home: &Path) {
        let starts = if anchors.is_empty() { vec![home.into()] } else { anchors.to_vec() };
        self.entries.push(Entry { text: entry.into(), origin: origin.into(), starts, home: home.into() });
        self.members.take();
    }

    /// Returns a member that `path` is at or under.
    pub fn holding(&self, path: &Path) -> Option<&Member> {
        self.members().iter().find(|member| member.holds(path))
    }

    /// Returns a member that a walk from `folder` would reach.
    pub fn below(&self, folder: &Path, lister: &mut Lister) -> Option<&Member> {
        self.members().iter().find(|member| member.lies_below(folder, lister))
    }

    /// Returns whether `folder` is on the way to the fixed part of a member.
    pub fn starts_below(&self, folder: &Path) -> bool {
        self.members().iter().any(|member| is_under(&member.base, folder))
    }

    fn members(&self) -> &[Member] {
        self.members.get_or_init(|| {
            let mut members = Vec::new();
            for entry in &self.entries {
                let texts = alternatives(with_tilde(&entry.text));
                texts.iter().for_each(|text| entry.resolve(text, self.grants, &mut members));
            }
            members
        })
    }
}

impl Entry {
    fn resolve(&self, text: &str, grants: bool, members: &mut Vec<Member>) {
        // Wildcards count in the entry alone, since an anchor's name may hold a bracket.
        let (fixed, names) = disk::split_at_wildcard(Path::new(text));
        let mut bases: Vec<_> =
            self.starts.iter().map(|start| expand(&fixed.to_string_lossy(), start, &self.home)).collect();
        bases.dedup();
        let step =
            |name: &String| if name == "**" { Step::AnyFolders } else { Step::Name(disk::wildcard(name)) };
        let steps: Vec<_> = names.iter().map(step).collect();
        let mut insert = |base: &Path, steps: &[Step]| {
            let mut spellings = vec![fold(base), real(base)];
            spellings.dedup();
            members.extend(spellings.into_iter().map(|base| Member {
                entry: self.text.clone(),
                origin: self.origin.clone(),
                base,
                steps: steps.into(),
            }));
        };
        for base in bases {
            insert(&base, &steps);
            if names.is_empty() {
                continue;
            }
            // What looks like a glob may be a folder's true name, and a match may be a symlink.
            let pattern = names.join("/");
            if disk::exists(&base.join(&pattern)) {
                insert(&base.join(&pattern), &[]);
            }
            if !grants && !names.iter().any(|name| name == "**") {
                let found = Lister::default().glob(&base, &pattern).matches;
                found.iter().for_each(|path| insert(&base.join(path), &[]));
            }
        }
    }
}

impl Member {
    fn holds(&self, path: &Path) -> bool {
        self.steps_reached(path).is_some_and(|reached| reached[self.steps.len()])
    }

    fn lies_below(&self, folder: &Path, lister: &mut Lister) -> bool {
        let start = if names_after(&self.base, folder).is_some() {
            if self.steps.is_empty() {
                return true;
            }
            &self.base
        } else if self.steps_reached(folder).is_some_and(|reached| reached.contains(&true)) {
            folder
        } else {
            return false;
        };
        // A glob could match below almost any folder, so only what is really there counts.
        self.has_match(start, lister)
    }

    fn has_match(&self, start: &Path, lister: &mut Lister) -> bool {
        let visit = |path: &Path| match self.steps_reached(path) {
            Some(reached) if reached[self.steps.len()] => ControlFlow::Break(()),
            Some(reached) => ControlFlow::Continue(reached.contains(&true)),
            None => ControlFlow::Continue(false),
        };
        lister.walk(start, |path, _| visit(path)).is_some() || lister.is_spent()
    }

    /// Returns, for each count of steps, whether `path` can have taken exactly that many.
    fn steps_reached(&self, path: &Path) -> Option<Vec<bool>> {
        let options = MatchOptions { case_sensitive: !IGNORES_CASE, ..MatchOptions::new() };
        let mut names = names_after(path, &self.base)?;
        let mut reached = vec![false; self.steps.len() + 1];
        reached[0] = true;
        loop {
            for (index, step) in self.steps.iter().enumerate() {
                reached[index + 1] |= reached[index] && matches!(step, Step::AnyFolders);
            }
            let Some(name) = names.next().filter(|_| !reached[self.steps.len()]) else {
                return Some(reached);
            };
            for (index, step) in self.steps.iter().enumerate().rev() {
                if let Step::Name(pattern) = step
                    && std::mem::take(&mut reached[index])
                {
                    reached[index + 1] |= pattern.matches_with(&name.to_string_lossy(), options);
                }
            }
        }
    }
}

/// Returns `text` and, for braces such as `*.{js,ts}`, each way to read them.
fn alternatives(text: String) -> Vec<String> {
    let (mut texts, mut next) = (vec![text], 0);
    while let Some(text) = texts.get(next).filter(|_| texts.len() < 256).cloned() {
        if let Some((start, after)) = text.split_once('}')
            && let Some((before, choices)) =
                start.rsplit_once('{').filter(|(_, choices)| choices.contains(','))
        {
            texts.extend(choices.split(',').map(|choice| format!("{before}{choice}{after}")));
        }
        next += 1;
    }
    texts
}

/// Returns whether `path` is at or under `folder`, by name.
pub fn is_under(path: &Path, folder: &Path) -> bool {
    names_after(path, folder).is_some()
}

/// Returns the names in `path` after `prefix`, if it starts with that.
fn names_after<'a>(path: &'a Path, prefix: &Path) -> Option<std::path::Iter<'a>> {
    let mut names = path.iter();
    prefix.iter().all(|wanted| names.next().is_some_and(|name| same_name(name, wanted))).then_some(names)
}

fn same_name(left: &OsStr, right: &OsStr) -> bool {
    left == right
        || (IGNORES_CASE && left.to_string_lossy().to_lowercase() == right.to_string_lossy().to_lowercase())
}
