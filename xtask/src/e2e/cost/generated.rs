//! Generated transcripts, and the `truth.json` that was booked while their calls were simulated.

use anyhow::{Context, Result};
use serde_json::Value;

use super::{COUNTS, expect_equal, expect_fields, expect_rows, expect_usd_by_kind, items, read_json, report};
use crate::e2e::rig::world::World;

const MEGABYTES: u32 = 60;

pub fn compare(world: &mut World) -> Result<()> {
    for seed in 1..=3 {
        let folder = world.home.with_file_name(format!("seed-{seed}"));
        crate::shared::generate_transcripts(&folder, MEGABYTES, seed)?;
        let truth = read_json(&folder.join("truth.json"))?;
        let check =
            |when| expect_truth(&report(world, &folder)?, &truth).context(format!("seed {seed}, {when}"));
        check("at first")?;
        check("on a second run")?;
        fs_err::remove_dir_all(folder.join("projects"))?;
        check("with the logs deleted")?;
    }
    Ok(())
}

fn expect_truth(report: &Value, truth: &Value) -> Result<()> {
    expect_fields("totals", &COUNTS, &report["totals"], &truth["totals"])?;
    expect_usd_by_kind(report, &truth["cost_usd"])?;
    expect_rows(&report["by_day"], &truth["by_day_utc"])?;
    for group in ["by_model", "by_role", "by_session"] {
        expect_rows(&report[group], &truth[group]).context(group)?;
    }
    let fields = ["count", "times_billed_sum", "times_billed_max"];
    expect_fields("tool results", &fields, &report["tool_results"], &truth["tool_results"])?;
    if report["deleted_logs"] == 0 {
        expect_equal("bad lines", &report["bad_lines"], &truth["counts"]["torn_lines"])?;
    }
    let first_call = |context: &Value| {
        let session = context["session"].as_str().unwrap_or_default();
        let name = context["subagent"].as_str().map_or(session.into(), |id| format!("{session}/agent-{id}"));
        (name, context["first_call_context"].clone())
    };
    let first_calls = items(&report["contexts"])?.iter().map(first_call).collect();
    expect_equal("first calls", &first_calls, &truth["first_call_context"])
}
