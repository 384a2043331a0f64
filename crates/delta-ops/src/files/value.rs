//! Single values as the log spells them, in partition values and in statistics.

use std::borrow::Cow;

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime};
use delta_kernel::schema::PrimitiveType;

use crate::{Result, bail};

/// One value of a primitive column, in its physical form.
#[derive(Debug, Clone, PartialEq, PartialOrd)]
pub enum Value<'a> {
    /// A boolean.
    Bool(bool),
    /// An integer, the days of a date, or the microseconds of a timestamp.
    Int(i64),
    /// The unscaled digits of a decimal.
    Decimal(i128),
    /// A float or a double.
    Float(f64),
    /// A string.
    Text(Cow<'a, str>),
    /// Binary data.
    Bytes(Cow<'a, [u8]>),
}

impl<'a> Value<'a> {
    /// Reads the text of a value. `None` if it is not exactly a value of the type.
    pub fn parse(text: &'a str, kind: &PrimitiveType) -> Option<Self> {
        use PrimitiveType as Type;
        Some(match kind {
            Type::String => Self::Text(text.into()),
            Type::Binary => Self::Bytes(text.as_bytes().into()),
            Type::Boolean => Self::Bool(text.to_ascii_lowercase().parse().ok()?),
            Type::Byte => Self::Int(text.parse::<i8>().ok()?.into()),
            Type::Short => Self::Int(text.parse::<i16>().ok()?.into()),
            Type::Integer => Self::Int(text.parse::<i32>().ok()?.into()),
            Type::Long => Self::Int(text.parse().ok()?),
            Type::Float => Self::Float(text.parse::<f32>().ok()?.into()),
            Type::Double => Self::Float(text.parse().ok()?),
            Type::Decimal(decimal) => {
                Self::decimal(parse_decimal(text, decimal.scale())?, decimal.precision())?
            }
            Type::Date => Self::Int(text.parse::<NaiveDate>().ok()?.to_epoch_days().into()),
            Type::Timestamp | Type::TimestampNtz => Self::Int(parse_timestamp(text)?),
            _ => return None,
        })
    }

    /// Reads a partition value, where an empty string means null.
    pub fn parse_partition(text: Option<&'a str>, kind: &PrimitiveType) -> Result<Option<Self>> {
        let Some(text) = text.filter(|text| !text.is_empty()) else { return Ok(None) };
        match Self::parse(text, kind).or_else(|| Self::cast(text.trim(), kind)) {
            Some(value) => Ok(Some(value)),
            // Some writers log Hive's folder name for null. It is no value of any other type.
            None if text == "__HIVE_DEFAULT_PARTITION__" => Ok(None),
            None => Err(crate::Error::damaged(
                "the log",
                format!("the partition value {text:?} is not a {kind}"),
            )),
        }
    }

    /// The looser spellings that Spark accepts of a partition value, since it casts the text.
    fn cast(text: &'a str, kind: &PrimitiveType) -> Option<Self> {
        use PrimitiveType as Type;
        match kind {
            Type::Boolean => match text.to_ascii_lowercase().as_str() {
                "t" | "true" | "y" | "yes" | "1" => Some(Self::Bool(true)),
                "f" | "false" | "n" | "no" | "0" => Some(Self::Bool(false)),
                _ => None,
            },
            Type::Date => Self::parse(text.split([' ', 'T']).next()?, kind),
            Type::Decimal(decimal) if let Some((whole, fraction)) = text.split_once('.') => {
                let (kept, rest) =
                    fraction.split_at_checked(decimal.scale().into()).unwrap_or((fraction, ""));
                let digits = parse_decimal(&format!("{whole}.{kept}"), decimal.scale())?;
                // A half goes away from zero.
                let step = i128::from(rest >= "5") * if whole.starts_with('-') { -1 } else { 1 };
                let digits = digits
                    .checked_add(step)
                    .filter(|_| rest.bytes().all(|c| c.is_ascii_digit()))?;
                Self::decimal(digits, decimal.precision())
            }
            _ => Self::parse(text, kind),
        }
    }

    fn decimal(digits: i128, precision: u8) -> Option<Self> {
        (digits.unsigned_abs() < 10_u128.pow(precision.into())).then_some(Self::Decimal(digits))
    }

    /// The text of a partition value. An empty one is null.
    pub fn partition_text(&self, kind: &PrimitiveType) -> Result<Option<String>> {
        let text = match (self, kind) {
            (Self::Int(micros), PrimitiveType::Timestamp) => time(*micros, "%FT%T%.6fZ"),
            (Self::Int(micros), PrimitiveType::TimestampNtz) => time(*micros, "%F %T%.6f"),
            (Self::Float(value), _) if value.is_infinite() => {
                Some(if *value > 0.0 { "Infinity" } else { "-Infinity" }.to_owned())
            }
            _ => self.text(kind),
        };
        match text {
            Some(text) => Ok(Some(text).filter(|text| !text.is_empty())),
            None => bail!(
                InvalidInput,
                "the log cannot hold the partition value {self:?} of type {kind}; dates must be \
                 in the years 1 to 9999, and binary values must be UTF-8"
            ),
        }
    }

    /// The text of the value as statistics hold it, if it has one.
    pub(super) fn text(&self, kind: &PrimitiveType) -> Option<String> {
        use PrimitiveType as Type;
        let fraction = |micros: i64| if micros % 1000 == 0 { "%.3f" } else { "%.6f" };
        match (self, kind) {
            (Self::Bool(value), _) => Some(value.to_string()),
            (Self::Int(days), Type::Date) => time(days.checked_mul(86_400_000_000)?, "%F"),
            (Self::Int(at), Type::Timestamp) => time(*at, &format!("%FT%T{}Z", fraction(*at))),
            (Self::Int(at), Type::TimestampNtz) => time(*at, &format!("%FT%T{}", fraction(*at))),
            (Self::Int(value), _) => Some(value.to_string()),
            (Self::Decimal(digits), Type::Decimal(decimal)) => {
                Some(decimal_text(*digits, decimal.scale().into()))
            }
            (Self::Decimal(_), _) => None,
            (Self::Float(value), Type::Float) => Some(format!("{:?}", *value as f32)),
            (Self::Float(value), _) => Some(format!("{value:?}")),
            (Self::Text(text), _) => Some(text.to_string()),
            (Self::Bytes(bytes), _) => str::from_utf8(bytes).ok().map(str::to_owned),
        }
    }
}

fn time(micros: i64, format: &str) -> Option<String> {
    let time = DateTime::from_timestamp_micros(micros)?;
    (1..=9999).contains(&time.year()).then(|| time.format(format).to_string())
}

/// A time without an offset is in UTC.
fn parse_timestamp(text: &str) -> Option<i64> {
    if let Ok(time) = DateTime::parse_from_rfc3339(text) {
        return Some(time.timestamp_micros());
    }
    let text = text.trim_end_matches('Z');
    let naive = ["%F %T%.f", "%FT%T%.f"]
        .iter()
        .find_map(|format| NaiveDateTime::parse_from_str(text, format).ok())
        // A date from before the column was widened.
        .or_else(|| text.parse::<NaiveDate>().ok().map(NaiveDateTime::from))?;
    Some(naive.and_utc().timestamp_micros())
}

fn parse_decimal(text: &str, scale: u8) -> Option<i128> {
    let (number, exponent) = match text.split_once(['e', 'E']) {
        Some((number, exponent)) => (number, exponent.parse::<i16>().ok()?),
        None => (text, 0),
    };
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if fraction.starts_with(['+', '-']) {
        return None;
    }
    let fraction = fraction.trim_end_matches('0');
    let digits: i128 = format!("{whole}{fraction}").parse().ok()?;
    let shift = i64::from(scale) + i64::from(exponent) - fraction.len() as i64;
    let factor = 10_i128.checked_pow(shift.unsigned_abs().try_into().ok()?)?;
    if shift >= 0 {
        digits.checked_mul(factor)
    } else {
        (digits % factor == 0).then(|| digits / factor)
    }
}

fn decimal_text(digits: i128, scale: usize) -> String {
    let sign = if digits < 0 { "-" } else { "" };
    let digits = format!("{:0width$}", digits.unsigned_abs(), width = scale + 1);
    let (whole, fraction) = digits.split_at(digits.len() - scale);
    if scale == 0 { format!("{sign}{whole}") } else { format!("{sign}{whole}.{fraction}") }
}
