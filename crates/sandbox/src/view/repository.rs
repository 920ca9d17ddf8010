//! Git's own files in a sandbox: readable, never writable, and without tokens.

use std::path::{Path, PathBuf};

use jarvis_sys::fs::read_text;
use jarvis_sys::git::Checkout;
use jarvis_sys::path::real;

use super::tokens::without_logins;
use super::{Access, Mask, View, git_settings, masks};
use crate::{Sandbox, SandboxError};

const MAX_FILE_BYTES: u64 = 4 << 20;
/// A submodule's name may have several parts, and submodules of its own.
const MAX_DEPTH: usize = 12;

pub fn add(view: &mut View, top: &Path, sandbox: &Sandbox) -> Result<(), SandboxError> {
    let Some(checkout) = Checkout::at(top) else { return Ok(()) };
    let pointer = top.join(".git");
    if pointer.is_symlink()
        || (!pointer.is_dir() && !owns(&checkout))
        || sandbox.is_withheld(&checkout.common)
    {
        let message =
            format!("{} leads to a git folder that is not this worktree's, or is private", pointer.display());
        return Err(SandboxError::failed(message, "if the worktree was moved, run `git worktree repair`"));
    }
    freeze(view, &pointer);
    freeze(view, &checkout.common);
    view.repository = Some(checkout.common).filter(|_| top == view.worktree);
    Ok(())
}

/// An earlier command may have written the pointer, to have some other folder shown to the next.
fn owns(checkout: &Checkout) -> bool {
    let (own, common) = (checkout.own_folder(), &checkout.common);
    let read = |file: PathBuf| read_text(&file, MAX_FILE_BYTES).unwrap_or_default();
    if own != *common {
        return own.starts_with(common)
            && real(&own.join(read(own.join("gitdir")).trim())) == checkout.root.join(".git");
    }
    let config = read(common.join("config"));
    let value = |key: &str| {
        config
            .lines()
            .find_map(|line| Some(line.trim().strip_prefix(key)?.trim_start().strip_prefix('=')?.trim()))
    };
    match value("worktree") {
        Some(top) => real(&common.join(top)) == checkout.root,
        // A folder that `--separate-git-dir` made does not name its worktree.
        None => {
            value("bare") == Some("false") && !common.ends_with(".git") && common.join("objects").is_dir()
        }
    }
}

/// Makes a git folder or a pointer to one read-only.
pub fn freeze(view: &mut View, path: &Path) {
    if view.places.insert(path.into(), Access::ReadOnly).is_none() && path.is_dir() {
        mask_below(view, path, 0);
    }
}

fn mask_below(view: &mut View, folder: &Path, depth: usize) {
    let is_git = folder.join("HEAD").exists();
    let entries: Vec<_> = std::fs::read_dir(folder).into_iter().flatten().flatten().collect();
    let mut holds_token = false;
    for entry in &entries {
        let (path, Ok(kind)) = (entry.path(), entry.file_type()) else { continue };
        let name = entry.file_name().to_string_lossy().to_lowercase();
        let emptied = Some(Mask { text: String::new(), is_needed: true });
        let mask = match name.as_str() {
            _ if kind.is_symlink() => None,
            "logs" if is_git && kind.is_dir() => {
                view.places.extend(logs_a_login(&path).then(|| (path.clone(), Access::Hidden)));
                None
            }
            _ if kind.is_dir() => {
                if depth < MAX_DEPTH && (!is_git || matches!(&*name, "modules" | "worktrees")) {
                    mask_below(view, &path, depth + 1);
                }
                None
            }
            "config" | "config.worktree" => git_settings::mask(&path),
            "fetch_head" => masks::of_settings(&path),
            // Copies of the settings, files that they include, stored logins, and the socket of a file monitor.
            _ if name.contains("config")
                || name.contains("credential")
                || name.ends_with(".inc")
                || !kind.is_file() =>
            {
                emptied
            }
            _ => None,
        };
        holds_token |= name.starts_with("config") && mask.as_ref().is_some_and(|mask| mask.is_needed);
        view.places.extend(mask.map(|mask| (path, Access::Masked(mask))));
    }
    // Git saves its settings by renaming a new file into place, which would shed a mask that is mounted on the old one.
    if holds_token {
        view.itemised.insert(folder.into());
        let lasting = entries
            .iter()
            .map(std::fs::DirEntry::path)
            .filter(|path| path.extension().is_none_or(|end| end != "lock"));
        for path in lasting.chain([folder.into()]) {
            let access = path.read_link().map_or(Access::ReadOnly, Access::Link);
            view.places.entry(path).or_insert(access);
        }
    }
}

/// A reflog quotes the command line of `git pull` and `git fetch`.
fn logs_a_login(folder: &Path) -> bool {
    std::fs::read_dir(folder).into_iter().flatten().flatten().any(|entry| match entry.file_type() {
        Ok(kind) if kind.is_dir() => logs_a_login(&entry.path()),
        Ok(kind) if kind.is_file() => {
            read_text(&entry.path(), MAX_FILE_BYTES).map_or(true, |text| without_logins(&text) != text)
        }
        _ => false,
    })
}
