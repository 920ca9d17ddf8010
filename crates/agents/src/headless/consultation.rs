//! Starting an agent only to reach its model: with the user's login, and with no tool, server or hook.

use std::path::Path;
use std::process::Command;

use jarvis_model::Agent;
use jarvis_sys::process::{self, warden::Job};
use serde_json::Value;

use super::{add, claude, codex, gemini, text, write};
use crate::{ConnectError, Machine};

/// One question to one agent's model.
pub struct Consultation<'a> {
    pub agent: Agent,
    pub model: Option<&'a str>,
    /// A private, empty folder, which the caller removes afterwards.
    pub scratch: &'a Path,
    /// They take the place of the agent's own system prompt.
    pub instructions: &'a str,
}

/// What an agent says, at its end, that a run has used.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Spending {
    /// Empty if it does not say.
    pub model: String,
    /// Without the cached ones.
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cache_read_tokens: u64,
    pub cache_write_tokens: u64,
    pub dollars: Option<f64>,
}

impl Machine {
    /// Writes the settings of a consultation, and returns how to start it and its standard input.
    pub fn consult(
        &self,
        consultation: &Consultation,
        prompt: &str,
        halt: &dyn Fn() -> bool,
    ) -> Result<(Command, String), ConnectError> {
        let agent = consultation.agent;
        let mut job = self.job(agent, consultation.scratch)?;
        job.folder.push("empty");
        std::fs::create_dir(&job.folder)
            .map_err(|cause| ConnectError::Io { path: job.folder.clone(), cause })?;
        match agent {
            Agent::Claude => claude::prepare_without_tools(self, consultation, &mut job)?,
            Agent::Codex => codex::prepare_without_tools(self, consultation, &mut job, halt)?,
            Agent::Gemini => gemini::prepare_without_tools(self, consultation, &mut job)?,
        }
        add(&mut job, consultation.model.map(|model| format!("--model={model}")));
        let input = if agent == Agent::Gemini { gemini::without_mentions(prompt) } else { prompt.into() };
        Ok((self.command(&job), input))
    }

    /// Returns the command for a job, with this machine's variables and none of this process's own.
    pub(super) fn command(&self, job: &Job) -> Command {
        let mut command = process::command(&job.program);
        command.args(&job.arguments).current_dir(&job.folder).env_clear().envs(&self.variables);
        for (name, value) in &job.variables {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
    }
}

impl Consultation<'_> {
    pub(super) fn write(&self, name: &str, text: &str) -> Result<String, ConnectError> {
        write(self.scratch.join(name), text)
    }

    pub(super) fn write_instructions(&self) -> Result<String, ConnectError> {
        self.write("instructions.md", self.instructions)
    }
}

impl Spending {
    /// Returns what one line of an agent's output tells of it, if it is the line that does.
    pub fn told_in(agent: Agent, line: &[u8]) -> Option<Self> {
        let event: Value = serde_json::from_slice(line).ok()?;
        let (told, models, [read, written]) = match (agent, text(&event["type"])) {
            (Agent::Claude, "result") => (
                &event["usage"],
                &event["modelUsage"],
                ["cache_read_input_tokens", "cache_creation_input_tokens"],
            ),
            (Agent::Codex, "turn.completed") => {
                (&event["usage"], &Value::Null, ["cached_input_tokens", "cache_write_input_tokens"])
            }
            (Agent::Gemini, "result") => (&event["stats"], &event["stats"]["models"], ["cached", ""]),
            _ => return None,
        };
        let count = |name: &str| told[name].as_u64().unwrap_or(0);
        let included = if agent == Agent::Claude { 0 } else { count(read).saturating_add(count(written)) };
        // A small model may have been asked on the side, such as to choose the large one.
        let models = models.as_object().into_iter().flatten();
        let main =
            models.max_by_key(|(_, used)| used["inputTokens"].as_u64().or(used["input_tokens"].as_u64()));
        Some(Self {
            model: main.map(|(name, _)| name.clone()).unwrap_or_default(),
            input_tokens: told["input_tokens"].as_u64()?.saturating_sub(included),
            output_tokens: count("output_tokens"),
            cache_read_tokens: count(read),
            cache_write_tokens: count(written),
            dollars: event["total_cost_usd"].as_f64(),
        })
    }
}
