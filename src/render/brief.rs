use jarvis_app::commands::BriefView;
use jarvis_app::layout::{Emphasis, Room};
use terminal_size::{Height, Width, terminal_size_of};

use super::Render;
use crate::page::{Page, Tone};

/// The screen of a pipe, and the most of a large terminal that is easy to take in.
const USUAL_SCREEN: (usize, usize) = (40, 120);

impl Render for BriefView {
    fn render(&self, page: &mut Page) {
        self.warnings_apart().iter().for_each(|warning| page.warn(warning));
        if self.is_sent {
            // Silence keeps cron from mailing every minute's empty announcement.
            return self.sent_to.iter().for_each(|name| page.line(format!("Sent to {name}.")));
        }
        // The command's own row and the next prompt should stay in sight.
        let (rows, columns) =
            terminal_size_of(std::io::stdout()).map_or(USUAL_SCREEN, |(Width(columns), Height(rows))| {
                (
                    usize::from(rows).saturating_sub(2).clamp(12, USUAL_SCREEN.0),
                    usize::from(columns).clamp(40, USUAL_SCREEN.1),
                )
            });
        for line in self.lines(Room::Screen { rows, columns }) {
            let tone = match line.emphasis {
                Emphasis::Heading => Tone::Strong,
                Emphasis::Alert => Tone::Doubtful,
                Emphasis::Plain => Tone::Plain,
                Emphasis::Aside => Tone::Faint,
            };
            page.styled(tone, line.text);
        }
        if !self.summaries.is_empty() {
            page.blank().styled(Tone::Strong, "In your model's words");
        }
        self.summaries.iter().for_each(|summary| page.line(format!("- {}: {}", summary.title, summary.text)));
    }
}
