//! Leading a person at a terminal from a new task to its outcome.

use jarvis_tasks::{HoldKind, LessonState, Stage};

use super::{TaskApprove, TaskLessons, TaskPlan, TaskRevise, TaskRun, TaskView};
use crate::{App, AppError, Dialogue, execute};

/// Fewer are more likely a yes or a no than something for an agent.
const LEAST_WORDS: usize = 3;

#[derive(Debug, PartialEq, Eq)]
enum Choice {
    Yes,
    No,
    Later,
    Words(String),
}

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
            match choice(dialogue, "Run this plan? Say yes, no, or in a sentence what to change.", "no")? {
                Choice::Yes => break,
                Choice::No | Choice::Later => return Err(AppError::Declined),
                Choice::Words(feedback) => feedback,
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
        let accepting = TaskLessons { id, accept: vec![number], ..TaskLessons::default() };
        let command = match choice(
            dialogue,
            "Keep it as a note? Say yes, no, later, or in a sentence its better wording.",
            "later",
        )? {
            Choice::Later => continue,
            Choice::Yes => accepting,
            Choice::No => TaskLessons { id, reject: vec![number], ..TaskLessons::default() },
            Choice::Words(text) => TaskLessons { text: Some(text), ..accepting },
        };
        if let Err(error) = execute(command, app, dialogue) {
            dialogue.tell(&error.with_hint());
        }
    }
    Ok(TaskView::of(app, app.task(id)?).of_run())
}

fn choice(dialogue: &dyn Dialogue, question: &str, default: &str) -> Result<Choice, AppError> {
    loop {
        if let Some(choice) = understood(&dialogue.ask(question, default)?) {
            return Ok(choice);
        }
    }
}

fn understood(answer: &str) -> Option<Choice> {
    match answer.to_lowercase().trim_matches([' ', '.', '!']) {
        "y" | "yes" | "ok" | "okay" | "sure" | "yes please" => Some(Choice::Yes),
        "n" | "no" | "nope" | "no thanks" => Some(Choice::No),
        "later" | "skip" => Some(Choice::Later),
        // Some scripts have no spaces between their words.
        words => (words.split_whitespace().count() >= LEAST_WORDS || words.len() > 20)
            .then(|| Choice::Words(answer.into())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_answer_is_never_taken_for_feedback() {
        let read = ["OK.", "nope", "skip", "fine then", "Use whole cents"].map(understood);
        assert_eq!(
            read,
            [
                Some(Choice::Yes),
                Some(Choice::No),
                Some(Choice::Later),
                None,
                Some(Choice::Words("Use whole cents".into()))
            ]
        );
    }
}
