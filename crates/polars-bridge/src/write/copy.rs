//! Copying rows from existing files to new ones, a column at a time.

use delta_ops::{Definition, FileRows, Storage, ahead, blocking};
use futures::future::try_join_all;
use itertools::Itertools;
use polars::prelude::*;

use super::batch::{Batch, batches, cuts};
use super::file::Partition;
use super::layout::FileLayout;
use super::source::{SourceGroup, chosen_groups, groups_at_once};
use super::{DataWriter, FileOptions};
use crate::error::Result;
use crate::parquet::Chunk;

/// Writes the rows of `files` through `writer`, in order within each partition, and returns how
/// many there were. `progress` is told the count so far.
pub(crate) fn copy_rows(
    storage: &Storage,
    table: &Arc<Definition>,
    files: Vec<FileRows>,
    writer: &mut DataWriter,
    progress: impl Fn(u64),
) -> Result<u64> {
    let mut keyed: Vec<_> = files
        .into_iter()
        .map(|rows| table.partition_of(&rows.file).map(|key| (key, rows)))
        .try_collect()?;
    keyed.sort_by(|(a, _), (b, _)| a.cmp(b));
    let (layout, options) = (writer.layout().clone(), *writer.options());
    let groups = chosen_groups(
        storage,
        table,
        layout.fields(),
        keyed.into_iter().map(|(_, rows)| rows).collect(),
        |size| size.widest,
    );
    let tasks = batches(groups, options).map_ok(|batch| {
        (batch.size.stored + batch.size.widest, encode(batch, layout.clone(), options))
    });
    let mut copied = 0;
    for encoded in ahead(tasks, groups_at_once(storage)) {
        let (partition, groups) = encoded?;
        for (rows, chunks) in groups {
            writer.append(&partition, rows, chunks)?;
            copied += rows as u64;
        }
        progress(copied);
    }
    Ok(copied)
}

/// The new row groups, with the rows of each.
async fn encode(
    batch: Batch,
    layout: Arc<FileLayout>,
    options: FileOptions,
) -> Result<(Partition, Vec<(usize, Vec<Chunk>)>)> {
    let fetched = try_join_all(batch.groups.iter().map(SourceGroup::fetch)).await?;
    let cuts = cuts(batch.rows, batch.size, &options);
    blocking(move || {
        let columns = layout.map_columns(batch.rows, |index, column| {
            let values = batch.read(index, column, &fetched)?;
            let own = cuts.iter().map(|cut| values.slice(cut.start as i64, cut.len()));
            own.map(|values| layout.encode_column(column, &values)).collect::<Result<Vec<_>>>()
        })?;
        let mut groups: Vec<_> = cuts.iter().map(|cut| (cut.len(), Vec::new())).collect();
        for column in columns {
            groups.iter_mut().zip(column).for_each(|((_, chunks), own)| chunks.extend(own));
        }
        Ok((batch.partition().clone(), groups))
    })
    .await
}
