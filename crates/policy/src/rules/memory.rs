//! Holding notes to the mode of memory, and each project's memory to that project.

use std::path::Path;

use jarvis_model::{Access, Effects, MemoryMode};

use super::{Finding, Site, names};
use crate::{built_in, disk};

pub(super) const TEAM_FOLDER: &str = ".jarvis";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Note,
    /// A handoff or a progress log.
    Journal,
}

/// Returns what a path below the base, or below a repository's own scope, is of memory.
pub(super) fn kind(path: &Path) -> Option<Kind> {
    let mut names = path.iter().map(|name| name.to_string_lossy().to_lowercase());
    let mut section = names.next()?;
    if section == "core" || section == "projects" {
        section = names.nth(usize::from(section == "projects"))?;
    }
    match section.as_str() {
        "notes" => Some(Kind::Note),
        "handoff.md" | "progress.md" => Some(Kind::Journal),
        "worktrees" => (disk::name(path) == "HANDOFF.md").then_some(Kind::Journal),
        _ => None,
    }
}

pub fn objections(subject: &str, is_note: bool, is_own: bool, mode: MemoryMode) -> Vec<Finding> {
    let by_mode = match mode {
        MemoryMode::Off => {
            Some((&built_in::MEMORY_OFF, "changes a note, and the user has turned memory off"))
        }
        MemoryMode::OnRequest => Some((&built_in::MEMORY_WRITE, "changes what later chats are told")),
        MemoryMode::Auto => None,
    };
    let by_scope = (!is_own)
        .then_some((&built_in::OTHER_MEMORY, "changes the memory of a scope that this work is not in"));
    let found = by_mode.filter(|_| is_note).into_iter().chain(by_scope);
    found.map(|(rule, deed)| Finding { rule, reason: format!("{subject} {deed}") }).collect()
}

pub(super) fn findings(effects: &Effects, site: &Site) -> Vec<Finding> {
    let of_path = |access: &Access, path: &Path| {
        let team = path
            .ancestors()
            .find(|folder| disk::name(folder) == TEAM_FOLDER)
            .filter(|_| !site.is_in(path, &site.base));
        let below = |top: &Path, wanted| path.strip_prefix(top).ok().and_then(kind) == Some(wanted);
        let is = |wanted| site.either_spelling(team.unwrap_or(&site.base), |top| below(top, wanted));
        let is_own = match team {
            Some(team) => site.project_roots.iter().any(|root| site.is_in(team, root)),
            None => site.own_scopes.iter().any(|(_, folder)| site.is_in(path, folder)),
        };
        let subject = format!("writing to {}", site.show(&access.path));
        (is(Kind::Note) || is(Kind::Journal))
            .then(|| objections(&subject, is(Kind::Note), is_own, site.memory))
    };
    let changes = effects.accesses.iter().filter(|access| access.kind.changes());
    changes.flat_map(|access| names(access).filter_map(move |path| of_path(access, path))).flatten().collect()
}
