//! The commands that move a task: `plan`, `revise`, `approve`, `run` and `retry`.

use jarvis_gate::Permit;
use jarvis_model::{ApprovalState, Audience, Manifest, Outcome, Risk};
use jarvis_tasks::{HoldKind, Stage, Task};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{LimitOptions, TaskView, delegates, fit_text};
use crate::delegation::{Charter, Worker};
use crate::table::shows;
use crate::{App, AppError, Command, Dialogue, Proposal};

/// The fewest digits that name a plan.
const LEAST_DIGEST: usize = 6;

/// Have the agent plan a task, unless it has a plan that still holds.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct TaskPlan {
    /// The task's number
    pub id: i64,
}

/// Answer a plan's questions or say what to change, and get a fresh plan. Any work is kept.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct TaskRevise {
    /// The task's number
    pub id: i64,
    /// What the next plan should take into account
    pub feedback: String,
}

/// Approve a task's plan, checks included.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct TaskApprove {
    /// The task's number
    pub id: i64,
    /// Approve only the plan whose digest starts like this
    #[arg(long, value_name = "DIGEST")]
    pub digest: Option<String>,
}

/// Run an approved task, or carry it on. The exit code is 0 only if it is completed.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct TaskRun {
    /// The task's number
    pub id: i64,
}

/// Give a task that fell short another attempt, on the same plan and from the work so far.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TaskRetry {
    /// The task's number
    pub id: i64,
    /// What the agent should know this time
    pub note: Option<String>,
    /// Start no attempt: verify and commit what is in the worktree
    #[arg(long, conflicts_with = "note")]
    pub verify_only: bool,
    #[command(flatten)]
    #[serde(flatten)]
    pub limits: LimitOptions,
}

impl Command for TaskPlan {
    const MANIFEST: Manifest = delegates("task plan");
    type View = TaskView;

    fn run(self, app: &App, dialogue: &dyn Dialogue, _: Permit) -> Result<TaskView, AppError> {
        with_worker(app, dialogue, self.id, |worker| {
            let task = &worker.task;
            let is_void = task.hold.as_ref().is_some_and(|hold| hold.kind == HoldKind::Voided)
                || app.awaited_answer(task)? == Some(ApprovalState::Rejected)
                || Charter::of(app, &app.load_scopes(), task)?.voids(task).is_some();
            match task.stage {
                Stage::Planning => worker.task.release(),
                _ if is_void => worker.replan(None)?,
                Stage::Planned if task.hold.as_ref().is_none_or(|hold| hold.kind == HoldKind::Questions) => {}
                Stage::Planned => worker.task.release(),
                _ => {
                    return Err(refusal(
                        task,
                        "its plan has been approved",
                        "revise",
                        " \"…\"` gets a fresh one",
                    ));
                }
            }
            advance(worker, dialogue, Stage::Planned)
        })
    }
}

impl Command for TaskRevise {
    const MANIFEST: Manifest = delegates("task revise");
    type View = TaskView;

    fn run(self, app: &App, dialogue: &dyn Dialogue, _: Permit) -> Result<TaskView, AppError> {
        let (feedback, task) = (fit_text(&self.feedback)?, app.task(self.id)?);
        if task.outcome() == Some(Outcome::Completed) {
            let step = format!(
                "Reopen task {} ({}), which is completed. Its report and its evidence are replaced.",
                task.id,
                task.title()
            );
            dialogue.confirm(&Proposal { steps: vec![step], diffs: Vec::new() })?;
        }
        with_worker(app, dialogue, self.id, |worker| {
            worker.replan(Some(feedback))?;
            advance(worker, dialogue, Stage::Planned)
        })
    }
}

impl Command for TaskApprove {
    const MANIFEST: Manifest = Manifest {
        audience: Audience::PersonOnly,
        risk: Risk::Approves,
        while_stopped: true,
        ..shows("task approve")
    };
    type View = TaskView;

    fn run(self, app: &App, dialogue: &dyn Dialogue, permit: Permit) -> Result<TaskView, AppError> {
        let mut digest = self.digest.map(|digest| digest.trim().to_lowercase());
        let shown = TaskView::of(app, app.task(self.id)?);
        if digest.is_none() && dialogue.is_attended() && shown.state == Stage::Planned && shown.hold.is_none()
        {
            dialogue.tell(&format!("Task {}: {}\n\n{}\n", shown.id, shown.title, shown.proposal()));
            if !matches!(dialogue.ask("Approve this plan?", "no")?.to_lowercase().as_str(), "y" | "yes") {
                return Err(AppError::Declined);
            }
            digest = shown.digest;
        }
        with_worker(app, dialogue, self.id, |worker| {
            if worker.task.stage > Stage::Planned {
                require_sound_plan(&worker.task)?;
                return Err(refusal(
                    &worker.task,
                    "its plan has been approved",
                    "show",
                    "` says where it stands",
                ));
            }
            require_plan(app, worker)?;
            let own = worker.task.digest();
            if digest.is_some_and(|digest| digest.len() < LEAST_DIGEST || !own.as_str().starts_with(&digest))
            {
                let why = format!("its plan has the digest {}, and so is another", own.short());
                return Err(refusal(&worker.task, &why, "show", "` prints it"));
            }
            worker.approve(permit)
        })
    }
}

impl Command for TaskRun {
    const MANIFEST: Manifest = Manifest { risk: Risk::RunsCommands, ..delegates("task run") };
    type View = TaskView;

    fn run(self, app: &App, dialogue: &dyn Dialogue, _: Permit) -> Result<TaskView, AppError> {
        let view = with_worker(app, dialogue, self.id, |worker| {
            let is_by_hand = worker.task.hold.as_ref().is_some_and(|hold| hold.kind == HoldKind::ByHand);
            if is_by_hand {
                return Err(refusal(
                    &worker.task,
                    "it has been taken over by hand",
                    "retry",
                    "` hands it back",
                ));
            }
            require_approval(app, worker)?;
            // Only a person renews its limits.
            match worker.task.hold.as_ref().map(|hold| hold.kind) {
                Some(_) if app.machine().calling_agent().is_none() => worker.task.release(),
                Some(HoldKind::Limit) => {
                    return Err(refusal(
                        &worker.task,
                        "it has reached a limit",
                        "retry",
                        "` is for the user to run",
                    ));
                }
                _ => worker.task.hold = None,
            }
            advance(worker, dialogue, Stage::Done)
        })?;
        Ok(view.of_run())
    }
}

impl Command for TaskRetry {
    const MANIFEST: Manifest = Manifest { audience: Audience::PersonOnly, ..delegates("task retry") };
    type View = TaskView;

    fn run(self, app: &App, dialogue: &dyn Dialogue, _: Permit) -> Result<TaskView, AppError> {
        let (note, limits) = (self.note.as_deref().map(fit_text).transpose()?, self.limits.read()?);
        let mut is_planning = false;
        let view = with_worker(app, dialogue, self.id, |worker| {
            worker.task.chosen.limits.narrow(limits);
            is_planning = worker.task.stage == Stage::Planning && !self.verify_only;
            if is_planning {
                return worker.replan(note).and_then(|()| advance(worker, dialogue, Stage::Planned));
            }
            require_approval(app, worker)?;
            if self.verify_only && worker.task.stage <= Stage::Preparing {
                return Err(refusal(&worker.task, "it has no work yet", "run", "` starts it"));
            }
            worker.task.retry(note, self.verify_only);
            worker.save()?;
            advance(worker, dialogue, Stage::Done)
        })?;
        Ok(if is_planning { view } else { view.of_run() })
    }
}

fn advance(worker: &mut Worker, dialogue: &dyn Dialogue, goal: Stage) -> Result<(), AppError> {
    if dialogue.has_worker() { worker.save() } else { worker.advance(goal) }
}

/// Acts on a task that is not cancelled, and returns its view.
fn with_worker(
    app: &App,
    dialogue: &dyn Dialogue,
    id: i64,
    act: impl FnOnce(&mut Worker) -> Result<(), AppError>,
) -> Result<TaskView, AppError> {
    let say = |line: &str| dialogue.progress(line);
    let mut worker = Worker::take(app, id, &say)?;
    worker.resume_post()?;
    worker.listen_to_forge()?;
    if worker.task.stage == Stage::Cancelled {
        worker.post_patiently()?;
        return Err(refusal(&worker.task, "it was cancelled", "diff", "` shows what it left"));
    }
    if let Some(berth) = worker
        .task
        .berth
        .as_ref()
        .filter(|berth| berth.lead.is_some() && worker.task.stage != Stage::Planning)
    {
        return Err(AppError::failed(
            format!("task {id} only proposed a wave"),
            format!("see `jarvis wave show W{}`", berth.wave),
        ));
    }
    let acted = act(&mut worker);
    acted.and(worker.post_patiently())?;
    Ok(TaskView::of(app, worker.finish()))
}

/// Fails unless the task has a plan that can be approved.
fn require_plan(app: &App, worker: &mut Worker) -> Result<(), AppError> {
    if worker.task.stage == Stage::Planning {
        return Err(refusal(&worker.task, "it has no plan yet", "plan", "` makes one"));
    }
    require_sound_plan(&worker.task)?;
    if !worker.task.is_over() && worker.task.stage != Stage::Delivering {
        let scopes = app.load_scopes();
        worker.upholds(&Charter::of(app, &scopes, &worker.task)?)?;
    }
    require_sound_plan(&worker.task)
}

fn require_sound_plan(task: &Task) -> Result<(), AppError> {
    match task.hold.as_ref().map(|hold| (hold.kind, &hold.reason)) {
        Some((HoldKind::Voided, change)) if let Some(wave) = task.approving_wave() => Err(AppError::failed(
            format!("task {}: its approval no longer applies: {change}", task.id),
            format!("`jarvis wave approve W{wave}` gives the wave a new one"),
        )),
        Some((HoldKind::Voided, change)) => {
            Err(refusal(task, &format!("its plan no longer applies: {change}"), "plan", "` gets a fresh one"))
        }
        Some((HoldKind::Questions, question)) => Err(refusal(
            task,
            &format!("its plan has an open question: {question}"),
            "revise",
            " \"…\"` answers it",
        )),
        _ => Ok(()),
    }
}

fn require_approval(app: &App, worker: &mut Worker) -> Result<(), AppError> {
    require_plan(app, worker)?;
    let unheld = Task { hold: None, ..worker.task.clone() };
    if unheld.stage == Stage::Planned
        && !matches!(app.awaited_answer(&unheld)?, Some(ApprovalState::Approved | ApprovalState::Used))
    {
        return Err(refusal(&unheld, "its plan has not been approved", "approve", "` does that"));
    }
    Ok(())
}

/// `rest` closes the command that starts with `verb`, and says what that does.
fn refusal(task: &Task, why: &str, verb: &str, rest: &str) -> AppError {
    AppError::failed(format!("task {}: {why}", task.id), format!("`jarvis task {verb} {}{rest}", task.id))
}
