//! Finding the host's compilers and interpreters, without the settings and tokens that lie beside them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jarvis_sys::path::{fold, real};

use super::View;
use crate::Sandbox;

/// A variable that moves a manager's folder, its usual place under home, and the parts of it that hold programs.
const MANAGERS: [(&str, &str, &[&str]); 19] = [
    ("RUSTUP_HOME", ".rustup", &[""]),
    ("CARGO_HOME", ".cargo", &["bin"]),
    ("NVM_DIR", ".nvm", &["versions"]),
    ("PYENV_ROOT", ".pyenv", &[""]),
    ("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python", &[""]),
    ("UV_TOOL_DIR", ".local/share/uv/tools", &[""]),
    ("PIPX_HOME", ".local/share/pipx", &["venvs", "shared"]),
    ("PIPX_HOME", ".local/pipx", &["venvs", "shared"]),
    ("GOROOT", "sdk/go", &[""]),
    ("GOPATH", "go", &["bin"]),
    ("VOLTA_HOME", ".volta", &[""]),
    ("FNM_DIR", ".local/share/fnm", &["node-versions", "aliases"]),
    ("ASDF_DATA_DIR", ".asdf", &[""]),
    ("MISE_DATA_DIR", ".local/share/mise", &["installs"]),
    ("RBENV_ROOT", ".rbenv", &[""]),
    ("SDKMAN_DIR", ".sdkman", &["candidates"]),
    ("BUN_INSTALL", ".bun", &["bin"]),
    ("DENO_INSTALL", ".deno", &["bin"]),
    ("JAVA_HOME", "", &[""]),
];
/// A folder of the user's own scripts may hold tokens, so only these, and links into a manager's folder, are taken from one.
const LONE_PROGRAMS: [&str; 5] = ["uv", "uvx", "go", "node", "python3"];

/// Returns the absolute folders of `PATH`. A relative one counts from the worktree's top.
pub fn search_path(variables: &BTreeMap<String, String>, worktree: &Path) -> Vec<PathBuf> {
    let path = variables.get("PATH").map_or("/usr/local/bin:/usr/bin:/bin", String::as_str);
    std::env::split_paths(path)
        .filter(|folder| !folder.as_os_str().is_empty())
        .map(|folder| fold(&worktree.join(folder)))
        .collect()
}

/// Returns the folders and files to make readable, the widest first.
pub(super) fn find(sandbox: &Sandbox, view: &View) -> Vec<PathBuf> {
    let (home, mut found) = (real(sandbox.home), Vec::new());
    for (variable, usual, parts) in MANAGERS {
        let moved = sandbox.variables.get(variable).map(PathBuf::from).filter(|folder| folder.is_absolute());
        let folder = moved
            .or_else(|| (!usual.is_empty()).then(|| sandbox.home.join(usual)))
            .filter(|folder| folder.is_dir());
        found.extend(folder.iter().flat_map(|folder| parts.iter().map(|part| fold(&folder.join(part)))));
    }
    let managed: Vec<_> = found.iter().map(|folder| real(folder)).collect();
    for folder in view
        .search_path
        .iter()
        .filter(|folder| view.access(folder).is_none() && !folder.starts_with(&view.worktree))
    {
        let target = real(folder);
        match prefix_of(&target, &home) {
            Some(prefix) => found.extend([prefix, folder.clone()]),
            None if !target.starts_with(&home) => found.push(folder.clone()),
            None => {
                let entries =
                    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
                found.extend(entries.filter(|link| managed.iter().any(|top| real(link).starts_with(top))));
                let programs =
                    LONE_PROGRAMS.iter().map(|name| folder.join(name)).filter(|program| program.is_file());
                found.extend(programs.flat_map(|program| {
                    real(&program).parent().and_then(|bin| prefix_of(bin, &home)).into_iter().chain([program])
                }));
            }
        }
    }
    found.retain(|path| !home.starts_with(real(path)));
    found.sort_by_key(|path| path.components().count());
    found
}

/// Returns the installation that a folder of programs belongs to, if it is one of its own.
pub(super) fn prefix_of(programs: &Path, home: &Path) -> Option<PathBuf> {
    let prefix = programs.parent().filter(|_| programs.ends_with("bin") || programs.ends_with("shims"))?;
    // A project has a `bin` and a `lib` too, beside its secrets.
    let is_in_checkout = prefix
        .ancestors()
        .take_while(|above| !home.starts_with(above))
        .any(|above| above.join(".git").exists());
    let is_installed = ["libexec", "pyvenv.cfg", "conda-meta", "lib/node_modules"]
        .iter()
        .any(|sign| prefix.join(sign).exists());
    let is_shared =
        home.starts_with(prefix) || prefix.ends_with(".local") || (is_in_checkout && !is_installed);
    let has_libraries = ["lib", "libexec", "pkg/tool"].iter().any(|name| prefix.join(name).is_dir());
    (has_libraries && !is_shared).then(|| prefix.into())
}
