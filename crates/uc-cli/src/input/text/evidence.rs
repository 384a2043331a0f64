//! What all of a column's values say of its type, and of how they are written.

use anyhow::{Result, ensure};
use uc_facade::polars::prelude::*;

use super::names::Names;
use super::number::{Notation, Number, is_special};
use super::width::{MOST_NEW_COLUMNS, Occupancy, Shape};
use super::{Cell, Kind, Options, Place, json};
use crate::parse::time::{DateOrder, Moment};

pub const ORDERS: [DateOrder; 2] = [DateOrder::Dmy, DateOrder::Mdy];
const MOST_DIGITS: usize = 38;
const DEEPEST: usize = 64;

/// Two ways to read a column, and how far each got.
#[derive(Default)]
pub struct Rivals {
    seen: u64,
    /// How many values each had read when it first failed.
    failed_after: [Option<u64>; 2],
    /// The first value that they read differently, and its place.
    pub differ: Option<String>,
}

impl Rivals {
    fn see<T: PartialEq>(&mut self, readings: &[Option<T>; 2], text: &str, place: Place) {
        for (failed, reading) in self.failed_after.iter_mut().zip(readings) {
            *failed = failed.or(reading.is_none().then_some(self.seen));
        }
        if let (None, [Some(one), Some(other)]) = (&self.differ, readings)
            && one != other
        {
            self.differ = Some(format!("{place}: {text:?}"));
        }
        self.seen += 1;
    }

    fn is_possible(&self) -> bool {
        self.failed_after.contains(&None)
    }

    /// The one that read every value, if the other did not.
    pub fn only(&self) -> Option<usize> {
        self.likelier().filter(|_| self.is_possible())
    }

    /// The one that got further, so that an error shows the odd value out.
    pub fn likelier(&self) -> Option<usize> {
        let [one, other] = self.failed_after.map(|failed| failed.unwrap_or(u64::MAX));
        (one != other).then_some(usize::from(other > one))
    }
}

/// The digits that a column's numbers need.
#[derive(Default, Clone, Copy)]
struct Digits {
    whole: usize,
    places: usize,
    has_fraction: bool,
    has_exponent: bool,
    exceeds_bigint: bool,
    exceeds_double: bool,
}

impl Digits {
    fn see(&mut self, number: &Number) {
        self.whole = self.whole.max(number.whole.trim_start_matches('0').len());
        self.places = self.places.max(number.fraction.map_or(0, str::len));
        self.has_fraction |= number.fraction.is_some();
        self.has_exponent |= number.exponent.is_some();
        self.exceeds_bigint |=
            number.whole.len() > 18 && number.scaled(0).is_none_or(|n| i64::try_from(n).is_err());
        self.exceeds_double = self.exceeds_double || !number.fits_double();
    }

    /// The usual type that loses none of them.
    fn dtype(self, has_special: bool) -> DataType {
        let is_scientific = self.has_exponent || has_special;
        match self {
            Self { has_fraction: false, exceeds_bigint: false, .. } if !is_scientific => {
                DataType::Int64
            }
            Self { exceeds_double: false, .. } => DataType::Float64,
            _ if !is_scientific && self.whole + self.places <= MOST_DIGITS => {
                DataType::Decimal(MOST_DIGITS, self.places)
            }
            _ => DataType::String,
        }
    }
}

/// The kind of a value, and of a column in which all are alike.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Boolean,
    Number,
    Time,
    List,
    Struct,
    Text,
}

/// What has been seen of a column, a list's items or a struct's field.
#[derive(Default)]
pub struct Evidence {
    class: Option<Class>,
    /// The value that made text of a column which looks like something else.
    odd_one: Option<String>,
    /// The first value, if it is a word, until the second has been seen.
    first_word: Option<String>,
    pub numbers: Rivals,
    digits: [Digits; 2],
    has_digits: bool,
    has_special: bool,
    pub has_comma: bool,
    pub dates: Rivals,
    has_time: bool,
    has_zone: bool,
    /// A list's items, with no name, or a struct's fields.
    parts: Vec<(String, Evidence)>,
    part_names: Names,
    occupancy: Occupancy,
}

impl Evidence {
    /// The readings that a flag rules out have failed from the start.
    pub fn new(options: &Options) -> Self {
        let mut evidence = Self::default();
        evidence.numbers.failed_after =
            Notation::BOTH.map(|n| options.notation().filter(|o| *o != n).map(|_| 0));
        evidence.dates.failed_after =
            ORDERS.map(|n| options.date_order.filter(|o| *o != n).map(|_| 0));
        evidence
    }

    /// Adds each field that it meets for the first time to the count of `new_columns`.
    pub fn see(
        &mut self,
        cell: &Cell,
        place: Place,
        depth: usize,
        new_columns: &mut usize,
    ) -> Result<()> {
        let text = cell.text.trim();
        let is_blank = text.is_empty() && cell.kind != Kind::String;
        if is_blank {
            return Ok(());
        }
        let shown = || format!("{place}: {:?}", format!("{text:.60}"));
        if self.class == Some(Class::Text) {
            // A row of units, or a word for no value, can come before the numbers.
            let is_number =
                |_: &String| Notation::BOTH.iter().any(|&n| Number::read(text, n).is_some());
            self.odd_one = self.first_word.take().filter(is_number).or(self.odd_one.take());
            return Ok(());
        }
        let class = match cell.kind {
            Kind::Null | Kind::String => Class::Text,
            Kind::Nested => self.see_nested(text, place, depth, new_columns)?,
            _ if ["true", "false"].iter().any(|word| text.eq_ignore_ascii_case(word)) => {
                Class::Boolean
            }
            Kind::Literal => {
                Number::read(text, Notation::Point)
                    .iter()
                    .for_each(|n| self.digits.iter_mut().for_each(|d| d.see(n)));
                self.has_digits = true;
                Class::Number
            }
            Kind::Untyped => self.see_untyped(text, place),
        };
        if (self.class, class, cell.kind) == (None, Class::Text, Kind::Untyped) && !is_code(text) {
            self.first_word = Some(shown());
        }
        if *self.class.get_or_insert(class) != class {
            self.class = Some(Class::Text);
            self.odd_one = Some(shown());
        }
        Ok(())
    }

    fn see_untyped(&mut self, text: &str, place: Place) -> Class {
        if self.class != Some(Class::Time) && !is_code(text) {
            self.see_number(text, place);
            if self.numbers.is_possible() {
                return Class::Number;
            }
        }
        self.see_date(text, place);
        if self.dates.is_possible() { Class::Time } else { Class::Text }
    }

    pub fn see_number(&mut self, text: &str, place: Place) {
        if is_special(text) {
            self.has_special = true;
            return;
        }
        let readings = Notation::BOTH.map(|notation| Number::read(text, notation));
        self.numbers.see(&readings, text, place);
        for (digits, reading) in self.digits.iter_mut().zip(&readings) {
            reading.iter().for_each(|number| digits.see(number));
        }
        self.has_digits = true;
        self.has_comma |= text.contains(',');
    }

    pub fn see_date(&mut self, text: &str, place: Place) {
        let plain = Moment::plain(text);
        let readings = ORDERS.map(|order| {
            plain.or_else(|| Moment::ordered(text, order)).filter(Moment::fits_micros)
        });
        self.dates.see(&readings, text, place);
        for moment in readings.iter().flatten() {
            self.has_time |= moment.time.is_some();
            self.has_zone |= moment.offset.is_some();
        }
    }

    fn see_nested(
        &mut self,
        text: &str,
        place: Place,
        depth: usize,
        new_columns: &mut usize,
    ) -> Result<Class> {
        ensure!(depth < DEEPEST, "{place}: a value nests more than {DEEPEST} deep; flatten it");
        let at = |error| anyhow::anyhow!("{place}: {error}");
        let (class, parts) = if text.starts_with('[') {
            (
                Class::List,
                json::items(text)
                    .map_err(at)?
                    .into_iter()
                    .map(|item| (String::new(), item))
                    .collect(),
            )
        } else {
            (Class::Struct, json::members(text).map_err(at)?)
        };
        if class == Class::Struct {
            self.occupancy.objects += 1;
            self.occupancy.members += parts.len() as u64;
        }
        for (name, cell) in parts {
            if *new_columns > MOST_NEW_COLUMNS {
                // The input will be refused, so the rest of a long line is not worth its memory.
                break;
            }
            let position = self.part_names.position(&name);
            if position == self.parts.len() {
                self.parts.push((name, Self::default()));
                *new_columns += usize::from(class == Class::Struct);
            }
            self.parts[position].1.see(&cell, place, depth + 1, new_columns)?;
        }
        Ok(class)
    }

    /// The shape of each struct that the column at `path` is or contains.
    pub fn shapes(&self, path: &str) -> Vec<Shape> {
        let mut shapes = Vec::new();
        match self.class {
            Some(Class::Struct) => shapes.push(Shape {
                path: Some(path.to_owned()),
                distinct_keys: self.parts.len(),
                occupancy: self.occupancy,
            }),
            Some(Class::List) => {}
            _ => return shapes,
        }
        for (field, part) in &self.parts {
            shapes.extend(part.shapes(format!("{path}.{field}").trim_end_matches('.')));
        }
        shapes
    }

    /// Dots alone make thousands only where commas make fractions: 192.168.100.200 is an address.
    pub fn may_be_numbers(&self, expects_commas: bool) -> bool {
        let has_only_dots = self.numbers.only() == Some(1) && !self.has_comma;
        self.class.is_none_or(|class| class == Class::Number && (expects_commas || !has_only_dots))
    }

    /// The type of a new column.
    pub fn dtype(&self, name: &str, notation: Notation, expects_commas: bool) -> DataType {
        if let Some(value) = &self.odd_one {
            tracing::warn!(
                "{value} is unlike the values next to it, so the column {name:?} is text"
            );
        }
        let part = |(field, part): &(String, Self)| {
            Field::new(
                field.into(),
                part.dtype(format!("{name}.{field}").trim_end_matches('.'), Notation::Point, false),
            )
        };
        match self.class {
            Some(Class::Boolean) => DataType::Boolean,
            Some(Class::Number) if self.has_digits && self.may_be_numbers(expects_commas) => {
                self.digits[notation as usize].dtype(self.has_special)
            }
            Some(Class::Time) if self.has_time => {
                DataType::Datetime(TimeUnit::Microseconds, self.has_zone.then_some(TimeZone::UTC))
            }
            Some(Class::Time) => DataType::Date,
            Some(Class::List) => DataType::List(
                self.parts.first().map_or(DataType::String, |items| part(items).dtype).into(),
            ),
            Some(Class::Struct) if !self.parts.is_empty() => {
                DataType::Struct(self.parts.iter().map(part).collect())
            }
            _ => DataType::String,
        }
    }
}

/// Whether the text is a postcode or a telephone number, which a number would change.
fn is_code(text: &str) -> bool {
    let has_leading_zero =
        matches!(text.trim_start_matches('-').as_bytes(), [b'0', b'0'..=b'9', ..]);
    has_leading_zero
        || ((text.starts_with('+') || text.contains(' ')) && !text.contains(['.', ',']))
}
