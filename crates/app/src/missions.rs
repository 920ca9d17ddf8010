//! Carrying a mission through its approval and its steps, from wherever it was left.

use std::fs::File;
use std::path::PathBuf;
use std::time::Duration;

use jarvis_assistant::StepStatus;
use jarvis_gate::MISSION_PLAN;
use jarvis_model::{Action, Actor, ApprovalId, ApprovalState, Deed, Effects, Objection};
use jarvis_store::{Choice, Table};
use jarvis_sys::fs::{optional, replace};
use jarvis_sys::lock::{claim, is_claimed};
use jarvis_sys::path::fold;
use jarvis_tasks::mission::{Mission, MissionStage, StepState};

use crate::acting::{Errand, Footing};
use crate::assisting::offer;
use crate::commands::MissionRun;
use crate::queueing::number_of;
use crate::{App, AppError, Command, Dialogue, World};

const POLL: Duration = Duration::from_millis(20);

/// What is asked of whoever has a mission.
#[derive(Clone, Copy)]
pub(crate) enum Signal {
    Pause,
    Cancel,
}

/// The sole right to change one mission. The system takes it back when its holder dies.
pub(crate) struct Leader<'a> {
    app: &'a App<'a>,
    pub mission: Mission,
    _claim: File,
}

impl App<'_> {
    pub(crate) fn missions(&self, choice: Choice) -> Result<Vec<Mission>, AppError> {
        let records = self.store.records(Table::Missions, choice)?;
        let mut missions: Vec<_> =
            records.into_iter().map(|(id, mission)| Mission { id, ..mission }).collect();
        if !missions.is_empty() && self.is_called_by_agent() {
            let scopes = self.load_scopes();
            let viewer = scopes.locate(&self.world.folder).scope;
            missions.retain(|mission| scopes.is_visible_from(scopes.locate(&mission.folder).scope, viewer));
        }
        Ok(missions)
    }

    pub(crate) fn mission(&self, id: &str) -> Result<Mission, AppError> {
        let id = number_of(id, 'M', "mission")?;
        let unknown =
            || AppError::failed(format!("there is no mission M{id}"), "`jarvis mission list` shows them");
        self.missions(Choice::One(id))?.pop().ok_or_else(unknown)
    }

    pub(crate) fn is_led(&self, mission: &Mission) -> bool {
        is_claimed(&self.mission_file(mission.id, "leader"))
    }

    /// Sets or lifts a signal.
    pub(crate) fn signal(&self, mission: &Mission, signal: Signal, is_set: bool) -> std::io::Result<()> {
        let flag = self.signal_file(mission.id, signal);
        if is_set { replace(&flag, "") } else { optional(fs_err::remove_file(flag)).map(drop) }
    }

    pub(crate) fn is_signalled(&self, mission: &Mission, signal: Signal) -> bool {
        self.signal_file(mission.id, signal).exists()
    }

    /// Returns whether a mission would move if someone took it: it was cut off, or its request has been answered.
    pub(crate) fn is_ready(&self, mission: &Mission) -> bool {
        let is_answered = |id: ApprovalId| {
            let found = self.store.read_registry(self.now(), |registry| registry.approval(id.number()));
            found.ok().flatten().is_some_and(|approval| approval.state != ApprovalState::Pending)
        };
        !self.is_led(mission)
            && match mission.stage {
                MissionStage::Running => true,
                MissionStage::Proposed | MissionStage::Waiting => {
                    mission.approval.as_deref().and_then(ApprovalId::parse).is_some_and(is_answered)
                }
                MissionStage::Paused | MissionStage::Ended | MissionStage::Cancelled => false,
            }
    }

    fn signal_file(&self, id: i64, signal: Signal) -> PathBuf {
        self.mission_file(id, if matches!(signal, Signal::Pause) { "pause" } else { "cancel" })
    }

    fn mission_file(&self, id: i64, name: &str) -> PathBuf {
        self.base.state().join("missions").join(id.to_string()).join(name)
    }
}

impl<'a> Leader<'a> {
    pub fn try_take(app: &'a App, mission: &Mission) -> Result<Option<Self>, AppError> {
        let Some(claim) = claim(&app.mission_file(mission.id, "leader"))? else { return Ok(None) };
        Ok(Some(Self { app, mission: app.mission(&mission.name())?, _claim: claim }))
    }

    /// Waits until whoever has the mission lets go of it.
    pub fn take(app: &'a App, mission: &Mission) -> Result<Self, AppError> {
        loop {
            match Self::try_take(app, mission)? {
                Some(leader) => return Ok(leader),
                None if app.is_cancelled() => return Err(AppError::Halted),
                None => std::thread::sleep(POLL),
            }
        }
    }

    /// Puts the plan before the user, unless it stands there or has been approved, and returns its request.
    pub fn propose(&mut self) -> Result<ApprovalId, AppError> {
        let id = with_plan(&self.mission, |action, ask| self.app.gate().propose(action, ask))?.id;
        self.mission.approval = Some(id.to_string());
        self.move_to(MissionStage::Proposed, None).map(|()| id)
    }

    /// Runs it until it ends, is held, or needs a yes that nobody is there to give.
    ///
    /// With `is_service`, the end of the process is no wish to pause: the next start carries on.
    pub fn lead(&mut self, person: &dyn Dialogue, is_service: bool) -> Result<(), AppError> {
        if self.mission.is_over()
            || self.mission.stage == MissionStage::Paused
            || !self.is_approved(person)?
        {
            return Ok(());
        }
        let world = World { folder: self.mission.folder.clone(), ..self.app.world.clone() };
        let (there, cancel) =
            (self.app.within(&world), self.app.signal_file(self.mission.id, Signal::Cancel));
        let (app, _under_way) = there.as_assistant().until(move || cancel.exists()).heeding_hush()?;
        self.mission.approval = None;
        self.move_to(MissionStage::Running, None)?;
        while self.mission.stage == MissionStage::Running {
            match self.mission.next_step() {
                None => self.move_to(MissionStage::Ended, None)?,
                Some(_) if is_service && world.is_cancelled() => break,
                Some(_) if app.must_halt() => self.hold("it was stopped")?,
                Some(_) if app.is_signalled(&self.mission, Signal::Pause) => self.hold("you paused it")?,
                Some(at) if self.mission.steps[at].state == StepState::Begun => self.recover(at)?,
                Some(at) => self.take_step(at, &app, person)?,
            }
        }
        if !self.mission.is_over() && app.is_signalled(&self.mission, Signal::Cancel) {
            self.cancel(None)?;
        }
        Ok(())
    }

    /// Lets a paused mission move again. The step that held it is tried afresh, or skipped.
    pub fn release(&mut self, skips: bool) -> Result<(), AppError> {
        self.app.signal(&self.mission, Signal::Pause, false)?;
        if let Some(at) = self.mission.next_step().filter(|_| self.mission.stage == MissionStage::Paused) {
            self.mission.steps[at].state = if skips { StepState::Skipped } else { StepState::NotRun };
            self.move_to(MissionStage::Running, None)?;
        }
        Ok(())
    }

    pub fn hold(&mut self, reason: &str) -> Result<(), AppError> {
        self.move_to(MissionStage::Paused, Some(reason.into()))
    }

    pub fn cancel(&mut self, reason: Option<String>) -> Result<(), AppError> {
        let asked = self.mission.approval.take().as_deref().and_then(ApprovalId::parse);
        asked.map(|id| self.app.gate().withdraw(id)).transpose()?;
        self.move_to(MissionStage::Cancelled, reason)
    }

    fn is_approved(&mut self, person: &dyn Dialogue) -> Result<bool, AppError> {
        loop {
            if with_plan(&self.mission, |action, ask| self.app.gate().spend(action, ask))? {
                return Ok(true);
            }
            let asked = with_plan(&self.mission, |action, ask| self.app.gate().proposal(action, ask))?;
            let answer = match asked.map(|approval| approval.state) {
                _ if self.app.must_halt() => return Err(AppError::Halted),
                Some(ApprovalState::Rejected) => Err(AppError::Declined),
                _ => self.propose().and_then(|id| self.app.put_before(person, id)),
            };
            match answer {
                Err(AppError::Declined | AppError::Refused { .. }) => {
                    return self.cancel(Some("you rejected its plan".into())).map(|()| false);
                }
                Err(AppError::Waits { .. }) => return Ok(false),
                answer => answer?,
            }
        }
    }

    /// That a step has begun is stored first, so that no crash can make it happen twice unasked.
    fn take_step(&mut self, at: usize, app: &App, person: &dyn Dialogue) -> Result<(), AppError> {
        let step = &mut self.mission.steps[at];
        // The plan shows a path as it is written, and so is no leave for where a link leads.
        let mut paths = ["path", "from", "to", "folder", "target"]
            .into_iter()
            .filter_map(|field| step.input[field].as_str());
        let follows_link =
            paths.any(|path| app.target_of(path.as_ref()) != fold(&app.world.resolve(path.as_ref())));
        let errand = Errand::new(if follows_link { Footing::Asked } else { Footing::Planned });
        let offer = offer(&step.command).map_err(|fault| AppError::failed(fault, "cancel this mission"))?;
        (step.state, step.entry, step.evidence) = (StepState::Begun, Some(errand.key.clone()), None);
        self.save()?;
        let (done, _) = offer.run(&self.mission.steps[at].input, &errand, app, person);
        person.progress(&format!(
            "[{}/{}] {}: {}",
            at + 1,
            self.mission.steps.len(),
            done.status.label(),
            done.describe()
        ));
        let step = &mut self.mission.steps[at];
        (step.entry, step.evidence) = (done.entry, Some(done.report).filter(|_| done.approval.is_none()));
        let hold;
        (step.state, hold) = match done.status {
            StepStatus::Done => (StepState::Done, None),
            StepStatus::Waits => (StepState::NotRun, None),
            StepStatus::Stopped => (StepState::Stopped, Some("was stopped")),
            StepStatus::Refused if app.is_stopped() => (StepState::NotRun, Some("was stopped")),
            StepStatus::Unrecorded => (StepState::Begun, Some("may or may not have happened")),
            StepStatus::Failed | StepStatus::Invalid | StepStatus::Refused => {
                (StepState::Failed, Some("failed"))
            }
        };
        self.mission.approval = done.approval;
        match hold {
            Some(hold) => self.hold(&format!("step {} {hold}", at + 1)),
            None if self.mission.approval.is_some() => self.move_to(MissionStage::Waiting, None),
            None => self.save(),
        }
    }

    /// Settles a step that a crash cut off, from the ledger. Only one that changes nothing is simply tried again.
    fn recover(&mut self, at: usize) -> Result<(), AppError> {
        let step = &mut self.mission.steps[at];
        let only_shows =
            offer(&step.command).is_ok_and(|offer| offer.manifest.risk == jarvis_model::Risk::Shows);
        match step.entry.as_deref().and_then(|key| self.app.recorded_act(key)) {
            Some((outcome, observed)) => (step.state, step.evidence) = (outcome.into(), Some(observed)),
            None if only_shows => step.state = StepState::NotRun,
            None => {
                return self.hold(&format!("step {} was cut off, and may or may not have happened", at + 1));
            }
        }
        match step.state {
            StepState::Done | StepState::NotRun => self.save(),
            _ => self.hold(&format!("step {} did not succeed", at + 1)),
        }
    }

    fn move_to(&mut self, stage: MissionStage, hold: Option<String>) -> Result<(), AppError> {
        (self.mission.stage, self.mission.hold) = (stage, hold);
        self.save()
    }

    fn save(&self) -> Result<(), AppError> {
        Ok(self.app.store.save(
            Table::Missions,
            self.mission.id,
            &self.mission,
            !self.mission.is_over(),
            self.app.now(),
        )?)
    }
}

/// Returns all that a person approves. No line of a step's own text can pass for another step.
pub(crate) fn plan_text(mission: &Mission) -> String {
    let steps = mission
        .plan()
        .steps
        .into_iter()
        .zip(1..)
        .map(|(line, number)| format!("{number}. {}", line.replace('\n', "\n      ")));
    Vec::from_iter(steps).join("\n")
}

fn with_plan<T>(mission: &Mission, act: impl FnOnce(&Action, &Objection) -> T) -> T {
    let (line, detail) = (format!("mission {}: {}", mission.name(), mission.goal), plan_text(mission));
    let action = Action {
        actor: Actor::Assistant,
        deed: Deed::Act {
            manifest: MissionRun::MANIFEST,
            line: &line,
            detail: &detail,
            effects: &Effects::default(),
        },
        folder: &mission.folder,
        project: None,
        realm: &mission.name(),
    };
    let ask = Objection {
        rule: MISSION_PLAN.into(),
        reason: "a mission runs only on a plan that you have approved, which stands in for its steps' grants"
            .into(),
        safe_path: format!("read it with `jarvis mission show {}`", mission.name()),
    };
    act(&action, &ask)
}
