//! Taking a task out of the agent's hands: `open`, `cancel` and `clean`.

use jarvis_gate::Permit;
use jarvis_model::{Audience, Cost, Manifest, Risk};
use jarvis_store::Choice;
use jarvis_tasks::{Hold, HoldKind, Site, Stage, Task};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::TaskView;
use crate::delegation::{Charter, Worker};
use crate::table::shows;
use crate::{App, AppError, Command, Dialogue, View};

/// Take a task over by hand: its agent is stopped, and a shell opens in its worktree.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct TaskOpen {
    /// The task's number
    pub id: i64,
}

/// End a task for good. Its work stays in its worktree.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct TaskCancel {
    /// The task's number
    pub id: i64,
}

/// Remove the worktrees of finished tasks whose work is all on their branches, which stay.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TaskClean {
    /// The task's number [default: all]
    pub id: Option<i64>,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Cleaned {
    #[serde(rename = "cleaned")]
    pub removed: Vec<i64>,
    pub kept: Vec<Kept>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "KeptTask")]
pub struct Kept {
    pub id: i64,
    pub reason: String,
}

impl View for Cleaned {}

const fn handles(name: &'static str) -> Manifest {
    Manifest { risk: Risk::RunsCommands, cost: Cost::Slow, while_stopped: true, ..shows(name) }
}

impl Command for TaskOpen {
    const MANIFEST: Manifest = Manifest { audience: Audience::PersonOnly, ..handles("task open") };
    type View = TaskView;

    fn run(self, app: &App, dialogue: &dyn Dialogue, _: Permit) -> Result<TaskView, AppError> {
        if app.task(self.id)?.branch.is_none() {
            return Err(AppError::failed(
                format!("task {} has not run, so it has no work to take over", self.id),
                "approve and run it first",
            ));
        }
        let say = |line: &str| dialogue.progress(line);
        let mut worker = Worker::seize(app, self.id, false, &say)?;
        let scopes = app.load_scopes();
        if worker.task.repos.iter().all(|repo| repo.site == Site::InUse)
            || worker.furnish(&Charter::of(app, &scopes, &worker.task)?, false)?
        {
            // A plan's questions, or its being void, still stand afterwards.
            let is_void = worker.task.hold.as_ref().is_some_and(|hold| hold.kind == HoldKind::Voided);
            if !worker.task.is_over() && worker.task.stage > Stage::Planned && !is_void {
                worker.task.hold = Some(Hold::new(HoldKind::ByHand, "taken over by hand"));
                worker.task.stage = worker.task.stage.min(Stage::Verifying);
                worker.save()?;
            }
        }
        let view = TaskView::of(app, worker.finish()).only_shown();
        if let Some(folder) = view.worktree.as_ref().filter(|_| dialogue.is_attended()) {
            dialogue.tell(&format!(
                "A shell opens in {}, with git's hooks off. Nothing here is sandboxed, and an agent wrote these files.\n\
                 When you have left it, `jarvis task retry {} --verify-only` checks and commits your changes.",
                app.short(folder),
                self.id
            ));
            let mut shell =
                jarvis_sys::process::command(app.world.variables.get("SHELL").map_or("sh", String::as_str));
            shell.envs([
                ("GIT_CONFIG_COUNT", "1"),
                ("GIT_CONFIG_KEY_0", "core.hooksPath"),
                ("GIT_CONFIG_VALUE_0", "/dev/null"),
            ]);
            shell.current_dir(folder).stdin(std::process::Stdio::inherit()).status()?;
        }
        Ok(view)
    }
}

impl Command for TaskCancel {
    const MANIFEST: Manifest = Manifest { risk: Risk::Stops, ..handles("task cancel") };
    type View = TaskView;

    fn run(self, app: &App, dialogue: &dyn Dialogue, _: Permit) -> Result<TaskView, AppError> {
        let say = |line: &str| dialogue.progress(line);
        let mut worker = Worker::seize(app, self.id, true, &say)?;
        worker.post_or_give_up()?;
        let mut view = TaskView::of(app, worker.finish());
        view.warnings.extend(
            (view.state == Stage::Done && view.issue.is_none())
                .then(|| "it had ended already, and stays as it is".into()),
        );
        Ok(view)
    }
}

impl Command for TaskClean {
    const MANIFEST: Manifest = handles("task clean");
    type View = Cleaned;

    fn run(self, app: &App, _: &dyn Dialogue, _: Permit) -> Result<Cleaned, AppError> {
        let tasks = match self.id {
            Some(id) => vec![app.task(id)?],
            None => app.tasks(Choice::All)?.into_iter().filter(Task::is_over).collect(),
        };
        let mut cleaned = Cleaned::default();
        for id in tasks.iter().filter(|task| has_site(task)).map(|task| task.id) {
            let clean = |mut worker: Worker| match worker.task.is_over() {
                true => worker.clean(),
                false => Ok(Some(format!("it is not over; `jarvis task cancel {id}` ends it"))),
            };
            match Worker::take(app, id, &|_| {})
                .and_then(clean)
                .unwrap_or_else(|error| Some(error.to_string()))
            {
                Some(reason) => cleaned.kept.push(Kept { id, reason }),
                None => cleaned.removed.push(id),
            }
        }
        Ok(cleaned)
    }
}

fn has_site(task: &Task) -> bool {
    task.repos.iter().any(|repo| repo.site != Site::Absent)
}
