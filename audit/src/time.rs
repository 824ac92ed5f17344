//! The logs' times, as people read and write them.

use jiff::{Span, SpanRelativeTo, Timestamp};
use serde::{Serialize, Serializer};
use std::fmt;

/// Microseconds since 1970. It shows as RFC 3339, in UTC.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(pub u64);

impl Time {
    /// The present.
    pub fn now() -> Self {
        Self(pawl_stage::now_us())
    }

    /// Reads a time with an offset, a date (its start, in UTC), or a duration before `now`.
    pub fn parse(text: &str, now: Self) -> Result<Self, String> {
        let instant = text.parse().or_else(|_| format!("{text}T00:00:00Z").parse()).map(Timestamp::as_microsecond);
        let age = || text.parse::<Span>()?.to_duration(SpanRelativeTo::days_are_24_hours());
        let ago = || age().map(|age| now.0.saturating_sub(age.abs().as_micros() as u64));
        let time_us = instant.map(|time_us| time_us.max(0) as u64).or_else(|_| ago());
        time_us
            .map(Self)
            .map_err(|_| "write a time as 2027-01-31T09:30:00Z or 2027-01-31, or an age as 90s, 10m, 48h or 7d".into())
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time = self.0.try_into().ok().and_then(|time_us| Timestamp::from_microsecond(time_us).ok());
        write!(f, "{:.*}", f.precision().unwrap_or(6), time.unwrap_or(Timestamp::MAX))
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Whether an operator could still answer an open question. A crash ends every question, and logs nothing.
pub(crate) fn still_waits(expires: Time, now: Time, is_running: bool) -> bool {
    is_running && expires > now
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_an_instant_a_date_or_an_age() {
        let parse = |text| Time::parse(text, Time(3_600_000_000)).map(|time| time.to_string());
        assert_eq!(parse("2027-01-31T09:30:00+01:00").unwrap(), "2027-01-31T08:30:00.000000Z");
        assert_eq!(parse("2027-01-31").unwrap(), "2027-01-31T00:00:00.000000Z");
        assert_eq!(parse("10m").unwrap(), "1970-01-01T00:50:00.000000Z");
        assert_eq!(Time::parse("2d", Time(49 * 3_600_000_000)), Ok(Time(3_600_000_000)));
        assert!(parse("soon").is_err() && parse("1mo").is_err());
    }
}
