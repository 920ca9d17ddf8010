//! `jarvis experiment new`.

use jarvis_experiments::trial::LEAST_ROUNDS;
use jarvis_experiments::{Experiment, Fixing, Metric, Scenario, Terms};
use jarvis_gate::Permit;
use jarvis_knowledge::Library;
use jarvis_model::text::{clip, one_line};
use jarvis_model::{Cost, Manifest, QueueRules, Risk, is_secret_in_code, redact};
use jarvis_store::Table;
use jarvis_sys::git::{Checkout, Git};
use jarvis_sys::path::{real, with_slashes};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::require_repository;
use super::{ExperimentView, Experiments};
use crate::queueing::Counter;
use crate::table::shows;
use crate::{App, AppError, Command, Dialogue};

const USUAL_GAIN: f64 = 5.0;
const USUAL_ROUNDS: usize = 20;
const MAX_ROUNDS: usize = 200;
const MAX_SCENARIOS: usize = 20;
const MAX_COMMAND_BYTES: usize = 8 << 10;

/// Fix an experiment's terms. They never change.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ExperimentNew {
    /// What is to get faster
    pub title: Option<String>,
    /// A shell line to measure. There may be several
    #[arg(long = "scenario", value_name = "COMMAND")]
    pub scenarios: Vec<String>,
    /// A shell line that must pass before anything is timed
    #[arg(long, value_name = "COMMAND")]
    pub correctness: Option<String>,
    /// A shell line that builds, and is not timed
    #[arg(long, value_name = "COMMAND")]
    pub setup: Option<String>,
    /// The commit to compare with [default: HEAD]
    #[arg(long, value_name = "REVISION")]
    pub baseline: Option<String>,
    /// `time`, or a NAME that scenarios print as `NAME: NUMBER` [default: time]
    #[arg(long, value_name = "NAME")]
    pub metric: Option<String>,
    /// More of that number is better
    #[arg(long)]
    pub higher_is_better: bool,
    /// The least gain that counts, in percent [default: 5]
    #[arg(long, value_name = "PERCENT", value_parser = |text: &str| text.trim_end_matches('%').parse::<f64>())]
    pub gain: Option<f64>,
    /// How often each is measured [default: 20]
    #[arg(long, value_name = "N")]
    pub rounds: Option<usize>,
    /// A machine, or a tag [default: local]
    #[arg(long, value_name = "MACHINE|TAG")]
    pub on: Option<String>,
    /// A path that candidates may not change, besides tests, benchmarks and what the commands name
    #[arg(long, value_name = "PATH")]
    pub fixed: Vec<String>,
    /// A path that they may change all the same
    #[arg(long, value_name = "PATH")]
    pub may_change: Vec<String>,
    /// Take what is not given from this experiment
    #[arg(long, value_name = "ID")]
    pub like: Option<String>,
}

impl Command for ExperimentNew {
    const MANIFEST: Manifest =
        Manifest { risk: Risk::RunsCommands, cost: Cost::Slow, ..shows("experiment new") };
    type View = Experiments;

    fn run(self, app: &App, _: &dyn Dialogue, _: Permit) -> Result<Experiments, AppError> {
        let (scopes, model) =
            (app.load_scopes(), self.like.as_deref().map(|id| app.experiment(id)).transpose()?);
        model.iter().try_for_each(require_repository)?;
        let here = scopes.locate(
            &model.as_ref().map_or(app.world.folder.clone(), |like| like.checkout.join(&like.terms.folder)),
        );
        let checkout = Checkout::holding(&here.path).ok_or_else(|| {
            AppError::failed(
                format!("{} is in no git repository", here.path.display()),
                "candidates are branches, so run this in one",
            )
        })?;
        let (git, old) = (Git::looking_at(&checkout.root)?, model.as_ref().map(|like| &like.terms));
        let revision = self.baseline.as_ref().or(old.map(|old| &old.baseline)).map_or("HEAD", String::as_str);
        let baseline = git.commit(revision)?.ok_or_else(|| {
            AppError::failed(
                format!("`{revision}` names no commit in {}", checkout.root.display()),
                "name a branch, tag or commit",
            )
        })?;
        let folder = with_slashes(here.path.strip_prefix(&checkout.root).unwrap_or("".as_ref()));
        let mut terms = self.terms(old, baseline, folder)?;
        let counter = Counter::at(app, &Library::new(&scopes), &here)?;
        counter.machines(&terms.on)?;
        commands(&terms).try_for_each(|line| counter.require_contained(line))?;
        let files = git.list(&["ls-tree", "-r", "-z", "--name-only", &terms.baseline])?;
        self.fix_files(&mut terms, &files)?;
        let title =
            self.title.or(model.map(|like| like.title)).unwrap_or_else(|| terms.scenarios[0].command.clone());
        let mut experiment = Experiment {
            id: 0,
            title: clip(&one_line(&redact(&title)), 100).into(),
            created_at: app.now(),
            project: here.project().map(String::from),
            common: real(&checkout.common),
            checkout: checkout.root,
            terms,
            candidates: Vec::new(),
            runs: Vec::new(),
        };
        experiment.id = app.store.add(Table::Experiments, &experiment, app.now())?;
        app.change_experiment(experiment.id, |_| Ok(()))?;
        let is_dirty = self.baseline.is_none() && self.like.is_none() && !git.status()?.changed.is_empty();
        let notes = is_dirty.then(|| "the baseline is the last commit, without what is not committed".into());
        Ok(Experiments::one(ExperimentView::of(&experiment), Vec::from_iter(notes)))
    }
}

impl ExperimentNew {
    fn terms(&self, old: Option<&Terms>, baseline: String, folder: String) -> Result<Terms, AppError> {
        let given: Vec<_> =
            self.scenarios.iter().map(|command| Scenario { command: command.clone() }).collect();
        let mut metric =
            old.filter(|_| self.metric.is_none()).map(|old| old.metric.clone()).unwrap_or_else(|| Metric {
                printed: self
                    .metric
                    .as_deref()
                    .map(str::trim)
                    .filter(|name| !name.eq_ignore_ascii_case("time"))
                    .map(String::from),
                higher_is_better: false,
            });
        metric.higher_is_better |= self.higher_is_better;
        let terms = Terms {
            baseline,
            folder,
            setup: self
                .setup
                .clone()
                .or(old.and_then(|old| old.setup.clone()))
                .filter(|setup| !setup.trim().is_empty()),
            correctness: self
                .correctness
                .clone()
                .or(old.map(|old| old.correctness.clone()))
                .unwrap_or_default(),
            scenarios: old.filter(|_| given.is_empty()).map_or(given, |old| old.scenarios.clone()),
            metric,
            gain: self.gain.or(old.map(|old| old.gain)).unwrap_or(USUAL_GAIN),
            rounds: self.rounds.or(old.map(|old| old.rounds)).unwrap_or(USUAL_ROUNDS),
            on: self.on.clone().or(old.map(|old| old.on.clone())).unwrap_or(QueueRules::LOCAL.into()),
            fixing: old.map(|old| old.fixing.clone()).unwrap_or_default(),
        };
        let (message, hint): (String, _) = if terms.scenarios.is_empty()
            || terms.scenarios.iter().any(|own| own.command.trim().is_empty())
        {
            ("there is nothing to measure".into(), "give a command with --scenario")
        } else if terms.correctness.trim().is_empty() {
            (
                "nothing would tell a wrong candidate from a right one".into(),
                "give a command with --correctness, such as the tests",
            )
        } else if terms.scenarios.len() > MAX_SCENARIOS
            || commands(&terms).any(|line| line.len() > MAX_COMMAND_BYTES || line.contains('\0'))
        {
            (
                format!(
                    "there may be {MAX_SCENARIOS} scenarios, and {MAX_COMMAND_BYTES} bytes of text in a command"
                ),
                "put them in a script",
            )
        } else if commands(&terms).any(|line| line.lines().any(is_secret_in_code)) {
            ("a command holds a secret, which the record would keep".into(), "have it read from a variable")
        } else if !(LEAST_ROUNDS..=MAX_ROUNDS).contains(&terms.rounds) {
            (
                format!("the rounds must be between {LEAST_ROUNDS} and {MAX_ROUNDS}"),
                "with fewer, no difference could be told from luck",
            )
        } else if !(0.0..=10_000.0).contains(&terms.gain)
            || (terms.gain >= 100.0 && !terms.metric.higher_is_better)
        {
            ("no candidate could reach that gain".into(), "give it in percent, as in --gain 5")
        } else if terms.metric.printed.as_ref().map_or(terms.metric.higher_is_better, String::is_empty) {
            (
                "more time is never better, and no other metric is named".into(),
                "name the number that the scenarios print, with --metric",
            )
        } else {
            return Ok(terms);
        };
        Err(AppError::misuse(message, hint))
    }

    /// `files` are those of the baseline.
    fn fix_files(&self, terms: &mut Terms, files: &[String]) -> Result<(), AppError> {
        let holds = |top: &str| files.iter().any(|file| std::path::Path::new(file).starts_with(top));
        if !terms.folder.is_empty() && !holds(&terms.folder) {
            return Err(AppError::failed(
                format!("the baseline has no folder {}", terms.folder),
                "commit it, or start from another",
            ));
        }
        let from_top = |path: &String| {
            Fixing::from_top(&terms.folder, path).filter(|top| holds(top)).ok_or_else(|| {
                AppError::failed(
                    format!("the baseline has no `{path}`"),
                    "name a committed file or folder, from the working folder",
                )
            })
        };
        let [fixed, free] = [&self.fixed, &self.may_change]
            .map(|paths| paths.iter().map(from_top).collect::<Result<Vec<_>, _>>());
        let (fixed, named) = (fixed?, Fixing::named_by(terms, files));
        let fixing = &mut terms.fixing;
        fixing.may_change.retain(|path| !fixed.contains(path));
        fixing.may_change.extend(free?);
        let is_freed =
            |path: &String| fixing.may_change.iter().any(|top| std::path::Path::new(path).starts_with(top));
        let named: Vec<_> = named.into_iter().filter(|path| !is_freed(path)).collect();
        fixing.fixed.extend(fixed.into_iter().chain(named));
        fixing.fixed.retain(|path| !fixing.may_change.contains(path));
        fixing.fixed.sort();
        fixing.fixed.dedup();
        Ok(())
    }
}

fn commands(terms: &Terms) -> impl Iterator<Item = &str> {
    terms
        .scenarios
        .iter()
        .map(|own| &own.command)
        .chain(&terms.setup)
        .chain([&terms.correctness])
        .map(String::as_str)
}
