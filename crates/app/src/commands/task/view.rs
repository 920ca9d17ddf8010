//! All that is shown of one task.

use std::path::PathBuf;

use jarvis_model::text::counted;
use jarvis_model::{Agent, Backend, Outcome, redact};
use jarvis_tasks::answer::{Plan, Report, Review};
use jarvis_tasks::evidence::{Check, Finding, Judged, judge};
use jarvis_tasks::thread::PullRequest;
use jarvis_tasks::{Attempt, Hold, HoldKind, Lesson, Repo, Repository, Site, Stage, Task};
use schemars::JsonSchema;
use serde::Serialize;

use crate::delegation::Charter;
use crate::{App, View};

#[derive(Debug, Serialize, JsonSchema)]
pub struct TaskView {
    pub id: i64,
    pub title: String,
    pub request: String,
    pub agent: Agent,
    pub project: Option<String>,
    pub state: Stage,
    /// The wave that it is part of.
    pub wave: Option<String>,
    /// Null while it can move without the user, or waits for its approval.
    pub outcome: Option<Outcome>,
    /// Where it stands, in words.
    pub standing: String,
    /// What to type next, after `jarvis`.
    pub next: Option<String>,
    pub hold: Option<Hold>,
    pub branch: Option<String>,
    /// Its worktree, or the folder that holds several, while that exists.
    pub worktree: Option<PathBuf>,
    pub repos: Vec<RepoView>,
    /// The URL of the issue that it came from.
    pub issue: Option<String>,
    /// Those of its work, and then those of its lessons.
    pub pull_requests: Vec<PullRequest>,
    /// How many comments, labels, pushes and pull requests are still to be sent.
    pub unsent: usize,
    pub plan: Option<Plan>,
    /// What an approval of the plan binds.
    pub digest: Option<String>,
    /// The plan's request in the registry.
    pub approval: Option<String>,
    /// What else the approval covers, while it is awaited: the sandbox, set-up, checks, paths and further tools.
    pub conditions: Vec<String>,
    pub report: Option<Report>,
    pub criteria: Vec<Judged>,
    pub checks: Vec<Check>,
    pub findings: Vec<Finding>,
    pub review: Option<Review>,
    pub changed: Vec<String>,
    /// Where its checks ran.
    pub sandbox: Option<Backend>,
    pub lessons: Vec<Lesson>,
    pub attempts: Vec<Attempt>,
    /// At the API's list prices.
    pub usd: Option<f64>,
    pub warnings: Vec<String>,
    #[serde(skip)]
    pub(super) falls_short: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "TaskRepo")]
pub struct RepoView {
    pub checkout: PathBuf,
    pub worktree: Option<PathBuf>,
    pub base: String,
    /// The tip of the task's branch, once that has a commit.
    pub commit: Option<String>,
}

impl View for TaskView {
    fn is_finding(&self) -> bool {
        self.falls_short
    }
}

impl TaskView {
    /// The task must have been let go of, or it shows as running.
    pub(super) fn of(app: &App, mut task: Task) -> Self {
        let (mut conditions, mut warnings) = (Vec::new(), Vec::new());
        if task.stage == Stage::Planned && task.hold.is_none() {
            match Charter::of(app, &app.load_scopes(), &task) {
                Ok(charter) => {
                    task.hold = charter.voids(&task);
                    (conditions, warnings) = (charter.conditions(), charter.warnings);
                }
                Err(error) => warnings.push(error.with_hint()),
            }
        }
        let existing =
            |repo: &Repo| task.worktree(repo).filter(|path| repo.site != Site::Absent && path.is_dir());
        let lost = task.repos.iter().filter(|repo| repo.site == Site::InUse && existing(repo).is_none());
        warnings.extend(
            lost.filter_map(|repo| task.worktree(repo))
                .map(|path| format!("its worktree {} is gone", app.short(&path))),
        );
        let has_moved = |branch: &&String| {
            let tip = |repo| {
                Repository::open(repo, None).and_then(|repository| repository.tip(branch)).ok().flatten()
            };
            task.stage == Stage::Done
                && task.repos.iter().any(|repo| tip(repo).is_some_and(|tip| Some(tip) != repo.tip))
        };
        warnings.extend(task.branch.iter().filter(has_moved).map(|branch| {
            format!("{branch} has moved since it was verified; `jarvis task retry {} --verify-only` verifies it again", task.id)
        }));
        let outbox = task.thread.as_ref().map(|thread| &thread.outbox);
        let (unsent, is_stuck) =
            outbox.map_or((0, false), |outbox| (outbox.letters.len(), outbox.stuck.is_some()));
        warnings.extend((unsent > 0 && !is_stuck).then(|| {
            format!("{} not yet on its forge; `jarvis work` goes on trying", counted(unsent, "update"))
        }));
        let repo_view = |repo: &Repo| RepoView {
            checkout: repo.checkout.clone(),
            worktree: existing(repo),
            base: repo.base.clone(),
            commit: repo.tip.clone().filter(|tip| *tip != repo.base),
        };
        let (notice, plan, evidence) =
            (app.notice_as_held(&task), task.current_plan(), task.evidence.as_ref());
        let criteria = plan
            .into_iter()
            .flat_map(|plan| &plan.criteria)
            .map(|criterion| judge(criterion, task.report.as_ref(), evidence));
        let has_stuck = task.hold.as_ref().is_some_and(|hold| hold.kind != HoldKind::Questions);
        Self {
            id: task.id,
            title: notice.title,
            request: redact(&task.request),
            agent: task.agent,
            project: notice.project,
            state: task.stage,
            wave: task.berth.as_ref().map(|berth| format!("W{}", berth.wave)),
            outcome: notice.outcome,
            standing: notice.standing,
            next: notice.next,
            worktree: task.folder.clone().filter(|_| task.repos.iter().any(|repo| existing(repo).is_some())),
            repos: task.repos.iter().map(repo_view).collect(),
            issue: task.thread.as_ref().map(|thread| thread.issue_url()),
            pull_requests: task
                .thread
                .iter()
                .flat_map(|thread| &thread.outlets)
                .filter_map(|outlet| outlet.pull.clone())
                .collect(),
            unsent,
            digest: plan.map(|_| task.digest().to_string()),
            conditions,
            criteria: criteria.collect(),
            plan: plan.cloned(),
            checks: evidence.map(|evidence| evidence.checks.clone()).unwrap_or_default(),
            findings: evidence.map(|evidence| evidence.findings.clone()).unwrap_or_default(),
            review: evidence.and_then(|evidence| evidence.review.clone()),
            changed: evidence.map(|evidence| evidence.changed.clone()).unwrap_or_default(),
            sandbox: evidence.map(|evidence| evidence.sandbox),
            usd: notice.usd,
            warnings,
            falls_short: has_stuck || is_stuck,
            hold: task.hold,
            branch: task.branch,
            approval: task.approval,
            report: task.report,
            lessons: task.lessons,
            attempts: task.attempts,
        }
    }

    /// Makes anything but a completed task a finding.
    pub(super) fn of_run(self) -> Self {
        Self { falls_short: self.falls_short || self.outcome != Some(Outcome::Completed), ..self }
    }

    pub(super) fn only_shown(self) -> Self {
        Self { falls_short: false, ..self }
    }

    /// Returns all that a person approves.
    pub fn proposal(&self) -> String {
        let plan = self.plan.iter().map(Plan::text);
        let digest = self.digest.iter().map(|digest| format!("Digest: {}", &digest[..12]));
        Vec::from_iter(plan.chain(self.conditions.iter().cloned()).chain(digest)).join("\n")
    }
}
