//! How tasks are to be done, and what a briefing is told of one.

use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toml::de::DeTable;

use crate::toml_reader::{Reader, Value};
use crate::{Agent, Backend};

const USUAL_TIME: Duration = Duration::from_secs(30 * 60);
const MAX_TIME: Duration = Duration::from_secs(7 * 24 * 3_600);
const USUAL_TURNS: u64 = 200;
const USUAL_CENTS: u64 = 2_000;
const USUAL_SEND_BACKS: u64 = 2;

/// The table `[tasks]` of the settings or of a card. This is cached in a format without field names.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct TaskRules {
    pub agent: Option<Agent>,
    pub model: Option<String>,
    pub reviewer: Option<Agent>,
    pub sandbox: Option<Backend>,
    pub setup: Option<String>,
    pub checks: Vec<String>,
    /// What a task may change, as patterns of `.gitignore`. None means all of its project.
    pub paths: Vec<String>,
    pub web: Option<bool>,
    pub mcp_servers: Vec<String>,
    pub limits: TaskLimits,
    /// The folder that holds all worktrees. Only the settings name it.
    pub worktrees: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct TaskLimits {
    pub timeout_seconds: Option<u64>,
    pub max_turns: Option<u64>,
    pub max_cents: Option<u64>,
    pub send_backs: Option<u64>,
    pub max_context_tokens: Option<u64>,
}

/// What a task's evidence amounts to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Completed,
    Partial,
    Unverified,
    Blocked,
}

/// Where one task stands, in a line.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TaskNotice {
    pub id: i64,
    pub title: String,
    pub project: Option<String>,
    pub folder: PathBuf,
    pub outcome: Option<Outcome>,
    /// Where it stands, in words.
    pub standing: String,
    pub needs_user: bool,
    #[serde(rename = "over")]
    pub is_over: bool,
    /// The request in the registry that it waits for.
    pub approval: Option<String>,
    /// What to type next, after `jarvis`.
    pub next: Option<String>,
    pub usd: Option<f64>,
    #[schemars(with = "String")]
    pub time: Timestamp,
}

impl TaskRules {
    pub fn read<'a>(reader: &Reader<'a>, table: &DeTable<'a>, in_settings: bool) -> Self {
        let keys = [
            "agent",
            "model",
            "reviewer",
            "sandbox",
            "setup",
            "checks",
            "paths",
            "web",
            "mcp_servers",
            "timeout_seconds",
            "max_turns",
            "max_cost_usd",
            "send_backs",
            "max_context_tokens",
            "worktrees",
        ];
        let [agent, model, reviewer, sandbox, setup, checks, paths, web, servers, rest @ ..] =
            reader.guarded_fields(table, keys, &["reviewer", "sandbox", "checks", "paths", "max_cost_usd"]);
        let [timeout, turns, cost, send_backs, context, worktrees] = rest;
        if let Some(value) = worktrees.filter(|_| !in_settings) {
            reader.reject(value, "all worktrees share one folder", "move this to [tasks] in the settings");
        }
        let count = |value| reader.number(value).map(i64::unsigned_abs);
        let is_zero = |value: &Value| amount(value) == Some(0.0);
        Self {
            agent: read_agent(reader, agent),
            model: reader.text(model),
            reviewer: read_agent(reader, reviewer),
            sandbox: Backend::read(reader, sandbox),
            setup: reader.text(setup),
            checks: reader.texts(checks),
            paths: reader.texts(paths),
            web: reader.flag(web),
            mcp_servers: reader.texts(servers),
            limits: TaskLimits {
                timeout_seconds: count(timeout),
                max_turns: count(turns),
                max_cents: cost.and_then(|value| read_cents(reader, value)),
                send_backs: if send_backs.is_some_and(is_zero) { Some(0) } else { count(send_backs) },
                max_context_tokens: count(context),
            },
            worktrees: reader.text(worktrees).filter(|_| in_settings),
        }
    }

    /// Takes over each choice that a narrower scope makes. Commands and paths stay with the scope that names them.
    pub fn narrow(&mut self, narrower: &Self) {
        // A model's name means nothing to another agent.
        if narrower.agent.is_some_and(|agent| self.agent.is_some_and(|wider| wider != agent)) {
            self.model = None;
        }
        self.agent = narrower.agent.or(self.agent);
        self.model = narrower.model.clone().or(self.model.take());
        self.reviewer = narrower.reviewer.or(self.reviewer);
        self.sandbox = narrower.sandbox.or(self.sandbox);
        self.web = narrower.web.or(self.web);
        self.mcp_servers.extend_from_slice(&narrower.mcp_servers);
        self.mcp_servers.sort();
        self.mcp_servers.dedup();
        self.limits.narrow(narrower.limits);
    }
}

impl TaskLimits {
    pub fn narrow(&mut self, narrower: Self) {
        self.timeout_seconds = narrower.timeout_seconds.or(self.timeout_seconds);
        self.max_turns = narrower.max_turns.or(self.max_turns);
        self.max_cents = narrower.max_cents.or(self.max_cents);
        self.send_backs = narrower.send_backs.or(self.send_backs);
        self.max_context_tokens = narrower.max_context_tokens.or(self.max_context_tokens);
    }

    pub fn time(self) -> Duration {
        self.timeout_seconds.map_or(USUAL_TIME, Duration::from_secs).min(MAX_TIME)
    }

    pub fn turns(self) -> u64 {
        self.max_turns.unwrap_or(USUAL_TURNS)
    }

    pub fn usd(self) -> f64 {
        self.max_cents.unwrap_or(USUAL_CENTS) as f64 / 100.0
    }

    pub fn send_backs(self) -> u64 {
        self.send_backs.unwrap_or(USUAL_SEND_BACKS)
    }

    /// Returns a sum of dollars in cents, if it can be a limit.
    pub fn cents(usd: f64) -> Option<u64> {
        (usd.is_finite() && usd > 0.0).then(|| ((usd * 100.0).round() as u64).max(1))
    }
}

impl Outcome {
    pub fn name(self) -> &'static str {
        match self {
            Self::Completed => "completed",
            Self::Partial => "partial",
            Self::Unverified => "unverified",
            Self::Blocked => "blocked",
        }
    }
}

pub fn read_agent(reader: &Reader, value: Option<&Value>) -> Option<Agent> {
    let agent = Agent::from_name(&reader.text(value)?);
    if agent.is_none() {
        reader.reject(value?, "this is no agent", "write \"claude\", \"codex\" or \"gemini\"");
    }
    agent
}

pub fn read_cents(reader: &Reader, value: &Value) -> Option<u64> {
    let cents = amount(value).and_then(TaskLimits::cents);
    if cents.is_none() {
        reader.reject(value, "expected a sum of dollars above 0", "write it as in 5 or 2.50");
    }
    cents
}

fn amount(value: &Value) -> Option<f64> {
    let value = value.get_ref();
    let digits = value.as_float().map(|number| number.as_str());
    let digits = digits.or(value.as_integer().map(|number| number.as_str())).or(value.as_str())?;
    digits.trim().trim_start_matches('$').parse().ok()
}
