//! Small row groups joined, and large runs of rows cut, to the size of a new row group.

use std::ops::Range;

use itertools::Itertools;
use polars::prelude::*;

use super::FileOptions;
use super::file::Partition;
use super::layout::LayoutColumn;
use super::source::{Size, SourceGroup};
use super::writer::ROW_GROUP_BYTES;
use crate::error::Result;
use crate::read::Fetched;

/// Small row groups are joined up to about this size on disk.
const JOINED_BYTES: u64 = 16 << 20;

/// Row groups of one partition that are rewritten together.
pub(super) struct Batch {
    pub groups: Vec<SourceGroup>,
    pub rows: usize,
    pub size: Size,
}

/// `groups` in their order, with small neighbours joined.
#[allow(clippy::result_large_err, reason = "`coalesce` calls two items that stay apart an error")]
pub(super) fn batches(
    groups: impl Iterator<Item = Result<SourceGroup>>,
    options: FileOptions,
) -> impl Iterator<Item = Result<Batch>> {
    groups.map_ok(Batch::of).coalesce(move |batch, next| match (batch, next) {
        (Ok(batch), Ok(next)) if batch.has_room_for(&next, &options) => Ok(Ok(batch.join(next))),
        apart => Err(apart),
    })
}

/// The new row groups for `rows` of this `size`.
pub(super) fn cuts(rows: usize, size: Size, options: &FileOptions) -> Vec<Range<usize>> {
    // A file is closed between row groups, so several must fit in one.
    let by_size = size.stored.div_ceil(options.bytes_per_file.div_ceil(5)) as usize;
    let by_rows = (rows + options.row_group_rows / 2) / options.row_group_rows;
    let by_memory = (size.decoded as usize + ROW_GROUP_BYTES * 3 / 4) / ROW_GROUP_BYTES;
    let count = by_size.max(by_rows).max(by_memory).clamp(1, rows);
    (0..=count).map(|cut| cut * rows / count).tuple_windows().map(|(from, to)| from..to).collect()
}

impl Batch {
    fn of(group: SourceGroup) -> Self {
        Self { rows: group.chosen.set_bits(), size: group.size, groups: vec![group] }
    }

    fn has_room_for(&self, next: &Self, options: &FileOptions) -> bool {
        self.partition() == next.partition()
            && self.rows + next.rows / 2 <= options.row_group_rows
            && self.size.stored + next.size.stored <= JOINED_BYTES
            && self.size.decoded + next.size.decoded <= ROW_GROUP_BYTES as u64
    }

    fn join(mut self, next: Self) -> Self {
        self.groups.extend(next.groups);
        Self { rows: self.rows + next.rows, size: self.size + next.size, ..self }
    }

    pub fn partition(&self) -> &Partition {
        &self.groups[0].file.partition
    }

    /// The chosen rows of `column`, which is at `index` of the layout, given each group's bytes.
    pub fn read(
        &self,
        index: usize,
        column: &LayoutColumn,
        bytes: &[Arc<Fetched>],
    ) -> Result<Series> {
        let mut values = column.nulls(0);
        for (group, bytes) in self.groups.iter().zip(bytes) {
            values.append_owned(group.read(index, bytes, true)?)?;
        }
        Ok(values)
    }
}
