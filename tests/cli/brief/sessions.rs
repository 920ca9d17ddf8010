//! Which sessions a briefing tells of, and where it says that they stand.

use std::process::Stdio;

use jarvis_sys::process::{Running, Tree};
use serde_json::{Value, json};
use testkit::Home;

use super::logs::{Log, ago, say};
use super::{brief, timeless, warnings};
use crate::fixtures::{each, home};

fn states(briefing: &Value) -> Vec<String> {
    let pairs = each(&briefing["sessions"], "id").into_iter().zip(each(&briefing["sessions"], "state"));
    let mut states: Vec<_> = pairs.map(|(id, state)| format!("{id} {state}")).collect();
    states.sort();
    states
}

/// Writes Claude Code's record of a process, as if this test were that process.
fn record(home: &Home, session: &str, status: &str, changes: Value) {
    let process = Running::with_id(std::process::id()).unwrap();
    let mut record = json!({
        "pid": process.id,
        "procStart": process.start_ticks(),
        "startedAt": process.started * 1_000,
        "sessionId": session,
        "cwd": home.path(""),
        "status": status,
    });
    record.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    home.write(&format!(".claude/sessions/{session}.json"), record.to_string());
}

#[test]
fn each_way_that_a_log_can_end_has_its_state() {
    let home = home();
    let claude = |id| Log::claude(&home, id, "").prompt(20, "Do it");
    claude("c-done").reply(9, say("Done.")).prompt(8, "<command-name>/exit</command-name>");
    claude("c-asks").reply(9, say("Which colour?"));
    claude("c-plan").tool(9, "AskUserQuestion", json!({"questions": [{"question": "Red?"}]}));
    claude("c-cut").tool(9, "Bash", json!({"command": "make"}));
    claude("c-esc").reply(9, say("So")).prompt(8, "[Request interrupted by user]");
    let synthetic = json!({"model": "<synthetic>", "content": [say("You've hit your limit · resets 3pm")]});
    claude("c-limit").line(9, json!({"type": "assistant", "message": synthetic, "isApiErrorMessage": true}));
    Log::claude(&home, "c-none", "").prompt(9, "<command-name>/clear</command-name>");
    home.write(".claude/projects/x/c-empty.jsonl", "");
    let codex =
        |id| Log::codex(&home, id, "").event(9, json!({"type": "agent_message", "message": "Looking."}));
    codex("x-done").event(8, json!({"type": "task_complete", "last_agent_message": "Done."}));
    codex("x-cut");
    codex("x-esc").event(8, json!({"type": "turn_aborted"}));
    codex("x-limit")
        .event(8, json!({"type": "task_complete", "error": {"message": "You’ve hit your usage limit."}}));
    let gemini = |id, line| Log::gemini(&home, id, "").line(0, line);
    gemini("g-done", json!({"type": "gemini", "content": "Done."}));
    gemini(
        "g-cut",
        json!({"type": "gemini", "content": "So", "toolCalls": [{"name": "x", "status": "scheduled"}]}),
    );
    gemini("g-limit", json!({"type": "error", "content": "You have exhausted your daily quota"}));
    assert_eq!(
        states(&brief(&home, "--limit 99")).join(", "),
        "c-asks waiting, c-cut interrupted, c-done finished, c-esc interrupted, c-limit limit, c-plan waiting, \
         g-cut interrupted, g-done finished, g-limit limit, x-cut interrupted, x-done finished, x-esc interrupted, x-limit limit"
    );
}

#[test]
fn a_digest_has_what_was_asked_changed_and_said_and_follows_a_growing_log() {
    let home = home();
    home.write("my shop/a", "");
    let log = Log::claude(&home, "cart", "my shop")
        .line(3_000, json!({"type": "user", "isMeta": true, "message": {"content": "Caveat"}}))
        .prompt(3_000, "Fix the cart")
        .edit(3_000, "old.rs")
        .line(9, json!({"type": "ai-title", "aiTitle": "Cart totals"}))
        .prompt(9, "<task-notification>done</task-notification>")
        .attempt(8, "refused.rs", true)
        .reply(7, say("Fixed."));
    Log::claude(&home, "cart", "my shop").subagent().edit(8, "helper.rs");
    let session = &brief(&home, "")["sessions"][0];
    let told = ["title", "asked", "last_words", "files", "resume"].map(|field| session[field].clone());
    let expected = json!([
        "Cart totals",
        "Fix the cart",
        "Fixed.",
        ["helper.rs", "old.rs"],
        "cd ~/'my shop' && claude --resume cart"
    ]);
    assert_eq!(json!(told), expected);
    let cents = |usd: &Value| (usd.as_f64().unwrap() * 100.0).round();
    assert_eq!(
        [&session["usd"], &session["new_usd"], &home.json("", "cost")["totals"]["usd"]].map(cents),
        [120.0, 90.0, 120.0]
    );

    let log = log.prompt(0, "Now the tax").reply(0, say("Taxed."));
    jarvis_sys::fs::append(&home.path(&log.file), br#"{"type":"user","mess"#).unwrap();
    let cached = brief(&home, "--session ca");
    std::fs::remove_dir_all(home.path(".jarvis/state/cache")).unwrap();
    assert_eq!(cached["sessions"], brief(&home, "--session ca")["sessions"]);
    assert_eq!(
        (each(&cached["sessions"][0]["turns"], "reply"), warnings(&cached).len()),
        (vec!["Fixed.", "Taxed."], 0)
    );
}

#[test]
fn five_are_listed_at_first_and_then_ten_with_the_blocked_ones_among_them() {
    let home = home();
    let add = |prefix: &str, count| {
        for number in 0..count {
            Log::claude(&home, &format!("{prefix}{number}"), "")
                .prompt(number, "Do it")
                .reply(number, say("Done."));
        }
    };
    add("a", 7);
    Log::claude(&home, "asks", "").prompt(600, "Do it").reply(600, say("How?"));
    Log::claude(&home, "old", "").prompt(1_500, "Do it").reply(1_500, say("Done."));
    let first = brief(&home, "");
    assert_eq!(
        (each(&first["sessions"], "id"), &first["more_sessions"]),
        (vec!["asks", "a0", "a1", "a2", "a3"], &json!(3))
    );
    add("b", 13);
    assert!(timeless(&home, "brief --peek").contains("3 more sessions: jarvis brief --since "));
    assert_eq!(each(&brief(&home, "")["sessions"], "id").len(), 10);
}

#[test]
fn a_session_runs_only_while_its_own_process_does() {
    let home = home();
    for id in ["busy", "prompted", "reused", "crashed"] {
        Log::claude(&home, id, "").prompt(9_000, "Do it").tool(9_000, "Bash", json!({"command": "make"}));
    }
    record(&home, "busy", "busy", json!({}));
    record(&home, "prompted", "waiting", json!({}));
    record(&home, "reused", "busy", json!({"procStart": "1", "startedAt": ago(9_000).as_millisecond()}));
    record(&home, "crashed", "busy", json!({"pid": i32::MAX}));
    Log::codex(&home, "held", "");
    Log::codex(&home, "released", "");
    home.write(".codex/thread-writer-locks/released.lock", "");
    let _held = jarvis_sys::fs::open_locked(&home.path(".codex/thread-writer-locks/held.lock")).unwrap();
    assert_eq!(
        states(&brief(&home, "")),
        ["busy running", "held running", "prompted waiting", "released interrupted"]
    );
    assert_eq!(states(&brief(&home, "--limit 1")), ["busy running", "held running", "prompted waiting"]);
}

#[test]
fn after_clear_the_process_is_the_new_sessions() {
    let home = home();
    Log::claude(&home, "before", "").prompt(9, "Do it").reply(8, say("Done."));
    Log::claude(&home, "after", "").prompt(0, "<command-name>/clear</command-name>").prompt(0, "Next");
    record(&home, "before", "busy", json!({}));
    assert_eq!(states(&brief(&home, "")), ["after running", "before finished"]);
}

#[test]
fn a_process_of_gemini_has_the_session_that_began_with_it_in_its_folder() {
    let home = home();
    home.write("work/a", "");
    let mut cat = home.command("cat", "work");
    std::os::unix::process::CommandExt::arg0(&mut cat, "gemini").stdin(Stdio::piped());
    let process = Tree::spawn(cat).unwrap();
    Log::gemini(&home, "own", "work");
    assert_eq!(states(&brief(&home, "--peek")), ["own running"]);
    drop(process);
    assert_eq!(states(&brief(&home, "--peek")), ["own interrupted"]);
}

#[test]
fn a_question_stays_a_blocker_until_its_session_moves() {
    let home = home();
    let asks = |id, folder| Log::claude(&home, id, folder).prompt(600, "Do it").reply(600, say("How?"));
    let (answered, _) = (asks("answered", "a"), asks("left", "b"));
    let repeated = || {
        Vec::from_iter(
            brief(&home, "--only sessions")["blockers"]
                .as_array()
                .unwrap()
                .iter()
                .map(|blocker| blocker["repeated"] == true),
        )
    };
    assert_eq!([repeated(), repeated(), repeated()], [[false, false], [true, true], [true, true]]);
    answered.prompt(0, "So").reply(0, say("Done."));
    assert_eq!(repeated(), [true]);
    Log::claude(&home, "other", "b").prompt(0, "Something else").reply(0, say("Done."));
    assert_eq!(repeated(), [true]);
    Log::claude(&home, "left", "b").prompt(0, "<command-name>/exit</command-name>");
    assert_eq!(repeated().len(), 0);
}

#[test]
fn every_blocked_session_stays_a_blocker_whether_or_not_it_is_listed() {
    let home = home();
    for number in 0..7 {
        Log::claude(&home, &format!("s{number}"), "").prompt(9, "Do it").reply(8, say("How?"));
    }
    let error = json!({"model": "<synthetic>", "content": [say("API Error: 529 req_011C429xy")]});
    Log::claude(&home, "failed", "")
        .prompt(9, "Do it")
        .line(8, json!({"type": "assistant", "message": error}));
    for briefing in [brief(&home, ""), brief(&home, "")] {
        let blockers = each(&briefing["blockers"], "text");
        assert_eq!((blockers.len(), blockers[0]), (8, "Claude Code failed: API Error: 529 req_011C429xy"));
    }
}
