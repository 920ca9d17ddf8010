//! The logs that the real agents write, against the requests that the scripted model answered.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use testkit::model::{Lane, Turn};

use super::{expect_equal, expect_fields, items, row};
use crate::e2e::rig::client::SUBAGENT_MARK;
use crate::e2e::rig::client::Step::{Delegate, Finish, Read, Report, Shell};
use crate::e2e::rig::world::{SOURCE, World};

pub fn calls(world: &mut World) -> Result<()> {
    world.set_up()?;
    world.trust_checkout()?;
    world.chat("", &[Shell("git status"), Read(SOURCE), Finish])?;
    world.prompt("", "Go on.", &[Shell("git status"), Finish])?;
    let report = report(world)?;
    expect_calls(&report["totals"], world.requests(&Lane::Main).len())?;
    expect_one_session(world, &report)?;
    // Of the five calls, the results were carried by the last four, three and one.
    let billed = json!({"count": 3, "times_billed_sum": 8, "times_billed_max": 4});
    let results = &report["tool_results"];
    expect_fields("tool results", &["count", "times_billed_sum", "times_billed_max"], results, &billed)?;
    expect_equal("runs of a command", &row(&results["by_command"], "git status")?["results"], &2.into())
}

pub fn subagent(world: &mut World) -> Result<()> {
    world.set_up()?;
    world.trust_checkout()?;
    world.script_subagent(SUBAGENT_MARK, &[Read(SOURCE), Report]);
    world.chat("", &[Delegate("reviewer", "Review."), Finish])?;
    let report = report(world)?;
    for (role, lane) in [("main", Lane::Main), ("subagent", Lane::Marked(SUBAGENT_MARK.into()))] {
        expect_calls(row(&report["by_role"], role)?, world.requests(&lane).len())?;
    }
    expect_one_session(world, &report)
}

fn report(world: &World) -> Result<Value> {
    let report: Value = serde_json::from_str(&world.jarvis("cost --json")?)?;
    ensure!(
        report["bad_lines"] == 0 && report["warnings"] == json!([]),
        "the logs were not clean: {report:#}"
    );
    expect_equal("the agent's unpriced models", &report["unpriced"], &json!([]))?;
    Ok(report)
}

fn expect_calls(totals: &Value, requests: usize) -> Result<()> {
    let input = requests as u64 * Turn::say("").input_tokens;
    expect_fields("totals", &["calls", "input"], totals, &json!({"calls": requests, "input": input}))
}

fn expect_one_session(world: &World, report: &Value) -> Result<()> {
    let sessions = items(&report["by_session"])?.iter().map(|row| json!([row["name"], row["project"]]));
    expect_equal("sessions", &sessions.collect(), &json!([[world.session, "shop"]]))
}
