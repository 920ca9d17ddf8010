use jarvis_app::commands::Connected;

use super::{Render, titles};
use crate::page::Page;

impl Render for Connected {
    fn render(&self, page: &mut Page) {
        self.errors.iter().for_each(|error| page.warn(error));
        match (self.applied, self.connected) {
            (true, true) => {
                page.line(format!("Connected {}, from the next session on.", titles(&self.changed)))
            }
            (true, false) => page.line(format!("Disconnected {}.", titles(&self.changed))),
            (false, _) if !self.plan.is_empty() => {
                page.proposal(&self.plan);
                page.blank().line("Nothing was changed.");
            }
            (false, true) => {}
            (false, false) => page.line("Nothing to disconnect."),
        }
        if self.connected && !self.unchanged.is_empty() {
            page.line(format!("Already connected: {}.", titles(&self.unchanged)));
        }
        page.notes(&self.notes);
    }
}
