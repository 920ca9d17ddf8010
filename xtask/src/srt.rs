//! Anthropic's sandbox-runtime, and the system's programs that the sandboxes need.

use std::path::PathBuf;

use anyhow::Result;

const PACKAGE: (&str, &str) = ("@anthropic-ai/sandbox-runtime", "0.0.78");
/// Each program, and its package in Debian and Ubuntu.
const SYSTEM: [(&str, &str); 5] =
    [("bwrap", "bubblewrap"), ("socat", "socat"), ("rg", "ripgrep"), ("curl", "curl"), ("xz", "xz-utils")];

/// Installs what is absent, and returns the folder with the program `srt`.
pub fn install() -> Result<PathBuf> {
    crate::apt::install_programs(&SYSTEM)?;
    crate::npm::install(&crate::tools_folder()?.join("srt"), &[PACKAGE], |_| Ok(()))
}
