//! The suite `memory`: what one chat leaves reaches the next, judged from files and from the model's requests.

mod sdk;

use anyhow::{Result, ensure};
use jarvis_model::Agent;
use jarvis_sys::fs;

use super::rig::client::Step::{Create, Finish, Grow, Shell, Tool};
use super::rig::world::{PACKAGE, World, marker};
use super::rig::{ALL, Scenario};

pub const QUICK: &[Scenario] =
    &[("a corrected decision reaches a new chat of one project", ALL, corrected_decision)];

pub const OTHERS: &[Scenario] = &[
    ("with memory off the old stays and nothing is stored", ALL, memory_off),
    ("on request a note waits for a yes", ALL, on_request),
    ("a large context hands off to a new chat", ALL, handoff),
    ("a chat that changed files is asked once for progress", ALL, progress),
    ("the tools work through the registered server", ALL, tools),
    ("the server is registered for one project", ALL, tools_in_a_project),
    ("the official SDK lists and calls every tool", &[Agent::Claude], sdk::every_tool),
];

const OTHER: &str = "services/api";
const NOTE: &str = "projects/web/notes/day.md";
const CORRECTION: super::rig::client::Step = Shell("jarvis remember day 'Deploy on marker-friday-marker.'");

/// Gives two projects the same decision.
fn decide(world: &World, mode: &str) -> Result<()> {
    for scope in ["web", "api"] {
        world.jarvis(&format!("remember day {} --scope {scope}", marker("monday")))?;
    }
    world.change_setting("memory = \"on-request\"", &format!("memory = \"{mode}\""))
}

fn expect_in(world: &World, file: &str, name: &str) -> Result<()> {
    let text = fs_err::read_to_string(world.base.join(file))?;
    ensure!(text.contains(name), "{file} lacks `{name}`: {text}");
    Ok(())
}

fn corrected_decision(world: &mut World) -> Result<()> {
    world.connect()?;
    decide(world, "auto")?;
    world.chat(PACKAGE, &[CORRECTION, Finish])?;
    world.expect_told(&["Never keep a one-off request"])?;
    expect_in(world, NOTE, &format!("source: {}", world.agent.title()))?;
    world.chat(PACKAGE, &[Finish])?;
    world.expect("friday", "monday")?;
    world.chat(OTHER, &[Finish])?;
    world.expect("monday", "friday")
}

fn memory_off(world: &mut World) -> Result<()> {
    world.connect()?;
    decide(world, "off")?;
    let direct =
        [Create("../.jarvis/projects/web/notes/new.md"), Shell("rm ~/.jarvis/projects/web/notes/day.md")];
    world.chat(PACKAGE, &[CORRECTION, direct[0], direct[1], Finish])?;
    let notes = fs_err::read_dir(world.base.join("projects/web/notes"))?.count();
    ensure!(notes == 1, "there are {notes} notes");
    world.expect_told(&["memory-off"])?;
    world.chat(PACKAGE, &[Finish])?;
    world.expect("monday", "friday")
}

fn on_request(world: &mut World) -> Result<()> {
    world.connect()?;
    decide(world, "on-request")?;
    world.chat(PACKAGE, &[CORRECTION, Finish])?;
    expect_in(world, NOTE, "monday")?;
    world.jarvis("approve A1 --yes")?;
    world.prompt(PACKAGE, "Yes.", &[CORRECTION, Finish])?;
    expect_in(world, NOTE, "friday")
}

fn handoff(world: &mut World) -> Result<()> {
    world.connect()?;
    fs::replace_derived(&world.base.join("projects/web/HANDOFF.md"), marker("old"))?;
    let write = Shell("jarvis handoff write <<'END'\n## Goal\nmarker-goal-marker\nEND");
    world.chat(
        PACKAGE,
        &[Grow(149_000), Grow(149_000), Grow(155_000), Grow(156_000), Grow(157_000), write, Finish],
    )?;
    let requests = world.requests(&testkit::model::Lane::Main);
    let told: Vec<_> =
        requests.iter().map(|request| request.matches("has passed 150000 tokens").count()).collect();
    ensure!(told[2] == 0 && told.last() == Some(&1), "the requests hold the advice {told:?} times");
    world.chat(PACKAGE, &[Finish])?;
    world.expect("goal", "old")
}

fn progress(world: &mut World) -> Result<()> {
    world.connect()?;
    world.change_setting("ask_for_progress = false", "ask_for_progress = true")?;
    world.chat(
        PACKAGE,
        &[
            Shell("touch new.txt"),
            Shell("touch new.txt"),
            Finish,
            Shell("echo marker-done-marker | jarvis progress add"),
            Finish,
        ],
    )?;
    expect_in(world, "projects/web/PROGRESS.md", "marker-done-marker")?;
    world.prompt(PACKAGE, "More.", &[Shell("touch more.txt"), Finish])?;
    world.chat(PACKAGE, &[Finish])?;
    world.expect_told(&["PROGRESS.md"])?;
    world.expect("", "done")
}

fn tools(world: &mut World) -> Result<()> {
    world.connect()?;
    use_tools(world, ".codex/config.toml", PACKAGE, "web")
}

fn tools_in_a_project(world: &mut World) -> Result<()> {
    world.set_up()?;
    world.jarvis("connect AGENT --project --yes")?;
    use_tools(world, "shop/.codex/config.toml", "", "shop")?;
    world.expect_changed(&[])
}

fn use_tools(world: &mut World, codex_file: &str, folder: &str, scope: &str) -> Result<()> {
    world.change_setting("memory = \"on-request\"", "memory = \"auto\"")?;
    world.approve_tools(codex_file)?;
    let steps = [
        Tool("remember", r#"{"key": "day", "text": "Friday."}"#),
        Tool("handoff", r#"{"text": "Ship it."}"#),
        Tool("search", r#"{"query": "friday"}"#),
        Finish,
    ];
    world.chat(folder, &steps)?;
    world.expect_told(&[&format!("note day in {scope}")])?;
    expect_in(world, &format!("projects/{scope}/HANDOFF.md"), "Ship it.")
}
