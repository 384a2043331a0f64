//! Copying the rows of existing files to new ones in another order, a column at a time.
//!
//! Gathering from a whole column would miss the cache on every row. So each part of the input is
//! put in order as soon as it is decoded, and each new row group is merged from slices of those.

use std::ops::Range;

use delta_ops::{Definition, FileRows, Storage, block_on, ensure_not_cancelled};
use futures::{StreamExt, TryFutureExt, TryStreamExt, stream};
use itertools::Itertools;
use polars::prelude::*;
use polars_core::runtime::RAYON;
use rayon::prelude::*;

use super::DataWriter;
use super::batch::{Batch, batches, cuts};
use super::source::{Size, chosen_groups};
use crate::error::Result;
use crate::read::Fetched;

/// Writes the rows of `files`, all of one partition, so that row `order[n]` of them comes nth.
/// One column of them all, and the whole of the encoded result, are in memory at once.
pub(crate) fn copy_in_order(
    storage: &Storage,
    table: &Arc<Definition>,
    files: Vec<FileRows>,
    order: Vec<IdxSize>,
    writer: &mut DataWriter,
) -> Result<()> {
    let (layout, options) = (writer.layout().clone(), *writer.options());
    let groups = chosen_groups(storage, table, layout.fields(), files, |size| size.widest);
    let parts: Vec<Batch> = batches(groups, options).try_collect()?;
    let Some(partition) = parts.first().map(Batch::partition) else { return Ok(()) };
    let rows: usize = parts.iter().map(|part| part.rows).sum();
    if rows != order.len() {
        let cause = format!("its columns have {} rows, and its footer counts {rows}", order.len());
        return Err(delta_ops::Error::damaged("a data file", cause).into());
    }
    let size = parts.iter().fold(Size::default(), |size, part| size + part.size);
    let (picks, merges) = plan(&parts, &order, &cuts(rows, size, &options));
    drop(order);

    let fetch = |columns: Range<usize>| -> Result<Vec<Vec<Arc<Fetched>>>> {
        let groups = parts.iter().flat_map(|part| &part.groups);
        let fetches =
            stream::iter(groups).map(|group| group.fetch_some(columns.clone()).map_ok(Arc::new));
        let mut all = block_on(fetches.buffered(32).try_collect::<Vec<_>>())?.into_iter();
        Ok(parts.iter().map(|part| all.by_ref().take(part.groups.len()).collect()).collect())
    };
    // Over a network, a request for each chunk would cost more than holding the files does.
    let mut fetched = if storage.is_local() { Vec::new() } else { fetch(0..layout.columns.len())? };
    let mut encoded = vec![Vec::new(); merges.len()];
    for (index, column) in layout.columns.iter().enumerate() {
        ensure_not_cancelled()?;
        if storage.is_local() {
            fetched = fetch(index..index + 1)?;
        }
        RAYON.install(|| {
            let in_order =
                (&parts, &fetched, &picks).into_par_iter().map(|(part, bytes, picks)| {
                    Ok(part.read(index, column, bytes)?.rechunk().take(picks)?)
                });
            let in_order = in_order.collect::<Result<Vec<_>>>()?;
            (&mut encoded, &merges).into_par_iter().try_for_each(|(chunks, merge)| {
                let values = merge.apply(column.nulls(0), &in_order)?;
                layout.encode_column(column, &values).map(|own| chunks.extend(own))
            })
        })?;
    }
    (merges.iter().zip(encoded))
        .try_for_each(|(merge, chunks)| writer.append(partition, merge.order.len(), chunks))
}

/// How one new row group is made from the parts, once each of those is in order.
struct Merge {
    /// Its rows in each part.
    spans: Vec<Range<usize>>,
    /// The order of those rows, when the spans are laid end to end.
    order: IdxCa,
}

impl Merge {
    fn apply(&self, mut values: Series, parts: &[Series]) -> Result<Series> {
        for (part, span) in parts.iter().zip(&self.spans).filter(|(_, span)| !span.is_empty()) {
            values.append_owned(part.slice(span.start as i64, span.len()))?;
        }
        Ok(values.rechunk().take(&self.order)?)
    }
}

/// The order of each part's own rows, and the merge for each of `cuts`.
fn plan(parts: &[Batch], order: &[IdxSize], cuts: &[Range<usize>]) -> (Vec<IdxCa>, Vec<Merge>) {
    let starts = starts_of(parts.iter().map(|part| part.rows));
    let part_of = |row: &IdxSize| (starts.partition_point(|start| start <= row) - 1) as u32;
    let sources: Vec<_> = RAYON.install(|| order.par_iter().map(part_of).collect());

    let mut picks: Vec<_> = parts.iter().map(|part| Vec::with_capacity(part.rows)).collect();
    let merge = |cut: &Range<usize>| {
        let sources = sources[cut.clone()].iter().map(|part| *part as usize);
        let mut spans: Vec<_> = picks.iter().map(|picks| picks.len()..picks.len()).collect();
        for (part, row) in sources.clone().zip(&order[cut.clone()]) {
            picks[part].push(row - starts[part]);
            spans[part].end += 1;
        }
        let mut next = starts_of(spans.iter().map(Range::len));
        let order = sources.map(|part| {
            next[part] += 1;
            next[part] - 1
        });
        Merge { order: IdxCa::from_vec(PlSmallStr::EMPTY, order.collect()), spans }
    };
    let merges = cuts.iter().map(merge).collect();
    (picks.into_iter().map(|picks| IdxCa::from_vec(PlSmallStr::EMPTY, picks)).collect(), merges)
}

fn starts_of(lengths: impl Iterator<Item = usize>) -> Vec<IdxSize> {
    lengths.scan(0, |end, length| Some(std::mem::replace(end, *end + length as IdxSize))).collect()
}
