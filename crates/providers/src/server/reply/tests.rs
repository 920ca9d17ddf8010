use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;
use crate::Call;

/// The answer, the text that was passed on, and the usage.
type Outcome = (Result<Answer, Fault>, String, Option<Usage>);

fn read<'a>(wire: Wire, chunks: impl IntoIterator<Item = &'a [u8]>) -> Outcome {
    let (mut reply, mut said) = (Reply::new(wire), String::new());
    let mut on_text = |text: &str| said += text;
    chunks.into_iter().for_each(|chunk| reply.feed(chunk, &mut on_text));
    (reply.finish(&mut on_text), said, reply.usage())
}

fn whole(wire: Wire, body: &str) -> Outcome {
    read(wire, [body.as_bytes()])
}

fn sse(events: &[Value]) -> String {
    events.iter().map(|event| format!(": ping\r\ndata: {event}\r\n\r\n")).collect()
}

fn call(id: &str, name: &str, input: Value) -> Call {
    Call { id: id.into(), name: name.into(), input }
}

fn anthropic_stream(reason: &str) -> String {
    let usage = json!({"input_tokens": 7, "cache_read_input_tokens": 5, "cache_creation_input_tokens": 3});
    let start = |index, block| json!({"type": "content_block_start", "index": index, "content_block": block});
    let delta = |index, delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
    sse(&[
        json!({"type": "message_start", "message": {"model": "m", "usage": usage}}),
        json!({"type": "ping"}),
        delta(0, json!({"type": "thinking_delta", "thinking": "hidden"})),
        delta(1, json!({"type": "text_delta", "text": "Grüße 🙂"})),
        start(2, json!({"type": "tool_use", "id": "a", "name": "find", "input": {}})),
        delta(2, json!({"type": "input_json_delta", "partial_json": "{\"q\":"})),
        delta(2, json!({"type": "input_json_delta", "partial_json": "\"é\"}"})),
        start(3, json!({"type": "tool_use", "id": "b", "name": "status", "input": {}})),
        json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 9}}),
        json!({"type": "message_stop"}),
    ])
}

fn openai_stream(pieces: &[Value], reason: &str) -> String {
    let mut events =
        vec![json!({"model": "m", "choices": [{"delta": {"content": "Grüße 🙂"}, "finish_reason": ""}]})];
    events.extend(pieces.iter().map(|piece| json!({"choices": [{"delta": {"tool_calls": [piece]}}]})));
    events.push(json!({"choices": [{"delta": {}, "finish_reason": reason}]}));
    let details = json!({"cached_tokens": 5, "cache_write_tokens": 3});
    events.push(
        json!({"usage": {"prompt_tokens": 15, "completion_tokens": 9, "prompt_tokens_details": details}}),
    );
    sse(&events) + "data: [DONE]"
}

fn piece(index: Option<u64>, id: Option<&str>, name: Option<&str>, arguments: impl Into<Value>) -> Value {
    json!({"index": index, "id": id, "function": {"name": name, "arguments": arguments.into()}})
}

/// Returns one answer in each form that it can take.
fn samples(is_cut: bool) -> Vec<(Wire, String)> {
    let (stop, finish) = if is_cut { ("max_tokens", "length") } else { ("tool_use", "tool_calls") };
    let pieces = [
        piece(Some(0), Some("a"), Some("find"), "{\"q\":"),
        piece(Some(0), None, None, "\"é\"}"),
        piece(Some(1), Some("b"), Some("status"), ""),
    ];
    let message = json!({"type": "message", "model": "m", "stop_reason": stop, "content": [
        {"type": "text", "text": "Grüße 🙂"},
        {"type": "tool_use", "id": "a", "name": "find", "input": {"q": "é"}},
        {"type": "tool_use", "id": "b", "name": "status", "input": {}},
    ], "usage": {"input_tokens": 7, "output_tokens": 9, "cache_read_input_tokens": 5, "cache_creation_input_tokens": 3}});
    let calls = [
        piece(None, Some("a"), Some("find"), json!({"q": "é"})),
        piece(None, Some("b"), Some("status"), "{}"),
    ];
    let completion = json!({
        "model": "m",
        "choices": [{"message": {"content": "Grüße 🙂", "tool_calls": calls}, "finish_reason": finish}],
        "usage": {"prompt_tokens": 15, "completion_tokens": 9,
                  "prompt_tokens_details": {"cached_tokens": 5, "cache_write_tokens": 3}},
    });
    vec![
        (Wire::Anthropic, anthropic_stream(stop)),
        (Wire::Anthropic, format!("\u{feff}\n{message:#}")),
        (Wire::OpenAi, openai_stream(&pieces, finish)),
        (Wire::OpenAi, openai_stream(&pieces, finish).replace("\r\n\r\n", "\n")),
        (Wire::OpenAi, completion.to_string()),
    ]
}

#[test]
fn every_form_gives_the_same_answer_and_a_cut_drops_the_last_call() {
    let usage = Usage {
        model: "m".into(),
        input_tokens: 7,
        output_tokens: 9,
        cache_read_tokens: 5,
        cache_write_tokens: 3,
        cost_microdollars: None,
    };
    for is_cut in [false, true] {
        let mut calls = vec![call("a", "find", json!({"q": "é"})), call("b", "status", json!({}))];
        calls.truncate(if is_cut { 1 } else { 2 });
        let answer = Answer { text: "Grüße 🙂".into(), calls, is_cut };
        for (wire, body) in samples(is_cut) {
            assert_eq!(
                whole(wire, &body),
                (Ok(answer.clone()), answer.text.clone(), Some(usage.clone())),
                "{body}"
            );
        }
    }
}

#[test]
fn calls_are_told_apart_however_a_server_marks_their_pieces() {
    let (f, a, b) = (Some("f"), Some("a"), Some("b"));
    let (zero, one) = (Some(0), Some(1));
    for pieces in [
        [piece(None, None, f, "{\"n\""), piece(None, None, None, ":1}"), piece(None, None, f, "{\"n\":2}")],
        [piece(zero, a, f, "{\"n\""), piece(zero, None, None, ":1}"), piece(zero, b, f, "{\"n\":2}")],
        [piece(zero, a, f, "{\"n\""), piece(zero, Some("x"), None, ":1}"), piece(one, b, f, "{\"n\":2}")],
        [piece(zero, a, f, "{\"n\""), piece(zero, a, f, ":1}"), piece(one, b, f, json!({"n": 2}))],
        [piece(zero, a, f, "{\"n\""), piece(one, b, f, "{\"n\":2}"), piece(zero, None, None, ":1}")],
        [piece(None, a, f, "{\"n\""), piece(None, b, f, "{\"n\":2}"), piece(None, a, None, ":1}")],
    ] {
        let calls = whole(Wire::OpenAi, &openai_stream(&pieces, "stop")).0.unwrap().calls;
        let found: Value = calls.iter().map(|call| json!([call.name, call.input])).collect();
        assert_eq!(found, json!([["f", {"n": 1}], ["f", {"n": 2}]]), "{pieces:?}");
    }
}

#[test]
fn arguments_that_are_not_json_arrive_as_their_text() {
    let body = openai_stream(&[piece(Some(0), Some("a"), Some("f"), "{n: 1")], "tool_calls");
    assert_eq!(whole(Wire::OpenAi, &body).0.unwrap().calls, [call("a", "f", json!("{n: 1"))]);
}

#[test]
fn a_reply_that_is_no_answer_says_why() {
    let reported = |message: &str, may_pass| Fault::Reported { message: message.into(), may_pass };
    let many: Vec<_> = (0..65).map(|index| piece(Some(index), None, Some("f"), "{}")).collect();
    for (body, fault) in [
        ("", Fault::Broken),
        ("<html>Welcome</html>", Fault::Malformed),
        ("data: {oops}\n\n", Fault::Malformed),
        (&anthropic_stream("end_turn"), Fault::Malformed),
        (&openai_stream(&many, "stop"), Fault::TooManyCalls),
        (r#"{"error": "no such model"}"#, reported("no such model", false)),
        (r#"error: {"code": 500, "message": "full"}"#, reported("full", true)),
        ("event: error\ndata: gone\n\n", reported("gone", false)),
        (r#"data: {"error": {"type": "overloaded_error", "message": "busy"}}"#, reported("busy", true)),
    ] {
        assert_eq!(whole(Wire::OpenAi, body).0, Err(fault), "{body}");
    }
}

#[test]
fn a_stream_that_breaks_anywhere_gives_the_whole_answer_or_none() {
    for (wire, body) in samples(false) {
        let complete = whole(wire, &body).0;
        for end in 0..body.len() {
            let (answer, ..) = read(wire, [&body.as_bytes()[..end]]);
            assert!(answer.is_err() || answer == complete, "{end} bytes of {body}");
        }
    }
}

fn any_json() -> impl Strategy<Value = Value> {
    let words = "type|message|message_start|message_delta|content_block_start|content_block_delta|content_block|\
                 tool_use|delta|choices|tool_calls|function|name|arguments|index|usage|prompt_tokens|content|text";
    let leaf =
        prop_oneof![words.prop_map(Value::from), any::<u64>().prop_map(Value::from), Just(Value::Null)];
    leaf.prop_recursive(6, 64, 5, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::vec((words, inner), 0..6).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_chunking_gives_the_same_outcome_even_of_damaged_bytes(
        (wire, body) in prop::sample::select(samples(false)),
        damage in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 0..3),
        sizes in prop::collection::vec(1..40_usize, 1..20),
    ) {
        let mut bytes = body.into_bytes();
        for (place, byte) in damage {
            *place.get_mut(&mut bytes) = byte;
        }
        let mut rest = bytes.as_slice();
        let chunks = sizes.iter().cycle().map_while(|&size| {
            rest.split_off(..size.min(rest.len())).filter(|chunk| !chunk.is_empty())
        });
        prop_assert_eq!(read(wire, chunks), read(wire, [bytes.as_slice()]));
    }

    #[test]
    fn whatever_comes_an_answers_text_is_what_was_passed_on(
        events in prop::collection::vec(any_json(), 0..6),
        noise in any::<Vec<u8>>(),
    ) {
        let strange = sse(&events);
        for (wire, body) in samples(false) {
            for chunks in [[strange.as_bytes(), body.as_bytes()], [&noise, strange.as_bytes()]] {
                let (answer, said, _) = read(wire, chunks);
                prop_assert!(answer.ok().is_none_or(|answer| answer.text == said));
            }
        }
    }
}
