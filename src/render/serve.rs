use jarvis_app::commands::Served;
use jarvis_app::serving::{Condition, ServeHealth};
use jarvis_model::text::variant_name;

use super::{Render, row};
use crate::page::{Page, Tone};

impl Render for Served {
    fn render(&self, page: &mut Page) {
        self.link.iter().for_each(|link| page.line(link));
        if !self.is_status {
            return;
        }
        page.labelled(tone(&self.state), "Health:", &self.state.line());
        let Some(url) = &self.state.url else { return page.line("`jarvis serve` starts it.") };
        page.line(format!("The HUD's address is {url}."));
        let rows = self.state.stages.iter().map(|stage| {
            row([
                &stage.name,
                &variant_name(&stage.state),
                &stage.pid.map_or("-".into(), |id| id.to_string()),
                &stage.detail,
            ])
        });
        page.blank().table([row(["STAGE", "STATE", "PROCESS", "DETAIL"])].into_iter().chain(rows));
    }
}

pub(super) fn headline(state: &ServeHealth, page: &mut Page) {
    state.url.iter().for_each(|url| page.labelled(tone(state), &format!("Serving at {url}:"), &state.line()));
}

fn tone(state: &ServeHealth) -> Tone {
    match state.health {
        Condition::Ok => Tone::Good,
        Condition::Degraded => Tone::Bad,
        Condition::Starting | Condition::NotRunning => Tone::Doubtful,
    }
}
