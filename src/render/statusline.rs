use jarvis_app::commands::StatuslineView;

use super::Render;
use super::cost::numbers::{dollars, short};
use crate::page::Page;

impl Render for StatuslineView {
    fn render(&self, page: &mut Page) {
        let context = self.context_tokens.map(|tokens| match self.context_window {
            Some(window) => {
                format!("context {} ({:.0}%)", short(tokens), tokens as f64 * 100.0 / window as f64)
            }
            None => format!("context {}", short(tokens)),
        });
        let parts = [
            self.stopped.then(|| "STOPPED (jarvis resume)".into()),
            context,
            self.usd.map(dollars),
            self.five_hour_percent.map(|percent| format!("5h {percent:.0}%")),
            self.week_percent.map(|percent| format!("week {percent:.0}%")),
            (self.waiting > 0).then(|| format!("{} waiting (jarvis approve)", self.waiting)),
        ];
        let line = parts.into_iter().flatten().collect::<Vec<_>>().join(" · ");
        page.line(if line.is_empty() { "nothing waits" } else { &line });
    }
}
