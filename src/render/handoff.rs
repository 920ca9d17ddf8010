use jarvis_app::commands::{HANDOFF_SECTIONS, HandoffView};

use super::Render;
use crate::page::Page;

impl Render for HandoffView {
    fn render(&self, page: &mut Page) {
        let place =
            self.branch.iter().fold(self.scope.clone(), |scope, branch| format!("{scope} on {branch}"));
        match (&self.saved, &self.version) {
            (Some(saved), _) => {
                page.line(format!(
                    "Wrote the handoff of {place}, in {} bytes. The next chat there starts with it.",
                    self.text.len()
                ));
                page.saved(saved);
                if !self.missing_sections.is_empty() {
                    page.warn(&format!("it has no section for {}", self.missing_sections.join(", ")));
                }
            }
            (None, Some(_)) => page.line(self.text.trim_end()),
            (None, None) => {
                page.line(format!("There is no handoff for {place}. Pipe one to `jarvis handoff write`, with these sections:"));
                HANDOFF_SECTIONS
                    .iter()
                    .for_each(|(name, holds)| page.line(format!("  ## {name:<12} {holds}")));
            }
        }
    }
}
