//! The first pass: settling each column's type and spelling.

use anyhow::{Result, bail};
use itertools::Itertools;
use uc_facade::delta_ops::same_name;
use uc_facade::polars::prelude::*;

use super::convert::{Column, Names, Spelling};
use super::evidence::{Evidence, ORDERS};
use super::number::Notation;
use super::{Cell, InputFile, Kind, Options, Pass, Place};
use crate::output::counted;

pub struct Survey<'a> {
    options: &'a Options,
    target: &'a Schema,
    names: Names,
    columns: Vec<(String, Option<DataType>, Evidence)>,
    /// Whether decimal commas are likely, as they are where a spreadsheet saves with semicolons.
    expects_commas: bool,
}

impl<'a> Survey<'a> {
    pub fn new(options: &'a Options, target: &'a Schema) -> Self {
        Self {
            options,
            target,
            names: Names::default(),
            columns: Vec::new(),
            expects_commas: options.decimal_comma,
        }
    }

    /// How to read each column.
    pub fn settle(self) -> Result<Vec<Column>> {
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
    fn column(&mut self, name: &str) -> Result<usize> {
        let position = self.names.position(name);
        if position == self.columns.len() {
            let field = self.target.iter().find(|(column, _)| same_name(column, name));
            let name = field.map_or(name, |(column, _)| column).to_owned();
            self.columns.push((
                name,
                field.map(|(_, dtype)| dtype.clone()),
                Evidence::new(self.options),
            ));
        }
        Ok(position)
    }

    fn cell(&mut self, column: usize, cell: &Cell, place: Place) -> Result<()> {
        let (_, given, evidence) = &mut self.columns[column];
        let text = cell.text.trim();
        match given {
            None => evidence.see(cell, place, 0)?,
            Some(_) if text.is_empty() || cell.kind == Kind::Literal => {}
            Some(dtype) if dtype.is_numeric() => evidence.see_number(text, place),
            Some(dtype) if dtype.is_temporal() => evidence.see_date(text, place),
            Some(_) => {}
        }
        Ok(())
    }

    fn end_row(&mut self) -> Result<()> {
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
