//! Deletes that lose more than a build or a scratch folder.

use jarvis_model::{Access, AccessKind};

use super::{Site, tree_of};
use crate::disk;
use crate::path_set::is_under;

pub fn tree(access: &Access, site: &Site) -> Option<String> {
    let searched = disk::searched(&access.real);
    if !is_delete(access) || !(access.recursive || searched.is_some()) {
        return None;
    }
    // A pattern that matches nothing now still means all that is there.
    let emptied = access.real.parent().filter(|_| disk::name(&access.real) == "*");
    let whole = tree_of(&access.real, access.recursive).map(|whole| emptied.unwrap_or(whole));
    let shown = site.show(disk::searched(&access.path).unwrap_or(&access.path));
    let takes = |folder: &std::path::PathBuf| {
        whole.is_some_and(|whole| site.either_spelling(folder, |folder| is_under(folder, whole)))
    };
    // A project at or above home, such as a repository of dotfiles, does not make all of home fair game.
    let mut roots = site.project_roots.iter().filter(|root| !is_under(&site.home, root));
    if site.project_roots.iter().any(takes) {
        Some(format!("deleting all of {shown} takes the whole project"))
    } else if roots.any(|root| site.is_in(&access.real, root)) {
        None
    } else if site.temporary.iter().any(takes) {
        Some(format!("deleting all of {shown} takes the files of other programs too"))
    } else {
        let reason =
            || format!("this deletes through {shown}, outside the project and the temporary folders");
        (!site.is_temporary(&access.real)).then(reason)
    }
}

pub fn repository(access: &Access, site: &Site) -> Option<String> {
    let folder =
        disk::searched(&access.real).filter(|folder| disk::name(folder) == ".git").unwrap_or(&access.real);
    let inside = || folder.parent().is_some_and(|parent| disk::name(parent) == ".git");
    let is_history = match disk::name(folder) {
        ".git" => true,
        "objects" | "refs" | "logs" => inside(),
        _ => false,
    };
    (is_history && is_delete(access) && access.recursive && !site.is_temporary(&access.real))
        .then(|| format!("deleting {} discards the repository's history", site.show(&access.path)))
}

fn is_delete(access: &Access) -> bool {
    access.kind == AccessKind::Delete && !access.is_move
}
