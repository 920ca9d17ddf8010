//! `jarvis work`.

mod shift;

use std::time::Duration;

use jarvis_gate::Permit;
use jarvis_model::{Manifest, TaskNotice};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shift::Shift;

use super::task::delegates;
use crate::{App, AppError, Command, Dialogue, View};

const USUAL_POLL_TIME: Duration = Duration::from_secs(30);

/// Advance every task and wave that can move: take in labelled issues, plan the new tasks, and run the approved.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Work {
    /// Look at each forge once, and end when nothing can move
    #[arg(long)]
    pub once: bool,
    /// How many tasks to work on at a time [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=64))]
    pub jobs: Option<u8>,
    /// The time between two looks at a forge [default: 30s]
    #[arg(long, value_name = "TIME", conflicts_with = "once")]
    pub every: Option<String>,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Worked {
    /// The tasks that were worked on, as they now stand.
    pub tasks: Vec<TaskNotice>,
    /// The same for waves.
    pub waves: Vec<super::WaveView>,
    /// The repositories whose issues are watched.
    pub watched: Vec<String>,
    /// What went wrong in Jarvis itself, or with a forge.
    pub errors: Vec<String>,
}

impl View for Worked {
    fn is_finding(&self) -> bool {
        !self.errors.is_empty()
    }
}

impl Command for Work {
    const MANIFEST: Manifest = delegates("work");
    type View = Worked;

    fn run(self, app: &App, dialogue: &dyn Dialogue, _: Permit) -> Result<Worked, AppError> {
        let given = self.every.as_deref().map(crate::time::duration).transpose()?;
        let poll_time = given.map_or(USUAL_POLL_TIME, |time| time.unsigned_abs().max(Duration::from_secs(1)));
        if !self.once {
            dialogue.progress("Waiting for tasks that can move. Ctrl-C pauses them, and ends this.");
        }
        Shift::new(app, dialogue, self.jobs.unwrap_or(1).into(), (!self.once).then_some(poll_time)).work()
    }
}
