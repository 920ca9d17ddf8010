//! From an experiment's values to a verdict on each candidate.

use schemars::JsonSchema;
use serde::Serialize;

use crate::statistics::{Ranks, Shift, median};
use crate::{Experiment, Finding, Run, Terms};

/// The chance that any candidate at all is called faster or slower although none differs from the baseline.
pub const RISK: f64 = 0.05;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    WithinNoise,
    Faster,
    Slower,
    Rejected,
    /// It has not been measured yet.
    Waiting,
}

/// One candidate in one scenario. Changes are in percent of the baseline's value.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Comparison {
    pub verdict: Verdict,
    /// The two medians.
    pub baseline: f64,
    pub value: f64,
    pub change: f64,
    /// It holds for all candidates and scenarios at once, and is null if there are too few rounds for so many.
    pub interval: Option<(f64, f64)>,
    /// How far the baseline may differ from a second copy of itself.
    pub noise: f64,
    /// Whether the change is real, and is only too small to count.
    #[serde(rename = "below_gain")]
    pub is_below_gain: bool,
    pub rounds: usize,
}

/// Returns each candidate's verdict, with a comparison for each scenario if it was timed.
pub fn verdicts(experiment: &Experiment) -> Vec<(Verdict, Vec<Comparison>)> {
    let timed =
        experiment.candidates.iter().filter(|own| matches!(own.finding, Some(Finding::Measured(_)))).count();
    let risk = RISK / (timed * experiment.terms.scenarios.len()).max(1) as f64;
    let ranks: Vec<_> =
        experiment.runs.iter().map(|run| Ranks::of(run.baseline.first().map_or(0, Vec::len))).collect();
    let noises: Vec<_> = experiment.runs.iter().zip(&ranks).map(|(run, ranks)| noise(run, ranks)).collect();
    let judge = |candidate: &crate::Candidate| match (&candidate.finding, candidate.run) {
        (Some(Finding::Measured(values)), Some(at)) => {
            let scenarios = experiment.runs[at].baseline.iter().zip(values).zip(&noises[at]);
            let comparisons: Vec<_> = scenarios
                .map(|((baseline, values), noise)| {
                    compare(
                        &experiment.terms,
                        baseline,
                        values,
                        ranks[at].compare(baseline, values, risk),
                        *noise,
                    )
                })
                .collect();
            // A gain in one scenario does not make up for a loss in another.
            (comparisons.iter().map(|own| own.verdict).max().unwrap_or(Verdict::WithinNoise), comparisons)
        }
        (Some(_), _) => (Verdict::Rejected, Vec::new()),
        (None, _) => (Verdict::Waiting, Vec::new()),
    };
    experiment.candidates.iter().map(judge).collect()
}

/// Returns a run's noise in each scenario, in percent.
pub fn noise_of(run: &Run) -> Vec<f64> {
    noise(run, &Ranks::of(run.baseline.first().map_or(0, Vec::len))).into_iter().map(percent).collect()
}

/// Two builds of the same code can differ for good, which no number of rounds averages out.
fn noise(run: &Run, ranks: &Ranks) -> Vec<f64> {
    let widest =
        |shift: Shift| shift.interval.map_or(shift.estimate.abs(), |(low, high)| low.abs().max(high.abs()));
    run.baseline
        .iter()
        .zip(&run.twin)
        .map(|(baseline, twin)| widest(ranks.compare(baseline, twin, RISK)))
        .collect()
}

fn compare(terms: &Terms, baseline: &[f64], values: &[f64], shift: Shift, noise: f64) -> Comparison {
    let is_real =
        shift.interval.is_some_and(|(low, high)| low > 0.0 || high < 0.0) && shift.estimate.abs() > noise;
    let change = percent(shift.estimate);
    // A change of exactly the gain counts, however it is rounded.
    let is_below_gain = is_real && change.abs() < terms.gain - 1e-9;
    Comparison {
        verdict: match (is_real && !is_below_gain, (change > 0.0) == terms.metric.higher_is_better) {
            (false, _) => Verdict::WithinNoise,
            (true, true) => Verdict::Faster,
            (true, false) => Verdict::Slower,
        },
        baseline: median(baseline),
        value: median(values),
        change,
        interval: shift.interval.map(|(low, high)| (percent(low), percent(high))),
        noise: percent(noise),
        is_below_gain,
        rounds: values.len(),
    }
}

fn percent(logarithm: f64) -> f64 {
    logarithm.exp_m1() * 100.0
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::WithinNoise => "within noise",
            Self::Faster => "faster",
            Self::Slower => "slower",
            Self::Rejected => "rejected",
            Self::Waiting => "waiting",
        }
    }
}
