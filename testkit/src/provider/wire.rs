//! One reply as the events of each format.

use serde_json::{Value, json};

use super::{INPUT_TOKENS, OUTPUT_TOKENS};

pub struct Turn<'a> {
    pub model: &'a str,
    /// The request's number, which makes the IDs of its calls unique.
    pub number: usize,
    pub text: &'a str,
    pub calls: &'a [(String, Value)],
    /// Whether anything follows the text.
    pub ends: bool,
}

pub fn anthropic(turn: &Turn) -> Vec<String> {
    let usage = json!({"input_tokens": INPUT_TOKENS, "output_tokens": 1});
    let start = |index, block| json!({"type": "content_block_start", "index": index, "content_block": block});
    let delta = |index, delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
    let stop = |index| json!({"type": "content_block_stop", "index": index});
    let mut events = vec![
        json!({"type": "message_start", "message": {"model": turn.model, "content": [], "usage": usage}}),
        start(0, json!({"type": "text", "text": ""})),
    ];
    events.extend(
        turn.text.split_inclusive(' ').map(|word| delta(0, json!({"type": "text_delta", "text": word}))),
    );
    if turn.ends {
        events.push(stop(0));
        for (index, (name, input)) in (1..).zip(turn.calls) {
            let id = format!("toolu_{}_{index}", turn.number);
            events.push(start(index, json!({"type": "tool_use", "id": id, "name": name, "input": {}})));
            events.extend(
                halves(input)
                    .map(|half| delta(index, json!({"type": "input_json_delta", "partial_json": half}))),
            );
            events.push(stop(index));
        }
        let reason = json!({"stop_reason": if turn.calls.is_empty() { "end_turn" } else { "tool_use" }});
        events.push(
            json!({"type": "message_delta", "delta": reason, "usage": {"output_tokens": OUTPUT_TOKENS}}),
        );
        events.push(json!({"type": "message_stop"}));
    }
    events
        .iter()
        .map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap()))
        .collect()
}

pub fn openai(turn: &Turn) -> Vec<String> {
    let delta = |delta| json!({"model": turn.model, "choices": [{"index": 0, "delta": delta}]});
    let mut events = vec![delta(json!({"role": "assistant", "content": null}))];
    events.extend(turn.text.split_inclusive(' ').map(|word| delta(json!({"content": word}))));
    if turn.ends {
        for (index, (name, input)) in turn.calls.iter().enumerate() {
            let id = format!("call_{}_{index}", turn.number);
            let first = json!({"index": index, "id": id, "type": "function", "function": {"name": name}});
            let rest = halves(input).map(|half| json!({"index": index, "function": {"arguments": half}}));
            events.extend([first].into_iter().chain(rest).map(|call| delta(json!({"tool_calls": [call]}))));
        }
        let reason = if turn.calls.is_empty() { "stop" } else { "tool_calls" };
        events.push(json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}));
        let usage = json!({"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS});
        events.push(json!({"choices": [], "usage": usage}));
    }
    let data = events.iter().map(Value::to_string).chain(turn.ends.then(|| "[DONE]".into()));
    data.map(|data| format!("data: {data}\n\n")).collect()
}

fn halves(input: &Value) -> [String; 2] {
    let text = input.as_str().map_or_else(|| input.to_string(), String::from);
    let (first, second) = text.split_at(text.floor_char_boundary(text.len() / 2));
    [first.into(), second.into()]
}
