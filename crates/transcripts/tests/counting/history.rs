//! What is kept between runs.

use std::path::PathBuf;

use serde_json::json;

use crate::codex::{ROLLOUT, count, header};
use crate::fixtures::*;

fn volume(logs: &Logs) -> PathBuf {
    let files = fs_err::read_dir(logs.path("history")).unwrap().map(|entry| entry.unwrap().path());
    { files }.find(|file| file.extension() == Some("usage".as_ref())).unwrap()
}

#[test]
fn a_second_run_reads_only_what_is_new() {
    let logs = Logs::new();
    let (first, second) = (text(&[reply(1)]), text(&[reply(22)]));
    let seen = |logs: &Logs| (logs.update().1 as usize, logs.report().totals.calls);
    assert_eq!(seen(logs.write_bytes(LOG, &first)), (first.len(), 1));
    assert_eq!(seen(&logs), (0, 1));
    assert_eq!(seen(logs.append(LOG, &second)), (second.len(), 2));
}

#[test]
fn a_deleted_log_still_counts_and_takes_new_prices() {
    let logs = Logs::new();
    logs.write(LOG, &[reply(1).with(reads(1, "a.rs")), result(1, 50), reply(2)]).report();
    fs_err::remove_dir_all(logs.path("claude")).unwrap();
    let report = logs.write_bytes("prices.toml", "models.plain = { input = 2, output = 0 }").report();
    assert_eq!((micros(report.totals.usd), report.deleted_logs), (400, 1));
    assert_eq!(report.tool_results.costliest[0].name, "Read /shop/a.rs");
}

#[test]
fn a_log_that_moved_counts_once_and_is_not_called_deleted() {
    let logs = Logs::new();
    logs.write(LOG, &[prompt("Go"), reply(1).with(reads(1, "a.rs")), result(1, 50), reply(2)]).report();
    fs_err::rename(logs.path("claude/projects/-shop"), logs.path("claude/projects/-store")).unwrap();
    let report = logs.append("claude/projects/-store/one.jsonl", text(&[reply(3)])).report();
    assert_eq!((report.totals.calls, report.tool_results.times_billed_sum), (3, 2));
    assert_eq!((report.deleted_logs, report.contexts.len()), (0, 1));
}

#[test]
fn a_log_that_was_rewritten_in_place_is_read_again() {
    let logs = Logs::new();
    logs.write(ROLLOUT, &[header("a"), count(100, 100)]).report();
    jarvis_sys::fs::replace(&logs.path(ROLLOUT), text(&[header("a"), count(200, 200), count(500, 300)]))
        .unwrap();
    assert_eq!(counts(&logs.report())[..2], [2, 500]);
}

#[test]
fn a_damaged_history_is_set_aside_and_the_logs_are_read_again() {
    let logs = Logs::new();
    logs.write(LOG, &[reply(1)]).report();
    let (file, mut bytes) = (volume(&logs), fs_err::read(volume(&logs)).unwrap());
    *bytes.last_mut().unwrap() ^= 1;
    jarvis_sys::fs::replace(&file, &bytes).unwrap();
    let report = logs.report();
    assert!(report.warnings[0].contains("is damaged"), "{:?}", report.warnings);
    assert_eq!((report.totals.calls, fs_err::read(file.with_extension("damaged-1")).unwrap()), (1, bytes));
    assert_eq!(logs.report().warnings, [""; 0]);
}

#[test]
fn a_newer_versions_history_is_left_as_it_is() {
    let logs = Logs::new();
    logs.write(LOG, &[reply(1)]).report();
    jarvis_sys::fs::replace(&volume(&logs), "jarvis usage 999\nnovel").unwrap();
    let report = logs.report();
    assert!(report.warnings[0].contains("a newer Jarvis"), "{:?}", report.warnings);
    assert_eq!(report.totals.calls, 1);
    assert_eq!(fs_err::read_to_string(volume(&logs)).unwrap(), "jarvis usage 999\nnovel");
}

#[test]
fn neither_a_secret_nor_the_conversation_is_kept() {
    let logs = Logs::new();
    let command = asks(1, "Bash", json!({"command": "deploy --password hunter2"}));
    logs.write(LOG, &[prompt("my-prompt"), reply(1).with(command), result_of(1, "my-output".into())])
        .report();
    let kept = String::from_utf8_lossy(&fs_err::read(volume(&logs)).unwrap()).into_owned();
    let words = ["deploy --password", "hunter2", "my-prompt", "my-output"];
    assert_eq!(words.map(|word| kept.contains(word)), [true, false, false, false]);
}
