//! A model behind an installed agent, which is run once for each prompt with its tools off.

mod transcript;

use std::io::{self, Read, Write};
use std::sync::mpsc;
use std::time::Duration;

use jarvis_agents::Machine;
use jarvis_agents::headless::{Close, Consultation, Hearing, Spending};
use jarvis_model::Agent;
use jarvis_model::provider::ProviderSettings;
use jarvis_sys::process::{Ending, Tail, Tree};

use crate::error::quoted;
use crate::prompt::microdollars;
use crate::{Answer, MAX_CALLS, MAX_REPLY_BYTES, Prompt, ProviderError, Surroundings, Usage};

/// How much of the end of what an agent complained of is shown.
const COMPLAINT_BYTES: usize = 400;
/// How long to wait for output from a process that left the tree and still holds the pipe.
const DRAIN: Duration = Duration::from_millis(500);

pub struct Installed {
    agent: Agent,
    machine: Machine,
    model: Option<String>,
    timeout: Duration,
}

struct Run {
    ending: Ending,
    output: Vec<u8>,
    complaint: String,
}

impl Installed {
    pub fn new(
        agent: Agent,
        settings: &ProviderSettings,
        surroundings: &Surroundings,
    ) -> Result<Self, ProviderError> {
        let machine = Machine { home: surroundings.home.into(), variables: surroundings.variables.clone() };
        machine.program(agent).ok_or(ProviderError::NotInstalled(agent))?;
        Ok(Self { agent, machine, model: settings.model.clone(), timeout: settings.timeout })
    }

    pub fn title(&self) -> &'static str {
        self.agent.title()
    }

    pub fn complete(
        &self,
        prompt: &Prompt,
        on_text: &mut dyn FnMut(&str),
        halt: &dyn Fn() -> bool,
    ) -> (Result<Answer, ProviderError>, Option<Usage>) {
        if halt() {
            return (Err(ProviderError::Stopped), None);
        }
        let run = match self.run(prompt, halt) {
            Ok(run) => run,
            Err(_) if halt() => return (Err(ProviderError::Stopped), None),
            Err(error) => return (Err(self.failure(&error.to_string())), None),
        };
        let (mut hearing, mut spending) = (Hearing::default(), None);
        for line in run.output.split(|byte| *byte == b'\n') {
            hearing.hear(self.agent, line);
            spending = Spending::told_in(self.agent, line).or(spending);
        }
        let answer = match (run.ending, hearing.end) {
            (Ending::Cancelled, _) => Err(ProviderError::Stopped),
            _ if run.output.len() > MAX_REPLY_BYTES => Err(ProviderError::TooLarge),
            (Ending::TimedOut, _) => Err(ProviderError::TimedOut),
            (_, Some(Close::Finished)) => Some(transcript::answer(prompt, &hearing.answer))
                .filter(|answer| answer.calls.len() <= MAX_CALLS)
                .ok_or(ProviderError::TooLarge),
            (_, Some(Close::RateLimit(words) | Close::Failed(words))) => Err(self.failure(&words)),
            (Ending::Exited(status), None) => Err(self.failure(&format!("{status} {}", run.complaint))),
        };
        // The reply is JSON, of which no part can be shown before it is whole.
        if let Some(answer) = answer.as_ref().ok().filter(|answer| !answer.text.is_empty()) {
            on_text(&answer.text);
        }
        (answer, spending.map(usage))
    }

    fn run(&self, prompt: &Prompt, halt: &dyn Fn() -> bool) -> io::Result<Run> {
        let mut folder = tempfile::Builder::new();
        // The settings in it may hold the user's own variables.
        #[cfg(unix)]
        folder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let scratch = folder.prefix("jarvis-ask-").tempdir()?;
        let consultation = Consultation {
            agent: self.agent,
            model: self.model.as_deref(),
            scratch: &jarvis_sys::path::real(scratch.path()),
            instructions: &transcript::instructions(prompt),
        };
        let mut conversation = transcript::conversation(prompt);
        if self.agent == Agent::Gemini {
            // It would get a backslash before each `@`, which is not JSON, and which the model would copy.
            conversation = conversation.replace('@', "\\u0040");
        }
        let (mut command, input) =
            self.machine.consult(&consultation, &conversation, halt).map_err(io::Error::other)?;
        command.stdin(std::process::Stdio::piped());
        let ((output_pipe, output_end), (mut complaint_pipe, complaint_end)) = (io::pipe()?, io::pipe()?);
        command.stdout(output_end).stderr(complaint_end);

        let mut tree = Tree::spawn(command)?;
        let (stdin, complaint, (send, receive)) =
            (tree.take_stdin(), Tail::new(COMPLAINT_BYTES), mpsc::channel());
        let (mut tail, (drained, wait_for_drain)) = (complaint.clone(), mpsc::channel());
        // An agent that stops reading says why in its output.
        std::thread::spawn(move || stdin.map(|mut stdin| stdin.write_all(input.as_bytes())));
        std::thread::spawn(move || drained.send(io::copy(&mut complaint_pipe, &mut tail)));
        std::thread::spawn(move || {
            let mut bytes = Vec::new();
            let _ = output_pipe.take(MAX_REPLY_BYTES as u64 + 1).read_to_end(&mut bytes);
            send.send(bytes)
        });
        let ending = tree.finish(self.timeout, halt)?;
        let drain = if ending == Ending::Cancelled { Duration::ZERO } else { DRAIN };
        let (output, _) =
            (receive.recv_timeout(drain).unwrap_or_default(), wait_for_drain.recv_timeout(drain));
        Ok(Run { ending, output, complaint: complaint.text() })
    }

    fn failure(&self, words: &str) -> ProviderError {
        let is_secret = |name: &str| ["KEY", "TOKEN", "SECRET"].iter().any(|sign| name.contains(sign));
        let secrets =
            self.machine.variables.iter().filter(|(name, value)| is_secret(name) && value.len() >= 8);
        let secrets: Vec<_> = secrets.map(|(_, value)| value.clone()).collect();
        ProviderError::Agent { agent: self.agent, message: quoted(words, &secrets) }
    }
}

fn usage(spending: Spending) -> Usage {
    Usage {
        model: spending.model,
        input_tokens: spending.input_tokens,
        output_tokens: spending.output_tokens,
        cache_read_tokens: spending.cache_read_tokens,
        cache_write_tokens: spending.cache_write_tokens,
        cost_microdollars: spending.dollars.map(microdollars),
    }
}
