//! Installing npm packages at pinned versions.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use jarvis_sys::{fs, process};
use serde_json::{Value, json};

/// Makes sure that `folder` holds `packages`, and returns the folder with their programs.
///
/// No install script runs. `finish` is given `node_modules` after a fresh install, to run any that is needed.
pub fn install(
    folder: &Path,
    packages: &[(&str, &str)],
    finish: impl FnOnce(&Path) -> Result<()>,
) -> Result<PathBuf> {
    let manifest =
        json!({"private": true, "dependencies": packages.iter().copied().collect::<Value>()}).to_string();
    let (modules, stamp) = (folder.join("node_modules"), folder.join("installed"));
    let programs = modules.join(".bin");
    let _lock = fs::open_locked(&folder.join("lock"))?;
    if programs.is_dir() && fs_err::read_to_string(&stamp).is_ok_and(|installed| installed == manifest) {
        return Ok(programs);
    }
    eprintln!("installing into {}", folder.display());
    fs::optional(fs_err::remove_dir_all(&modules))?;
    fs::replace(&folder.join("package.json"), &manifest)?;
    let options =
        ["install", "--ignore-scripts", "--include=optional", "--no-package-lock", "--no-audit", "--no-fund"];
    run(folder, "npm", &options)?;
    finish(&modules)?;
    fs::replace(&stamp, manifest)?;
    Ok(programs)
}

pub fn run(folder: &Path, program: &str, arguments: &[&str]) -> Result<()> {
    let path =
        which::which(program).with_context(|| format!("this needs `{program}`, from Node.js 20 or later"))?;
    let status =
        process::command(path).args(arguments).current_dir(folder).stdout(std::io::stderr()).status()?;
    ensure!(status.success(), "`{program} {}` failed in {}", arguments[0], folder.display());
    Ok(())
}
