//! `jarvis experiment show`, and how an experiment is shown.

use std::path::PathBuf;

use jarvis_experiments::verdict::{Comparison, Verdict, noise_of, verdicts};
use jarvis_experiments::{Candidate, Experiment, Finding, Run, Terms};
use jarvis_gate::Permit;
use jarvis_model::Manifest;
use jarvis_store::Choice;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::table::shows;
use crate::{App, AppError, Command, Dialogue, View};

/// Show an experiment's terms and verdicts, rejects included.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ExperimentShow {
    /// The experiment, such as E3 [default: list them all]
    pub id: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Experiments {
    /// The one that the command was about, or all.
    pub experiments: Vec<ExperimentView>,
    #[serde(rename = "remarks")]
    pub notes: Vec<String>,
    #[serde(skip)]
    pub is_list: bool,
    #[serde(skip)]
    pub has_failed: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ExperimentView {
    /// Such as E3.
    pub id: String,
    pub title: String,
    pub project: Option<String>,
    pub checkout: PathBuf,
    pub terms: Terms,
    pub candidates: Vec<CandidateView>,
    pub runs: Vec<RunView>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct CandidateView {
    pub name: String,
    pub hypothesis: String,
    pub commit: String,
    pub verdict: Verdict,
    /// Why it was rejected.
    pub reason: Option<String>,
    /// One for each scenario, if it was timed.
    pub scenarios: Vec<Comparison>,
    /// Whether workers shared its machine while it was timed.
    pub flagged: bool,
    pub ticket: Option<String>,
    pub remarks: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct RunView {
    pub ticket: String,
    #[serde(rename = "over")]
    pub is_over: bool,
    pub machine: Option<String>,
    pub sandboxed: bool,
    /// The tasks whose workers were active on that machine meanwhile.
    pub shared_with: Vec<i64>,
    /// How far the baseline may differ from a second copy of itself, in percent, for each scenario.
    pub noise: Vec<f64>,
    pub failure: Option<String>,
}

impl View for Experiments {
    fn is_finding(&self) -> bool {
        self.has_failed
    }
}

impl Experiments {
    pub(super) fn one(experiment: ExperimentView, notes: Vec<String>) -> Self {
        Self { experiments: vec![experiment], notes, is_list: false, has_failed: false }
    }
}

impl ExperimentView {
    pub(super) fn of(experiment: &Experiment) -> Self {
        let candidate = |(own, (verdict, scenarios)): (&Candidate, (Verdict, Vec<Comparison>))| {
            let run = own.run.map(|at| &experiment.runs[at]);
            CandidateView {
                name: own.name.clone(),
                hypothesis: own.hypothesis.clone(),
                commit: own.commit.clone(),
                reason: if let Some(Finding::Rejected(why)) = &own.finding {
                    Some(why.clone())
                } else {
                    None
                },
                flagged: !scenarios.is_empty() && run.is_some_and(|run| !run.shared_with.is_empty()),
                ticket: run.map(|run| format!("Q{}", run.ticket)),
                remarks: own.remarks.clone(),
                verdict,
                scenarios,
            }
        };
        let run = |run: &Run| RunView {
            ticket: format!("Q{}", run.ticket),
            is_over: run.is_settled,
            machine: run.machine.clone(),
            sandboxed: run.is_sandboxed,
            shared_with: run.shared_with.clone(),
            noise: noise_of(run),
            failure: run.failure.clone(),
        };
        Self {
            id: experiment.name(),
            title: experiment.title.clone(),
            project: experiment.project.clone(),
            checkout: experiment.checkout.clone(),
            terms: experiment.terms.clone(),
            candidates: experiment.candidates.iter().zip(verdicts(experiment)).map(candidate).collect(),
            runs: experiment.runs.iter().map(run).collect(),
        }
    }
}

impl Command for ExperimentShow {
    const MANIFEST: Manifest = shows("experiment show");
    type View = Experiments;

    fn run(self, app: &App, _: &dyn Dialogue, _: Permit) -> Result<Experiments, AppError> {
        let Some(id) = self.id else {
            let experiments = app.experiments(Choice::All)?.iter().map(ExperimentView::of).collect();
            return Ok(Experiments { experiments, notes: Vec::new(), is_list: true, has_failed: false });
        };
        Ok(Experiments::one(ExperimentView::of(&app.experiment(&id)?), Vec::new()))
    }
}
