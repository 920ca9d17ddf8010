use jarvis_app::commands::{SkillAdded, SkillShown, SkillView, Skills, SkillsSynced};
use jarvis_model::text::clip;

use super::{Render, row, titles};
use crate::page::{Page, Tone};

impl Render for Skills {
    fn render(&self, page: &mut Page) {
        if self.skills.is_empty() {
            return page.line("There are no skills here. `jarvis skill new NAME` starts one.");
        }
        let cells = |SkillView { skill, places }: &SkillView| {
            let agents: std::collections::BTreeSet<_> =
                places.iter().flat_map(|place| &place.agents).collect();
            let agents = agents.iter().map(|agent| agent.name()).collect::<Vec<_>>().join(",");
            row([
                &skill.name,
                &skill.scope,
                if agents.is_empty() { "-" } else { &agents },
                &clip(&skill.description, 70),
            ])
        };
        page.table(
            [row(["NAME", "SCOPE", "SYNCED", "DESCRIPTION"])]
                .into_iter()
                .chain(self.skills.iter().map(cells)),
        );
        let errors = self.skills.iter().filter_map(|view| view.skill.error().cloned());
        page.warn_of(&Vec::from_iter(errors));
    }
}

impl Render for SkillShown {
    fn render(&self, page: &mut Page) {
        let SkillView { skill, places } = &self.view;
        page.labelled(Tone::Strong, &format!("{}:", skill.name), &skill.description);
        for (step, number) in skill.steps.iter().zip(1..) {
            let check =
                step.check.as_ref().map(|check| format!(", checked by `{check}`")).unwrap_or_default();
            page.line(format!("  Step {number}: {}{check}", step.name));
        }
        if !skill.write_once.is_empty() {
            page.line(format!("  Written once: {}", skill.write_once.join(", ")));
        }
        page.blank().line(&self.text);
        let source = format!("From {}, {}", skill.scope, page.path(&skill.folder));
        page.blank().styled(Tone::Faint, source);
        for place in places {
            let how = if place.copy.is_some() { "Copied to" } else { "Linked from" };
            let agents = titles(&Vec::from_iter(place.agents.iter().copied()));
            page.styled(Tone::Faint, format!("{how} {} for {agents}", page.path(&place.path)));
        }
        page.warn_of(&skill.problems);
    }
}

impl Render for SkillAdded {
    fn render(&self, page: &mut Page) {
        page.line(format!("Added the skill {} to {}: {}", self.name, self.scope, page.path(&self.file)));
        page.line("Agents find it after `jarvis skill sync`.");
        page.saved(&self.saved);
    }
}

impl Render for SkillsSynced {
    fn render(&self, page: &mut Page) {
        if self.applied {
            page.line(format!("Changed the skills of {}, from the next session on.", titles(&self.changed)));
        } else if self.plan.is_empty() {
            page.line("Nothing to change.");
        } else {
            page.proposal(&self.plan);
            page.blank().line("Nothing was changed.");
        }
        page.notes(&self.notes);
    }
}
