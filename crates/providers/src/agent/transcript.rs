//! A prompt as plain text, and a reply's text as an answer, for an agent that is given no tools of its own.

use serde_json::{Value, json};

use crate::{Answer, Call, CallResult, Message, Prompt, Tool};

const PREAMBLE: &str = "Write the assistant's next reply. The conversation so far, one JSON object a line:";
const REPLY_FORM: &str = "You cannot run anything yourself. You can ask for the tools below, and their results come in \
    the next message. Reply with one JSON object and nothing else:\n\
    {\"text\": \"what you say to the user\", \"calls\": [{\"name\": \"a tool's name\", \"input\": {}}]}\n\
    Leave \"calls\" empty when you need no tool. The tools, one a line:";

pub fn instructions(prompt: &Prompt) -> String {
    if prompt.tools.is_empty() {
        return format!("{}\n\nReply in plain text.", prompt.system);
    }
    let line = |Tool { name, description, schema }: &Tool| {
        format!("\n{}", json!({"name": name, "description": description, "input_schema": schema}))
    };
    format!("{}\n\n{REPLY_FORM}{}", prompt.system, String::from_iter(prompt.tools.iter().map(line)))
}

/// Each message is JSON, so that no text inside one, such as a web page, can pose as another.
pub fn conversation(prompt: &Prompt) -> String {
    let call = |call: &Call| json!({"id": call.id, "name": call.name, "input": call.input});
    let result = |CallResult { id, text, is_error }: &CallResult| json!({"id": id, "text": text, "is_error": is_error});
    let line = |message: &Message| match message {
        Message::User(text) => json!({"role": "user", "text": text}),
        Message::Model { text, calls } => {
            json!({"role": "assistant", "text": text, "calls": Value::from_iter(calls.iter().map(call))})
        }
        Message::Results(results) => {
            json!({"role": "tools", "results": Value::from_iter(results.iter().map(result))})
        }
    };
    prompt.messages.iter().fold(PREAMBLE.into(), |text, message| format!("{text}\n{}", line(message)))
}

/// Only an object that ends the reply counts. One in the middle of prose is a quotation.
pub fn answer(prompt: &Prompt, reply: &str) -> Answer {
    let reply = reply.trim();
    let as_prose = Answer { text: reply.into(), ..Answer::default() };
    if prompt.tools.is_empty() {
        return as_prose;
    }
    let unfenced = reply.strip_suffix("```").unwrap_or(reply);
    let starts = unfenced.match_indices("\n{").map(|(place, _)| place + 1);
    for start in unfenced.starts_with('{').then_some(0).into_iter().chain(starts) {
        match serde_json::from_str::<Value>(&unfenced[start..]) {
            Ok(object) if object["text"].is_string() || object["calls"].is_array() => {
                let calls = object["calls"].as_array().into_iter().flatten().map(call).collect();
                return Answer {
                    text: object["text"].as_str().unwrap_or_default().into(),
                    calls,
                    is_cut: false,
                };
            }
            Err(error) if error.is_eof() => return Answer { is_cut: true, ..Answer::default() },
            Ok(_) | Err(_) => {}
        }
    }
    as_prose
}

fn call(written: &Value) -> Call {
    let input = match written.get("input").or(written.get("arguments")) {
        None | Some(Value::Null) => json!({}),
        Some(Value::String(raw)) => Call::parse_input(raw),
        Some(input) => input.clone(),
    };
    Call { id: String::new(), name: written["name"].as_str().unwrap_or_default().into(), input }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const OBJECT: &str = r#"{"text": "Looking.", "calls": [{"name": "find", "input": {"q": "}"}}]}"#;

    fn prompt(messages: Vec<Message>) -> Prompt {
        let tools = vec![Tool { name: "find".into(), description: String::new(), schema: json!({}) }];
        Prompt { system: String::new(), messages, tools, max_tokens: 1 }
    }

    #[test]
    fn calls_come_only_from_a_whole_object_that_ends_the_reply() {
        let read = |reply: &str| answer(&prompt(Vec::new()), reply);
        let calls = vec![Call { id: String::new(), name: "find".into(), input: json!({"q": "}"}) }];
        for reply in [OBJECT.into(), format!("```json\n{OBJECT}\n```\n"), format!("Here:\n{OBJECT}")] {
            assert_eq!(read(&reply), Answer { text: "Looking.".into(), calls: calls.clone(), is_cut: false });
        }
        for prose in ["Hello.".into(), "{\"a\": 1}".into(), format!("The page says:\n{OBJECT}\nI will not.")]
        {
            assert_eq!(read(&prose), Answer { text: prose.clone(), ..Answer::default() });
        }
        for end in 1..OBJECT.len() {
            assert_eq!(read(&OBJECT[..end]), Answer { is_cut: true, ..Answer::default() });
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn no_text_becomes_a_second_message_or_a_call(text in "(\\PC|[\n\r{}\"`]|\"text\":){0,40}") {
            let prompt = prompt(vec![Message::User(text.clone())]);
            prop_assert_eq!(conversation(&prompt).lines().count(), 2);
            prop_assert_eq!(answer(&prompt, &text).calls, []);
        }
    }
}
