use jarvis_app::commands::StatusView;
use jarvis_model::text::counted;

use super::{Render, titles};
use crate::page::{Page, Tone};

impl Render for StatusView {
    fn render(&self, page: &mut Page) {
        super::stop::standing(self.stopped, &self.stopped_sessions, page);
        super::serve::headline(&self.serve, page);
        super::task::notices(&self.tasks, page);
        super::wave::notices(&self.waves, page);
        for mission in &self.missions {
            let next = mission.next.as_ref().map(|next| format!(" Run `jarvis {next}`.")).unwrap_or_default();
            let tone = if next.is_empty() { Tone::Plain } else { Tone::Doubtful };
            page.styled(tone, format!("{}: {}.{next}", mission.goal, mission.standing));
        }
        super::queue::headline(&self.tickets, page);
        let asked = self
            .tasks
            .iter()
            .flat_map(|task| &task.approval)
            .chain(self.waves.iter().flat_map(|wave| &wave.approval))
            .chain(self.missions.iter().flat_map(|mission| &mission.approval));
        let waiting = self.waiting.saturating_sub(asked.count());
        if waiting > 0 {
            page.styled(
                Tone::Doubtful,
                format!("Waiting for your yes: {}. Run `jarvis approve`.", counted(waiting, "call")),
            );
        }
        super::budget::headline(&self.budget, page);
        if self.base.is_none() {
            return page.line(
                "Jarvis is not set up. Run `jarvis init --connect` in a repository, or see `jarvis --help`.",
            );
        }
        match &self.project {
            Some(project) => page.labelled(Tone::Strong, project, &format!("({})", self.chain.join(" > "))),
            None => page.line("This folder is in no project. `jarvis project add` registers it."),
        }
        page.line(format!(
            "Jarvis gives an agent that starts here {} in about {} tokens. It holds {} and any other guidance until the work needs them.",
            counted(self.rules_at_start, "rule"),
            self.startup_tokens,
            counted(self.rules_on_demand, "further rule")
        ));
        match self.connected.as_slice() {
            [] => page.line("No agent is connected. Run `jarvis connect`."),
            agents => page.line(format!("Connected: {}.", titles(agents))),
        }
        if self.errors > 0 {
            page.styled(
                Tone::Bad,
                format!("{} in these files. Run `jarvis lint`.", counted(self.errors, "error")),
            );
        }
    }
}
