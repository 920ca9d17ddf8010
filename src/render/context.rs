use jarvis_app::commands::ContextView;
use jarvis_model::text::counted;

use super::Render;
use crate::page::{Page, Tone};

impl Render for ContextView {
    fn render(&self, page: &mut Page) {
        let place =
            self.project.as_ref().map_or("no project".into(), |project| format!("the project {project}"));
        page.styled(
            Tone::Strong,
            format!("{} is in {place} ({})", page.path(&self.path), self.chain.join(" > ")),
        );
        for guidance in &self.guidance {
            page.blank().line(&guidance.text);
            let source = format!("{}:{}", page.path(&guidance.file), guidance.line);
            page.styled(
                Tone::Faint,
                format!("[guidance from {source}; {}; {} tokens]", guidance.why, guidance.tokens),
            );
        }
        for routed in &self.rules {
            let rule = &routed.rule;
            page.blank().line(&rule.text);
            let overrides: String =
                rule.overrides.iter().map(|target| format!("; overrides {target}")).collect();
            let source = format!("{}, {}:{}", rule.scope, page.path(&rule.file), rule.line);
            page.styled(
                Tone::Faint,
                format!("[from {source}; {}{overrides}; {} tokens]", routed.why, rule.tokens),
            );
        }
        page.blank().line(format!(
            "{}, about {} tokens in full. A session that starts here is sent {} bytes.",
            counted(self.rules.len(), "rule"),
            self.tokens,
            self.startup_bytes
        ));
        if !self.topics.is_empty() {
            page.line(format!("Topics, for --topic: {}.", self.topics.join(", ")));
        }
        page.notes(&self.notes);
        page.warn_of(&self.problems);
    }
}
