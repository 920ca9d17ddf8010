//! Scenarios about approvals that depend on which events an agent fires for one call.

use anyhow::{Result, ensure};
use jarvis_sys::fs;
use serde_json::{Value, json};

use super::asking::{RESET, expect_waiting, leave_work_uncommitted};
use crate::e2e::rig::client::Step::{self, Finish, Shell};
use crate::e2e::rig::world::{SOURCE, World};

pub fn patch_through_the_shell(world: &mut World) -> Result<()> {
    const PATCH: Step = Shell(
        "apply_patch <<'END'\n*** Begin Patch\n*** Add File: .jarvis/rules/new.md\n+Be brief.\n*** End Patch\nEND",
    );
    world.connect()?;
    record_payloads(world)?;
    world.chat(".", &[PATCH, Finish])?;
    world.expect_changed(&[])?;
    world.expect_told(&["(jarvis-change)", "approve A1`"])?;

    world.jarvis("approve A1")?;
    world.prompt(".", "It is approved.", &[PATCH, Finish])?;
    world.expect_changed(&[".jarvis/rules/new.md"])?;
    expect_waiting(world, &[])?;
    let mut payloads = tool_payloads(world)?;
    payloads.retain(|payload| payload["hook_event_name"] == "PreToolUse");
    expect_fields(&payloads, "tool_name", "Bash Bash apply_patch")
}

pub fn yes_at_the_prompt(world: &mut World) -> Result<()> {
    world.connect()?;
    record_payloads(world)?;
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
    let answers = world.list("log", "entries")?.iter().filter(|entry| entry["approved"] == true).count();
    ensure!(answers == 2, "the ledger has {answers} approvals instead of 2");
    expect_fields(
        &tool_payloads(world)?,
        "hook_event_name",
        "PreToolUse PostToolUseFailure PreToolUse PostToolUse",
    )
}

/// Jarvis takes an event after the call for the yes, so no kind of refusal may fire one.
pub fn refusal_at_the_prompt(world: &mut World) -> Result<()> {
    world.connect()?;
    record_payloads(world)?;
    leave_work_uncommitted(world)?;
    world.chat(".", &[RESET, Finish])?;
    answer_prompts(world, &json!({"behavior": "deny", "message": "The user said no."}))?;
    world.prompt(".", "Try again.", &[RESET, Finish])?;
    world.expect_told(&["The user said no."])?;
    answer_prompts(world, &json!({"behavior": "deny", "message": "No.", "interrupt": true}))?;
    ensure!(world.prompt(".", "Try again.", &[RESET]).is_err(), "an interrupted run ended in success");
    world.expect_changed(&[SOURCE])?;
    expect_waiting(world, &["A1"])?;
    expect_fields(&tool_payloads(world)?, "hook_event_name", "PreToolUse PreToolUse PreToolUse")
}

/// Gives Claude Code a tool to ask in place of a person. Without one, a hook's ask is refused at once.
fn answer_prompts(world: &mut World, answer: &Value) -> Result<()> {
    let script = world.home.join("prompt_tool.js");
    fs::replace(&script, include_str!("prompt_tool.js"))?;
    let servers =
        json!({"mcpServers": {"person": {"command": "node", "args": [script, answer.to_string()]}}});
    world.options =
        vec![format!("--mcp-config={servers}"), "--permission-prompt-tool=mcp__person__answer".into()];
    Ok(())
}

/// Puts a script in the binary's place that keeps what each hook is sent.
fn record_payloads(world: &World) -> Result<()> {
    fs_err::hard_link(&world.binary, world.home.join("jarvis"))?;
    Ok(fs::replace(&world.binary, "#!/bin/sh\ntee -a ~/payloads | ~/jarvis \"$@\"\n")?)
}

/// Returns the recorded payloads from before and after each tool call.
fn tool_payloads(world: &World) -> Result<Vec<Value>> {
    let bytes = fs_err::read(world.home.join("payloads"))?;
    let all = serde_json::Deserializer::from_slice(&bytes).into_iter().collect::<Result<Vec<Value>, _>>()?;
    let is_about_a_tool =
        |payload: &Value| payload["hook_event_name"].as_str().is_some_and(|event| event.contains("ToolUse"));
    Ok(all.into_iter().filter(is_about_a_tool).collect())
}

fn expect_fields(payloads: &[Value], field: &str, wanted: &str) -> Result<()> {
    let found: Vec<_> = payloads.iter().filter_map(|payload| payload[field].as_str()).collect();
    ensure!(found.join(" ") == wanted, "expected the hook to get {wanted}, found {found:?}");
    Ok(())
}
