//! What happens in one slot: correctness first, then the baseline, a second copy of it and the candidates, interleaved.

use std::collections::BTreeMap;
use std::time::Duration;

use jarvis_model::redact;
use jarvis_model::text::{clip, one_line};
use serde::{Deserialize, Serialize};

use crate::{Finding, Terms};

pub const LEAST_ROUNDS: usize = 10;
/// A candidate's command may take this many times as long as the baseline's, and at least this long.
const PATIENCE: u32 = 20;
const LEAST_PATIENCE: Duration = Duration::from_secs(60);
/// The share of a slot that is planned with, since a run may be slower than its warm-up.
const PLANNED_SHARE: f64 = 0.8;
const LONGER: &str = "a slot is too short for it; start an experiment with shorter scenarios or fewer --rounds, or run it with --night";

/// The orders for one slot.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trial {
    pub terms: Terms,
    /// Each one's place in the experiment, and its name.
    pub candidates: Vec<(usize, String)>,
    pub seed: u64,
    pub time: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Variant {
    Baseline,
    Twin,
    Candidate(usize),
}

/// The machine, as a trial uses it.
pub trait Bench {
    fn run(&mut self, variant: Variant, command: &str, limit: Duration) -> Ran;

    /// Returns a fixed file of a variant that is no longer as it came.
    fn tampered(&mut self, variant: Variant) -> Option<String>;

    /// Returns how much of the slot has gone.
    fn elapsed(&self) -> Duration;

    fn say(&mut self, line: &str);

    /// Stores the results so far, which then outlast the end of the slot.
    fn keep(&mut self, results: &Results);
}

#[derive(Clone, Debug)]
pub struct Ran {
    /// Its exit code, or why it has none.
    pub end: Result<i32, String>,
    pub elapsed: Duration,
    /// The end of what it printed.
    pub output: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Results {
    pub findings: BTreeMap<usize, Finding>,
    pub baseline: Vec<Vec<f64>>,
    pub twin: Vec<Vec<f64>>,
    /// Why nothing could be measured, which is no candidate's fault.
    pub failure: Option<String>,
}

/// A variant that is correct, and how long its commands took.
#[derive(Clone)]
struct Entrant {
    variant: Variant,
    preparing: Duration,
    round: Duration,
    values: Vec<Vec<f64>>,
}

struct Course<'c> {
    trial: &'c Trial,
    bench: &'c mut dyn Bench,
    results: Results,
    /// The baseline's, once they are known.
    limits: Option<(Duration, Duration)>,
    units: BTreeMap<usize, String>,
}

impl Variant {
    /// All are equally long, since even the length of a path can change a program's speed.
    pub fn folder(self) -> String {
        match self {
            Self::Baseline => "base0".into(),
            Self::Twin => "base1".into(),
            Self::Candidate(at) => format!("c{at:04}"),
        }
    }
}

impl Trial {
    pub fn conduct(&self, bench: &mut dyn Bench) -> Results {
        let mut course =
            Course { trial: self, bench, results: Results::default(), limits: None, units: BTreeMap::new() };
        course.results.failure = course.admit().and_then(|entrants| course.time(entrants)).err();
        course.bench.keep(&course.results);
        course.results
    }
}

impl Course<'_> {
    /// Returns the variants that are correct and fit into the slot.
    fn admit(&mut self) -> Result<Vec<Entrant>, String> {
        let of_baseline = |why| format!("the baseline fails: {why}");
        self.bench.say("Checking the baseline");
        let baseline = self.prepare(Variant::Baseline).map_err(of_baseline)?;
        let patience = |time: Duration| (time * PATIENCE).max(LEAST_PATIENCE);
        self.limits = Some((patience(baseline.preparing), patience(baseline.round)));
        if !self.fits(baseline.preparing * 2, baseline.round * 3) {
            return Err(LONGER.into());
        }
        let mut entrants = vec![self.prepare(Variant::Twin).map_err(of_baseline)?, baseline.clone()];
        let round = |entrants: &[Entrant]| entrants.iter().map(|entrant| entrant.round).sum::<Duration>();
        for (place, (at, name)) in self.trial.candidates.iter().enumerate() {
            // The first is always judged, so that every run brings the experiment further.
            if place > 0 && !self.fits(baseline.preparing, round(&entrants) + baseline.round) {
                break;
            }
            self.bench.say(&format!("Checking {name}"));
            let outcome = self.prepare(Variant::Candidate(*at));
            let has_room = self.fits(
                Duration::ZERO,
                round(&entrants) + outcome.as_ref().map_or(Duration::ZERO, |own| own.round),
            );
            match outcome {
                Ok(entrant) if has_room => entrants.push(entrant),
                _ if place > 0 && !has_room => break,
                Ok(entrant) => {
                    let times = entrant.round.div_duration_f64(baseline.round);
                    self.reject(*at, format!("it is too slow to be timed in a slot: one run took {times:.1} times the baseline's"));
                }
                Err(why) => self.reject(*at, why),
            }
        }
        Ok(entrants)
    }

    fn prepare(&mut self, variant: Variant) -> Result<Entrant, String> {
        let (terms, began) = (&self.trial.terms, self.bench.elapsed());
        let steps = terms
            .setup
            .iter()
            .map(|setup| ("the set-up", setup))
            .chain([("the correctness command", &terms.correctness)]);
        for (what, command) in steps {
            self.run(variant, what, command, self.limits.map(|(preparing, _)| preparing))?;
        }
        self.require_untouched(variant)?;
        let prepared = self.bench.elapsed();
        // This warms up the caches, and its values are not used.
        (0..terms.scenarios.len()).try_for_each(|scenario| self.measure(variant, scenario).map(drop))?;
        let values = vec![Vec::new(); terms.scenarios.len()];
        Ok(Entrant { variant, preparing: prepared - began, round: self.bench.elapsed() - prepared, values })
    }

    fn time(&mut self, mut entrants: Vec<Entrant>) -> Result<(), String> {
        let (terms, mut random) = (&self.trial.terms, fastrand::Rng::with_seed(self.trial.seed));
        let has_point = |entrants: &[Entrant]| entrants.len() > 2 || self.trial.candidates.is_empty();
        let mut last_round = Duration::ZERO;
        for round in 1..=terms.rounds {
            let began = self.bench.elapsed();
            if !has_point(&entrants) {
                return Ok(());
            } else if began + last_round * 3 / 2 > self.trial.time {
                if round <= LEAST_ROUNDS {
                    return Err(LONGER.into());
                }
                break;
            }
            self.bench.say(&format!("Round {round} of {}", terms.rounds));
            for scenario in 0..terms.scenarios.len() {
                random.shuffle(&mut entrants);
                entrants = self.sift(entrants, |course, entrant| {
                    course
                        .measure(entrant.variant, scenario)
                        .map(|value| entrant.values[scenario].push(value))
                })?;
            }
            last_round = self.bench.elapsed() - began;
        }
        for Entrant { variant, values, .. } in
            self.sift(entrants, |course, entrant| course.require_untouched(entrant.variant))?
        {
            match variant {
                Variant::Baseline => self.results.baseline = values,
                Variant::Twin => self.results.twin = values,
                Variant::Candidate(at) => drop(self.results.findings.insert(at, Finding::Measured(values))),
            }
        }
        Ok(())
    }

    /// Takes a step with each entrant, and returns those for which it went well.
    fn sift(
        &mut self,
        entrants: Vec<Entrant>,
        step: impl Fn(&mut Self, &mut Entrant) -> Result<(), String>,
    ) -> Result<Vec<Entrant>, String> {
        let mut left = Vec::new();
        for mut entrant in entrants {
            match (step(self, &mut entrant), entrant.variant) {
                (Ok(()), _) => left.push(entrant),
                (Err(_), _) if self.bench.elapsed() >= self.trial.time => return Err(LONGER.into()),
                (Err(why), Variant::Candidate(at)) => self.reject(at, why),
                (Err(why), Variant::Baseline | Variant::Twin) => {
                    return Err(format!("the baseline fails: {why}"));
                }
            }
        }
        Ok(left)
    }

    fn measure(&mut self, variant: Variant, scenario: usize) -> Result<f64, String> {
        let (terms, what) = (&self.trial.terms, format!("scenario {}", scenario + 1));
        let ran = self.run(
            variant,
            &what,
            &terms.scenarios[scenario].command,
            self.limits.map(|(_, round)| round),
        )?;
        let (value, unit) =
            terms.metric.read(ran.elapsed, &ran.output).map_err(|why| format!("{what} {why}"))?;
        match self.units.entry(scenario).or_insert_with(|| unit.clone()) {
            first if *first == unit => Ok(value),
            first => {
                Err(format!("{what} printed its number in `{}`, and before in `{first}`", clip(&unit, 20)))
            }
        }
    }

    fn run(
        &mut self,
        variant: Variant,
        what: &str,
        command: &str,
        limit: Option<Duration>,
    ) -> Result<Ran, String> {
        let left = self.trial.time.saturating_sub(self.bench.elapsed());
        let ran = self.bench.run(variant, command, limit.map_or(left, |limit| limit.min(left)));
        let how = match &ran.end {
            Ok(0) => return Ok(ran),
            Ok(code) => format!("failed with exit {code}"),
            Err(why) => why.clone(),
        };
        let lines: Vec<_> = ran.output.trim_end().lines().collect();
        let said = one_line(&redact(&lines[lines.len().saturating_sub(4)..].join(" ")));
        Err(format!("{what} {how}{}{}", if said.is_empty() { "" } else { ": " }, clip(&said, 300)))
    }

    fn require_untouched(&mut self, variant: Variant) -> Result<(), String> {
        self.bench
            .tampered(variant)
            .map_or(Ok(()), |file| Err(format!("its commands changed {file}, which is fixed")))
    }

    fn reject(&mut self, at: usize, why: String) {
        self.bench.say(&format!("Rejected: {why}"));
        self.results.findings.insert(at, Finding::Rejected(why));
        self.bench.keep(&self.results);
    }

    /// Returns whether there is time for some preparing, and then for all rounds.
    fn fits(&self, preparing: Duration, round: Duration) -> bool {
        let planned = self.bench.elapsed() + preparing + round * self.trial.terms.rounds as u32;
        planned <= self.trial.time.mul_f64(PLANNED_SHARE)
    }
}
