//! The second pass: each value as its column's type, exactly or not at all.

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use chrono::{NaiveDate, NaiveTime};
use uc_facade::delta_ops::same_name;
use uc_facade::polars::prelude::*;

use super::number::{Notation, Number, is_special};
use super::{Cell, Kind, Pass, Place, json};
use crate::parse::time::{DateOrder, Moment};

/// The size in memory at which rows are passed on.
const BATCH_BYTES: usize = 32 << 20;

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
}

/// Numbers names in the order in which they are first seen, in any letter case.
#[derive(Default)]
pub struct Names(PlIndexSet<String>);

impl Names {
    pub fn position(&mut self, name: &str) -> usize {
        self.0.get_index_of(name).unwrap_or_else(|| self.0.insert_full(name.to_lowercase()).0)
    }
}

/// Gathers rows, and passes them on as frames.
pub struct Batch<'a> {
    columns: Vec<(Column, Vec<AnyValue<'static>>)>,
    names: Names,
    rows: usize,
    bytes: usize,
    consume: &'a mut dyn FnMut(DataFrame) -> Result<()>,
}

impl<'a> Batch<'a> {
    pub fn new(columns: Vec<Column>, consume: &'a mut dyn FnMut(DataFrame) -> Result<()>) -> Self {
        let names = Names(columns.iter().map(|column| column.field.name.to_lowercase()).collect());
        let columns = columns.into_iter().map(|column| (column, Vec::new())).collect();
        Self { columns, names, rows: 0, bytes: 0, consume }
    }

    pub fn flush(&mut self) -> Result<()> {
        let column = |(column, values): &mut (Column, Vec<AnyValue>)| {
            let series = series(values, &column.field.dtype)?.with_name(column.field.name.clone());
            values.clear();
            Ok(series.into_column())
        };
        let columns = self.columns.iter_mut().map(column).collect::<Result<_>>()?;
        self.bytes = 0;
        (self.consume)(DataFrame::new(std::mem::take(&mut self.rows), columns)?)
    }
}

impl Pass for Batch<'_> {
    fn column(&mut self, name: &str) -> Result<usize> {
        let position = self.names.position(name);
        ensure!(position < self.columns.len(), "the input changed while it was read; try again");
        Ok(position)
    }

    fn cell(&mut self, column: usize, cell: &Cell, place: Place) -> Result<()> {
        let (Column { field, spelling }, values) = &mut self.columns[column];
        let value = value(cell, &field.dtype, *spelling);
        values.push(value.map_err(|error| anyhow!("{place}, column {:?}: {error}", field.name))?);
        self.bytes += cell.text.len();
        Ok(())
    }

    fn end_row(&mut self) -> Result<()> {
        self.rows += 1;
        self.bytes += self.columns.len() * size_of::<AnyValue>();
        self.columns.iter_mut().for_each(|(_, values)| values.resize(self.rows, AnyValue::Null));
        if self.bytes < BATCH_BYTES { Ok(()) } else { self.flush() }
    }
}

fn series(values: &[AnyValue], dtype: &DataType) -> Result<Series> {
    Ok(Series::from_any_values_and_dtype(PlSmallStr::EMPTY, values, dtype, true)?.rechunk())
}

fn value(cell: &Cell, dtype: &DataType, spelling: Spelling) -> Result<AnyValue<'static>> {
    let text = cell.text.trim();
    let notation = if cell.kind == Kind::Literal { Notation::Point } else { spelling.notation };
    let (value, expected) = match dtype {
        _ if cell.kind == Kind::Null => return Ok(AnyValue::Null),
        DataType::String => return Ok(AnyValue::StringOwned((*cell.text).into())),
        DataType::Binary => {
            (BASE64_STANDARD.decode(text).ok().map(AnyValue::BinaryOwned), "bytes in base64")
        }
        _ if text.is_empty() => return Ok(AnyValue::Null),
        DataType::List(item) => return list(text, item, spelling.order),
        DataType::Struct(fields) => return structure(text, fields, spelling.order),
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

/// A JSON array, or an object for a map, which Polars holds as a list of keys and values.
fn list(text: &str, item: &DataType, order: Option<DateOrder>) -> Result<AnyValue<'static>> {
    let spelling = Spelling { notation: Notation::Point, order };
    let items: Result<Vec<_>> = match item {
        DataType::Struct(entry) if text.starts_with('{') && is_map_entry(entry) => {
            let entry = |(key, cell): (String, Cell)| {
                let key = value(&Cell::untyped(Some(&key)), &entry[0].dtype, spelling)?;
                let values = vec![key, value(&cell, &entry[1].dtype, spelling)?];
                Ok(AnyValue::StructOwned(Box::new((values, entry.clone()))))
            };
            json::members(text)?.into_iter().map(entry).collect()
        }
        _ => json::items(text)?.iter().map(|cell| value(cell, item, spelling)).collect(),
    };
    Ok(AnyValue::List(series(&items?, item)?))
}

fn is_map_entry(fields: &[Field]) -> bool {
    matches!(fields, [key, value] if key.name == "key" && value.name == "value")
}

fn structure(text: &str, fields: &[Field], order: Option<DateOrder>) -> Result<AnyValue<'static>> {
    let spelling = Spelling { notation: Notation::Point, order };
    let mut values = vec![None; fields.len()];
    for (name, cell) in json::members(text)? {
        let Some(position) = fields.iter().position(|field| same_name(&field.name, &name)) else {
            bail!("the struct has no field {name:?}; add it with `ucp alter --add-column`");
        };
        let earlier = values[position].replace(value(&cell, &fields[position].dtype, spelling)?);
        ensure!(earlier.is_none(), "two keys are called {name:?}; rename one");
    }
    let values = values.into_iter().map(Option::unwrap_or_default).collect();
    Ok(AnyValue::StructOwned(Box::new((values, fields.to_vec()))))
}
