//! Comparing two series of paired values, with no assumption about the shape of their noise.
//!
//! The order within each round is shuffled. So if two variants are the same, each round's log ratio is as likely to
//! have either sign, which is all that Wilcoxon's signed-rank test needs to be exact.

/// A ratio of two variants' values, as its logarithm.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shift {
    /// The estimate of Hodges and Lehmann.
    pub estimate: f64,
    /// With too few rounds for the confidence that is asked for, there is none.
    pub interval: Option<(f64, f64)>,
}

/// The chances of the signed-rank statistic, for one number of rounds.
pub struct Ranks {
    /// That it is at most each index.
    at_most: Vec<f64>,
}

impl Ranks {
    pub fn of(rounds: usize) -> Self {
        let mut chances = vec![0.0; rounds * (rounds + 1) / 2 + 1];
        chances[0] = 0.5_f64.powi(rounds as i32);
        for rank in 1..=rounds {
            for sum in (rank..=rank * (rank + 1) / 2).rev() {
                chances[sum] += chances[sum - rank];
            }
        }
        let running = chances.into_iter().scan(0.0, |sum, chance| {
            *sum += chance;
            Some(*sum)
        });
        Self { at_most: running.collect() }
    }

    /// Compares as many values as there are rounds. The interval misses the true shift with a chance of at most `risk`.
    pub fn compare(&self, baseline: &[f64], other: &[f64], risk: f64) -> Shift {
        let ratios: Vec<_> =
            baseline.iter().zip(other).map(|(baseline, other)| (other / baseline).ln()).collect();
        let pairs = ratios
            .iter()
            .enumerate()
            .flat_map(|(at, one)| ratios[at..].iter().map(|also| one.midpoint(*also)));
        let mut means: Vec<_> = pairs.collect();
        means.sort_by(f64::total_cmp);
        let cut = self.at_most.partition_point(|chance| *chance <= risk / 2.0).checked_sub(1);
        let interval =
            cut.and_then(|cut| Some((*means.get(cut)?, *means.get(means.len().checked_sub(cut + 1)?)?)));
        Shift { estimate: median(&means), interval }
    }
}

pub fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    match sorted.len() {
        0 => 0.0,
        count => sorted[(count - 1) / 2].midpoint(sorted[count / 2]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// These are the two-sided critical values of every printed table.
    #[test]
    fn the_critical_values_are_wilcoxons() {
        let critical = |rounds, risk: f64| {
            Ranks::of(rounds).at_most.partition_point(|chance| *chance <= risk / 2.0).checked_sub(1)
        };
        let cases = [(5, 0.05), (6, 0.05), (10, 0.05), (10, 0.01), (20, 0.05), (20, 0.01), (30, 0.05)];
        assert_eq!(
            cases.map(|(rounds, risk)| critical(rounds, risk)),
            [None, Some(0), Some(8), Some(3), Some(52), Some(37), Some(137)]
        );
    }

    #[test]
    fn one_wild_round_moves_nothing() {
        let mut other = [2.0; 10];
        other[3] = 500.0;
        let shift = Ranks::of(10).compare(&[4.0; 10], &other, 0.05);
        assert_eq!(shift.estimate, 0.5_f64.ln());
    }
}
