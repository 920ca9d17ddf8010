use jarvis_app::commands::SyncView;
use jarvis_model::text::counted;

use super::Render;
use crate::page::Page;

impl Render for SyncView {
    fn render(&self, page: &mut Page) {
        if self.offline {
            return page.line("The catalogue is up to date.");
        }
        page.line(format!(
            "Pulled {} and pushed {}.",
            counted(self.synced.pulled, "commit"),
            self.synced.pushed
        ));
        if !self.synced.uncommitted.is_empty() {
            let files = self.synced.uncommitted.join(", ");
            page.notes(&[format!(
                "These edits stay on this machine until you commit them in the base: {files}."
            )]);
        }
    }
}
