//! A wave: a goal, a list of tasks with dependencies, and where each stands. This is its stored form, so a field that
//! is added needs a default.

mod account;
pub mod handoff;
mod lead;
mod list;

use std::collections::BTreeMap;

pub use account::Account;
use jarvis_model::text::{clip, one_line};
use jarvis_model::{Agent, Digest, Outcome, TaskRules, redact};
use jiff::Timestamp;
pub use lead::{Berth, Lead};
pub use list::{Job, List, Written, earlier_task};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{HoldKind, Repo, Stage, Task, Terms};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Wave {
    #[serde(skip)]
    pub id: i64,
    pub goal: String,
    pub created_at: Timestamp,
    /// Its `base` is where the tasks with no predecessor start.
    pub repo: Repo,
    pub choices: Choices,
    pub stage: WaveStage,
    pub follows: Option<i64>,
    pub followed_by: Option<i64>,
    /// The tasks that were to propose its list, and the one that is at it now.
    pub leads: Vec<i64>,
    pub lead: Option<i64>,
    /// What the user said of earlier lists.
    pub feedback: Vec<String>,
    pub summary: String,
    pub members: Vec<Member>,
    /// All that it may cost, and the part of that which is kept for the next wave's lead.
    pub cents: u64,
    pub lead_cents: u64,
    /// The sandbox, the set-up and the project's own checks, in words.
    pub conditions: Vec<String>,
    /// How often what an approval covers has been set.
    pub revision: u32,
    pub approval: Option<String>,
    /// How many of its tasks were completed when the next wave was made.
    pub completed_for_next: usize,
    /// What voided its last approval.
    pub voided: Option<String>,
}

/// What the user chose, which later waves take over.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Choices {
    pub parallel: usize,
    pub cents: Option<u64>,
    /// For the lead, and for tasks whose roles name none.
    pub agent: Option<Agent>,
    pub model: Option<String>,
    pub proposes_next: bool,
    /// The most for this wave's own lead, if an earlier wave's approval has set that.
    pub lead_cents: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WaveStage {
    /// A lead is to propose its list.
    Leading,
    Proposed,
    Running,
    Ended,
    Cancelled,
}

/// One entry of the list, as it is approved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub job: Job,
    /// Its agent, model, paths and limits.
    pub chosen: TaskRules,
    pub terms: Terms,
    /// It is made when its predecessors are completed.
    pub task: Option<i64>,
    /// Why their work cannot be its start.
    pub conflict: Option<String>,
}

/// Where a member stands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Footing {
    /// Its predecessors are completed, and it has no task yet.
    Ready,
    /// For this predecessor.
    Waits(String),
    /// Its task can still go on, by itself or at a word from the user.
    Underway,
    Completed,
    /// Its task has ended in another way.
    Failed,
    /// It never got a task, for this reason.
    Blocked(String),
}

impl Wave {
    pub fn new(goal: &str, repo: Repo, choices: Choices, now: Timestamp) -> Self {
        Self {
            id: 0,
            goal: redact(goal),
            created_at: now,
            repo,
            choices,
            stage: WaveStage::Leading,
            follows: None,
            followed_by: None,
            leads: Vec::new(),
            lead: None,
            feedback: Vec::new(),
            summary: String::new(),
            members: Vec::new(),
            cents: 0,
            lead_cents: 0,
            conditions: Vec::new(),
            revision: 0,
            approval: None,
            completed_for_next: 0,
            voided: None,
        }
    }

    pub fn name(&self) -> String {
        format!("W{}", self.id)
    }

    pub fn title(&self) -> String {
        clip(&one_line(&redact(&self.goal)), 72).into()
    }

    pub fn is_open(&self) -> bool {
        !matches!(self.stage, WaveStage::Ended | WaveStage::Cancelled)
    }

    /// Returns the digest of all that an approval covers.
    pub fn digest(&self) -> Digest {
        let members: Vec<_> =
            self.members.iter().map(|member| (&member.job, &member.chosen, &member.terms)).collect();
        let identity = (self.id, self.created_at, self.revision, &self.repo.common, &self.repo.base);
        let covered = (identity, &self.goal, &self.choices, self.cents, self.lead_cents, members);
        Digest::of([serde_json::to_vec(&covered).unwrap_or_default()])
    }

    pub fn has_tasks(&self) -> bool {
        self.members.iter().any(|member| member.task.is_some())
    }

    /// Returns the branch on which the user can merge a member's predecessors by hand.
    pub fn merge_branch(&self, member: &str) -> String {
        format!("jarvis/task-w{}-{member}", self.id)
    }

    /// Returns the task that a name in `after` stands for, once there is one.
    pub fn task_named(&self, name: &str) -> Option<i64> {
        earlier_task(name).or_else(|| self.members.iter().find(|member| member.job.name == name)?.task)
    }

    /// Returns the IDs of all tasks that it has or rests on.
    pub fn task_ids(&self) -> impl Iterator<Item = i64> {
        let earlier =
            self.members.iter().flat_map(|member| &member.job.after).filter_map(|name| earlier_task(name));
        self.members.iter().filter_map(|member| member.task).chain(earlier).chain(self.leads.iter().copied())
    }

    /// Returns where each member stands. The list has every member after its predecessors.
    pub fn footings(&self, tasks: &BTreeMap<i64, Task>) -> Vec<Footing> {
        let of_task = |id: i64| tasks.get(&id).map_or(Footing::Failed, Footing::of);
        let mut footings: Vec<Footing> = Vec::new();
        for member in &self.members {
            let of_name = |name: &String| match self.members.iter().position(|other| other.job.name == *name)
            {
                Some(at) => footings.get(at).cloned().unwrap_or(Footing::Failed),
                None => earlier_task(name).map_or(Footing::Failed, of_task),
            };
            let before: Vec<_> = member.job.after.iter().map(|name| (name, of_name(name))).collect();
            let lost =
                before.iter().find(|(_, footing)| matches!(footing, Footing::Failed | Footing::Blocked(_)));
            let awaited = before.iter().find(|(_, footing)| *footing != Footing::Completed);
            footings.push(match (member.task, lost, awaited, &member.conflict) {
                (Some(id), ..) => of_task(id),
                (None, Some((name, _)), ..) => Footing::Blocked(format!("{name} is not completed")),
                (None, None, Some((name, _)), _) => Footing::Waits((*name).clone()),
                (None, None, None, Some(conflict)) => Footing::Blocked(conflict.clone()),
                (None, None, None, None) => Footing::Ready,
            });
        }
        footings
    }
}

impl Footing {
    fn of(task: &Task) -> Self {
        let has_given_up =
            task.hold.as_ref().is_some_and(|hold| matches!(hold.kind, HoldKind::Limit | HoldKind::Failed));
        match task.outcome() {
            Some(Outcome::Completed) => Self::Completed,
            _ if has_given_up || matches!(task.stage, Stage::Done | Stage::Cancelled) => Self::Failed,
            _ => Self::Underway,
        }
    }

    pub fn completed(footings: &[Self]) -> usize {
        footings.iter().filter(|own| **own == Self::Completed).count()
    }

    pub fn is_settled(&self) -> bool {
        matches!(self, Self::Completed | Self::Failed | Self::Blocked(_))
    }
}
