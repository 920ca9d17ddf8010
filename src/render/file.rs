use jarvis_app::commands::{FileView, History};

use super::{Render, local_time, row};
use crate::page::Page;

impl Render for FileView {
    fn render(&self, page: &mut Page) {
        let Some(saved) = &self.saved else {
            page.line(self.text.strip_suffix('\n').unwrap_or(&self.text));
            return page.aside(&format!("Version {}", self.version));
        };
        let done = if saved.files.is_empty() { "is unchanged" } else { "is written" };
        page.line(format!("{} {done}, as version {}.", page.path(&self.file), self.version));
        page.saved(saved);
        page.warn_of(&self.problems);
    }
}

impl Render for History {
    fn render(&self, page: &mut Page) {
        if self.revisions.is_empty() {
            return page.line("The base has no commit of that.");
        }
        let rows = self
            .revisions
            .iter()
            .map(|own| row([&own.commit[..12], &local_time(own.time), &own.author, &own.subject]));
        page.table([row(["COMMIT", "TIME", "AUTHOR", "CHANGE"])].into_iter().chain(rows));
        self.diff.iter().for_each(|diff| page.blank().diff(diff));
    }
}
