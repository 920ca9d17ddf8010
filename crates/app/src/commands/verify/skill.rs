//! `jarvis verify --skill`.

use jarvis_model::CheckStatus;

use super::{Outcome, Runner, Verified, VerifiedRule};
use crate::AppError;
use crate::commands::skill::find;

impl Runner<'_, '_> {
    /// Runs the steps' checks in their order. One that fails stops none of the others, so each gets a verdict.
    pub(super) fn verify_skill(mut self, name: &str) -> Result<Verified, AppError> {
        let skill = find(self.app, self.library, &self.here, name)?;
        let problems: Vec<_> = skill.problems.iter().filter(|problem| problem.is_error()).cloned().collect();
        if problems.is_empty() && skill.steps.iter().all(|step| step.check.is_none()) {
            let hint = format!("give one of its `steps` a `check`, in {}", self.app.short(&skill.file));
            return Err(AppError::failed(
                format!("the skill {} has no checks, so nothing can pass", skill.name),
                hint,
            ));
        }
        self.skill_folder = Some(skill.folder.clone());
        let folder = skill.work_folder(&self.here).unwrap_or(&self.here.path);
        let mut rules = Vec::new();
        for (step, grant) in skill.grants()? {
            let id = format!("{}/{}", skill.name, step.name);
            let Outcome { status, exit_code, evidence } = match &step.check {
                Some(command) => self.run(&(command, folder, grant), std::slice::from_ref(&id)),
                None => Outcome::not_run("it has no check"),
            };
            let (title, check) = (step.name.clone(), step.check.clone());
            rules.push(VerifiedRule { id, title, status, check, folder: folder.into(), exit_code, evidence });
        }
        let ok = problems.is_empty()
            && rules.iter().all(|rule| rule.status == CheckStatus::Met || !rule.has_check());
        Ok(Verified {
            ok,
            changed: Vec::new(),
            skill: Some(skill.name),
            sandbox: self.sandbox,
            rules,
            problems,
        })
    }
}
