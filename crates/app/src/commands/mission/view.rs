//! How a mission is shown.

use std::path::PathBuf;

use jarvis_assistant::{Item, ItemKind};
use jarvis_model::text::{counted, variant_name};
use jarvis_model::{Outcome, redact};
use jarvis_store::Choice;
use jarvis_tasks::mission::{Mission, MissionStage, StepState};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use crate::missions::Signal;
use crate::{App, AppError, Sighting, View};

#[derive(Debug, Serialize, JsonSchema)]
pub struct MissionView {
    /// Such as M3.
    pub id: String,
    pub goal: String,
    pub folder: PathBuf,
    pub state: MissionStage,
    /// Null while it can move without the user, or has done nothing.
    pub outcome: Option<Outcome>,
    /// Where it stands, in words.
    pub standing: String,
    /// What to type next, after `jarvis`.
    pub next: Option<String>,
    /// The request that it waits for.
    pub approval: Option<String>,
    pub steps: Vec<MissionStepView>,
    #[schemars(with = "String")]
    #[serde(rename = "started_at")]
    pub began: Timestamp,
    #[serde(skip)]
    falls_short: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct MissionStepView {
    /// With secrets masked.
    pub line: String,
    pub state: StepState,
    /// What was observed, and the key of the ledger's entry that has it.
    pub evidence: Option<String>,
    pub entry: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Missions {
    pub missions: Vec<MissionView>,
}

impl View for MissionView {
    fn is_finding(&self) -> bool {
        self.falls_short
    }

    fn sighting(&self) -> Sighting {
        let step = |(step, number): (&MissionStepView, usize)| {
            format!(
                "{number}. {}: {}",
                variant_name(&step.state).replace('_', " "),
                step.evidence.as_ref().unwrap_or(&step.line)
            )
        };
        let sighting = Sighting::of(&self.standing)
            .reading(Vec::from_iter(self.steps.iter().zip(1..).map(step)).join("\n"));
        // A step's failure may quote a page.
        let is_untrusted = self.steps.iter().any(|step| step.state == StepState::Failed);
        Sighting { has_failed: self.falls_short, is_untrusted, ..sighting.listing([self.item()]) }
    }
}

impl View for Missions {
    fn sighting(&self) -> Sighting {
        Sighting::of(counted(self.missions.len(), "mission"))
            .listing(self.missions.iter().map(MissionView::item))
    }
}

impl MissionView {
    pub(crate) fn all(app: &App, choice: Choice) -> Result<Vec<Self>, AppError> {
        Ok(app.missions(choice)?.into_iter().map(|mission| Self::of(app, mission)).collect())
    }

    pub(super) fn of_id(app: &App, id: &str) -> Result<Self, AppError> {
        Ok(Self::of(app, app.mission(id)?))
    }

    /// The mission must have been let go of, or it shows as running.
    pub(super) fn of(app: &App, mission: Mission) -> Self {
        let (id, outcome) = (mission.name(), mission.outcome());
        let done = mission.steps.iter().filter(|step| step.state == StepState::Done).count();
        let progress = format!("{done} of {} done", counted(mission.steps.len(), "step"));
        let (hold, place) = (mission.hold.as_deref(), mission.next_step().map_or(0, |at| at + 1));
        let approve = mission.approval.as_ref().map(|request| format!("approve {request}"));
        let (standing, next) = match mission.stage {
            MissionStage::Ended => (format!("{}, {progress}", outcome.map_or("ended", Outcome::name)), None),
            MissionStage::Cancelled => (
                format!(
                    "cancelled{}, {progress}",
                    hold.map(|why| format!(" since {why}")).unwrap_or_default()
                ),
                None,
            ),
            MissionStage::Paused => (
                format!("paused since {}, {progress}", hold.unwrap_or_default()),
                Some(format!("mission resume {id}")),
            ),
            _ if app.is_ready(&mission) => {
                (format!("ready to go on, {progress}"), Some(format!("mission run {id}")))
            }
            MissionStage::Proposed => ("waiting for your approval of its plan".into(), approve),
            MissionStage::Waiting => (format!("waiting for your yes to step {place}"), approve),
            MissionStage::Running if app.is_signalled(&mission, Signal::Pause) => {
                (format!("pausing after step {place}"), None)
            }
            MissionStage::Running => (format!("running step {place}"), None),
        };
        let steps = mission.steps.into_iter().map(|step| MissionStepView {
            line: redact(&step.line),
            state: step.state,
            evidence: step.evidence,
            entry: step.entry,
        });
        Self {
            standing: format!("{id} is {standing}"),
            id,
            goal: mission.goal,
            folder: mission.folder,
            state: mission.stage,
            outcome,
            next,
            approval: mission.approval,
            steps: steps.collect(),
            began: mission.began,
            falls_short: false,
        }
    }

    pub(super) fn of_a_run(self) -> Self {
        Self { falls_short: self.outcome != Some(Outcome::Completed), ..self }
    }

    pub(crate) fn item(&self) -> Item {
        Item::new(ItemKind::Mission, &self.id, format!("{} ({})", self.goal, self.standing))
    }
}
