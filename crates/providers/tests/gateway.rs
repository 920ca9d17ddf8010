//! The gateway against a scripted provider, in both formats, and against stand-ins for an agent.
#![cfg(test)]

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use jarvis_model::provider::{ProviderKind, ProviderSettings, Wire};
use jarvis_model::{Agent, AllowedHost, AllowedHosts};
use jarvis_providers::{
    Answer, Call, CallResult, Gateway, Message, Prompt, ProviderError, Surroundings, Tool, Usage,
};
use serde_json::json;
use testkit::provider::{HANGING_TEXT, INPUT_TOKENS, OUTPUT_TOKENS, Provider, Reply};

const WIRES: [Wire; 2] = [Wire::Anthropic, Wire::OpenAi];
const KEY: &str = "plain-words";

fn settings(kind: ProviderKind) -> ProviderSettings {
    ProviderSettings {
        kind,
        model: Some("m".into()),
        key: None,
        prompt_tokens: 1,
        timeout: Duration::from_secs(600),
    }
}

fn open(settings: &ProviderSettings, host: &str, key: Option<&str>) -> Result<Gateway, ProviderError> {
    let allowed = &AllowedHosts(vec![AllowedHost::parse(host).unwrap()]);
    let (home, variables) = (Path::new("/nowhere"), &BTreeMap::new());
    Gateway::new(settings, Surroundings { home, variables, allowed, key: key.map(String::from) })
}

fn served(wire: Wire, script: Vec<Reply>) -> (Provider, Gateway) {
    let provider = Provider::start(script);
    let path = if wire == Wire::Anthropic { "messages" } else { "chat/completions" };
    let url = format!("{}/a-token-in-the-path/v1/{path}", provider.url());
    let gateway = open(&settings(ProviderKind::Server { wire, url }), &provider.host(), Some(KEY)).unwrap();
    (provider, gateway)
}

fn prompt() -> Prompt {
    let call = Call { id: "c1".into(), name: "find".into(), input: json!("{broken") };
    Prompt {
        system: "Be brief.".into(),
        messages: vec![
            Message::User("Find it.".into()),
            Message::Model { text: String::new(), calls: vec![call] },
            Message::Results(vec![CallResult { id: "c1".into(), text: "no".into(), is_error: true }]),
            Message::User("Again.".into()),
        ],
        tools: vec![Tool {
            name: "find".into(),
            description: "Finds.".into(),
            schema: json!({"type": "object"}),
        }],
        max_tokens: 50,
    }
}

fn ask(gateway: &Gateway) -> Result<Answer, ProviderError> {
    gateway.complete(&testkit::permit(), &prompt(), &mut |_| {}, &|| false).0
}

fn raw(status: u16, headers: &str, body: &str) -> Reply {
    Reply::Raw(format!("HTTP/1.1 {status} Raw\r\nConnection: close\r\n{headers}\r\n{body}"))
}

#[test]
fn text_streams_and_calls_and_usage_come_back() {
    for wire in WIRES {
        let calls = vec![("find".into(), json!({"q": "é"})), ("find".into(), json!("{q"))];
        let (_provider, gateway) =
            served(wire, vec![Reply::Calls { text: "One moment.".into(), calls: calls.clone() }]);
        let mut pieces = Vec::new();
        let (answer, usage) = gateway.complete(
            &testkit::permit(),
            &prompt(),
            &mut |text| pieces.push(text.to_owned()),
            &|| false,
        );
        assert_eq!(pieces, ["One ", "moment."]);
        assert_eq!(
            Vec::from_iter(answer.unwrap().calls.into_iter().map(|call| (call.name, call.input))),
            calls
        );
        let (model, input_tokens, output_tokens) = ("m".into(), INPUT_TOKENS, OUTPUT_TOKENS);
        let expected =
            Usage { model, input_tokens, output_tokens, cost_microdollars: Some(0), ..Usage::default() };
        assert_eq!(usage, Some(expected));
        assert_eq!(gateway.describe(), "m at 127.0.0.1");
    }
}

#[test]
fn a_conversation_is_sent_in_the_anthropic_format() {
    let (provider, gateway) = served(Wire::Anthropic, Vec::new());
    ask(&gateway).unwrap();
    let expected = json!({
        "model": "m", "max_tokens": 50, "stream": true, "system": "Be brief.",
        "tools": [{"name": "find", "description": "Finds.", "input_schema": {"type": "object"}}],
        "messages": [
            {"role": "user", "content": [{"type": "text", "text": "Find it."}]},
            {"role": "assistant", "content": [{"type": "tool_use", "id": "c1", "name": "find", "input": {}}]},
            {"role": "user", "content": [
                {"type": "tool_result", "tool_use_id": "c1", "content": "no", "is_error": true},
                {"type": "text", "text": "Again."},
            ]},
        ],
    });
    assert_eq!(provider.requests(), [expected]);
    assert_eq!(provider.last_header("x-api-key").unwrap(), KEY);
    assert_eq!(provider.last_header("anthropic-version").unwrap(), "2023-06-01");
}

#[test]
fn a_conversation_is_sent_in_the_openai_format() {
    let (provider, gateway) = served(Wire::OpenAi, Vec::new());
    ask(&gateway).unwrap();
    let function = json!({"name": "find", "description": "Finds.", "parameters": {"type": "object"}});
    let call = json!({"id": "c1", "type": "function", "function": {"name": "find", "arguments": "{}"}});
    let expected = json!({
        "model": "m", "max_tokens": 50, "stream": true, "stream_options": {"include_usage": true},
        "tools": [{"type": "function", "function": function}],
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": "Find it."},
            {"role": "assistant", "content": "", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "c1", "content": "Error: no"},
            {"role": "user", "content": "Again."},
        ],
    });
    assert_eq!(provider.requests(), [expected]);
    assert_eq!(provider.last_header("authorization").unwrap(), format!("Bearer {KEY}"));
}

#[test]
fn what_a_server_refuses_is_reworded_and_stays_so() {
    let refusals =
        ["unknown field: stream_options", "'max_tokens' is not supported: use 'max_completion_tokens'"];
    let (provider, gateway) = served(Wire::OpenAi, refusals.map(|words| raw(400, "", words)).into());
    ask(&gateway).and(ask(&gateway)).unwrap();
    let parts = ["stream_options", "max_tokens", "max_completion_tokens"];
    let sent =
        Vec::from_iter(provider.requests().iter().map(|body| parts.map(|part| body.get(part).is_some())));
    assert_eq!(sent, [[true, true, false], [false, true, false], [false, false, true], [false, false, true]]);
}

#[test]
fn retries_are_bounded_and_only_for_what_may_pass() {
    let overloaded = "event: error\ndata: {\"error\": {\"type\": \"overloaded_error\"}}\n\n";
    let spoke = "data: {\"choices\": [{\"delta\": {\"content\": \"Hi\"}}]}\n\n";
    for (script, requests, is_answered) in [
        (vec![Reply::Status(429), Reply::Status(529)], 3, true),
        (vec![Reply::Status(500); 3], 3, false),
        (vec![Reply::Raw(String::new())], 2, true),
        (vec![raw(200, "", overloaded)], 2, true),
        (vec![raw(200, "", &format!("{spoke}{overloaded}"))], 1, false),
        (vec![raw(200, "", spoke)], 1, false),
        (vec![raw(429, "Retry-After: 60\r\n", "")], 1, false),
        (vec![raw(307, "Location: /elsewhere\r\n", "")], 1, false),
        (vec![Reply::Status(400)], 1, false),
        (vec![Reply::Status(401)], 1, false),
    ] {
        let (provider, gateway) = served(Wire::OpenAi, script.clone());
        assert_eq!((ask(&gateway).is_ok(), provider.requests().len()), (is_answered, requests), "{script:?}");
    }
}

#[test]
fn an_error_repeats_neither_the_key_nor_the_path() {
    let body = json!({"error": {"message": format!("{KEY} is wrong for /a-token-in-the-path\u{1b}")}});
    let (_provider, gateway) = served(Wire::OpenAi, vec![raw(401, "", &body.to_string())]);
    let message = ask(&gateway).unwrap_err().to_string();
    assert!(message.starts_with("127.0.0.1 answered with status 401: … is wrong for /…"), "{message}");
    assert!(!message.contains('\u{1b}'));
}

#[test]
fn a_halt_in_the_middle_hangs_up_and_keeps_what_is_known_of_the_usage() {
    for wire in WIRES {
        let ((provider, gateway), is_halted) = (served(wire, vec![Reply::Hang]), AtomicBool::new(false));
        let on_text = &mut |text: &str| is_halted.store(HANGING_TEXT.ends_with(text), Ordering::SeqCst);
        let (answer, usage) =
            gateway.complete(&testkit::permit(), &prompt(), on_text, &|| is_halted.load(Ordering::SeqCst));
        assert_eq!(answer, Err(ProviderError::Stopped));
        assert_eq!(usage.unwrap().input_tokens, if wire == Wire::Anthropic { INPUT_TOKENS } else { 0 });
        provider.wait_for_hangup();
    }
}

#[test]
fn after_a_halt_nothing_more_is_sent() {
    for sent in [0, 1] {
        let (provider, gateway) = served(Wire::OpenAi, vec![raw(429, "Retry-After: 20\r\n", "")]);
        let outcome = gateway
            .complete(&testkit::permit(), &prompt(), &mut |_| {}, &|| provider.requests().len() == sent);
        assert_eq!((outcome, provider.requests().len()), ((Err(ProviderError::Stopped), None), sent));
    }
}

#[test]
fn a_gateway_is_refused_before_any_request() {
    let refusal = |url: &str, host, key| {
        open(&settings(ProviderKind::Server { wire: Wire::OpenAi, url: url.into() }), host, key).err()
    };
    let entry = "a.test:8".into();
    assert_eq!(refusal("https://a.test:8/", "a.test", None), Some(ProviderError::NotAllowed { entry }));
    let host = "a.test".into();
    assert_eq!(refusal("http://a.test/", "a.test", Some(KEY)), Some(ProviderError::Unencrypted { host }));
    assert_eq!(refusal("http://a.test/", "a.test", Some(" \n")), None);
    assert_eq!(refusal("https://a.test/", "a.test", Some("a\nb")), Some(ProviderError::BadKey));
    let host = "api.openai.com";
    assert_eq!(
        refusal("https://api.openai.com/v1", host, None),
        Some(ProviderError::NoKey { host: host.into() })
    );
    let absent = open(&settings(ProviderKind::Agent(Agent::Codex)), "a.test", None).err();
    assert_eq!(absent, Some(ProviderError::NotInstalled(Agent::Codex)));
}

#[cfg(unix)]
#[test]
fn an_agent_that_fails_is_quoted_without_its_key() {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("claude");
    jarvis_sys::fs::replace_derived(&program, "#!/bin/sh\necho \"$SOME_KEY is no login\" >&2; exit 3\n")
        .unwrap();
    jarvis_sys::fs::set_executable(&program, true).unwrap();
    let variables = [("PATH", folder.path().to_str().unwrap()), ("SOME_KEY", KEY)];
    let variables = &variables.map(|(name, value)| (name.into(), value.into())).into();
    let surroundings =
        Surroundings { home: folder.path(), variables, allowed: &AllowedHosts::default(), key: None };
    let gateway = Gateway::new(&settings(ProviderKind::Agent(Agent::Claude)), surroundings).unwrap();
    assert_eq!(
        ask(&gateway).unwrap_err().to_string(),
        "Claude Code gave no answer: exit status: 3 … is no login"
    );
}
