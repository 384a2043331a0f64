//! Each value as its column's type, exactly or not at all.

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use chrono::{NaiveDate, NaiveTime};
use uc_facade::polars::prelude::*;

use super::number::{Notation, Number, is_special};
use super::{Cell, Kind};
use crate::parse::time::{DateOrder, Moment};

/// How to read one column.
pub struct Column {
    pub field: Field,
    pub spelling: Spelling,
}

/// How a column's numbers and dates are written.
#[derive(Clone, Copy)]
pub struct Spelling {
    pub notation: Notation,
    pub order: Option<DateOrder>,
    /// Whether the values are inside an array or an object.
    pub is_nested: bool,
}

impl Spelling {
    /// The spelling inside the column's arrays and objects, where numbers are written as in JSON.
    pub fn nested(self) -> Self {
        Self { notation: Notation::Point, order: self.order, is_nested: true }
    }
}

/// A cell that is not null, as a type that is not nested.
pub fn value(cell: &Cell, dtype: &DataType, spelling: Spelling) -> Result<AnyValue<'static>> {
    let text = cell.text.trim();
    let notation = if cell.kind == Kind::Literal { Notation::Point } else { spelling.notation };
    // The first pass does not look inside a table's nested columns, so "1,234" could be a fraction.
    ensure!(
        !(spelling.is_nested && dtype.is_numeric() && text.contains(',')),
        "{:?} has a comma; inside an array or an object, write a number as JSON does",
        format!("{text:.60}")
    );
    let (value, expected) = match dtype {
        DataType::String => return Ok(AnyValue::StringOwned((*cell.text).into())),
        DataType::Binary => (binary(cell), "a string of bytes in base64"),
        DataType::Boolean => (boolean(text), "true or false"),
        DataType::Date | DataType::Datetime(..) => {
            (time(text, dtype, spelling.order), "a time that it can hold")
        }
        DataType::Float32 | DataType::Float64 => {
            (float(text, dtype, notation), "a number in its range")
        }
        _ => (exact(cell, dtype, notation), "a number that it can hold exactly"),
    };
    value.with_context(|| {
        let is_word = cell.kind == Kind::Untyped && !text.contains(|c: char| c.is_ascii_digit());
        let remedy = if is_word { ", or give it to --null if it stands for no value" } else { "" };
        let shown = format!("{text:.60}");
        format!("the type is {dtype}, and {shown:?} is not {expected}; mend the value{remedy}")
    })
}

fn binary(cell: &Cell) -> Option<AnyValue<'static>> {
    // The JSON literals `1234` and `true` happen to be valid base64.
    if cell.kind == Kind::Literal {
        return None;
    }
    BASE64_STANDARD.decode(cell.text.trim()).ok().map(AnyValue::BinaryOwned)
}

fn boolean(text: &str) -> Option<AnyValue<'static>> {
    match &*text.to_ascii_lowercase() {
        "true" | "t" | "yes" | "y" | "1" => Some(true.into()),
        "false" | "f" | "no" | "n" | "0" => Some(false.into()),
        _ => None,
    }
}

fn time(text: &str, dtype: &DataType, order: Option<DateOrder>) -> Option<AnyValue<'static>> {
    // With no order, a date that is the same either way needs none.
    let either = || {
        let day_first = Moment::ordered(text, DateOrder::Dmy);
        day_first.filter(|_| day_first == Moment::ordered(text, DateOrder::Mdy))
    };
    let ordered = || order.map_or_else(either, |order| Moment::ordered(text, order));
    let moment = Moment::plain(text).or_else(ordered).filter(Moment::fits_micros)?;
    if let DataType::Datetime(unit, zone) = dtype {
        let micros = moment.instant().timestamp_micros();
        return Some(AnyValue::DatetimeOwned(micros, *unit, zone.clone().map(Arc::new)));
    }
    let days = (moment.date - NaiveDate::default()).num_days().try_into().ok()?;
    moment.time.is_none_or(|time| time == NaiveTime::MIN).then_some(AnyValue::Date(days))
}

fn float(text: &str, dtype: &DataType, notation: Notation) -> Option<AnyValue<'static>> {
    let special = is_special(text);
    let plain = if special { text.to_owned() } else { Number::read(text, notation)?.plain() };
    match dtype {
        DataType::Float32 => {
            plain.parse().ok().filter(|n: &f32| special || n.is_finite()).map(Into::into)
        }
        _ => plain.parse().ok().filter(|n: &f64| special || n.is_finite()).map(Into::into),
    }
}

fn exact(cell: &Cell, dtype: &DataType, notation: Notation) -> Option<AnyValue<'static>> {
    let number = Number::read(cell.text.trim(), notation)?;
    if let DataType::Decimal(precision, scale) = *dtype {
        let value =
            number.scaled(scale).filter(|value| value.abs() < 10_i128.pow(precision as u32))?;
        return Some(AnyValue::Decimal(value, precision, scale));
    }
    // A spreadsheet saves a long id as 1.23457E+11, having lost its last digits.
    let value =
        number.scaled(0).filter(|_| number.exponent.is_none() || cell.kind == Kind::Literal)?;
    match dtype {
        DataType::Int8 => value.try_into().ok().map(AnyValue::Int8),
        DataType::Int16 => value.try_into().ok().map(AnyValue::Int16),
        DataType::Int32 => value.try_into().ok().map(AnyValue::Int32),
        DataType::Int64 => value.try_into().ok().map(AnyValue::Int64),
        _ => None,
    }
}
