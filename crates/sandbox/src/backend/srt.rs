//! Anthropic's sandbox-runtime. It can deny a path, but put nothing in its place.

use std::path::{Path, PathBuf};

use jarvis_sys::fs::replace_derived;
use jarvis_sys::path::real;
use serde_json::json;

use super::{Launch, program, trusted_path};
use crate::environment::{self, Folders};
use crate::job::Job;
use crate::view::{Access, Mask, View};
use crate::{KEEPER_ARGUMENT, Sandbox, SandboxError, megabytes};

/// macOS needs too much of its root for all of that to be denied. These hold what is users' own, and secrets.
const DENIED_ON_MACOS: [&str; 8] = [
    "/Users",
    "/Volumes",
    "/private/tmp",
    "/private/var/folders",
    "/private/var/root",
    "/private/etc/ssh",
    "/private/etc/gitconfig",
    "/Library/Keychains",
];

pub fn launch(sandbox: &Sandbox, view: &View) -> Result<Launch, SandboxError> {
    let srt = program("srt", view).ok_or_else(|| {
        SandboxError::absent(
            "srt is not installed, and Jarvis runs nothing without a sandbox",
            "run `npm install --global @anthropic-ai/sandbox-runtime`",
        )
    })?;
    let (scratch, folders) = sandbox.scratch()?;
    let mut job = environment::job(sandbox, view, &folders)?;
    job.memory_bytes = cfg!(target_os = "linux").then(|| megabytes(sandbox.limits.memory_mb));
    lend_git_settings(view, &folders, &mut job)?;

    let with = |is_chosen: &dyn Fn(&Access) -> bool| -> Vec<PathBuf> {
        view.places.iter().filter(|(_, access)| is_chosen(access)).map(|(path, _)| path.clone()).collect()
    };
    let covered =
        with(&|access| matches!(access, Access::Hidden | Access::Masked(Mask { is_needed: true, .. })));
    let (near, far): (Vec<_>, Vec<_>) = with(&|access| *access == Access::ReadOnly)
        .into_iter()
        .partition(|path| path.starts_with(&view.worktree));
    let all =
        if cfg!(target_os = "linux") { vec!["/".into()] } else { DENIED_ON_MACOS.map(PathBuf::from).into() };
    let own = [real(sandbox.home)]
        .into_iter()
        .chain(sandbox.hidden.iter().cloned())
        .filter(|_| !cfg!(target_os = "linux"));
    // It runs a helper of its own inside.
    let package = real(&srt).ancestors().nth(2).map(|package| package.join("vendor"));
    let writable = [view.worktree.clone(), folders.caches, folders.home, folders.temporary, folders.provided];
    let settings = json!({
        "network": {"allowedDomains": [], "deniedDomains": [], "allowLocalBinding": true},
        "filesystem": {
            "denyRead": literal(all.into_iter().chain(own).chain(covered.iter().cloned()))?,
            "allowRead": literal(far.into_iter().chain(package).chain([sandbox.binary.into()]).chain(writable.clone()))?,
            "allowWrite": literal(writable.into_iter().skip(sandbox.is_read_only.into()))?,
            "denyWrite": literal(near.into_iter().chain(covered.into_iter().filter(|path| path.starts_with(&view.worktree))))?,
        },
    });
    let file = scratch.path().join("settings.json");
    replace_derived(&file, settings.to_string())?;
    let mut command = jarvis_sys::process::command(srt);
    command
        .env_clear()
        .env("PATH", trusted_path(view))
        .env("HOME", scratch.path())
        .env("TMPDIR", scratch.path());
    // In the worktree it would put placeholders for the dotfiles that it guards, which git then lists.
    command
        .current_dir(scratch.path())
        .arg("--settings")
        .arg(file)
        .arg("--")
        .arg(sandbox.binary)
        .arg(KEEPER_ARGUMENT);
    Ok(Launch { command, job, masked: view.masked(), held: Box::new(scratch) })
}

/// Returns paths as srt takes them. It would read one with a wildcard as a pattern, and might pass over it.
fn literal(paths: impl IntoIterator<Item = PathBuf>) -> Result<Vec<String>, SandboxError> {
    let text = |path: PathBuf| match path.to_str().filter(|text| !text.contains(['*', '?', '[', ']'])) {
        Some(text) => Ok(text.to_owned()),
        None => Err(SandboxError::failed(
            format!("srt cannot be told of {}", path.display()),
            "rename it, or use another back end",
        )),
    };
    paths.into_iter().map(text).collect()
}

/// Git gives up on settings that it may not read. So where they are denied, `git` is a script that names a folder
/// with safe ones, and with links to all else in the repository.
fn lend_git_settings(view: &View, folders: &Folders, job: &mut Job) -> std::io::Result<()> {
    let Some((repository, git)) = view.repository.as_ref().zip(program("git", view)) else { return Ok(()) };
    let Some(Access::Masked(Mask { text, is_needed: true })) = view.places.get(&repository.join("config"))
    else {
        return Ok(());
    };
    let [twin, programs] = ["git", "bin"].map(|name| folders.provided.join(name));
    replace_derived(&twin.join("config"), text)?;
    #[cfg(unix)]
    for entry in fs_err::read_dir(repository)?.flatten().filter(|entry| entry.file_name() != "config") {
        std::os::unix::fs::symlink(entry.path(), twin.join(entry.file_name()))?;
    }
    let quoted = |path: &Path| format!("'{}'", path.to_string_lossy().replace('\'', r"'\''"));
    let script = format!(
        "#!/bin/sh\n\
         here=$(if [ \"$1\" = -C ]; then cd \"$2\"; fi; pwd -P)\n\
         while [ -n \"$here\" ] && [ ! -e \"$here/.git\" ]; do here=${{here%/*}}; done\n\
         case \" $* \" in *' init '* | *' clone '*) here= ;; esac\n\
         if [ \"$here\" = {} ]; then export GIT_COMMON_DIR={}; fi\n\
         exec {} \"$@\"\n",
        quoted(&view.worktree),
        quoted(&twin),
        quoted(&git),
    );
    replace_derived(&programs.join("git"), script)?;
    jarvis_sys::fs::set_executable(&programs.join("git"), true)?;
    for (_, path) in job.variables.iter_mut().filter(|(name, _)| name == "PATH") {
        *path = format!("{}:{path}", programs.display());
    }
    Ok(())
}
