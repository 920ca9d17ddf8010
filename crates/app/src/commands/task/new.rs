//! `jarvis task new`.

use std::path::PathBuf;

use jarvis_forge::IssueLink;
use jarvis_gate::Permit;
use jarvis_model::text::counted;
use jarvis_model::{Agent, Manifest, TaskRules};
use jarvis_sys::git::Git;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{LimitOptions, MAX_TEXT_BYTES, TaskView, agent_named, delegates, fit_text};
use crate::delegation::{Draft, Worker, take_issue};
use crate::{App, AppError, Command, Dialogue};

/// Hand over a task. On a terminal this goes on to its plan, your approval and the run.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TaskNew {
    /// What you want done, or the URL of an issue [default: standard input]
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
    /// Start from this branch, tag or commit [default: HEAD, or for an issue its forge's default branch]
    #[arg(long, value_name = "REVISION")]
    pub from: Option<String>,
    /// Allow changes only to these paths, as patterns from the repository's top
    #[arg(long, alias = "path", value_name = "GLOB")]
    pub paths: Vec<String>,
    /// Have this other agent review the change
    #[arg(long, value_name = "AGENT", value_parser = Agent::ALL.map(Agent::name), ignore_case = true)]
    pub reviewer: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    pub limits: LimitOptions,
}

impl Command for TaskNew {
    const MANIFEST: Manifest = delegates("task new");
    type View = TaskView;

    fn read_input(&mut self, dialogue: &dyn Dialogue) -> Result<(), AppError> {
        crate::commands::memory::read_piped(&mut self.text, dialogue, MAX_TEXT_BYTES)?;
        if self.text.as_ref().is_none_or(String::is_empty) && dialogue.is_attended() {
            self.text = Some(dialogue.ask("What do you want done?", "")?);
        }
        Ok(())
    }

    fn run(self, app: &App, dialogue: &dyn Dialogue, _: Permit) -> Result<TaskView, AppError> {
        app.base
            .require_usable_folder()
            .or_else(|error| if app.keeps_state() { Ok(()) } else { Err(error) })?;
        let scopes = app.load_scopes();
        let chosen = TaskRules {
            agent: self.agent.as_deref().map(agent_named).transpose()?,
            reviewer: self.reviewer.as_deref().map(agent_named).transpose()?,
            limits: self.limits.read()?,
            model: self.model.clone(),
            paths: self.paths.clone(),
            ..TaskRules::default()
        };
        let request = fit_text(self.text.as_deref().unwrap_or_default())?;
        let (draft, link) = (Draft { chosen, repos: self.repos, from: self.from }, IssueLink::parse(request));
        let (mut task, mut warnings) = match &link {
            Some(link) => take_issue(app, &scopes, link, &draft)?,
            None => draft.task(app, &scopes, request, draft.repositories(app, &scopes)?)?,
        };
        for repo in task.repos.iter().filter(|_| draft.from.is_none() && link.is_none()) {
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
        if link.is_none() {
            task.id = app.store.add(jarvis_store::Table::Tasks, &task, app.now())?;
        } else if let Some(mut worker) = Worker::try_take(app, task.id, &|line| dialogue.progress(line))? {
            worker.post_patiently()?;
            task = worker.finish();
        }
        if dialogue.is_attended() && app.machine().calling_agent().is_none() {
            warnings.iter().for_each(|warning| dialogue.tell(&format!("note: {warning}")));
            return super::walk::walk(app, dialogue, task.id);
        }
        Ok(TaskView { warnings, ..TaskView::of(app, task) })
    }
}
