//! Claude Code's logs.

use serde_json::{Value, json};

use crate::fixtures::*;

#[test]
fn the_project_is_each_lines_folder_and_never_the_logs() {
    let logs = Logs::new();
    let moved = [reply(1).with(json!({"cwd": "/my-shop"})), reply(2).with(json!({"cwd": "/my/shop"}))];
    let report = logs.write("claude/projects/-my-shop/deep/er/one.jsonl", &moved).report();
    assert_eq!(calls(&report.groups.by_project), [("/my-shop", 1), ("/my/shop", 1)]);
}

#[test]
fn subagents_of_all_three_layouts_are_booked_to_their_session() {
    let logs = Logs::new();
    logs.write(LOG, &[reply(1), reply(2).with(json!({"isSidechain": true}))]);
    logs.write("claude/projects/-shop/agent-a.jsonl", &[reply(3).with(in_subagent("a"))]);
    logs.write("claude/projects/-shop/one/subagents/team/agent-b.jsonl", &[reply(4).with(in_subagent("b"))]);
    logs.write("claude/projects/-shop/one/subagents/team/agent-b.meta.json", &[reply(5)]);
    let groups = logs.report().groups;
    assert_eq!(calls(&groups.by_session), [("one", 4)]);
    assert_eq!(calls(&groups.by_role), [("main", 1), ("subagent", 3)]);
}

#[test]
fn a_message_that_the_client_made_up_is_no_call() {
    let report = report_on(&[reply(1).with(json!({"message": {"model": "<synthetic>"}})), reply(2)]);
    assert_eq!((report.totals.calls, report.partial), (1, false));
}

#[test]
fn the_lines_of_one_call_count_once_with_each_fields_maximum() {
    let block = |input, output| reply(1).with(usage(json!({"input_tokens": input, "output_tokens": output})));
    let report = report_on(&[block(100, 2), block(100, 500), result(1, 5), block(90, 3)]);
    assert_eq!(counts(&report), [1, 100, 500, 0, 0, 0]);
}

#[test]
fn a_message_is_one_call_under_any_request_in_any_file() {
    let logs = Logs::new();
    let under = |request: &str| json!({"requestId": request});
    logs.write(LOG, &[reply(1).with(under("a")), reply(1), reply(2).with(under("a"))]);
    let replayed =
        reply(1).with(under("b")).with(in_subagent("aside")).with(usage(json!({"output_tokens": 30})));
    let report = logs.write("claude/projects/-shop/one/subagents/agent-aside.jsonl", &[replayed]).report();
    assert_eq!(counts(&report), [2, 200, 40, 0, 0, 0]);
}

#[test]
fn copied_history_stays_with_the_original_whatever_the_names_and_the_order_of_reading() {
    for (original, copy) in [("a", "b"), ("b", "a")] {
        for copied_as in [original, copy] {
            let logs = Logs::new();
            let call = |id, session| reply(id).with(at(id)).with(in_session(session));
            let log = |session| format!("claude/projects/-shop/{session}.jsonl");
            logs.write(&log(copy), &[call(1, copied_as), call(2, copied_as), call(3, copy)]).report();
            let report = logs.write(&log(original), &[call(1, original), call(2, original)]).report();
            assert_eq!(calls(&report.groups.by_session), [(original, 2), (copy, 1)]);
        }
    }
}

#[test]
fn a_main_agent_owns_a_call_before_any_subagent() {
    let logs = Logs::new();
    let earlier = [reply(0).with(at(-5)), reply(1)].map(|line| line.with(in_subagent("a")));
    let report = logs.write("claude/projects/-shop/agent-a.jsonl", &earlier).write(LOG, &[reply(1)]).report();
    assert_eq!(calls(&report.groups.by_role), [("main", 1), ("subagent", 1)]);
}

#[test]
fn echoes_of_usage_are_never_added() {
    let numbers = json!({"type": "message", "input_tokens": 100, "output_tokens": 10});
    let report = report_on(&[
        reply(1).with(usage(json!({"iterations": [numbers]}))),
        json!({"type": "progress", "data": {"message": reply(2)}}),
        result(1, 5).with(json!({"toolUseResult": {"usage": numbers, "totalTokens": 110}})),
    ]);
    assert_eq!(counts(&report), [1, 100, 10, 0, 0, 0]);
}

#[test]
fn an_advisors_iteration_is_another_call_with_its_own_model() {
    let advice = json!({"type": "advisor_message", "model": "wise", "input_tokens": 7, "output_tokens": 3});
    let line =
        reply(1).with(usage(json!({"iterations": [{"type": "message", "input_tokens": 100}, advice]})));
    let report = report_on(&[&line, &line]);
    assert_eq!(counts(&report), [2, 107, 13, 0, 0, 0]);
    assert_eq!(calls(&report.groups.by_model), [(MODEL, 1), ("wise", 1)]);
}

#[test]
fn output_that_was_never_finalised_is_told_of_and_not_added() {
    let said = |id, stop: Value, length| {
        let content = json!([{"type": "text", "text": "é".repeat(length)}]);
        reply(id).with(json!({"message": {"stop_reason": stop, "content": content}}))
    };
    let report = report_on(&[
        said(1, Value::Null, 400),
        said(2, Value::Null, 40),
        said(3, Value::Null, 400),
        said(3, "end_turn".into(), 400),
    ]);
    let unfinished = report.unfinished_output;
    assert_eq!((unfinished.calls, unfinished.missing_tokens, report.totals.tokens.output), (1, 90, 30));
}

#[test]
fn the_context_is_input_and_both_sides_of_the_cache() {
    let report = report_on(&[reply(1).with(cached(2_000, 300)).with(usage(json!({"input_tokens": 4})))]);
    assert_eq!((counts(&report), report.contexts[0].first_call_context), ([1, 4, 10, 2_000, 300, 0], 2_304));
}

#[test]
fn writes_are_for_five_minutes_unless_a_line_splits_them() {
    let split =
        json!({"cache_creation": {"ephemeral_5m_input_tokens": 100, "ephemeral_1h_input_tokens": 200}});
    let (plain, split) = (reply(1).with(cached(0, 300)), reply(1).with(cached(0, 300)).with(usage(split)));
    assert_eq!(counts(&report_on(&[&plain]))[4..], [300, 0]);
    assert_eq!(counts(&report_on(&[&split]))[4..], [100, 200]);
    assert_eq!(counts(&report_on(&[&plain, &split, &plain]))[4..], [100, 200]);
}

#[test]
fn a_compaction_counts_once_and_its_summarising_call_costs_too() {
    let logs = Logs::new();
    logs.write(LOG, &[&[reply(1)][..], &compaction(), &[reply(2)]].concat());
    let summarising = reply(3).with(in_subagent("acompact-1"));
    let report =
        logs.write("claude/projects/-shop/one/subagents/agent-acompact-1.jsonl", &[summarising]).report();
    assert_eq!((micros(report.totals.usd), report.contexts[0].compactions), (600, 1));
}

#[test]
fn a_limit_that_was_reached_is_known_until_it_resets() {
    let mut logs = Logs::new();
    let said = format!("Claude AI usage limit reached|{}", minute(90).as_second());
    let message = json!({"model": "<synthetic>", "content": [{"type": "text", "text": said}]});
    logs.write(LOG, &[reply(1).with(json!({"message": message}))]);
    for (now, has_reset) in [(89, false), (90, true)] {
        logs.now = minute(now);
        let limit = &logs.report().recent[0].limits[0];
        assert_eq!(
            (limit.used_percent, limit.resets_at, limit.has_reset),
            (100.0, Some(minute(90)), has_reset)
        );
    }
}

#[test]
fn the_latest_context_is_the_main_agents_and_unknown_after_a_compaction() {
    let logs = Logs::new();
    let latest =
        |logs: &Logs| jarvis_transcripts::latest_context(jarvis_model::Agent::Claude, &logs.path(LOG));
    assert_eq!(latest(&logs), None);
    let lines =
        [reply(1), reply(2).with(cached(900, 50)), result(2, 100_000), reply(3).with(in_subagent("a"))];
    assert_eq!(latest(logs.write(LOG, &lines)), Some(950));
    assert_eq!(latest(logs.append(LOG, text(&compaction()))), None);
}
