use jarvis_app::commands::{Fate, ImportView, Startup};
use jarvis_model::text::counted;

use super::{Render, row};
use crate::page::Page;

impl Render for ImportView {
    fn render(&self, page: &mut Page) {
        if self.applied && self.undone {
            page.line(format!("Undid the last import, in {}.", counted(self.changed.len(), "file")));
        } else if self.applied {
            let notes = if self.notes.is_empty() {
                String::new()
            } else {
                format!(" and {}", counted(self.notes.len(), "note"))
            };
            page.line(format!(
                "Imported {}{notes} into {}.",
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
        page.warn_of(&self.problems);
    }
}
