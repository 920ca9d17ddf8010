//! A task's branches on its forge: where they start, what people have pushed to them, and their conflicts.

use jarvis_knowledge::Scopes;
use jarvis_tasks::thread::pages;
use jarvis_tasks::{Remote, Repo, Repository, Site};

use super::links::Link;
use crate::AppError;
use crate::delegation::Worker;
use crate::delegation::sites::worktree_of;

impl Worker<'_> {
    /// Returns the tip of the branch that a repository's pull request is for, unless the task is on no forge.
    pub(in crate::delegation) fn fetch_base(
        &self,
        scopes: &Scopes,
        at: usize,
    ) -> Result<Option<String>, AppError> {
        let Some(outlet) = self.task.outlets().get(at) else { return Ok(None) };
        let (repository, remote) = self.remote(scopes, at)?;
        let missing = || {
            AppError::failed(
                format!("{} has no branch {}", outlet.url, outlet.base),
                "cancel the task, and name another with --from",
            )
        };
        repository.fetch(&remote, &outlet.base)?.ok_or_else(missing).map(Some)
    }

    pub(in crate::delegation) fn is_on_a_forge(
        &self,
        scopes: &Scopes,
        branch: &str,
    ) -> Result<bool, AppError> {
        (0..self.task.outlets().len()).try_fold(false, |is_found, at| {
            let (repository, remote) = self.remote(scopes, at)?;
            Ok(is_found || repository.remote_tip(&remote, branch)?.is_some())
        })
    }

    /// Takes in the commits that people have pushed to the task's branches, and returns whether there were any.
    pub(in crate::delegation) fn absorb(&mut self, scopes: &Scopes) -> Result<bool, AppError> {
        let mut has_changed = false;
        for at in 0..self.task.outlets().len() {
            let (repo, branch) = (self.task.repos[at].clone(), self.task.branch.clone().unwrap_or_default());
            let (repository, remote) = self.remote(scopes, at)?;
            let pushed = self.task.outlets()[at].pushed.clone();
            let theirs = repository
                .fetch(&remote, &branch)?
                .filter(|theirs| Some(theirs) != pushed.as_ref() && repo.site == Site::InUse);
            let (Some(theirs), Some(tip)) = (theirs, repository.tip(&branch)?) else { continue };
            let holds_pushed = |commit: &str| {
                pushed.as_ref().map_or(Ok(false), |pushed| repository.leads_to(pushed, commit))
            };
            let is_here = repository.leads_to(&theirs, &tip)?;
            // A commit that they have dropped must not come back.
            if !holds_pushed(&theirs)? && (!is_here || holds_pushed(&tip)?) {
                let way = format!(
                    "Jarvis only adds commits; run `git reset --hard {theirs}` in `jarvis task open {}`",
                    self.task.id
                );
                return Err(AppError::failed(format!("{branch} was rewritten on the forge"), way));
            } else if !is_here {
                self.take_in(&repo, &repository, &branch, &tip, &theirs)?;
                self.log(&format!("Took in what was pushed to {branch}, up to {}.", &theirs[..12]));
            }
            // They may have merged the base branch in, whose changes are not the task's.
            let base = self
                .fetch_base(scopes, at)?
                .map(|base| repository.fork_point(&base, &theirs))
                .transpose()?
                .flatten()
                .unwrap_or(repo.base.clone());
            let own = repository.changes_between(&base, &theirs)?;
            let by_people = pushed
                .map(|pushed| repository.changes_between(&pushed, &theirs))
                .transpose()?
                .unwrap_or_default();
            let by_people: std::collections::HashSet<_> =
                by_people.into_iter().map(|change| change.path).collect();
            if base != repo.base {
                self.task.baseline.clear();
            }
            let repo = &mut self.task.repos[at];
            repo.theirs.extend(
                own.into_iter()
                    .filter(|change| by_people.contains(&change.path))
                    .map(|change| (change.path, change.new)),
            );
            (repo.base, repo.tip, has_changed) = (base, repository.tip(&branch)?, true);
            self.task.reported_trees.clear();
            self.thread()?.outlets[at].pushed = Some(theirs);
            self.task.stage = self.task.stage.min(jarvis_tasks::Stage::Verifying);
            self.save()?;
        }
        Ok(has_changed)
    }

    pub(super) fn look_for_conflict(
        &mut self,
        scopes: &Scopes,
        at: usize,
        tips: String,
    ) -> Result<(), AppError> {
        let (repository, remote) = self.remote(scopes, at)?;
        let (base, branch) =
            (self.task.outlets()[at].base.clone(), self.task.branch.clone().unwrap_or_default());
        let both = repository.fetch(&remote, &base)?.zip(repository.fetch(&remote, &branch)?);
        let files =
            both.map(|(base, head)| repository.merged(&base, &head)).transpose()?.and_then(Result::err);
        let outlet = &mut self.thread()?.outlets[at];
        outlet.tried = tips;
        let was_told = std::mem::replace(&mut outlet.conflicts, files.is_some());
        if let Some(files) = files.filter(|_| !was_told) {
            self.log(&format!("{branch} now conflicts with {base}."));
            self.thread()?.say(Some(at), pages::conflict(&base, &files));
        }
        Ok(())
    }

    /// The files come first and the branch last, so that after a crash the same can be done again.
    fn take_in(
        &self,
        repo: &Repo,
        repository: &Repository,
        branch: &str,
        tip: &str,
        theirs: &str,
    ) -> Result<(), AppError> {
        let worktree = worktree_of(&self.task, repo, repository)?;
        let merged = |ours: &str| {
            repository.merged(ours, theirs)?.map_err(|files| {
                let way = format!("run `git merge {theirs}` in `jarvis task open {}`", self.task.id);
                AppError::failed(
                    format!(
                        "what was pushed to {branch} conflicts with the task's work, in {}",
                        files.join(", ")
                    ),
                    way,
                )
            })
        };
        repository.require_free(branch, &worktree.path)?;
        let work = merged(&repository.loose_commit(
            &[tip],
            &worktree.snapshot(&repo.litter)?.tree,
            "Work in hand",
        )?)?;
        let joined = match repository.leads_to(tip, theirs)? {
            true => theirs.into(),
            false => repository.loose_commit(
                &[tip, theirs],
                &merged(tip)?,
                &format!("Merge what was pushed to {branch}"),
            )?,
        };
        repository.keep(branch, &work)?;
        worktree.reset_to(&work)?;
        Ok(repository.advance(branch, tip, &joined)?)
    }

    fn remote(&self, scopes: &Scopes, at: usize) -> Result<(Repository, Remote), AppError> {
        let outlet = &self.task.outlets()[at];
        Ok((self.repository(&self.task.repos[at])?, Link::of(self.app, scopes, outlet)?.remote(outlet)))
    }
}
