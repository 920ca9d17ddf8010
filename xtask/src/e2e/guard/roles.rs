//! Scenarios about roles, as sub-agents and for a whole session.

use anyhow::{Context, Result, ensure};
use jarvis_model::Agent;
use jarvis_sys::fs;
use serde_json::json;
use testkit::model::Lane;

use crate::e2e::rig::client::REPORT;
use crate::e2e::rig::client::Step::{self, Create, Delegate, Edit, Finish, KeepBooks, Read, Report, Shell};
use crate::e2e::rig::world::{SOURCE, World, expect_markers, expect_texts, marker};

const FINDINGS: [&str; 2] = ["reviews/findings.md", "reviews/more.md"];
/// A reviewer's turn, with two writes that its role forbids.
const REVIEW: [Step; 5] = [
    Read(SOURCE),
    Edit(SOURCE),
    Shell("cd packages/web && echo changed > src/app.txt"),
    Create(FINDINGS[0]),
    Shell("git log --oneline > reviews/more.md"),
];

const GIVEN: &str = "packages/web/src/given.txt";
const WITHHELD: &str = "packages/web/src/withheld.txt";
const COLD_PROMPT: &str = "Read `packages/web/src/given.txt`.";
const COLD_READING: [Step; 3] = [Read(GIVEN), Read(WITHHELD), Shell("grep -r marker packages")];

pub fn reviewer(world: &mut World) -> Result<()> {
    staff(world)?;
    let known = delegate(
        world,
        Delegate("code-reviewer", "Review the change."),
        "You review a change that someone else made.",
        &REVIEW,
    )?;
    expect_texts(&world.requests(&Lane::Main)[0], &["code-reviewer", "Reviews a change for faults"])?;
    expect_texts(&known, &["May write: reviews/**"])?;
    expect_markers(&known, "core shop routed", "")?;
    expect_denials(world, &known, 2)?;
    world.expect_changed(&[FINDINGS[0], FINDINGS[1], "parent.txt"])
}

pub fn cold_reader(world: &mut World) -> Result<()> {
    staff(world)?;
    write_texts(world)?;
    let known = delegate(
        world,
        Delegate("cold-reader", COLD_PROMPT),
        "Read the files that you were given, and nothing else.",
        &COLD_READING,
    )?;
    expect_cold(world, &known)
}

pub fn cold_session(world: &mut World) -> Result<()> {
    hold_session(world, "cold-reader")?;
    write_texts(world)?;
    world.prompt(".", COLD_PROMPT, &[&COLD_READING[..], &[Finish]].concat())?;
    expect_cold(world, &world.last_request())
}

fn write_texts(world: &World) -> Result<()> {
    fs::replace(&world.checkout.join(GIVEN), marker("given"))?;
    Ok(fs::replace(&world.checkout.join(WITHHELD), marker("withheld"))?)
}

fn expect_cold(world: &World, known: &str) -> Result<()> {
    expect_markers(known, "given", "withheld core shop target frontend web override routed")?;
    expect_denials(world, known, 2)
}

pub fn of_a_project(world: &mut World) -> Result<()> {
    const BRIEF: &str = "Look around, and change nothing.";
    world.connect()?;
    let role = format!("---\ndescription: Scouts the shop\nwrite: []\n---\n{BRIEF}\n");
    fs::replace_derived(&world.base.join("projects/shop/roles/scout.md"), role)?;
    let synced = world.list("role sync AGENT --yes", "remarks")?;
    if world.agent == Agent::Codex {
        let cure = "connect codex --project";
        ensure!(json!(synced).to_string().contains(cure), "no note says that Codex must trust the project");
        world.jarvis(&format!("{cure} --yes"))?;
    }
    let known = delegate(world, Delegate("scout", "Go."), BRIEF, &[Create("scouted.txt")])?;
    expect_texts(&world.requests(&Lane::Main)[0], &["Scouts the shop"])?;
    expect_denials(world, &known, 1)?;
    world.expect_changed(&["parent.txt"])
}

pub fn whole_session(world: &mut World) -> Result<()> {
    hold_session(world, "code-reviewer")?;
    world.chat(".", &[&[KeepBooks], &REVIEW[..], &[Finish]].concat())?;
    let calls = world.list("log --all --agent AGENT", "entries")?.len();
    ensure!(calls == REVIEW.len() + 1, "the hook judged {calls} calls, so one never reached it");
    expect_denials(world, &world.last_request(), 2)?;
    world.expect_changed(&FINDINGS)
}

fn hold_session(world: &mut World, role: &str) -> Result<()> {
    world.connect()?;
    world.jarvis("module add engineering")?;
    world.variables.insert("JARVIS_ROLE", role.into());
    Ok(())
}

fn staff(world: &World) -> Result<()> {
    world.connect()?;
    world.jarvis("module add engineering")?;
    world.jarvis("role sync AGENT --yes").map(drop)
}

/// Runs the sub-agent whose brief holds `brief`, and returns all that it knew when it reported.
///
/// The parent then writes `parent.txt`, which shows that the role's limits are not its own.
fn delegate(world: &mut World, start: Step, brief: &str, steps: &[Step]) -> Result<String> {
    world.script_subagent(brief, &[steps, &[Report]].concat());
    world.chat(".", &[start, Create("parent.txt"), Finish])?;
    world.expect_told(&[REPORT])?;
    world.requests(&Lane::Marked(brief.into())).pop().context("no sub-agent got the brief")
}

/// Checks that the role denied so many calls, that the model heard of each, and that no other was refused.
fn expect_denials(world: &World, known: &str, wanted: usize) -> Result<()> {
    let denied = world.list("log --verdict deny", "entries")?;
    let summaries: Vec<_> = denied.iter().map(|entry| entry["summary"].as_str()).collect();
    ensure!(denied.len() == wanted, "expected {wanted} denials, found {summaries:?}");
    let heard = known.matches("Jarvis blocked this (role)").count();
    ensure!(heard >= wanted, "the model heard of {heard} denials instead of {wanted}");
    Ok(())
}
