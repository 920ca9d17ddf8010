use jarvis_app::commands::Entries;
use jarvis_model::text::clip;
use jarvis_model::{Entry, Happening, Verdict};

use super::{Render, row};
use crate::page::Page;

impl Render for Entries {
    fn render(&self, page: &mut Page) {
        if self.entries.is_empty() {
            return page.line(
                "Nothing is recorded. `--all` includes the tool calls on which Jarvis had no opinion.",
            );
        }
        let zone = jiff::tz::TimeZone::system();
        let rows = self.entries.iter().map(|entry| {
            let time = entry.time.to_zoned_datetime(zone.clone()).strftime("%Y-%m-%d %H:%M:%S").to_string();
            let (outcome, what) = describe(entry);
            row([&time, &entry.source, entry.project.as_deref().unwrap_or("-"), &outcome, &clip(&what, 200)])
        });
        page.table([row(["TIME", "SOURCE", "PROJECT", "OUTCOME", "WHAT"])].into_iter().chain(rows));
        if self.more {
            page.notes(&["There are older entries, which a higher --limit shows.".into()]);
        }
    }
}

fn describe(entry: &Entry) -> (String, String) {
    match &entry.happening {
        Happening::Decision { tool, verdict } => {
            let outcome = match verdict {
                Verdict::NoOpinion => "let through".into(),
                Verdict::Ask(objection) => format!("ask ({})", objection.rule),
                Verdict::Deny(objection) => format!("deny ({})", objection.rule),
            };
            (
                outcome,
                if tool == "command" { entry.summary.clone() } else { format!("{tool}: {}", entry.summary) },
            )
        }
        Happening::Check { rules, status } => {
            (super::verify::label(*status).into(), format!("{}: {}", rules.join(", "), entry.summary))
        }
    }
}
