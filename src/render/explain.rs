use jarvis_app::commands::{EffectView, Explained, Segment};
use jarvis_model::Verdict;
use jarvis_model::text::{clip, one_line};

use super::Render;
use crate::page::{Page, Tone};

const MAX_LISTED: usize = 40;

impl Render for Explained {
    fn render(&self, page: &mut Page) {
        let segments: Vec<_> =
            self.segments.iter().map(|segment| describe_segment(self, segment, page)).collect();
        section("Segments", &segments, page);
        let effects: Vec<_> = self.effects.iter().map(|effect| describe_effect(effect, page)).collect();
        section("Effects", &effects, page);
        verdict("Verdict", &self.verdict, page);
        self.others.iter().for_each(|other| verdict("Also", other, page));
        self.logged.iter().for_each(|logged| verdict("Only logged", logged, page));
        let grants = self
            .grants
            .iter()
            .map(|grant| format!("The grant {} lifts {} here.", grant.id, grant.terms.rule));
        page.notes(&Vec::from_iter(grants));
        super::stop::standing(self.stopped, &[], page);
        page.warn_of(&self.problems);
    }
}

fn section(title: &str, lines: &[String], page: &mut Page) {
    page.styled(Tone::Strong, format!("{title}:{}", if lines.is_empty() { " none" } else { "" }));
    lines.iter().take(MAX_LISTED).for_each(|line| page.line(format!("  {line}")));
    if lines.len() > MAX_LISTED {
        page.styled(Tone::Faint, format!("  and {} more, which --json lists", lines.len() - MAX_LISTED));
    }
}

fn describe_segment(explained: &Explained, segment: &Segment, page: &Page) -> String {
    let quoted = |word: &String| match word.is_empty() || word.contains(char::is_whitespace) {
        true => format!("'{}'", one_line(word)),
        false => word.clone(),
    };
    let words: Vec<_> = std::iter::once(&segment.program).chain(&segment.arguments).map(quoted).collect();
    let place = match &segment.folder {
        Some(folder) if *folder == explained.folder => String::new(),
        Some(folder) => format!("  (in {})", page.path(folder)),
        None => "  (in an unknown folder)".into(),
    };
    format!("{}{place}", clip(&words.join(" "), 200))
}

fn describe_effect(effect: &EffectView, page: &Page) -> String {
    let real = effect.real.as_ref().map(|real| format!(" -> {}", page.path(real))).unwrap_or_default();
    let below = if effect.recursive { ", and all below it" } else { "" };
    format!("{:<6} {}{real}{below}", effect.kind.replace('_', " "), page.path(effect.target.as_ref()))
}

fn verdict(label: &str, verdict: &Verdict, page: &mut Page) {
    let (tone, name, objection) = match verdict {
        Verdict::NoOpinion => {
            return page.labelled(
                Tone::Good,
                &format!("{label}: no opinion."),
                "The agent's own permissions apply.",
            );
        }
        Verdict::Ask(objection) => (Tone::Doubtful, "ask", objection),
        Verdict::Deny(objection) => (Tone::Bad, "deny", objection),
    };
    page.labelled(tone, &format!("{label}: {name} ({}):", objection.rule), &objection.reason);
    page.line(format!("  Safe path: {}", objection.safe_path));
}
