//! Agents' logs, written a line at a time. Times are in minutes before now.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use testkit::Home;

pub struct Log<'a> {
    home: &'a Home,
    pub file: String,
    /// What every line of Claude Code's carries.
    common: Value,
}

pub fn ago(minutes: i64) -> Timestamp {
    Timestamp::now().checked_sub(SignedDuration::from_mins(minutes)).unwrap()
}

pub fn say(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

impl<'a> Log<'a> {
    pub fn at(home: &'a Home, file: &str) -> Self {
        Self { home, file: file.into(), common: json!({}) }
    }

    pub fn claude(home: &'a Home, id: &str, folder: &str) -> Self {
        let common = json!({"sessionId": id, "cwd": home.path(folder)});
        Self { common, ..Self::at(home, &format!(".claude/projects/x/{id}.jsonl")) }
    }

    pub fn subagent(mut self) -> Self {
        self.common["isSidechain"] = true.into();
        Self { file: self.file.replace(".jsonl", "/subagents/agent-1.jsonl"), ..self }
    }

    pub fn line(self, minutes: i64, mut line: Value) -> Self {
        line["timestamp"] = ago(minutes).to_string().into();
        line.as_object_mut().unwrap().extend(self.common.as_object().unwrap().clone());
        jarvis_sys::fs::append(&self.home.path(&self.file), format!("{line}\n").as_bytes()).unwrap();
        self
    }

    pub fn prompt(self, minutes: i64, text: &str) -> Self {
        self.line(minutes, json!({"type": "user", "message": {"content": text}}))
    }

    /// Each reply costs 30 cents.
    pub fn reply(self, minutes: i64, block: Value) -> Self {
        let id = format!("{}{}", self.file, ago(0).as_nanosecond());
        let message = json!({"id": id, "model": "claude-sonnet-4-6", "content": [block], "usage": {"input_tokens": 100_000}});
        self.line(minutes, json!({"type": "assistant", "message": message}))
    }

    pub fn tool(self, minutes: i64, name: &str, input: Value) -> Self {
        self.reply(
            minutes,
            json!({"type": "tool_use", "id": input.to_string(), "name": name, "input": input}),
        )
    }

    pub fn edit(self, minutes: i64, file: &str) -> Self {
        self.attempt(minutes, file, false)
    }

    pub fn attempt(self, minutes: i64, file: &str, fails: bool) -> Self {
        let input = json!({"file_path": file});
        let result = json!({"type": "tool_result", "tool_use_id": input.to_string(), "is_error": fails});
        self.tool(minutes, "Edit", input)
            .line(minutes, json!({"type": "user", "message": {"content": [result]}}))
    }

    pub fn codex(home: &'a Home, id: &str, folder: &str) -> Self {
        let header = json!({"type": "session_meta", "payload": {"id": id, "cwd": home.path(folder)}});
        let log =
            Self::at(home, &format!(".codex/sessions/2026/01/01/rollout-2026-01-01T00-00-00-{id}.jsonl"));
        log.line(30, header)
            .event(30, json!({"type": "task_started"}))
            .event(30, json!({"type": "user_message", "message": id}))
    }

    pub fn event(self, minutes: i64, payload: Value) -> Self {
        self.line(minutes, json!({"type": "event_msg", "payload": payload}))
    }

    pub fn gemini(home: &'a Home, id: &str, folder: &str) -> Self {
        home.write(".gemini/tmp/x/.project_root", home.path(folder).to_str().unwrap());
        let log = Self::at(home, &format!(".gemini/tmp/x/chats/session-2026-01-01T00-00-{id}.jsonl"));
        log.line(0, json!({"sessionId": id, "startTime": ago(0)}))
            .line(0, json!({"type": "user", "content": [{"text": "<session_context>…"}]}))
            .line(0, json!({"type": "user", "content": [{"text": id}]}))
    }
}
