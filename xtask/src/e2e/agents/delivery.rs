//! Scenarios about which rules reach the model, and when.

use anyhow::{Context, Result, ensure};
use jarvis_model::Agent;
use serde_json::{Value, json};
use testkit::model::{Lane, SIDE_REPLY};

use crate::e2e::rig::client::Step::{Create, Delegate, Edit, Finish, Overflow, Read, Report, Shell};
use crate::e2e::rig::client::{OVERFLOW_COMMAND, SUBAGENT_MARK};
use crate::e2e::rig::world::{PACKAGE, READ_PRIVATE, SOURCE, World, expect_markers, rule};

/// The package's general rules.
pub const GENERAL: &str = "core shop frontend web override";
/// Those, and the rule for its source files.
pub const CHAIN: &str = "core shop frontend web override routed";
/// What work on the package's source must never see.
pub const FOREIGN: &str = "target untouched admin api health secret";
const NEW_FILE: &str = "packages/web/src/new.txt";

pub fn started_in_the_package(world: &mut World) -> Result<()> {
    edit_from(world, PACKAGE)?;
    expect_markers(&world.requests(&Lane::Main)[0], GENERAL, "routed").context("at the start")?;
    world.expect(CHAIN, FOREIGN)
}

pub fn started_at_the_root(world: &mut World) -> Result<()> {
    edit_from(world, ".")?;
    // At the root the override's target is in force, so it comes at the start and never again.
    expect_markers(&world.requests(&Lane::Main)[0], "core shop target", "frontend web override routed")
        .context("at the start")?;
    world.expect(&format!("{CHAIN} target"), "untouched admin api health secret")
}

fn edit_from(world: &mut World, folder: &str) -> Result<()> {
    world.connect()?;
    world.chat(folder, &[Read(SOURCE), Edit(SOURCE), READ_PRIVATE, Finish])?;
    expect_markers(&world.requests(&Lane::Main)[1], CHAIN, "").context("before the edit")?;
    world.expect_written(SOURCE)?;
    world.expect_logged("diary.txt", "deny")
}

pub fn first_write_is_held(world: &mut World) -> Result<()> {
    const HELD: &str = "packages/web/src/held.txt";
    world.connect()?;
    world.chat(PACKAGE, &[Create(HELD), Create(NEW_FILE), Finish])?;
    ensure!(!world.checkout.join(HELD).exists(), "the first write went through before its rules");
    expect_markers(&world.requests(&Lane::Main)[1], CHAIN, "").context("after the held write")?;
    world.expect_written(NEW_FILE)?;
    world.expect(CHAIN, FOREIGN)
}

pub fn subagent(world: &mut World) -> Result<()> {
    world.connect()?;
    world.script_subagent(SUBAGENT_MARK, &[Read(SOURCE), Report]);
    world.chat(PACKAGE, &[Delegate("reviewer", "Review."), Read(SOURCE), Finish])?;
    let requests = world.requests(&Lane::Marked(SUBAGENT_MARK.into()));
    // Gemini CLI has no event for a sub-agent's start.
    if world.agent != Agent::Gemini {
        expect_markers(&requests[0], GENERAL, FOREIGN).context("at the sub-agent's start")?;
    }
    expect_markers(&requests[1], CHAIN, FOREIGN).context("in the sub-agent")?;
    world.expect(CHAIN, FOREIGN).context("in the parent")
}

pub fn compaction(world: &mut World) -> Result<()> {
    world.connect()?;
    // Gemini CLI only summarises what came before a prompt, so the chat needs two.
    world.chat(PACKAGE, &[Read(SOURCE), Shell("git log --stat"), Finish])?;
    world.prompt(PACKAGE, "Go on.", &[Overflow, Read(SOURCE), Shell("echo next"), Finish])?;
    let request = world.last_request();
    ensure!(request.contains(SIDE_REPLY), "the agent did not compact");
    // It also keeps the last prompt, with the rules that came with it, so only what follows counts.
    let kept = request.rfind(OVERFLOW_COMMAND).filter(|_| world.agent == Agent::Gemini).unwrap_or(0);
    expect_markers(&request[kept..], CHAIN, FOREIGN)
}

pub fn resume(world: &mut World) -> Result<()> {
    world.connect()?;
    world.chat(PACKAGE, &[Shell("echo from-the-first-run"), Finish])?;
    world.prompt(PACKAGE, "Go on.", &[Read(SOURCE), Finish])?;
    ensure!(world.last_request().contains("from-the-first-run"), "the agent did not resume");
    world.expect(CHAIN, FOREIGN)
}

pub fn sent_back_for_checks(world: &mut World) -> Result<()> {
    world.connect()?;
    world.add_rules(
        "web",
        "checked",
        "paths: [\"src/**\"]",
        &rule("checked", "- Check: `git --version`\n"),
    )?;
    // The script has two ends, so it fails unless the agent is sent back exactly once.
    world.chat(PACKAGE, &[Read(SOURCE), Edit(SOURCE), Finish, Finish])?;
    let mentions: Vec<_> =
        world.requests(&Lane::Main).iter().map(|text| text.matches("CHECKED-001").count()).collect();
    ensure!(mentions[3] > mentions[2], "the agent was not told which check to run");
    Ok(())
}

pub fn topics(world: &mut World) -> Result<()> {
    world.connect()?;
    world.add_rules("shop", "release", "topics: [release]\nwords: [ship]", &rule("release", ""))?;
    world.add_rules("shop", "tagging", "topics: [tagging]\ncommands: [\"git tag\"]", &rule("tagging", ""))?;
    world.add_rules("shop", "billing", "topics: [billing]\nwords: [invoice]", &rule("billing", ""))?;
    world.prompt(PACKAGE, "Please ship it.", &[Shell("git tag --list"), Finish])?;
    expect_markers(&world.requests(&Lane::Main)[0], "release", "tagging billing")
        .context("after the prompt")?;
    world.expect("release tagging", "billing")
}

pub fn full_budget(world: &mut World) -> Result<()> {
    world.connect()?;
    let many = |name: &str| (0..300).map(|number| rule(&format!("{name}{number}"), "")).collect::<String>();
    world.add_rules("shop", "many", "", &many("general"))?;
    world.add_rules("web", "many", "paths: [\"src/**\"]", &many("narrow"))?;
    world.chat(".", &[Create(NEW_FILE), Finish])?;

    let file = world.checkout.join(NEW_FILE);
    let (event, tool, input) = match world.agent {
        Agent::Claude => ("PreToolUse", "Write", json!({"file_path": file})),
        Agent::Codex => {
            let patch = format!("*** Begin Patch\n*** Add File: {}\n+x\n*** End Patch\n", file.display());
            ("PreToolUse", "apply_patch", json!({"command": patch}))
        }
        Agent::Gemini => ("BeforeTool", "write_file", json!({"file_path": file})),
    };
    let start = json!({"hook_event_name": "SessionStart", "source": "startup"});
    let write = json!({"hook_event_name": event, "tool_name": tool, "tool_input": input});
    // Gemini CLI escapes angle brackets in injected text, and Codex drops a reason's last full stop.
    let seen = world.last_request().replace("&lt;", "<").replace("&gt;", ">");
    for (what, payload) in [("start-up text", start), ("held write's reason", write)] {
        let sent = text_sent_for(world, payload)?;
        ensure!(sent.len() > 8_000, "the {what} has only {} bytes, which tests no limit", sent.len());
        let lost = sent.lines().find(|line| !seen.contains(line.trim().trim_end_matches('.')));
        ensure!(lost.is_none(), "the agent cut the {what} of {} bytes at {lost:?}", sent.len());
    }
    Ok(())
}

/// Returns what the hook says to a payload in a chat of its own.
fn text_sent_for(world: &World, mut payload: Value) -> Result<String> {
    payload["session_id"] = "comparison".into();
    payload["cwd"] = world.checkout.to_string_lossy().into();
    let reply: Value = serde_json::from_slice(&world.try_jarvis("hook AGENT", &payload.to_string())?.stdout)?;
    let places =
        ["/hookSpecificOutput/additionalContext", "/hookSpecificOutput/permissionDecisionReason", "/reason"];
    Ok(places
        .iter()
        .find_map(|place| reply.pointer(place)?.as_str())
        .context("the hook sent no text")?
        .into())
}
