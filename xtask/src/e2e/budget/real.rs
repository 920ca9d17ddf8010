//! Five public repositories, and the sizes that were measured in them.

use anyhow::{Result, ensure};
use jarvis_model::Agent;

use super::compare;
use crate::e2e::rig::world::World;

pub fn anki(world: &mut World) -> Result<()> {
    measure(world, "2anki__server", Some("web/x.ts"), [65_633, 0, 3_734])
}

pub fn mcp(world: &mut World) -> Result<()> {
    measure(world, "microsoft__mcp", None, [33_136, 32_768, 0])
}

pub fn platform(world: &mut World) -> Result<()> {
    let file = Some("application/account/WebApp/x.tsx");
    measure(world, "platformplatform__PlatformPlatform", file, [13_611, 3_574, 30_180])
}

pub fn prefect(world: &mut World) -> Result<()> {
    measure(world, "PrefectHQ__prefect", Some("ui-v2/src/components/x.tsx"), [8_657, 8_657, 15_534])
}

pub fn python_environments(world: &mut World) -> Result<()> {
    measure(world, "microsoft__vscode-python-environments", None, [0, 0, 0])
}

pub fn prefect_runner(world: &mut World) -> Result<()> {
    check_out(world, "PrefectHQ__prefect")?;
    let budget = compare(world, "src/prefect/runner", None)?;
    ensure!(
        budget["startup_bytes"] == 32_768 && budget["losses"][0]["bytes"] == 35_406 - 32_768,
        "{budget:#}"
    );
    Ok(())
}

/// `sizes` are what Claude Code and Codex load at start, and what the file adds in Claude Code.
fn measure(world: &mut World, name: &str, file: Option<&'static str>, sizes: [u64; 3]) -> Result<()> {
    check_out(world, name)?;
    let budget = compare(world, "", file)?;
    let (start, added) = match world.agent {
        Agent::Claude => (sizes[0], sizes[2]),
        Agent::Codex => (sizes[1], 0),
        Agent::Gemini => (0, 0),
    };
    ensure!(
        budget["startup_bytes"] == start && budget["added_bytes"] == added,
        "expected {start} bytes and {added} more: {budget:#}"
    );
    Ok(())
}

fn check_out(world: &World, name: &str) -> Result<()> {
    let all = world.home.with_file_name("unpacked");
    world.unpack_shared("instructions/repos.tar.gz", &all)?;
    Ok(fs_err::rename(all.join(name), &world.checkout)?)
}
