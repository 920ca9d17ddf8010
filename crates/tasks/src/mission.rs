//! A mission: a goal whose steps are Jarvis's own commands, approved as one plan and run in order.

use std::path::PathBuf;

use jarvis_model::{ActOutcome, Outcome};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::answer::{Criterion, Plan};

pub const MAX_STEPS: usize = 30;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mission {
    #[serde(skip)]
    pub id: i64,
    pub goal: String,
    /// Where its steps run.
    pub folder: PathBuf,
    pub stage: MissionStage,
    pub steps: Vec<MissionStep>,
    /// The request that it waits for: its plan's, or a step's.
    pub approval: Option<String>,
    /// Why it does not move.
    pub hold: Option<String>,
    pub began: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MissionStage {
    Proposed,
    Running,
    /// A step waits for a person's yes.
    Waiting,
    Paused,
    Ended,
    Cancelled,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MissionStep {
    pub command: String,
    pub input: Value,
    /// The same as it is typed in a terminal.
    pub line: String,
    pub state: StepState,
    /// What the ledger has of its last try.
    pub evidence: Option<String>,
    /// The key of that entry.
    pub entry: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StepState {
    NotRun,
    /// It has begun, and nothing says how it ended.
    Begun,
    Done,
    Failed,
    Stopped,
    Skipped,
}

impl Mission {
    pub fn name(&self) -> String {
        format!("M{}", self.id)
    }

    pub fn is_over(&self) -> bool {
        matches!(self.stage, MissionStage::Ended | MissionStage::Cancelled)
    }

    /// Returns the place of the first step that is neither done nor skipped.
    pub fn next_step(&self) -> Option<usize> {
        self.steps.iter().position(|step| !matches!(step.state, StepState::Done | StepState::Skipped))
    }

    /// Returns it in the form of a task's plan.
    pub fn plan(&self) -> Plan {
        let text = "the ledger has each step as done".into();
        Plan {
            summary: self.goal.clone(),
            steps: self.steps.iter().map(|step| step.line.clone()).collect(),
            criteria: vec![Criterion { id: "C1".into(), text, check: None }],
            questions: Vec::new(),
        }
    }

    /// Returns what the evidence amounts to, unless the mission can still move by itself or waits for a yes.
    pub fn outcome(&self) -> Option<Outcome> {
        let has = |state| self.steps.iter().any(|step| step.state == state);
        match self.stage {
            MissionStage::Proposed | MissionStage::Running | MissionStage::Waiting => None,
            _ if self.steps.iter().all(|step| step.state == StepState::Done) => Some(Outcome::Completed),
            _ if has(StepState::Begun) => Some(Outcome::Unverified),
            MissionStage::Paused => has(StepState::Failed).then_some(Outcome::Blocked),
            MissionStage::Ended | MissionStage::Cancelled => has(StepState::Done).then_some(Outcome::Partial),
        }
    }
}

impl From<ActOutcome> for StepState {
    fn from(outcome: ActOutcome) -> Self {
        match outcome {
            ActOutcome::Done => Self::Done,
            ActOutcome::Failed => Self::Failed,
            ActOutcome::Stopped => Self::Stopped,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::MissionStage::*;
    use super::StepState::*;
    use super::*;

    fn mission(stage: MissionStage, states: &[StepState]) -> Mission {
        let step = |&state| MissionStep {
            command: "verify".into(),
            input: Value::Null,
            line: "jarvis verify".into(),
            state,
            evidence: None,
            entry: None,
        };
        let (steps, began) = (states.iter().map(step).collect(), Timestamp::UNIX_EPOCH);
        Mission {
            id: 1,
            goal: "Try".into(),
            folder: "/".into(),
            stage,
            steps,
            approval: None,
            hold: None,
            began,
        }
    }

    #[test]
    fn only_a_mission_whose_every_step_is_done_is_completed() {
        let cases = [
            (Ended, [Done, Done], Some(Outcome::Completed), None),
            (Ended, [Done, Skipped], Some(Outcome::Partial), None),
            (Ended, [Skipped, Skipped], None, None),
            (Cancelled, [Done, NotRun], Some(Outcome::Partial), Some(1)),
            (Cancelled, [NotRun, NotRun], None, Some(0)),
            (Paused, [Done, Failed], Some(Outcome::Blocked), Some(1)),
            (Paused, [Done, Begun], Some(Outcome::Unverified), Some(1)),
            (Paused, [Stopped, NotRun], None, Some(0)),
            (Running, [Done, Begun], None, Some(1)),
        ];
        for (stage, states, outcome, next) in cases {
            let mission = mission(stage, &states);
            assert_eq!((mission.outcome(), mission.next_step()), (outcome, next), "{stage:?} {states:?}");
        }
    }
}
