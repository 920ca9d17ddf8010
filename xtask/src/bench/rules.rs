//! How routing and linting grow with the base. The peer is `grep`, reading the same files once.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::json;
use testkit::large_base::{self, BUSY_PROJECT, GENERAL_RULES};
use testkit::{Home, Ran};

use super::{Contender, compare, let_files_settle};

pub fn run(jarvis: &Path) -> Result<()> {
    let floor = which::which("true")?;
    for (projects, rounds) in [(200, 51), (2_000, 11)] {
        let home = &Home::new(jarvis);
        large_base::generate(home, projects);
        let_files_settle();
        let folder = BUSY_PROJECT.1;
        let start = json!({"hook_event_name": "SessionStart", "source": "startup", "session_id": "s", "cwd": home.path(folder)});
        let answer =
            Ran::of(&mut home.jarvis_command(folder, "hook claude"), &start.to_string()).succeeded().json();
        let sent = answer["hookSpecificOutput"]["additionalContext"]
            .as_str()
            .context("nothing was sent at the start")?;
        println!("{projects} projects, {} rules", projects * 10);
        println!(
            "  start-up text, with {GENERAL_RULES} general rules and the engineering module: {} bytes",
            sent.len()
        );

        let grep = |_| {
            let mut grep = home.command("grep", ".jarvis");
            grep.args(["-rc", "Invariant", "core", "modules", "projects"]);
            Ok(grep)
        };
        let jarvis =
            |name, line: &'static str| Contender::new(name, move |_| Ok(home.jarvis_command(folder, line)));
        let contenders = [
            Contender::new("true (floor)", |_| Ok(home.command(&floor, ""))),
            Contender::new("grep -rc over the base (peer)", grep),
            jarvis("jarvis context", "context src/main.rs"),
            jarvis("jarvis lint", "lint --strict"),
        ];
        compare(&contenders, rounds)?;
    }
    Ok(())
}
