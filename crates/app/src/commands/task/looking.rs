//! The commands that only show: `list`, `show`, `diff` and `logs`.

use std::io::Write;
use std::time::Duration;

use jarvis_gate::Permit;
use jarvis_model::{Manifest, TaskNotice};
use jarvis_store::Choice;
use jarvis_tasks::{Repository, Site};
use jiff::SignedDuration;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::TaskView;
use crate::table::shows;
use crate::{App, AppError, Command, Dialogue, View};

const RECENT: SignedDuration = SignedDuration::from_hours(7 * 24);
const POLL: Duration = Duration::from_millis(100);

/// List the open tasks, and those of the last week.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TaskList {
    /// List the older ones too
    #[arg(long)]
    pub all: bool,
}

/// Show a task's plan, evidence and outcome.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct TaskShow {
    /// The task's number
    pub id: i64,
}

/// Print what a task has changed so far.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TaskDiff {
    /// The task's number
    pub id: i64,
    /// Only count the lines of each file
    #[arg(long)]
    pub stat: bool,
}

/// Print what happened in a task, with secrets masked.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TaskLogs {
    /// The task's number
    pub id: i64,
    /// Go on until it is over, or needs you
    #[arg(long, short)]
    pub follow: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Tasks {
    pub tasks: Vec<TaskNotice>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Difference {
    pub id: i64,
    pub diff: String,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct TaskLog {
    pub id: i64,
    /// Those that have not been printed while following.
    pub lines: Vec<String>,
}

impl View for Tasks {}
impl View for Difference {}
impl View for TaskLog {}

impl Command for TaskList {
    const MANIFEST: Manifest = shows("task list");
    type View = Tasks;

    fn run(self, app: &App, _: &dyn Dialogue, _: Permit) -> Result<Tasks, AppError> {
        let since = app.now().checked_sub(RECENT).ok().filter(|_| !self.all);
        Ok(Tasks { tasks: app.task_notices(since.map_or(Choice::All, Choice::Recent))? })
    }
}

impl Command for TaskShow {
    const MANIFEST: Manifest = shows("task show");
    type View = TaskView;

    fn run(self, app: &App, _: &dyn Dialogue, _: Permit) -> Result<TaskView, AppError> {
        Ok(TaskView::of(app, app.task(self.id)?).only_shown())
    }
}

impl Command for TaskDiff {
    const MANIFEST: Manifest = shows("task diff");
    type View = Difference;

    fn run(self, app: &App, _: &dyn Dialogue, _: Permit) -> Result<Difference, AppError> {
        let (task, mut diff) = (app.task(self.id)?, String::new());
        for (repo, branch) in task.repos.iter().filter_map(|repo| Some((repo, task.branch.as_ref()?))) {
            let repository = Repository::open(repo, None)?;
            let worktree = task
                .worktree(repo)
                .filter(|_| repo.site == Site::InUse)
                .and_then(|path| repository.worktree(&path));
            let tree = match worktree {
                Some(worktree) => Some(worktree.snapshot(&repo.litter)?.tree),
                None => repository.kept(branch)?.or(repository.tip(branch)?).or(repo.tip.clone()),
            };
            diff.extend(tree.map(|tree| repository.diff(&tree, &repo.name, self.stat)).transpose()?);
        }
        Ok(Difference { id: task.id, diff })
    }
}

impl Command for TaskLogs {
    const MANIFEST: Manifest = shows("task logs");
    type View = TaskLog;

    fn run(self, app: &App, dialogue: &dyn Dialogue, _: Permit) -> Result<TaskLog, AppError> {
        let (desk, mut offset) = (app.desk(app.task(self.id)?.id), 0);
        let mut output = dialogue.streams().map(|streams| streams.output);
        let is_at_rest = || {
            Ok::<_, AppError>(
                !desk.is_claimed()
                    && app.task(self.id).map(|task| task.is_over() || app.notice(&task).needs_user)?,
            )
        };
        if self.follow && !desk.is_claimed() && !is_at_rest()? {
            dialogue.progress("Nothing works on it now. This waits for `jarvis work` or `jarvis task run`.");
        }
        while self.follow && !is_at_rest()? {
            let written = output.as_mut().map(|output| {
                output.write_all(desk.read_log(&mut offset).as_bytes()).and_then(|()| output.flush())
            });
            if written.transpose().is_err() {
                break;
            }
            std::thread::sleep(POLL);
        }
        Ok(TaskLog { id: self.id, lines: desk.read_log(&mut offset).lines().map(String::from).collect() })
    }
}
