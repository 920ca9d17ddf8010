//! Making a task's first record: its repositories and its agent.

use std::path::{Path, PathBuf};

use jarvis_knowledge::Scopes;
use jarvis_model::{Agent, TaskRules};
use jarvis_sys::git::{Checkout, Git};
use jarvis_sys::path::real;
use jarvis_tasks::{Repo, Task};

use super::Charter;
use crate::{App, AppError};

const MAX_REPOS: usize = 20;

/// What is chosen for a task, besides its request.
#[derive(Default)]
pub(crate) struct Draft {
    pub chosen: TaskRules,
    /// Each repository, by a folder in it or a project's ID.
    pub repos: Vec<PathBuf>,
    pub from: Option<String>,
}

impl Draft {
    /// Returns the task, which is not yet stored, and what is doubtful in its settings.
    pub fn task(
        &self,
        app: &App,
        scopes: &Scopes,
        request: &str,
        repos: Vec<Repo>,
    ) -> Result<(Task, Vec<String>), AppError> {
        let (mut task, machine) =
            (Task::new(request, Agent::Claude, self.chosen.clone(), repos, app.now()), app.machine());
        let Charter { rules, root, warnings, .. } = Charter::of(app, scopes, &task)?;
        let installed = || {
            Agent::ALL
                .into_iter()
                .find(|agent| machine.program(*agent).is_some() && Some(*agent) != rules.reviewer)
        };
        task.agent = rules.agent.or_else(installed).or(rules.reviewer).ok_or_else(|| {
            AppError::failed("no agent is on the PATH", "install Claude Code, Codex or Gemini CLI")
        })?;
        task.chosen.agent = Some(task.agent);
        if rules.reviewer == Some(task.agent) {
            Err(AppError::misuse("an agent cannot review its own work", "name another with --reviewer"))
        } else if let Some(missing) =
            [task.agent].into_iter().chain(rules.reviewer).find(|agent| machine.program(*agent).is_none())
        {
            Err(jarvis_agents::ConnectError::NotInstalled(missing).into())
        } else if let Some(repo) = task.repos.iter().find(|repo| root.starts_with(&repo.checkout)) {
            let message = format!("the worktrees would lie inside {}", app.short(&repo.checkout));
            Err(AppError::failed(message, "name another folder as `worktrees` under [tasks] in the settings"))
        } else {
            Ok((task, warnings))
        }
    }

    pub fn repositories(&self, app: &App, scopes: &Scopes) -> Result<Vec<Repo>, AppError> {
        let here = [app.world.folder.clone()];
        let mut repos: Vec<Repo> = Vec::new();
        for given in if self.repos.is_empty() { &here } else { self.repos.as_slice() } {
            let mut repo = self.repository(app, scopes, given)?;
            if repos.iter().any(|other| other.common == repo.common) || repos.len() == MAX_REPOS {
                let message =
                    format!("{} is named twice, or is one more than {MAX_REPOS}", app.short(&repo.checkout));
                return Err(AppError::misuse(message, "name each repository once"));
            }
            if self.repos.len() > 1 {
                let name = repo.checkout.file_name().unwrap_or_default().to_string_lossy();
                let is_taken = repos.iter().any(|other| other.name.eq_ignore_ascii_case(&name));
                repo.name = if is_taken { format!("{name}-{}", repos.len() + 1) } else { name.into() };
            }
            repos.push(repo);
        }
        Ok(repos)
    }

    fn repository(&self, app: &App, scopes: &Scopes, given: &Path) -> Result<Repo, AppError> {
        let of_project = || scopes.source_folders(scopes.get(given.to_str()?)?).into_iter().next();
        let folder = Some(app.world.resolve(given))
            .filter(|folder| folder.is_dir())
            .or_else(of_project)
            .map(|folder| real(&folder));
        let found = folder.and_then(|folder| Some((Checkout::holding(&folder)?, scopes.locate_real(folder))));
        let (checkout, here) = found.ok_or_else(|| {
            AppError::failed(
                format!("{} is in no git repository", given.display()),
                "run this in one, or name one with --repo",
            )
        })?;
        let from = self.from.clone().unwrap_or("HEAD".into());
        let base = Git::new(&checkout.root).commit(&from)?.ok_or_else(|| {
            let hint = if self.from.is_some() {
                "name a branch, tag or commit"
            } else {
                "make a first commit there"
            };
            AppError::failed(format!("`{from}` names no commit in {}", checkout.root.display()), hint)
        })?;
        let start = here.root_of(here.scope).and_then(|root| root.strip_prefix(&checkout.root).ok());
        Ok(Repo {
            start: start.map(PathBuf::from).unwrap_or_default(),
            project: here.project().map(String::from),
            common: real(&checkout.common),
            checkout: checkout.root,
            from,
            base,
            ..Repo::default()
        })
    }
}
