//! Made-up logs of all three agents, with repeats, gaps and any order.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::{Value, json};

use crate::fixtures::*;
use crate::{codex, gemini};

const LOGS: [&str; 3] = [LOG, codex::ROLLOUT, gemini::CHAT];

fn claude_line() -> impl Strategy<Value = Value> {
    let call = (0..8_i64, 0..90_000_u64, 0..90_000_u64, 0..3_u8).prop_map(|(id, read, written, file)| {
        reply(id).with(at(id * 4)).with(cached(read, written)).with(reads(id, &format!("é{file}")))
    });
    let line = prop_oneof![
        5 => call,
        3 => (0..8_i64, 0..50_usize).prop_map(|(id, tokens)| result(id, tokens)),
        1 => (0..3_u8, 0..3_u8).prop_map(|(id, parent)| {
            prompt("🙂").with(json!({"uuid": id.to_string(), "parentUuid": parent.to_string()}))
        }),
        1 => Just(compaction()[0].clone()),
    ];
    let places =
        vec![json!({}), json!({}), in_session("two"), in_subagent("a"), json!({"isSidechain": true})];
    (line, prop::sample::select(places)).prop_map(|(line, place)| line.with(place))
}

fn log(line: impl Strategy<Value = Value>) -> impl Strategy<Value = String> {
    let line = prop_oneof![9 => line.prop_map(|line| line.to_string()), 1 => "[{}\"a\r]{0,3}"];
    prop::collection::vec(line, 0..25).prop_map(|lines| text(&lines))
}

fn logs() -> impl Strategy<Value = [String; 3]> {
    let rollout = prop_oneof![
        6 => (0..5_u64, 0..3_u64).prop_map(|(sum, last)| codex::count(sum, last)),
        1 => "[ab]".prop_map(|id| codex::header(&id)),
        1 => Just(codex::turn(MODEL)),
    ];
    let chat = (0..5_u64, 0..99_u64).prop_map(|(id, input)| gemini::message(id, input));
    (log(claude_line()), log(rollout), log(chat)).prop_map(Into::into)
}

/// Returns all of a report but the paths of its temporary folder.
fn view(logs: &Logs) -> Value {
    json!(logs.report()).with(json!({"logs_with_bad_lines": null}))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 32,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn logs_that_were_read_while_they_grew_give_the_same_report(texts in logs(), cuts: [Index; 3]) {
        let (whole, grown) = (Logs::new(), Logs::new());
        for (name, text) in LOGS.iter().zip(&texts) {
            whole.write_bytes(name, text);
            let mut ends = cuts.map(|cut| cut.index(text.len() + 1));
            ends.sort_unstable();
            grown.write_bytes(name, "");
            for (start, end) in [0].into_iter().chain(ends).zip(ends.into_iter().chain([text.len()])) {
                grown.append(name, &text.as_bytes()[start..end]).update();
            }
        }
        prop_assert_eq!(view(&grown), view(&whole));
    }

    #[test]
    fn any_split_into_files_counts_each_call_once(lines in prop::collection::vec((claude_line(), 0..3_usize), 0..40)) {
        let (logs, mut expected) = (Logs::new(), BTreeMap::new());
        for file in 0..3 {
            let own: Vec<_> = lines.iter().filter(|(_, at)| *at == file).map(|(line, _)| line).collect();
            logs.write(&format!("claude/projects/-shop/{file}.jsonl"), &own);
        }
        for message in lines.iter().map(|(line, _)| &line["message"]) {
            if let Some(read) = message["usage"]["cache_read_input_tokens"].as_u64() {
                let most = expected.entry(message["id"].to_string()).or_insert(read);
                *most = read.max(*most);
            }
        }
        let report = logs.report();
        let totals = report.totals;
        prop_assert_eq!((totals.calls, totals.tokens.cache_read), (expected.len() as u64, expected.values().sum()));
        prop_assert_eq!(report.contexts.iter().map(|context| context.calls).sum::<usize>(), expected.len());
    }

    #[test]
    fn a_damaged_byte_costs_at_most_the_lines_that_it_touches(text in log(claude_line()), at: Index, byte: u8) {
        let (logs, mut bytes) = (Logs::new(), (text + "\n").into_bytes());
        let before = logs.write_bytes(LOG, &bytes).report();
        *at.get_mut(&mut bytes) = byte;
        let after = logs.write_bytes(LOG, &bytes).report();
        prop_assert!(after.totals.calls.abs_diff(before.totals.calls) <= 2);
        prop_assert!(after.bad_lines <= before.bad_lines + 2);
    }
}
