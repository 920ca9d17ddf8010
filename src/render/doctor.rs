use jarvis_app::commands::{Diagnosis, Finding, Health};

use super::Render;
use crate::page::{Page, Tone};

impl Render for Diagnosis {
    fn render(&self, page: &mut Page) {
        self.findings.iter().for_each(|finding| finding.render(page));
    }
}

impl Render for Finding {
    fn render(&self, page: &mut Page) {
        let (tone, label) = match self.health {
            Health::Ok => (Tone::Good, "ok     "),
            Health::Warning => (Tone::Doubtful, "warning"),
            Health::Error => (Tone::Bad, "error  "),
        };
        page.labelled(tone, label, &format!("{}: {}", self.subject, self.message));
        self.cure.iter().for_each(|cure| page.line(format!("        cure: {cure}")));
    }
}
