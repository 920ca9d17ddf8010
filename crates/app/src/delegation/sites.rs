//! A task's worktrees: making them, keeping their work, noticing their loss and removing them.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use jarvis_model::CheckStatus;
use jarvis_sys::git::Git;
use jarvis_tasks::evidence::Check;
use jarvis_tasks::{Hold, HoldKind, Litter, Place, Repo, Repository, Site, Snapshot, Stage, Task, Worktree};

use super::{Charter, Worker};
use crate::AppError;

const FELT_TIME: Duration = Duration::from_millis(100);

impl Worker<'_> {
    pub(super) fn repository(&self, repo: &Repo) -> Result<Repository, AppError> {
        Ok(Repository::open(repo, Some(self.claim.children.clone()))?)
    }

    /// Starts from what each revision names now, as long as no work rests on the old commit.
    pub(super) fn follow_bases(&mut self, charter: &Charter) -> Result<(), AppError> {
        for at in 0..if self.task.branch.is_none() { self.task.repos.len() } else { 0 } {
            let (fetched, repo) = (self.fetch_base(charter.library.scopes, at)?, &mut self.task.repos[at]);
            let commit =
                if fetched.is_some() { fetched } else { Git::new(&repo.checkout).commit(&repo.from)? };
            if let Some(commit) = commit.filter(|commit| *commit != repo.base) {
                (repo.base, repo.site) = (commit, Site::Absent);
            }
        }
        Ok(())
    }

    /// Makes sure that each repository has a worktree. Returns false, and holds the task, if one with work is gone.
    pub(super) fn check_out(&mut self, charter: &Charter) -> Result<bool, AppError> {
        if self.task.folder.is_none() {
            let wanted = charter.root.join(self.task.agent.name()).join(self.task.id.to_string());
            self.task.folder = Some(unused(&wanted));
            self.save()?;
        }
        for at in 0..self.task.repos.len() {
            let (repo, path) =
                (self.task.repos[at].clone(), self.task.worktree(&self.task.repos[at]).unwrap_or_default());
            let repository = self.repository(&repo)?;
            match (repo.site, repository.worktree(&path)) {
                (Site::CheckedOut | Site::InUse, Some(_)) => continue,
                (Site::InUse, None) => return self.report_loss(at, &path).map(|()| false),
                (Site::Absent, _) | (Site::CheckedOut, None) => {}
            }
            (self.task.repos[at].site, self.task.repos[at].litter) = (Site::Absent, Litter::default());
            self.save()?;
            jarvis_sys::fs::create_private_folder(path.parent().unwrap_or(&path))?;
            self.log(&format!("Checking out {} in {}", &repo.base[..12], self.app.short(&path)));
            self.timed("Checked out", || repository.check_out(&path))?;
            self.task.repos[at].site = Site::CheckedOut;
            self.save()?;
        }
        Ok(true)
    }

    /// Makes sure that each worktree is on the task's branch, set up, and holds the work so far.
    pub fn furnish(&mut self, charter: &Charter, sets_up: bool) -> Result<bool, AppError> {
        if !self.check_out(charter)? {
            return Ok(false);
        }
        let branch = self.name_branch(charter)?;
        for (at, setup) in charter.setups().into_iter().enumerate() {
            let repo = self.task.repos[at].clone();
            if repo.site == Site::InUse && (repo.is_set_up || !sets_up) {
                continue;
            }
            let repository = self.repository(&repo)?;
            let worktree = worktree_of(&self.task, &repo, &repository)?;
            let (kept, found) = (repository.kept(&branch)?, repository.tip(&branch)?);
            // With no work in hand, it goes on from whatever has been committed since.
            let tip = found
                .clone()
                .filter(|_| kept.is_none() && repo.site != Site::InUse)
                .or(repo.tip.clone())
                .unwrap_or(repo.base.clone());
            repository.require_free(&branch, &worktree.path)?;
            if found.is_none() {
                repository.start_branch(&branch, &tip)?;
            }
            let has_setup = setup.is_some();
            if let Some(setup) = setup.filter(|_| sets_up)
                && !self.set_up(charter, at, &worktree, setup)?
            {
                return Ok(false);
            }
            if repo.site != Site::InUse {
                worktree.attach(&branch)?;
                // What the set-up command changed in tracked files is no part of the work either.
                let work = kept.unwrap_or(tip.clone());
                self.task.repos[at].litter.until = self.app.now();
                if has_setup || work != repo.base {
                    worktree.reset_to(&work)?;
                }
            }
            let repo = &mut self.task.repos[at];
            (repo.site, repo.tip, repo.is_set_up) = (Site::InUse, Some(tip), sets_up);
            self.save()?;
        }
        Ok(true)
    }

    /// Runs a set-up command, and returns false if it was interrupted or has to be approved.
    fn set_up(
        &mut self,
        charter: &Charter,
        at: usize,
        worktree: &Worktree,
        mut setup: Check,
    ) -> Result<bool, AppError> {
        self.log(&format!("Setting up: {}", setup.command));
        // In a worktree that is not yet in use, all that is there came from an earlier set-up.
        let work = if self.task.repos[at].site == Site::InUse { worktree.untracked()? } else { Vec::new() };
        let course = self.run_check(charter, &places(&self.task, false), &mut setup, None)?;
        let litter = &mut self.task.repos[at].litter;
        let left = worktree
            .untracked()?
            .into_iter()
            .filter(|path| litter.paths.contains(path) || !work.contains(path));
        *litter = Litter { paths: left.collect(), until: self.app.now() };
        match self.follows(course) {
            true if setup.status != CheckStatus::Met => {
                let message = format!("the set-up command `{}` failed: {}", setup.command, setup.output);
                Err(AppError::failed(message, "it is `setup` under [tasks]"))
            }
            goes_on => Ok(goes_on),
        }
    }

    /// Stores what each worktree holds, so that it outlasts the worktree.
    pub fn keep_work(&self) -> Result<Vec<Snapshot>, AppError> {
        let keep = |repo: &Repo| {
            let repository = self.repository(repo)?;
            let snapshot = worktree_of(&self.task, repo, &repository)?.snapshot(&repo.litter)?;
            repository.keep(self.task.branch.as_deref().unwrap_or_default(), &snapshot.tree)?;
            Ok(snapshot)
        };
        self.task.repos.iter().filter(|repo| repo.site == Site::InUse).map(keep).collect()
    }

    /// Removes the worktrees, or returns why they must stay. The branch always does.
    pub fn clean(&mut self) -> Result<Option<String>, AppError> {
        let branch = self.task.branch.clone().unwrap_or_default();
        let repos = self.task.repos.clone();
        let repositories = repos.iter().map(|repo| self.repository(repo)).collect::<Result<Vec<_>, _>>()?;
        for (repo, repository) in repos.iter().zip(&repositories).filter(|(repo, _)| repo.site == Site::InUse)
        {
            let path = self.task.worktree(repo).unwrap_or_default();
            let work = match repository.worktree(&path) {
                Some(worktree) if worktree.has_loose_commit()? => {
                    return Ok(Some("it holds a commit that is on no branch".into()));
                }
                Some(worktree) => Some(worktree.snapshot(&repo.litter)?),
                None if path.exists() => {
                    return Ok(Some(format!("git no longer knows {}", self.app.short(&path))));
                }
                // Whoever deleted the folder of a cancelled task has given its work up.
                None if self.task.stage == Stage::Cancelled => None,
                None => repository.kept(&branch)?.map(|tree| Snapshot { tree, nested: Vec::new() }),
            };
            let committed = repository.tree_of(&repository.tip(&branch)?.unwrap_or(repo.base.clone()))?;
            if work.is_some_and(|work| Some(work.tree) != committed || !work.nested.is_empty()) {
                return Ok(Some(format!(
                    "it holds work that is not on {branch}; commit that, or cancel the task and delete the folder"
                )));
            }
        }
        for (at, repository) in repositories.iter().enumerate() {
            if repos[at].site == Site::InUse {
                repository.let_go(&branch)?;
            }
            self.task.repos[at].site = Site::CheckedOut;
        }
        // Half a worktree must not pass for work.
        self.save()?;
        self.remove(true).and_then(|()| self.remove(false))?;
        self.task.repos.iter_mut().for_each(|repo| repo.site = Site::Absent);
        // Another base's task may take the place.
        self.task.folder = None;
        self.save().map(|()| None)
    }

    /// Removes the worktrees, or the checkouts in which their work is verified.
    pub(super) fn remove(&self, of_proof: bool) -> Result<(), AppError> {
        let Some(folder) = folder(&self.task, of_proof) else { return Ok(()) };
        for repo in &self.task.repos {
            self.repository(repo)?.remove(&repo.below(&folder))?;
        }
        // What an agent left beside several worktrees is in no repository, and stays.
        let _ = if of_proof { jarvis_sys::fs::remove_tree(&folder) } else { std::fs::remove_dir(&folder) };
        Ok(())
    }

    /// Does something whose time grows with the repository, and logs that time if it can be felt.
    pub(super) fn timed<T>(&self, done: &str, act: impl FnOnce() -> T) -> T {
        let (started, result) = (Instant::now(), act());
        if started.elapsed() >= FELT_TIME {
            self.log(&format!("{done} in {:.2} s.", started.elapsed().as_secs_f64()));
        }
        result
    }

    fn name_branch(&mut self, charter: &Charter) -> Result<String, AppError> {
        if let Some(branch) = &self.task.branch {
            return Ok(branch.clone());
        }
        let (id, mut name) = (self.task.id, format!("jarvis/task-{}", self.task.id));
        let repositories =
            self.task.repos.iter().map(|repo| self.repository(repo)).collect::<Result<Vec<_>, _>>()?;
        for number in 2.. {
            if !repositories.iter().try_fold(false, |is_taken, repository| {
                repository.is_taken(&name).map(|own| own || is_taken)
            })? && !self.is_on_a_forge(charter.library.scopes, &name)?
            {
                break;
            }
            // A branch called `jarvis` leaves room for none below it.
            name = format!("jarvis{}task-{id}-{number}", if number % 2 == 0 { '/' } else { '-' });
        }
        self.task.branch = Some(name.clone());
        self.save().map(|()| name)
    }

    fn report_loss(&mut self, at: usize, path: &Path) -> Result<(), AppError> {
        let mut reason = format!("its worktree {} is gone", self.app.short(path));
        if path.symlink_metadata().is_ok() {
            let aside = unused(&self.task.folder.clone().unwrap_or_default().with_extension("damaged"));
            fs_err::rename(path, &aside)?;
            reason = format!(
                "git no longer knows its worktree, whose files are now in {}",
                self.app.short(&aside)
            );
        }
        self.task.folder.take_if(|_| self.task.repos.len() == 1);
        reason += "; going on makes a new one, with the work as it was when the last attempt ended";
        (self.task.repos[at].site, self.task.hold) =
            (Site::Absent, Some(Hold::new(HoldKind::Failed, reason)));
        self.save()
    }
}

/// Returns the folder of a task's worktrees, or that of the checkouts in which their work is verified.
pub(super) fn folder(task: &Task, of_proof: bool) -> Option<PathBuf> {
    task.folder.as_ref().map(|folder| if of_proof { folder.with_extension("proof") } else { folder.clone() })
}

pub(super) fn places(task: &Task, of_proof: bool) -> Vec<Place> {
    let top = folder(task, of_proof).unwrap_or_default();
    let place = |repo: &Repo| Place {
        checkout: repo.checkout.clone(),
        worktree: repo.below(&top),
        start: repo.start.clone(),
    };
    task.repos.iter().map(place).collect()
}

pub(super) fn worktree_of<'r>(
    task: &Task,
    repo: &Repo,
    repository: &'r Repository,
) -> Result<Worktree<'r>, AppError> {
    let path = task.worktree(repo).unwrap_or_default();
    repository.worktree(&path).ok_or_else(|| {
        AppError::failed(format!("the worktree {} is gone", path.display()), "run the task again")
    })
}

/// Another base may keep its worktrees in the same folder, and count its tasks from 1 too.
fn unused(wanted: &Path) -> PathBuf {
    let numbered = (2..).map(|number| PathBuf::from(format!("{}-{number}", wanted.display())));
    [wanted.into()]
        .into_iter()
        .chain(numbered)
        .find(|path: &PathBuf| path.symlink_metadata().is_err())
        .unwrap_or_default()
}
