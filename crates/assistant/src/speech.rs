//! What of a turn is said aloud.

use jarvis_model::text::{clip, one_line};

use crate::{Lane, Step, StepStatus, Turn, words};

const MAX_ITEMS: usize = 3;
const MAX_REPLY_LINES: usize = 4;
const MAX_LINE_BYTES: usize = 240;
/// A model's answer is read out up to about this length.
const MAX_WORDS_BYTES: usize = 700;

/// Follows one turn as it grows, and returns each thing to say once.
#[derive(Debug, Default)]
pub struct Narrator {
    steps: usize,
    word_bytes: usize,
}

impl Narrator {
    pub fn news(&mut self, turn: &Turn) -> Vec<String> {
        let mut lines = Vec::from_iter(turn.steps.iter().skip(self.steps).filter_map(of_step));
        self.steps = turn.steps.len();
        let words = turn.model_said.as_deref().unwrap_or_default();
        if let Some(fresh) = words.get(self.word_bytes..).filter(|fresh| !fresh.is_empty()) {
            // Beside reports of deeds, a listener must know whose words these are.
            lines.extend(
                (self.word_bytes == 0 && turn.lane != Lane::Question).then(|| "The model says:".into()),
            );
            lines.extend(
                (self.word_bytes < MAX_WORDS_BYTES).then(|| clip(fresh.trim(), MAX_WORDS_BYTES).into()),
            );
            self.word_bytes = words.len();
        }
        if !turn.is_running {
            lines.extend(ending(turn));
        }
        lines
    }
}

fn of_step(step: &Step) -> Option<String> {
    let cause = || short(step.report.split("; ").next().unwrap_or_default());
    Some(match step.status {
        StepStatus::Done if step.only_shows => return None,
        StepStatus::Invalid | StepStatus::Stopped => return None,
        StepStatus::Done => format!("Done. {}.", cause()),
        StepStatus::Failed => format!("That failed: {}.", cause()),
        StepStatus::Refused => format!("That was refused: {}.", cause()),
        StepStatus::Unrecorded => "I cannot tell whether that worked.".into(),
        StepStatus::Waits => format!(
            "That needs your yes, which I cannot take by voice. Approve {} on the screen, then say go on.",
            step.approval.as_deref().unwrap_or("it")
        ),
    })
}

fn ending(turn: &Turn) -> Vec<String> {
    if turn.steps.last().is_some_and(|step| step.status == StepStatus::Waits) {
        return Vec::new();
    } else if !turn.gist.is_empty() {
        return turn.gist.iter().map(|line| short(line)).collect();
    }
    let mut lines = Vec::from_iter(turn.reply.iter().take(MAX_REPLY_LINES).map(|line| short(line)));
    if turn.lists_items() && turn.model_said.is_none() {
        let said = turn.shown.iter().zip(["First", "Second", "Third"]).take(MAX_ITEMS);
        lines.extend(said.map(|(item, place)| format!("{place}: {}.", short(&item.label))));
        lines.extend(
            (turn.shown.len() > MAX_ITEMS).then(|| format!("And {} more.", turn.shown.len() - MAX_ITEMS)),
        );
    }
    lines
}

fn short(line: &str) -> String {
    clip(&one_line(line), MAX_LINE_BYTES).into()
}

/// Returns whether what was heard is, for the most part, a run of what Jarvis has just said.
pub fn is_echo(heard: &str, said: &str) -> bool {
    let (heard, said) = (words::of(heard), words::of(said));
    match heard.as_slice() {
        [] => true,
        [only] => said.contains(only),
        _ => {
            let repeated = heard.windows(2).filter(|pair| said.windows(2).any(|own| own == *pair));
            repeated.count() * 2 >= heard.len() - 1
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Item, ItemKind};

    #[test]
    fn each_part_of_a_turn_is_said_once_and_as_it_comes() {
        let (mut narrator, mut turn) =
            (Narrator::default(), Turn { lane: Lane::Action, is_running: true, ..Turn::default() });
        turn.steps.push(Step {
            status: StepStatus::Done,
            only_shows: false,
            ..Step::invalid("disk trash", "a.txt is in the trash")
        });
        assert_eq!(narrator.news(&turn), ["Done. a.txt is in the trash."]);
        turn.model_said = Some("It was empty. ".into());
        assert_eq!(narrator.news(&turn), ["The model says:", "It was empty."]);
        (turn.is_running, turn.reply) = (false, vec!["That is all.".into()]);
        assert_eq!(narrator.news(&turn), ["That is all."]);
    }

    #[test]
    fn a_long_list_is_cut_short() {
        let shown = (1..=5).map(|id| Item::new(ItemKind::Task, id, format!("Task {id}"))).collect();
        assert_eq!(
            Narrator::default().news(&Turn { shown, ..Turn::default() }),
            ["First: Task 1.", "Second: Task 2.", "Third: Task 3.", "And 2 more."]
        );
    }

    #[test]
    fn only_a_run_of_its_own_words_is_an_echo() {
        let said = "Everything is stopped, until you run jarvis resume.";
        let heard = ["until you run Jarvis, presume", "stopped", "Jarvis, is everything fine?", "status"];
        assert_eq!(heard.map(|heard| is_echo(heard, said)), [true, true, false, false]);
    }
}
