use jarvis_app::commands::{MissionView, Missions};
use jarvis_model::text::variant_name;

use super::{Render, row};
use crate::page::{Page, Tone};

impl Render for MissionView {
    fn render(&self, page: &mut Page) {
        page.styled(Tone::Strong, format!("{}: {}", self.id, self.goal));
        for (step, number) in self.steps.iter().zip(1..) {
            let state = variant_name(&step.state).replace('_', " ");
            page.line(format!("{number:>3}. [{state}] {}", step.line.replace('\n', "\n       ")));
            step.evidence.iter().for_each(|evidence| page.styled(Tone::Faint, format!("     {evidence}")));
        }
        page.line(format!("{}.", self.standing));
        self.next.iter().for_each(|next| page.line(format!("Next: `jarvis {next}`")));
    }
}

impl Render for Missions {
    fn render(&self, page: &mut Page) {
        if self.missions.is_empty() {
            return page.line("No mission. `jarvis ask \"mission: GOAL\"` plans one.");
        }
        let rows = self.missions.iter().map(|mission| row([&mission.id, &mission.goal, &mission.standing]));
        page.table([row(["ID", "GOAL", "STANDING"])].into_iter().chain(rows));
    }
}
