//! Dates and times as people type them.

use anyhow::{Result, bail};
use chrono::format::{Parsed, StrftimeItems, parse, parse_and_remainder};
use chrono::{
    DateTime, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Timelike, Utc,
};
use clap::ValueEnum;

/// Which comes first in a date such as 01/02/2024.
#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum DateOrder {
    /// Day, month, year
    Dmy,
    /// Month, day, year
    Mdy,
}

const PLAIN_DATES: &[&str] = &[
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d %B %Y",
    "%d-%B-%Y",
    "%d/%B/%Y",
    "%B %d, %Y",
    "%B %d %Y",
    "%a, %d %B %Y",
];
const DAY_FIRST: &[&str] = &["%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y"];
const MONTH_FIRST: &[&str] = &["%m/%d/%Y", "%m.%d.%Y", "%m-%d-%Y"];
const TIMES: &[&str] = &["%I:%M:%S%.f %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M"];

/// A date, with as much of a time and a zone as was written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Moment {
    pub date: NaiveDate,
    pub time: Option<NaiveTime>,
    pub offset: Option<FixedOffset>,
}

impl Moment {
    /// Reads a date whose year comes first or whose month is a word.
    pub fn plain(text: &str) -> Option<Self> {
        // Most dates are ISO's, which chrono reads much faster without a format.
        match text.parse() {
            Ok(date) if text.len() == "2024-03-01".len() => {
                Some(Self { date, time: None, offset: None })
            }
            _ => Self::read(text, PLAIN_DATES),
        }
    }

    /// Reads a date of three numbers that ends with the year.
    pub fn ordered(text: &str, order: DateOrder) -> Option<Self> {
        Self::read(text, if order == DateOrder::Dmy { DAY_FIRST } else { MONTH_FIRST })
    }

    /// The time on the clock, at midnight if none was written.
    pub fn local(self) -> NaiveDateTime {
        self.date.and_time(self.time.unwrap_or_default())
    }

    /// The instant, in UTC if no zone was written.
    pub fn instant(self) -> DateTime<Utc> {
        self.offset.map_or(self.local(), |offset| self.local() - offset).and_utc()
    }

    /// Whether a Delta timestamp can hold it: it is no leap second, and has no nanoseconds.
    pub fn fits_micros(&self) -> bool {
        let nanos = self.local().nanosecond();
        nanos < 1_000_000_000 && nanos.is_multiple_of(1000)
    }

    fn read(text: &str, formats: &[&str]) -> Option<Self> {
        formats.iter().find_map(|format| {
            let (date, rest) = NaiveDate::parse_and_remainder(text, format).ok()?;
            // chrono's %Y would take the 24 of 01/02/24 for the first century.
            let written = &text[..text.len() - rest.len()];
            written.split(|c: char| !c.is_ascii_digit()).find(|digits| digits.len() == 4)?;
            if rest.is_empty() {
                return Some(Self { date, time: None, offset: None });
            }
            let (time, offset) = time_and_zone(rest.strip_prefix(['T', 't', ' ', ','])?)?;
            Some(Self { date, time: Some(time), offset })
        })
    }
}

fn time_and_zone(text: &str) -> Option<(NaiveTime, Option<FixedOffset>)> {
    let (time, zone) = TIMES.iter().find_map(|format| {
        let mut parsed = Parsed::new();
        let rest = parse_and_remainder(&mut parsed, text, StrftimeItems::new(format)).ok()?;
        Some((parsed.to_naive_time().ok()?, rest.trim()))
    })?;
    if zone.is_empty() {
        return Some((time, None));
    }
    let is_utc = ["utc", "gmt"].iter().any(|name| zone.eq_ignore_ascii_case(name));
    let mut parsed = Parsed::new();
    parse(&mut parsed, if is_utc { "Z" } else { zone }, StrftimeItems::new("%#z")).ok()?;
    Some((time, Some(parsed.to_fixed_offset().ok()?)))
}

/// The value of a flag: a date, a date and a time, `yesterday` or `2 hours ago`.
pub fn timestamp(text: &str) -> Result<DateTime<Utc>> {
    let text = text.trim();
    if let Some(time) = Moment::plain(text).map(Moment::instant).or_else(|| relative(text)) {
        return Ok(time);
    }
    match [DateOrder::Dmy, DateOrder::Mdy].map(|order| Moment::ordered(text, order)) {
        [Some(one), Some(other)] if one != other => {
            bail!("this could be {} or {}; write the one that you mean", one.date, other.date)
        }
        [Some(moment), _] | [_, Some(moment)] => Ok(moment.instant()),
        _ => bail!(
            "write a time like 2024-03-01, \"2024-03-01 14:30\", 2024-03-01T14:30:00+01:00 or \"2 hours ago\""
        ),
    }
}

fn relative(text: &str) -> Option<DateTime<Utc>> {
    let now = Utc::now();
    let midnight = now.date_naive().and_time(NaiveTime::MIN).and_utc();
    let text = text.to_lowercase();
    let span = match text.as_str() {
        "now" => return Some(now),
        "today" => return Some(midnight),
        "yesterday" => return Some(midnight - TimeDelta::days(1)),
        text => text.strip_suffix("ago")?,
    };
    let (count, unit) = span.split_at(span.find(|c: char| !c.is_ascii_digit())?);
    let unit = match unit.trim() {
        "s" | "second" | "seconds" => TimeDelta::seconds(1),
        "min" | "minute" | "minutes" => TimeDelta::minutes(1),
        "h" | "hour" | "hours" => TimeDelta::hours(1),
        "d" | "day" | "days" => TimeDelta::days(1),
        "w" | "week" | "weeks" => TimeDelta::weeks(1),
        _ => return None,
    };
    now.checked_sub_signed(unit.checked_mul(count.parse().ok()?)?)
}
