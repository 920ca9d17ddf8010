//! Starting an agent for a task, with its own login and little else, and reading what it prints.
//!
//! Each agent is left its file tools and one MCP server. Nothing in the worktree may configure it, since it wrote that.

mod claude;
mod codex;
mod consultation;
mod gemini;

use std::path::{Path, PathBuf};
use std::time::Duration;

pub use consultation::{Consultation, Spending};
use jarvis_model::Agent;
use jarvis_sys::process::warden::Job;
use serde_json::{Map, Value, json};

use crate::dialect::Dialect;
use crate::{ConnectError, Machine};

/// The name of the server whose tool runs commands.
const SERVER: &str = "jarvis";
/// These would tell the agent that it runs inside another's session, or make it skip its hooks.
const INHERITED_SIGNS: [&str; 8] = [
    "CLAUDECODE",
    "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_SIMPLE",
    "CLAUDE_CODE_SAFE_MODE",
    "CODEX_THREAD_ID",
    "GEMINI_CLI",
    "GEMINI_SESSION_ID",
];

/// One run of one agent.
pub struct Assignment<'a> {
    pub agent: Agent,
    pub model: Option<&'a str>,
    pub task: i64,
    /// Where its files are.
    pub folder: &'a Path,
    /// The user's own checkout, where the MCP servers that they named start.
    pub checkout: &'a Path,
    /// A private folder for this run's settings, at the same place in each run of the task.
    pub scratch: &'a Path,
    pub binary: &'a Path,
    pub base: &'a Path,
    /// The session that it carries on.
    pub resumes: Option<&'a str>,
    /// The JSON Schema of its answer.
    pub schema: &'a Value,
    pub may_write: bool,
    pub web: bool,
    pub servers: &'a [String],
    /// How long one command may take.
    pub time: Duration,
}

/// What an agent's output has told so far.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hearing {
    pub session: Option<String>,
    /// Its last word, which ought to be JSON.
    pub answer: String,
    pub end: Option<Close>,
    /// Whether its model has replied at all.
    pub has_begun: bool,
    /// The ID and the error of each call that has failed, until someone takes them.
    pub failures: Vec<(String, String)>,
}

/// How an agent says that its run is over.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Close {
    Finished,
    RateLimit(String),
    Failed(String),
}

impl Machine {
    /// Writes the settings of a run, and returns how to start it and its standard input.
    pub fn headless(&self, assignment: &Assignment, prompt: &str) -> Result<(Job, String), ConnectError> {
        let agent = assignment.agent;
        let mut job = self.job(agent, assignment.scratch)?;
        match agent {
            Agent::Claude => claude::prepare(self, assignment, &mut job)?,
            Agent::Codex => codex::prepare(self, assignment, &mut job)?,
            Agent::Gemini => gemini::prepare(self, assignment, &mut job)?,
        }
        Ok((job, if agent == Agent::Gemini { gemini::without_mentions(prompt) } else { prompt.into() }))
    }

    /// Returns what every run starts from.
    fn job(&self, agent: Agent, scratch: &Path) -> Result<Job, ConnectError> {
        let program = self.program(agent).ok_or(ConnectError::NotInstalled(agent))?;
        let mut job = Job { program, folder: scratch.into(), ..Job::default() };
        job.variables.extend(INHERITED_SIGNS.map(|name| (name.into(), None)));
        // A relative folder of the PATH would find the worktree's programs.
        let absolute = std::env::split_paths(self.variable("PATH").unwrap_or_default())
            .filter(|path| path.is_absolute());
        set(&mut job, "PATH", &std::env::join_paths(absolute).unwrap_or_default().to_string_lossy());
        // Agents run git by themselves, outside the sandbox, and a command may have made a repository with settings.
        set(&mut job, "GIT_DIR", &scratch.join("no-repository").to_string_lossy());
        Ok(job)
    }
}

impl Hearing {
    /// Takes in one line of output, and returns what the agent said in it for a person to read.
    pub fn hear(&mut self, agent: Agent, line: &[u8]) -> Option<String> {
        let event: Value = serde_json::from_slice(line).ok()?;
        let session = event["session_id"].as_str().or(event["thread_id"].as_str());
        self.session = self.session.take().or(session.filter(|id| !id.starts_with('-')).map(String::from));
        match agent {
            Agent::Claude => claude::hear(self, &event),
            Agent::Codex => codex::hear(self, &event),
            Agent::Gemini => gemini::hear(self, &event),
        }
        .filter(|said| !said.trim().is_empty())
    }
}

impl Close {
    fn of_error(message: &str) -> Self {
        let lowercase = message.to_lowercase().replace("disk quota", "");
        let words = [
            "usage limit",
            "rate limit",
            "rate_limit",
            "too many requests",
            "quota",
            "overloaded",
            "resource_exhausted",
        ];
        let has_status =
            lowercase.split(|letter: char| !letter.is_ascii_alphanumeric()).any(|word| word == "429");
        if has_status || words.iter().any(|sign| lowercase.contains(sign)) {
            Self::RateLimit(message.into())
        } else {
            Self::Failed(message.into())
        }
    }
}

impl Assignment<'_> {
    /// Returns the table of hooks for these events.
    fn hooks(&self, events: &[&str]) -> Result<Map<String, Value>, ConnectError> {
        let line = crate::command::task_line(self.agent, self.binary, self.base, self.task)?;
        let handler = |event| (Dialect::of(self.agent).handler)(event, line.clone());
        Ok(events.iter().map(|&event| (event.into(), json!([{"hooks": [handler(event)]}]))).collect())
    }

    fn server(&self) -> Value {
        json!({"command": self.binary, "args": ["mcp", "--home", self.base, "--task", self.task.to_string()]})
    }

    /// Returns how long an agent must wait for a command: past the end of its own time.
    fn patience(&self) -> Duration {
        self.time + Duration::from_secs(60)
    }

    fn write(&self, name: &str, value: &Value) -> Result<String, ConnectError> {
        write(self.scratch.join(name), &value.to_string())
    }

    fn lacks(&self, name: &str, path: PathBuf) -> ConnectError {
        ConnectError::UnknownServer { agent: self.agent, name: name.into(), path }
    }
}

/// Writes a file for one run, and returns its path as an argument.
fn write(path: PathBuf, text: &str) -> Result<String, ConnectError> {
    match jarvis_sys::fs::replace_derived(&path, text) {
        Ok(()) => Ok(path.to_string_lossy().into()),
        Err(cause) => Err(ConnectError::Io { path, cause }),
    }
}

fn set(job: &mut Job, name: &str, value: &str) {
    job.variables.push((name.into(), Some(value.into())));
}

fn add<T: Into<String>>(job: &mut Job, arguments: impl IntoIterator<Item = T>) {
    job.arguments.extend(arguments.into_iter().map(Into::into));
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
