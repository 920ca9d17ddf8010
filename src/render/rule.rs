use jarvis_app::commands::{Enforcement, RuleChanged, RuleView, Rules, Shown};
use jarvis_model::text::clip;

use super::{Render, row};
use crate::page::{Page, Tone};

fn routes(rule: &RuleView) -> String {
    let topics = rule.topics.iter().map(|topic| format!("topic {topic}"));
    let routes: Vec<_> = rule.paths.iter().cloned().chain(topics).collect();
    if routes.is_empty() { "whole scope".into() } else { routes.join(", ") }
}

impl Render for Rules {
    fn render(&self, page: &mut Page) {
        if self.rules.is_empty() {
            return page.line("There are no rules here. `jarvis rule add` writes one.");
        }
        let rows = self.rules.iter().map(|rule| {
            let title = rule.invariant.as_ref().filter(|_| rule.title.is_empty()).unwrap_or(&rule.title);
            let overrides: String =
                rule.overrides.iter().map(|target| format!(" (overrides {target})")).collect();
            let enforcement = match rule.enforcement {
                Enforcement::Prose => "prose",
                Enforcement::Checked => "checked",
                Enforcement::Enforced => "enforced",
            };
            row([
                &rule.id,
                &rule.scope,
                enforcement,
                &clip(&routes(rule), 40),
                &format!("{}{overrides}", clip(title, 70)),
            ])
        });
        page.table([row(["ID", "SCOPE", "KIND", "APPLIES TO", "TITLE"])].into_iter().chain(rows));
    }
}

impl Render for Shown {
    fn render(&self, page: &mut Page) {
        let rule = &self.rule;
        page.line(&rule.text);
        let source =
            format!("From {} ({}), {}:{}", rule.scope, routes(rule), page.path(&rule.file), rule.line);
        page.blank().styled(Tone::Faint, source);
        if !self.overridden_by.is_empty() {
            page.line(format!("Overridden in places by {}.", self.overridden_by.join(", ")));
        }
    }
}

impl Render for RuleChanged {
    fn render(&self, page: &mut Page) {
        let what = match (self.removed, self.saved.files.is_empty()) {
            (true, _) => "Removed from",
            (false, false) => "Wrote",
            (false, true) => "Already in",
        };
        page.line(format!("{what} {}:", page.path(&self.rule.file)));
        page.indented(&self.rule.text);
        page.saved(&self.saved);
        page.notes(&self.notes);
    }
}
