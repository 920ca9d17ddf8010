use jarvis_app::commands::{RoleView, Roles, RolesSynced};
use jarvis_model::text::clip;

use super::{Render, row, titles};
use crate::page::{Page, Tone};

impl Render for Roles {
    fn render(&self, page: &mut Page) {
        if self.roles.is_empty() {
            return page.line("There are no roles here. `jarvis module add engineering` brings some.");
        }
        let rows = self.roles.iter().map(|role| row([&role.name, &role.scope, &clip(&role.description, 90)]));
        page.table([row(["NAME", "SCOPE", "DESCRIPTION"])].into_iter().chain(rows));
        self.roles.iter().for_each(|role| page.warn_of(&role.problems));
    }
}

impl Render for RoleView {
    fn render(&self, page: &mut Page) {
        page.labelled(Tone::Strong, &format!("{}:", self.name), &self.description);
        let models = self.models.iter().map(|(agent, model)| format!("Model in {}: {model}", agent.title()));
        let cold = self.cold.then(|| "Cold: it gets no rules, notes or handoff".into());
        let agent = self.agent.map(|agent| format!("Agent in a wave: {}", agent.title()));
        for fact in self.confinement.in_words().into_iter().chain(agent).chain(models).chain(cold) {
            page.line(format!("  {fact}"));
        }
        page.blank().line(&self.brief);
        let source = format!("From {}, {}", self.scope, page.path(&self.file));
        page.blank().styled(Tone::Faint, source);
        page.warn_of(&self.problems);
    }
}

impl Render for RolesSynced {
    fn render(&self, page: &mut Page) {
        let roles = if self.roles.is_empty() { "none".into() } else { self.roles.join(", ") };
        if self.applied {
            page.line(format!(
                "Jarvis's sub-agents in {}, from the next session on: {roles}.",
                titles(&self.changed)
            ));
        } else if !self.plan.is_empty() {
            page.proposal(&self.plan);
            page.blank().line("Nothing was changed.");
        }
        if !self.unchanged.is_empty() {
            page.line(format!("Already up to date: {}.", titles(&self.unchanged)));
        }
        page.notes(&self.notes);
    }
}
