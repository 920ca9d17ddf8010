//! A time of day on some days of the week, as in `mon-fri 07:30`.

use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

const DAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    days: [bool; 7],
    time: Time,
}

impl Slot {
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim().to_lowercase();
        let (listed, time) = text.rsplit_once(char::is_whitespace).unwrap_or(("mon-sun", &text));
        let day =
            |name: &str| DAYS.iter().position(|day| name.trim().len() >= 3 && day.starts_with(name.trim()));
        let mut days = [false; 7];
        for range in listed.split(',') {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let (first, last) = (day(first)?, day(last)?);
            (0..=(last + 7 - first) % 7).for_each(|step| days[(first + step) % 7] = true);
        }
        Some(Self { days, time: Time::strptime("%H:%M", time).ok()? })
    }

    /// Returns the last time that it came, up to `now`.
    pub fn latest(&self, now: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        let is_listed = |day: &Date| self.days[day.weekday().to_monday_zero_offset() as usize];
        let days = zone.to_datetime(now).date().series((-1).day()).take(8).filter(is_listed);
        days.filter_map(|day| zone.to_timestamp(day.to_datetime(self.time)).ok()).find(|time| *time <= now)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn the_latest_time_is_on_a_listed_day() {
        let monday_morning = "2026-02-02T08:00:00Z".parse().unwrap();
        let latest = |text| {
            Some(
                Slot::parse(text)?
                    .latest(monday_morning, &TimeZone::UTC)?
                    .strftime("%a %d %H:%M")
                    .to_string(),
            )
        };
        for (text, time) in [
            ("7:30", "Mon 02 07:30"),
            ("09:00", "Sun 01 09:00"),
            (" Mon-Fri  09:00 ", "Fri 30 09:00"),
            ("monday 09:00", "Mon 26 09:00"),
            ("tue, thurs 00:00", "Thu 29 00:00"),
            ("sat-mon 08:00", "Mon 02 08:00"),
        ] {
            assert_eq!(latest(text).as_deref(), Some(time), "{text}");
        }
        assert_eq!(
            ["", "7", "25:00", "7:30 pm", "t 07:30", "mon- 07:30", "30 7 * * *"].map(latest),
            [const { None }; 7]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(11), ..ProptestConfig::default() })]

        #[test]
        fn whatever_is_read_came_within_a_week(text in "((mon|wed|sun|é)[-, ]){0,3}[0-2]?[0-9]:[0-6][0-9]", second in 0..4_000_000_000_i64) {
            let (now, zone) = (Timestamp::from_second(second).unwrap(), TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap());
            if let Some(slot) = Slot::parse(&text) {
                prop_assert!((0..=7 * 24 + 1).contains(&now.duration_since(slot.latest(now, &zone).unwrap()).as_hours()));
            }
        }
    }
}
