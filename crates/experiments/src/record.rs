//! An experiment's record. This is its stored form, so a field that is added needs a default.

use std::path::PathBuf;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::trial::Results;
use crate::{Fixing, Metric};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Experiment {
    #[serde(skip)]
    pub id: i64,
    pub title: String,
    pub created_at: Timestamp,
    pub project: Option<String>,
    /// The top of the user's checkout, and the git folder that all its worktrees share.
    pub checkout: PathBuf,
    pub common: PathBuf,
    pub terms: Terms,
    pub candidates: Vec<Candidate>,
    pub runs: Vec<Run>,
}

/// All that is fixed beforehand. Nothing changes these.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Terms {
    pub baseline: String,
    /// Where the commands start, from the repository's top.
    pub folder: String,
    pub setup: Option<String>,
    pub correctness: String,
    pub scenarios: Vec<Scenario>,
    pub metric: Metric,
    /// The least improvement that counts, in percent.
    pub gain: f64,
    pub rounds: usize,
    /// The machine, or a tag.
    pub on: String,
    pub fixing: Fixing,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Scenario {
    pub command: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Candidate {
    pub name: String,
    pub hypothesis: String,
    pub commit: String,
    /// Whether a task's agent wrote any of it.
    pub is_agents: bool,
    pub remarks: Vec<String>,
    /// The run that has it, or that came to its finding.
    pub run: Option<usize>,
    pub finding: Option<Finding>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Finding {
    Rejected(String),
    /// A value for each scenario and round.
    Measured(Vec<Vec<f64>>),
}

/// One slot on a machine.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    pub ticket: i64,
    pub is_settled: bool,
    pub machine: Option<String>,
    pub is_sandboxed: bool,
    /// The tasks whose workers were active on its machine meanwhile.
    pub shared_with: Vec<i64>,
    /// The values of the baseline, and of its second copy, for each scenario and round.
    pub baseline: Vec<Vec<f64>>,
    pub twin: Vec<Vec<f64>>,
    pub failure: Option<String>,
}

impl Experiment {
    pub fn name(&self) -> String {
        format!("E{}", self.id)
    }

    pub fn open_run(&self) -> Option<usize> {
        self.runs.iter().position(|run| !run.is_settled)
    }

    /// Takes in what a trial found. A candidate that it did not come to waits for the next run.
    pub fn settle(&mut self, run: usize, results: Results) {
        let mut findings = results.findings;
        for (at, candidate) in self.candidates.iter_mut().enumerate().filter(|(_, own)| own.run == Some(run))
        {
            candidate.finding = findings.remove(&at);
            candidate.run.take_if(|_| candidate.finding.is_none());
        }
        let Results { baseline, twin, failure, .. } = results;
        self.runs[run] =
            Run { is_settled: true, baseline, twin, failure, ..std::mem::take(&mut self.runs[run]) };
    }
}
