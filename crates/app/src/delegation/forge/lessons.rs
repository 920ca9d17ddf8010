//! Offering a task's lessons as a pull request, where its project's notes live on a forge.

use jarvis_knowledge::Scopes;
use jarvis_memory::note::Note;
use jarvis_sys::path::with_slashes;
use jarvis_tasks::thread::{Content, Outlet, pages};
use jarvis_tasks::{Lesson, LessonState};

use super::links::{Berth, Link};
use crate::AppError;
use crate::delegation::Worker;

/// A repository on a forge that holds notes.
struct Home {
    outlet: Outlet,
    /// The tip of its base branch, and the notes' folder in that.
    commit: String,
    folder: String,
}

impl Worker<'_> {
    /// Queues the push and the pull request, or leaves the lessons proposed.
    pub(super) fn offer_lessons(&mut self, scopes: &Scopes) -> Result<(), AppError> {
        let proposed: Vec<_> = (0..self.task.lessons.len())
            .filter(|&at| self.task.lessons[at].state == LessonState::Proposed)
            .collect();
        let Some(Home { outlet, commit, folder }) =
            (!proposed.is_empty()).then(|| self.home_of_notes(scopes)).transpose()?.flatten()
        else {
            return Ok(());
        };
        let (id, source) = (self.task.id, self.thread()?.issue_url());
        let (mut files, mut texts) = (Vec::new(), Vec::new());
        for &at in &proposed {
            let text = &self.task.lessons[at].text;
            let note = Note::new(
                scopes.core(),
                &Lesson::key_for(text, id, at + 1),
                text,
                &source,
                self.app.now().strftime("%Y-%m-%d").to_string(),
            );
            files.push((format!("{folder}/{}.md", note.key), note.to_markdown()));
            texts.push(note.text);
        }
        let (repository, title) = (self.repository(&outlet.repo())?, format!("Lessons from task {id}"));
        let commit = repository.loose_commit(&[&commit], &repository.tree_with(&commit, &files)?, &title)?;
        let branch = format!("jarvis/lessons-{id}-{}", &commit[..7]);

        proposed.into_iter().for_each(|at| self.task.lessons[at].state = LessonState::Offered);
        let thread = self.thread()?;
        let (at, body) = (thread.outlets.len(), pages::lessons(thread, &texts));
        thread.outlets.push(outlet);
        thread.outbox.add(at, Content::Push { branch: branch.clone(), commit });
        thread.outbox.add(at, Content::Pull { branch, title, body, is_draft: false });
        Ok(())
    }

    /// Returns the task's first repository if a team keeps notes there, or else the base if core's card names its forge.
    fn home_of_notes(&self, scopes: &Scopes) -> Result<Option<Home>, AppError> {
        let (repo, own) = (&self.task.repos[0], &self.task.outlets()[0]);
        let shared = with_slashes(&repo.start.join(".jarvis/notes"));
        if self.repository(repo)?.has_path(&repo.base, &shared)? {
            let outlet = Outlet { pushed: None, pull: None, conflicts: false, ..own.clone() };
            return Ok(self.fetch_base(scopes, 0)?.map(|commit| Home { outlet, commit, folder: shared }));
        }
        let (core, root) = (scopes.core(), self.app.base.root());
        let project = self.task.project().and_then(|id| scopes.get(id)).filter(|_| core.forge().is_some());
        let Some(folder) = project.and_then(|project| project.folder.strip_prefix(root).ok()) else {
            return Ok(None);
        };
        let link: Link = Berth::of(scopes, Some(core), root)?.link(self.app, scopes)?;
        let outlet = link.outlet(None)?;
        let commit = self.repository(&outlet.repo())?.fetch(&link.remote(&outlet), &outlet.base)?;
        Ok(commit.map(|commit| Home { outlet, commit, folder: with_slashes(&folder.join("notes")) }))
    }
}
