//! Public transcripts, and the `expected.json` that a separate script made of them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jarvis_model::Agent;
use jarvis_sys::fs;
use serde_json::Value;

use super::{
    COUNTS, expect_equal, expect_fields, expect_rows, expect_usd, expect_usd_by_kind, items, members,
    read_json, report, row,
};
use crate::e2e::rig::world::World;

pub fn compare(world: &mut World) -> Result<()> {
    let unpacked = world.home.with_file_name("unpacked");
    world.unpack_shared("transcripts/real.tar.gz", &unpacked)?;
    let real = unpacked.join("real");
    let expected = &read_json(&real.join("expected.json"))?[world.agent.name()];
    let files: Vec<_> = members(&expected["by_file"])?.keys().map(String::as_str).collect();
    let whole = report(world, &install(world, &real, "all", &files)?)?;
    expect_fields("totals", &COUNTS, &whole["totals"], &expected["totals"])?;
    expect_equal("bad lines", &whole["bad_lines"], &0.into())?;
    match world.agent {
        Agent::Claude => claude(&whole, expected)?,
        _ => expect_usd("the total", &whole["totals"]["usd"], &expected["ccusage_totals"]["cost_usd"])?,
    }
    for (number, (file, expected)) in members(&expected["by_file"])?.iter().enumerate() {
        let outcome = match world.agent {
            // A fork cannot be counted without its parent.
            Agent::Codex => rollout(&whole, file, expected),
            _ => one_file(&report(world, &install(world, &real, &number.to_string(), &[file])?)?, expected),
        };
        outcome.with_context(|| format!("in {file}"))?;
    }
    Ok(())
}

/// Copies some logs into a folder of their own, and returns what [`report`] needs to find them.
fn install(world: &World, real: &Path, name: &str, files: &[&str]) -> Result<PathBuf> {
    let home = world.home.with_file_name(name);
    for file in files {
        fs::replace_derived(&home.join(format!(".{file}")), fs_err::read(real.join(file))?)?;
    }
    Ok(if world.agent == Agent::Gemini { home } else { home.join(format!(".{}", world.agent.name())) })
}

fn claude(whole: &Value, expected: &Value) -> Result<()> {
    expect_usd_by_kind(whole, &expected["cost_usd"])?;
    expect_rows(&whole["by_model"], &expected["by_model"])?;
    let sessions = members(&expected["by_session"])?.iter().map(|(id, counts)| (id, counts["ours"].clone()));
    expect_rows(&whole["by_session"], &sessions.collect())?;
    let unfinished = &whole["unfinished_output"];
    expect_equal("unfinished calls", &unfinished["calls"], &expected["calls_with_stub_output"])?;
    expect_equal("missing output", &unfinished["missing_tokens"], &expected["output_missing_estimate"])
}

fn one_file(report: &Value, expected: &Value) -> Result<()> {
    expect_fields("totals", &COUNTS, &report["totals"], expected)?;
    if let Some(stubs) = expected.get("calls_with_stub_output") {
        expect_equal("unfinished calls", &report["unfinished_output"]["calls"], stubs)?;
    }
    // The one file that mixes several contexts has no figures for them.
    if let Some(results) = expected.get("tool_results").filter(|results| !results.is_null()) {
        let fields = ["count", "times_billed_sum", "times_billed_max"];
        expect_fields("tool results", &fields, &report["tool_results"], results)?;
        expect_equal("contexts", &items(&report["contexts"])?.len().into(), &1.into())?;
        expect_fields(
            "the context",
            &["first_call_context", "compactions"],
            &report["contexts"][0],
            expected,
        )?;
    }
    Ok(())
}

fn rollout(whole: &Value, file: &str, expected: &Value) -> Result<()> {
    let is_own = |context: &&Value| {
        context["session"].as_str().is_some_and(|session| file.ends_with(&format!("{session}.jsonl")))
    };
    let context = items(&whole["contexts"])?.iter().find(is_own).context("it has no context")?;
    expect_fields("the context", &["first_call_context"], context, expected)?;
    let session = row(&whole["by_session"], context["session"].as_str().unwrap_or_default())?;
    expect_fields("the session", &COUNTS, session, &expected["ours"])?;
    // The peer gives an unpriced model $0.
    let usd = if session["usd"].is_null() { &0.into() } else { &session["usd"] };
    expect_usd("the session", usd, &expected["ccusage"]["cost_usd"])
}
