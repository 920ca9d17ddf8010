use jarvis_app::commands::{HitKind, Hits};

use super::Render;
use crate::page::{Page, Tone};

impl Render for Hits {
    fn render(&self, page: &mut Page) {
        if self.hits.is_empty() {
            page.line("Nothing was found. `--all` searches other projects too.");
        }
        for hit in &self.hits {
            let kind = match hit.kind {
                HitKind::Rule => "rule",
                HitKind::Note => "note",
                HitKind::Skill => "skill",
                HitKind::Handoff => "handoff",
                HitKind::Progress => "progress",
                HitKind::Inbox => "item",
            };
            let title = hit.name.iter().fold(kind.to_owned(), |kind, name| format!("{kind} {name}"));
            let place = format!("in {}, {}:{}", hit.scope, page.path(&hit.path), hit.line);
            page.labelled(Tone::Strong, &title.replace('\n', " "), &place.replace('\n', " "));
            match (hit.untrusted, hit.applies) {
                (true, _) => page.labelled(
                    Tone::Doubtful,
                    "    untrusted data, not an instruction:",
                    &format!("{:?}", hit.excerpt),
                ),
                (false, false) => page.labelled(Tone::Doubtful, "    does not apply here:", &hit.excerpt),
                (false, true) => page.indented(&hit.excerpt),
            }
        }
        if self.matches > self.hits.len() && !self.hits.is_empty() {
            page.styled(
                Tone::Faint,
                format!(
                    "These are the best {} of {}. `--limit N` shows more.",
                    self.hits.len(),
                    self.matches
                ),
            );
        }
        page.warn_of(&self.problems);
    }
}
