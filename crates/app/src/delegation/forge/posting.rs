//! Sending what is in a task's outbox, so that each letter arrives once.

use std::sync::atomic::Ordering;
use std::time::Duration;

use jarvis_forge::markdown::marker;
use jarvis_forge::{Forge, ForgeError, NewPull};
use jarvis_gate::Permit;
use jarvis_knowledge::Scopes;
use jarvis_tasks::thread::{Content, Letter, PullRequest, Setback};
use jarvis_tasks::{Hold, Site, Stage};
use jiff::{SignedDuration, Timestamp};

use super::links::Link;
use crate::commands::Work;
use crate::delegation::Worker;
use crate::{App, AppError, Command};

/// A command waits so long for a letter's next try, and leaves a later one to `jarvis work`.
const PATIENCE: SignedDuration = SignedDuration::from_secs(10);
const POLL: Duration = Duration::from_millis(50);

impl Worker<'_> {
    /// Returns whether a task has something to send now or shortly.
    pub fn has_post(app: &App, task: &jarvis_tasks::Task) -> bool {
        task.has_post(app.now().saturating_add(PATIENCE).unwrap_or(Timestamp::MAX))
            && !app.store.is_stopped(Some(&task.session()))
    }

    /// Has an outbox that stopped for the user try again.
    pub fn resume_post(&mut self) -> Result<(), AppError> {
        let Some(thread) = self.task.thread.as_mut().filter(|thread| thread.outbox.stuck.is_some()) else {
            return Ok(());
        };
        thread.outbox.resume();
        self.save()
    }

    /// Sends what a cancelled task has left. What had stopped for the user before, and does so again, is given up.
    pub fn post_or_give_up(&mut self) -> Result<(), AppError> {
        let is_stuck =
            |worker: &Self| worker.task.thread.as_ref().is_some_and(|thread| thread.outbox.stuck.is_some());
        let was_stuck = is_stuck(self);
        self.resume_post()?;
        self.post_patiently()?;
        if was_stuck && is_stuck(self) {
            self.thread()?.outbox.give_up();
            self.log("What could not be sent has been given up.");
            self.save()?;
        }
        Ok(())
    }

    pub fn post_patiently(&mut self) -> Result<(), AppError> {
        self.post()?;
        while Self::has_post(self.app, &self.task) && self.interruption().is_none() {
            std::thread::sleep(POLL);
            self.post()?;
        }
        Ok(())
    }

    /// Sends all that is due. Only a failure to store the task is an error.
    pub fn post(&mut self) -> Result<(), AppError> {
        if self.task.thread.as_ref().is_some_and(|thread| thread.told.is_nothing()) {
            self.save()?;
        }
        while let Some(letter) =
            self.task.thread.as_ref().and_then(|thread| thread.outbox.next(self.app.now())).cloned()
        {
            let what = describe(&letter.content);
            let id = self.task.id;
            let line = format!("task {id}: {what} on {}", self.thread()?.outlets[letter.outlet].url);
            let is_ending = self.app.world.cancelled.load(Ordering::Relaxed);
            let Some(permit) = (!is_ending).then(|| self.permit(Work::MANIFEST, &line).ok()).flatten() else {
                break;
            };
            let (sent, now) = (self.send(&self.app.load_scopes(), &letter, &permit), self.app.now());
            let setback = match &sent {
                Err(AppError::Forge(ForgeError::Limited { until, .. })) => Some(Setback::Until(*until)),
                Err(error) if error.is_passing() => Some(Setback::Passing),
                // The work must not wait for these.
                Err(_)
                    if matches!(letter.content, Content::Label(_) | Content::Lessons | Content::Cleaning) =>
                {
                    None
                }
                Err(error)
                    if letter.outlet < self.task.repos.len()
                        && matches!(letter.content, Content::Push { .. } | Content::Pull { .. }) =>
                {
                    // As a block it can be told on the forge, and answered there.
                    let hold = self.hold_for(error);
                    self.take_back_result(Stage::Delivering, Some(hold))?;
                    None
                }
                Err(_) => Some(Setback::Lasting),
                Ok(()) => None,
            };
            let cause = sent.err().map(|error| format!("{what} failed: {}", error.with_hint()));
            cause.iter().for_each(|cause| self.log(&format!("warning: {cause}")));
            match setback {
                Some(setback) => self.thread()?.outbox.fail(setback, cause.unwrap_or_default(), now),
                None => self.thread()?.outbox.settle(letter.id),
            }
            self.save()?;
        }
        Ok(())
    }

    fn send(&mut self, scopes: &Scopes, letter: &Letter, permit: &Permit) -> Result<(), AppError> {
        let (at, thread) = (letter.outlet, self.thread()?.clone());
        let app = self.app;
        let link = || Link::of(app, scopes, &thread.outlets[at]);
        match &letter.content {
            Content::Comment { is_on_pull, body, .. } => {
                let number = thread.outlets[at]
                    .pull
                    .as_ref()
                    .filter(|_| *is_on_pull)
                    .map_or(thread.number, |pull| pull.number);
                self.comment(
                    &link()?.forge,
                    permit,
                    letter,
                    number,
                    &marker(&format!("{}-{}", thread.key, letter.id)),
                    body,
                )?;
            }
            Content::Status(body) => {
                let (forge, mark) = (link()?.forge, marker(&format!("{}-status", thread.key)));
                let edit = |id| forge.edit_comment(permit, id, &format!("{mark}\n\n{body}"));
                if thread.status_comment.map(edit).transpose()? != Some(true) {
                    let id = self.comment(&forge, permit, letter, thread.number, &mark, body)?;
                    // What had arrived may be an older status.
                    letter.is_in_doubt.then(|| edit(id)).transpose()?;
                    self.thread()?.status_comment = Some(id);
                }
            }
            Content::Label(wanted) => {
                let (own, start) = (thread.label.to_lowercase(), format!("{}:", thread.label.to_lowercase()));
                let is_stale = |name: &str| {
                    name.to_lowercase().starts_with(&start)
                        || (thread.end.is_some() && name.to_lowercase() == own)
                };
                link()?.forge.relabel(permit, thread.number, wanted.as_deref(), is_stale)?;
            }
            Content::Push { branch, commit } => {
                let outlet = &thread.outlets[at];
                if self.repository(&outlet.repo())?.push(permit, &link()?.remote(outlet), branch, commit)? {
                    self.log(&format!("Pushed {} to {branch} on {}", &commit[..12], outlet.url));
                    self.thread()?.outlets[at].pushed = Some(commit.clone());
                } else {
                    self.fall_behind(at, branch)?;
                }
            }
            Content::Pull { branch, title, body, is_draft } => {
                let (own, mark) = (self.task.repos.len(), marker(&format!("{}-pull-{at}", thread.key)));
                let others =
                    thread.outlets.iter().take(own).enumerate().filter(|(other, _)| *other != at && at < own);
                let linked: String = others
                    .filter_map(|(_, outlet)| {
                        Some(format!("\n\nIt goes together with {}", outlet.pull.as_ref()?.url))
                    })
                    .collect();
                let body = format!("{mark}\n\n{body}{linked}");
                let new = NewPull {
                    head: branch,
                    base: &thread.outlets[at].base,
                    title,
                    body: &body,
                    is_draft: *is_draft,
                };
                self.publish(&link()?.forge, permit, at, &mark, new)?;
            }
            Content::Lessons => self.offer_lessons(scopes)?,
            Content::Cleaning if self.task.repos.iter().all(|repo| repo.site == Site::Absent) => {}
            Content::Cleaning => {
                let kept = self.clean()?;
                self.log(&kept.map_or("Removed its worktree.".into(), |why| {
                    format!("Its worktree stays, since {why}.")
                }));
            }
        }
        Ok(())
    }

    /// Returns the comment's ID. Anyone can copy a marker, so the author must be Jarvis too.
    fn comment(
        &mut self,
        forge: &Forge,
        permit: &Permit,
        letter: &Letter,
        number: u64,
        mark: &str,
        body: &str,
    ) -> Result<u64, AppError> {
        let mut arrived = None;
        if letter.is_in_doubt {
            let login = forge.login()?;
            let is_own = |author: &jarvis_forge::Person| {
                login.as_ref().map_or(author.is_bot, |login| login.eq_ignore_ascii_case(&author.login))
            };
            arrived = forge
                .comments(number)?
                .into_iter()
                .find(|comment| comment.body.starts_with(mark) && is_own(&comment.author))
                .map(|comment| comment.id);
        }
        let id = match arrived {
            Some(id) => id,
            None => {
                let now = self.app.now();
                self.thread()?.outbox.doubt(now);
                self.save()?;
                forge.comment(permit, number, &format!("{mark}\n\n{body}"))?
            }
        };
        self.thread()?.heard.insert(format!("{} comment {id}", letter.outlet));
        Ok(id)
    }

    /// Opens an outlet's pull request, or brings the one that is there up to date.
    fn publish(
        &mut self,
        forge: &Forge,
        permit: &Permit,
        at: usize,
        mark: &str,
        new: NewPull,
    ) -> Result<(), AppError> {
        let known = self.thread()?.outlets[at].pull.clone();
        let (number, state, is_fresh) = match &known {
            Some(pull) => (pull.number, pull.state, false),
            None => match forge.find_pull(new.head, mark)? {
                Some(pull) => (pull.number, pull.state, false),
                None => {
                    let now = self.app.now();
                    self.thread()?.outbox.doubt(now);
                    self.save()?;
                    match forge.open_pull(permit, new) {
                        // An earlier try may have arrived since it was looked for.
                        Err(error) if error.has_status(&[409, 422]) => forge
                            .find_pull(new.head, mark)?
                            .map(|pull| (pull.number, pull.state, false))
                            .ok_or(error)?,
                        opened => opened.map(|pull| (pull.number, pull.state, true))?,
                    }
                }
            },
        };
        let url = forge.address.pull_url(number);
        if !is_fresh {
            forge.describe_pull(permit, number, new.body)?;
        }
        // What a person has made of a draft stands until the outcome changes.
        if !is_fresh && known.as_ref().is_none_or(|pull| pull.is_draft != new.is_draft) {
            match forge.set_draft(permit, number, new.is_draft) {
                Err(error @ ForgeError::Refused { .. }) => {
                    self.log(&format!("warning: whether {url} is a draft could not be set: {error}"))
                }
                other => other?,
            }
        }
        self.log(&format!("{} {url}", if known.is_some() { "Updated" } else { "Opened" }));
        self.thread()?.outlets[at].pull = Some(PullRequest { number, url, state, is_draft: new.is_draft });
        Ok(())
    }

    /// Takes back all that tells of a result whose push came too late, and has that verified anew with the newer commits.
    fn fall_behind(&mut self, at: usize, branch: &str) -> Result<(), AppError> {
        if at >= self.task.repos.len() {
            return Err(AppError::failed(
                format!("someone else has a branch {branch}"),
                "rename or delete that",
            ));
        }
        self.log(&format!("Someone has pushed to {branch}."));
        self.take_back_result(Stage::Verifying, None)
    }

    /// It is told anew when the task is next done.
    fn take_back_result(&mut self, stage: Stage, hold: Option<Hold>) -> Result<(), AppError> {
        let own = self.task.repos.len();
        self.thread()?
            .outbox
            .letters
            .retain(|letter| letter.outlet >= own || !letter.content.tells_of_result());
        if self.task.stage == Stage::Done {
            (self.task.stage, self.task.hold) = (stage, hold);
        }
        Ok(())
    }
}

fn describe(content: &Content) -> &'static str {
    match content {
        Content::Comment { .. } => "a comment",
        Content::Status(_) => "the status",
        Content::Label(_) => "a label",
        Content::Push { .. } => "a push",
        Content::Pull { .. } => "a pull request",
        Content::Lessons => "offering its lessons",
        Content::Cleaning => "removing its worktree",
    }
}
