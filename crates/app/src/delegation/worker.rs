//! Holding one task, and moving it as far as it can go.

use std::cell::Cell;

use jarvis_gate::Permit;
use jarvis_model::{Action, ApprovalState, Deed, Digest, Manifest};
use jarvis_tasks::thread::Outbox;
use jarvis_tasks::{Claim, Cue, Desk, End, Ending, Hold, HoldKind, Purpose, Snapshot, Stage, Task};

use super::Charter;
use crate::{App, AppError};

pub(crate) struct Worker<'a> {
    pub task: Task,
    pub(super) app: &'a App<'a>,
    pub(super) desk: Desk,
    pub(super) claim: Claim,
    /// The work as it was kept when its agent answered, a moment ago.
    pub(super) snapshots: Option<Vec<Snapshot>>,
    say: &'a dyn Fn(&str),
    /// How much of the log has been said.
    said: Cell<u64>,
}

impl<'a> Worker<'a> {
    /// Takes a task, unless another process has it, and settles what a crash has left open.
    pub fn try_take(app: &'a App, id: i64, say: &'a dyn Fn(&str)) -> Result<Option<Self>, AppError> {
        let desk = app.desk(app.task(id)?.id);
        let Some(claim) = desk.claim()? else { return Ok(None) };
        let mut worker = Self {
            task: app.task(id)?,
            app,
            said: desk.log_length().into(),
            desk,
            claim,
            snapshots: None,
            say,
        };
        worker.recover()?;
        worker.desk.recall(false, false)?;
        worker.cancel_if_asked()?;
        Ok(Some(worker))
    }

    pub fn take(app: &'a App, id: i64, say: &'a dyn Fn(&str)) -> Result<Self, AppError> {
        Self::try_take(app, id, say)?.ok_or_else(|| {
            AppError::failed(
                format!("another Jarvis is working on task {id}"),
                format!("`jarvis task logs -f {id}` follows it"),
            )
        })
    }

    /// Takes a task from whoever has it. With `for_good`, it is cancelled too.
    pub fn seize(app: &'a App, id: i64, for_good: bool, say: &'a dyn Fn(&str)) -> Result<Self, AppError> {
        let desk = app.desk(app.task(id)?.id);
        for _ in 0..400 {
            desk.recall(for_good, true)?;
            if let Some(worker) = Self::try_take(app, id, say)? {
                return Ok(worker);
            }
        }
        Self::take(app, id, say)
    }

    /// Returns whether `jarvis work` can move a task without the user.
    pub fn can_move(app: &App, task: &Task) -> bool {
        let is_approved =
            || matches!(app.awaited_answer(task), Ok(Some(ApprovalState::Approved | ApprovalState::Used)));
        let is_free = match (&task.hold, task.stage) {
            _ if app.store.is_stopped(Some(&task.session())) => false,
            _ if task.is_over() => task.has_feedback(),
            _ if app.desk(task.id).is_recalled(true) => true,
            (None, Stage::Planned) => task.approval.is_none() || is_approved(),
            (None, _) => true,
            (Some(hold), _) => match hold.kind {
                HoldKind::Interrupted | HoldKind::Stopped => true,
                HoldKind::RateLimit | HoldKind::Offline => hold.until.is_none_or(|until| until <= app.now()),
                HoldKind::Asked => is_approved(),
                HoldKind::Questions
                | HoldKind::Voided
                | HoldKind::Limit
                | HoldKind::Failed
                | HoldKind::ByHand => false,
            },
        };
        is_free && !app.desk(task.id).is_recalled(false)
    }

    /// Takes steps until the task is past `last`, is held, or waits for its approval.
    pub fn advance(&mut self, last: Stage) -> Result<(), AppError> {
        let mut is_moving = true;
        while is_moving && self.task.hold.is_none() && !self.task.is_over() && self.task.stage <= last {
            self.post()?;
            let stepped = self.interruption().is_none().then(|| self.step(last));
            match (stepped, self.interruption()) {
                (Some(Ok(moved)), _) => {
                    is_moving = moved;
                    self.task.thread.iter_mut().for_each(|thread| thread.outages = 0);
                }
                // The signal that interrupts Jarvis makes its git fail too.
                (_, Some(Ending { end, text, .. })) => {
                    let kind = if end == End::Stopped { HoldKind::Stopped } else { HoldKind::Interrupted };
                    self.task.hold = Some(Hold::new(kind, text));
                }
                (Some(Err(error)), None) => self.task.hold = Some(self.hold_for(&error)),
                (None, None) => {}
            }
            self.note_outcome();
            self.save()?;
            if self.task.hold.is_some() || self.task.is_over() {
                self.log(&format!("Task {}: {}", self.task.id, self.task.notice(None, true).standing));
            }
        }
        self.cancel_if_asked()
    }

    /// Has the gate judge and record something that Jarvis does for the task.
    pub(super) fn permit(&self, manifest: Manifest, line: &str) -> Result<Permit, AppError> {
        let session = self.task.session();
        let action = Action {
            deed: Deed::Command { manifest, only_shows: false, line },
            ..super::approval::action(&self.task, &session, line)
        };
        Ok(self.app.gate().decide_own(&action)?)
    }

    /// Returns whether all that the plan's approval covers is as it was, and voids the plan if not.
    pub fn upholds(&mut self, charter: &Charter) -> Result<bool, AppError> {
        let Some(hold) = charter.voids(&self.task) else { return Ok(true) };
        self.withdraw()?;
        self.task.hold = Some(hold);
        self.save().map(|()| false)
    }

    pub fn replan(&mut self, feedback: Option<&str>) -> Result<(), AppError> {
        self.withdraw()?;
        self.task.replan(feedback);
        self.save()
    }

    /// Lets go of the task.
    pub fn finish(self) -> Task {
        self.task
    }

    pub fn save(&mut self) -> Result<(), AppError> {
        self.task.updated_at = self.app.now();
        self.task.announce();
        Ok(self.app.store.save(
            jarvis_store::Table::Tasks,
            self.task.id,
            &self.task,
            self.task.is_open(),
            self.task.updated_at,
        )?)
    }

    pub fn log(&self, text: &str) {
        self.desk.log(self.app.now(), text);
        self.relay();
    }

    /// Says what has been added to the log, by any process.
    pub(super) fn relay(&self) {
        let mut offset = self.said.get();
        self.desk.read_log(&mut offset).lines().for_each(self.say);
        self.said.set(offset);
    }

    /// Returns why the work must end now, if it must.
    pub(super) fn interruption(&self) -> Option<Ending> {
        let (end, why) = if self.desk.is_recalled(true) {
            (End::Interrupted, "it was cancelled")
        } else if self.desk.is_recalled(false) {
            (End::Interrupted, "it was called back")
        } else if self.app.store.is_stopped(Some(&self.task.session())) {
            (End::Stopped, "it was stopped with `jarvis stop`, which `jarvis resume` lifts")
        } else if self.app.is_cancelled() {
            (End::Interrupted, "Jarvis was interrupted")
        } else {
            return None;
        };
        Some(Ending::new(end, why))
    }

    /// Takes one step, and returns whether there may be another.
    fn step(&mut self, last: Stage) -> Result<bool, AppError> {
        let scopes = self.app.load_scopes();
        let charter = Charter::of(self.app, &scopes, &self.task)?;
        let stage = self.task.stage;
        match stage {
            Stage::Planning => self.plan(&charter)?,
            // What was verified under the approval is delivered, also when a crash came in between.
            Stage::Delivering if self.absorb(&scopes)? => {}
            Stage::Delivering => self.deliver()?,
            _ if !self.upholds(&charter)? => {}
            Stage::Planned if last == Stage::Planned => return self.propose().map(|_| false),
            Stage::Planned if self.spend_approval()? => self.task.stage = Stage::Preparing,
            Stage::Planned | Stage::Done | Stage::Cancelled => return Ok(false),
            _ if !self.furnish(&charter, true)? => {}
            Stage::Preparing => self.task.stage = Stage::Working,
            Stage::Working if self.task.cue == Cue::Feedback && self.absorb(&scopes)? => {}
            Stage::Working => self.attempt(&charter, Purpose::Work)?,
            Stage::Verifying => self.verify(&charter)?,
            Stage::Reviewing => self.attempt(&charter, Purpose::Review)?,
        }
        Ok(true)
    }

    fn plan(&mut self, charter: &Charter) -> Result<(), AppError> {
        // A repair belongs to the plan that it mends, and so to the terms that the planner saw.
        if !matches!(self.task.cue, Cue::Repair(_)) {
            self.task.terms = charter.terms.clone();
            self.task.thread.iter_mut().for_each(|thread| thread.conditions = charter.conditions());
            self.follow_bases(charter)?;
        }
        let is_ready =
            if self.task.branch.is_some() { self.furnish(charter, true)? } else { self.check_out(charter)? };
        let purpose = if self.task.lead().is_some() { Purpose::Lead } else { Purpose::Plan };
        if is_ready { self.attempt(charter, purpose) } else { Ok(()) }
    }

    /// A forge that is out of reach is tried again for a while.
    pub(super) fn hold_for(&mut self, error: &AppError) -> Hold {
        let (now, reason) =
            (self.app.now(), error.with_hint().replace(&*self.app.world.home.to_string_lossy(), "~"));
        let until = self.task.thread.as_mut().filter(|_| error.is_passing()).and_then(|thread| {
            let until = Outbox::retry_time(thread.outages, now);
            thread.outages = if until.is_some() { thread.outages + 1 } else { 0 };
            until
        });
        Hold {
            until,
            ..Hold::new(if until.is_some() { HoldKind::Offline } else { HoldKind::Failed }, reason)
        }
    }

    fn cancel_if_asked(&mut self) -> Result<(), AppError> {
        if !self.desk.is_recalled(true) {
            return Ok(());
        }
        if !self.task.is_over() || self.task.falls_short() {
            self.withdraw()?;
            (self.task.stage, self.task.hold) = (Stage::Cancelled, None);
            self.save()?;
            self.log("Cancelled.");
        } else if self.task.thread.is_some() {
            self.task.leave_forge("It was cancelled.");
            self.save()?;
        }
        Ok(self.desk.recall(true, false)?)
    }

    /// Tells the ledger of an outcome. After a crash it is told again, under the same key.
    fn note_outcome(&self) {
        let task = &self.task;
        if let Some(outcome) = task.outcome() {
            let (session, line) = (task.session(), format!("task {}: {}", task.id, task.title()));
            let trees = task.evidence.as_ref().map(|evidence| &evidence.trees);
            let event = format!("{:?}", (task.created_at, task.attempts.len(), outcome, &task.hold, trees));
            let key = Digest::of([&line, &event]).as_str()[..24].into();
            self.app.gate().note_task(&super::approval::action(task, &session, &line), key, task.id, outcome);
        }
    }
}
