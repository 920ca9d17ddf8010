//! A task's life on a forge: its issue, its pull requests, what was heard there, and what is still to be sent.
//!
//! This is part of the task's stored form, so one write holds both a change of state and all that tells of it.

mod announcing;
mod outbox;
pub mod pages;

use std::collections::BTreeSet;
use std::path::PathBuf;

use jarvis_forge::PullState;
use jiff::Timestamp;
pub use outbox::{Content, Letter, Outbox, Setback};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Cue, Repo, Stage, Task};

/// With this an agent's `blocked_on` starts if feedback needs a fresh plan.
pub(crate) const BEYOND: &str = "Beyond the plan:";
/// How often in a row failed CI starts an attempt, with no word from a person.
const MAX_CI_ROUNDS: u32 = 3;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Thread {
    /// Sets its markers apart from those of every other task.
    pub key: String,
    /// The issue's, in the first outlet.
    pub number: u64,
    /// The label that hands an issue over, and the event in which this one got it.
    pub label: String,
    pub labelling: u64,
    /// One for each of the task's repositories, and then one for each pull request of lessons.
    pub outlets: Vec<Outlet>,
    /// The comments and failures that have been dealt with, and Jarvis's own comments.
    pub heard: BTreeSet<String>,
    /// What an approval covers besides the plan.
    pub conditions: Vec<String>,
    /// The feedback that no attempt has been given, and that which has no reply yet.
    pub waiting: Vec<Remark>,
    pub answering: Vec<Remark>,
    pub ci_rounds: u32,
    /// How many steps in a row could not reach the forge.
    pub outages: u32,
    /// Why the forge is no longer listened to.
    pub end: Option<String>,
    pub is_deleted: bool,
    /// Why the forge cannot be read, if waiting does not cure that.
    pub unheard: Option<String>,
    pub status_comment: Option<u64>,
    pub outbox: Outbox,
    pub told: announcing::Told,
}

/// One repository on a forge, and one branch there.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Outlet {
    pub url: String,
    /// The scope whose card, or whose parent's, names the forge.
    pub scope: Option<String>,
    pub checkout: PathBuf,
    pub common: PathBuf,
    pub remote: String,
    /// The branch that its pull request is to be merged into.
    pub base: String,
    /// The last commit of its own branch that is both here and there.
    pub pushed: Option<String>,
    pub pull: Option<PullRequest>,
    /// The tips that were last tried for a conflict, and whether they had one.
    pub tried: String,
    pub conflicts: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PullRequest {
    pub number: u64,
    pub url: String,
    #[schemars(with = "String")]
    pub state: PullState,
    /// As Jarvis last set it.
    #[serde(rename = "draft")]
    pub is_draft: bool,
}

/// One piece of feedback on a pull request.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Remark {
    pub outlet: usize,
    /// Who said it and where, or the job that failed.
    pub source: String,
    pub text: String,
    pub is_from_ci: bool,
}

impl Thread {
    pub fn issue_url(&self) -> String {
        format!("{}/issues/{}", self.outlets.first().map_or("", |outlet| &outlet.url), self.number)
    }

    /// Returns whether the forge is still listened to, or has something to be told.
    pub fn is_live(&self) -> bool {
        self.end.is_none() || !self.outbox.letters.is_empty()
    }

    /// Queues a comment on an outlet's pull request, or with none on the issue.
    pub fn say(&mut self, pull_of: Option<usize>, body: String) {
        self.outbox.add(
            pull_of.unwrap_or(0),
            Content::Comment { is_on_pull: pull_of.is_some(), is_result: false, body },
        );
    }
}

impl Outlet {
    pub fn open_pull(&self) -> Option<&PullRequest> {
        self.pull.as_ref().filter(|pull| pull.state == PullState::Open)
    }

    /// Returns its repository, for git's calls that need no worktree.
    pub fn repo(&self) -> Repo {
        Repo { checkout: self.checkout.clone(), common: self.common.clone(), ..Repo::default() }
    }
}

impl Remark {
    pub fn text(&self) -> String {
        format!("{}: {}", self.source, self.text)
    }
}

impl Task {
    /// Returns the outlets of its own work.
    pub fn outlets(&self) -> &[Outlet] {
        self.thread.as_ref().and_then(|thread| thread.outlets.get(..self.repos.len())).unwrap_or_default()
    }

    /// Returns whether it has something to send by a time. A new one has its first status.
    pub fn has_post(&self, by: Timestamp) -> bool {
        self.thread
            .as_ref()
            .is_some_and(|thread| thread.outbox.next(by).is_some() || thread.told.is_nothing())
    }

    /// Returns whether feedback waits, and all that came of the last has been sent.
    pub fn has_feedback(&self) -> bool {
        let is_ready = |thread: &Thread| {
            thread.end.is_none() && !thread.waiting.is_empty() && !thread.outbox.is_publishing()
        };
        self.stage == Stage::Done && self.hold.is_none() && self.thread.as_deref().is_some_and(is_ready)
    }

    /// Starts another attempt, for the feedback that waits.
    pub fn take_up_feedback(&mut self) {
        let has_feedback = self.has_feedback();
        let Some(thread) = self.thread.as_mut().filter(|_| has_feedback) else { return };
        let remarks = std::mem::take(&mut thread.waiting);
        thread.ci_rounds =
            if remarks.iter().all(|remark| remark.is_from_ci) { thread.ci_rounds + 1 } else { 0 };
        if thread.ci_rounds > MAX_CI_ROUNDS {
            return thread.say(Some(remarks[0].outlet), pages::giving_up_on_ci(MAX_CI_ROUNDS));
        }
        thread.answering = remarks;
        self.release();
        (self.stage, self.cue) = (Stage::Working, Cue::Feedback);
    }

    /// Starts over from a fresh plan if the agent has found that the feedback needs one, and returns whether it has.
    pub(crate) fn outgrows_plan(&mut self, blocked_on: Option<&str>) -> bool {
        let says_so = blocked_on
            .is_some_and(|reason| reason.trim_start().to_lowercase().starts_with(&BEYOND.to_lowercase()));
        let Some(thread) = self.thread.as_mut().filter(|thread| says_so && !thread.answering.is_empty())
        else {
            return false;
        };
        thread.say(Some(thread.answering[0].outlet), pages::outgrown(blocked_on.unwrap_or_default()));
        self.replan(None);
        true
    }

    /// Stops listening to the forge, and sends none of the work that is not there yet.
    pub fn leave_forge(&mut self, why: &str) {
        let own = self.repos.len();
        let Some(thread) = self.thread.as_mut().filter(|thread| thread.end.is_none()) else { return };
        thread.end = Some(why.into());
        let has_pull = |letter: &Letter| thread.outlets[letter.outlet].pull.is_some();
        thread.outbox.letters.retain(|letter| match letter.content {
            Content::Push { .. } | Content::Pull { .. } => letter.outlet >= own,
            Content::Comment { is_on_pull, .. } => !is_on_pull || has_pull(letter),
            Content::Status(_) | Content::Label(_) | Content::Lessons | Content::Cleaning => true,
        });
        thread.outbox.resume();
    }
}
