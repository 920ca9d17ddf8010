//! Costly ways of working, and what changing them would have saved.

use jarvis_transcripts::report::{Change, Habit, Report};
use serde_json::{Value, json};

use crate::fixtures::*;

fn found(habit: &Habit) -> Vec<(&str, u32, i64)> {
    habit.costliest.iter().map(|one| (one.what.as_str(), one.calls, micros(one.usd))).collect()
}

fn saving(report: &Report, change: Change) -> Option<(usize, i64)> {
    let saving = report.savings.iter().find(|saving| saving.change == change)?;
    Some((saving.count, micros(saving.usd)))
}

fn commands(lines: &[&str]) -> Vec<Value> {
    let run = |(id, command): (usize, &&str)| match *command {
        "PROMPT" => vec![prompt("Again")],
        "EDIT" => vec![reply(id).with(asks(id, "Edit", json!({"file_path": "a.rs"}))), result(id, 1)],
        _ => vec![
            reply(id).with(asks(id, "Bash", json!({"command": command, "description": id}))),
            result(id, 1),
        ],
    };
    lines.iter().enumerate().flat_map(run).collect()
}

/// Returns a read of 20,000 tokens, and so many calls that carry it.
fn large_read(calls: u64) -> Vec<Value> {
    let start = [reply(0).with(cached(0, 10_000)).with(reads(0, "big.rs")), result(0, 20_000)];
    let later = (2..=calls).map(|id| reply(id).with(cached(30_000, 0)));
    start.into_iter().chain([reply(1).with(cached(10_000, 20_000))]).chain(later).collect()
}

#[test]
fn a_pause_costs_only_if_it_outlasted_the_cache() {
    let hour = usage(json!({"cache_creation": {"ephemeral_1h_input_tokens": 100_000}}));
    let first = reply(1).with(cached(0, 100_000));
    let second = |time, read| reply(2).with(at(time)).with(cached(read, 100_000 - read));
    let rewritten = report_on(&[&first, &second(6, 0)]);
    assert_eq!(found(&rewritten.pauses), [("a pause of 6 minutes", 1, 125_000 - 10_000)]);
    let harmless = [
        vec![first.clone(), second(4, 0)],
        vec![first.clone(), second(6, 100_000)],
        vec![first.clone().with(hour), second(59, 0)],
        vec![first.clone(), second(6, 0).with(json!({"message": {"model": "other"}}))],
        [&[first][..], &compaction(), &[second(6, 0)]].concat(),
    ];
    assert_eq!(harmless.map(|lines| report_on(&lines).pauses.count), [0; 5]);
}

#[test]
fn asking_the_same_again_is_polling_unless_something_changed_between() {
    let polled = report_on(&commands(&["ls", "gh run view", "sleep 30", "gh run view", "gh run view", "ls"]));
    assert_eq!(found(&polled.polling), [("Bash gh run view", 3, 600)]);
    for lines in [
        &["make", "make"][..],
        &["make", "EDIT", "make", "EDIT", "make"],
        &["make", "PROMPT", "make", "PROMPT", "make"],
        &["cat a", "cat b", "cat c"],
    ] {
        assert_eq!(report_on(&commands(lines)).polling.count, 0, "{lines:?}");
    }
}

#[test]
fn a_large_read_long_before_its_edit_could_have_come_later() {
    let edit = reply("edit").with(cached(30_000, 0)).with(asks(1, "Edit", json!({"file_path": "big.rs"})));
    let report = |calls| report_on(&[large_read(calls), vec![edit.clone()]].concat());
    assert_eq!(found(&report(12).early_reads), [("Read /shop/big.rs", 12, 12 * 2_000)]);
    assert_eq!(saving(&report(12), Change::ReadLater), Some((1, 24_000)));
    assert_eq!([report(3).early_reads.count, report(90).delegable_reads.count], [0, 0]);
}

#[test]
fn a_large_read_goes_to_a_subagent_only_where_that_is_cheaper() {
    assert_eq!(report_on(&large_read(5)).delegable_reads.count, 0);
    let (kept, subagent) = (25_000 + 99 * 2_000, 35_000 * 5 / 4 + 1_500 + 20_000);
    let expected = [("Read /shop/big.rs", 100, kept * 9 / 10 - subagent)];
    assert_eq!(found(&report_on(&large_read(100)).delegable_reads), expected);
}

#[test]
fn handing_off_saves_the_rereading_less_the_note_and_the_new_start() {
    let long = |calls| {
        let start = [reply(0).with(cached(0, 3_000)), reply(1).with(cached(3_000, 157_000))];
        let later = (2..=calls).map(|id| reply(id).with(cached(160_000, 0)));
        report_on(&start.into_iter().chain(later).collect::<Vec<_>>())
    };
    // The next session starts with 20,000 tokens, and so each call reads 140,000 fewer.
    let (note, start) = (16_000 + 20_000, 20_000 * 115 / 100);
    assert_eq!(saving(&long(50), Change::HandOffAtSize), Some((1, 50 * 14_000 - note - start)));
    assert_eq!(
        (long(50).savings[0].change, long(50).savings[0].tokens),
        (Change::HandOffAtSize, Some(150_000))
    );
    assert_eq!(saving(&long(3), Change::HandOffAtSize), None);
}

#[test]
fn handing_off_before_a_break_saves_the_rewrite() {
    let lines = [(0, 0, 3_000), (1, 3_000, 87_000), (60, 0, 90_000)];
    let report =
        report_on(&lines.map(|(time, read, written)| reply(time).with(at(time)).with(cached(read, written))));
    assert_eq!(saving(&report, Change::HandOffBeforePause), Some((1, 70_000 * 5 / 4 - 9_000 - 20_000)));
}
