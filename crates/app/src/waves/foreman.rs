//! Holding one wave, and moving it as far as it can go.

use std::fs::File;
use std::sync::atomic::Ordering;

use jarvis_model::ApprovalState;
use jarvis_store::Table;
use jarvis_sys::fs::replace;
use jarvis_tasks::wave::{Footing, Wave, WaveStage};
use jarvis_tasks::{HoldKind, Task};

use super::Say;
use crate::delegation::Worker;
use crate::{App, AppError};

pub(crate) struct Foreman<'a> {
    pub wave: Wave,
    pub(super) app: &'a App<'a>,
    pub(super) say: Say<'a>,
    /// Whether it waits for a task that its vendor has paused.
    pub is_patient: bool,
    pub warnings: Vec<String>,
    _claim: File,
}

impl<'a> Foreman<'a> {
    /// Takes a wave, unless another process has it.
    pub fn try_take(app: &'a App, id: i64, say: Say<'a>) -> Result<Option<Self>, AppError> {
        let Some(claim) = jarvis_sys::lock::claim(&app.wave_file(id, "owner"))? else { return Ok(None) };
        Ok(Some(Self {
            wave: app.wave(&id.to_string())?,
            app,
            say,
            is_patient: false,
            warnings: Vec::new(),
            _claim: claim,
        }))
    }

    pub fn take(app: &'a App, id: &str, say: Say<'a>) -> Result<Self, AppError> {
        let id = app.wave(id)?.id;
        Self::try_take(app, id, say)?.ok_or_else(|| {
            AppError::failed(
                format!("another Jarvis is working on W{id}"),
                format!("`jarvis wave show W{id}` says where it stands"),
            )
        })
    }

    /// Ends a wave for good, whoever has it. Its tasks' work stays.
    pub fn cancel(app: &'a App, id: i64, say: Say<'a>) -> Result<Wave, AppError> {
        replace(&app.wave_file(id, "cancel"), "")?;
        loop {
            if let Some(mut foreman) = Self::try_take(app, id, say)? {
                return foreman.cancel_if_asked().map(|()| foreman.wave);
            }
            cancel_tasks(app, &app.wave(&id.to_string())?)?;
        }
    }

    /// Returns whether `jarvis work` can move a wave without the user.
    pub fn can_move(app: &App, wave: &Wave) -> bool {
        let Ok(tasks) = app.tasks_of(wave) else { return false };
        let own = tasks.values().filter(|task| is_part_of(task, wave));
        let (elsewhere, idle): (Vec<_>, Vec<_>) = own.partition(|task| app.desk(task.id).is_claimed());
        match wave.stage {
            _ if app.store.is_stopped(None) => false,
            WaveStage::Ended | WaveStage::Cancelled => false,
            _ if app.wave_file(wave.id, "cancel").exists() => true,
            WaveStage::Leading => wave.lead.is_none_or(|id| {
                idle.iter().any(|lead| lead.id == id && (lead.is_over() || Worker::can_move(app, lead)))
            }),
            WaveStage::Proposed => {
                matches!(app.wave_answer(wave), Ok(Some(ApprovalState::Approved | ApprovalState::Used)))
            }
            WaveStage::Running => {
                let footings = wave.footings(&tasks);
                let has_work = footings.contains(&Footing::Ready)
                    || idle.iter().any(|task| super::crew::needs_foreman(app, task));
                footings.iter().all(Footing::is_settled)
                    || (has_work && elsewhere.len() < wave.choices.parallel)
            }
        }
    }

    /// Takes steps until the wave has ended or needs the user.
    pub fn advance(&mut self) -> Result<(), AppError> {
        loop {
            let stage = self.wave.stage;
            match stage {
                _ if self.must_pause() => return self.cancel_if_asked(),
                WaveStage::Leading => self.lead()?,
                WaveStage::Proposed if self.upholds()? && self.spend_approval()? => {
                    (self.wave.stage, self.wave.voided) = (WaveStage::Running, None);
                    self.save()?;
                }
                WaveStage::Running => self.run_crew()?,
                WaveStage::Proposed | WaveStage::Ended | WaveStage::Cancelled => {}
            }
            if self.wave.stage == stage {
                return self.cancel_if_asked();
            }
        }
    }

    /// Has a wave that ended look again at what was blocked, which the user may have mended.
    pub fn reopen(&mut self) -> Result<(), AppError> {
        self.wave.members.iter_mut().for_each(|member| member.conflict = None);
        if self.wave.stage == WaveStage::Ended && !self.wave.members.is_empty() {
            self.wave.stage = WaveStage::Running;
        }
        self.save()
    }

    /// Lets the tasks go on whose agents failed, as when a login had expired. No limit is renewed.
    pub fn lift_failures(&self) -> Result<(), AppError> {
        let has_failed = |task: &Task| {
            is_part_of(task, &self.wave)
                && task.hold.as_ref().is_some_and(|hold| hold.kind == HoldKind::Failed)
        };
        for task in self.app.tasks_of(&self.wave)?.values().filter(|task| has_failed(task)) {
            if let Some(mut worker) =
                Worker::try_take(self.app, task.id, &|_| {})?.filter(|worker| has_failed(&worker.task))
            {
                worker.task.hold = None;
                worker.save()?;
            }
        }
        Ok(())
    }

    pub fn save(&self) -> Result<(), AppError> {
        Ok(self.app.store.save(
            Table::Waves,
            self.wave.id,
            &self.wave,
            self.wave.is_open(),
            self.app.now(),
        )?)
    }

    pub(super) fn must_pause(&self) -> bool {
        let app = self.app;
        app.world.cancelled.load(Ordering::Relaxed)
            || app.store.is_stopped(None)
            || app.wave_file(self.wave.id, "cancel").exists()
    }

    /// Returns what names one of its effects for good.
    pub(super) fn origin(&self, effect: &str) -> String {
        format!("wave {} {effect}", self.wave.id)
    }

    fn cancel_if_asked(&mut self) -> Result<(), AppError> {
        let flag = self.app.wave_file(self.wave.id, "cancel");
        if flag.exists() {
            let footings = self.wave.footings(&self.app.tasks_of(&self.wave)?);
            if self.wave.is_open() || Footing::completed(&footings) < footings.len() {
                self.find_lost_tasks()?;
                cancel_tasks(self.app, &self.wave)?;
                self.withdraw()?;
                self.wave.stage = WaveStage::Cancelled;
                if self.wave.has_tasks() {
                    self.hand_off();
                }
                self.save()?;
            }
            fs_err::remove_file(flag)?;
        }
        Ok(())
    }
}

fn is_part_of(task: &Task, wave: &Wave) -> bool {
    task.berth.as_ref().is_some_and(|berth| berth.wave == wave.id)
}

fn cancel_tasks(app: &App, wave: &Wave) -> Result<(), AppError> {
    let tasks = app.tasks_of(wave)?;
    let open = tasks.values().filter(|task| !task.is_over() && is_part_of(task, wave));
    // All are called off first, so that none works on while another winds down.
    open.clone().try_for_each(|task| app.desk(task.id).recall(true, true))?;
    open.into_iter().try_for_each(|task| Worker::seize(app, task.id, true, &|_| {}).map(drop))
}
