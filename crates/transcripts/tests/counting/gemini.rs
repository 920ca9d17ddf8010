//! Gemini CLI's chats.

use serde_json::{Value, json};

use crate::fixtures::*;

pub const CHAT: &str = "gemini/tmp/shop/chats/session-a.jsonl";
const DOCUMENT: &str = "gemini/tmp/shop/chats/session-a.json";

pub fn message(id: u64, input: u64) -> Value {
    json!({"id": id.to_string(), "type": "gemini", "model": MODEL, "tokens": {"input": input}}).with(at(0))
}

#[test]
fn input_includes_the_cache_and_thoughts_are_output() {
    let tokens = json!({"tokens": {"cached": 70, "output": 20, "thoughts": 5, "total": 125}});
    let document = json!({"messages": [{"type": "user"}, message(1, 100).with(tokens)], "sessionId": "a"});
    let report = Logs::new().write_bytes(DOCUMENT, format!("{document:#}")).report();
    assert_eq!((counts(&report), calls(&report.groups.by_session)), ([1, 30, 25, 70, 0, 0], vec![("a", 1)]));
}

#[test]
fn the_last_copy_of_a_message_wins_also_in_a_patch() {
    let patch = json!({"$set": {"lastUpdated": "now", "messages": [message(2, 30)]}});
    let lines = [json!({"sessionId": "a"}), message(1, 100), message(2, 200), message(1, 4), patch];
    assert_eq!(counts(&Logs::new().write(CHAT, &lines).report()), [2, 34, 0, 0, 0, 0]);
}

#[test]
fn a_chat_in_both_forms_counts_once_and_other_files_not_at_all() {
    let logs = Logs::new();
    logs.write(DOCUMENT, &[json!({"sessionId": "a", "messages": [message(1, 100)]})]);
    logs.write(CHAT, &[json!({"sessionId": "a"}), message(1, 100), message(2, 200)]);
    logs.write("gemini/tmp/shop/logs.json", &[json!([message(3, 1)])]);
    let report = logs.write_bytes("gemini/tmp/shop/.project_root", "/my/shop\n").report();
    assert_eq!((calls(&report.groups.by_project), report.bad_lines), (vec![("/my/shop", 2)], 0));
}

#[test]
fn a_document_that_breaks_off_keeps_its_earlier_messages() {
    let document = json!({"sessionId": "a", "messages": [message(1, 100), message(2, 200)]}).to_string();
    let report = Logs::new().write_bytes(DOCUMENT, &document[..document.len() - 9]).report();
    assert_eq!((report.totals.tokens.input, report.bad_lines), (100, 1));
}
