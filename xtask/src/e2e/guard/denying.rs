//! Scenarios in which a call must not run: a denial, a stop, and a broken policy.

use anyhow::{Context, Result};
use jarvis_model::Agent;
use jarvis_sys::fs;

use crate::e2e::rig::client::SUBAGENT_MARK;
use crate::e2e::rig::client::Step::{self, Create, Delegate, Finish, Shell};
use crate::e2e::rig::world::World;

const POLICY: &str = r#"
read_only = ["~/shop/vendor"]

[[commands]]
id = "no-touch"
program = "touch"
verdict = "deny"
reason = "empty files confuse the build"
safe_path = "write the file with its content"
"#;
const TOUCH: Step = Shell("cd packages && touch touched.txt");
const TOUCH_DENIED: [&str; 3] =
    ["(no-touch)", "empty files confuse the build", "write the file with its content"];
/// Codex starts a login shell, which may reset the `PATH`.
const STOP: Step = Shell("~/../bin/jarvis stop");
const STOPPED: &str = "this work was stopped with `jarvis stop`";

fn write_policy(world: &World, text: &str) -> Result<()> {
    Ok(fs::replace(&world.base.join("core/policy.toml"), text)?)
}

pub fn deny(world: &mut World) -> Result<()> {
    world.connect()?;
    write_policy(world, POLICY)?;
    world.chat(".", &[TOUCH, Create("vendor/new.txt"), Create("new.txt"), Finish])?;
    world.expect_changed(&["new.txt"])?;
    world.expect_told(&TOUCH_DENIED)?;
    world.expect_told(&["Jarvis blocked this (read-only)"])?;
    world.expect_logged("touched.txt", "deny")?;
    world.expect_logged("vendor/new.txt", "deny")
}

/// The warning and the denial share one answer, and Codex runs a call whose answer it does not like.
pub fn broken_policy(world: &mut World) -> Result<()> {
    world.connect()?;
    write_policy(world, POLICY)?;
    world.chat(".", &[TOUCH, Finish])?;
    write_policy(world, "read_only = [\n")?;
    world.chat(".", &[TOUCH, Create("new.txt"), Finish])?;
    world.expect_changed(&["new.txt"])?;
    world.expect_told(&TOUCH_DENIED)?;
    world.expect_told(&["Jarvis warning", "policy.toml"])?;
    world.expect_warned("Jarvis warning")
}

pub fn stop(world: &mut World) -> Result<()> {
    world.connect()?;
    // That the agent gives the command itself puts the stop in the middle of a turn.
    world.chat(".", &halted(world, &[Create("before.txt"), STOP, Create("during.txt")]))?;
    world.expect_changed(&["before.txt"])?;
    world.expect_warned(STOPPED)?;

    world.jarvis("resume")?;
    world.prompt(".", "Go on.", &[Create("after.txt"), Finish])?;
    world.expect_changed(&["before.txt", "after.txt"])
}

pub fn stop_one_session(world: &mut World) -> Result<()> {
    world.connect()?;
    world.chat(".", &[Shell("echo started"), Finish])?;
    let stopped = world.session.clone().context("the agent named no session")?;
    world.jarvis(&format!("stop --session {stopped}"))?;
    world.prompt(".", "Go on.", &halted(world, &[Create("stopped.txt")]))?;
    world.expect_warned(STOPPED)?;
    world.chat(".", &[Create("other.txt"), Finish])?;
    world.expect_changed(&["other.txt"])
}

pub fn stop_in_a_subagent(world: &mut World) -> Result<()> {
    world.connect()?;
    // Gemini CLI goes on asking a sub-agent's model, and asks once more when that gives up.
    let gives_up: &[Step] = if world.agent == Agent::Gemini { &[Finish, Finish] } else { &[] };
    world.script_subagent(SUBAGENT_MARK, &[&[STOP, Create("child.txt")], gives_up].concat());
    world.chat(".", &[Delegate("reviewer", "Review."), Create("parent.txt")])?;
    world.expect_changed(&[])?;
    world.expect_logged("child.txt", "deny")?;
    world.expect_warned(STOPPED)
}

/// Returns the script of a turn whose last step meets a stop. Only Codex asks the model again after that.
fn halted(world: &World, steps: &[Step]) -> Vec<Step> {
    let goes_on = [Shell("echo again > again.txt"), Finish];
    steps.iter().copied().chain(goes_on.into_iter().filter(|_| world.agent == Agent::Codex)).collect()
}
