//! Contexts, and what their tool results cost.

use base64::Engine;
use jarvis_transcripts::report::{Blame, ContextStart, Report};
use serde_json::{Value, json};

use crate::fixtures::*;

fn times_billed(report: &Report) -> Vec<(&str, u64)> {
    let files = report.tool_results.by_file.iter();
    let mut times: Vec<_> = files.map(|blame| (&blame.name[1..], blame.times_billed)).collect();
    times.sort_unstable();
    times
}

fn read(file: &str) -> [Value; 2] {
    [reply(file).with(reads(file, &format!("/{file}"))), result(file, 10)]
}

fn linked(line: Value, id: &str, parent: Option<&str>) -> Value {
    line.with(json!({"uuid": id, "parentUuid": parent}))
}

#[test]
fn first_calls_are_told_apart_by_how_their_context_began() {
    let logs = Logs::new();
    let call = |id, context| reply(id).with(at(id)).with(cached(0, context));
    logs.write(LOG, &[prompt("Go"), call(1, 1_000), call(2, 1_500)]);
    let resumed = [prompt("Go"), call(1, 1_000), call(2, 1_500), call(3, 2_000)];
    logs.write("claude/projects/-shop/two.jsonl", &resumed.map(|line| line.with(in_session("two"))));
    for (id, text) in [(4, "Look"), (5, "Warmup")] {
        let lines = [prompt(text), call(id, 100 * id as u64)].map(|line| line.with(in_subagent(text)));
        logs.write(&format!("claude/projects/-shop/agent-{text}.jsonl"), &lines);
    }
    let firsts: Vec<_> = logs
        .report()
        .first_call_context
        .iter()
        .map(|first| (first.start, first.count, first.median))
        .collect();
    use ContextStart::*;
    assert_eq!(firsts, [(Fresh, 1, 1_000), (Resumed, 1, 2_000), (Subagent, 1, 400), (WarmUp, 1, 500)]);
}

#[test]
fn a_result_is_billed_by_its_own_contexts_later_calls_until_a_compaction() {
    let aside = reply("aside").with(in_subagent("a"));
    let lines =
        [&read("a")[..], &read("b"), &[aside, reply(1), reply(1)], &compaction(), &read("c")].concat();
    let report = report_on(&lines);
    assert_eq!(times_billed(&report), [("a", 2), ("b", 1), ("c", 0)]);
    let results = report.tool_results;
    assert_eq!((results.count, results.times_billed_mean, results.times_billed_max), (3, 1.0, 2));
}

#[test]
fn a_result_is_still_billed_after_a_resume() {
    let (logs, before) = (Logs::new(), [&read("a")[..], &[reply(1)]].concat());
    let after = [&before[..], &[reply(2).with(at(9)).with(in_session("two"))]].concat();
    let report = logs.write(LOG, &before).write("claude/projects/-shop/two.jsonl", &after).report();
    assert_eq!((times_billed(&report), report.tool_results.count), (vec![("a", 2)], 1));
}

#[test]
fn a_rewind_drops_the_results_after_its_point() {
    let (first, again) = (linked(prompt("Try"), "p1", Some("x")), linked(prompt("No"), "p2", Some("x")));
    let lines =
        [&read("kept")[..], &[first], &read("dropped"), &[reply(1), again, reply(2), reply(3)]].concat();
    assert_eq!(times_billed(&report_on(&lines)), [("dropped", 1), ("kept", 4)]);
}

#[test]
fn subagents_that_share_the_main_file_are_told_apart_by_their_chains() {
    let chain = |name: &str, lines: Vec<Value>| -> Vec<Value> {
        let link = |(at, line): (usize, Value)| {
            let parent = at.checked_sub(1).map(|before| format!("{name}{before}"));
            linked(line, &format!("{name}{at}"), parent.as_deref()).with(json!({"isSidechain": true}))
        };
        lines.into_iter().enumerate().map(link).collect()
    };
    let one = chain("a", [&[prompt("A")][..], &read("a"), &[reply(1), reply(2)]].concat());
    let other = chain("b", [&[prompt("B"), reply(3)][..], &read("b"), &[reply(4)]].concat());
    let woven: Vec<_> = one.into_iter().zip(other).flat_map(<[_; 2]>::from).collect();
    assert_eq!(times_billed(&report_on(&woven)), [("a", 2), ("b", 1)]);
}

#[test]
fn a_result_is_sized_by_what_the_model_sees_and_an_image_by_its_pixels() {
    let mut png = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR".to_vec();
    png.extend([300_u32, 250].map(u32::to_be_bytes).concat());
    png.resize(90_000, 0);
    let source = json!({"type": "base64", "data": base64::engine::general_purpose::STANDARD.encode(png)});
    let report = report_on(&[
        result(1, 700).with(json!({"toolUseResult": {"stdout": "x".repeat(50_000)}})),
        result_of(2, json!([{"type": "image", "source": source}, {"type": "text", "text": "four"}])),
        reply(1),
    ]);
    let sizes: Vec<_> = report.tool_results.costliest.iter().map(|blame| blame.tokens).collect();
    assert_eq!(sizes, [700, 101]);
}

#[test]
fn a_result_costs_one_write_and_then_a_read_a_call() {
    let report = report_on(&[
        reply(1).with(cached(0, 20_000)).with(reads(1, "big.rs")),
        result(1, 1_000),
        reply(2).with(cached(20_000, 1_000)).with(asks(
            2,
            "Bash",
            json!({"command": "cd /shop && git log -p"}),
        )),
        result(2, 100),
        reply(3).with(cached(21_000, 100)),
    ]);
    let named = |list: &[Blame]| {
        list.iter().map(|blame| format!("{} {}", blame.name, micros(blame.usd))).collect::<Vec<_>>()
    };
    let results = &report.tool_results;
    assert_eq!(named(&results.costliest), ["Read /shop/big.rs 1350", "Bash git log -p 125"]);
    assert_eq!(
        [named(&results.by_file), named(&results.by_command)],
        [["/shop/big.rs 1350"], ["git log 125"]]
    );
    let instructions = &report.instruction_files[0];
    assert_eq!((instructions.times_billed, micros(instructions.usd)), (3, 12_500 + 1_000 + 1_000));
    assert_eq!(
        [report.usd_by_kind.cache_read, report.usd_by_kind.cache_write_5m].map(micros),
        [4_100, 26_375]
    );
    assert_eq!(report.growth.unwrap().tokens, [20_000, 21_000, 21_100]);
}

#[test]
fn since_a_time_only_the_later_calls_bill_a_result() {
    let mut logs = Logs::new();
    logs.since = Some(minute(5));
    let lines = [&read("gone")[..], &compaction(), &read("a"), &[reply(1), reply(2).with(at(5))]].concat();
    let report = logs.write(LOG, &lines).report();
    assert_eq!((report.totals.calls, times_billed(&report)), (1, vec![("a", 1)]));
}
