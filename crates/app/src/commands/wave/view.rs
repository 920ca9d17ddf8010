//! `jarvis wave show` and `list`, and how a wave is shown.

use std::collections::BTreeMap;

use jarvis_gate::Permit;
use jarvis_model::text::counted;
use jarvis_model::{Agent, ApprovalState, Manifest, Outcome};
use jarvis_store::Choice;
use jarvis_tasks::answer::Criterion;
use jarvis_tasks::wave::{Footing, Member, Wave, WaveStage, earlier_task, handoff};
use jarvis_tasks::{HoldKind, Purpose, Task};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::table::shows;
use crate::waves::proposal;
use crate::{App, AppError, Command, Dialogue, View};

/// Show a wave's list or its outcomes, and its cost by role and for each accepted result.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct WaveShow {
    /// The wave, such as W2
    pub id: String,
}

/// List the waves.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct WaveList {}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Waves {
    pub waves: Vec<WaveView>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct WaveView {
    /// Such as W2.
    pub id: String,
    pub goal: String,
    pub project: Option<String>,
    pub state: WaveStage,
    /// Where it stands, in words.
    pub standing: String,
    pub needs_user: bool,
    /// What to type next, after `jarvis`.
    pub next: Option<String>,
    pub follows: Option<String>,
    pub followed_by: Option<String>,
    /// What its lead said of the list.
    pub summary: String,
    /// While it waits for an approval: all that this covers in words, its digest, and the request in the registry.
    pub proposal: Option<String>,
    pub digest: Option<String>,
    pub approval: Option<String>,
    pub parallel: usize,
    #[serde(rename = "max_cost_usd")]
    pub max_usd: f64,
    pub tasks: Vec<MemberView>,
    /// At the API's list prices, with its lead's. Null if no model that it used has one.
    pub usd: Option<f64>,
    pub by_role: Vec<RoleCost>,
    /// How many tasks are completed, and the whole cost divided by that.
    pub accepted: usize,
    pub usd_per_accepted: Option<f64>,
    pub warnings: Vec<String>,
    #[serde(skip)]
    pub(super) falls_short: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct MemberView {
    pub name: String,
    pub job: String,
    pub role: Option<String>,
    pub agent: Option<Agent>,
    pub model: Option<String>,
    pub after: Vec<String>,
    pub paths: Vec<String>,
    pub criteria: Vec<Criterion>,
    #[serde(rename = "max_cost_usd")]
    pub max_usd: f64,
    pub max_context_tokens: Option<u64>,
    /// Its number for `jarvis task`, once it has started.
    pub task: Option<i64>,
    pub branch: Option<String>,
    pub outcome: Option<Outcome>,
    pub standing: String,
    pub usd: Option<f64>,
    /// The lines that its worker returned, at most 20.
    pub returned: Vec<String>,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct RoleCost {
    /// `worker` for tasks with no role, and `reviewer` for their reviews.
    pub role: String,
    pub tasks: usize,
    pub accepted: usize,
    pub usd: Option<f64>,
}

impl View for Waves {}

impl View for WaveView {
    fn is_finding(&self) -> bool {
        self.falls_short
    }
}

impl WaveView {
    /// The wave must have been let go of, or it shows as running.
    pub(crate) fn of(app: &App, wave: &Wave) -> Result<Self, AppError> {
        let tasks = app.tasks_of(wave)?;
        let footings = wave.footings(&tasks);
        let members = wave
            .members
            .iter()
            .zip(&footings)
            .map(|(member, footing)| MemberView::of(app, wave, member, footing, &tasks));
        let (by_role, accepted) = (costs(wave, &tasks), Footing::completed(&footings));
        let usd = by_role.iter().filter_map(|role| role.usd).reduce(|sum, usd| sum + usd);
        let (standing, next, needs_user) = standing(app, wave, &tasks, &footings)?;
        let is_proposed = wave.stage == WaveStage::Proposed;
        Ok(Self {
            id: wave.name(),
            goal: wave.goal.clone(),
            project: wave.repo.project.clone(),
            state: wave.stage,
            standing,
            needs_user,
            next,
            follows: wave.follows.map(|id| format!("W{id}")),
            followed_by: wave.followed_by.map(|id| format!("W{id}")),
            summary: wave.summary.clone(),
            proposal: is_proposed.then(|| proposal(wave)),
            digest: is_proposed.then(|| wave.digest().to_string()),
            approval: wave.approval.clone().filter(|_| is_proposed && needs_user),
            parallel: wave.choices.parallel,
            max_usd: wave.cents as f64 / 100.0,
            tasks: members.collect(),
            usd,
            by_role,
            accepted,
            usd_per_accepted: usd.filter(|_| accepted > 0).map(|usd| usd / accepted as f64),
            warnings: Vec::new(),
            falls_short: false,
        })
    }

    pub(crate) fn all(app: &App, choice: Choice) -> Result<Vec<Self>, AppError> {
        app.waves(choice)?.iter().map(|wave| Self::of(app, wave)).collect()
    }

    /// Returns the waves that have not ended, and those of the last week that need the user.
    pub(crate) fn current(app: &App) -> Result<Vec<Self>, AppError> {
        let mut waves = Self::all(app, Choice::Recent(app.now() - jiff::SignedDuration::from_hours(7 * 24)))?;
        waves
            .retain(|wave| wave.needs_user || !matches!(wave.state, WaveStage::Ended | WaveStage::Cancelled));
        Ok(waves)
    }

    pub(super) fn of_run(self) -> Self {
        Self { falls_short: self.accepted < self.tasks.len() || self.state != WaveStage::Ended, ..self }
    }

    pub(super) fn of_listing(self) -> Self {
        Self { falls_short: matches!(self.state, WaveStage::Leading | WaveStage::Cancelled), ..self }
    }
}

impl MemberView {
    fn of(
        app: &App,
        wave: &Wave,
        Member { job, chosen, task, .. }: &Member,
        footing: &Footing,
        tasks: &BTreeMap<i64, Task>,
    ) -> Self {
        let task = task.and_then(|id| tasks.get(&id));
        let (outcome, standing) = match (task, footing) {
            (Some(task), _) => (task.outcome(), app.notice(task).standing),
            (None, Footing::Blocked(why)) => (Some(Outcome::Blocked), format!("blocked: {why}")),
            (None, Footing::Waits(name)) if wave.is_open() => (None, format!("waits for {name}")),
            (None, _) => (None, "not started".into()),
        };
        Self {
            name: job.name.clone(),
            job: job.job.clone(),
            role: job.role.clone(),
            agent: chosen.agent,
            model: chosen.model.clone(),
            after: job.after.clone(),
            paths: job.paths.clone(),
            criteria: job.criteria.clone(),
            max_usd: chosen.limits.usd(),
            max_context_tokens: chosen.limits.max_context_tokens,
            task: task.map(|task| task.id),
            branch: task.and_then(|task| task.branch.clone()),
            outcome,
            standing,
            usd: task.and_then(Task::usd),
            returned: task.map(handoff::returned).unwrap_or_default(),
        }
    }
}

fn costs(wave: &Wave, tasks: &BTreeMap<i64, Task>) -> Vec<RoleCost> {
    let workers = wave
        .members
        .iter()
        .filter_map(|member| Some((member.task?, member.job.role.as_deref().unwrap_or("worker"))));
    let mut roles = BTreeMap::<_, RoleCost>::new();
    for (task, role) in wave
        .leads
        .iter()
        .map(|id| (*id, "lead"))
        .chain(workers)
        .filter_map(|(id, role)| Some((tasks.get(&id)?, role)))
    {
        let (reviews, own): (Vec<_>, Vec<_>) =
            task.attempts.iter().partition(|attempt| attempt.purpose == Purpose::Review);
        for (role, attempts) in
            [(role, own)].into_iter().chain((!reviews.is_empty()).then_some(("reviewer", reviews)))
        {
            let cost =
                roles.entry(role).or_insert_with(|| RoleCost { role: role.into(), ..RoleCost::default() });
            cost.tasks += 1;
            cost.accepted += usize::from(task.outcome() == Some(Outcome::Completed));
            cost.usd = attempts
                .iter()
                .filter_map(|attempt| attempt.usd)
                .chain(cost.usd)
                .reduce(|sum, usd| sum + usd);
        }
    }
    roles.into_values().collect()
}

/// Returns the words, the command to type next, and whether it needs the user.
fn standing(
    app: &App,
    wave: &Wave,
    tasks: &BTreeMap<i64, Task>,
    footings: &[Footing],
) -> Result<(String, Option<String>, bool), AppError> {
    let (name, is_in_hand) = (wave.name(), app.is_wave_in_hand(wave.id));
    let verb =
        |verb: &str| Some(format!("wave {verb} {name}{}", if verb == "revise" { " \"…\"" } else { "" }));
    let done = format!("{} of {} completed", Footing::completed(footings), counted(footings.len(), "task"));
    let underway = wave.members.iter().zip(footings).filter_map(|(member, footing)| match footing {
        Footing::Underway => member.task,
        Footing::Waits(name) => earlier_task(name),
        _ => None,
    });
    let watched = underway.chain(wave.lead.filter(|_| wave.stage == WaveStage::Leading));
    let is_outside =
        |id: i64| tasks.get(&id).and_then(Task::approving_wave) != Some(wave.id) && wave.lead != Some(id);
    let mut notices = watched.filter_map(|id| Some(app.notice(tasks.get(&id)?)));
    let held = notices.find(|notice| notice.needs_user || (is_outside(notice.id) && !is_in_hand));
    let conflict = wave.members.iter().find(|member| member.task.is_none() && member.conflict.is_some());
    let next = wave
        .followed_by
        .map(|id| app.wave(&id.to_string()))
        .transpose()?
        .filter(|next| next.stage != WaveStage::Cancelled);
    let is_last = !next.as_ref().is_some_and(Wave::has_tasks);
    let hold_of = |id: i64| tasks.get(&id).and_then(|task| task.hold.as_ref()).map(|hold| hold.kind);
    let has_failure = wave.task_ids().any(|id| !is_outside(id) && hold_of(id) == Some(HoldKind::Failed));
    Ok(match (wave.stage, held, app.wave_answer(wave)?) {
        (WaveStage::Cancelled, ..) => (format!("cancelled, with {done}"), None, false),
        (WaveStage::Proposed, _, Some(ApprovalState::Approved | ApprovalState::Used)) => {
            ("approved".into(), verb("run"), false)
        }
        (WaveStage::Proposed, _, Some(ApprovalState::Rejected)) => {
            ("its list was rejected".into(), verb("revise"), true)
        }
        (WaveStage::Proposed, ..) => match &wave.voided {
            Some(change) => (format!("needs your approval again, since {change}"), verb("approve"), true),
            None => ("its list waits for your approval".into(), verb("approve"), true),
        },
        (WaveStage::Leading, Some(lead), _) => (
            format!("its lead is {}", lead.standing),
            if has_failure { verb("run") } else { lead.next },
            true,
        ),
        (WaveStage::Leading, None, _) if is_in_hand => ("its lead is at work".into(), None, false),
        (WaveStage::Leading, None, _) => ("waits for its lead".into(), verb("run"), false),
        (WaveStage::Running, Some(task), _) => {
            (format!("{done}; task {} needs you", task.id), task.next, true)
        }
        (WaveStage::Running, None, _) if is_in_hand => (format!("running, with {done}"), None, false),
        (WaveStage::Running, None, _) => (format!("paused, with {done}"), verb("run"), false),
        (WaveStage::Ended, ..) if footings.is_empty() => {
            ("its lead proposes no further task".into(), None, false)
        }
        (WaveStage::Ended, ..) if has_failure || !footings.iter().all(Footing::is_settled) => {
            (format!("can go on, with {done}"), verb("run"), is_last)
        }
        (WaveStage::Ended, ..) if let Some(Member { job, .. }) = conflict.filter(|_| is_last) => {
            let branch = wave.merge_branch(&job.name);
            (
                format!(
                    "ended, with {done}; {} can start once its predecessors are merged on a branch {branch}",
                    job.name
                ),
                verb("run"),
                true,
            )
        }
        (WaveStage::Ended, ..) => (
            format!("ended, with {done}"),
            next.map_or(verb("next"), |next| Some(format!("wave show {}", next.name()))),
            false,
        ),
    })
}

impl Command for WaveShow {
    const MANIFEST: Manifest = shows("wave show");
    type View = WaveView;

    fn run(self, app: &App, _: &dyn Dialogue, _: Permit) -> Result<WaveView, AppError> {
        WaveView::of(app, &app.wave(&self.id)?)
    }
}

impl Command for WaveList {
    const MANIFEST: Manifest = shows("wave list");
    type View = Waves;

    fn run(self, app: &App, _: &dyn Dialogue, _: Permit) -> Result<Waves, AppError> {
        Ok(Waves { waves: WaveView::all(app, Choice::All)? })
    }
}
