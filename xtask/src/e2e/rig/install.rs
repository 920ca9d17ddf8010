//! Installing the agents at their pinned versions.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use jarvis_sys::{fs, process};
use serde_json::{Value, json};

const CLAUDE: &str = "@anthropic-ai/claude-code";
/// docs/agents.md names these versions.
const PACKAGES: [(&str, &str); 3] =
    [(CLAUDE, "2.1.358"), ("@openai/codex", "0.177.3"), ("@google/gemini-cli", "0.72.0")];

/// Makes sure that `folder` holds the agents, and returns the folder with their programs.
pub fn agents(folder: &Path) -> Result<PathBuf> {
    let manifest =
        json!({"private": true, "dependencies": PACKAGES.into_iter().collect::<Value>()}).to_string();
    let (modules, stamp) = (folder.join("node_modules"), folder.join("installed"));
    let programs = modules.join(".bin");
    let _lock = fs::open_locked(&folder.join("lock"))?;
    if programs.is_dir() && fs_err::read_to_string(&stamp).is_ok_and(|installed| installed == manifest) {
        return Ok(programs);
    }
    eprintln!("installing the agents into {}", folder.display());
    fs::optional(fs_err::remove_dir_all(&modules))?;
    fs::replace(&folder.join("package.json"), &manifest)?;
    // Of all install scripts only Claude Code's is needed, and npm's settings decide whether it would run.
    run(
        folder,
        "npm",
        &[
            "install",
            "--ignore-scripts",
            "--include=optional",
            "--no-package-lock",
            "--no-audit",
            "--no-fund",
        ],
    )?;
    run(&modules.join(CLAUDE), "node", &["install.cjs"])?;
    fs::replace(&stamp, manifest)?;
    Ok(programs)
}

fn run(folder: &Path, program: &str, arguments: &[&str]) -> Result<()> {
    let path = which::which(program)
        .with_context(|| format!("this suite needs `{program}`, from Node.js 20 or later"))?;
    let status =
        process::command(path).args(arguments).current_dir(folder).stdout(std::io::stderr()).status()?;
    ensure!(status.success(), "`{program} {}` failed in {}", arguments[0], folder.display());
    Ok(())
}
