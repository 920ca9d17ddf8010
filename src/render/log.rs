use jarvis_app::commands::{Entries, Logged, Recurrences, Stats};
use jarvis_model::text::clip;

use super::{Render, local_time, row, session};
use crate::page::Page;

impl Render for Logged {
    fn render(&self, page: &mut Page) {
        match self {
            Self::Entries(entries) => entries.render(page),
            Self::Stats(stats) => stats.render(page),
            Self::Recurring(recurrences) => recurrences.render(page),
        }
    }
}

impl Render for Entries {
    fn render(&self, page: &mut Page) {
        if self.entries.is_empty() {
            return page.line(
                "Nothing like that is recorded. `--all` includes the tool calls on which no rule fired.",
            );
        }
        let rows = self.entries.iter().map(|entry| {
            let (time, session) = (local_time(entry.time), session(entry.session.as_deref()));
            let (outcome, what) = entry.describe();
            row([
                &time,
                &entry.source,
                &session,
                entry.project.as_deref().unwrap_or("-"),
                &outcome,
                &clip(&what, 200),
            ])
        });
        page.table(
            [row(["TIME", "SOURCE", "SESSION", "PROJECT", "OUTCOME", "WHAT"])].into_iter().chain(rows),
        );
        if self.more {
            page.notes(&["There are older entries, which a higher --limit shows.".into()]);
        }
    }
}

impl Render for Stats {
    fn render(&self, page: &mut Page) {
        if self.rules.is_empty() {
            return page.line("No rule has fired.");
        }
        let rows = self.rules.iter().map(|stats| {
            let counts = [
                stats.fired,
                stats.denied,
                stats.asked,
                stats.approved,
                stats.rejected,
                stats.granted,
                stats.logged,
            ];
            std::iter::once(stats.rule.clone()).chain(counts.map(|count| count.to_string())).collect()
        });
        let heading = row(["RULE", "FIRED", "DENIED", "ASKED", "APPROVED", "REJECTED", "GRANTED", "LOGGED"]);
        page.table([heading].into_iter().chain(rows));
    }
}

impl Render for Recurrences {
    fn render(&self, page: &mut Page) {
        if self.recurring.is_empty() {
            return page.line("No denial or failure has come back.");
        }
        let rows = self.recurring.iter().map(|group| {
            let (count, sessions) = (group.count.to_string(), group.sessions.to_string());
            let what = format!("{}: {}", group.kind.replace('_', " "), group.subject);
            let example = clip(group.examples.first().map_or("", String::as_str), 100);
            row([&count, &sessions, group.project.as_deref().unwrap_or("-"), &what, &example])
        });
        page.table([row(["TIMES", "SESSIONS", "PROJECT", "WHAT", "LAST"])].into_iter().chain(rows));
        page.blank().line("What keeps coming back may earn a rule: see `jarvis rule add --help`.");
    }
}
