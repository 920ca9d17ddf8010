//! Acting on what was heard. Each event is stored with its effect and its reply, in one write.

use jarvis_forge::Order;
use jarvis_knowledge::Scopes;
use jarvis_model::ApprovalState;
use jarvis_model::Manifest;
use jarvis_tasks::thread::pages::DIGITS;
use jarvis_tasks::thread::{Content, Thread};
use jarvis_tasks::{Hold, HoldKind, Stage};

use super::hearing::{Event, Word, gather};
use crate::commands::{TaskApprove, TaskCancel, TaskRetry, TaskRevise};
use crate::delegation::{Charter, Worker};
use crate::{AppError, Command};

const UNSOUND: &str =
    "This counts only in a plain comment that has not been edited. Please write it in a new one.";
const UNKNOWN: &str =
    "Jarvis knows `/jarvis approve DIGEST`, `/jarvis revise …`, `/jarvis retry` and `/jarvis cancel`.";

impl Worker<'_> {
    /// Brings a task from a forge up to date with it.
    pub fn listen_to_forge(&mut self) -> Result<(), AppError> {
        if self.task.thread.is_none() || self.app.store.is_stopped(Some(&self.task.session())) {
            return Ok(());
        }
        let scopes = self.app.load_scopes();
        for event in gather(self.app, &scopes, &self.task)? {
            if self.thread()?.end.is_none() {
                self.heed(&scopes, event)?;
                self.save()?;
            }
        }
        if self.task.has_feedback() {
            self.task.take_up_feedback();
            self.save()?;
        }
        Ok(())
    }

    pub(super) fn thread(&mut self) -> Result<&mut Thread, AppError> {
        self.task
            .thread
            .as_deref_mut()
            .ok_or_else(|| AppError::failed("the task is on no forge", "this is a fault of Jarvis"))
    }

    fn heed(&mut self, scopes: &Scopes, event: Event) -> Result<(), AppError> {
        match event {
            Event::PullChanged { outlet, state, base } => {
                let outlet = &mut self.thread()?.outlets[outlet];
                outlet.pull.iter_mut().for_each(|pull| pull.state = state);
                outlet.base = base;
            }
            Event::Ended(why) => {
                self.log(why);
                self.end(why)?;
                self.thread()?.outbox.add(0, Content::Cleaning);
            }
            Event::Deleted => {
                self.end("The issue was deleted.")?;
                let thread = self.thread()?;
                thread.is_deleted = true;
                thread.outbox.give_up();
                thread.outbox.add(0, Content::Cleaning);
            }
            Event::Edited { request, is_vouched } => {
                self.log("The issue was edited.");
                self.withdraw()?;
                self.task.request = request;
                self.task.replan(None);
                // Its author could otherwise have plan after plan made, at the user's cost.
                self.task.hold = (!is_vouched).then(|| Hold::new(HoldKind::Voided, "the issue was edited"));
            }
            Event::TipsMoved { outlet, tips } => self.look_for_conflict(scopes, outlet, tips)?,
            Event::Heard { key, what } => {
                match what {
                    Word::Order { order, by, pull_of } => {
                        let reply = self.obey(scopes, order, &by)?;
                        let thread = self.thread()?;
                        reply.into_iter().for_each(|reply| thread.say(pull_of, reply.into()));
                    }
                    Word::Unsound { pull_of } => self.thread()?.say(pull_of, UNSOUND.into()),
                    Word::Remark(remark) => {
                        self.log(&format!("Feedback: {}", remark.source));
                        self.thread()?.waiting.push(remark);
                    }
                    Word::Ignored(why) => why
                        .iter()
                        .for_each(|why| self.log(&format!("A comment does not count, since {why}."))),
                }
                self.thread()?.heard.insert(key);
            }
        }
        Ok(())
    }

    /// Returns the reply, if the command cannot be carried out.
    fn obey(&mut self, scopes: &Scopes, order: Order, by: &str) -> Result<Option<&'static str>, AppError> {
        let (stage, hold) = (self.task.stage, self.task.hold.as_ref().map(|hold| hold.kind));
        let asked = match order {
            Order::Revise(_) => Some(TaskRevise::MANIFEST),
            Order::Retry(_) => Some(TaskRetry::MANIFEST),
            Order::Cancel => Some(TaskCancel::MANIFEST),
            Order::Approve(_) | Order::Unknown => None,
        };
        let line =
            |manifest: Manifest| format!("jarvis {} {}, by {by} on the forge", manifest.name, self.task.id);
        let _permit = asked.map(|manifest| self.permit(manifest, &line(manifest))).transpose()?;
        let was_stuck = self.thread()?.outbox.stuck.is_some();
        self.thread()?.outbox.resume();
        match order {
            Order::Unknown => return Ok(Some(UNKNOWN)),
            Order::Approve(_) if stage > Stage::Planned && hold != Some(HoldKind::Voided) => {
                return Ok(Some("The plan has been approved already."));
            }
            Order::Approve(_) if hold == Some(HoldKind::Questions) => {
                return Ok(Some("The plan has open questions. Answer them with `/jarvis revise …`."));
            }
            Order::Approve(_) if stage != Stage::Planned || hold == Some(HoldKind::Voided) => {
                return Ok(Some("That plan no longer applies."));
            }
            Order::Approve(digest)
                if digest.len() < DIGITS || !self.task.digest().as_str().starts_with(&digest) =>
            {
                return Ok(Some(
                    "That is not the digest of the latest plan. Its comment has the whole command.",
                ));
            }
            Order::Approve(_) => {
                if self.upholds(&Charter::of(self.app, scopes, &self.task)?)? {
                    let permit = self.permit(
                        TaskApprove::MANIFEST,
                        &format!("jarvis task approve {}, by {by} on the forge", self.task.id),
                    )?;
                    self.approve(permit)?;
                }
            }
            Order::Revise(feedback) => {
                self.log(&format!("{by} asks for another plan."));
                self.withdraw()?;
                self.task.replan(Some(&feedback));
            }
            Order::Retry(None) if was_stuck => {}
            Order::Retry(note) => {
                self.log(&format!("{by} asks for another try."));
                let is_rejected = self.app.awaited_answer(&self.task)? == Some(ApprovalState::Rejected)
                    && stage == Stage::Planned;
                if stage == Stage::Planning
                    || hold == Some(HoldKind::Voided)
                    || is_rejected
                    || (stage == Stage::Planned && note.is_some())
                {
                    self.withdraw()?;
                    self.task.replan(note.as_deref());
                } else if stage == Stage::Planned && hold.is_none_or(|kind| kind == HoldKind::Questions) {
                    return Ok(Some("The plan waits for your answer. Its comment says how to give that."));
                } else if hold == Some(HoldKind::ByHand) {
                    return Ok(Some("Someone has taken this task over by hand."));
                } else {
                    self.task.retry(note.as_deref(), false);
                }
            }
            Order::Cancel => {
                self.log(&format!("{by} has cancelled it."));
                self.end("It was cancelled.")?;
            }
        }
        Ok(None)
    }

    /// One that is done keeps its outcome.
    fn end(&mut self, why: &str) -> Result<(), AppError> {
        self.withdraw()?;
        self.task.hold = None;
        if self.task.stage != Stage::Done || self.task.outcome() == Some(jarvis_model::Outcome::Blocked) {
            self.task.stage = Stage::Cancelled;
        }
        self.task.leave_forge(why);
        Ok(())
    }
}
