//! The OpenAI Chat Completions format, as the many servers that copy it speak it.

use serde_json::{Value, json};

use super::draft::{Draft, DraftCall, Fault, filled, items, text};
use crate::prompt::microdollars;
use crate::{Call, CallResult, Message, Prompt, Tool};

const OLD_LIMIT: &str = "max_tokens";
const NEW_LIMIT: &str = "max_completion_tokens";
const USAGE_OPTION: &str = "stream_options";

/// The parts of a request on which servers disagree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dialect {
    limit: &'static str,
    asks_for_usage: bool,
}

impl Dialect {
    /// How many parts there are to correct.
    pub const CHOICES: usize = 2;

    /// OpenAI's reasoning models refuse the old name of the limit, and other servers may ignore the new one.
    pub fn first_guess(is_openai: bool) -> Self {
        Self { limit: if is_openai { NEW_LIMIT } else { OLD_LIMIT }, asks_for_usage: true }
    }

    /// Returns the dialect to try next, if a refusal is about one of these parts.
    pub fn corrected(self, refusal: &str) -> Option<Self> {
        if self.asks_for_usage && refusal.contains(USAGE_OPTION) {
            Some(Self { asks_for_usage: false, ..self })
        } else {
            let limit = if self.limit == OLD_LIMIT { NEW_LIMIT } else { OLD_LIMIT };
            refusal.contains(NEW_LIMIT).then_some(Self { limit, ..self })
        }
    }
}

pub fn request(prompt: &Prompt, dialect: Dialect) -> Value {
    let system =
        (!prompt.system.trim().is_empty()).then(|| json!({"role": "system", "content": prompt.system}));
    let messages: Value = system.into_iter().chain(prompt.messages.iter().flat_map(turns)).collect();
    let mut body = json!({dialect.limit: prompt.max_tokens, "stream": true, "messages": messages});
    if dialect.asks_for_usage {
        body[USAGE_OPTION] = json!({"include_usage": true});
    }
    if !prompt.tools.is_empty() {
        let tool = |Tool { name, description, schema }: &Tool| json!({"type": "function", "function": {"name": name, "description": description, "parameters": schema}});
        body["tools"] = prompt.tools.iter().map(tool).collect();
    }
    body
}

fn turns(message: &Message) -> Vec<Value> {
    let call = |call: &Call| {
        let function = json!({"name": call.name, "arguments": call.input_object().to_string()});
        json!({"id": call.id, "type": "function", "function": function})
    };
    // The format has no flag for a call that failed.
    let result = |CallResult { id, text, is_error }: &CallResult| {
        let mark = if *is_error { "Error: " } else { "" };
        json!({"role": "tool", "tool_call_id": id, "content": format!("{mark}{text}")})
    };
    match message {
        Message::User(text) => vec![json!({"role": "user", "content": text})],
        Message::Model { text, calls } => {
            let mut turn = json!({"role": "assistant", "content": text});
            if !calls.is_empty() {
                turn["tool_calls"] = calls.iter().map(call).collect();
            }
            vec![turn]
        }
        Message::Results(results) => results.iter().map(result).collect(),
    }
}

/// Takes in one chunk, or a whole completion.
pub fn read(draft: &mut Draft, chunk: &Value) -> Result<(), Fault> {
    if chunk["usage"]["prompt_tokens"].is_u64() {
        read_usage(draft, chunk);
    }
    let Some(choice) = chunk["choices"].get(0) else { return Ok(()) };
    draft.begin(chunk);
    let is_whole = !choice["delta"].is_object() && choice["message"].is_object();
    let part = &choice[if is_whole { "message" } else { "delta" }];
    draft.text.extend([text(&part["content"]), text(&part["refusal"])]);
    draft.text.extend(items(&part["content"]).iter().map(|piece| text(&piece["text"])));
    items(&part["tool_calls"]).iter().try_for_each(|piece| read_call(draft, piece))?;
    draft.is_closed |= is_whole;
    match filled(&choice["finish_reason"]) {
        Some("error" | "abort") => return Err(Fault::reported(choice)),
        Some(reason) => draft.stop_reason = Some(reason.into()),
        None => {}
    }
    Ok(())
}

/// Servers leave out the index, give every call the same one, or give every piece a new ID or the name again.
/// So a call begins with a name, unless the call at that index is still open and has that name.
fn read_call(draft: &mut Draft, piece: &Value) -> Result<(), Fault> {
    let (index, id, name) = (piece["index"].as_u64(), text(&piece["id"]), text(&piece["function"]["name"]));
    let arguments = match &piece["function"]["arguments"] {
        Value::Null => String::new(),
        Value::String(raw) => raw.clone(),
        parsed => parsed.to_string(),
    };
    let by_id = draft.calls.iter().rposition(|call| index.is_none() && !id.is_empty() && call.id == id);
    let by_index = || draft.calls.iter().rposition(|call| index.is_none() || call.index == index);
    let goes_on = |call: &&mut DraftCall| {
        let is_same = call.name == name && (id.is_empty() || id == call.id);
        name.is_empty() || call.name.is_empty() || is_same && (arguments.is_empty() || !call.is_whole())
    };
    match by_id.or_else(by_index).and_then(|place| draft.calls.get_mut(place)).filter(goes_on) {
        Some(call) => {
            call.arguments += &arguments;
            for (known, told) in [(&mut call.id, id), (&mut call.name, name)] {
                if known.is_empty() {
                    *known = told.into();
                }
            }
            Ok(())
        }
        None => draft.add_call(DraftCall { index, id: id.into(), name: name.into(), arguments }),
    }
}

fn read_usage(draft: &mut Draft, chunk: &Value) {
    let (told, usage) = (&chunk["usage"], draft.begin(chunk));
    let count = |value: &Value| value.as_u64().unwrap_or(0);
    usage.cache_read_tokens = count(&told["prompt_tokens_details"]["cached_tokens"]);
    usage.cache_write_tokens = count(&told["prompt_tokens_details"]["cache_write_tokens"]);
    let cached = usage.cache_read_tokens.saturating_add(usage.cache_write_tokens);
    usage.input_tokens = count(&told["prompt_tokens"]).saturating_sub(cached);
    usage.output_tokens = count(&told["completion_tokens"]);
    usage.cost_microdollars = told["cost"].as_f64().map(microdollars);
}
