use jarvis_app::commands::Initialised;

use super::{Render, titles};
use crate::page::Page;

impl Render for Initialised {
    fn render(&self, page: &mut Page) {
        if let Some(skill) = &self.skill {
            return page.line(skill.trim_end());
        }
        let base = page.path(&self.base);
        let project = self
            .project
            .iter()
            .map(|id| format!(", and this repository is the project {id}"))
            .collect::<String>();
        if self.applied {
            page.line(format!("The base is in {base}{project}."));
            if !self.connected.is_empty() {
                page.line(format!("Connected {}, from the next session on.", titles(&self.connected)));
            }
        } else if self.plan.is_empty() {
            page.line(format!("Nothing to do: the base is in {base}{project}."));
        } else {
            page.proposal(&self.plan);
            page.blank().line("Nothing was changed.");
        }
        self.findings.iter().for_each(|finding| finding.render(page));
        page.saved(&self.saved);
        page.notes(&self.notes);
    }
}
