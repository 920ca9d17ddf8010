//! The paths that policy files protect.

use std::collections::BTreeSet;
use std::path::Path;

use jarvis_model::{Access, AccessKind, Effects, HazardKind};
use jarvis_sys::path::{fold, real};

use super::{Finding, Site, names, tree_of};
use crate::built_in::{BuiltIn, PRIVATE, PRIVATE_PARENT, READ_ONLY, READ_ONLY_SHELL, WRITE_ONCE};
use crate::disk::{self, Lister};
use crate::file::PolicyFile;
use crate::path_set::{Member, PathSet};
use crate::policy::Layer;

#[derive(Debug, Default)]
pub struct Protected {
    private: PathSet,
    read_only: PathSet,
    write_once: PathSet,
}

/// A rule, what it found, and the entry that says so.
type Found<'a> = Option<(&'static BuiltIn, String, &'a Member)>;

impl Protected {
    pub const RULES: [&'static BuiltIn; 5] =
        [&PRIVATE, &PRIVATE_PARENT, &READ_ONLY, &READ_ONLY_SHELL, &WRITE_ONCE];

    pub fn add(&mut self, file: &PolicyFile, layer: &Layer, home: &Path) {
        let lists = [&file.private, &file.read_only, &file.write_once];
        for (set, entries) in
            [&mut self.private, &mut self.read_only, &mut self.write_once].into_iter().zip(lists)
        {
            entries.iter().for_each(|entry| set.add(entry, layer.origin, layer.anchors, home));
        }
    }

    pub fn has_paths_for(&self, rule: &BuiltIn) -> bool {
        ([PRIVATE, PRIVATE_PARENT].contains(rule) && !self.private.is_empty())
            || ([READ_ONLY, READ_ONLY_SHELL].contains(rule) && !self.read_only.is_empty())
            || (*rule == WRITE_ONCE && !self.write_once.is_empty())
    }

    pub fn private_holding(&self, path: &Path) -> Option<&Member> {
        if self.private.is_empty() {
            return None;
        }
        self.private.holding(&fold(path)).or_else(|| self.private.holding(&real(path)))
    }

    pub fn has_private_below(&self, folder: &Path) -> bool {
        !self.private.is_empty() && self.private.below(&real(folder), &mut Lister::default()).is_some()
    }

    pub fn is_read_only(&self, path: &Path) -> bool {
        self.read_only.holding(path).is_some()
    }

    pub fn has_read_only_below(&self, folder: &Path) -> bool {
        self.read_only.below(folder, &mut Lister::default()).is_some()
    }

    pub fn findings(&self, effects: &Effects, site: &Site) -> Vec<Finding> {
        let found = [Self::private, Self::private_parent, Self::read_only, Self::write_once]
            .map(|rule| rule(self, effects, site));
        let finding = |(rule, what, member): (_, String, &Member)| Finding {
            rule,
            reason: format!("{what} (`{}` in {})", member.entry, site.show(&member.origin)),
        };
        found.into_iter().flatten().map(finding).collect()
    }

    fn private(&self, effects: &Effects, site: &Site) -> Found<'_> {
        let accessed = effects.accesses.iter().find_map(|access| {
            let member = holding(&self.private, access)?;
            Some((&PRIVATE, format!("{} is private", site.show(&access.path)), member))
        });
        accessed.or_else(|| {
            let folders: BTreeSet<_> = effects.runs.iter().filter_map(|run| run.folder.as_deref()).collect();
            folders.into_iter().find_map(|folder| {
                let member = self.private_holding(folder)?;
                Some((&PRIVATE, format!("the working folder {} is private", site.show(folder)), member))
            })
        })
    }

    fn private_parent(&self, effects: &Effects, site: &Site) -> Found<'_> {
        let mut lister = Lister::default();
        // A walk that starts inside is already denied.
        let mut walks = effects
            .accesses
            .iter()
            .filter(|access| access.recursive && holding(&self.private, access).is_none());
        walks.find_map(|access| {
            let member = below(&self.private, access, &mut lister)?;
            let what = format!("going through all of {} may reach a private path", site.show(&access.path));
            Some((&PRIVATE_PARENT, what, member))
        })
    }

    fn read_only(&self, effects: &Effects, site: &Site) -> Found<'_> {
        let rule = if effects.by_file_tool { &READ_ONLY } else { &READ_ONLY_SHELL };
        let mut lister = Lister::default();
        let changed = changes(effects).find_map(|access| {
            let shown = || site.show(&access.path);
            if let Some(member) = holding(&self.read_only, access) {
                return Some((rule, format!("{} is read-only", shown()), member));
            }
            // A formatter that is given a whole tree may well leave the write-once files in it as they are.
            let kept = || {
                below(&self.write_once, access, &mut Lister::default())
                    .filter(|_| holding(&self.write_once, access).is_none())
            };
            let member = below(&self.read_only, access, &mut lister)
                .or_else(|| (access.kind == AccessKind::Write).then(kept)?)?;
            Some((rule, format!("changing all of {} may reach a protected path", shown()), member))
        });
        changed.or_else(|| {
            let mut hazards = effects
                .hazards
                .iter()
                .filter(|hazard| hazard.kind == HazardKind::ChangesRepository && !self.read_only.is_empty());
            hazards.find_map(|hazard| {
                let folder = hazard.folder.as_deref()?;
                let member = self.read_only.holding(&real(folder))?;
                Some((
                    rule,
                    format!("`{}` changes {}, which is read-only", hazard.source, site.show(folder)),
                    member,
                ))
            })
        })
    }

    fn write_once(&self, effects: &Effects, site: &Site) -> Found<'_> {
        let mut lister = Lister::default();
        changes(effects).find_map(|access| {
            let is_delete = access.kind == AccessKind::Delete;
            let member = holding(&self.write_once, access)
                .or_else(|| is_delete.then(|| below(&self.write_once, access, &mut lister))?)?;
            let target = disk::searched(&access.real).unwrap_or(&access.real);
            // A plain write to a folder adds something to it.
            let adds = !is_delete && !access.recursive && target == access.real && target.is_dir();
            let what = format!("{} exists, and may not be changed once written", site.show(&access.path));
            (disk::exists(target) && !adds).then_some((&WRITE_ONCE, what, member))
        })
    }
}

fn changes(effects: &Effects) -> impl Iterator<Item = &Access> {
    effects.accesses.iter().filter(|access| access.kind.changes())
}

fn holding<'a>(set: &'a PathSet, access: &Access) -> Option<&'a Member> {
    names(access).find_map(|path| set.holding(path))
}

fn below<'a>(set: &'a PathSet, access: &Access, lister: &mut Lister) -> Option<&'a Member> {
    names(access).find_map(|path| set.below(tree_of(path, access.recursive)?, lister))
}
