//! What is measured of a scenario.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Benchmarks choose among these by themselves, from one run to the next.
const TIME_UNITS: [(&[&str], f64); 5] = [
    (&["ps"], 1e12),
    (&["ns"], 1e9),
    (&["us", "\u{b5}s", "\u{3bc}s"], 1e6),
    (&["ms"], 1e3),
    (&["s", "sec", "secs", "second", "seconds"], 1.0),
];

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Metric {
    /// The name of a number that each scenario prints. Null is the scenario's wall time, in seconds.
    pub printed: Option<String>,
    pub higher_is_better: bool,
}

impl Metric {
    /// Returns a value in about three digits, with its unit if it is a wall time.
    pub fn show(&self, value: f64) -> String {
        let (number, unit) = match (self.printed.is_none(), value < 1.0) {
            (true, true) => (value * 1e3, " ms"),
            (true, false) => (value, " s"),
            (false, _) => (value, ""),
        };
        let decimals = (2.0 - number.log10().floor()).clamp(0.0, 12.0) as usize;
        format!("{number:.decimals$}{unit}")
    }

    /// Returns the value of one run with the word after it, which may be its unit, or what is wrong with it.
    pub fn read(&self, elapsed: Duration, output: &str) -> Result<(f64, String), String> {
        let Some(name) = &self.printed else { return Ok((elapsed.as_secs_f64().max(1e-9), String::new())) };
        let (output, lower) = (output.to_lowercase(), name.to_lowercase());
        let starts_a_word = |at: &usize| {
            !output[..*at].ends_with(|last: char| last.is_alphanumeric() || "_-.".contains(last))
        };
        let mut places = output.rmatch_indices(&lower).map(|(at, _)| at).filter(starts_a_word);
        match places.find_map(|at| number_after(&output[at + lower.len()..])) {
            Some((value, unit)) if value > 0.0 && value.is_finite() => Ok((value, unit)),
            Some((value, _)) => {
                Err(format!("printed {value} as `{name}`, and only numbers above 0 can be compared"))
            }
            None => Err(format!("printed no `{name}: NUMBER`")),
        }
    }
}

/// Reads `: 1.5`, `=1.5`, ` 1.5` and JSON's `": 1.5`. Commas may part thousands.
fn number_after(text: &str) -> Option<(f64, String)> {
    let rest = text.trim_start_matches(['"', '\'', ' ', '\t', ':', '=']);
    let bytes = rest.as_bytes();
    let digits = |from: usize| bytes.iter().skip(from).take_while(|byte| byte.is_ascii_digit()).count();
    let is_part = |(at, byte): &(usize, &u8)| {
        b"0123456789.e+-".contains(byte) || (**byte == b',' && digits(at + 1) == 3)
    };
    let number =
        rest[..bytes.iter().enumerate().take_while(is_part).count()].trim_end_matches(['.', 'e', '+', '-']);
    let value: f64 = number.replace(',', "").parse().ok().filter(|_| rest.len() < text.len())?;
    let after = rest[number.len()..].trim_start_matches(' ');
    let beyond = after.trim_start_matches(|next: char| next.is_alphabetic() || next == '/');
    let is_next_name = beyond.starts_with(|next: char| next.is_ascii_digit() || "_:=".contains(next));
    let unit = if is_next_name { "" } else { &after[..after.len() - beyond.len()] };
    Some(match TIME_UNITS.iter().find(|(names, _)| names.contains(&unit)) {
        Some((_, per_second)) => (value / per_second, "s".into()),
        None => (value, unit.into()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(output: &str) -> Result<f64, String> {
        Metric { printed: Some("ms".into()), higher_is_better: false }
            .read(Duration::ZERO, output)
            .map(|(value, _)| value)
    }

    #[test]
    fn the_last_number_of_that_name_is_read() {
        let cases = [
            ("ms: 12.5", 12.5),
            ("ms: 500 \u{b5}s", 0.000_5),
            ("ms=2seconds", 2.0),
            ("MS=3\r\nms = 4e2 each", 400.0),
            ("{\"ms\":7,\"items\":9,\"max_ms\":8}", 7.0),
            ("ms 1,200.5.", 1_200.5),
            ("ms: 5, and so many ms", 5.0),
            ("İ ms:6 ms2:9", 6.0),
            ("ms=6 us=9", 6.0),
        ];
        assert_eq!(cases.map(|(output, _)| read(output)), cases.map(|(_, value)| Ok(value)));
        assert_eq!(read("items: 3").unwrap_err(), "printed no `ms: NUMBER`");
        assert!(
            ["ms: 0", "ms: -1", "ms: 1e999"]
                .iter()
                .all(|output| read(output).unwrap_err().contains("above 0"))
        );
    }

    proptest::proptest! {
        #![proptest_config(proptest::prelude::ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(10), ..Default::default() })]

        #[test]
        fn a_value_is_found_after_any_text(noise in "\\PC{0,40}", value in 1e-9..1e12) {
            proptest::prop_assert_eq!(read(&format!("{noise}\nms: {value}\n")), Ok(value));
        }
    }
}
