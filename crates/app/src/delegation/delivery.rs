//! Committing the verified trees to the task's branch. After a crash this finds its own commit, and makes no second.

use jarvis_model::Outcome;
use jarvis_tasks::evidence::outcome;
use jarvis_tasks::{Hold, HoldKind, Stage};

use super::Worker;
use crate::AppError;

impl Worker<'_> {
    pub(super) fn deliver(&mut self) -> Result<(), AppError> {
        let (Some(evidence), Some(branch)) = (self.task.evidence.clone(), self.task.branch.clone()) else {
            self.task.stage = Stage::Verifying;
            return Ok(());
        };
        if evidence.holds_secret() {
            self.log("Nothing is committed, since a secret would stay in the history. The work is in the worktree.");
            self.task.stage = Stage::Done;
            return Ok(());
        }
        for (at, tree) in evidence.trees.iter().enumerate() {
            let repo = self.task.repos[at].clone();
            let repository = self.repository(&repo)?;
            let worktree = repository.worktree(&self.task.worktree(&repo).unwrap_or_default());
            let Some(mut tip) = repository.tip(&branch)? else {
                repository.start_branch(&branch, repo.tip.as_ref().unwrap_or(&repo.base))?;
                return Ok(());
            };
            let committed = repository.tree_of(&tip)?;
            if committed.as_ref() != Some(tree) {
                // A commit that was made in the worktree is part of the work. One from elsewhere would be undone.
                if repo.tip.as_ref() != Some(&tip)
                    && worktree.as_ref().map(|own| own.staged()).transpose()?.flatten() != committed
                {
                    let reason = format!(
                        "someone moved {branch} to {}, and its worktree may lack that change; if it should stay, bring it into \
                         the worktree first, since going on commits what is there",
                        &tip[..12]
                    );
                    (self.task.repos[at].tip, self.task.stage) = (Some(tip), Stage::Verifying);
                    self.task.hold = Some(Hold::new(HoldKind::Failed, reason));
                    return Ok(());
                }
                repository.require_free(&branch, &self.task.worktree(&repo).unwrap_or_default())?;
                tip = repository.commit(&branch, &tip, tree, &self.message())?;
                self.log(&format!("Committed {} to {branch}.", &tip[..12]));
            }
            worktree.map(|worktree| worktree.catch_up(&branch, tree)).transpose()?;
            self.task.repos[at].tip = Some(tip);
        }
        self.task.stage = Stage::Done;
        Ok(())
    }

    fn message(&self) -> String {
        let task = &self.task;
        let judged = task.plan.as_ref().zip(task.evidence.as_ref());
        let outcome = judged
            .map_or(Outcome::Unverified, |(plan, evidence)| outcome(plan, task.report.as_ref(), evidence));
        let summary =
            task.report.as_ref().map_or("The agent gave no valid report.", |report| report.summary.trim());
        let words = format!("{}\n\n{summary}", task.title());
        // A forge closes the issues that a merged commit names.
        let words = if task.thread.is_some() {
            jarvis_forge::markdown::defused(&words)
        } else {
            jarvis_model::text::printable(&words)
        };
        format!("{words}\n\nJarvis-Task: {}\nJarvis-Outcome: {}\n", task.id, outcome.name())
    }
}
