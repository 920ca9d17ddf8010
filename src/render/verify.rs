use jarvis_app::commands::Verified;
use jarvis_model::text::counted;
use jarvis_model::{Backend, CheckStatus};

use super::Render;
use crate::page::{Page, Tone};

impl Render for Verified {
    fn render(&self, page: &mut Page) {
        page.warn_of(&self.problems);
        if self.changed.is_empty() && self.rules.is_empty() && self.skill.is_none() {
            return page.line("No file has changed. `--since REF` counts commits too.");
        }
        let (checked, unchecked): (Vec<_>, Vec<_>) =
            self.rules.iter().partition(|rule| rule.has_check() || self.skill.is_some());
        if !unchecked.is_empty() {
            let ids = Vec::from_iter(unchecked.iter().map(|rule| rule.id.as_str())).join(", ");
            let whose = if unchecked.len() == 1 { "it has" } else { "they have" };
            page.labelled(Tone::Doubtful, CheckStatus::NotRun.label(), &format!("{ids}: {whose} no check"));
        }
        for rule in checked {
            let (how, output) = rule.evidence.split_once('\n').unwrap_or((&rule.evidence, ""));
            let (tone, shown) = match rule.status {
                CheckStatus::Met => (Tone::Good, output.lines().next_back().unwrap_or_default()),
                CheckStatus::NotMet => (Tone::Bad, output),
                CheckStatus::NotRun => (Tone::Doubtful, output),
            };
            let command: String = rule
                .check
                .iter()
                .map(|check| format!("`{check}` in {}: ", page.path(&rule.folder)))
                .collect();
            page.labelled(
                tone,
                &format!("{:<7}", rule.status.label()),
                &format!("{}: {command}{how}", rule.id),
            );
            page.indented(shown);
        }
        let count = |status| {
            format!("{} {}", self.rules.iter().filter(|rule| rule.status == status).count(), status.label())
        };
        let counts = [CheckStatus::Met, CheckStatus::NotMet, CheckStatus::NotRun].map(count).join(", ");
        let subject = match &self.skill {
            Some(name) => format!("{} of {name}", counted(self.rules.len(), "step")),
            None => format!(
                "{} for {}",
                counted(self.rules.len(), "rule"),
                counted(self.changed.len(), "changed file")
            ),
        };
        let place = match self.sandbox {
            Some(Backend::None) => ", UNCONFINED".into(),
            Some(backend) => format!(", in the sandbox ({})", backend.name()),
            None => String::new(),
        };
        page.blank().line(format!("{subject}{place}: {counts}."));
        if !self.problems.is_empty() {
            page.styled(Tone::Bad, "This is no pass: a file that may hold further checks has an error.");
        }
    }
}
