//! Dates and times beyond the year 262,000, on which Polars panics when it prints them.
//!
//! DuckDB and PostgreSQL store `infinity` as the largest value of the type.

use chrono::{DateTime, Datelike};
use polars::prelude::*;

const FARTHEST_DAY: u64 = 260_000 * 365;
/// After this many days, 400 years, the calendar repeats.
const CYCLE_DAYS: i64 = 146_097;

/// The value as text, if it is a date or a time that Polars cannot print.
pub fn far_time_text(value: &AnyValue) -> Option<String> {
    let (count, per_day) = match *value {
        AnyValue::Date(days) => (days.into(), 1),
        AnyValue::Datetime(count, unit, _) | AnyValue::DatetimeOwned(count, unit, _) => {
            match unit {
                TimeUnit::Milliseconds => (count, 86_400_000),
                TimeUnit::Microseconds => (count, 86_400_000_000),
                TimeUnit::Nanoseconds => return None,
            }
        }
        _ => return None,
    };
    let (days, within_day) = (count.div_euclid(per_day), count.rem_euclid(per_day));
    if days.unsigned_abs() <= FARTHEST_DAY {
        return None;
    }
    let micros =
        days.rem_euclid(CYCLE_DAYS) * 86_400_000_000 + within_day * (86_400_000_000 / per_day);
    let alike = DateTime::from_timestamp_micros(micros)?;
    let year = i64::from(alike.year()) + 400 * days.div_euclid(CYCLE_DAYS);
    Some(format!("{year:+}{}", alike.format(if per_day == 1 { "-%m-%d" } else { "-%m-%dT%T%.6f" })))
}
