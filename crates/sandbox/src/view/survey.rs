//! Looking through what a sandbox would see, for what it must not read or change.

use std::fs::FileType;
use std::path::{Path, PathBuf};

use jarvis_policy::is_credential;
use jarvis_sys::git::Checkout;
use jarvis_sys::path::real;

use super::{Access, Mask, View, masks, repository};
use crate::Sandbox;

/// Installed and built files are not searched for credentials. Only the name counts, since a command could forge any other sign.
const PRODUCTS: [&str; 9] =
    ["node_modules", "target", ".venv", "venv", "__pycache__", ".tox", ".next", ".mypy_cache", ".pnpm-store"];
/// Where a toolchain keeps the settings of all its users.
const SHARED_SETTINGS: [&str; 5] =
    ["etc/npmrc", "etc/gitconfig", "pip.conf", "local/etc/npmrc", "local/etc/gitconfig"];

/// A folder that is still to be listed.
struct Visit {
    folder: PathBuf,
    seeks_credentials: bool,
}

pub fn worktree(view: &mut View, sandbox: &Sandbox) {
    walk(view, Visit { folder: view.worktree.clone(), seeks_credentials: true }, sandbox);
}

/// Covers whatever is withheld within the system's folders, the toolchains and the files that the policy names.
pub fn outside(view: &mut View, tops: &[PathBuf], sandbox: &Sandbox) {
    let home = real(sandbox.home);
    for top in tops.iter().filter(|top| !top.starts_with("/etc")) {
        if home.starts_with(top) && home != *top {
            view.places.insert(home.clone(), Access::Hidden);
        }
        walk(view, Visit { folder: top.clone(), seeks_credentials: false }, sandbox);
    }
    let prefixes = view.search_path.iter().filter_map(|folder| folder.parent());
    let settings: Vec<_> = prefixes
        .chain(tops.iter().map(PathBuf::as_path))
        .filter(|top| !top.starts_with("/etc"))
        .flat_map(|top| SHARED_SETTINGS.map(|name| top.join(name)))
        .collect();
    for file in settings.into_iter().filter(|file| file.is_file()).map(|file| real(&file)) {
        if view.access(&file) == Some(&Access::ReadOnly) && !sandbox.is_named(&file) {
            view.places.extend(masks::of_settings(&file).map(|mask| (file, Access::Masked(mask))));
        }
    }
}

fn walk(view: &mut View, start: Visit, sandbox: &Sandbox) {
    let mut pending = vec![start];
    while let Some(Visit { folder, seeks_credentials }) = pending.pop() {
        let is_protected = sandbox.hidden.iter().any(|hidden| hidden.starts_with(&folder))
            || sandbox.policy.protects_below(&folder);
        if !(seeks_credentials || is_protected) || !folder.is_dir() {
            continue;
        }
        // A command could open up a folder that cannot be listed now.
        let Ok(entries) =
            std::fs::read_dir(&folder).and_then(|entries| entries.collect::<Result<Vec<_>, _>>())
        else {
            view.places.insert(folder, Access::Hidden);
            continue;
        };
        for (entry, kind) in entries.iter().filter_map(|entry| Some((entry, entry.file_type().ok()?))) {
            let (path, name) = (entry.path(), entry.file_name());
            if view.places.contains_key(&path) {
                continue;
            }
            if is_protected && !kind.is_symlink() && sandbox.is_withheld(&path) {
                view.places.insert(path, cover(kind));
            } else if name == ".git" && seeks_credentials && !kind.is_symlink() {
                repository::freeze(view, &path);
                // Another worktree of this repository is someone else's work.
                if Checkout::at(&folder).is_some_and(|inner| Some(inner.common) == view.repository) {
                    view.places.entry(folder.clone()).or_insert(Access::ReadOnly);
                }
            } else if seeks_credentials && let Some((target, access)) = secret(view, &path, kind, sandbox) {
                view.places.insert(target, access);
            } else if !kind.is_symlink() {
                // The team's folder holds the policy and the checks that the command is judged by.
                let is_frozen = (name == ".jarvis" && kind.is_dir())
                    || (is_protected && sandbox.policy.is_read_only(&path));
                if is_frozen && view.access(&path) == Some(&Access::Writable) {
                    view.places.insert(path.clone(), Access::ReadOnly);
                }
                let is_product = PRODUCTS.iter().any(|product| name == *product);
                // `pip config --site` writes there.
                let settings = (is_product && seeks_credentials).then(|| path.join("pip.conf"));
                let found = settings
                    .and_then(|file| secret(view, &file, file.symlink_metadata().ok()?.file_type(), sandbox));
                view.places.extend(found);
                if kind.is_dir() && (is_protected || !is_product) {
                    pending.push(Visit { folder: path, seeks_credentials: seeks_credentials && !is_product });
                }
            }
        }
    }
}

fn cover(kind: FileType) -> Access {
    if kind.is_dir() { Access::Hidden } else { Access::Masked(Mask { text: String::new(), is_needed: true }) }
}

/// Returns the place to cover for an entry that holds or leads to a secret.
fn secret(view: &View, path: &Path, kind: FileType, sandbox: &Sandbox) -> Option<(PathBuf, Access)> {
    // A socket or a pipe may be the way to an agent that holds keys.
    let is_special = !(kind.is_dir() || kind.is_file() || kind.is_symlink());
    let access = if is_special || is_wholly_secret(path, kind.is_dir(), sandbox.home) {
        None
    } else if kind.is_dir() {
        return None;
    } else {
        Some(Access::Masked(masks::of_file(path)?))
    };
    let target = if kind.is_symlink() { real(path) } else { path.into() };
    let is_within =
        target.starts_with(&view.worktree) && target != view.worktree && !sandbox.is_withheld(&target);
    let kind = target.symlink_metadata().ok().filter(|_| is_within && !sandbox.is_named(path))?.file_type();
    Some((target, access.unwrap_or_else(|| cover(kind))))
}

pub fn is_wholly_secret(path: &Path, is_folder: bool, home: &Path) -> bool {
    let is_backup =
        masks::original_of(path).is_some_and(|original| !is_folder && is_credential(&original, false, home));
    is_backup || is_credential(path, is_folder, home) || masks::is_unreadable_key(path)
}
