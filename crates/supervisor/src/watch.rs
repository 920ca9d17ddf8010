//! When a child counts as hung, and when it is started again. No I/O.
//!
//! Time is counted in ticks, so that a supervisor which was itself frozen or asleep blames no child for that.

use std::time::Duration;

pub const TICK: Duration = Duration::from_millis(250);
pub const MAX_RESTARTS: u32 = 5;
const TICKS_A_SECOND: u32 = 4;
const SILENT_TICKS: u32 = 9;
const LONGEST_WAIT_SECONDS: u32 = 30;
/// After a day without a fault, the earlier ones no longer count.
const FORGIVING_TICKS: u32 = 24 * 60 * 60 * TICKS_A_SECOND;

#[derive(Debug)]
pub struct Watch {
    pub phase: Phase,
    pub restarts: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Waiting { ticks: u32 },
    Running { age: u32, silence: u32 },
    Down,
}

/// What was seen of the child since the last tick.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sign {
    Beat,
    Nothing,
    Gone,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Start,
    Bury,
}

impl Watch {
    pub fn new() -> Self {
        Self { phase: Phase::Waiting { ticks: 1 }, restarts: 0 }
    }

    pub fn tick(&mut self, sign: Sign) -> Option<Order> {
        let order;
        (self.phase, order) = match (self.phase, sign) {
            (Phase::Down, _) => (Phase::Down, None),
            (Phase::Waiting { ticks: ..=1 }, _) => {
                (Phase::Running { age: 0, silence: 0 }, Some(Order::Start))
            }
            (Phase::Waiting { ticks }, _) => (Phase::Waiting { ticks: ticks - 1 }, None),
            (Phase::Running { age, .. }, Sign::Beat) => {
                (Phase::Running { age: age.saturating_add(1), silence: 0 }, None)
            }
            (Phase::Running { age, silence }, Sign::Nothing) if silence + 1 < SILENT_TICKS => {
                (Phase::Running { age: age.saturating_add(1), silence: silence + 1 }, None)
            }
            (Phase::Running { age, .. }, Sign::Nothing | Sign::Gone) => {
                (self.after_fault(age), Some(Order::Bury))
            }
        };
        order
    }

    pub fn wait_seconds(&self) -> u32 {
        (1 << self.restarts).min(LONGEST_WAIT_SECONDS)
    }

    fn after_fault(&mut self, age: u32) -> Phase {
        if age >= FORGIVING_TICKS {
            self.restarts = 0;
        } else if self.restarts == MAX_RESTARTS {
            return Phase::Down;
        }
        self.restarts += 1;
        Phase::Waiting { ticks: self.wait_seconds() * TICKS_A_SECOND }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn time_until(watch: &mut Watch, sign: Sign, order: Order) -> Option<Duration> {
        (1..1_000).find(|_| watch.tick(sign) == Some(order)).map(|ticks| TICK * ticks)
    }

    #[test]
    fn the_wait_doubles_up_to_half_a_minute_and_the_fifth_restart_is_the_last() {
        let mut watch = Watch::new();
        assert_eq!(watch.tick(Sign::Nothing), Some(Order::Start));
        let waits = [(); 6].map(|()| {
            assert_eq!(watch.tick(Sign::Gone), Some(Order::Bury));
            time_until(&mut watch, Sign::Gone, Order::Start).map(|wait| wait.as_secs())
        });
        assert_eq!(waits, [Some(2), Some(4), Some(8), Some(16), Some(30), None]);
        assert_eq!((watch.phase, watch.restarts), (Phase::Down, 5));
    }

    #[test]
    fn silence_is_noticed_in_time_and_a_good_day_is_a_fresh_start() {
        let mut watch =
            Watch { phase: Phase::Running { age: FORGIVING_TICKS, silence: 0 }, restarts: MAX_RESTARTS };
        assert_eq!(time_until(&mut watch, Sign::Nothing, Order::Bury), Some(Duration::from_millis(2_250)));
        assert_eq!(time_until(&mut watch, Sign::Nothing, Order::Start), Some(Duration::from_secs(2)));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(11), ..ProptestConfig::default() })]

        #[test]
        fn one_child_runs_at_a_time_and_one_that_beats_is_left_alone(
            signs in prop::collection::vec(prop::sample::select(vec![Sign::Beat, Sign::Nothing, Sign::Nothing, Sign::Gone]), 0..600),
        ) {
            let (mut watch, mut orders) = (Watch::new(), Vec::new());
            for sign in signs {
                let order = watch.tick(sign);
                prop_assert!(sign != Sign::Beat || order != Some(Order::Bury));
                orders.extend(order);
            }
            prop_assert!(orders.len() <= 12 && orders.iter().zip([Order::Start, Order::Bury].iter().cycle()).all(|(one, other)| one == other));
        }
    }
}
