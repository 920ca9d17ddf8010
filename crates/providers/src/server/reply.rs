//! A reply's bytes → an answer, whether they are a stream of events or, though one was asked for, plain JSON.

use jarvis_model::provider::Wire;
use serde_json::{Deserializer, Value};

use super::draft::{Draft, Fault};
use super::events::{Event, Events};
use super::{anthropic, openai};
use crate::{Answer, Usage};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub struct Reply {
    wire: Wire,
    form: Form,
    draft: Draft,
    fault: Option<Fault>,
}

enum Form {
    /// Nothing but space has come.
    Unknown,
    Plain(Vec<u8>),
    Streamed(Events),
}

impl Reply {
    pub fn new(wire: Wire) -> Self {
        Self { wire, form: Form::Unknown, draft: Draft::default(), fault: None }
    }

    pub fn feed(&mut self, bytes: &[u8], on_text: &mut dyn FnMut(&str)) {
        match &mut self.form {
            Form::Unknown => {
                let is_content = |byte: &u8| !byte.is_ascii_whitespace() && !BYTE_ORDER_MARK.contains(byte);
                if let Some(start) = bytes.iter().position(is_content) {
                    let is_plain = bytes[start] == b'{';
                    self.form =
                        if is_plain { Form::Plain(Vec::new()) } else { Form::Streamed(Events::default()) };
                    self.feed(&bytes[start..], on_text);
                }
            }
            Form::Plain(all) => all.extend(bytes),
            Form::Streamed(events) => events.feed(bytes).iter().for_each(|event| self.take(event, on_text)),
        }
    }

    /// Returns whether further bytes would change nothing.
    pub fn is_over(&self) -> bool {
        self.draft.is_closed || self.fault.is_some()
    }

    pub fn has_spoken(&self) -> bool {
        !self.draft.text.is_empty()
    }

    pub fn usage(&self) -> Option<Usage> {
        self.draft.usage.clone()
    }

    pub fn finish(&mut self, on_text: &mut dyn FnMut(&str)) -> Result<Answer, Fault> {
        let last = match &mut self.form {
            Form::Unknown => return Err(Fault::Broken),
            Form::Plain(all) => Some(Event { is_error: false, data: String::from_utf8_lossy(all).into() }),
            Form::Streamed(events) => events.finish(),
        };
        last.iter().for_each(|event| self.take(event, on_text));
        self.fault.clone().map_or_else(|| self.draft.answer(), Err)
    }

    fn take(&mut self, event: &Event, on_text: &mut dyn FnMut(&str)) {
        if self.is_over() {
            return;
        }
        let spoken = self.draft.text.len();
        self.fault = self.read(event).err();
        if self.draft.text.len() > spoken {
            on_text(&self.draft.text[spoken..]);
        }
    }

    fn read(&mut self, event: &Event) -> Result<(), Fault> {
        let data = event.data.trim();
        if event.is_error {
            return Err(Fault::reported(&serde_json::from_str(data).unwrap_or_else(|_| data.into())));
        }
        let (data, is_last) = data.strip_suffix("[DONE]").map_or((data, false), |rest| (rest, true));
        // Anything else keeps the connection alive. There are several values if the server sends no empty lines.
        if data.starts_with('{') {
            for value in Deserializer::from_str(data).into_iter::<Value>() {
                // To pass over a damaged event would drop a piece from the middle of a call's arguments.
                let value =
                    value.map_err(|error| if error.is_eof() { Fault::Broken } else { Fault::Malformed })?;
                if !value["error"].is_null() || value["object"] == "error" {
                    return Err(Fault::reported(&value));
                }
                match self.wire {
                    Wire::Anthropic => anthropic::read(&mut self.draft, &value)?,
                    Wire::OpenAi => openai::read(&mut self.draft, &value)?,
                }
            }
        }
        self.draft.is_closed |= is_last;
        Ok(())
    }
}

#[cfg(test)]
mod tests;
