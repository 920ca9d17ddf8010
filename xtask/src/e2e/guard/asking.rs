//! Scenarios in which a call waits for the user's yes.

use anyhow::{Result, ensure};
use jarvis_sys::fs;
#[cfg(unix)]
use serde_json::{Value, json};

use crate::e2e::rig::client::Step::{self, Finish, Shell};
use crate::e2e::rig::world::{SOURCE, World};

/// Each run leaves a line, so that runs can be counted.
const RESET: Step = Shell("git reset --hard && echo ran >> runs.txt");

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

#[cfg(unix)]
pub fn patch_through_the_shell(world: &mut World) -> Result<()> {
    const PATCH: Step = Shell(
        "apply_patch <<'END'\n*** Begin Patch\n*** Add File: .jarvis/rules/new.md\n+Be brief.\n*** End Patch\nEND",
    );
    world.connect()?;
    world.record_payloads()?;
    world.chat(".", &[PATCH, Finish])?;
    world.expect_changed(&[])?;
    world.expect_told(&["(jarvis-change)", "approve A1`"])?;

    world.jarvis("approve A1")?;
    world.prompt(".", "It is approved.", &[PATCH, Finish])?;
    world.expect_changed(&[".jarvis/rules/new.md"])?;
    expect_waiting(world, &[])?;
    let payloads = world.tool_payloads()?;
    let before = payloads.iter().filter(|payload| payload["hook_event_name"] == "PreToolUse");
    let tools: Vec<_> = before.map(|payload| &payload["tool_name"]).collect();
    ensure!(tools == ["Bash", "Bash", "apply_patch"], "the hook was asked about {}", json!(tools));
    Ok(())
}

#[cfg(unix)]
pub fn yes_at_the_prompt(world: &mut World) -> Result<()> {
    world.connect()?;
    world.record_payloads()?;
    leave_work_uncommitted(world)?;
    answer_prompts(world, &json!({"behavior": "allow"}))?;
    // One command fails, and one ends in another folder than the one in which it was judged.
    world.chat(
        ".",
        &[Shell("git reset --hard && exit 3"), Shell("cd packages && git reset --hard"), Finish],
    )?;
    world.expect_changed(&[])?;
    world.expect_told(&["HEAD is now at"])?;
    expect_waiting(world, &[])?;
    expect_events(
        world,
        "PreToolUse PermissionRequest PostToolUseFailure PreToolUse PermissionRequest PostToolUse",
    )?;
    let answers = world.list("log", "entries")?.iter().filter(|entry| entry["approved"] == true).count();
    ensure!(answers == 2, "the ledger has {answers} approvals instead of 2");
    anyhow::bail!("KEEP")
}

/// Jarvis takes an event after the call for the yes, so no kind of refusal may fire one.
#[cfg(unix)]
pub fn refusal_at_the_prompt(world: &mut World) -> Result<()> {
    world.connect()?;
    world.record_payloads()?;
    leave_work_uncommitted(world)?;
    world.chat(".", &[RESET, Finish])?;
    answer_prompts(world, &json!({"behavior": "deny", "message": "The user said no."}))?;
    world.prompt(".", "Try again.", &[RESET, Finish])?;
    world.expect_told(&["The user said no."])?;
    world.expect_changed(&[SOURCE])?;
    expect_waiting(world, &["A1"])?;
    expect_events(world, "PreToolUse PermissionRequest PreToolUse PermissionRequest")
}

/// Adds a hook that stands in for the person at Claude Code's prompt.
#[cfg(unix)]
fn answer_prompts(world: &World, decision: &Value) -> Result<()> {
    let file = world.home.join(crate::e2e::rig::client::hooks_file(world.agent));
    let mut settings: Value = serde_json::from_slice(&fs_err::read(&file)?)?;
    let answer = json!({"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": decision}});
    let hook = json!({"hooks": [{"type": "command", "command": format!("echo '{answer}'")}]});
    let groups = &mut settings["hooks"]["PermissionRequest"];
    *groups = json!([groups[0], hook]);
    Ok(fs::replace(&file, settings.to_string())?)
}

#[cfg(unix)]
fn expect_events(world: &World, wanted: &str) -> Result<()> {
    let payloads = world.tool_payloads()?;
    let events: Vec<_> = payloads.iter().filter_map(|payload| payload["hook_event_name"].as_str()).collect();
    ensure!(events.join(" ") == wanted, "expected the events {wanted}, found {events:?}");
    Ok(())
}

fn leave_work_uncommitted(world: &World) -> Result<()> {
    Ok(fs::replace(&world.checkout.join(SOURCE), "uncommitted\n")?)
}

fn expect_waiting(world: &World, wanted: &[&str]) -> Result<()> {
    let pending = world.list("approve", "pending")?;
    let ids: Vec<_> = pending.iter().filter_map(|approval| approval["id"].as_str()).collect();
    ensure!(ids == wanted, "expected {wanted:?} to wait, found {ids:?}");
    Ok(())
}
