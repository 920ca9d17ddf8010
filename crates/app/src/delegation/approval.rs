//! A plan's approval, in the one registry.

use jarvis_gate::{Extent, Permit, Reply, TASK_PLAN};
use jarvis_model::{Action, Actor, Approval, ApprovalId, ApprovalState, Deed, Objection};
use jarvis_tasks::answer::Plan;
use jarvis_tasks::{Stage, Task};

use super::Worker;
use crate::commands::TaskRun;
use crate::{App, AppError, Command};

impl App<'_> {
    /// Returns the state of the request that a task waits for, if one stands.
    pub(crate) fn awaited_answer(&self, task: &Task) -> Result<Option<ApprovalState>, AppError> {
        let found = match (&task.hold, task.stage) {
            (Some(hold), _) => match hold.approval.as_deref().and_then(ApprovalId::parse) {
                Some(id) => {
                    self.store.read_registry(self.now(), |registry| registry.approval(id.number()))?
                }
                None => None,
            },
            (None, Stage::Planned) => with_plan(task, |action, ask| self.gate().proposal(action, ask))?,
            (None, _) => None,
        };
        Ok(found.map(|approval| approval.state))
    }
}

impl Worker<'_> {
    /// Puts the plan before the user, unless it already is.
    pub(super) fn propose(&mut self) -> Result<Approval, AppError> {
        let approval = with_plan(&self.task, |action, ask| self.app.gate().propose(action, ask))?;
        if self.task.approval != Some(approval.id.to_string()) {
            self.task.approval = Some(approval.id.to_string());
            self.save()?;
        }
        Ok(approval)
    }

    #[expect(clippy::disallowed_methods, reason = "a person gave this answer")]
    pub fn approve(&mut self, permit: Permit) -> Result<(), AppError> {
        let id = self.propose()?.id;
        self.app.gate().answer(permit, id.number(), Reply::Yes(Extent::Once))?;
        self.log(&format!("The plan was approved ({id})."));
        Ok(())
    }

    /// Uses up the plan's approval, and returns whether there was one.
    pub(super) fn spend_approval(&mut self) -> Result<bool, AppError> {
        self.propose()?;
        Ok(with_plan(&self.task, |action, ask| self.app.gate().spend(action, ask))?)
    }

    /// Takes back what the task has put before the user.
    pub(super) fn withdraw(&self) -> Result<(), AppError> {
        let asked = self.task.hold.iter().flat_map(|hold| &hold.approval).chain(&self.task.approval);
        Ok(asked.filter_map(|id| ApprovalId::parse(id)).try_for_each(|id| self.app.gate().withdraw(id))?)
    }
}

/// Returns an action of Jarvis on a task, which the ledger and the registry show as `line`.
pub(super) fn action<'a>(task: &'a Task, session: &'a str, line: &'a str) -> Action<'a> {
    Action {
        actor: Actor::Task(session),
        deed: Deed::Command { manifest: TaskRun::MANIFEST, only_shows: false, line },
        folder: task.repos.first().map_or("".as_ref(), |repo| &repo.checkout),
        project: task.project(),
        realm: session,
    }
}

fn with_plan<T>(task: &Task, act: impl FnOnce(&Action, &Objection) -> T) -> T {
    let plan = task.plan.as_ref().map(Plan::text).unwrap_or_default();
    let line = format!("the plan of task {}: {}\n{plan}\nDigest: {}", task.id, task.title(), task.digest());
    let ask = Objection {
        rule: TASK_PLAN.into(),
        reason: "a task runs only on a plan that a person has approved".into(),
        safe_path: format!("read it with `jarvis task show {}`", task.id),
    };
    act(&action(task, &task.session(), &line), &ask)
}
