//! Carrying a task through the gate, its agent and its sandbox.
//!
//! A [`Worker`] takes one step after another, and stores the task before each has an effect. While an agent runs, its
//! hook and its `run` tool are processes of their own, which find their orders in the task's folder.

mod approval;
mod attempt;
mod charter;
mod delivery;
mod drafting;
mod forge;
mod knowledge;
mod precinct;
pub(crate) mod role;
mod sentry;
mod sites;
mod verification;
mod worker;

use std::path::PathBuf;

pub(crate) use charter::Charter;
pub(crate) use drafting::Draft;
pub(crate) use forge::{Clients, Round, Witness, take_issue};
use jarvis_knowledge::Settings;
use jarvis_model::TaskNotice;
use jarvis_store::Choice;
use jarvis_sys::path::{expand, real};
use jarvis_tasks::{Desk, Stage, Task};
pub use sentry::{answer_hook, run_command};
pub(crate) use worker::Worker;

use crate::{App, AppError};

impl App<'_> {
    /// Returns some tasks. An agent is shown none of a personal scope that its work is not part of.
    pub(crate) fn tasks(&self, choice: Choice) -> Result<Vec<Task>, AppError> {
        let mut tasks: Vec<_> = self
            .store
            .records(jarvis_store::Table::Tasks, choice)?
            .into_iter()
            .map(|(id, task)| Task { id, ..task })
            .collect();
        if !tasks.is_empty() && self.machine().calling_agent().is_some() {
            let scopes = self.load_scopes();
            let hidden = scopes.hidden_from(scopes.locate(&self.world.folder).scope);
            let is_hidden = |id: &String| hidden.iter().any(|scope| scope.id() == id);
            tasks.retain(|task| !task.repos.iter().flat_map(|repo| &repo.project).any(is_hidden));
        }
        Ok(tasks)
    }

    pub(crate) fn task(&self, id: i64) -> Result<Task, AppError> {
        let found = self.tasks(Choice::One(id))?.pop();
        found.ok_or_else(|| {
            AppError::failed(format!("there is no task {id}"), "`jarvis task list --all` shows them")
        })
    }

    /// Returns the folder that holds all worktrees.
    pub(crate) fn worktrees_root(&self, settings: &Settings) -> PathBuf {
        let beside_base = || format!("{}-worktrees", self.base.root().display());
        let root = settings.tasks.worktrees.clone().unwrap_or_else(beside_base);
        real(&expand(&root, &self.world.home, &self.world.home))
    }

    pub(crate) fn desk(&self, task: i64) -> Desk {
        Desk::new(&self.base.state(), task)
    }

    pub(crate) fn notice(&self, task: &Task) -> TaskNotice {
        let is_unchecked = task.stage == Stage::Planned && task.hold.is_none();
        match is_unchecked.then(|| Charter::of(self, &self.load_scopes(), task).ok()?.voids(task)).flatten() {
            Some(hold) => Task { hold: Some(hold), ..task.clone() }.notice(None, false),
            None => self.notice_as_held(task),
        }
    }

    /// Does the same for a task whose terms have just been checked.
    pub(crate) fn notice_as_held(&self, task: &Task) -> TaskNotice {
        task.notice(self.awaited_answer(task).ok().flatten(), self.desk(task.id).is_claimed())
    }

    pub(crate) fn task_notices(&self, choice: Choice) -> Result<Vec<TaskNotice>, AppError> {
        Ok(self.tasks(choice)?.iter().map(|task| self.notice(task)).collect())
    }
}
