//! A real agent as the owner of a ticket.

use anyhow::{Result, ensure};
use serde_json::json;

use crate::e2e::rig::client::Step;
use crate::e2e::rig::world::World;

pub fn told(world: &mut World) -> Result<()> {
    world.connect()?;
    world.approve_tools(".codex/config.toml")?;
    const SUBMIT: Step = Step::Tool("queue", r#"{"action": "submit", "command": ["sleep", "240"]}"#);
    world.chat(".", &[SUBMIT, SUBMIT, Step::Finish])?;
    world.expect_told(&["jarvis queue wait Q1", "this session has 1 request open for local"])?;
    let (tickets, reports) =
        (world.list("queue list", "tickets")?, world.list("queue watch --once", "reports"));
    let resumed = world.prompt(".", "Go on.", &[Step::Finish]);
    world.jarvis("queue cancel Q1")?;
    ensure!(tickets[0]["owner"]["session"] == json!(world.session), "its owner is {}", tickets[0]["owner"]);
    ensure!(reports?.iter().map(|report| &report["kind"]).eq(["abandoned"]), "it was not reported");
    resumed
        .and_then(|()| world.expect_told(&["Jarvis queue: Q1 (sleep 240) is for a session that has ended"]))
}
