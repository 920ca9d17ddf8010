//! The linters of the release workflow, the shipped script and the dependencies.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use jarvis_sys::process::command;

use super::conda_programs;
use crate::dist::{NAME, printed};

fn linters() -> Result<PathBuf> {
    conda_programs("linters", &["actionlint=1.7.12", "shellcheck=0.11.0", "cargo-deny=0.19.0"])
}

pub fn scripts() -> Result<()> {
    let (linters, root) = (linters()?, crate::workspace());
    let shellcheck = linters.join("shellcheck");
    let mut actionlint = command(linters.join("actionlint"));
    printed(
        actionlint
            .current_dir(&root)
            .arg("-shellcheck")
            .arg(&shellcheck)
            .arg(".github/workflows/release.yml"),
    )?;
    printed(command(shellcheck).current_dir(&root).args(["plugin/hooks/run.sh", ".ci/run"])).map(drop)
}

pub fn dependencies() -> Result<()> {
    let mut deny = command(linters()?.join("cargo-deny"));
    printed(deny.current_dir(crate::workspace()).args(["--locked", "check", "licenses", "bans", "sources"]))?;
    // `deny.toml` lets the root package have SQLite, which only its tests may use.
    let direct = crate::cargo_text(&["tree", "--locked", "--package", NAME, "--edges=normal", "--depth=1"])?;
    ensure!(!direct.contains("rusqlite"), "the binary uses SQLite past the store:\n{direct}");
    Ok(())
}
