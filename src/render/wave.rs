use jarvis_app::commands::{MemberView, RoleCost, WaveView, Waves};
use jarvis_app::tasks::wave::WaveStage;
use jarvis_model::text::{clip, counted, dollars, one_line};

use super::{Render, row};
use crate::page::{Page, Tone};

impl Render for WaveView {
    fn render(&self, page: &mut Page) {
        page.labelled(Tone::Strong, &format!("{}:", self.id), &clip(&one_line(&self.goal), 200));
        page.styled(tone(self), &self.standing);
        if !self.summary.is_empty() && (self.proposal.is_some() || self.tasks.is_empty()) {
            page.blank().indented(&self.summary);
        }
        match &self.proposal {
            Some(proposal) => page.blank().line(proposal),
            None if self.tasks.is_empty() || self.state == WaveStage::Leading => {}
            None => outcomes(&self.tasks, page),
        }
        costs(self, page);
        self.next.iter().for_each(|next| page.labelled(Tone::Strong, "Next:", &format!("jarvis {next}")));
        self.warnings.iter().for_each(|warning| page.warn(warning));
    }
}

fn outcomes(tasks: &[MemberView], page: &mut Page) {
    let line = |task: &MemberView| {
        let (id, agent) =
            (task.task.map_or("-".into(), |id| id.to_string()), task.agent.map_or("-", |agent| agent.name()));
        let (role, branch) = (task.role.as_deref().unwrap_or("-"), task.branch.as_deref().unwrap_or("-"));
        row([&task.name, &id, role, agent, branch, &cost(task.usd), &clip(&task.standing, 160)])
    };
    page.blank().table(
        [row(["NAME", "TASK", "ROLE", "AGENT", "BRANCH", "COST", "STANDING"])]
            .into_iter()
            .chain(tasks.iter().map(line)),
    );
    for task in tasks.iter().filter(|task| !task.returned.is_empty()) {
        page.blank().styled(Tone::Strong, format!("{}:", task.name));
        page.indented(&task.returned.join("\n"));
    }
}

fn costs(wave: &WaveView, page: &mut Page) {
    page.blank();
    if wave.by_role.is_empty() {
        return;
    }
    let line = |role: &RoleCost| {
        let each = role.usd.filter(|_| role.accepted > 0).map(|usd| usd / role.accepted as f64);
        row([&role.role, &role.tasks.to_string(), &role.accepted.to_string(), &cost(role.usd), &cost(each)])
    };
    if wave.tasks.iter().any(|task| task.task.is_some()) {
        page.table(
            [row(["ROLE", "TASKS", "ACCEPTED", "COST", "PER ACCEPTED"])]
                .into_iter()
                .chain(wave.by_role.iter().map(line)),
        );
    }
    let each = wave
        .usd_per_accepted
        .map(|usd| format!(": {} for each of {}", dollars(usd), counted(wave.accepted, "accepted result")));
    wave.usd.iter().for_each(|usd| {
        page.line(format!("It has cost {}{}.", dollars(*usd), each.as_deref().unwrap_or_default()))
    });
}

fn cost(usd: Option<f64>) -> String {
    usd.map_or("-".into(), dollars)
}

fn tone(wave: &WaveView) -> Tone {
    match wave.state {
        _ if wave.needs_user => Tone::Doubtful,
        WaveStage::Ended if wave.accepted == wave.tasks.len() => Tone::Good,
        WaveStage::Ended => Tone::Doubtful,
        WaveStage::Leading | WaveStage::Proposed | WaveStage::Running | WaveStage::Cancelled => Tone::Plain,
    }
}

/// Says of each wave where it stands, and what to do next.
pub(super) fn notices(waves: &[WaveView], page: &mut Page) {
    for wave in waves {
        let next = wave.next.as_ref().map(|next| format!(" Run `jarvis {next}`.")).unwrap_or_default();
        let text = format!("({}): {}.{next}", clip(&one_line(&wave.goal), 40), clip(&wave.standing, 160));
        page.labelled(tone(wave), &format!("Wave {}", wave.id), &text);
    }
}

impl Render for Waves {
    fn render(&self, page: &mut Page) {
        if self.waves.is_empty() {
            return page.line("There is no wave. `jarvis wave new \"GOAL\"` makes one.");
        }
        let line = |wave: &WaveView| {
            row([
                &wave.id,
                &clip(&one_line(&wave.goal), 44),
                wave.project.as_deref().unwrap_or("-"),
                &cost(wave.usd),
                &clip(&wave.standing, 60),
            ])
        };
        page.table(
            [row(["ID", "GOAL", "PROJECT", "COST", "STANDING"])]
                .into_iter()
                .chain(self.waves.iter().map(line)),
        );
    }
}
