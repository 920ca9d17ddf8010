//! A turn in the format of each model API.

use serde_json::{Value, json};

use super::{Content, Turn};

const OUTPUT_TOKENS: u64 = 20;

/// A content type and a body.
pub type Reply = (&'static str, String);

#[derive(Clone, Copy)]
pub enum Api {
    Anthropic { streamed: bool },
    Responses,
    Gemini { streamed: bool },
}

impl Api {
    /// Returns the API of a request that asks for a reply.
    pub fn of(path: &str, body: &Value) -> Option<Self> {
        match path.rsplit(['/', ':']).next()? {
            "messages" => Some(Self::Anthropic { streamed: body["stream"] == true }),
            "responses" => Some(Self::Responses),
            "generateContent" => Some(Self::Gemini { streamed: false }),
            "streamGenerateContent" => Some(Self::Gemini { streamed: true }),
            _ => None,
        }
    }

    /// Returns the status and the reply for the request with this `number`, from which its ids are made.
    pub fn reply(self, turn: &Turn, number: usize, model: &Value) -> (u16, Reply) {
        if matches!(turn.content, Content::UsageLimit) {
            let kind =
                if matches!(self, Self::Responses) { "usage_limit_reached" } else { "rate_limit_error" };
            return (
                429,
                plain(
                    &json!({"type": "error", "error": {"type": kind, "message": "The usage limit is reached."}}),
                ),
            );
        }
        let reply = match self {
            Self::Anthropic { streamed: false } => plain(&anthropic(turn, number, model)),
            Self::Anthropic { streamed: true } => stream(&anthropic_events(anthropic(turn, number, model))),
            Self::Responses => stream(&responses_events(turn, number)),
            Self::Gemini { streamed: false } => plain(&gemini(turn)),
            Self::Gemini { streamed: true } => stream(&[gemini(turn)]),
        };
        (200, reply)
    }
}

/// Codex may send its tools as an input item instead of in the usual field.
pub fn offers_tools(body: &Value) -> bool {
    let holders = body["input"].as_array().into_iter().flatten().chain([body]);
    holders.filter_map(|holder| holder["tools"].as_array()).any(|tools| !tools.is_empty())
}

pub fn plain(body: &Value) -> Reply {
    ("application/json", body.to_string())
}

fn stream(events: &[Value]) -> Reply {
    let frame = |event: &Value| match event["type"].as_str() {
        Some(name) => format!("event: {name}\ndata: {event}\n\n"),
        None => format!("data: {event}\n\n"),
    };
    ("text/event-stream", events.iter().map(frame).collect())
}

fn anthropic(turn: &Turn, number: usize, model: &Value) -> Value {
    let (block, stop_reason) = match &turn.content {
        Content::UsageLimit => Default::default(),
        Content::Text(text) => (json!({"type": "text", "text": text}), "end_turn"),
        Content::Call { name, input, .. } => (
            json!({"type": "tool_use", "id": format!("toolu_{number}"), "name": name, "input": input}),
            "tool_use",
        ),
    };
    json!({
        "id": format!("msg_{number}"),
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": [block],
        "stop_reason": stop_reason,
        "stop_sequence": null,
        "usage": {"input_tokens": turn.input_tokens, "output_tokens": OUTPUT_TOKENS},
    })
}

fn anthropic_events(mut message: Value) -> [Value; 6] {
    let (mut block, stop_reason) = (message["content"][0].take(), message["stop_reason"].take());
    message["content"] = json!([]);
    let delta = if block["type"] == "text" {
        json!({"type": "text_delta", "text": std::mem::replace(&mut block["text"], json!(""))})
    } else {
        json!({"type": "input_json_delta", "partial_json": std::mem::replace(&mut block["input"], json!({})).to_string()})
    };
    [
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": OUTPUT_TOKENS}}),
        json!({"type": "message_stop"}),
    ]
}

fn responses_events(turn: &Turn, number: usize) -> [Value; 3] {
    let item = match &turn.content {
        Content::UsageLimit => Value::Null,
        Content::Text(text) => json!({
            "type": "message",
            "id": format!("msg_{number}"),
            "role": "assistant",
            "content": [{"type": "output_text", "text": text}],
        }),
        Content::Call { namespace, name, input } => {
            let mut call = match input {
                Value::String(text) => json!({"type": "custom_tool_call", "input": text}),
                arguments => json!({"type": "function_call", "arguments": arguments.to_string()}),
            };
            call["call_id"] = format!("call_{number}").into();
            call["name"] = name.as_str().into();
            if let Some(namespace) = namespace {
                call["namespace"] = namespace.as_str().into();
            }
            call
        }
    };
    let (id, input) = (format!("resp_{number}"), turn.input_tokens);
    let usage =
        json!({"input_tokens": input, "output_tokens": OUTPUT_TOKENS, "total_tokens": input + OUTPUT_TOKENS});
    [
        json!({"type": "response.created", "response": {"id": id}}),
        json!({"type": "response.output_item.done", "output_index": 0, "item": item}),
        json!({"type": "response.completed", "response": {"id": id, "usage": usage}}),
    ]
}

fn gemini(turn: &Turn) -> Value {
    let part = match &turn.content {
        Content::UsageLimit => Value::Null,
        Content::Text(text) => json!({"text": text}),
        Content::Call { name, input, .. } => json!({"functionCall": {"name": name, "args": input}}),
    };
    json!({
        "candidates": [{"index": 0, "finishReason": "STOP", "content": {"role": "model", "parts": [part]}}],
        "usageMetadata": {
            "promptTokenCount": turn.input_tokens,
            "candidatesTokenCount": OUTPUT_TOKENS,
            "totalTokenCount": turn.input_tokens + OUTPUT_TOKENS,
        },
    })
}
