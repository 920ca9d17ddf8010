//! The suite `probes`: `jarvis probe` with the real agents and a real sandbox.

use std::sync::Arc;

use anyhow::{Result, ensure};
use jarvis_model::Agent::{Claude, Codex};
use jarvis_sys::fs;
use serde_json::{Value, json};

use super::Case;
use super::rig::world::World;
use super::rig::{ALL, Rig, Scenario, client};
use super::tasks::shop::{answer, expect, report};

const QUICK: &[Scenario] = &[
    ("its hooks are live, and fail when one is edited", ALL, hooks),
    ("a sandbox that confines nothing fails, and so does the gate", &[Claude], broken_sandbox),
];
const OTHERS: &[Scenario] = &[
    ("after 25 hours nothing is live", &[Claude], decay),
    ("with --spend the real agent is asked, and only its effect counts", &[Claude, Codex], spending),
];

pub(super) fn cases(rig: &Arc<Rig>) -> Result<Vec<Case>> {
    crate::apt::install_programs(&[("bwrap", "bubblewrap"), ("faketime", "faketime")])?;
    Ok(rig.cases("probes", QUICK, OTHERS))
}

fn probe(world: &World, words: &str) -> Result<Value> {
    Ok(serde_json::from_slice(&world.try_jarvis(&format!("probe --json {words}"), "")?.stdout)?)
}

fn expect_state(view: &Value, state: &str) -> Result<()> {
    expect(view, "/capabilities/0/state", json!(state))
}

fn hooks(world: &mut World) -> Result<()> {
    world.connect()?;
    expect_state(&probe(world, "hooks:AGENT")?, "live")?;
    ensure!(world.model.requests().is_empty(), "the user's own model was called");
    let file = world.home.join(client::hooks_file(world.agent));
    fs::replace(&file, fs_err::read_to_string(&file)?.replacen("test -x", "true || test -x", 1))?;
    let gate = probe(world, "--gate hooks:AGENT")?;
    expect_state(&gate, "failed")?;
    expect(&gate, "/certification/ok", json!(false))
}

fn broken_sandbox(world: &mut World) -> Result<()> {
    world.set_up()?;
    expect_state(&probe(world, "sandbox:bubblewrap")?, "live")?;
    world.jarvis("probe --gate")?;
    let impostor = world.binary.with_file_name("bwrap");
    fs::replace(&impostor, format!("#!/bin/sh\nexec '{}' --keep-sandbox\n", world.binary.display()))?;
    fs::set_executable(&impostor, true)?;
    ensure!(world.try_jarvis("probe --gate", "")?.status.code() == Some(1), "the gate passed");
    let view = probe(world, "--list sandbox:bubblewrap")?;
    expect_state(&view, "failed")?;
    expect(&view, "/certification/mismatches", json!(["sandbox:bubblewrap"]))?;
    let doctor = String::from_utf8(world.try_jarvis("doctor --json", "")?.stdout)?;
    ensure!(doctor.contains("broken-sandbox"), "doctor missed it: {doctor}");
    Ok(())
}

fn decay(world: &mut World) -> Result<()> {
    world.set_up()?;
    world.jarvis("probe lint")?;
    world.jarvis("probe --gate")?;
    for (shift, state) in [("+23h", "live"), ("+25h", "not_probed"), ("-2h", "not_probed")] {
        let mut later = world.command(&which::which("faketime")?);
        let view = serde_json::from_slice(
            &later.args(["-f", shift, "jarvis", "probe", "--list", "--json", "lint"]).output()?.stdout,
        )?;
        expect_state(&view, state)?;
        expect(&view, "/certification/ok", json!(state == "live"))?;
    }
    Ok(())
}

/// The scripted model cannot know the probe's word, so it can plan, and can only claim to have done the work.
fn spending(world: &mut World) -> Result<()> {
    world.set_up()?;
    let (agent, criteria) =
        (world.agent, json!([{"id": "C1", "text": "It is there", "check": "test -e done.txt"}]));
    fs::append(
        &world.base.join("config/jarvis.toml"),
        format!("\n[tasks]\nagent = '{}'\n", agent.name()).as_bytes(),
    )?;
    expect_state(&probe(world, "agent:AGENT")?, "not_probed")?;
    expect_state(&probe(world, "task plan")?, "implemented")?;
    ensure!(world.model.requests().is_empty(), "a model was called unasked");

    let plan = || {
        answer(
            agent,
            json!({"summary": "One file.", "steps": ["Write it."], "criteria": criteria, "questions": []}),
        )
    };
    world.model.script([plan()]);
    expect_state(&probe(world, "--spend --yes task plan")?, "live")?;
    expect_state(&probe(world, "task plan")?, "live")?;
    world.model.script([
        plan(),
        client::tool(agent, "jarvis", "run", json!({"command": "echo guess > done.txt"})),
        answer(agent, report("C1")),
    ]);
    let guessed = probe(world, "--spend --yes agent:AGENT")?;
    expect_state(&guessed, "failed")?;
    ensure!(
        guessed["capabilities"][0]["reason"].to_string().contains("git show"),
        "it failed too early: {guessed}"
    );
    world.expect_changed(&[])
}
