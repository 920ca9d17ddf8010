//! The commands that give a wave its list: `new`, `revise` and `next`.

use std::path::{Path, PathBuf};

use jarvis_gate::Permit;
use jarvis_knowledge::{KnowledgeError, MAX_FILE_BYTES};
use jarvis_model::text::counted;
use jarvis_model::{Agent, Manifest, TaskLimits};
use jarvis_store::Table;
use jarvis_sys::git::Git;
use jarvis_tasks::wave::{Choices, Wave, WaveStage, Written};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{WaveView, with_foreman};
use crate::commands::task::{agent_named, delegates, fit_text};
use crate::delegation::Draft;
use crate::waves::staff;
use crate::{App, AppError, Command, Dialogue};

const USUAL_PARALLEL: usize = 2;
const MAX_PARALLEL: usize = 64;

/// Make a wave from a goal, with your own list of tasks or one that a lead proposes.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct WaveNew {
    /// What the work is for [default: the file's]
    pub goal: Option<String>,
    /// Your list of tasks, in TOML [default: a lead proposes one]
    #[arg(long, value_name = "FILE")]
    pub file: Option<PathBuf>,
    /// How many tasks run at a time [default: 2]
    #[arg(long, value_name = "N")]
    pub parallel: Option<usize>,
    /// The most dollars for the whole wave, at list prices [default: the sum of its tasks' limits]
    #[arg(long, value_name = "USD")]
    pub max_cost: Option<f64>,
    /// The agent of the lead, and of tasks whose roles name none
    #[arg(long, value_name = "AGENT", value_parser = Agent::ALL.map(Agent::name), ignore_case = true)]
    pub agent: Option<String>,
    /// That agent's model
    #[arg(long, value_name = "NAME", requires = "agent")]
    pub model: Option<String>,
    /// Start from this branch, tag or commit [default: HEAD]
    #[arg(long, value_name = "REVISION")]
    pub from: Option<String>,
    /// Have no lead propose another wave after it
    #[arg(long)]
    pub no_next: bool,
}

/// Replace the list of a wave that has not run: with a file, or by telling its lead what to change.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct WaveRevise {
    /// The wave, such as W2
    pub id: String,
    /// What the lead should take into account
    #[arg(required_unless_present = "file", conflicts_with = "file")]
    pub feedback: Option<String>,
    /// Your list of tasks, in TOML
    #[arg(long, value_name = "FILE")]
    pub file: Option<PathBuf>,
}

/// Have a lead propose the wave after one that has ended, from the handoff.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct WaveNext {
    /// The wave that has ended, such as W1
    pub id: String,
}

impl Command for WaveNew {
    const MANIFEST: Manifest = delegates("wave new");
    type View = WaveView;

    fn run(self, app: &App, dialogue: &dyn Dialogue, _: Permit) -> Result<WaveView, AppError> {
        app.settings_or_usual()?;
        let written = self.file.as_deref().map(|file| read_list(app, file)).transpose()?;
        let goal = self.goal.as_ref().or(written.as_ref().and_then(|file| file.goal.as_ref()));
        let goal = goal.ok_or_else(|| {
            AppError::misuse(
                "the wave has no goal",
                "say what the work is for, as in jarvis wave new \"GOAL\"",
            )
        })?;
        let cents = |usd| {
            TaskLimits::cents(usd)
                .ok_or_else(|| AppError::misuse("the cost must be above 0", "write it as in 5 or 2.50"))
        };
        let choices = Choices {
            parallel: fit_parallel(
                self.parallel.or(written.as_ref().and_then(|file| file.parallel)).unwrap_or(USUAL_PARALLEL),
            )?,
            cents: self.max_cost.map(cents).transpose()?.or(written.as_ref().and_then(|file| file.cents)),
            agent: self.agent.as_deref().map(agent_named).transpose()?,
            model: self.model.clone(),
            proposes_next: !self.no_next,
            lead_cents: None,
        };
        let (scopes, draft) = (app.load_scopes(), Draft { from: self.from.clone(), ..Draft::default() });
        let wave =
            Wave::new(fit_text(goal)?, draft.repositories(app, &scopes)?.swap_remove(0), choices, app.now());
        let changed = Git::looking_at(&wave.repo.checkout)?.status()?.changed.len();
        // What would fail is found before there is a wave to cancel, and a wave with a list never waits for a lead.
        let wave = match &written {
            Some(file) => {
                staff(app, &wave, &file.list.jobs).map(|_| Wave { stage: WaveStage::Cancelled, ..wave })?
            }
            None => crate::waves::require_agent(app, &scopes, &wave).map(|()| wave)?,
        };
        let id = app.store.add(Table::Waves, &wave, app.now())?;
        let mut view = with_foreman(app, dialogue, &id.to_string(), |foreman| match &written {
            Some(file) => {
                foreman.propose_list("", &file.list.jobs).map(|warnings| foreman.warnings = warnings)
            }
            None => foreman.advance(),
        })?;
        let left_out = format!(
            "the wave starts from the last commit, without the {}",
            counted(changed, "uncommitted file")
        );
        view.warnings.extend((changed > 0 && self.from.is_none()).then_some(left_out));
        Ok(view.of_listing())
    }
}

impl Command for WaveRevise {
    const MANIFEST: Manifest = delegates("wave revise");
    type View = WaveView;

    fn run(self, app: &App, dialogue: &dyn Dialogue, _: Permit) -> Result<WaveView, AppError> {
        let written = self.file.as_deref().map(|file| read_list(app, file)).transpose()?;
        let feedback =
            if written.is_some() { "" } else { fit_text(self.feedback.as_deref().unwrap_or_default())? };
        let view = with_foreman(app, dialogue, &self.id, |foreman| {
            let (name, mut wave) = (foreman.wave.name(), foreman.wave.clone());
            if matches!(wave.stage, WaveStage::Running | WaveStage::Cancelled) || wave.has_tasks() {
                return Err(AppError::failed(
                    format!("{name} has run, or was cancelled"),
                    format!("once it is over, `jarvis wave next {name}` proposes another"),
                ));
            }
            wave.repo.base = Git::new(&wave.repo.checkout).commit(&wave.repo.from)?.unwrap_or(wave.repo.base);
            if let Some(file) = &written {
                wave.goal = file.goal.as_deref().map_or(wave.goal, jarvis_model::redact);
                wave.choices.parallel = fit_parallel(file.parallel.unwrap_or(wave.choices.parallel))?;
                wave.choices.cents = file.cents.or(wave.choices.cents);
                staff(app, &wave, &file.list.jobs)?;
            }
            foreman.wave = wave;
            foreman.dismiss_lead()?;
            if let Some(file) = &written {
                return foreman.propose_list("", &file.list.jobs).map(|warnings| foreman.warnings = warnings);
            }
            foreman.wave.feedback.push(jarvis_model::redact(feedback));
            (foreman.wave.stage, foreman.wave.choices.lead_cents) = (WaveStage::Leading, None);
            foreman.save().and_then(|()| foreman.advance())
        })?;
        Ok(view.of_listing())
    }
}

impl Command for WaveNext {
    const MANIFEST: Manifest = delegates("wave next");
    type View = WaveView;

    fn run(self, app: &App, dialogue: &dyn Dialogue, _: Permit) -> Result<WaveView, AppError> {
        let ended = with_foreman(app, dialogue, &self.id, |foreman| {
            let (name, next) = (
                foreman.wave.name(),
                foreman.wave.followed_by.map(|id| app.wave(&id.to_string())).transpose()?,
            );
            if foreman.wave.is_open() {
                return Err(AppError::failed(
                    format!("{name} has not ended"),
                    format!("`jarvis wave show {name}` says what it waits for"),
                ));
            }
            match next {
                Some(next) if next.stage == WaveStage::Leading => Ok(()),
                Some(next) if next.is_open() || next.has_tasks() => {
                    let next = next.name();
                    Err(AppError::failed(
                        format!("{next} follows {name} already"),
                        format!("see `jarvis wave show {next}`"),
                    ))
                }
                _ => foreman.make_next(None).and_then(|_| foreman.save()),
            }
        })?;
        Ok(with_foreman(app, dialogue, &ended.followed_by.unwrap_or_default(), |foreman| {
            foreman.lift_failures().and_then(|()| foreman.advance())
        })?
        .of_listing())
    }
}

fn read_list(app: &App, file: &Path) -> Result<Written, AppError> {
    let text = jarvis_sys::fs::read_text(&app.world.resolve(file), MAX_FILE_BYTES).map_err(|error| {
        AppError::failed(
            format!("cannot read {}: {error}", file.display()),
            "name a TOML file with a [[task]] for each task",
        )
    })?;
    Ok(Written::read(file, &text).map_err(KnowledgeError::from)?)
}

fn fit_parallel(count: usize) -> Result<usize, AppError> {
    let unfit = || {
        AppError::misuse(
            format!("{count} tasks cannot run at a time"),
            format!("choose from 1 to {MAX_PARALLEL}"),
        )
    };
    Some(count).filter(|count| (1..=MAX_PARALLEL).contains(count)).ok_or_else(unfit)
}
