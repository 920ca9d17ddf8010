//! `jarvis experiment run`.

use jarvis_experiments::Experiment;
use jarvis_gate::Permit;
use jarvis_model::Manifest;
use jarvis_sys::git::Git;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::require_repository;
use super::{ExperimentView, Experiments};
use crate::commands::queue::{follow, queues};
use crate::experimenting::{Entry, enter, launch};
use crate::queueing::{Booking, caller};
use crate::{App, AppError, Command, Dialogue};

/// Check candidates, and time the correct ones against the baseline in a slot of the queue.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ExperimentRun {
    /// The experiment, such as E3
    pub id: String,
    /// Branches or commits, with one hypothesis each [default: those that wait]
    pub candidates: Vec<String>,
    /// Take each finished task of this wave
    #[arg(long, value_name = "ID")]
    pub wave: Option<String>,
    /// What a lone candidate tries [default: its commit's subject]
    #[arg(long, value_name = "TEXT")]
    pub hypothesis: Option<String>,
    /// Run in the sandbox, as a task's code always does
    #[arg(long)]
    pub sandbox: bool,
    /// Reserve a night
    #[arg(long)]
    pub night: bool,
    /// Return once it is in line
    #[arg(long)]
    pub no_wait: bool,
}

impl Command for ExperimentRun {
    const MANIFEST: Manifest = queues("experiment run");
    type View = Experiments;

    fn run(self, app: &App, dialogue: &dyn Dialogue, _: Permit) -> Result<Experiments, AppError> {
        let (known, owner) =
            (app.experiment(&self.id)?, caller::owner(app, "experiment", [self.id.as_str()]));
        let booking =
            Booking { owner, at_night: self.night, is_sandboxed: self.sandbox, ..Booking::default() };
        let (entries, mut notes) = self.entries(app, &known)?;
        let measures_noise = entries.is_empty() && known.candidates.is_empty() && self.wave.is_none();
        let (mut experiment, ()) = app.change_experiment(known.id, |experiment| {
            entries.into_iter().try_for_each(|entry| enter(experiment, entry).map(|note| notes.extend(note)))
        })?;
        let first_run = known.open_run().unwrap_or(known.runs.len());
        loop {
            (experiment, _) = app.change_experiment(experiment.id, |experiment| {
                let has_work = experiment.candidates.iter().any(|own| own.finding.is_none())
                    || (measures_noise && experiment.runs.len() == first_run);
                let is_due =
                    has_work && experiment.open_run().is_none() && failure(experiment, first_run).is_none();
                if is_due { launch(app, experiment, &booking) } else { Ok(()) }
            })?;
            let Some(run) = experiment.open_run().filter(|_| !self.no_wait) else { break };
            let id = experiment.runs[run].ticket;
            // The trial's own lines are progress, and the table is the result.
            let ticket = match dialogue
                .streams()
                .zip(dialogue.streams())
                .filter(|_| !app.is_called_by_agent())
            {
                Some((one, other)) => {
                    follow(app, dialogue, id, jarvis_sandbox::Streams { output: other.errors, ..one }, true)?
                }
                None => app.await_ticket(id, |_, _| true)?,
            };
            if ticket.is_open() {
                break;
            }
        }
        let has_failed = failure(&experiment, first_run).is_some();
        Ok(Experiments { has_failed, ..Experiments::one(ExperimentView::of(&experiment), notes) })
    }
}

fn failure(experiment: &Experiment, first_run: usize) -> Option<&String> {
    experiment.runs.iter().skip(first_run).find_map(|run| run.failure.as_ref())
}

impl ExperimentRun {
    fn entries(&self, app: &App, experiment: &Experiment) -> Result<(Vec<Entry>, Vec<String>), AppError> {
        if self.hypothesis.is_some() && self.candidates.len() != 1 {
            return Err(AppError::misuse("a hypothesis belongs to one candidate", "name exactly one"));
        }
        require_repository(experiment)?;
        // `HEAD` means that of the caller's worktree, if it is one of this repository.
        let own = jarvis_sys::git::Checkout::holding(&app.world.folder)
            .filter(|own| jarvis_sys::path::real(&own.common) == experiment.common);
        let git = Git::looking_at(&own.map_or(experiment.checkout.clone(), |own| own.root))?;
        let entry = |name: &String| {
            let commit = git.commit(name)?.ok_or_else(|| {
                AppError::failed(
                    format!("`{name}` names no commit in {}", experiment.checkout.display()),
                    "commit the candidate to a branch",
                )
            })?;
            let branch = (name == "HEAD")
                .then(|| git.query(&["symbolic-ref", "--quiet", "--short", "HEAD"]))
                .transpose()?
                .flatten();
            Ok(Entry { name: branch.unwrap_or(name.clone()), commit, hypothesis: self.hypothesis.clone() })
        };
        let mut entries = self.candidates.iter().map(entry).collect::<Result<Vec<_>, AppError>>()?;
        let mut notes = Vec::new();
        if let Some(wave) = self.wave.as_deref().map(|id| app.wave(id)).transpose()? {
            if wave.repo.common != experiment.common {
                return Err(AppError::failed(
                    format!("{} is of another repository", wave.name()),
                    "name a wave of the experiment's",
                ));
            }
            let tasks = app.tasks_of(&wave)?;
            for member in &wave.members {
                let task = member
                    .task
                    .and_then(|id| tasks.get(&id))
                    .filter(|task| task.stage == jarvis_tasks::Stage::Done);
                let work = task.and_then(|task| {
                    task.branch.clone().zip(
                        task.repos.first().and_then(|repo| repo.tip.clone().filter(|tip| *tip != repo.base)),
                    )
                });
                match work {
                    Some((name, commit)) => {
                        entries.push(Entry { name, commit, hypothesis: Some(member.job.job.clone()) })
                    }
                    None => {
                        notes.push(format!("{} of {} has delivered no change", member.job.name, wave.name()))
                    }
                }
            }
        }
        Ok((entries, notes))
    }
}
