use jarvis_app::commands::{Fate, ImportView, Startup};
use jarvis_model::text::counted;

use super::{Render, row};
use crate::page::Page;

impl Render for ImportView {
    fn render(&self, page: &mut Page) {
        if self.applied && self.undone {
            page.line(format!("Undid the last import, in {}.", counted(self.changed.len(), "file")));
        } else if self.applied {
            let others = [(self.notes.len(), "note"), (self.skills.len(), "skill")]
                .into_iter()
                .filter(|(count, _)| *count > 0);
            let others: String =
                others.map(|(count, noun)| format!(" and {}", counted(count, noun))).collect();
            page.line(format!(
                "Imported {}{others} into {}.",
                counted(self.files.len(), "file"),
                self.project
            ));
        } else if !self.plan.is_empty() {
            page.proposal(&self.plan);
            page.blank().line("Nothing was changed.");
        } else if self.files.is_empty() {
            page.line("There are no instruction files here.");
        } else {
            page.line(format!(
                "Nothing to change: {} has all of {}.",
                self.project,
                counted(self.files.len(), "file")
            ));
        }
        if self.applied {
            let cells = |Startup { agent, bytes_before, bytes_after }: &Startup| {
                row([agent.title(), &bytes_before.to_string(), &bytes_after.to_string()])
            };
            page.blank().table(
                [row(["BYTES AT START", "BEFORE", "AFTER"])]
                    .into_iter()
                    .chain(self.startup.iter().map(cells)),
            );
        }
        if self.applied && self.sections.iter().any(|section| section.fate != Fate::Stays) {
            let note = "The rewritten files are yours to review and commit. To keep a section at start, run \
                        `jarvis import --undo`, and slim again with `--keep HEADING`.";
            page.blank().notes(&[note.into()]);
        }
        if self.applied && !self.skills.is_empty() {
            let note = "The skills also stay where they were. `jarvis skill sync` gives them to the agents that lack them.";
            page.blank().notes(&[note.into()]);
        }
        page.warn_of(&self.problems);
    }
}
