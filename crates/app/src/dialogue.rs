//! How a command talks to the person who runs it.

use jarvis_sandbox::Streams;
use schemars::JsonSchema;
use serde::Serialize;

use crate::AppError;

/// A front end's way to ask and to show progress. By default nobody is there, and so nothing is agreed to.
pub trait Dialogue {
    /// Returns the answer to a question, or `default` if the person takes defaults.
    fn ask(&self, _question: &str, _default: &str) -> Result<String, AppError> {
        Err(AppError::Declined)
    }

    /// Returns the answer to a question that has no default, unless `is_called_off` ends the wait for it.
    fn ask_unless(&self, question: &str, _is_called_off: &dyn Fn() -> bool) -> Result<String, AppError> {
        self.ask(question, "")
    }

    /// Shows what is about to happen.
    fn show(&self, _proposal: &Proposal) {}

    /// Shows what is about to happen, and fails unless the person agrees.
    fn confirm(&self, _proposal: &Proposal) -> Result<(), AppError> {
        Err(AppError::Declined)
    }

    fn progress(&self, _message: &str) {}

    /// Shows a text that the next question is about.
    fn tell(&self, text: &str) {
        self.progress(text);
    }

    /// Returns whether a person sits there, who wants to be asked.
    fn is_attended(&self) -> bool {
        false
    }

    /// Returns whether what is shown goes to a terminal, and so to no log and no other program.
    fn is_private(&self) -> bool {
        false
    }

    /// Prints a line of a command that does not end by itself.
    fn announce(&self, line: &str) {
        self.progress(line);
    }

    /// Is called whenever the assistant's present turn has grown.
    fn follow(&self, _turn: &jarvis_assistant::Turn) {}

    /// Returns whether a worker runs beside this front end, to which a task's next step is left.
    fn has_worker(&self) -> bool {
        false
    }

    /// Is called at each round of a loop that never ends, with all that fails at present.
    fn pulse(&self, _faults: Vec<String>) {}

    /// Returns the streams that another program's input and output can flow through, if the front end has any.
    fn streams(&self) -> Option<Streams> {
        None
    }

    /// Returns what was piped to the command, up to `limit` bytes.
    fn piped_input(&self, _limit: u64) -> Vec<u8> {
        Vec::new()
    }
}

/// What a command is about to do.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Proposal {
    pub steps: Vec<String>,
    /// Unified diffs of the user's files, with secrets masked.
    pub diffs: Vec<String>,
}

impl Proposal {
    pub fn is_empty(&self) -> bool {
        self.steps.is_empty() && self.diffs.is_empty()
    }
}
