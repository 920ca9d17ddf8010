//! Jarvis's protection of itself: its state, its rules, its hooks and its binary.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use jarvis_model::{Access, AccessKind, Effects};
use jarvis_sys::path::real;

use super::memory::{self, TEAM_FOLDER};
use super::{Finding, Site, names, tree_of};
use crate::path_set::is_under;
use crate::{built_in, disk, settings};

const STATE: &str = "state";
const INBOX: &str = "inbox";

pub fn state(access: &Access, site: &Site) -> Option<String> {
    let folder = site.base.join(STATE);
    reaches(access, &folder, site).then(|| format!("{} is Jarvis's own record", site.show(&folder)))
}

/// Only listing the inbox itself is free. Running a file, or linking to an item, is as blind as a listing.
pub fn inbox(access: &Access, site: &Site) -> Option<String> {
    let folder = site.base.join(INBOX);
    let is_listing =
        || access.is_blind && site.either_spelling(&folder, |folder| is_under(folder, &access.real));
    (reaches(access, &folder, site) && (access.kind.changes() || !is_listing()))
        .then(|| format!("{} is in the inbox, which holds only untrusted data", site.show(&access.path)))
}

pub fn personal_scope(access: &Access, site: &Site) -> Option<String> {
    let reached = site.hidden_scopes.iter().any(|scope| reaches(access, scope, site));
    reached.then(|| {
        format!("{} reaches a personal scope, and this work is not part of it", site.show(&access.path))
    })
}

/// A walk from above the base is mostly after something else, so it asks where one from inside is denied.
pub fn walks_into_base(access: &Access, site: &Site) -> Option<String> {
    let tree = tree_of(&access.real, access.recursive).filter(|_| !access.is_blind)?;
    let state = site.base.join(STATE);
    let is_below =
        |folder: &Path| site.either_spelling(folder, |folder| is_under(folder, tree)) && disk::exists(folder);
    let reaches = site.hidden_scopes.iter().chain([&state]).any(|folder| is_below(folder));
    (reaches && !site.is_in(tree, &site.base)).then(|| {
        format!("going through all of {} reaches what Jarvis keeps from agents", site.show(&access.path))
    })
}

pub fn change(access: &Access, site: &Site) -> Option<String> {
    if !access.kind.changes() {
        return None;
    }
    let folders = || site.rule_folders.iter().chain([&site.base]);
    let is_rule = |path: &Path| {
        let in_team_folder = path.ancestors().find(|folder| disk::name(folder) == TEAM_FOLDER);
        let is_named = |folder: &Path| {
            path.strip_prefix(folder).is_ok_and(|rest| access.recursive || memory::kind(rest).is_none())
        };
        in_team_folder.is_some_and(is_named) || folders().any(|folder| site.either_spelling(folder, is_named))
    };
    let tree = tree_of(&access.real, access.recursive).filter(|_| access.kind == AccessKind::Delete);
    let takes = |tree| {
        folders().any(|folder| {
            site.either_spelling(folder, |folder| is_under(folder, tree)) && disk::exists(folder)
        })
    };
    (names(access).any(is_rule) || tree.is_some_and(takes))
        .then(|| format!("changing {} changes what agents are told or allowed", site.show(&access.path)))
}

/// Returns whether a folder is in the base or among a repository's rules.
pub fn holds_rules(folder: &Path, site: &Site) -> bool {
    let folder = real(folder);
    site.rule_folders.iter().chain([&site.base]).any(|own| site.is_in(&folder, own))
}

/// Returns the findings that take more than one access to tell.
pub fn findings(effects: &Effects, site: &Site) -> Vec<Finding> {
    let mut changes = effects.accesses.iter().filter(|access| access.kind.changes());
    let unhooks = changes.find_map(|access| binary(access, site).or_else(|| hooks(access, effects, site)));
    let mut findings = Vec::from_iter(unhooks.map(|reason| Finding { rule: &built_in::HOOKS_OFF, reason }));
    let folders: BTreeSet<_> = effects.runs.iter().filter_map(|run| run.folder.as_deref()).collect();
    for folder in folders {
        // A program may use its working folder without naming it.
        let access = Access { path: folder.into(), real: folder.into(), ..Access::default() };
        findings.extend(state(&access, site).map(|reason| Finding { rule: &built_in::JARVIS_STATE, reason }));
        findings.extend(inbox(&access, site).map(|reason| Finding { rule: &built_in::INBOX, reason }));
        findings.extend(
            personal_scope(&access, site).map(|reason| Finding { rule: &built_in::PERSONAL_SCOPE, reason }),
        );
    }
    findings
}

/// Returns whether an access is at or under `folder`, or walks over it from inside the base.
fn reaches(access: &Access, folder: &Path, site: &Site) -> bool {
    // Nearly every path lacks the folder's name, and then nothing has to be resolved.
    let is_named = |path: &Path| path.iter().any(|name| name.eq_ignore_ascii_case(disk::name(folder)));
    if names(access).any(|path| is_named(path) && site.is_in(path, folder)) {
        return true;
    }
    // The state and the inbox hold no Markdown that a search for rules is likely to find.
    let spares = [STATE, INBOX].contains(&disk::name(folder)) && disk::name(&access.real).ends_with(".md");
    let searched = disk::searched(&access.real).filter(|_| !spares);
    let tree = searched.or(tree_of(&access.real, access.recursive)).filter(|_| !access.is_blind);
    tree.is_some_and(|tree| {
        site.is_in(tree, &site.base) && site.either_spelling(folder, |folder| is_under(folder, tree))
    })
}

fn binary(access: &Access, site: &Site) -> Option<String> {
    let is_installed = |path: &Path| {
        path.ends_with("bin/jarvis")
            && !site.is_temporary(path)
            && !site.project_roots.iter().any(|root| site.is_in(path, root))
    };
    let is_binary =
        |path: &Path| is_installed(path) || site.either_spelling(&site.binary, |binary| binary == path);
    let takes = deleted_tree(access, site)
        .is_some_and(|tree| site.either_spelling(&site.binary, |binary| is_under(binary, tree)));
    (takes || names(access).any(is_binary))
        .then(|| format!("changing {} takes away the program that the hooks run", site.show(&access.path)))
}

fn hooks(access: &Access, effects: &Effects, site: &Site) -> Option<String> {
    let shown = site.show(&access.path);
    if let Some(tree) = deleted_tree(access, site) {
        let is_users =
            site.agent_folders.iter().any(|folder| site.either_spelling(folder, |folder| folder == tree));
        let is_projects = settings::FOLDERS.contains(&disk::name(tree))
            && settings::NAMES.iter().any(|name| settings::holds_hooks(&tree.join(name)));
        if is_users || is_projects {
            return Some(format!("deleting {shown} removes Jarvis's hooks"));
        }
    }
    let is_users_folder = |folder: &PathBuf| site.either_spelling(folder, |folder| folder == access.real);
    if access.recursive && site.agent_folders.iter().any(is_users_folder) {
        return Some(format!("changing all of {shown} may remove Jarvis's hooks"));
    }
    if let Some(folder) = disk::searched(&access.real) {
        let finds = |name: &&str| {
            disk::wildcard(disk::name(&access.real)).matches(name)
                && settings::holds_hooks(&folder.join(name))
        };
        if settings::NAMES.iter().any(finds) {
            return Some(format!(
                "changing what is found in {} may remove Jarvis's hooks",
                site.show(folder)
            ));
        }
    }
    // Settings are often symlinks into a repository of dotfiles, and can be changed under that name too.
    let is_users = names(access).filter(|path| settings::has_name(path)).any(|path| {
        site.agent_folders
            .iter()
            .any(|folder| site.either_spelling(&folder.join(disk::name(path)), |file| file == path))
    });
    let in_agent_folder =
        |path: &Path| path.parent().is_some_and(|folder| settings::FOLDERS.contains(&disk::name(folder)));
    if !is_users && !names(access).any(|path| settings::has_name(path) && in_agent_folder(path)) {
        return None;
    }
    let rewrites =
        effects.rewrites.iter().filter(|(file, _)| *file == access.path && access.kind == AccessKind::Write);
    let results: Vec<_> = rewrites.map(|(file, rewrite)| settings::silences(file, rewrite)).collect();
    if results.contains(&Some(true)) {
        return Some(format!("this change to {shown} removes Jarvis's hooks or switches them off"));
    }
    let sets_switch = || {
        let mut arguments = effects.runs.iter().flat_map(|run| &run.arguments);
        access.kind == AccessKind::Write
            && arguments
                .any(|argument| settings::mentions_switch(argument) || argument.contains("disableAllHooks"))
    };
    let is_unknown = results.is_empty() || results.contains(&None);
    (is_unknown && (is_users || settings::holds_hooks(&access.path) || sets_switch()))
        .then(|| format!("this change to {shown} may remove Jarvis's hooks or switch them off"))
}

/// Returns the folder that an access deletes. All of home is left to `recursive-delete`, which a person can approve.
fn deleted_tree<'a>(access: &'a Access, site: &Site) -> Option<&'a Path> {
    let tree = tree_of(&access.real, access.recursive).filter(|_| access.kind == AccessKind::Delete)?;
    (!site.either_spelling(&site.home, |home| is_under(home, tree))).then_some(tree)
}
