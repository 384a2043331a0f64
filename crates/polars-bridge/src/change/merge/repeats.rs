//! Source rows that match the same rows of the table.
//!
//! Where a row of the table may match many of the source, joining them all would make a pair for
//! each. One row of each kind is joined instead, and answers for the rest.

use polars::prelude::*;
use roaring::RoaringBitmap;

use super::join::ROW;
use crate::error::Result;

/// The rows that were left out of a join, each with the row that answers for it.
#[derive(Default)]
pub(super) struct Repeats(Vec<(IdxSize, IdxSize)>);

impl Repeats {
    /// The first of each set of `rows` that differ only in [`ROW`], and the others.
    pub fn split_off(rows: DataFrame) -> Result<(DataFrame, Self)> {
        let numbers: Vec<_> = rows.column(ROW)?.idx()?.into_no_null_iter().collect();
        let deciding = rows.columns().iter().filter(|values| values.name() != ROW).cloned();
        let grouped = rows.group_by_with_series(deciding.collect(), true, false)?;
        let (mut firsts, mut repeats) = (Vec::new(), Vec::new());
        for group in grouped.get_groups().iter() {
            let first = *firsts.push_mut(group.first());
            let repeat = |row: IdxSize| (numbers[row as usize], numbers[first as usize]);
            match group {
                GroupsIndicator::Idx((_, all)) => {
                    repeats.extend(all.iter().copied().filter(|row| *row != first).map(repeat))
                }
                GroupsIndicator::Slice([_, length]) => {
                    repeats.extend((first + 1..first + length).map(repeat))
                }
            }
        }
        if repeats.is_empty() {
            return Ok((rows, Self::default()));
        }
        Ok((rows.take(&IdxCa::from_vec(PlSmallStr::EMPTY, firsts))?, Self(repeats)))
    }

    /// Adds to the source rows that have `matched` those for which they answered.
    pub fn add_to(&self, matched: &mut RoaringBitmap) {
        for (row, first) in &self.0 {
            if matched.contains(*first) {
                matched.insert(*row);
            }
        }
    }
}
