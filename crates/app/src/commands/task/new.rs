//! `jarvis task new`.

use std::path::{Path, PathBuf};

use jarvis_gate::Permit;
use jarvis_knowledge::Scopes;
use jarvis_model::text::counted;
use jarvis_model::{Agent, Manifest, TaskRules};
use jarvis_sys::git::{Checkout, Git};
use jarvis_sys::path::real;
use jarvis_tasks::{Repo, Task};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{LimitOptions, MAX_TEXT_BYTES, TaskView, agent_named, delegates, fit_text};
use crate::delegation::Charter;
use crate::{App, AppError, Command, Dialogue};

const MAX_REPOS: usize = 20;

/// Hand over a task. On a terminal this goes on to its plan, your approval and the run.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TaskNew {
    /// What you want done [default: standard input]
    pub text: Option<String>,
    /// The agent that does it [default: the card's, or the first that is installed]
    #[arg(long, value_name = "AGENT", value_parser = Agent::ALL.map(Agent::name), ignore_case = true)]
    pub agent: Option<String>,
    /// The agent's model [default: its own]
    #[arg(long, value_name = "NAME")]
    pub model: Option<String>,
    /// A repository to work on, by a folder in it or a project's ID. Repeat it for several [default: this one]
    #[arg(long = "repo", value_name = "DIR")]
    pub repos: Vec<PathBuf>,
    /// Start from this branch, tag or commit [default: HEAD]
    #[arg(long, value_name = "REVISION")]
    pub from: Option<String>,
    /// Allow changes only to these paths, as patterns from the repository's top
    #[arg(long = "path", value_name = "PATTERN")]
    pub paths: Vec<String>,
    /// Have this other agent review the change
    #[arg(long, value_name = "AGENT", value_parser = Agent::ALL.map(Agent::name), ignore_case = true)]
    pub review: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    pub limits: LimitOptions,
}

impl Command for TaskNew {
    const MANIFEST: Manifest = delegates("task new");
    type View = TaskView;

    fn read_input(&mut self, dialogue: &dyn Dialogue) -> Result<(), AppError> {
        crate::commands::memory::read_piped(&mut self.text, dialogue, MAX_TEXT_BYTES)?;
        if self.text.is_none() && dialogue.is_attended() {
            self.text = Some(dialogue.ask("What do you want done?", "")?);
        }
        Ok(())
    }

    fn run(self, app: &App, dialogue: &dyn Dialogue, _: Permit) -> Result<TaskView, AppError> {
        app.base
            .require_usable_folder()
            .or_else(|error| if app.keeps_state() { Ok(()) } else { Err(error) })?;
        let (scopes, machine) = (app.load_scopes(), app.machine());
        let chosen = TaskRules {
            agent: self.agent.as_deref().map(agent_named).transpose()?,
            reviewer: self.review.as_deref().map(agent_named).transpose()?,
            limits: self.limits.read()?,
            model: self.model.clone(),
            paths: self.paths.clone(),
            ..TaskRules::default()
        };
        let request = fit_text(self.text.as_deref().unwrap_or_default())?;
        let mut task = Task::new(request, Agent::Claude, chosen, self.repositories(app, &scopes)?, app.now());
        let charter = Charter::of(app, &scopes, &task)?;
        let installed = || {
            Agent::ALL
                .into_iter()
                .find(|agent| machine.program(*agent).is_some() && Some(*agent) != charter.rules.reviewer)
        };
        task.agent = charter.rules.agent.or_else(installed).or(charter.rules.reviewer).ok_or_else(|| {
            AppError::failed("no agent is on the PATH", "install Claude Code, Codex or Gemini CLI")
        })?;
        task.chosen.agent = Some(task.agent);
        if charter.rules.reviewer == Some(task.agent) {
            return Err(AppError::misuse(
                "an agent cannot review its own work",
                "name another with --review",
            ));
        } else if let Some(missing) = [task.agent]
            .into_iter()
            .chain(charter.rules.reviewer)
            .find(|agent| machine.program(*agent).is_none())
        {
            return Err(jarvis_agents::ConnectError::NotInstalled(missing).into());
        } else if let Some(repo) = task.repos.iter().find(|repo| charter.root.starts_with(&repo.checkout)) {
            let message = format!("the worktrees would lie inside {}", app.short(&repo.checkout));
            return Err(AppError::failed(
                message,
                "name another folder as `worktrees` under [tasks] in the settings",
            ));
        }

        let mut warnings = charter.warnings.clone();
        for repo in task.repos.iter().filter(|_| self.from.is_none()) {
            let changed = Git::looking_at(&repo.checkout)?.status()?.changed.len();
            let left_out = || {
                format!(
                    "the task starts from the last commit, without the {} in {}",
                    counted(changed, "uncommitted file"),
                    app.short(&repo.checkout)
                )
            };
            warnings.extend((changed > 0).then(left_out));
        }
        task.id = app.store.add_task(&task, app.now())?;
        if dialogue.is_attended() && machine.calling_agent().is_none() {
            warnings.iter().for_each(|warning| dialogue.tell(&format!("note: {warning}")));
            return super::walk::walk(app, dialogue, task.id);
        }
        Ok(TaskView { warnings, ..TaskView::of(app, task) })
    }
}

impl TaskNew {
    fn repositories(&self, app: &App, scopes: &Scopes) -> Result<Vec<Repo>, AppError> {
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
