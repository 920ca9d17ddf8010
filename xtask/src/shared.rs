//! Material in `../shared`, which stays outside the repository.

use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use jarvis_sys::{path, process};

/// Fills a new folder with Claude Code's transcripts, and a `truth.json` with their totals.
pub fn generate_transcripts(folder: &Path, megabytes: u32, seed: u32) -> Result<()> {
    let shared = path::fold(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared"));
    let script = shared.join("transcripts/make_transcripts.py");
    ensure!(script.is_file(), "this runs {}, which is absent", script.display());
    let python = which::which("python3").context("this needs Python 3.11 or later")?;
    let mut command = process::command(python);
    command.arg(&script).arg(folder).args([megabytes, seed].map(|number| number.to_string()));
    ensure!(command.stdout(Stdio::null()).status()?.success(), "{} failed", script.display());
    Ok(())
}
