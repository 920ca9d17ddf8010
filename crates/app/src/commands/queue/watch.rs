//! `jarvis queue watch`.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use jarvis_gate::Permit;
use jarvis_model::{Manifest, Risk};
use jarvis_queue::coordinator::Report;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::queues;
use crate::{App, AppError, Command, Dialogue, View};

const POLL: Duration = Duration::from_millis(200);

/// Look for abandoned tickets, hung jobs and stray work, and tell their owners. This never cancels anything.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct QueueWatch {
    /// Look once, and end
    #[arg(long)]
    pub once: bool,
    /// The time between two looks [default: 10m]
    #[arg(long, value_name = "TIME", conflicts_with = "once")]
    pub every: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Watched {
    /// The problems that had not been reported before.
    pub reports: Vec<Report>,
    /// Whether each was said as it was found.
    #[serde(skip)]
    pub were_said: bool,
}

impl View for Watched {}

impl QueueWatch {
    pub(crate) const USUAL_TIME: Duration = Duration::from_mins(10);
}

impl Command for QueueWatch {
    const MANIFEST: Manifest = Manifest { risk: Risk::Shows, ..queues("queue watch") };
    type View = Watched;

    fn run(self, app: &App, dialogue: &dyn Dialogue, _: Permit) -> Result<Watched, AppError> {
        let given = self.every.as_deref().map(crate::time::duration).transpose()?;
        let pause = given.map_or(Self::USUAL_TIME, |time| time.unsigned_abs().max(Duration::from_secs(1)));
        let look = || {
            let reports = app.coordinate()?.into_iter();
            let may_see = |report: &Report| {
                report.ticket.as_ref().is_none_or(|id| !app.is_called_by_agent() || app.ticket(id).is_ok())
            };
            Ok::<_, AppError>(reports.filter(may_see).collect::<Vec<_>>())
        };
        if self.once {
            return Ok(Watched { reports: look()?, were_said: false });
        }
        dialogue.progress("Watching the queue. Ctrl-C ends this, and no job.");
        let (mut reports, mut looked) = (Vec::new(), None::<Instant>);
        while !app.world.cancelled.load(Ordering::Relaxed) {
            if looked.is_none_or(|time| time.elapsed() >= pause) {
                match look() {
                    Ok(new) => reports.extend(new.into_iter().inspect(|report| dialogue.tell(&report.text))),
                    Err(error) => dialogue.progress(&format!("warning: {}", error.with_hint())),
                }
                looked = Some(Instant::now());
            }
            std::thread::sleep(POLL);
        }
        Ok(Watched { reports, were_said: true })
    }
}
