//! `jarvis mission`.

mod view;

use std::convert::identity;

use jarvis_assistant::Item;
use jarvis_gate::{BEYOND_GRANTS, Permit};
use jarvis_model::text::{clip, one_line};
use jarvis_model::{ApprovalId, Audience, Cancellation, Cost, Manifest, Risk};
use jarvis_store::{Choice, Table};
use jarvis_tasks::mission::{MAX_STEPS, Mission, MissionStage, MissionStep, StepState};
use jiff::SignedDuration;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
pub use view::{MissionView, Missions};

use crate::acting::{Need, require_showable};
use crate::assisting::{Offer, Offered, offer};
use crate::missions::{Leader, Signal, plan_text};
use crate::table::shows;
use crate::{App, AppError, Command, Dialogue, Sighting, View};

const RECENT: SignedDuration = SignedDuration::from_hours(7 * 24);
/// A request shows no more than about this, and a plan is approved only whole.
const MAX_PLAN_BYTES: usize = 12_000;
const MAX_GOAL_BYTES: usize = 300;

/// Plan a goal of several steps. It runs once you have approved the plan.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct MissionNew {
    /// What the steps are for
    pub goal: String,
    /// A command of the assistant's, in order
    #[arg(long = "step", value_name = "COMMAND", required = true, value_parser = PlannedStep::parse)]
    pub steps: Vec<PlannedStep>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PlannedStep {
    /// Another tool's name.
    pub command: String,
    /// That tool's input.
    #[serde(default)]
    pub input: serde_json::Map<String, Value>,
}

/// List the open missions, and those of the last week.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct MissionList {}

/// Show a mission's steps, with the evidence of each.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct MissionShow {
    /// The mission, such as M3
    pub id: String,
}

/// Run an approved mission, or carry it on. The exit code is 0 only if it is completed.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct MissionRun {
    /// The mission, such as M3
    pub id: String,
}

/// Hold a mission once its present step has ended.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct MissionPause {
    /// The mission, such as M3
    pub id: String,
}

/// Carry on a paused mission, from the step that held it.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct MissionResume {
    /// The mission, such as M3
    pub id: String,
    /// Leave that step out
    #[arg(long)]
    pub skip: bool,
}

/// End a mission and its present step. What is done stays done.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct MissionCancel {
    /// The mission, such as M3
    pub id: String,
}

const fn of_missions(name: &'static str, risk: Risk) -> Manifest {
    Manifest {
        audience: Audience::Assistant,
        risk,
        while_stopped: matches!(risk, Risk::Stops),
        ..shows(name)
    }
}

const fn leads(name: &'static str) -> Manifest {
    Manifest { cost: Cost::Network, cancellation: Cancellation::Graceful, ..of_missions(name, Risk::Acts) }
}

impl PlannedStep {
    fn parse(line: &str) -> Result<Self, String> {
        let (offer, input) = Offer::of_line(line)?;
        Ok(Self {
            command: offer.manifest.name.into(),
            input: input.as_object().cloned().unwrap_or_default(),
        })
    }

    fn check(self) -> Result<MissionStep, String> {
        let (offer, input) = (offer(&self.command)?, Value::Object(self.input));
        if offer.manifest.name.starts_with("mission") {
            return Err("a mission's step cannot be about a mission".into());
        }
        let (command, line) = (offer.manifest.name.into(), offer.check(&input)?);
        Ok(MissionStep { command, input, line, state: StepState::NotRun, evidence: None, entry: None })
    }
}

impl Command for MissionNew {
    const MANIFEST: Manifest = of_missions("mission new", Risk::Records);
    type View = MissionView;

    fn run(self, app: &App, _: &dyn Dialogue, _: Permit) -> Result<MissionView, AppError> {
        app.base.require_usable_folder()?;
        let check = |(step, number): (PlannedStep, usize)| {
            step.check()
                .map_err(|fault| AppError::misuse(format!("step {number}: {fault}"), "correct that step"))
        };
        let mut mission = Mission {
            id: 0,
            goal: clip(&one_line(&jarvis_model::redact(&self.goal)), MAX_GOAL_BYTES).into(),
            folder: app.world.folder.clone(),
            stage: MissionStage::Proposed,
            steps: self
                .steps
                .into_iter()
                .zip(1..)
                .take(MAX_STEPS + 1)
                .map(check)
                .collect::<Result<_, _>>()?,
            approval: None,
            hold: None,
            began: app.now(),
        };
        if mission.steps.len() > MAX_STEPS || plan_text(&mission).len() > MAX_PLAN_BYTES {
            let message =
                format!("a mission has at most {MAX_STEPS} steps, in {} KB", MAX_PLAN_BYTES / 1_000);
            return Err(AppError::misuse(message, "split it in two"));
        }
        require_showable(&plan_text(&mission))?;
        mission.id = app.store.add(Table::Missions, &mission, app.now())?;
        Leader::take(app, &mission)?.propose()?;
        MissionView::of_id(app, &mission.name())
    }
}

impl Command for MissionList {
    const MANIFEST: Manifest = of_missions("mission list", Risk::Shows);
    type View = Missions;

    fn run(self, app: &App, _: &dyn Dialogue, _: Permit) -> Result<Missions, AppError> {
        Ok(Missions { missions: MissionView::all(app, Choice::Recent(app.now() - RECENT))? })
    }
}

impl Command for MissionShow {
    const MANIFEST: Manifest = of_missions("mission show", Risk::Shows);
    type View = MissionView;

    fn run(self, app: &App, _: &dyn Dialogue, _: Permit) -> Result<MissionView, AppError> {
        MissionView::of_id(app, &self.id)
    }
}

impl Command for MissionRun {
    const MANIFEST: Manifest = leads("mission run");
    type View = MissionView;

    fn run(self, app: &App, dialogue: &dyn Dialogue, _: Permit) -> Result<MissionView, AppError> {
        lead(Leader::take(app, &app.mission(&self.id)?)?, app, dialogue)
    }
}

impl Command for MissionResume {
    const MANIFEST: Manifest = leads("mission resume");
    type View = MissionView;

    fn run(self, app: &App, dialogue: &dyn Dialogue, _: Permit) -> Result<MissionView, AppError> {
        let mission = open_mission(app, &self.id)?;
        if self.skip && mission.stage != MissionStage::Paused {
            let hint = format!("`jarvis mission pause {}` comes first", mission.name());
            return Err(AppError::failed("only a paused mission has a step to skip", hint));
        }
        app.signal(&mission, Signal::Pause, false)?;
        let mut leader = Leader::take(app, &mission)?;
        leader.release(self.skip)?;
        // A click must not wait for the mission, which the core takes up.
        if matches!(app.actor, jarvis_model::Actor::Hud) {
            drop(leader);
            return MissionView::of_id(app, &self.id);
        }
        lead(leader, app, dialogue)
    }
}

impl Command for MissionPause {
    const MANIFEST: Manifest = of_missions("mission pause", Risk::Stops);
    type View = MissionView;

    fn run(self, app: &App, _: &dyn Dialogue, _: Permit) -> Result<MissionView, AppError> {
        let mission = open_mission(app, &self.id)?;
        app.signal(&mission, Signal::Pause, true)?;
        let is_moving =
            |leader: &Leader| !leader.mission.is_over() && leader.mission.stage != MissionStage::Paused;
        Leader::try_take(app, &mission)?
            .filter(is_moving)
            .map(|mut leader| leader.hold("you paused it"))
            .transpose()?;
        MissionView::of_id(app, &self.id)
    }
}

impl Command for MissionCancel {
    const MANIFEST: Manifest = of_missions("mission cancel", Risk::Stops);
    type View = MissionView;

    fn run(self, app: &App, _: &dyn Dialogue, _: Permit) -> Result<MissionView, AppError> {
        let mission = app.mission(&self.id)?;
        app.signal(&mission, Signal::Cancel, !mission.is_over())?;
        Some(Leader::take(app, &mission)?)
            .filter(|leader| !leader.mission.is_over())
            .map(|mut leader| leader.cancel(None))
            .transpose()?;
        MissionView::of_id(app, &self.id)
    }
}

fn open_mission(app: &App, id: &str) -> Result<Mission, AppError> {
    let mission = app.mission(id)?;
    match mission.is_over() {
        true => Err(AppError::failed(
            format!("{} is over", mission.name()),
            format!("`jarvis mission show {id}` has its evidence"),
        )),
        false => Ok(mission),
    }
}

fn lead(mut leader: Leader, app: &App, dialogue: &dyn Dialogue) -> Result<MissionView, AppError> {
    leader.lead(dialogue, false)?;
    let mission = leader.mission.clone();
    drop(leader);
    let is_waiting = matches!(mission.stage, MissionStage::Proposed | MissionStage::Waiting);
    match mission.approval.as_deref().and_then(ApprovalId::parse).filter(|_| is_waiting) {
        Some(id) => Err(AppError::Waits {
            id,
            reason: MissionView::of(app, mission).standing,
            hint: format!("`{} approve` shows it, and `{0} approve {id}` allows it", app.invocation()),
        }),
        None => Ok(MissionView::of(app, mission).of_a_run()),
    }
}

macro_rules! needing_no_grant {
    ($($command:ident $asks:literal $cues:literal $sight:expr),*) => {
        $(impl Offered for $command {
            const CUES: &'static str = $cues;
            const ASKS: bool = $asks;

            fn need(&self) -> Need {
                Need::Nothing
            }

            fn sight(view: &Self::View, _: &App) -> Sighting {
                $sight(view.sighting())
            }
        })*
    };
}

// A goal and its steps are a model's words, which it may have written after someone else's.
needing_no_grant![
    MissionNew false "plan steps goal" identity,
    MissionList false "" Sighting::untrusted,
    MissionShow false "evidence" Sighting::untrusted,
    MissionRun true "start" identity,
    MissionPause false "hold" without_its_words,
    MissionCancel false "stop abort" without_its_words
];

fn without_its_words(sighting: Sighting) -> Sighting {
    let items = sighting.items.iter().map(|item| Item::new(item.kind, &item.id, &item.id));
    Sighting::of(sighting.observed).listing(items)
}

impl Offered for MissionResume {
    const CUES: &'static str = "continue carry";
    const ASKS: bool = true;

    fn need(&self) -> Need {
        Need::Approval { rule: BEYOND_GRANTS, reason: "only you let a paused mission go on".into() }
    }
}
