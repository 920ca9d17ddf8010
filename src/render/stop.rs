use jarvis_app::commands::Stopped;

use super::Render;
use crate::page::{Page, Tone};

impl Render for Stopped {
    fn render(&self, page: &mut Page) {
        if !self.stopped && self.sessions.is_empty() {
            page.line("Nothing is stopped now.");
        }
        standing(self.stopped, &self.sessions, page);
        page.notes(&self.notes);
    }
}

pub(super) fn standing(everything: bool, sessions: &[String], page: &mut Page) {
    if everything {
        page.styled(
            Tone::Bad,
            "Everything is stopped: agents' tool calls fail until you run `jarvis resume`.",
        );
    }
    for session in sessions {
        page.styled(
            Tone::Doubtful,
            format!("The session {session} is stopped until you run `jarvis resume`."),
        );
    }
}
