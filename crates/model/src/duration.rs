use std::{borrow::Cow, fmt, str::FromStr};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::Str;

const SECOND: u64 = 1_000_000_000;
const UNITS: [(&str, u64); 8] = [
    ("ns", 1),
    ("us", 1_000),
    ("µs", 1_000),
    ("μs", 1_000),
    ("ms", 1_000_000),
    ("s", SECOND),
    ("m", 60 * SECOND),
    ("h", 3_600 * SECOND),
];

/// A duration written as `1h30m` or `250ms`. It may be negative, so that a validator can say that it must not be.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Duration {
    nanos: i64,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum DurationError {
    #[error("{0:?} is not a duration; write a number and a unit (ms, s, m or h), such as 5s or 1h30m")]
    Unreadable(String),
    #[error("{0:?} is too long; the most is 2562047h")]
    TooLong(String),
}

impl Duration {
    pub const ZERO: Self = Self { nanos: 0 };

    pub const fn from_secs(seconds: i64) -> Self {
        Self { nanos: seconds.saturating_mul(SECOND as i64) }
    }

    pub const fn from_millis(millis: i64) -> Self {
        Self { nanos: millis.saturating_mul(1_000_000) }
    }

    pub const fn from_nanos(nanos: i64) -> Self {
        Self { nanos }
    }

    pub const fn as_nanos(self) -> i64 {
        self.nanos
    }

    /// A negative duration becomes zero.
    pub fn to_std(self) -> std::time::Duration {
        std::time::Duration::from_nanos(u64::try_from(self.nanos).unwrap_or(0))
    }
}

impl FromStr for Duration {
    type Err = DurationError;

    fn from_str(text: &str) -> Result<Self, DurationError> {
        let unreadable = || DurationError::Unreadable(text.to_owned());
        let too_long = || DurationError::TooLong(text.to_owned());
        let mut rest = text.strip_prefix(['-', '+']).unwrap_or(text);
        if rest == "0" {
            return Ok(Self::ZERO);
        }
        if rest.is_empty() {
            return Err(unreadable());
        }
        let numeric = |c: char| c.is_ascii_digit() || c == '.';
        let mut total = 0_u128;
        while !rest.is_empty() {
            let (number, tail) = rest.split_at(rest.find(|c| !numeric(c)).unwrap_or(rest.len()));
            let (unit, tail) = tail.split_at(tail.find(numeric).unwrap_or(tail.len()));
            let (_, scale) = UNITS.iter().find(|(name, _)| *name == unit).ok_or_else(unreadable)?;
            let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
            if fraction.contains('.') || whole.len() + fraction.len() == 0 {
                return Err(unreadable());
            }
            let whole: u64 = if whole.is_empty() { 0 } else { whole.parse().map_err(|_| too_long())? };
            let part = fraction.bytes().rev().fold(0, |sum, digit| (sum + u64::from(digit - b'0') * scale) / 10);
            total = total.saturating_add(u128::from(whole) * u128::from(*scale) + u128::from(part));
            rest = tail;
        }
        let nanos = i64::try_from(total).map_err(|_| too_long())?;
        Ok(Self { nanos: if text.starts_with('-') { -nanos } else { nanos } })
    }
}

/// The form that Kuma prints: `1h0m0s`, `1.5s`, `250ms`.
impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let nanos = self.nanos.unsigned_abs();
        if self.nanos < 0 {
            f.write_str("-")?;
        }
        let (value, digits, unit) = match nanos {
            0 => (0, 0, "s"),
            1..1_000 => (nanos, 0, "ns"),
            1_000..1_000_000 => (nanos, 3, "µs"),
            1_000_000..SECOND => (nanos, 6, "ms"),
            _ => (nanos % (60 * SECOND), 9, "s"),
        };
        match nanos / (60 * SECOND) {
            0 => {}
            minutes @ 1..60 => write!(f, "{minutes}m")?,
            minutes => write!(f, "{}h{}m", minutes / 60, minutes % 60)?,
        }
        let scale = 10_u64.pow(digits);
        let fraction = format!(".{:0width$}", value % scale, width = digits as usize);
        write!(f, "{}{}{unit}", value / scale, fraction.trim_end_matches('0').trim_end_matches('.'))
    }
}

impl fmt::Debug for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Duration {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Duration {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Str::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

impl JsonSchema for Duration {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Duration".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "format": "go-duration"})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_and_prints_as_kuma_does() {
        let cases = [("0", "0s"), ("1h", "1h0m0s"), ("90s", "1m30s"), ("1.5s", "1.5s"), (".25s", "250ms")];
        for (text, printed) in cases.into_iter().chain([("-1ms500us", "-1.5ms"), ("10ns", "10ns")]) {
            assert_eq!(text.parse::<Duration>().unwrap().to_string(), printed);
        }
    }

    #[test]
    fn refuses_what_is_not_a_duration() {
        for text in ["", "5", "soon", "s", "1.2.3s", "1d", "-", ".s", "5 s", "9999999h", "99999999999999999999999s"] {
            assert!(text.parse::<Duration>().is_err(), "{text}");
        }
    }
}
