//! `jarvis probe`.

use std::collections::BTreeMap;
use std::sync::mpsc;

use jarvis_gate::Permit;
use jarvis_model::text::{counted, variant_name};
use jarvis_model::{Cancellation, Cost, Manifest, Risk};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::probing::{Capability, CapabilityKind, Certification, Depth, Entry, ProbeOutcome, State};
use crate::table::shows;
use crate::{App, AppError, Command, Dialogue, Proposal, View};

/// Try each capability for real in a scratch world, and keep the evidence.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Probe {
    /// A capability, such as `rule add` or hooks:claude, or the first word of several [default: all]
    #[arg(value_name = "NAME")]
    pub words: Vec<String>,
    /// Probe a random quarter of the live ones again. A mismatch, or any that has failed, voids the certification
    #[arg(long)]
    pub gate: bool,
    /// Probe nothing, and show each one's state
    #[arg(long, conflicts_with_all = ["gate", "spend"])]
    pub list: bool,
    /// Probe nothing, and print the certification matrix and the wiring map, in Markdown
    #[arg(long, conflicts_with_all = ["gate", "spend", "list"])]
    pub matrix: bool,
    /// Use your real agents and their models in place of stand-ins, and allow downloads
    #[arg(long)]
    pub spend: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Capabilities {
    pub capabilities: Vec<Capability>,
    /// How many of them are in each state.
    pub totals: Tally,
    /// The same for each kind.
    pub matrix: BTreeMap<CapabilityKind, Tally>,
    /// Null until `--gate` has run.
    pub certification: Option<Certification>,
    /// Whether an interrupt or a stop cut the probing short.
    pub interrupted: bool,
    #[serde(skip)]
    pub asked: Probe,
}

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "CapabilityTally")]
pub struct Tally {
    #[serde(flatten)]
    pub states: BTreeMap<State, usize>,
    pub total: usize,
}

impl Tally {
    pub fn of<'c>(capabilities: impl IntoIterator<Item = &'c Capability>) -> Self {
        let mut states = BTreeMap::from(State::ALL.map(|state| (state, 0)));
        capabilities.into_iter().for_each(|capability| *states.entry(capability.state).or_default() += 1);
        Self { total: states.values().sum(), states }
    }
}

impl View for Capabilities {
    fn is_finding(&self) -> bool {
        let is_void = self.asked.gate && !self.certification.as_ref().is_some_and(|own| own.ok);
        !self.asked.only_shows()
            && (is_void || self.interrupted || self.capabilities.iter().any(|own| own.state == State::Failed))
    }
}

impl Command for Probe {
    const MANIFEST: Manifest = Manifest {
        person_only_options: &["--spend"],
        risk: Risk::RunsCommands,
        showing_options: &["--list", "--matrix"],
        cost: Cost::Network,
        cancellation: Cancellation::Graceful,
        ..shows("probe")
    };
    type View = Capabilities;

    fn only_shows(&self) -> bool {
        self.list || self.matrix
    }

    fn run(self, app: &App, dialogue: &dyn Dialogue, permit: Permit) -> Result<Capabilities, AppError> {
        app.settings_or_usual()?;
        let registry = app.registry();
        let named = self.named(&registry)?;
        let (mut interrupted, mut fresh) = (false, None);
        if !self.only_shows() {
            app.base.require_usable_folder()?;
            let chosen = if self.gate { self.sample(app, &named) } else { named.clone() };
            let depth = self.depth(app, dialogue, chosen.len())?;
            interrupted = !probe_each(app, &chosen, depth, dialogue, &permit)?;
            if self.gate && !interrupted {
                let certification = judge(app, &chosen, &registry);
                // A sample that was picked by hand can show a fault, and certifies nothing else.
                if self.words.is_empty() || !certification.mismatches.is_empty() {
                    app.dossier().certify(&certification)?;
                }
                fresh = Some(certification);
            }
        }
        let all: Vec<_> = registry.iter().map(|entry| app.capability(entry)).collect();
        let certification =
            fresh.or_else(|| app.dossier().certification()).map(|own| own.reviewed(app.now(), &failed(&all)));
        let capabilities: Vec<_> =
            all.into_iter().filter(|own| named.iter().any(|entry| entry.name == own.name)).collect();
        let row = |own: &Capability| {
            (own.kind, Tally::of(capabilities.iter().filter(|other| other.kind == own.kind)))
        };
        let (totals, matrix) = (Tally::of(&capabilities), capabilities.iter().map(row).collect());
        Ok(Capabilities { capabilities, totals, matrix, certification, interrupted, asked: self })
    }
}

impl Probe {
    fn named<'r>(&self, registry: &'r [Entry]) -> Result<Vec<&'r Entry>, AppError> {
        let words = self.words.join(" ");
        let matching =
            |is_family| Vec::from_iter(registry.iter().filter(|entry| entry.answers_to(&words, is_family)));
        [matching(false), matching(true)].into_iter().find(|found| !found.is_empty()).ok_or_else(|| {
            AppError::failed(format!("there is no capability `{words}`"), "`jarvis probe --list` names them")
        })
    }

    fn sample<'r>(&self, app: &App, named: &[&'r Entry]) -> Vec<&'r Entry> {
        let is_live = |entry: &&Entry| {
            let capability = app.capability(entry);
            capability.state == State::Live && (self.spend || !capability.has_spent)
        };
        let mut live: Vec<_> = named.iter().copied().filter(is_live).collect();
        fastrand::shuffle(&mut live);
        live.truncate(live.len().div_ceil(4));
        live
    }

    fn depth(&self, app: &App, dialogue: &dyn Dialogue, count: usize) -> Result<Depth, AppError> {
        if !self.spend {
            return Ok(Depth::Usual);
        } else if app.is_called_by_agent() {
            return Err(AppError::failed("only a person may let probes spend money", "leave out --spend"));
        }
        let step = format!(
            "Run {}. Each that needs an agent uses yours, with its login, for up to $1 at list prices.",
            counted(count, "probe")
        );
        dialogue.confirm(&Proposal { steps: vec![step], diffs: Vec::new() }).map(|()| Depth::Spending)
    }
}

/// Returns whether all of them came to their end.
fn probe_each(
    app: &App,
    entries: &[&Entry],
    depth: Depth,
    dialogue: &dyn Dialogue,
    permit: &Permit,
) -> Result<bool, AppError> {
    let (must_end, (tell, news)) = (|| app.world.is_cancelled() || app.is_stopped(), mpsc::channel());
    let probe = |entry: &&Entry| {
        let evidence = (!must_end()).then(|| app.prove(entry, depth, permit)).transpose()?;
        // What was cut short shows nothing.
        let Some(evidence) = evidence.filter(|_| !must_end()) else { return Ok(false) };
        // A free probe does not try what a paid one did, so it can overrule that only by finding a fault.
        let known = app.capability(entry);
        let is_weaker = known.has_spent
            && matches!(known.state, State::Live | State::Failed)
            && !evidence.has_spent
            && matches!(evidence.outcome, ProbeOutcome::Passed | ProbeOutcome::Skipped);
        if !is_weaker {
            app.dossier().keep(&evidence)?;
        }
        Ok::<_, AppError>(true)
    };
    let outcomes = std::thread::scope(|threads| {
        let probing = threads.spawn(move || {
            jarvis_sys::parallel::map(entries, |entry| {
                let outcome = probe(entry);
                if matches!(outcome, Ok(true)) {
                    let _ = tell.send(app.capability(entry));
                }
                outcome
            })
        });
        for (at, done) in news.iter().enumerate().filter(|_| entries.len() > 1) {
            dialogue.progress(&format!(
                "[{}/{}] {}: {}",
                at + 1,
                entries.len(),
                done.name,
                variant_name(&done.state)
            ));
        }
        probing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    });
    outcomes.into_iter().try_fold(true, |is_whole, outcome| Ok(outcome? && is_whole))
}

fn judge(app: &App, sample: &[&Entry], registry: &[Entry]) -> Certification {
    let sampled: Vec<_> = sample.iter().map(|entry| entry.name.clone()).collect();
    let all: Vec<_> = registry.iter().map(|entry| app.capability(entry)).collect();
    let differing = all.iter().filter(|own| own.state != State::Live && sampled.contains(&own.name));
    let mismatches: Vec<_> = differing.map(|own| own.name.clone()).collect();
    let reason = match mismatches.as_slice() {
        [] if sampled.is_empty() && failed(&all).is_empty() => {
            Some("nothing was live to sample; `jarvis probe` comes first".into())
        }
        [] => None,
        names => Some(format!("{} did not pass again", names.join(", "))),
    };
    let certification = Certification { time: app.now(), ok: false, sampled, mismatches, reason };
    certification.reviewed(app.now(), &failed(&all))
}

fn failed(all: &[Capability]) -> Vec<&str> {
    all.iter().filter(|own| own.state == State::Failed).map(|own| own.name.as_str()).collect()
}
