//! A briefing on public transcripts, against what reading them shows.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::expect_cost;
use crate::e2e::rig::world::World;

/// The start of each session's ID, its state, and how many files it changed. No other log holds a prompt.
const SESSIONS: &str = "019b04ae finished 1, 019c8a4c finished 0, 019c8a4d finished 0, 019c8a70 interrupted 0, \
    019c8bfe finished 0, 03eb5929 finished 0, 256ba646 finished 0, 258c7280 finished 26, 29ccd257 finished 0, \
    2b4ed4c0 finished 0, 326189cf finished 1, 5c0375b4 finished 1, 71c9afe9 finished 1, 7acd37a8 finished 11, \
    94604a7b finished 0, b45ad5d8 finished 1, cbc0f75b finished 1, ef958aa1 finished 3, f0a689a6 finished 1, \
    gemini_s finished 0";

pub fn compare(world: &mut World) -> Result<()> {
    world.unpack_shared("transcripts/real.tar.gz", &world.home.join("public"))?;
    for (variable, folder) in [("CLAUDE_CONFIG_DIR", "claude"), ("CODEX_HOME", "codex")] {
        world.variables.insert(variable, world.home.join("public/real").join(folder).into());
    }
    fs_err::rename(world.home.join("public/real/gemini"), world.home.join(".gemini"))?;
    world.checkout.clone_from(&world.home);
    let sessions = world.list("brief --since 2025-01-01 --limit 99", "sessions")?;
    let describe = |session: &Value| {
        Some(format!(
            "{:.8} {} {}",
            session["id"].as_str()?,
            session["state"].as_str()?,
            session["file_count"]
        ))
    };
    let mut told =
        sessions.iter().map(describe).collect::<Option<Vec<_>>>().context("a session lacks a field")?;
    told.sort();
    ensure!(told.join(", ") == SESSIONS, "the sessions are {}", told.join(", "));
    sessions.iter().try_for_each(|session| expect_cost(world, session))
}
