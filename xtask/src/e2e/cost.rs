//! The suite `cost`: `jarvis cost` held against totals that were counted some other way.

mod generated;
mod public;
mod scripted;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use jarvis_model::Agent::{self, Claude};
use serde_json::Value;

use super::rig::world::World;
use super::rig::{ALL, Scenario};

pub const QUICK: &[Scenario] = &[("each call that the model answered counts once", ALL, scripted::calls)];

pub const OTHERS: &[Scenario] = &[
    ("a sub-agent's calls belong to its parent's session", ALL, scripted::subagent),
    ("public transcripts", ALL, public::compare),
    ("generated transcripts", &[Claude], generated::compare),
];

const COUNTS: [&str; 6] = ["calls", "input", "output", "cache_read", "cache_write_5m", "cache_write_1h"];

/// Returns the whole report on the logs under a folder of Claude Code or Codex, or a home with `.gemini`.
fn report(world: &World, folder: &Path) -> Result<Value> {
    let variable = match world.agent {
        Agent::Claude => "CLAUDE_CONFIG_DIR",
        Agent::Codex => "CODEX_HOME",
        Agent::Gemini => "HOME",
    };
    let mut command = world.command(&world.binary);
    command.current_dir(&world.home).env(variable, folder).env("TZ", "UTC");
    let output = command.args(["cost", "--profile", "--json", "--agent", world.agent.name()]).output()?;
    ensure!(output.status.success(), "`jarvis cost` failed: {}", String::from_utf8_lossy(&output.stdout));
    Ok(serde_json::from_slice(&output.stdout)?)
}

fn expect_equal(what: &str, found: &Value, expected: &Value) -> Result<()> {
    ensure!(!expected.is_null() && found == expected, "{what}: expected {expected}, found {found}");
    Ok(())
}

fn expect_fields(what: &str, fields: &[&str], found: &Value, expected: &Value) -> Result<()> {
    fields
        .iter()
        .try_for_each(|field| expect_equal(&format!("{what}, {field}"), &found[field], &expected[field]))
}

/// The expected amounts are rounded to six places.
fn expect_usd(what: &str, found: &Value, expected: &Value) -> Result<()> {
    let gap = found.as_f64().zip(expected.as_f64()).map(|(found, expected)| (found - expected).abs());
    ensure!(gap.is_some_and(|gap| gap < 0.6e-6), "{what}: expected ${expected}, found ${found}");
    Ok(())
}

fn expect_usd_by_kind(report: &Value, expected: &Value) -> Result<()> {
    COUNTS[1..]
        .iter()
        .try_for_each(|kind| expect_usd(kind, &report["usd_by_kind"][kind], &expected[kind]))?;
    expect_usd("the total", &report["totals"]["usd"], &expected["total"])
}

/// Checks that a list of rows has exactly the names of an object, each with its counts.
fn expect_rows(rows: &Value, expected: &Value) -> Result<()> {
    let names = members(expected)?;
    expect_equal("the number of rows", &items(rows)?.len().into(), &names.len().into())?;
    names.iter().try_for_each(|(name, counts)| expect_fields(name, &COUNTS, row(rows, name)?, counts))
}

fn row<'a>(rows: &'a Value, name: &str) -> Result<&'a Value> {
    items(rows)?.iter().find(|row| row["name"] == name).with_context(|| format!("no row is named {name}"))
}

fn items(list: &Value) -> Result<&Vec<Value>> {
    list.as_array().context("a list is missing")
}

fn members(object: &Value) -> Result<&serde_json::Map<String, Value>> {
    object.as_object().context("an object is missing")
}

fn read_json(file: &Path) -> Result<Value> {
    Ok(serde_json::from_slice(&fs_err::read(file)?)?)
}
