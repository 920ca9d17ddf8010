//! Scenarios in which a call waits for the user's yes.

use anyhow::{Result, ensure};
use jarvis_sys::fs;

use crate::e2e::rig::client::Step::{self, Finish, Shell};
use crate::e2e::rig::world::{SOURCE, World};

/// Each run leaves a line, so that runs can be counted.
pub const RESET: Step = Shell("git reset --hard && echo ran >> runs.txt");

pub fn connected_once(world: &mut World) -> Result<()> {
    world.connect()?;
    waits_and_passes_once(world)
}

pub fn connected_twice(world: &mut World) -> Result<()> {
    world.connect()?;
    world.jarvis("connect AGENT --project --yes")?;
    waits_and_passes_once(world)
}

fn waits_and_passes_once(world: &mut World) -> Result<()> {
    leave_work_uncommitted(world)?;
    world.chat(".", &[RESET, Finish])?;
    world.expect_changed(&[SOURCE])?;
    world.expect_told(&["(git-destructive)", "`jarvis approve A1`"])?;
    expect_waiting(world, &["A1"])?;

    world.jarvis("approve A1")?;
    world.prompt(".", "It is approved.", &[RESET, RESET, Finish])?;
    world.expect_changed(&["runs.txt"])?;
    let runs = fs_err::read_to_string(world.checkout.join("runs.txt"))?.lines().count();
    ensure!(runs == 1, "one approval let the command run {runs} times");
    world.expect_told(&["`jarvis approve A2`"])?;
    expect_waiting(world, &["A2"])
}

pub fn leave_work_uncommitted(world: &World) -> Result<()> {
    Ok(fs::replace(&world.checkout.join(SOURCE), "uncommitted\n")?)
}

pub fn expect_waiting(world: &World, wanted: &[&str]) -> Result<()> {
    let pending = world.list("approve", "pending")?;
    let ids: Vec<_> = pending.iter().filter_map(|approval| approval["id"].as_str()).collect();
    ensure!(ids == wanted, "expected {wanted:?} to wait, found {ids:?}");
    Ok(())
}
