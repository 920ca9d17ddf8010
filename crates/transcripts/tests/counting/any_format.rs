//! What holds for the lines of every agent.

use jiff::tz::{TimeZone, offset};
use serde_json::json;

use crate::fixtures::*;

#[test]
fn a_line_of_19_megabytes_and_counts_past_32_bits_are_read() {
    let large = |id| reply(id).with(usage(json!({"cache_read_input_tokens": 5_000_000_000_u64})));
    let long = large(2).to_string().replacen('{', &format!(r#"{{"pasted":"{}","#, "x".repeat(19_000_000)), 1);
    let report = report_on(&[large(1).to_string(), long, reply(3).to_string()]);
    assert_eq!((counts(&report), report.bad_lines), ([3, 300, 30, 10_000_000_000, 0, 0], 0));
}

#[test]
fn a_bad_line_is_counted_and_costs_only_itself() {
    let logs = Logs::new();
    let bad = b"not JSON\n[1]\n\0\0\xff\n{\"type\":\"assistant\"\n\n";
    logs.write(LOG, &[reply(1)]).append(LOG, bad).append(LOG, text(&[reply(2)]));
    let others = ["codex/sessions/rollout-a.jsonl", "gemini/tmp/a/chats/session-a.jsonl"];
    others.iter().for_each(|log| _ = logs.write_bytes(log, bad));
    let report = logs.report();
    assert_eq!((report.totals.calls, report.bad_lines), (2, 12));
    assert_eq!(report.logs_with_bad_lines, [LOG, others[0], others[1]].map(|log| logs.path(log)));
}

#[test]
fn unknown_types_and_fields_are_ignored_and_null_is_absent() {
    let nulls =
        json!({"cache_creation": null, "iterations": null, "cache_read_input_tokens": null, "new": [1]});
    let report = report_on(&[
        reply(1).with(json!({"type": "novel"})),
        reply(2).with(usage(nulls)).with(json!({"novel": {"usage": 1}, "agentId": null, "requestId": null})),
        reply(3).with(usage(json!(null))),
        reply(4).with(json!({"message": null})),
    ]);
    assert_eq!((counts(&report), report.bad_lines), ([1, 100, 10, 0, 0, 0], 0));
}

#[test]
fn a_line_that_is_still_being_written_is_read_once_it_is_whole() {
    let (logs, second) = (Logs::new(), reply(2).to_string());
    let (start, rest) = second.split_at(second.len() - 3);
    let seen =
        |logs: &Logs| Some(logs.report()).map(|report| (report.totals.calls, report.bad_lines)).unwrap();
    assert_eq!(seen(logs.write(LOG, &[reply(1)]).append(LOG, start)), (1, 1));
    assert_eq!(seen(logs.append(LOG, rest)), (2, 0));
    assert_eq!(seen(logs.append(LOG, text(&["".into(), reply(3).to_string()]))), (3, 0));
}

#[test]
fn only_the_structure_decides() {
    let reordered =
        r#" { "message" : { "usage" : { "output_tokens" : 7 } , "id" : "a" } , "type" : "assistant" } "#;
    let quoting = result_of(1, reply(1).to_string().into()).to_string();
    let nested = reply(2).with(asks(2, "Write", reply(3))).to_string();
    assert_eq!(counts(&report_on(&[reordered, &quoting, &nested])), [2, 100, 17, 0, 0, 0]);
}

#[test]
fn half_a_surrogate_pair_keeps_its_line() {
    let line = reply(1).with(asks(1, "Bash", json!({"command": "echo HALF"}))).to_string();
    let report = report_on(&[line.replace("HALF", r"\ud83d"), result(1, 5).to_string()]);
    assert_eq!((report.totals.calls, report.bad_lines), (1, 0));
    assert!(report.tool_results.costliest[0].name.starts_with("Bash echo \u{fffd}"));
}

#[test]
fn days_go_by_each_calls_own_time_in_the_users_zone() {
    let mut logs = Logs::new();
    let unordered = [reply(1).with(at(23 * 60)), reply(2).with(at(-3 * 60)), reply(3).with(at(-60))];
    logs.write("claude/projects/-shop/2020-01-01.jsonl", &unordered);
    assert_eq!(calls(&logs.report().groups.by_day), [("2026-05-31", 2), ("2026-06-01", 1)]);
    logs.zone = TimeZone::fixed(offset(2));
    let report = logs.report();
    assert_eq!(calls(&report.groups.by_day), [("2026-05-31", 1), ("2026-06-01", 1), ("2026-06-02", 1)]);
    assert_eq!(calls(&report.groups.by_month), [("2026-05", 1), ("2026-06", 2)]);
    assert_eq!((report.first_call, report.last_call), (Some(minute(-3 * 60)), Some(minute(23 * 60))));
}

#[test]
fn empty_and_promptless_logs_are_no_fault() {
    let logs = Logs::new();
    logs.write_bytes(LOG, "").write("claude/projects/-shop/two.jsonl", &[json!({"type": "summary"})]);
    let report = logs.write_bytes("gemini/tmp/a/chats/session-a.json", "").report();
    assert_eq!((report.logs, report.totals.calls, report.bad_lines, report.warnings), (3, 0, 0, vec![]));
}
