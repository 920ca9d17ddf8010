//! A temporary folder of logs, a fixed clock, and lines as Claude Code writes them.

use std::fmt::Display;
use std::io::Write;
use std::path::{Path, PathBuf};

use jarvis_model::Agent;
use jarvis_transcripts::logs::Root;
use jarvis_transcripts::report::{Query, Report, Row, Surroundings};
use jarvis_transcripts::{Activity, History, Prices};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::{Value, json};

pub const LOG: &str = "claude/projects/-shop/one.jsonl";
/// A million tokens of it cost $1 as input, $10 as output, $0.10 to read, and $1.25 or $2 to write.
pub const MODEL: &str = "plain";
const PRICES: &str = "[models.plain]\ninput = 1\noutput = 10\n";
/// 2026-06-01, at midnight in UTC.
const START: i64 = 1_780_272_000;

pub struct Logs {
    folder: tempfile::TempDir,
    pub now: Timestamp,
    pub since: Option<Timestamp>,
    pub zone: TimeZone,
}

/// Each folder is a project, and `/shop` has an instruction file of 10,000 tokens.
struct Folders;

impl Logs {
    /// Its clock is so far ahead that every file counts as settled.
    pub fn new() -> Self {
        let now = "2200-01-01T00:00Z".parse().unwrap();
        let logs = Self { folder: tempfile::tempdir().unwrap(), now, since: None, zone: TimeZone::UTC };
        logs.write_bytes("prices.toml", PRICES);
        logs
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, lines: &[impl Display]) -> &Self {
        self.write_bytes(name, text(lines))
    }

    pub fn write_bytes(&self, name: &str, bytes: impl AsRef<[u8]>) -> &Self {
        jarvis_sys::fs::replace_derived(&self.path(name), bytes).unwrap();
        self
    }

    pub fn append(&self, name: &str, bytes: impl AsRef<[u8]>) -> &Self {
        let mut file = fs_err::OpenOptions::new().append(true).open(self.path(name)).unwrap();
        file.write_all(bytes.as_ref()).unwrap();
        self
    }

    /// Brings the history up to date, and returns it with the number of bytes that were read.
    pub fn update(&self) -> (History, u64) {
        let root = |agent: Agent| Root { agent, folder: self.path(agent.name()), name: "~".into() };
        let (roots, mut read) = (Agent::ALL.map(root), 0);
        (History::update(Some(&self.path("history")), &roots, self.now, |bytes| read = bytes), read)
    }

    pub fn report(&self) -> Report {
        let (prices, problems) = Prices::load(&self.path("prices.toml"));
        assert_eq!(problems, []);
        let (since, now, zone) = (self.since, self.now, self.zone.clone());
        let query = Query { since, session: None, now, zone, surroundings: &Folders };
        Activity::replay(self.update().0).report(&prices, &query)
    }
}

impl Surroundings for Folders {
    fn project(&self, folder: &str) -> String {
        folder.into()
    }

    fn is_withheld(&self, _: &str) -> bool {
        false
    }

    fn instructions(&self, _: Agent, folder: &Path) -> Vec<(PathBuf, u64)> {
        (folder == Path::new("/shop")).then(|| (folder.join("CLAUDE.md"), 10_000)).into_iter().collect()
    }
}

/// Returns the report on one log of Claude Code.
pub fn report_on(lines: &[impl Display]) -> Report {
    Logs::new().write(LOG, lines).report()
}

pub fn text(lines: &[impl Display]) -> String {
    lines.iter().map(|line| format!("{line}\n")).collect()
}

pub fn minute(minute: i64) -> Timestamp {
    Timestamp::from_second(START + 60 * minute).unwrap()
}

/// Returns the calls, input, output, cache reads, and 5-minute and 1-hour writes.
pub fn counts(report: &Report) -> [u64; 6] {
    let (calls, all) = (report.totals.calls, report.totals.tokens);
    [calls, all.input, all.output, all.cache_read, all.cache_write_5m, all.cache_write_1h]
}

pub fn calls(rows: &[Row]) -> Vec<(&str, u64)> {
    rows.iter().map(|row| (row.name.as_str(), row.calls)).collect()
}

/// Returns millionths of a dollar, which compare exactly.
pub fn micros(usd: f64) -> i64 {
    (usd * 1e6).round() as i64
}

pub trait Patch {
    /// Merges objects, and replaces all else.
    fn with(self, patch: Value) -> Value;
}

impl Patch for Value {
    fn with(mut self, patch: Value) -> Value {
        match patch {
            Value::Object(members) if self.is_object() => {
                for (key, value) in members {
                    self[&key] = self[&key].take().with(value);
                }
                self
            }
            other => other,
        }
    }
}

pub fn line(kind: &str, message: Value) -> Value {
    json!({"type": kind, "sessionId": "one", "cwd": "/shop", "isSidechain": false, "message": message})
}

pub fn prompt(text: &str) -> Value {
    line("user", json!({"role": "user", "content": text}))
}

/// Returns a finished call with 100 tokens of input and 10 of output.
pub fn reply(id: impl Display) -> Value {
    let usage = json!({"input_tokens": 100, "output_tokens": 10});
    let message =
        json!({"id": format!("msg_{id}"), "model": MODEL, "stop_reason": "end_turn", "usage": usage});
    line("assistant", message).with(at(0))
}

pub fn at(time: i64) -> Value {
    json!({"timestamp": minute(time).to_string()})
}

pub fn usage(usage: Value) -> Value {
    json!({"message": {"usage": usage}})
}

/// Makes a call's whole context come from the cache, or go into it.
pub fn cached(read: u64, written: u64) -> Value {
    usage(json!({"input_tokens": 0, "cache_read_input_tokens": read, "cache_creation_input_tokens": written}))
}

pub fn asks(id: impl Display, tool: &str, input: Value) -> Value {
    json!({"message": {"content": [{"type": "tool_use", "id": format!("use_{id}"), "name": tool, "input": input}]}})
}

pub fn reads(id: impl Display, file: &str) -> Value {
    asks(id, "Read", json!({"file_path": file}))
}

pub fn result(id: impl Display, tokens: usize) -> Value {
    result_of(id, "four".repeat(tokens).into())
}

pub fn result_of(id: impl Display, content: Value) -> Value {
    let block = json!({"type": "tool_result", "tool_use_id": format!("use_{id}"), "content": content});
    line("user", json!({"role": "user", "content": [block]}))
}

pub fn compaction() -> [Value; 2] {
    let boundary = line("system", Value::Null).with(json!({"subtype": "compact_boundary"}));
    [boundary, prompt("So far…").with(json!({"isCompactSummary": true}))]
}

pub fn in_session(id: &str) -> Value {
    json!({"sessionId": id})
}

pub fn in_subagent(id: &str) -> Value {
    json!({"isSidechain": true, "agentId": id})
}
