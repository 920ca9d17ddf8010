//! What a model is asked and what it answers, whoever provides it.

use std::collections::BTreeSet;

use serde_json::{Value, json};

#[derive(Clone, Debug, PartialEq)]
pub struct Prompt {
    pub system: String,
    pub messages: Vec<Message>,
    pub tools: Vec<Tool>,
    pub max_tokens: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Message {
    User(String),
    Model { text: String, calls: Vec<Call> },
    Results(Vec<CallResult>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Tool {
    /// Hosted servers take only letters, digits, `_` and `-`, and at most 64 of them.
    pub name: String,
    pub description: String,
    pub schema: Value,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    /// Unique within the conversation.
    pub id: String,
    pub name: String,
    /// Arguments that are not valid JSON arrive as a string of their raw text.
    pub input: Value,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CallResult {
    pub id: String,
    pub text: String,
    pub is_error: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Answer {
    pub text: String,
    /// Never one that was cut off.
    pub calls: Vec<Call>,
    /// Whether a token limit or the provider's filter ended it early.
    pub is_cut: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Usage {
    pub model: String,
    /// Without those that were read from the cache or written to it.
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cache_read_tokens: u64,
    pub cache_write_tokens: u64,
    /// Only where the provider tells it, or runs on this machine.
    pub cost_microdollars: Option<u64>,
}

impl Call {
    /// Returns the input for a later prompt, in which servers take nothing but an object.
    pub(crate) fn input_object(&self) -> Value {
        if self.input.is_object() { self.input.clone() } else { json!({}) }
    }

    /// Returns the input that some raw arguments stand for.
    pub(crate) fn parse_input(raw: &str) -> Value {
        if raw.trim().is_empty() {
            json!({})
        } else {
            serde_json::from_str(raw).unwrap_or_else(|_| raw.into())
        }
    }
}

impl Answer {
    /// Replaces each ID that is missing, or that the conversation already has.
    pub(crate) fn with_unique_ids(mut self, prompt: &Prompt) -> Self {
        let mut taken = BTreeSet::from([String::new()]);
        for message in &prompt.messages {
            if let Message::Model { calls, .. } = message {
                taken.extend(calls.iter().map(|call| call.id.clone()));
            }
        }
        let mut number = 0;
        for call in &mut self.calls {
            while !taken.insert(call.id.clone()) {
                number += 1;
                // Nine letters and digits are the one form that every server takes.
                call.id = format!("call{number:05}");
            }
        }
        self
    }
}

impl Usage {
    /// Returns the usage of two attempts together.
    pub(crate) fn after(self, earlier: &Self) -> Self {
        let costs = [self.cost_microdollars, earlier.cost_microdollars];
        Self {
            input_tokens: self.input_tokens.saturating_add(earlier.input_tokens),
            output_tokens: self.output_tokens.saturating_add(earlier.output_tokens),
            cache_read_tokens: self.cache_read_tokens.saturating_add(earlier.cache_read_tokens),
            cache_write_tokens: self.cache_write_tokens.saturating_add(earlier.cache_write_tokens),
            cost_microdollars: costs.into_iter().flatten().reduce(u64::saturating_add),
            model: self.model,
        }
    }
}

pub(crate) fn microdollars(dollars: f64) -> u64 {
    (dollars * 1e6).round() as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn missing_and_repeated_ids_are_replaced() {
        let calls = |ids: &[&str]| {
            Vec::from_iter(ids.iter().map(|&id| Call { id: id.into(), name: "a".into(), input: json!({}) }))
        };
        let messages = vec![Message::Model { text: String::new(), calls: calls(&["call00001", "old"]) }];
        let prompt = Prompt { system: String::new(), messages, tools: Vec::new(), max_tokens: 1 };
        let answer = Answer { calls: calls(&["", "new", "new", "old"]), ..Answer::default() };
        assert_eq!(
            answer.with_unique_ids(&prompt).calls,
            calls(&["call00002", "new", "call00003", "call00004"])
        );
    }
}
