//! Giving each entry of a list its agent, its model, its limits and its share of the budget.

use std::collections::BTreeSet;

use jarvis_knowledge::{Library, Scopes};
use jarvis_model::text::dollars;
use jarvis_model::{Agent, TaskLimits, TaskRules};
use jarvis_tasks::wave::{Berth, Job, Member, Wave, earlier_task};
use jarvis_tasks::{Repo, Task};
use jarvis_transcripts::Prices;

use crate::delegation::{Charter, Draft, role};
use crate::{App, AppError};

const USUAL_CONTEXT_TOKENS: u64 = 150_000;
/// A lead gets a tenth of a wave's budget, and at most this.
pub(super) const MOST_LEAD_CENTS: u64 = 500;

/// What a list amounts to under today's settings, rules and roles.
pub(crate) struct Staffing {
    pub members: Vec<Member>,
    pub cents: u64,
    pub lead_cents: u64,
    /// The sandbox, the set-up and the projects' own checks, in words.
    pub conditions: Vec<String>,
    pub warnings: Vec<String>,
}

pub(crate) fn staff(app: &App, wave: &Wave, jobs: &[Job]) -> Result<Staffing, AppError> {
    let scopes = app.load_scopes();
    let mut staffing = Staffing {
        members: Vec::new(),
        cents: 0,
        lead_cents: 0,
        conditions: Vec::new(),
        warnings: Vec::new(),
    };
    for job in jobs {
        let in_job = |error: AppError| {
            AppError::failed(format!("task `{}`: {error}", job.name), error.hint().unwrap_or_default())
        };
        for id in job.after.iter().filter_map(|name| earlier_task(name)) {
            if !matches!(app.task(id).map_err(in_job)?.repos.as_slice(), [only] if only.common == wave.repo.common)
            {
                return Err(in_job(AppError::failed(
                    format!("task {id} is not of this repository alone"),
                    "take it out of `after`",
                )));
            }
        }
        let task = draft(app, &scopes, wave, job).map_err(in_job)?;
        let charter = Charter::of(app, &scopes, &task).map_err(in_job)?;
        if staffing.members.is_empty() {
            let own_paths = format!("May change: {}", job.paths.join(", "));
            staffing.conditions =
                charter.conditions().into_iter().filter(|line| *line != own_paths).collect();
        }
        let Charter { rules, terms, warnings, .. } = charter;
        let limits = TaskLimits {
            max_cents: job.cents.or(wave
                .choices
                .cents
                .is_none()
                .then(|| TaskLimits::cents(rules.limits.usd()))
                .flatten()),
            max_context_tokens: rules.limits.max_context_tokens.or(Some(USUAL_CONTEXT_TOKENS)),
            ..TaskLimits::default()
        };
        let chosen = TaskRules { limits, model: rules.model, ..task.chosen };
        staffing.members.push(Member { job: job.clone(), chosen, terms, task: None, conflict: None });
        staffing.warnings = warnings;
    }
    staffing.share(wave, spent_on_leads(app, wave)?)?;
    let prices = Prices::load(&crate::commands::prices_file(app)).0;
    let unpriced: BTreeSet<_> = staffing
        .members
        .iter()
        .flat_map(|own| &own.chosen.model)
        .filter(|model| !prices.knows(model))
        .collect();
    let doubt = |model| format!("Unless {model} stands for a model with a price, no budget holds its tasks");
    staffing.conditions.extend(unpriced.into_iter().map(doubt));
    Ok(staffing)
}

/// Fails if no task of a wave could be made, as when its agent is not installed.
pub(crate) fn require_agent(app: &App, scopes: &Scopes, wave: &Wave) -> Result<(), AppError> {
    draft(app, scopes, wave, &Job::default()).map(drop)
}

/// Returns a task for an entry, which is not stored. The entry chooses before its role, and that before the wave.
pub(super) fn draft(app: &App, scopes: &Scopes, wave: &Wave, job: &Job) -> Result<Task, AppError> {
    let (library, here) = (Library::new(scopes), scopes.locate(&wave.repo.checkout.join(&wave.repo.start)));
    let role = job.role.as_ref().map(|name| role::find(&library, &here, name)).transpose()?;
    let agent = job.agent.or(role.as_ref().and_then(|role| role.named_agent())).or(wave.choices.agent);
    let limits = TaskLimits { max_context_tokens: job.context_tokens, ..TaskLimits::default() };
    let draft = Draft {
        chosen: TaskRules { agent, paths: job.paths.clone(), limits, ..TaskRules::default() },
        ..Draft::default()
    };
    let mut task = draft.task(app, scopes, &job.job, vec![wave.repo.clone()])?.0;
    let of_wave = |agent: Agent| wave.choices.model.clone().filter(|_| wave.choices.agent == Some(agent));
    task.chosen.model = job
        .model
        .clone()
        .or(role.and_then(|mut role| role.models.remove(&task.agent)))
        .or(of_wave(task.agent));
    task.berth = Some(berth(wave, job).into());
    Ok(task)
}

/// Returns the task of a member, as it was approved. It starts from `base`.
pub(super) fn task_of(app: &App, wave: &Wave, member: &Member, base: String, inheritance: String) -> Task {
    let (agent, repo) = (
        member.chosen.agent.unwrap_or(Agent::Claude),
        Repo { from: base.clone(), base, ..wave.repo.clone() },
    );
    Task {
        stage: jarvis_tasks::Stage::Preparing,
        plan: Some(member.job.plan()),
        plans_made: 1,
        terms: member.terms.clone(),
        berth: Some(Berth { inheritance, ..berth(wave, &member.job) }.into()),
        ..Task::new(&member.job.job, agent, member.chosen.clone(), vec![repo], app.now())
    }
}

/// Returns what its own lists have cost, unless an earlier wave's approval has paid for that.
pub(super) fn spent_on_leads(app: &App, wave: &Wave) -> Result<u64, AppError> {
    let tasks = app.tasks_of(wave)?;
    let usd: f64 = wave.leads.iter().filter_map(|id| tasks.get(id)?.usd()).sum();
    Ok(if wave.choices.lead_cents.is_some() { 0 } else { (usd * 100.0).ceil() as u64 })
}

fn berth(wave: &Wave, job: &Job) -> Berth {
    Berth {
        wave: wave.id,
        name: job.name.clone(),
        role: job.role.clone(),
        goal: wave.goal.clone(),
        ..Berth::default()
    }
}

impl Staffing {
    /// The shares never add up to more than the whole, so each task's own limit is what holds the wave's.
    fn share(&mut self, wave: &Wave, spent: u64) -> Result<(), AppError> {
        let claimed = self
            .members
            .iter()
            .filter_map(|member| member.chosen.limits.max_cents)
            .fold(spent, u64::saturating_add);
        let others =
            self.members.iter().filter(|member| member.chosen.limits.max_cents.is_none()).count() as u64;
        let of_lead =
            |whole: u64| if wave.choices.proposes_next { (whole / 10).clamp(1, MOST_LEAD_CENTS) } else { 0 };
        self.cents = wave.choices.cents.unwrap_or(claimed.saturating_add(of_lead(claimed)));
        self.lead_cents = of_lead(wave.choices.cents.unwrap_or(claimed));
        let left = self
            .cents
            .checked_sub(claimed.saturating_add(self.lead_cents))
            .filter(|left| *left >= others)
            .ok_or_else(|| {
                let [whole, claimed, lead] =
                    [self.cents, claimed, self.lead_cents].map(|cents| dollars(cents as f64 / 100.0));
                let rest = if others > 0 { ", and the other tasks need a share" } else { "" };
                let message = format!(
                    "{whole} is too little: tasks claim {claimed} of it, the next wave's lead {lead}{rest}"
                );
                AppError::failed(
                    message,
                    "raise the wave's budget, or lower the tasks' own; --no-next does without the lead",
                )
            })?;
        self.members
            .iter_mut()
            .for_each(|member| _ = member.chosen.limits.max_cents.get_or_insert(left / others.max(1)));
        Ok(())
    }
}
