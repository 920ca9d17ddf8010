//! Ending a wave: the handoff is rewritten, and the next wave is made for its lead.

use jarvis_experiments::verdict::verdicts;
use jarvis_experiments::{Experiment, Finding};
use jarvis_knowledge::KnowledgeError;
use jarvis_memory::handoff::Handoff;
use jarvis_model::marked::{Block, Unclosed};
use jarvis_model::text::{clip, one_line};
use jarvis_model::{Action, Actor, Deed, without_secrets};
use jarvis_store::Choice;
use jarvis_tasks::Task;
use jarvis_tasks::wave::handoff::{self, Entry};
use jarvis_tasks::wave::{Footing, Wave, WaveStage};

use super::Foreman;
use crate::commands::HandoffWrite;
use crate::{App, AppError, Command};

const LEAD_BYTES: usize = 60_000;
/// However long the rest of a handoff is, a wave has this much of it.
const LEAST_BYTES: usize = 1_500;
const MAX_WAVES: usize = 20;
const MARK_BYTES: usize = 60;

impl Foreman<'_> {
    pub(super) fn conclude(&mut self) -> Result<(), AppError> {
        let completed = Footing::completed(&self.wave.footings(&self.app.tasks_of(&self.wave)?));
        let next = self.wave.followed_by.map(|id| self.app.wave(&id.to_string())).transpose()?;
        let stale = next
            .filter(|next| completed != self.wave.completed_for_next && next.is_open() && !next.has_tasks());
        if let Some(stale) = &stale {
            Foreman::cancel(self.app, stale.id, self.say)?;
            self.warnings
                .push(format!("{} is cancelled, since it was to follow other outcomes", stale.name()));
        }
        // What the approval set aside pays for one list.
        let has_list =
            self.wave.followed_by.is_some() && stale.is_none_or(|stale| stale.stage != WaveStage::Leading);
        if self.wave.choices.proposes_next && !has_list {
            self.make_next(Some(self.wave.lead_cents))?;
        }
        self.wave.stage = WaveStage::Ended;
        self.hand_off();
        self.save()
    }

    /// A handoff that cannot be written holds nothing up, since the lead's comes from the records.
    pub(super) fn hand_off(&mut self) {
        if let Err(error) = self.write_handoff() {
            self.warnings.push(format!("the handoff was not rewritten: {}", error.with_hint()));
        }
    }

    fn write_handoff(&self) -> Result<(), AppError> {
        let (app, wave) = (self.app, &self.wave);
        if !app.has_base() || wave.repo.project.is_none() {
            return Err(AppError::failed("this repository is no project", "`jarvis init` registers it"));
        }
        let _lock = app.base.lock()?;
        let Some(old) = of_project(app, wave)? else { return Ok(()) };
        let taken = handoff::others_text(&old.text).len() + MARK_BYTES;
        let room = app.settings()?.handoff_cap_bytes.saturating_sub(taken).max(LEAST_BYTES);
        let next = match wave.followed_by {
            Some(next) => format!("`jarvis wave show W{next}` has the next wave."),
            None => format!("`jarvis wave next {}` proposes another wave.", wave.name()),
        };
        let page = handoff::page(&wave.goal, &next, &entries(app, wave)?, room);
        let text = handoff::rewritten(&old.text, &page).map_err(|Unclosed(line)| {
            AppError::failed(
                format!("{}:{line}: this block is never closed", old.file.display()),
                format!("end it with `{}`", Block::Wave.end()),
            )
        })?;
        if text == old.text {
            return Ok(());
        }
        let (line, session) =
            (format!("jarvis handoff write, after wave {}", wave.name()), format!("wave-{}", wave.id));
        let deed = Deed::Command { manifest: HandoffWrite::MANIFEST, only_shows: false, line: &line };
        let action = Action {
            actor: Actor::Task(&session),
            deed,
            folder: &wave.repo.checkout,
            project: wave.repo.project.as_deref(),
            realm: &session,
        };
        let mut change =
            crate::commands::replacing(&old.text, format!("Hand off after wave {}", wave.name()));
        change.write(old.file, text);
        app.save(app.gate().decide_own(&action)?, change).map(drop)
    }
}

/// Returns the project's handoff, with all that the waves before this one returned.
pub(super) fn for_lead(app: &App, wave: &Wave) -> Result<String, AppError> {
    let others = of_project(app, wave)?
        .map(|own| without_secrets(&handoff::others_text(&own.text)))
        .unwrap_or_default();
    let entries = entries(app, wave)?;
    let page = (!entries.is_empty())
        .then(|| handoff::page(&wave.goal, "That is for you to propose.", &entries, LEAD_BYTES));
    Ok(format!("{}\n{}", clip(others.trim(), LEAD_BYTES / 4), page.unwrap_or_default())
        .replace("\n#", "\n##"))
}

/// Returns the project's last waves that have run, the latest first. `own` is as its holder has it.
pub(super) fn history(app: &App, own: &Wave) -> Result<Vec<Wave>, AppError> {
    let is_near =
        |wave: &Wave| (&wave.repo.common, &wave.repo.project) == (&own.repo.common, &own.repo.project);
    let others = app.waves(Choice::All)?.into_iter().rev().filter(|wave| wave.id != own.id && is_near(wave));
    Ok([own.clone()].into_iter().chain(others).filter(Wave::has_tasks).take(MAX_WAVES).collect())
}

fn of_project(app: &App, wave: &Wave) -> Result<Option<Handoff>, AppError> {
    let scopes = app.load_scopes();
    let here = scopes.locate(&wave.repo.checkout.join(&wave.repo.start));
    Ok(here.project().map(|_| Handoff::at(&here)).transpose().map_err(KnowledgeError::from)?)
}

fn entries(app: &App, own: &Wave) -> Result<Vec<Entry>, AppError> {
    let (mut entries, experiments) = (Vec::new(), app.experiments(Choice::All)?);
    for wave in history(app, own)? {
        let (tasks, first) = (app.tasks_of(&wave)?, entries.len());
        for (member, footing) in wave.members.iter().zip(wave.footings(&tasks)) {
            let task = member.task.and_then(|id| tasks.get(&id));
            let standing = match (&footing, task) {
                (Footing::Completed, _) => "completed".into(),
                (Footing::Blocked(why), _) => format!("blocked, as {why}"),
                (_, Some(task)) => task.notice(None, false).standing,
                (_, None) => "not started".into(),
            };
            let place = task.map(|task| {
                format!(" (task-{}, {})", task.id, task.branch.as_deref().unwrap_or("no branch"))
            });
            let (job, name) = (one_line(&member.job.job), &member.job.name);
            entries.push(Entry {
                headline: format!(
                    "{} {name}{}: {}. Job: {}",
                    wave.name(),
                    place.unwrap_or_default(),
                    clip(&standing, 110),
                    clip(&job, 70)
                ),
                is_completed: footing == Footing::Completed,
                is_latest: first == 0,
                lines: task
                    .map(|task| [measured(task, &experiments), handoff::lines_of(task)].concat())
                    .unwrap_or_default(),
            });
        }
        // If the page must be cut, a failure is worth more than a success, which git shows anyway.
        entries[first..].sort_by_key(|entry| entry.is_completed);
    }
    Ok(entries)
}

/// Returns the verdicts that a task's work has had in experiments.
fn measured(task: &Task, experiments: &[Experiment]) -> Vec<String> {
    let tip = task.repos.first().and_then(|repo| repo.tip.as_ref());
    let verdict = |experiment: &Experiment| {
        let at = experiment.candidates.iter().position(|candidate| Some(&candidate.commit) == tip)?;
        let (verdict, comparisons) = verdicts(experiment).swap_remove(at);
        let details = match &experiment.candidates[at].finding {
            Some(Finding::Rejected(why)) => clip(why, 150).replace("<!", "< !"),
            _ => Vec::from_iter(comparisons.iter().map(|own| format!("{:+.1}%", own.change))).join(", "),
        };
        Some(format!("Jarvis: in {}, {} ({details})", experiment.name(), verdict.name()))
    };
    experiments.iter().filter_map(verdict).collect()
}
