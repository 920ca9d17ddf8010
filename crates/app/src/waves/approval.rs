//! The one approval that covers a wave's plans, its parallelism and its budget.

use jarvis_gate::{Extent, Permit, Reply, WAVE_PLAN};
use jarvis_model::text::{counted, dollars, grouped};
use jarvis_model::{Action, Actor, Approval, ApprovalId, ApprovalState, Deed, Objection};
use jarvis_tasks::wave::{Job, Member, Wave, WaveStage};

use super::{Foreman, Staffing, staff};
use crate::commands::WaveRun;
use crate::{App, AppError, Command};

impl App<'_> {
    /// Returns the state of the request that a wave waits for, if one stands.
    pub(crate) fn wave_answer(&self, wave: &Wave) -> Result<Option<ApprovalState>, AppError> {
        let found = (wave.stage == WaveStage::Proposed)
            .then(|| with_list(wave, |action, ask| self.gate().proposal(action, ask)));
        Ok(found.transpose()?.flatten().map(|approval| approval.state))
    }

    /// This needs no hold on the wave, whose foreman may still be waiting for its last workers.
    #[expect(clippy::disallowed_methods, reason = "a person gave this answer")]
    pub(crate) fn approve_wave(&self, wave: &Wave, permit: Permit) -> Result<(), AppError> {
        let id = with_list(wave, |action, ask| self.gate().propose(action, ask))?.id;
        Ok(self.gate().answer(permit, id.number(), Reply::Yes(Extent::Once)).map(drop)?)
    }

    /// Returns what a wave's list amounts to now, and in words what has changed, if anything that its approval covers has.
    pub(crate) fn wave_change(&self, wave: &Wave) -> Result<Option<(Staffing, String)>, AppError> {
        let fresh = staff(self, wave, &Vec::from_iter(wave.members.iter().map(|member| member.job.clone())))?;
        let change =
            wave.members.iter().zip(&fresh.members).find_map(|(old, new)| old.terms.change(&new.terms));
        Ok(change.map(|change| (fresh, change)))
    }
}

impl Foreman<'_> {
    /// Makes a list the wave's, and puts it before the user.
    pub fn propose_list(&mut self, summary: &str, jobs: &[Job]) -> Result<Vec<String>, AppError> {
        let Staffing { members, cents, lead_cents, conditions, warnings } =
            staff(self.app, &self.wave, jobs)?;
        self.withdraw()?;
        let wave = &mut self.wave;
        (wave.members, wave.cents, wave.lead_cents, wave.conditions) =
            (members, cents, lead_cents, conditions);
        (wave.summary, wave.voided, wave.revision) = (summary.into(), None, wave.revision + 1);
        wave.stage = if jobs.is_empty() { WaveStage::Ended } else { WaveStage::Proposed };
        self.save()?;
        if !jobs.is_empty() {
            self.propose()?;
        }
        Ok(warnings)
    }

    /// Returns whether the rules, the policy and the roles are as the approval saw them. If not, a new one is asked for.
    pub fn upholds(&mut self) -> Result<bool, AppError> {
        let Some((fresh, change)) = self.app.wave_change(&self.wave)? else { return Ok(true) };
        self.withdraw()?;
        self.wave.members.iter_mut().zip(fresh.members).for_each(|(member, fresh)| {
            (member.terms, member.chosen.agent, member.chosen.model) =
                (fresh.terms, fresh.chosen.agent, fresh.chosen.model);
        });
        let wave = &mut self.wave;
        (wave.stage, wave.voided, wave.conditions, wave.revision) =
            (WaveStage::Proposed, Some(change), fresh.conditions, wave.revision + 1);
        self.save()?;
        self.propose().map(|_| false)
    }

    /// Uses up the approval, and returns whether there was one.
    pub(super) fn spend_approval(&mut self) -> Result<bool, AppError> {
        self.propose()?;
        Ok(with_list(&self.wave, |action, ask| self.app.gate().spend(action, ask))?)
    }

    pub(super) fn withdraw(&mut self) -> Result<(), AppError> {
        let asked = self.wave.approval.take().as_deref().and_then(ApprovalId::parse);
        Ok(asked.map_or(Ok(()), |id| self.app.gate().withdraw(id))?)
    }

    fn propose(&mut self) -> Result<Approval, AppError> {
        let approval = with_list(&self.wave, |action, ask| self.app.gate().propose(action, ask))?;
        if self.wave.approval != Some(approval.id.to_string()) {
            self.wave.approval = Some(approval.id.to_string());
            self.save()?;
        }
        Ok(approval)
    }
}

fn with_list<T>(wave: &Wave, act: impl FnOnce(&Action, &Objection) -> T) -> T {
    let (line, session) =
        (format!("wave {}: {}\n{}", wave.name(), wave.title(), proposal(wave)), format!("wave-{}", wave.id));
    let action = Action {
        actor: Actor::Task(&session),
        deed: Deed::Command { manifest: WaveRun::MANIFEST, only_shows: false, line: &line },
        folder: &wave.repo.checkout,
        project: wave.repo.project.as_deref(),
        realm: &session,
    };
    let ask = Objection {
        rule: WAVE_PLAN.into(),
        reason: "a wave runs only on a list that a person has approved".into(),
        safe_path: format!("read it with `jarvis wave show {}`", wave.name()),
    };
    act(&action, &ask)
}

/// Returns all that a person approves. No line of an agent's own text can pass for one of the form's.
pub(crate) fn proposal(wave: &Wave) -> String {
    let (usd, inset) =
        (|cents: u64| dollars(cents as f64 / 100.0), |text: &str| text.trim().replace('\n', "\n        "));
    let member = |Member { job, chosen, .. }: &Member| {
        let agent = chosen
            .model
            .iter()
            .fold(chosen.agent.map_or("", |agent| agent.title()).to_owned(), |agent, model| {
                format!("{agent} ({model})")
            });
        let facts = [
            job.role.as_ref().map(|role| format!("as {role}")),
            Some(format!("on {agent}")),
            chosen.limits.max_cents.map(usd),
            chosen.limits.max_context_tokens.map(|tokens| format!("{} tokens", grouped(tokens))),
            (!job.after.is_empty()).then(|| format!("after {}", job.after.join(" and "))),
        ];
        let mut lines = vec![
            format!("{}: {}", job.name, Vec::from_iter(facts.into_iter().flatten()).join(", ")),
            format!("  Job: {}", inset(&job.job)),
        ];
        lines.extend((!job.paths.is_empty()).then(|| format!("  May change: {}", job.paths.join(", "))));
        for criterion in &job.criteria {
            let check = criterion.check.as_deref().map_or("none; it rests on the agent's word".into(), inset);
            lines.push(format!("  {}: {}\n      check: {check}", criterion.id, inset(&criterion.text)));
        }
        lines.join("\n")
    };
    let lead = if wave.lead_cents > 0 {
        format!(", of which {} is for the next wave's lead", usd(wave.lead_cents))
    } else {
        String::new()
    };
    let head = format!(
        "{}, {} at a time, from {}, for at most {}{lead}.",
        counted(wave.members.len(), "task"),
        wave.choices.parallel,
        &wave.repo.base[..12],
        usd(wave.cents),
    );
    let digest = format!("Digest: {}", wave.digest().short());
    Vec::from_iter(
        [head]
            .into_iter()
            .chain(wave.members.iter().map(member))
            .chain(wave.conditions.iter().cloned())
            .chain([digest]),
    )
    .join("\n")
}
