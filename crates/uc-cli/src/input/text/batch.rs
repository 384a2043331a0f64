//! The second pass: gathering rows into frames of a bounded size.

use anyhow::{Context, Result, anyhow, ensure};
use uc_facade::polars::prelude::*;

use super::builder::Builder;
use super::convert::Column;
use super::names::Names;
use super::{Cell, Pass, Place};

/// The decoded size at which rows are passed on.
const BATCH_BYTES: usize = 16 << 20;
/// A row cannot be split between batches, so its own decoded size needs a limit.
const MOST_ROW_BYTES: usize = 1 << 30;

/// Gathers rows, and passes them on as frames.
pub struct Batch<'a> {
    columns: Vec<(Column, Builder)>,
    names: Names,
    rows: usize,
    /// The decoded size of a row of nulls.
    slot_bytes: usize,
    /// What the current row's values add to that.
    row_bytes: usize,
    /// The decoded size of the rows that have ended.
    bytes: usize,
    consume: &'a mut dyn FnMut(DataFrame) -> Result<()>,
}

impl<'a> Batch<'a> {
    pub fn new(columns: Vec<Column>, consume: &'a mut dyn FnMut(DataFrame) -> Result<()>) -> Self {
        let names = columns.iter().map(|column| column.field.name.as_str()).collect();
        let with_builder = |column: Column| {
            let builder = Builder::new(&column.field.dtype);
            (column, builder)
        };
        let columns: Vec<_> = columns.into_iter().map(with_builder).collect();
        let slot_bytes = columns.iter().map(|(_, builder)| builder.slot_bytes()).sum();
        Self { columns, names, rows: 0, slot_bytes, row_bytes: 0, bytes: 0, consume }
    }

    pub fn flush(&mut self) -> Result<()> {
        let rows = std::mem::take(&mut self.rows);
        self.bytes = 0;
        let finish = |(column, builder): &mut (Column, Builder)| {
            Ok(builder.finish(rows)?.with_name(column.field.name.clone()).into_column())
        };
        let columns = self.columns.iter_mut().map(finish).collect::<Result<_>>()?;
        (self.consume)(DataFrame::new(rows, columns)?)
    }
}

impl Pass for Batch<'_> {
    fn column(&mut self, name: &str, _place: Place) -> Result<usize> {
        self.names.find(name).context("the input changed while it was read; try again")
    }

    fn cell(&mut self, column: usize, cell: &Cell, place: Place) -> Result<()> {
        let (Column { field, spelling }, builder) = &mut self.columns[column];
        self.row_bytes += builder
            .set(self.rows, cell, *spelling)
            .map_err(|error| anyhow!("{place}, column {:?}: {error}", field.name))?;
        ensure!(
            self.row_bytes <= MOST_ROW_BYTES,
            "{place}, column {:?}: the row would take over 1 GiB in memory; split it into several rows",
            field.name
        );
        Ok(())
    }

    fn end_row(&mut self) -> Result<()> {
        self.rows += 1;
        self.bytes += self.slot_bytes + std::mem::take(&mut self.row_bytes);
        if self.bytes < BATCH_BYTES { Ok(()) } else { self.flush() }
    }
}
