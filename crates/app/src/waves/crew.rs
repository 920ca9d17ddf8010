//! Running a wave's tasks side by side, each from its predecessors' work.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::mpsc;
use std::time::Duration;

use jarvis_model::text::clip;
use jarvis_store::{Choice, Table};
use jarvis_tasks::wave::{Footing, WaveStage, handoff};
use jarvis_tasks::{HoldKind, Repository, Stage, Task};

use super::{Foreman, Say, staffing};
use crate::delegation::Worker;
use crate::{App, AppError};

const LOOK_TIME: Duration = Duration::from_millis(500);
const MAX_INHERITED_BYTES: usize = 24_000;

type Tasks = BTreeMap<i64, Task>;

/// Returns whether a task can move, or was voided under the wave's approval, which must then be renewed.
pub(super) fn needs_foreman(app: &App, task: &Task) -> bool {
    Worker::can_move(app, task) || is_voided(task)
}

fn is_voided(task: &Task) -> bool {
    task.approving_wave().is_some() && task.hold.as_ref().is_some_and(|hold| hold.kind == HoldKind::Voided)
}

/// Moves a task as far as it can go, unless another process has it.
pub(super) fn work_on(app: &App, id: i64, name: &str, say: Say) -> Result<(), AppError> {
    let say = |line: &str| say(&format!("[{name}] {line}"));
    let Some(mut worker) = Worker::try_take(app, id, &say)? else { return Ok(()) };
    if Worker::can_move(app, &worker.task) {
        worker.task.hold = None;
        worker.advance(Stage::Done)?;
    }
    Ok(())
}

impl Foreman<'_> {
    /// Returns when no task can move. If all are settled by then, the wave has ended.
    pub(super) fn run_crew(&mut self) -> Result<(), AppError> {
        let (app, say, (tell, news)) = (self.app, self.say, mpsc::channel());
        let (mut busy, mut fault) = (BTreeSet::new(), None);
        self.find_lost_tasks()?;
        std::thread::scope(|threads| {
            loop {
                let may_start =
                    fault.is_none() && self.wave.stage == WaveStage::Running && !self.must_pause();
                let (due, waits) = match may_start.then(|| self.due_tasks(&busy)).transpose() {
                    Ok(found) => found.unwrap_or_default(),
                    Err(error) => {
                        fault = Some(error);
                        Default::default()
                    }
                };
                for (id, name) in due {
                    let tell = tell.clone();
                    busy.insert(id);
                    threads.spawn(move || drop(tell.send((id, work_on(app, id, &name, say)))));
                }
                if busy.is_empty() && !waits {
                    break;
                }
                if let Ok((id, result)) = news.recv_timeout(LOOK_TIME) {
                    busy.remove(&id);
                    fault = fault.take().or(result.err());
                }
            }
        });
        fault.map_or(Ok(()), Err)?;
        if self.wave.stage == WaveStage::Running
            && !self.must_pause()
            && self.wave.footings(&app.tasks_of(&self.wave)?).iter().all(Footing::is_settled)
        {
            self.conclude()?;
        }
        Ok(())
    }

    /// A crash may have come between making a task and noting that.
    pub(super) fn find_lost_tasks(&mut self) -> Result<(), AppError> {
        for at in 0..self.wave.members.len() {
            if self.wave.members[at].task.is_none() {
                self.wave.members[at].task =
                    self.app.tasks(Choice::OfOrigin(&self.origin_of(at)))?.pop().map(|task| task.id);
            }
        }
        Ok(())
    }

    /// Returns the tasks to start now, which are made if need be, and whether to wait for any that others have.
    fn due_tasks(&mut self, busy: &BTreeSet<i64>) -> Result<(Vec<(i64, String)>, bool), AppError> {
        let (app, tasks) = (self.app, self.app.tasks_of(&self.wave)?);
        let idle = self
            .wave
            .members
            .iter()
            .filter_map(|member| tasks.get(&member.task?))
            .filter(|task| !busy.contains(&task.id));
        let elsewhere: Vec<_> =
            idle.clone().map(|task| task.id).filter(|id| app.desk(*id).is_claimed()).collect();
        let is_paused = |task: &Task| task.hold.as_ref().is_some_and(|hold| hold.kind == HoldKind::RateLimit);
        let waits = self.is_patient && (!elsewhere.is_empty() || idle.clone().any(is_paused));
        let (mut due, mut is_upheld) = (Vec::new(), false);
        for (at, footing) in self.wave.footings(&tasks).into_iter().enumerate() {
            let known = self.wave.members[at].task.and_then(|id| tasks.get(&id));
            let is_free = |task: &Task| {
                !busy.contains(&task.id) && !elsewhere.contains(&task.id) && needs_foreman(app, task)
            };
            if !known.map_or(footing == Footing::Ready, is_free) {
                continue;
            } else if busy.len() + elsewhere.len() + due.len() >= self.wave.choices.parallel {
                break;
            } else if !is_upheld && !self.upholds()? {
                (self.say)("What the approval covers has changed, so no further task starts.");
                return Ok(Default::default());
            }
            is_upheld = true;
            let id = match known {
                Some(task) if is_voided(task) || task.terms != self.wave.members[at].terms => {
                    self.renew(at, task.id).map(|()| Some(task.id))?
                }
                Some(task) => Some(task.id),
                None => self.make_task(at, &tasks)?,
            };
            due.extend(id.map(|id| (id, self.wave.members[at].job.name.clone())));
        }
        Ok((due, waits))
    }

    /// Puts a task under the terms that the wave's latest approval saw.
    fn renew(&self, at: usize, id: i64) -> Result<(), AppError> {
        let Some(mut worker) =
            Worker::try_take(self.app, id, &|_| {})?.filter(|worker| worker.task.approving_wave().is_some())
        else {
            return Ok(());
        };
        let member = &self.wave.members[at];
        worker.task.hold.take_if(|hold| hold.kind == HoldKind::Voided);
        worker.task.terms = member.terms.clone();
        (worker.task.chosen.agent, worker.task.chosen.model) =
            (member.chosen.agent, member.chosen.model.clone());
        // Another agent cannot carry on a session.
        if let Some(agent) = member.chosen.agent.filter(|agent| *agent != worker.task.agent) {
            worker.task.agent = agent;
            worker.task.attempts.iter_mut().for_each(|attempt| attempt.session = None);
        }
        worker.save()
    }

    /// Makes a member's task, unless its predecessors conflict.
    fn make_task(&mut self, at: usize, tasks: &Tasks) -> Result<Option<i64>, AppError> {
        let member = self.wave.members[at].clone();
        let task_named = |name: &String| Some((name.clone(), tasks.get(&self.wave.task_named(name)?)?));
        let before: Vec<_> = member.job.after.iter().filter_map(task_named).collect();
        match self.merge(&member.job.name, &before)? {
            Ok(base) => {
                let words = |(name, task): &(String, &Task)| {
                    format!("- {name}: {}\n  - {}\n", task.title(), handoff::returned(task).join("\n  - "))
                };
                let inheritance =
                    clip(&before.iter().map(words).collect::<String>(), MAX_INHERITED_BYTES).into();
                let task = staffing::task_of(self.app, &self.wave, &member, base, inheritance);
                self.wave.members[at].task =
                    Some(self.app.record_once(Table::Tasks, &self.origin_of(at), &task)?);
            }
            Err(conflict) => {
                (self.say)(&format!("[{}] Blocked: {conflict}", member.job.name));
                self.wave.members[at].conflict = Some(conflict);
            }
        }
        self.save().map(|()| self.wave.members[at].task)
    }

    /// Returns the commit with the wave's base and all that was verified of some tasks, or where they conflict.
    /// What the user has merged by hand comes first.
    fn merge(&self, name: &str, before: &[(String, &Task)]) -> Result<Result<String, String>, AppError> {
        let (repository, mut base) = (Repository::open(&self.wave.repo, None)?, self.wave.repo.base.clone());
        let by_hand = repository.tip(&self.wave.merge_branch(name))?;
        if let Some(commit) = by_hand.filter(|commit| repository.leads_to(&base, commit).unwrap_or(false)) {
            base = commit;
        }
        for (at, (other, task)) in before.iter().enumerate() {
            let Some(tip) = task.repos.first().map(|repo| repo.tip.as_ref().unwrap_or(&repo.base)) else {
                continue;
            };
            if repository.leads_to(&base, tip)? {
                base.clone_from(tip);
            } else if !repository.leads_to(tip, &base)? {
                let tree = match repository.merged(&base, tip)? {
                    Ok(tree) => tree,
                    Err(files) => {
                        let earlier =
                            Vec::from_iter(before[..at].iter().map(|(name, _)| name.as_str())).join(" and ");
                        let earlier = if earlier.is_empty() { "the wave's base" } else { &earlier };
                        return Ok(Err(format!(
                            "{other} conflicts with {earlier} in {}",
                            clip(&files.join(", "), 300)
                        )));
                    }
                };
                base =
                    repository.loose_commit(&[&base, tip], &tree, &format!("Merge {other} for {name}\n"))?;
            }
        }
        Ok(Ok(base))
    }

    fn origin_of(&self, at: usize) -> String {
        self.origin(&format!("task {}", self.wave.members[at].job.name))
    }
}
