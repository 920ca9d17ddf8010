//! Having a lead propose a wave's list, and making the wave that follows another.

use jarvis_knowledge::Library;
use jarvis_model::text::dollars;
use jarvis_store::Table;
use jarvis_sys::git::Git;
use jarvis_tasks::wave::{Choices, Footing, Job, Lead, List, Wave, WaveStage};
use jarvis_tasks::{Repo, Stage, Task};

use super::staffing::{MOST_LEAD_CENTS, draft, spent_on_leads};
use super::{Foreman, crew, handoff};
use crate::delegation::Worker;
use crate::{App, AppError};

/// The role that gives the lead its agent, its model and a brief, where there is one.
const LEAD: &str = "lead";

impl Foreman<'_> {
    /// Returns once the list is before the user, or the lead is held up.
    pub(super) fn lead(&mut self) -> Result<(), AppError> {
        let id = match self.wave.lead {
            Some(id) => id,
            None => {
                let origin = self.origin(&format!("lead {}", self.wave.leads.len()));
                let id = self.app.record_once(Table::Tasks, &origin, &self.lead_task()?)?;
                self.wave.leads.push(id);
                self.wave.lead = Some(id);
                self.save().map(|()| id)?
            }
        };
        crew::work_on(self.app, id, LEAD, self.say)?;
        let Some(mut worker) =
            Worker::try_take(self.app, id, &|_| {})?.filter(|worker| worker.task.is_over())
        else {
            return Ok(());
        };
        worker.clean()?;
        match worker
            .task
            .lead()
            .and_then(|lead| lead.list.clone())
            .filter(|_| worker.task.stage == Stage::Done)
        {
            Some(List { summary, jobs }) => self.warnings = self.propose_list(&summary, &jobs)?,
            None => {
                self.wave.stage = WaveStage::Cancelled;
                self.save()?;
            }
        }
        Ok(())
    }

    /// Gives up the list, or the lead who is at it, for a fresh one.
    pub fn dismiss_lead(&mut self) -> Result<(), AppError> {
        if let Some(id) = self.wave.lead.take() {
            Worker::seize(self.app, id, true, &|_| {})?.clean()?;
        }
        self.withdraw()
    }

    /// Makes the wave that follows this one, for a lead to fill. `cents` is what an approval has set aside for that.
    pub fn make_next(&mut self, cents: Option<u64>) -> Result<i64, AppError> {
        let Wave { repo, choices, goal, .. } = &self.wave;
        let base = Git::new(&repo.checkout).commit(&repo.from)?.unwrap_or(repo.base.clone());
        let choices = Choices { lead_cents: cents, ..choices.clone() };
        let next = Wave {
            follows: Some(self.wave.id),
            ..Wave::new(goal, Repo { base, ..repo.clone() }, choices, self.app.now())
        };
        self.wave.completed_for_next =
            Footing::completed(&self.wave.footings(&self.app.tasks_of(&self.wave)?));
        let origin = self.origin(&format!("next after {:?}", self.wave.followed_by));
        Ok(*self.wave.followed_by.insert(self.app.record_once(Table::Waves, &origin, &next)?))
    }

    fn lead_task(&self) -> Result<Task, AppError> {
        let (app, wave, scopes) = (self.app, &self.wave, self.app.load_scopes());
        let mut roles =
            Library::new(&scopes).roles(&scopes.locate(&wave.repo.checkout.join(&wave.repo.start)));
        let role = roles.iter().any(|role| role.name == LEAD).then(|| LEAD.into());
        let is_installed = |agent| app.machine().program(agent).is_some();
        roles.retain(|role| {
            role.name != LEAD && role.error().is_none() && role.named_agent().is_none_or(is_installed)
        });
        let job = Job {
            name: LEAD.into(),
            job: format!("Lead {}: {}", wave.name(), wave.goal),
            role,
            agent: wave.choices.agent,
            ..Job::default()
        };
        let mut task = Task { feedback: wave.feedback.clone(), ..draft(app, &scopes, wave, &job)? };
        let usual = wave.choices.cents.map_or(Ok(MOST_LEAD_CENTS), |cents| {
            spent_on_leads(app, wave).map(|spent| (cents.saturating_sub(spent) / 4).clamp(1, MOST_LEAD_CENTS))
        })?;
        task.chosen.limits.max_cents = Some(wave.choices.lead_cents.unwrap_or(usual));
        let budget =
            wave.choices.cents.map(|cents| format!(" They share {} equally.", dollars(cents as f64 / 100.0)));
        let earlier = List {
            summary: String::new(),
            jobs: wave.members.iter().map(|member| member.job.clone()).collect(),
        };
        let lead = Lead {
            roles: roles.into_iter().map(|role| (role.name, role.description)).collect(),
            completed: completed_before(app, wave)?,
            means: format!("{} tasks run at a time.{}", wave.choices.parallel, budget.unwrap_or_default()),
            earlier: Some(earlier),
            list: None,
        };
        if let Some(berth) = task.berth.as_mut() {
            (berth.inheritance, berth.lead) = (handoff::for_lead(app, wave)?, Some(lead));
        }
        Ok(task)
    }
}

fn completed_before(app: &App, wave: &Wave) -> Result<Vec<i64>, AppError> {
    let mut completed = Vec::new();
    for earlier in handoff::history(app, wave)? {
        let tasks = app.tasks_of(&earlier)?;
        let is_completed =
            |id: &i64| tasks.get(id).and_then(Task::outcome) == Some(jarvis_model::Outcome::Completed);
        completed.extend(earlier.members.iter().filter_map(|member| member.task).filter(is_completed));
    }
    Ok(completed)
}
