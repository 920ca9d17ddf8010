//! Lengths and points of time, as people type them.

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp, civil};

use crate::AppError;

/// Reads a length of time such as `90m`, `2h` or `7d`.
pub(crate) fn duration(text: &str) -> Result<SignedDuration, AppError> {
    let span = text.trim().to_lowercase().parse::<Span>().ok();
    let duration = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok());
    duration.filter(SignedDuration::is_positive).ok_or_else(|| {
        AppError::misuse(format!("`{text}` is not a length of time"), "write it as in 90s, 30m, 2h or 7d")
    })
}

/// Reads a length of time before `now`, a local date or time, or a time with its offset.
pub(crate) fn moment(text: &str, now: Timestamp) -> Result<Timestamp, AppError> {
    let local = || TimeZone::system().to_timestamp(text.parse::<civil::DateTime>().ok()?).ok();
    let ago = || Some(now.checked_sub(duration(text).ok()?).unwrap_or(Timestamp::MIN));
    text.parse().ok().or_else(local).or_else(ago).ok_or_else(|| {
        AppError::misuse(
            format!("`{text}` is not a time"),
            "write it as in 2h, 7d, 2026-01-31 or \"2026-01-31 14:00\"",
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lengths_are_positive_and_may_be_days() {
        let minutes = |text| duration(text).ok().map(|duration| duration.as_mins());
        assert_eq!(["90m", "2H", "1d", "1 week"].map(minutes), [90, 120, 1_440, 10_080].map(Some));
        assert_eq!(["0m", "-2h", "2", "soon", ""].map(minutes), [None; 5]);
    }

    #[test]
    fn a_moment_is_a_length_ago_or_a_time() {
        let now = Timestamp::from_second(7_200).unwrap();
        let second = |text| moment(text, now).ok().map(Timestamp::as_second);
        assert_eq!(["1h", "1970-01-01T00:01:00Z", "then"].map(second), [Some(3_600), Some(60), None]);
        assert!(second("2026-01-31").is_some());
    }
}
