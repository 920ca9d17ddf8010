use jarvis_app::commands::Linted;
use jarvis_model::text::counted;

use super::Render;
use crate::page::{Page, Tone};

impl Render for Linted {
    fn render(&self, page: &mut Page) {
        for problem in &self.problems {
            let (tone, severity) =
                if problem.is_error() { (Tone::Bad, "error") } else { (Tone::Doubtful, "warning") };
            // Editors and terminals open a full path with its line.
            let label = format!("{}:{}: {severity}:", problem.file.display(), problem.line);
            page.labelled(tone, &label, &format!("{} [{}]", problem.message, problem.code));
            page.line(format!("  cure: {}", problem.cure));
        }
        match self.problems.as_slice() {
            [] => page.line("No problems."),
            _ => page.blank().line(format!(
                "{}, {}.",
                counted(self.errors, "error"),
                counted(self.warnings, "warning")
            )),
        }
    }
}
