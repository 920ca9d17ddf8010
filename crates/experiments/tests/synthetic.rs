//! Whole trials on a simulated machine, whose timings are seeded.

use std::collections::BTreeMap;
use std::time::Duration;

use jarvis_experiments::trial::{Bench, Ran, Results, Trial, Variant};
use jarvis_experiments::verdict::{Verdict, verdicts};
use jarvis_experiments::{Candidate, Experiment, Finding, Fixing, Metric, Run, Scenario, Terms};

const EXPERIMENTS: u64 = 1_000;

#[derive(Clone, Copy, Debug)]
enum Noise {
    /// Normal, with this deviation.
    Even(f64),
    /// 2%, and one run in ten takes up to twice as long.
    Spiky,
    /// 2%, on a machine that gets ever slower, and on which every other run is slow.
    Drifting,
}

struct Simulated {
    random: fastrand::Rng,
    noise: Noise,
    /// Each candidate's time, as a share of the baseline's second.
    speeds: Vec<f64>,
    wrong: Vec<Variant>,
    clock: Duration,
    timed: BTreeMap<Variant, usize>,
}

impl Bench for Simulated {
    fn run(&mut self, variant: Variant, command: &str, limit: Duration) -> Ran {
        let normal = (-2.0 * (1.0 - self.random.f64()).ln()).sqrt()
            * (std::f64::consts::TAU * self.random.f64()).cos();
        let runs: usize = self.timed.values().sum();
        let factor = match self.noise {
            Noise::Even(deviation) => 1.0 + deviation * normal,
            Noise::Spiky => {
                1.0 + 0.02 * normal + if self.random.u8(..10) == 0 { self.random.f64() } else { 0.0 }
            }
            Noise::Drifting => {
                (1.0 + 0.02 * normal) * (1.0 + runs as f64 / 2_000.0 + (runs % 2) as f64 * 0.03)
            }
        };
        let speed = if let Variant::Candidate(at) = variant { self.speeds[at] } else { 1.0 };
        let elapsed = Duration::from_secs_f64(speed * factor.max(0.01)).min(limit);
        self.clock += elapsed;
        *self.timed.entry(variant).or_default() += usize::from(command == "bench");
        let end = if elapsed == limit {
            Err("took too long".into())
        } else {
            Ok(self.wrong.contains(&variant).into())
        };
        Ran { end, elapsed, output: String::new() }
    }

    fn tampered(&mut self, _: Variant) -> Option<String> {
        None
    }

    fn elapsed(&self) -> Duration {
        self.clock
    }

    fn say(&mut self, _: &str) {}

    fn keep(&mut self, _: &Results) {}
}

fn machine(seed: u64, noise: Noise, speeds: &[f64]) -> Simulated {
    let (random, speeds) = (fastrand::Rng::with_seed(seed), speeds.into());
    Simulated { random, noise, speeds, wrong: Vec::new(), clock: Duration::ZERO, timed: BTreeMap::new() }
}

/// Runs slot after slot, until every candidate has its finding or a run fails.
fn conduct(bench: &mut Simulated, gain: f64, slot: Duration) -> Experiment {
    let terms = Terms {
        baseline: String::new(),
        folder: String::new(),
        setup: None,
        correctness: "test".into(),
        scenarios: vec![Scenario { command: "bench".into() }],
        metric: Metric::default(),
        gain,
        rounds: 20,
        on: String::new(),
        fixing: Fixing::default(),
    };
    let (name, hypothesis, commit, remarks) = Default::default();
    let candidate =
        Candidate { name, hypothesis, commit, remarks, is_agents: false, run: None, finding: None };
    let (title, created_at, project, checkout, common, runs) = Default::default();
    let candidates = vec![candidate; bench.speeds.len()];
    let mut experiment =
        Experiment { id: 1, title, created_at, project, checkout, common, terms, candidates, runs };
    while experiment.candidates.iter().any(|own| own.run.is_none())
        && experiment.runs.iter().all(|run| run.failure.is_none())
    {
        let (run, mut candidates) = (experiment.runs.len(), Vec::new());
        for (at, waiting) in experiment.candidates.iter_mut().enumerate().filter(|(_, own)| own.run.is_none())
        {
            waiting.run = Some(run);
            candidates.push((at, String::new()));
        }
        experiment.runs.push(Run::default());
        bench.clock = Duration::ZERO;
        let results =
            Trial { terms: experiment.terms.clone(), candidates, seed: bench.random.u64(..), time: slot }
                .conduct(bench);
        assert!(bench.clock <= slot);
        experiment.settle(run, results);
    }
    experiment
}

fn judged(experiment: &Experiment) -> Vec<Verdict> {
    verdicts(experiment).into_iter().map(|(verdict, _)| verdict).collect()
}

/// Returns the percentage of experiments whose verdicts pass a test.
fn share(noise: Noise, speeds: &[f64], gain: f64, passes: impl Fn(&[Verdict]) -> bool) -> f64 {
    let run = |seed: &u64| {
        passes(&judged(&conduct(&mut machine(*seed, noise, speeds), gain, Duration::from_mins(30))))
    };
    (0..EXPERIMENTS).filter(run).count() as f64 * 100.0 / EXPERIMENTS as f64
}

#[test]
fn identical_code_gets_a_verdict_in_at_most_5_percent_of_experiments() {
    for noise in [Noise::Even(0.02), Noise::Even(0.2), Noise::Spiky, Noise::Drifting] {
        for count in [1, 20] {
            // With no least gain, only the statistics stand between the noise and a verdict.
            let false_share = share(noise, &vec![1.0; count], 0.0, |all| {
                all.iter().any(|own| *own != Verdict::WithinNoise)
            });
            println!("{noise:?}, {count} identical: {false_share}%");
            assert!(false_share <= 5.0);
        }
    }
}

#[test]
fn a_gain_of_10_percent_under_2_percent_of_noise_is_found_in_95() {
    for (noise, count) in [(Noise::Even(0.02), 1), (Noise::Even(0.02), 20), (Noise::Drifting, 20)] {
        let speeds = [vec![0.9], vec![1.0; count - 1]].concat();
        let found = share(noise, &speeds, 5.0, |all| all[0] == Verdict::Faster);
        println!("{noise:?}, one gain among {count}: {found}%");
        assert!(found >= 95.0);
    }
}

#[test]
fn a_wrong_candidate_is_never_timed_and_a_small_gain_does_not_count() {
    let mut bench = Simulated {
        wrong: vec![Variant::Candidate(0)],
        ..machine(1, Noise::Even(0.002), &[0.1, 0.98, 1.2, 0.8])
    };
    let experiment = conduct(&mut bench, 5.0, Duration::from_mins(30));
    assert_eq!(
        judged(&experiment),
        [Verdict::Rejected, Verdict::WithinNoise, Verdict::Slower, Verdict::Faster]
    );
    assert!(verdicts(&experiment)[1].1[0].is_below_gain);
    assert_eq!([0, 1].map(|at| bench.timed[&Variant::Candidate(at)]), [0, 21]);
}

#[test]
fn candidates_that_do_not_fit_wait_for_the_next_slot() {
    let experiment = conduct(
        &mut machine(1, Noise::Even(0.01), &[1.0, 0.5, 9.0, 1.0, 1e6, 2.0, 1.0]),
        5.0,
        Duration::from_mins(3),
    );
    let (noise, rejected) = (Verdict::WithinNoise, Verdict::Rejected);
    assert_eq!(
        judged(&experiment),
        [noise, Verdict::Faster, rejected, noise, rejected, Verdict::Slower, noise]
    );
    assert!(
        matches!(&experiment.candidates[2].finding, Some(Finding::Rejected(why)) if why.contains("too slow"))
    );
    assert!(experiment.runs.len() > 1);
}

#[test]
fn a_failing_baseline_or_a_short_slot_is_no_candidates_fault() {
    let wrong = Simulated { wrong: vec![Variant::Baseline], ..machine(1, Noise::Even(0.01), &[1.0]) };
    for (mut bench, slot, words) in
        [(wrong, 600, "the baseline fails"), (machine(1, Noise::Even(0.01), &[1.0]), 30, "too short")]
    {
        let experiment = conduct(&mut bench, 5.0, Duration::from_secs(slot));
        assert_eq!(judged(&experiment), [Verdict::Waiting]);
        assert!(experiment.runs[0].failure.as_ref().is_some_and(|why| why.contains(words)));
    }
}
