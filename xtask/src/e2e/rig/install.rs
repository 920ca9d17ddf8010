//! Installing the agents at their pinned versions.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::npm;

const CLAUDE: &str = "@anthropic-ai/claude-code";
/// docs/agents.md names these versions.
const PACKAGES: [(&str, &str); 3] =
    [(CLAUDE, "2.1.358"), ("@openai/codex", "0.177.3"), ("@google/gemini-cli", "0.72.0")];

/// Makes sure that `folder` holds the agents, and returns the folder with their programs.
pub fn agents(folder: &Path) -> Result<PathBuf> {
    // Of all install scripts only Claude Code's is needed.
    npm::install(folder, &PACKAGES, |modules| npm::run(&modules.join(CLAUDE), "node", &["install.cjs"]))
}
