//! The Anthropic Messages format.

use serde_json::{Value, json};

use super::draft::{Draft, DraftCall, Fault, filled, items, text};
use crate::{Call, CallResult, Message, Prompt, Tool};

pub const VERSION: (&str, &str) = ("anthropic-version", "2023-06-01");

pub fn request(prompt: &Prompt) -> Value {
    // The format refuses an empty message, and some servers refuse two of one role in a row.
    let mut turns: Vec<(&str, Vec<Value>)> = Vec::new();
    for (role, blocks) in prompt.messages.iter().map(turn).filter(|(_, blocks)| !blocks.is_empty()) {
        match turns.last_mut() {
            Some((last, earlier)) if *last == role => earlier.extend(blocks),
            _ => turns.push((role, blocks)),
        }
    }
    let messages: Value =
        turns.iter().map(|(role, blocks)| json!({"role": role, "content": blocks})).collect();
    let mut body = json!({"max_tokens": prompt.max_tokens, "stream": true, "messages": messages});
    if !prompt.system.trim().is_empty() {
        body["system"] = prompt.system.as_str().into();
    }
    if !prompt.tools.is_empty() {
        let tool = |tool: &Tool| json!({"name": tool.name, "description": tool.description, "input_schema": tool.schema});
        body["tools"] = prompt.tools.iter().map(tool).collect();
    }
    body
}

fn turn(message: &Message) -> (&'static str, Vec<Value>) {
    let words = |text: &str| (!text.trim().is_empty()).then(|| json!({"type": "text", "text": text}));
    let call = |call: &Call| json!({"type": "tool_use", "id": call.id, "name": call.name, "input": call.input_object()});
    let result = |CallResult { id, text, is_error }: &CallResult| json!({"type": "tool_result", "tool_use_id": id, "content": text, "is_error": is_error});
    match message {
        Message::User(text) => ("user", words(text).into_iter().collect()),
        Message::Model { text, calls } => {
            ("assistant", words(text).into_iter().chain(calls.iter().map(call)).collect())
        }
        Message::Results(results) => ("user", results.iter().map(result).collect()),
    }
}

/// Takes in one event, or a whole message. Kinds that it does not know are passed over, as the format asks.
pub fn read(draft: &mut Draft, event: &Value) -> Result<(), Fault> {
    let index = event["index"].as_u64();
    match text(&event["type"]) {
        "message" => {
            read_message(draft, event)?;
            draft.stop_reason = filled(&event["stop_reason"]).map(String::from);
            draft.is_closed = true;
        }
        "message_start" => read_message(draft, &event["message"])?,
        "content_block_start" => read_block(draft, &event["content_block"], index)?,
        "content_block_delta" => {
            let delta = &event["delta"];
            draft.text += text(&delta["text"]);
            let call = draft.calls.iter_mut().rfind(|call| index.is_none() || call.index == index);
            if let Some(call) = call {
                call.arguments += text(&delta["partial_json"]);
            }
        }
        "message_delta" => {
            read_usage(draft, event);
            draft.stop_reason =
                filled(&event["delta"]["stop_reason"]).map(String::from).or(draft.stop_reason.take());
        }
        "message_stop" => draft.is_closed = true,
        _ => {}
    }
    Ok(())
}

fn read_message(draft: &mut Draft, message: &Value) -> Result<(), Fault> {
    read_usage(draft, message);
    items(&message["content"]).iter().try_for_each(|block| read_block(draft, block, None))
}

fn read_block(draft: &mut Draft, block: &Value, index: Option<u64>) -> Result<(), Fault> {
    draft.begin(block);
    match text(&block["type"]) {
        "text" => draft.text += text(&block["text"]),
        "tool_use" => {
            // In a stream the block starts with an empty input, and the real one follows in pieces.
            let arguments = match &block["input"] {
                Value::Null => String::new(),
                Value::Object(fields) if fields.is_empty() => String::new(),
                Value::String(raw) => raw.clone(),
                input => input.to_string(),
            };
            let (id, name) = (text(&block["id"]).into(), text(&block["name"]).into());
            draft.add_call(DraftCall { index, id, name, arguments })?;
        }
        _ => {}
    }
    Ok(())
}

/// Each count is a total so far, and one that is left out still stands.
fn read_usage(draft: &mut Draft, part: &Value) {
    let usage = draft.begin(part);
    for (name, count) in [
        ("input_tokens", &mut usage.input_tokens),
        ("output_tokens", &mut usage.output_tokens),
        ("cache_read_input_tokens", &mut usage.cache_read_tokens),
        ("cache_creation_input_tokens", &mut usage.cache_write_tokens),
    ] {
        *count = part["usage"][name].as_u64().filter(|told| *told > 0).unwrap_or(*count);
    }
}
