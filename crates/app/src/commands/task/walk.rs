//! Leading a person at a terminal from a new task to its outcome.

use jarvis_tasks::{HoldKind, LessonState, Stage};

use super::{TaskApprove, TaskLessons, TaskPlan, TaskRevise, TaskRun, TaskView};
use crate::{App, AppError, Dialogue, execute};

pub(super) fn walk(app: &App, dialogue: &dyn Dialogue, id: i64) -> Result<TaskView, AppError> {
    match lead(app, dialogue, id) {
        Err(AppError::Declined) => Ok(TaskView::of(app, app.task(id)?)),
        other => other,
    }
}

fn lead(app: &App, dialogue: &dyn Dialogue, id: i64) -> Result<TaskView, AppError> {
    let mut view = execute(TaskPlan { id }, app, dialogue)?;
    loop {
        let questions = view.plan.as_ref().map(|plan| plan.questions.clone()).unwrap_or_default();
        if view.state != Stage::Planned
            || view.hold.as_ref().is_some_and(|hold| hold.kind != HoldKind::Questions)
        {
            return Ok(view);
        }
        dialogue.tell(&format!("\n{}\n", view.proposal()));
        let feedback = if questions.is_empty() {
            let answer = dialogue.ask("Run this plan? Say yes, no, or what to change.", "no")?;
            match answer.to_lowercase().as_str() {
                "y" | "yes" => break,
                "n" | "no" => return Err(AppError::Declined),
                _ => answer,
            }
        } else {
            let answer =
                |question: &String| Ok(format!("{question} {}", dialogue.ask(question, "you decide")?));
            questions.iter().map(answer).collect::<Result<Vec<_>, AppError>>()?.join("\n")
        };
        view = execute(TaskRevise { id, feedback }, app, dialogue)?;
    }
    drop(execute(TaskApprove { id, digest: view.digest }, app, dialogue)?);
    let view = execute(TaskRun { id }, app, dialogue)?;
    let proposed = (1..).zip(&view.lessons).filter(|(_, lesson)| lesson.state == LessonState::Proposed);
    for (number, lesson) in proposed.filter(|_| view.state == Stage::Done && view.project.is_some()) {
        dialogue.tell(&format!("\nThe agent learnt: {}", lesson.text));
        let answer =
            dialogue.ask("Keep it as a note? Say yes, no, later, or its better wording.", "later")?;
        let choice = TaskLessons { id, accept: vec![number], ..TaskLessons::default() };
        let choice = match answer.to_lowercase().as_str() {
            "later" => continue,
            "y" | "yes" => choice,
            "n" | "no" => TaskLessons { id, reject: vec![number], ..TaskLessons::default() },
            _ => TaskLessons { text: Some(answer), ..choice },
        };
        if let Err(error) = execute(choice, app, dialogue) {
            dialogue.tell(&error.with_hint());
        }
    }
    Ok(TaskView::of(app, app.task(id)?).of_run())
}
