use jarvis_app::View;
use jarvis_app::assistant::{Item, StepStatus, Turn};
use jarvis_app::commands::{Asked, Observed};
use jarvis_model::text::one_line;

use super::Render;
use crate::page::{Page, Tone};

impl Render for Asked {
    fn render(&self, page: &mut Page) {
        for turn in &self.history {
            page.styled(Tone::Strong, format!("> {}", turn.utterance));
            show(turn, false, page);
        }
        self.turn.iter().for_each(|turn| show(turn, self.was_followed, page));
    }
}

impl<T> Render for Observed<T>
where
    Self: View,
{
    fn render(&self, page: &mut Page) {
        let sighting = self.sighting();
        if sighting.text.is_empty() {
            page.line(&self.observed);
        } else {
            page.aside(&self.observed);
            page.line(sighting.text.trim_end_matches('\n'));
        }
        if sighting.is_untrusted && sighting.text.is_empty() {
            list(&sighting.items, page);
        }
    }
}

pub(super) fn show(turn: &Turn, was_followed: bool, page: &mut Page) {
    for step in turn.steps.iter().filter(|_| !was_followed) {
        let tone = match step.status {
            StepStatus::Done => Tone::Good,
            StepStatus::Waits | StepStatus::Stopped | StepStatus::Unrecorded => Tone::Doubtful,
            StepStatus::Failed | StepStatus::Refused | StepStatus::Invalid => Tone::Bad,
        };
        page.labelled(tone, &format!("{}:", step.status.label()), &step.describe());
    }
    // Each of its lines is marked, so that none can pass for a step's.
    let said = turn.model_said.iter().filter(|_| !was_followed).flat_map(|words| words.lines());
    said.filter(|line| !line.trim().is_empty())
        .for_each(|line| page.labelled(Tone::Faint, "model:", line.trim_end()));
    turn.reply.iter().for_each(|line| page.line(line));
    if turn.lists_items() {
        list(&turn.shown, page);
    }
}

fn list(items: &[Item], page: &mut Page) {
    items
        .iter()
        .zip(1..)
        .for_each(|(item, number)| page.line(format!("{number:>3}. {}", one_line(&item.label))));
}
