//! The first pass: settling each column's type and spelling.

use anyhow::{Result, bail};
use itertools::Itertools;
use uc_facade::polars::prelude::*;

use super::convert::{Column, Spelling};
use super::evidence::{Evidence, ORDERS};
use super::names::Names;
use super::number::Notation;
use super::width::{MOST_NEW_COLUMNS, Occupancy, Shape};
use super::{Cell, InputFile, Kind, Options, Pass, Place};
use crate::output::counted;

pub struct Survey<'a> {
    options: &'a Options,
    target: &'a Schema,
    target_names: Names,
    names: Names,
    columns: Vec<(String, Option<DataType>, Evidence)>,
    /// How many columns and nested fields the target lacks.
    new_columns: usize,
    occupancy: Occupancy,
    /// Whether decimal commas are likely, as they are where a spreadsheet saves with semicolons.
    expects_commas: bool,
}

impl<'a> Survey<'a> {
    pub fn new(options: &'a Options, target: &'a Schema) -> Self {
        Self {
            options,
            target,
            target_names: target.iter_names().map(PlSmallStr::as_str).collect(),
            names: Names::default(),
            columns: Vec::new(),
            new_columns: 0,
            occupancy: Occupancy::default(),
            expects_commas: options.decimal_comma,
        }
    }

    /// How to read each column.
    pub fn settle(self) -> Result<Vec<Column>> {
        self.shapes().try_for_each(|shape| shape.refuse_if_sparse())?;
        let evidence = || self.columns.iter().map(|(.., evidence)| evidence);
        let numbers = evidence().filter(|column| column.may_be_numbers(self.expects_commas));
        let notations = numbers.filter_map(|column| column.numbers.only()).unique();
        let notations = notations.map(|index| Notation::BOTH[index]).collect_vec();
        let shown_order =
            evidence().filter_map(|column| column.dates.only()).all_equal_value().ok();
        let settle = |(name, given, evidence): &(String, Option<DataType>, Evidence)| {
            let notation = self.notation(evidence, &notations);
            let order = evidence.dates.likelier().or(shown_order).map(|index| ORDERS[index]);
            let spelling = Spelling {
                notation: notation.unwrap_or(Notation::Point),
                order: self.options.date_order.or(order),
                is_nested: false,
            };
            let inferred = || evidence.dtype(name, spelling.notation, self.expects_commas);
            let dtype = given.clone().unwrap_or_else(inferred);
            match (&evidence.numbers.differ, &evidence.dates.differ) {
                (Some(value), _) if dtype.is_numeric() && notation.is_none() => bail!(
                    "{value} in the column {name:?} could be a fraction or a whole number; give --decimal-comma or --decimal-point"
                ),
                (_, Some(value)) if dtype.is_temporal() && spelling.order.is_none() => bail!(
                    "{value} in the column {name:?} could start with the day or the month; give --date-order dmy or --date-order mdy"
                ),
                _ => Ok(Column { field: Field::new(name.into(), dtype), spelling }),
            }
        };
        self.columns.iter().map(settle).collect()
    }

    /// The shape of the rows, and of each new struct in them.
    fn shapes(&self) -> impl Iterator<Item = Shape> {
        let new = self.columns.iter().filter(|(_, given, _)| given.is_none());
        let rows =
            Shape { path: None, distinct_keys: new.clone().count(), occupancy: self.occupancy };
        std::iter::once(rows).chain(new.flat_map(|(name, _, evidence)| evidence.shapes(name)))
    }

    fn check_column_count(&self, place: Place) -> Result<()> {
        if self.new_columns > MOST_NEW_COLUMNS
            && let Some(widest) = self.shapes().max_by_key(|shape| shape.distinct_keys)
        {
            return Err(widest.too_many_columns(place));
        }
        Ok(())
    }

    /// The flag decides, else the column's own values, else what the other columns have `shown`.
    fn notation(&self, column: &Evidence, shown: &[Notation]) -> Option<Notation> {
        let own = column.numbers.likelier().map(|index| Notation::BOTH[index]);
        let may_be_comma = self.expects_commas || column.has_comma;
        self.options.notation().or(own).or(match shown {
            [Notation::Point] => Some(Notation::Point),
            [Notation::Comma] if may_be_comma => Some(Notation::Comma),
            [] if !may_be_comma => Some(Notation::Point),
            _ => None,
        })
    }
}

impl Pass for Survey<'_> {
    fn column(&mut self, name: &str, place: Place) -> Result<usize> {
        let position = self.names.position(name);
        if position == self.columns.len() {
            let field =
                self.target_names.find(name).and_then(|index| self.target.get_at_index(index));
            let name = field.map_or(name, |(column, _)| column).to_owned();
            self.columns.push((
                name,
                field.map(|(_, dtype)| dtype.clone()),
                Evidence::new(self.options),
            ));
            self.new_columns += usize::from(field.is_none());
            self.check_column_count(place)?;
        }
        Ok(position)
    }

    fn cell(&mut self, column: usize, cell: &Cell, place: Place) -> Result<()> {
        self.occupancy.members += 1;
        let (_, given, evidence) = &mut self.columns[column];
        let text = cell.text.trim();
        match given {
            None => evidence.see(cell, place, 0, &mut self.new_columns)?,
            Some(_) if text.is_empty() || cell.kind == Kind::Literal => {}
            Some(dtype) if dtype.is_numeric() => evidence.see_number(text, place),
            Some(dtype) if dtype.is_temporal() => evidence.see_date(text, place),
            Some(_) => {}
        }
        self.check_column_count(place)
    }

    fn end_row(&mut self) -> Result<()> {
        self.occupancy.objects += 1;
        Ok(())
    }

    fn end_csv(&mut self, file: &InputFile, delimiter: u8, empty_rows: u64) {
        self.expects_commas |= delimiter == b';';
        if empty_rows > 0 {
            let rows = counted(empty_rows, "row");
            tracing::warn!(
                "{file}: passed over {rows} of empty cells; --keep-empty-rows reads them as nulls"
            );
        }
    }
}
