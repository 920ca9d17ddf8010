//! `jarvis work`.

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::Ordering;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use jarvis_gate::Permit;
use jarvis_model::{Manifest, TaskNotice};
use jarvis_store::TaskChoice;
use jarvis_tasks::Stage;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::task::delegates;
use crate::delegation::Worker;
use crate::{App, AppError, Command, Dialogue, View};

const POLL: Duration = Duration::from_millis(500);
/// How long a task is left alone after a fault that could not even be stored.
const REST: Duration = Duration::from_secs(60);

/// Advance every task that can move: plan the new ones, and run the approved.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Work {
    /// End when nothing can move, instead of waiting
    #[arg(long)]
    pub once: bool,
    /// How many tasks to work on at a time [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=64))]
    pub jobs: Option<u8>,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Worked {
    /// The tasks that were worked on, as they now stand.
    pub tasks: Vec<TaskNotice>,
    /// What went wrong in Jarvis itself.
    pub errors: Vec<String>,
}

impl View for Worked {
    fn is_finding(&self) -> bool {
        !self.errors.is_empty()
    }
}

enum News {
    Line(String),
    /// Whether the task was had at all.
    Done(Result<bool, AppError>),
}

impl Command for Work {
    const MANIFEST: Manifest = delegates("work");
    type View = Worked;

    fn run(self, app: &App, dialogue: &dyn Dialogue, _: Permit) -> Result<Worked, AppError> {
        let (mut busy, mut moved, mut errors) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
        let (mut resting, (tell, news)) = (HashMap::<i64, Instant>::new(), mpsc::channel());
        if !self.once {
            dialogue.progress("Waiting for tasks that can move. Ctrl-C pauses them, and ends this.");
        }
        std::thread::scope(|threads| {
            let mut next_look = Instant::now();
            loop {
                let is_ending = app.world.cancelled.load(Ordering::Relaxed);
                if !is_ending && Instant::now() >= next_look {
                    resting.retain(|_, since| self.once || since.elapsed() < REST);
                    let open =
                        app.tasks(TaskChoice::Open).inspect_err(|error| errors.extend([error.with_hint()]));
                    for task in open.unwrap_or_default() {
                        let has_room =
                            busy.len() < self.jobs.unwrap_or(1).into() && !resting.contains_key(&task.id);
                        if has_room
                            && Worker::can_move(app, &task)
                            && !app.desk(task.id).is_claimed()
                            && busy.insert(task.id)
                        {
                            let (tell, id) = (tell.clone(), task.id);
                            threads.spawn(move || {
                                tell.send((
                                    id,
                                    News::Done(advance(app, id, &|line| {
                                        drop(tell.send((id, News::Line(line.into()))))
                                    })),
                                ))
                                .is_ok()
                            });
                        }
                    }
                    next_look = Instant::now() + POLL;
                }
                if busy.is_empty() && (self.once || is_ending) {
                    break;
                }
                match news.recv_timeout(POLL) {
                    Ok((id, News::Line(line))) => dialogue.progress(&format!("[{id}] {line}")),
                    Ok((id, News::Done(result))) => {
                        busy.remove(&id);
                        next_look = Instant::now();
                        match result {
                            Ok(was_had) => moved.extend(was_had.then_some(id)),
                            Err(error) => {
                                dialogue.progress(&format!("[{id}] {}", error.with_hint()));
                                errors.insert(format!("task {id}: {}", error.with_hint()));
                                resting.insert(id, Instant::now());
                            }
                        }
                    }
                    Err(_) => {}
                }
            }
        });
        let tasks =
            moved.into_iter().map(|id| Ok(app.notice(&app.task(id)?))).collect::<Result<_, AppError>>()?;
        Ok(Worked { tasks, errors: errors.into_iter().collect() })
    }
}

fn advance(app: &App, id: i64, say: &dyn Fn(&str)) -> Result<bool, AppError> {
    // Another worker may have moved it since it was seen.
    let Some(mut worker) =
        Worker::try_take(app, id, say)?.filter(|worker| Worker::can_move(app, &worker.task))
    else {
        return Ok(false);
    };
    worker.task.hold = None;
    worker.advance(Stage::Done).map(|()| true)
}
