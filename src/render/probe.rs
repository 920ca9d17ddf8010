use jarvis_app::commands::{Capabilities, Tally};
use jarvis_app::probing::{Capability, Realness, State};
use jarvis_model::text::{counted, variant_name};

use super::{Render, local_time, row};
use crate::page::{Page, Tone};

impl Render for Capabilities {
    fn render(&self, page: &mut Page) {
        match self.capabilities.as_slice() {
            _ if self.asked.matrix => matrix(self, page),
            [only] => one(only, page),
            all => {
                let sampled = self.certification.iter().flat_map(|own| &own.sampled);
                let is_shown = |own: &&Capability| {
                    !self.asked.gate
                        || own.state == State::Failed
                        || sampled.clone().any(|name| *name == own.name)
                };
                let rows = all.iter().filter(is_shown).map(|own| {
                    let time = own.observed_at.map_or("-".into(), local_time);
                    row([
                        &own.name,
                        &variant_name(&own.state),
                        &time,
                        own.reason.as_deref().unwrap_or_default(),
                    ])
                });
                page.table([row(["CAPABILITY", "STATE", "PROBED", "WHY NOT LIVE"])].into_iter().chain(rows));
                let counts = self
                    .totals
                    .states
                    .iter()
                    .map(|(state, count)| format!("{count} {}", variant_name(state)));
                page.blank().line(format!(
                    "Of {}: {}.",
                    self.totals.total,
                    Vec::from_iter(counts).join(", ")
                ));
            }
        }
        match &self.certification {
            _ if self.interrupted => page.warn("this was cut short, and the rest keep their earlier state"),
            _ if !self.asked.gate && !self.asked.matrix && !self.asked.list => {}
            None => page.line("There is no certification. `jarvis probe --gate` gives one."),
            Some(own) => match &own.reason {
                Some(reason) => page.labelled(Tone::Bad, "The certification is void:", &format!("{reason}.")),
                None if self.asked.gate && !self.asked.words.is_empty() => {
                    page.line("The sample passed again.")
                }
                None => page.labelled(
                    Tone::Good,
                    "Certified",
                    &format!(
                        "at {}: {} passed again.",
                        local_time(own.time),
                        counted(own.sampled.len(), "probe")
                    ),
                ),
            },
        }
    }
}

fn one(capability: &Capability, page: &mut Page) {
    let tone = match capability.state {
        State::Live => Tone::Good,
        State::Failed => Tone::Bad,
        State::Implemented | State::Unavailable | State::NotProbed => Tone::Doubtful,
    };
    page.labelled(
        tone,
        &format!("{}: {}", capability.name, variant_name(&capability.state)),
        capability.reason.as_ref().map(|why| format!("({why})")).as_deref().unwrap_or_default(),
    );
    capability.observations.iter().for_each(|seen| page.line(format!("  - {seen}")));
    capability
        .evidence
        .iter()
        .for_each(|file| page.styled(Tone::Faint, format!("Evidence: {}", page.path(file))));
}

fn matrix(view: &Capabilities, page: &mut Page) {
    let counts = |name: String, tally: &Tally| {
        Vec::from_iter(
            [name].into_iter().chain(tally.states.values().chain([&tally.total]).map(usize::to_string)),
        )
    };
    let heading = ["Kind".into()]
        .into_iter()
        .chain(State::ALL.iter().map(variant_name))
        .chain(["total".into()])
        .collect();
    let kinds = view.matrix.iter().map(|(kind, tally)| counts(variant_name(kind), tally));
    markdown("Certification matrix", heading, kinds.chain([counts("all".into(), &view.totals)]), page);

    let wiring = view.capabilities.iter().map(|own| {
        let adapters = own.adapters.iter().map(|adapter| match adapter.kind {
            Realness::Real => adapter.name.clone(),
            Realness::StandIn => format!("{} (stand-in)", adapter.name),
        });
        let (manifest, granted) = (own.manifest, if own.granted { "yes" } else { "no" });
        let [audience, risk, state] =
            [variant_name(&manifest.audience), variant_name(&manifest.risk), variant_name(&own.state)];
        row([
            &own.name,
            &own.fronts.join(", "),
            &audience,
            &risk,
            granted,
            &Vec::from_iter(adapters).join(", "),
            &state,
        ])
    });
    markdown(
        "Wiring map",
        row(["Capability", "Offered by", "For", "Risk", "Granted", "Probed through", "State"]),
        wiring,
        page,
    );
}

fn markdown(title: &str, heading: Vec<String>, rows: impl Iterator<Item = Vec<String>>, page: &mut Page) {
    page.line(format!("## {title}\n"));
    let rule = vec!["---".into(); heading.len()];
    for cells in [heading, rule].into_iter().chain(rows) {
        page.line(format!(
            "| {} |",
            Vec::from_iter(cells.iter().map(|cell| cell.replace('|', "\\|"))).join(" | ")
        ));
    }
    page.blank();
}
