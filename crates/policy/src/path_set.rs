//! The paths that one key of the policy protects.

use std::ffi::OsStr;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};
use jarvis_sys::path::{expand, fold, real};

use crate::disk::{self, IGNORES_CASE, Lister};
use crate::file::with_tilde;

#[derive(Debug, Default)]
pub struct PathSet {
    members: Vec<Member>,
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
    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    pub fn add(&mut self, entry: &str, origin: &Path, anchors: &[PathBuf], home: &Path) {
        let text = with_tilde(entry);
        // Wildcards count in the entry alone, since an anchor's name may hold a bracket.
        let (fixed, names) = disk::split_at_wildcard(Path::new(&text));
        let starts = anchors.iter().map(PathBuf::as_path).chain(anchors.is_empty().then_some(home));
        let mut bases: Vec<_> = starts.map(|start| expand(&fixed.to_string_lossy(), start, home)).collect();
        bases.dedup();
        let step =
            |name: &String| if name == "**" { Step::AnyFolders } else { Step::Name(disk::wildcard(name)) };
        let steps: Vec<_> = names.iter().map(step).collect();
        let mut insert = |base: &Path, steps: &[Step]| {
            let mut spellings = vec![fold(base), real(base)];
            spellings.dedup();
            self.members.extend(spellings.into_iter().map(|base| Member {
                entry: entry.into(),
                origin: origin.into(),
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
            if !names.iter().any(|name| name == "**") {
                let found = Lister::default().glob(&base, &pattern).matches;
                found.iter().for_each(|path| insert(&base.join(path), &[]));
            }
        }
    }

    /// Returns a member that `path` is at or under.
    pub fn holding(&self, path: &Path) -> Option<&Member> {
        self.members.iter().find(|member| member.holds(path))
    }

    /// Returns a member that a walk from `folder` would reach.
    pub fn below(&self, folder: &Path, lister: &mut Lister) -> Option<&Member> {
        self.members.iter().find(|member| member.lies_below(folder, lister))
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

/// Returns the names in `path` after `prefix`, if it starts with that.
fn names_after<'a>(path: &'a Path, prefix: &Path) -> Option<std::path::Iter<'a>> {
    let mut names = path.iter();
    prefix.iter().all(|wanted| names.next().is_some_and(|name| same_name(name, wanted))).then_some(names)
}

fn same_name(left: &OsStr, right: &OsStr) -> bool {
    left == right
        || (IGNORES_CASE && left.to_string_lossy().to_lowercase() == right.to_string_lossy().to_lowercase())
}
