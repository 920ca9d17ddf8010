//! Debian's and Ubuntu's packages.
//!
//! apt refuses to run twice at once, and scenarios run side by side, so each use holds one lock.

use anyhow::{Result, ensure};
use jarvis_sys::fs;
use jarvis_sys::process::command;

/// Installs the package of each program that is absent.
pub fn install_programs(programs: &[(&str, &str)]) -> Result<()> {
    // A program shows on the PATH before its package is set up, so the look waits too.
    let _lock = lock()?;
    let absent: Vec<_> = programs
        .iter()
        .filter(|(program, _)| which::which(program).is_err())
        .map(|(_, package)| *package)
        .collect();
    if absent.is_empty() { Ok(()) } else { update_and_install(&absent) }
}

/// Runs `apt-get install` with packages and options.
pub fn install(arguments: &[&str]) -> Result<()> {
    let _lock = lock()?;
    update_and_install(arguments)
}

pub fn update() -> Result<()> {
    let _lock = lock()?;
    apt_get(&["update", "-qq"])
}

fn lock() -> Result<fs_err::File> {
    Ok(fs::open_locked(&crate::tools_folder()?.join("apt.lock"))?)
}

fn update_and_install(arguments: &[&str]) -> Result<()> {
    apt_get(&["update", "-qq"])?;
    apt_get(&[&["install", "-qq", "-y"], arguments].concat())
}

fn apt_get(arguments: &[&str]) -> Result<()> {
    let mut line = command("sh");
    line.args(["-c", r#"[ "$(id -u)" = 0 ] || exec sudo apt-get "$@"; exec apt-get "$@""#, "sh"]);
    ensure!(
        line.args(arguments).stdout(std::io::stderr()).status()?.success(),
        "`apt-get {}` failed",
        arguments.join(" ")
    );
    Ok(())
}
