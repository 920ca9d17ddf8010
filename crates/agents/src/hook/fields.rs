//! Reading the few fields that matter from a payload that may be huge.

use std::collections::BTreeMap;

use jarvis_model::{Rewrite, ToolCall};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::{Event, PayloadError};

/// A JSON object whose values stay unparsed until asked for, so a field that Jarvis ignores cannot fail.
#[derive(Default)]
pub struct Fields<'a>(BTreeMap<String, &'a RawValue>);

/// Returns the call for a tool that the agent's module knows, and `None` for any other.
pub type ReadCall = fn(tool: &str, input: &Fields) -> Result<Option<ToolCall>, PayloadError>;

impl<'a> Fields<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, PayloadError> {
        Ok(Self(serde_json::from_slice(bytes)?))
    }

    /// Returns a field as the JSON that the agent wrote.
    pub fn raw(&self, name: &str) -> Option<&'a str> {
        self.0.get(name).map(|value| value.get()).filter(|json| *json != "null")
    }

    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_str(self.raw(name)?).ok()
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.get(name)
    }

    /// Returns a text field unless it is empty.
    pub fn filled(&self, name: &str) -> Option<String> {
        self.text(name).filter(|text| !text.is_empty())
    }

    pub fn required(&self, name: &'static str) -> Result<String, PayloadError> {
        self.text(name).ok_or(PayloadError::Missing(name))
    }

    /// Returns a field's own fields, of which anything but an object has none.
    pub fn object(&self, name: &str) -> Self {
        self.raw(name).and_then(|json| Self::parse(json.as_bytes()).ok()).unwrap_or_default()
    }

    /// Returns the call of a file tool whose input this is.
    pub fn write(&self, path: &'static str) -> Result<ToolCall, PayloadError> {
        let replacement = |edit: &Fields| Some((edit.text("old_string")?, edit.text("new_string")?));
        let several = || {
            let edits: Vec<&RawValue> = serde_json::from_str(self.raw("edits")?).ok()?;
            edits.iter().map(|edit| replacement(&Fields::parse(edit.get().as_bytes()).ok()?)).collect()
        };
        let replacements = || replacement(self).map(|only| vec![only]).or_else(several);
        let other = || Rewrite::Other(serde_json::to_string(&self.0).unwrap_or_default());
        let rewrite =
            self.text("content").map(Rewrite::Whole).or_else(|| replacements().map(Rewrite::Replace));
        Ok(ToolCall::Write { path: self.required(path)?, rewrite: rewrite.unwrap_or_else(other) })
    }

    pub fn delegate(&self, role: &str, prompt: &str) -> ToolCall {
        ToolCall::Delegate { role: self.filled(role), prompt: self.text(prompt).unwrap_or_default() }
    }

    /// Returns the event before a tool call. A known tool whose input makes no sense cannot be judged.
    pub fn before_tool(&self, read: ReadCall) -> Result<Event, PayloadError> {
        let tool = self.required("tool_name")?;
        let call = match read(&tool, &self.object("tool_input"))? {
            Some(call) => call,
            None => {
                let input = self.raw("tool_input").map(serde_json::from_str).transpose()?;
                ToolCall::Other { name: tool.clone(), input: input.unwrap_or_default() }
            }
        };
        Ok(Event::BeforeTool { tool, call })
    }

    /// Returns the event after a tool call, when nothing is left to judge.
    pub fn after_tool(&self, read: ReadCall, failed: bool) -> Result<Event, PayloadError> {
        let tool = self.required("tool_name")?;
        let call = read(&tool, &self.object("tool_input")).ok().flatten().unwrap_or_else(|| {
            ToolCall::Other { name: tool.clone(), input: self.get("tool_input").unwrap_or_default() }
        });
        Ok(Event::AfterTool { tool, call, failed })
    }
}
