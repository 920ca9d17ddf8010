//! Codex's rollouts.

use ruzstd::encoding::{CompressionLevel, compress_to_vec};
use serde_json::{Value, json};

use crate::fixtures::*;

pub const ROLLOUT: &str = "codex/sessions/2026/06/01/rollout-a.jsonl";
const OTHER: &str = "codex/sessions/2026/06/01/rollout-b.jsonl";

fn event(kind: &str, payload: Value) -> Value {
    json!({"type": kind, "payload": payload}).with(at(0))
}

pub fn header(id: &str) -> Value {
    event("session_meta", json!({"id": id, "cwd": "/shop"}))
}

fn fork(id: &str, parent: &str) -> Value {
    header(id).with(json!({"payload": {"forked_from_id": parent}}))
}

pub fn turn(model: &str) -> Value {
    event("turn_context", json!({"model": model}))
}

/// Takes the input of all calls so far, and of the last.
pub fn count(sum: u64, last: u64) -> Value {
    let info =
        json!({"total_token_usage": {"input_tokens": sum}, "last_token_usage": {"input_tokens": last}});
    event("event_msg", json!({"type": "token_count", "info": info}))
}

fn record(id: &str, input: u64) -> Value {
    let usage = json!({"input_tokens": input, "cache_write_input_tokens": 40});
    event("token_usage_record", json!({"response_id": id, "usage": usage}))
}

fn calls_and_input(logs: &Logs) -> [u64; 2] {
    let totals = logs.report().totals;
    [totals.calls, totals.tokens.input]
}

fn compressed(lines: &[Value]) -> Vec<u8> {
    compress_to_vec(text(lines).as_bytes(), CompressionLevel::Fastest)
}

#[test]
fn a_rollout_counts_once_before_and_after_it_is_archived() {
    let (logs, lines) = (Logs::new(), [header("a"), count(100, 100)]);
    assert_eq!(calls_and_input(logs.write(ROLLOUT, &lines)), [1, 100]);
    fs_err::remove_file(logs.path(ROLLOUT)).unwrap();
    logs.write("codex/archived_sessions/rollout-a.jsonl", &lines);
    assert_eq!(calls_and_input(&logs), [1, 100]);
    assert_eq!((logs.report().logs, logs.report().deleted_logs), (1, 0));
}

#[test]
fn a_compressed_rollout_is_read_unless_the_plain_one_is_there() {
    let logs = Logs::new();
    let frames = [compressed(&[header("a"), count(100, 100)]), compressed(&[count(300, 200)])];
    assert_eq!(calls_and_input(logs.write_bytes(&format!("{ROLLOUT}.zst"), frames.concat())), [2, 300]);
    assert_eq!(calls_and_input(logs.write(ROLLOUT, &[header("a"), count(7, 7)])), [1, 7]);
}

#[test]
fn a_rollout_that_is_no_zstandard_is_named_and_costs_only_itself() {
    let logs = Logs::new();
    logs.write_bytes(&format!("{OTHER}.zst"), "plain words").write(ROLLOUT, &[header("a"), count(7, 7)]);
    let report = logs.report();
    assert_eq!((report.totals.calls, report.warnings.len()), (1, 1));
    assert!(report.warnings[0].contains("rollout-b.jsonl.zst"), "{:?}", report.warnings);
}

#[test]
fn the_first_header_names_the_session_and_the_latest_turn_the_model() {
    let later = header("b").with(json!({"payload": {"cwd": "/other"}}));
    let lines = [header("a"), later, turn("x"), count(1, 1), turn("y"), count(2, 1), count(3, 1)];
    let groups = Logs::new().write(ROLLOUT, &lines).report().groups;
    assert_eq!((calls(&groups.by_session), calls(&groups.by_project)), (vec![("a", 3)], vec![("/shop", 3)]));
    assert_eq!(calls(&groups.by_model), [("x", 1), ("y", 2)]);
}

#[test]
fn a_count_is_a_call_only_if_the_running_sum_changed() {
    let empty = count(0, 0).with(json!({"payload": {"info": null}}));
    let lines = [header("a"), empty.clone(), count(100, 100), empty, count(100, 100), count(200, 100)];
    assert_eq!(calls_and_input(Logs::new().write(ROLLOUT, &lines)), [2, 200]);
}

#[test]
fn a_sum_that_falls_was_reset() {
    let lines = [header("a"), count(100, 100), count(300, 200), count(100, 100), count(300, 200)];
    assert_eq!(calls_and_input(Logs::new().write(ROLLOUT, &lines)), [4, 600]);
}

#[test]
fn a_fork_pays_only_for_what_follows_its_parents_events() {
    let logs = Logs::new();
    logs.write(ROLLOUT, &[header("a"), count(100, 100), count(300, 200), count(600, 300)]);
    let lines =
        [fork("b", "a"), header("a"), count(100, 100), count(300, 200), count(350, 50), count(600, 250)];
    let report = logs.write(OTHER, &lines.map(|line| line.with(at(60)))).report();
    assert_eq!(calls(&report.groups.by_session), [("a", 3), ("b", 2)]);
    assert_eq!((report.totals.tokens.input, report.warnings), (900, vec![]));
}

#[test]
fn a_subagent_skips_the_replay_too_and_is_booked_to_its_parent() {
    let logs = Logs::new();
    let source = json!({"payload": {"source": {"subagent": {"thread_spawn": {"parent_thread_id": "a"}}}}});
    logs.write(ROLLOUT, &[header("a"), count(100, 100)]);
    let groups =
        logs.write(OTHER, &[header("b").with(source), count(100, 100), count(130, 30)]).report().groups;
    assert_eq!(calls(&groups.by_session), [("a", 2)]);
    assert_eq!(calls(&groups.by_role), [("main", 1), ("subagent", 1)]);
}

#[test]
fn a_fork_without_its_parent_is_warned_of() {
    let report = Logs::new().write(OTHER, &[fork("b", "a"), count(100, 100)]).report();
    let warning =
        "the parent's log is missing for 1 fork of Codex, such as b, so calls copied from it may be counted";
    assert_eq!((report.totals.calls, report.warnings), (1, vec![warning.to_owned()]));
}

#[test]
fn equal_numbers_in_unrelated_sessions_are_separate_calls() {
    let logs = Logs::new();
    logs.write(ROLLOUT, &[header("a"), count(100, 100)]).write(OTHER, &[header("b"), count(100, 100)]);
    assert_eq!(calls_and_input(&logs), [2, 200]);
}

#[test]
fn input_includes_the_cache_and_output_the_reasoning() {
    let usage = json!({"input_tokens": 100, "cached_input_tokens": 70, "output_tokens": 20, "reasoning_output_tokens": 15});
    let line = count(0, 0)
        .with(json!({"payload": {"info": {"total_token_usage": usage, "last_token_usage": usage}}}));
    assert_eq!(counts(&Logs::new().write(ROLLOUT, &[header("a"), line]).report()), [1, 30, 20, 70, 0, 0]);
}

#[test]
fn a_record_replaces_the_count_of_its_call_in_either_order() {
    let (first, second) = ([record("r1", 100), count(100, 100)], [count(300, 200), record("r2", 200)]);
    let lines = [&[header("a")][..], &first, &second, &[record("r2", 200)]].concat();
    assert_eq!(counts(&Logs::new().write(ROLLOUT, &lines).report()), [2, 220, 0, 0, 80, 0]);
}

#[test]
fn a_record_with_no_count_does_not_swallow_the_next_call() {
    let lines = [header("a"), record("r1", 100), count(500, 400)];
    assert_eq!(counts(&Logs::new().write(ROLLOUT, &lines).report()), [2, 460, 0, 0, 40, 0]);
}

#[test]
fn a_fork_does_not_pay_for_copied_records() {
    for copied in [[record("r1", 100), count(100, 100)], [count(100, 100), record("r1", 100)]] {
        let logs = Logs::new();
        logs.write(ROLLOUT, &[&[header("a")][..], &copied].concat());
        let lines = [&[fork("b", "a")][..], &copied, &[count(300, 200), record("r2", 200)]].concat();
        logs.write(OTHER, &lines.into_iter().map(|line| line.with(at(60))).collect::<Vec<_>>());
        assert_eq!(calls(&logs.report().groups.by_session), [("a", 1), ("b", 1)]);
    }
}

#[test]
fn a_result_is_billed_from_the_call_after_the_one_that_asked() {
    let requests = [
        (
            "function_call",
            json!({"name": "shell", "arguments": r#"{"command":["bash","-lc","cargo test -q"]}"#}),
        ),
        ("function_call", json!({"name": "exec_command", "arguments": r#"{"cmd":"cargo test"}"#})),
        ("local_shell_call", json!({"action": {"command": ["bash", "-lc", "cargo test"]}})),
        (
            "custom_tool_call",
            json!({"name": "exec", "input": r#"await tools.exec_command({cmd: "cargo test"})"#}),
        ),
    ];
    for (kind, request) in requests {
        let asked = event("response_item", json!({"type": kind, "call_id": "c"}).with(request));
        let answered =
            event("response_item", json!({"type": "function_call_output", "call_id": "c", "output": "ok"}));
        let compacted = event("compacted", json!({}));
        let lines =
            [header("a"), asked, answered, count(1, 1), count(2, 1), count(3, 1), compacted, count(4, 1)];
        let commands = Logs::new().write(ROLLOUT, &lines).report().tool_results.by_command;
        let billed: Vec<_> = commands.iter().map(|blame| (blame.name.as_str(), blame.times_billed)).collect();
        assert_eq!(billed, [("cargo test", 2)], "{kind}");
    }
}

#[test]
fn the_windows_hold_their_calls_and_the_newest_limits() {
    const WEEK: i64 = 7 * 24 * 60;
    let mut logs = Logs::new();
    let call = |sum, time, percent| {
        let primary = json!({"used_percent": percent, "window_minutes": 300, "resets_in_seconds": 60});
        let secondary =
            json!({"used_percent": 7, "window_minutes": WEEK, "resets_at": minute(99).as_second()});
        count(sum, 1)
            .with(at(time))
            .with(json!({"payload": {"rate_limits": {"primary": primary, "secondary": secondary}}}))
    };
    let lines = [header("a"), call(1, -WEEK - 1, 1), call(2, -10, 42), call(3, -301, 2), call(4, -299, 3)];
    logs.now = minute(0);
    let recent = &logs.write(ROLLOUT, &lines).report().recent[0];
    assert_eq!((recent.last_5_hours.calls, recent.last_7_days.calls), (2, 3));
    let limits: Vec<_> = recent
        .limits
        .iter()
        .map(|limit| (limit.used_percent, limit.resets_at.unwrap(), limit.has_reset))
        .collect();
    assert_eq!(limits, [(42.0, minute(-9), true), (7.0, minute(99), false)]);
}

#[test]
fn a_file_has_one_name_however_it_was_printed_or_patched() {
    let patch = "*** Begin Patch\n*** Update File: src/a.rs\n";
    let requests = [
        ("exec_command", json!({"cmd": "sed -n '1,90p' a.rs", "workdir": "/shop/src"}).to_string()),
        ("exec", r#"text(await tools.exec_command({"cmd":"cat ./src/a.rs"}))"#.into()),
        ("exec", format!("await tools.apply_patch({})", json!(patch))),
        ("apply_patch", patch.into()),
    ];
    let items = requests.iter().enumerate().flat_map(|(id, (tool, input))| {
        let asked = json!({"type": "custom_tool_call", "name": tool, "input": input});
        [asked, json!({"type": "custom_tool_call_output", "output": "ok"})]
            .map(|item| event("response_item", item.with(json!({"call_id": id.to_string()}))))
    });
    let lines: Vec<_> = [header("a")].into_iter().chain(items).chain([count(1, 1)]).collect();
    let files = Logs::new().write(ROLLOUT, &lines).report().tool_results.by_file;
    let named: Vec<_> = files.iter().map(|blame| (blame.name.as_str(), blame.results)).collect();
    assert_eq!(named, [("/shop/src/a.rs", 4)]);
}
