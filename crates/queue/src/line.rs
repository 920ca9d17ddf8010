//! Whose turn it is, and where a reservation fits. No I/O.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;

use crate::{Stage, Ticket, Window};

/// A reservation is made only where this much of the night is left beside it, for the copying and the clearing up.
const NIGHT_SLACK: Duration = Duration::from_secs(60);

/// Returns the waiting tickets in the order in which they are served.
pub fn order(open: &[Ticket]) -> Vec<&Ticket> {
    let mut waiting: Vec<_> = open.iter().filter(|ticket| ticket.stage == Stage::Waiting).collect();
    waiting.sort_by_key(|ticket| (ticket.night.is_none(), !ticket.has_jumped, ticket.id));
    waiting
}

/// Returns each ticket that may start now, with its machine. `open` holds only those that somebody keeps.
pub fn turns(open: &[Ticket], now: Timestamp) -> Vec<(i64, &str)> {
    let mut taken: BTreeSet<_> =
        open.iter().filter(|ticket| holds_machine(ticket)).flat_map(Ticket::machines).collect();
    let (mut turns, mut reserved) = (Vec::new(), Vec::new());
    for ticket in order(open) {
        if let Some(night) = ticket.night.filter(|night| night.opens > now) {
            reserved.extend(ticket.machines().next().map(|machine| (machine, night.opens)));
            continue;
        }
        let end = now.checked_add(ticket.time()).unwrap_or(Timestamp::MAX);
        let is_clear = |machine: &&str| !reserved.iter().any(|(name, opens)| name == machine && end > *opens);
        let free = ticket.machines().filter(|machine| !taken.contains(machine)).find(is_clear);
        match free {
            Some(machine) => {
                taken.insert(machine);
                turns.push((ticket.id, machine));
            }
            // A shorter job would fit before the night, but it came later.
            None => taken.extend(ticket.machines()),
        }
    }
    turns
}

/// Slurm needs its jobs handed over in order, and does the rest itself.
fn holds_machine(ticket: &Ticket) -> bool {
    let is_slurm = ticket.choices.iter().any(|choice| {
        Some(&choice.name) == ticket.machine.as_ref() && choice.kind == jarvis_model::MachineKind::Slurm
    });
    match ticket.stage {
        Stage::Starting => true,
        Stage::Pending | Stage::Running => !is_slurm,
        Stage::Waiting | Stage::Ended => false,
    }
}

/// Returns whether a night has room for `time` on a machine, beside what is reserved there.
pub fn has_room(open: &[Ticket], machine: &str, night: Window, time: Duration, now: Timestamp) -> bool {
    let shares =
        |ticket: &&Ticket| ticket.night == Some(night) && ticket.machines().any(|name| name == machine);
    let reserved: Duration = open.iter().filter(shares).map(Ticket::time).sum();
    let slack = if reserved.is_zero() && now <= night.opens { Duration::ZERO } else { NIGHT_SLACK };
    reserved + time + slack <= night.closes.duration_since(night.opens.max(now)).unsigned_abs()
}

#[cfg(test)]
mod tests {
    use jarvis_model::{MachineKind, QueueMachine, QueueRules};
    use proptest::prelude::*;

    use super::*;

    fn at(minute: i64) -> Timestamp {
        Timestamp::from_second(minute * 60).unwrap()
    }

    fn ticket(id: i64, machines: &str) -> Ticket {
        let kind = |name| if name == 's' { MachineKind::Slurm } else { MachineKind::Ssh };
        let machine = |name: char| QueueMachine { name: name.into(), kind: kind(name), ..Default::default() };
        Ticket { id, choices: machines.chars().map(machine).collect(), seconds: 1_800, ..Ticket::default() }
    }

    fn on(machine: &str, stage: Stage, ticket: Ticket) -> Ticket {
        Ticket { stage, machine: Some(machine.into()), ..ticket }
    }

    #[test]
    fn a_busy_machine_holds_up_only_its_own_line() {
        let open =
            [on("a", Stage::Running, ticket(1, "ab")), ticket(2, "a"), ticket(3, "ab"), ticket(4, "b")];
        assert_eq!(turns(&open, at(0)), [(3, "b")]);
    }

    #[test]
    fn only_an_approved_jump_goes_first() {
        let asking = Ticket { asks_to_jump: true, ..ticket(2, "a") };
        assert_eq!(turns(&[ticket(1, "a"), asking.clone()], at(0)), [(1, "a")]);
        assert_eq!(turns(&[ticket(1, "a"), Ticket { has_jumped: true, ..asking }], at(0)), [(2, "a")]);
    }

    #[test]
    fn slurm_is_handed_one_job_at_a_time() {
        assert_eq!(turns(&[on("s", Stage::Starting, ticket(1, "s")), ticket(2, "s")], at(0)), []);
        assert_eq!(turns(&[on("s", Stage::Running, ticket(1, "s")), ticket(2, "s")], at(0)), [(2, "s")]);
    }

    #[test]
    fn a_reserved_night_is_kept_clear() {
        let night = Window { opens: at(60), closes: at(360) };
        let reserved = Ticket { night: Some(night), seconds: 4 * 3_600, ..ticket(3, "a") };
        let open = [ticket(1, "a"), Ticket { seconds: 60, ..ticket(2, "a") }, reserved];
        assert_eq!(
            [30, 31, 60].map(|minute| turns(&open, at(minute))),
            [vec![(1, "a")], vec![], vec![(3, "a")]]
        );
        let fits = |machine, minutes| has_room(&open, machine, night, Duration::from_mins(minutes), at(0));
        assert_eq!(
            [fits("a", 59), fits("a", 60), fits("b", 300), fits("b", 301)],
            [true, false, true, false]
        );
    }

    #[test]
    fn a_night_that_has_begun_is_the_first() {
        let first =
            |minute| Window::nights(&QueueRules::default(), at(minute), &jiff::tz::TimeZone::UTC).next();
        assert_eq!([0, 359, 360].map(|minute| first(minute).unwrap().opens), [at(60), at(60), at(1_500)]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(10), ..Default::default() })]

        #[test]
        fn all_are_served_in_order_and_alone(
            wanted in prop::collection::vec("a|b|c|ab|bc|abc", 1..30),
            picks in prop::collection::vec(any::<prop::sample::Index>(), 30),
        ) {
            let mut open: Vec<_> = (1..).zip(&wanted).map(|(id, machines)| ticket(id, machines)).collect();
            for pick in &picks[..wanted.len()] {
                let started: Vec<_> = turns(&open, at(0)).into_iter().map(|(id, name)| (id, name.to_owned())).collect();
                for (id, machine) in started {
                    let is_before = |other: &Ticket| {
                        (other.id < id || other.stage == Stage::Running) && other.machines().any(|name| name == machine)
                    };
                    prop_assert!(!open.iter().any(is_before));
                    let own = open.iter_mut().find(|ticket| ticket.id == id).unwrap();
                    *own = on(&machine, Stage::Running, own.clone());
                }
                let running: Vec<_> = open.iter().filter(|one| one.stage == Stage::Running).map(|one| one.id).collect();
                let ended = *pick.get(&running);
                open.retain(|ticket| ticket.id != ended);
            }
            prop_assert!(open.is_empty());
        }
    }
}
