//! Anthropic's sandbox-runtime, and the system's programs that the sandboxes need.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use jarvis_sys::process::command;

const PACKAGE: (&str, &str) = ("@anthropic-ai/sandbox-runtime", "0.0.78");
/// Each program, and its package in Debian and Ubuntu.
const SYSTEM: [(&str, &str); 5] =
    [("bwrap", "bubblewrap"), ("socat", "socat"), ("rg", "ripgrep"), ("curl", "curl"), ("xz", "xz-utils")];

/// Installs what is absent, and returns the folder with the program `srt`.
pub fn install() -> Result<PathBuf> {
    install_programs(&SYSTEM)?;
    crate::npm::install(&crate::tools_folder()?.join("srt"), &[PACKAGE], |_| Ok(()))
}

/// Installs the package of each program that is absent.
pub fn install_programs(programs: &[(&str, &str)]) -> Result<()> {
    let absent: Vec<_> = programs
        .iter()
        .filter(|(program, _)| which::which(program).is_err())
        .map(|(_, package)| *package)
        .collect();
    if !absent.is_empty() {
        apt_get(&["update", "-qq"])?;
        apt_get(&[&["install", "-qq", "-y"], absent.as_slice()].concat())?;
    }
    Ok(())
}

pub fn apt_get(arguments: &[&str]) -> Result<()> {
    let mut line = command("sh");
    line.args(["-c", r#"[ "$(id -u)" = 0 ] || exec sudo apt-get "$@"; exec apt-get "$@""#, "sh"]);
    ensure!(
        line.args(arguments).stdout(std::io::stderr()).status()?.success(),
        "`apt-get {}` failed",
        arguments.join(" ")
    );
    Ok(())
}
