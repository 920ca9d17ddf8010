//! Each way to install Jarvis, from the package to the uninstall, and the checks of what a release is made from.

mod checks;
mod cross;
mod journey;
mod packages;
mod plugin;
mod ways;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use jarvis_model::Agent::{Claude, Codex, Gemini};
use jarvis_sys::process::command;

use super::Case;
use super::providers::local::{installed, run};
use super::rig::{Rig, Scenario};

const QUICK: &[Scenario] = &[
    ("the tarball works, upgrades and uninstalls", &[Claude], ways::tarball),
    ("the plugin is valid, and has the hooks that connect writes", &[Claude], plugin::matches_connect),
    ("the plugin delivers and denies, once beside any connection", &[Claude], plugin::works),
];

const OTHERS: &[Scenario] = &[
    ("the deb works, upgrades and uninstalls", &[Codex], ways::deb),
    ("the wheel works, upgrades and uninstalls with uv", &[Gemini], ways::uv),
    ("the wheel works, upgrades and uninstalls with pipx", &[Claude], ways::pipx),
    ("cargo install from a git URL works and uninstalls", &[Claude], ways::cargo),
    ("the plugin warns when the binary is missing", &[Claude], plugin::missing_binary),
    ("uninstalling leaves every agent and repository as it was", &[Claude], journey::leaves_nothing),
    ("the man pages render and the completions load", &[Claude], packages::manuals),
    ("the packages have their sums and notices, and satisfy lintian", &[Claude], packages::labels),
    (
        "the packages for Windows and macOS unpack, and uv knows their systems",
        &[Claude],
        packages::other_systems,
    ),
];

pub fn cases(rig: &Arc<Rig>) -> Vec<Case> {
    let check = |name: &str, quick, run: fn() -> Result<()>| Case {
        name: format!("install: {name}"),
        quick,
        run: Box::new(run),
    };
    let mut cases = rig.cases("install", QUICK, OTHERS);
    cases.extend([
        check("actionlint and shellcheck pass", true, checks::scripts),
        check("cargo-deny passes", true, checks::dependencies),
        check("the code for Windows and macOS type-checks", false, cross::type_check),
    ]);
    cases
}

/// Returns the folder with the programs of these packages from conda-forge.
fn conda_programs(name: &str, packages: &[&str]) -> Result<PathBuf> {
    let folder = installed(name, &packages.join(" "), |folder| {
        let mut create = command(which::which("micromamba").context("this needs `micromamba`")?);
        create.args(["create", "-q", "-y", "-c", "conda-forge", "-r"]).arg(folder.with_file_name("mamba"));
        run(create.arg("-p").arg(folder).args(packages))
    })?;
    Ok(folder.join("bin"))
}
