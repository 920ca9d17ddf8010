//! From effects to a verdict.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use jarvis_model::{Effects, Objection, Verdict};
use jarvis_sys::path::{abbreviate, fold, real};

use crate::disk::Lister;
use crate::file::PolicyFile;
use crate::path_set::{Member, PathSet};

/// What all the policy files in force say together.
#[derive(Debug)]
pub struct Policy {
    home: PathBuf,
    private: PathSet,
}

type Rule = fn(&Policy, &Effects) -> Option<Verdict>;

/// Among equally strict verdicts, the earliest rule's is given.
const RULES: [Rule; 3] = [Policy::private, Policy::private_parent, Policy::unclear];

impl Policy {
    pub fn new(home: &Path) -> Self {
        Self { home: home.into(), private: PathSet::default() }
    }

    /// Adds the file found at `origin`. Its relative entries start at each anchor, or else at home.
    pub fn add(&mut self, file: &PolicyFile, origin: &Path, anchors: &[PathBuf]) {
        for entry in &file.private {
            self.private.add(entry, origin, anchors, &self.home);
        }
    }

    /// Returns the strictest verdict of any rule.
    pub fn judge(&self, effects: &Effects) -> Verdict {
        RULES.iter().filter_map(|rule| rule(self, effects)).fold(Verdict::NoOpinion, Verdict::or_stricter)
    }

    /// Returns whether an absolute path is, or leads to, a place at or under a private path.
    pub fn is_private(&self, path: &Path) -> bool {
        self.private_holding(path).is_some()
    }

    fn private_holding(&self, path: &Path) -> Option<&Member> {
        if self.private.is_empty() {
            return None;
        }
        self.private.holding(&fold(path)).or_else(|| self.private.holding(&real(path)))
    }

    fn private(&self, effects: &Effects) -> Option<Verdict> {
        let accessed = effects.accesses.iter().find_map(|access| {
            let member = self.private.holding(&access.path).or_else(|| self.private.holding(&access.real))?;
            Some((format!("{} is private", self.show(&access.path)), member))
        });
        let (finding, member) = accessed.or_else(|| {
            let folders: BTreeSet<_> = effects.runs.iter().filter_map(|run| run.folder.as_deref()).collect();
            folders.into_iter().find_map(|folder| {
                let member = self.private_holding(folder)?;
                Some((format!("the working folder {} is private", self.show(folder)), member))
            })
        })?;
        Some(Verdict::Deny(Objection {
            rule: "private".into(),
            reason: format!("{finding} ({})", self.cite(member)),
            safe_path: "work outside that path, and ask the user for anything that you need from it".into(),
        }))
    }

    fn private_parent(&self, effects: &Effects) -> Option<Verdict> {
        let mut lister = Lister::default();
        effects.accesses.iter().filter(|access| access.recursive).find_map(|access| {
            let mut names =
                std::iter::once(&access.real).chain((access.path != access.real).then_some(&access.path));
            let member = names.find_map(|name| self.private.below(name, &mut lister))?;
            let (folder, source) = (self.show(&access.path), self.cite(member));
            Some(Verdict::Ask(Objection {
                rule: "private-parent".into(),
                reason: format!("going through all of {folder} may reach a private path ({source})"),
                safe_path: "name the folders that you need instead of their parent".into(),
            }))
        })
    }

    fn unclear(&self, effects: &Effects) -> Option<Verdict> {
        Some(Verdict::Ask(Objection {
            rule: "unclear".into(),
            reason: format!("Jarvis cannot tell what this call does: {}", effects.unclear.as_ref()?),
            safe_path: "correct the command, or split it into simpler ones".into(),
        }))
    }

    fn cite(&self, member: &Member) -> String {
        format!("`{}` in {}", member.entry, self.show(&member.origin))
    }

    fn show(&self, path: &Path) -> String {
        abbreviate(path, &self.home)
    }
}
