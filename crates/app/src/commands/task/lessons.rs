//! `jarvis task lessons`.

use jarvis_gate::Permit;
use jarvis_model::{Manifest, Risk};
use jarvis_tasks::{Lesson, LessonState};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::commands::Remember;
use crate::delegation::Worker;
use crate::table::shows;
use crate::{App, AppError, Command, Dialogue, View, execute};

/// List what a task's agent learnt, and keep it as notes or reject it.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TaskLessons {
    /// The task's number
    pub id: i64,
    /// Keep the lessons with these numbers
    #[arg(long, value_name = "N", value_delimiter = ',')]
    pub accept: Vec<usize>,
    /// Reject the lessons with these numbers
    #[arg(long, value_name = "N", value_delimiter = ',')]
    pub reject: Vec<usize>,
    /// Keep the one lesson in these words
    #[arg(long, value_name = "TEXT", requires = "accept")]
    pub text: Option<String>,
    /// Keep the one lesson under this key, in place of any note that has it [default: its first words]
    #[arg(long, value_name = "KEY", requires = "accept")]
    pub key: Option<String>,
    /// Keep them in this scope [default: the task's project]
    #[arg(long, value_name = "ID", requires = "accept")]
    pub scope: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Lessons {
    pub id: i64,
    pub lessons: Vec<Lesson>,
}

impl View for Lessons {}

impl Command for TaskLessons {
    const MANIFEST: Manifest = Manifest {
        risk: Risk::Approves,
        person_only_options: &["--accept", "--reject"],
        ..shows("task lessons")
    };
    type View = Lessons;

    fn only_shows(&self) -> bool {
        self.accept.is_empty() && self.reject.is_empty()
    }

    fn run(self, app: &App, dialogue: &dyn Dialogue, _: Permit) -> Result<Lessons, AppError> {
        if self.only_shows() {
            return Ok(Lessons { id: self.id, lessons: app.task(self.id)?.lessons });
        } else if self.accept.len() > 1 && (self.text.is_some() || self.key.is_some()) {
            return Err(AppError::misuse("a text or a key is for one lesson", "accept them one at a time"));
        }
        let mut worker = Worker::take(app, self.id, &|_| {})?;
        let is_open = |number: &usize| {
            worker
                .task
                .lessons
                .get(number.wrapping_sub(1))
                .is_some_and(|lesson| lesson.state != LessonState::Accepted)
        };
        if let Some(number) = self.accept.iter().chain(&self.reject).find(|number| !is_open(number)) {
            let hint =
                format!("`jarvis task lessons {}` lists them, and `jarvis forget` removes a note", self.id);
            return Err(AppError::failed(
                format!("task {} has no lesson {number}, or that is already a note", self.id),
                hint,
            ));
        }
        for &number in &self.accept {
            let scope = self.scope.as_deref().or(worker.task.project()).ok_or_else(|| {
                AppError::failed(
                    format!("task {} is in no project", self.id),
                    "name a scope with --scope; `core` is every project's parent",
                )
            })?;
            let text = self.text.clone().unwrap_or(worker.task.lessons[number - 1].text.clone());
            let key = self.key.clone().unwrap_or_else(|| Lesson::key_for(&text, self.id, number));
            let source = Some(format!("task {}", self.id));
            let note = Remember {
                key: Some(key.clone()),
                text: Some(text.clone()),
                scope: Some(scope.into()),
                source,
                new: true,
                ..Remember::default()
            };
            execute(note, app, dialogue)?;
            worker.task.lessons[number - 1] = Lesson { text, state: LessonState::Accepted, key: Some(key) };
            worker.save()?;
        }
        for number in self.reject.iter().filter(|number| !self.accept.contains(number)) {
            worker.task.lessons[number - 1].state = LessonState::Rejected;
        }
        worker.save()?;
        Ok(Lessons { id: self.id, lessons: worker.finish().lessons })
    }
}
