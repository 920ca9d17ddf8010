//! An answer while it is being put together.

use serde_json::Value;

use crate::{Answer, Call, MAX_CALLS, Usage};

/// The reasons for which a reply ends before the model meant it to, in either format.
const CUTS: [&str; 7] = [
    "max_tokens",
    "model_context_window_exceeded",
    "refusal",
    "pause_turn",
    "length",
    "model_length",
    "content_filter",
];

#[derive(Default)]
pub struct Draft {
    pub text: String,
    pub calls: Vec<DraftCall>,
    pub stop_reason: Option<String>,
    /// Whether the server has said that nothing more comes.
    pub is_closed: bool,
    /// Present from the first event that is in the expected format.
    pub usage: Option<Usage>,
}

#[derive(Default)]
pub struct DraftCall {
    pub index: Option<u64>,
    pub id: String,
    pub name: String,
    pub arguments: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    Reported { message: String, may_pass: bool },
    Broken,
    Malformed,
    TooManyCalls,
}

impl Draft {
    /// Notes that the reply is in the expected format, and the model that `part` may name.
    pub fn begin(&mut self, part: &Value) -> &mut Usage {
        let usage = self.usage.get_or_insert_default();
        if let Some(model) = filled(&part["model"]) {
            usage.model = model.into();
        }
        usage
    }

    pub fn add_call(&mut self, call: DraftCall) -> Result<(), Fault> {
        self.calls.push(call);
        if self.calls.len() > MAX_CALLS { Err(Fault::TooManyCalls) } else { Ok(()) }
    }

    pub fn answer(&self) -> Result<Answer, Fault> {
        if self.usage.is_none() {
            return Err(Fault::Malformed);
        } else if !self.is_closed && self.stop_reason.is_none() {
            return Err(Fault::Broken);
        }
        let is_cut = self.stop_reason.as_deref().is_some_and(|reason| CUTS.contains(&reason));
        let call = |call: &DraftCall| Call {
            id: call.id.clone(),
            name: call.name.clone(),
            input: Call::parse_input(&call.arguments),
        };
        // The last call may look whole and not be: some servers close its brackets for it.
        let whole = self.calls.len().saturating_sub(is_cut.into());
        let kept = self.calls[..whole].iter().filter(|call| !is_cut || call.is_whole());
        Ok(Answer { text: self.text.clone(), calls: kept.map(call).collect(), is_cut })
    }
}

impl DraftCall {
    pub fn is_whole(&self) -> bool {
        serde_json::from_str::<Value>(&self.arguments).is_ok()
    }
}

impl Fault {
    pub fn reported(event: &Value) -> Self {
        let error = event.get("error").unwrap_or(event);
        let kind = text(&error["type"]);
        let may_pass = matches!(kind, "overloaded_error" | "api_error" | "rate_limit_error" | "server_error")
            || matches!(error["code"].as_u64(), Some(429 | 500..600));
        Self::Reported { message: error_message(event), may_pass }
    }
}

/// Returns the words of an error, from wherever this server puts them.
pub fn error_message(body: &Value) -> String {
    let body = body.get(0).unwrap_or(body);
    let places = [&body["error"]["message"], &body["error"], &body["message"], &body["detail"], body];
    places.into_iter().find_map(filled).map_or_else(|| body.to_string(), String::from)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Returns a string, unless it is empty, which some servers send in place of null.
pub fn filled(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
