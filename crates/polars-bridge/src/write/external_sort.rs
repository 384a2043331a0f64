//! Copying the rows of existing files to new ones in the order of a key, through a temporary file.
//!
//! The keys are cut into ranges of about a row group each. Each old row group is dealt out into one
//! block for each range. Then each range's blocks are read back, sorted and encoded.

use std::fs::File;
use std::io::{BufWriter, Read, Seek, SeekFrom, Write};
use std::sync::{Mutex, PoisonError};

use delta_ops::{Definition, FileRows, Storage, ahead, blocking};
use futures::future::try_join_all;
use itertools::Itertools;
use polars::prelude::*;
use polars_core::runtime::RAYON;

use super::batch::{Batch, batches, cuts};
use super::layout::FileLayout;
use super::packed::{Block, Unpacker, pack, pack_numbers};
use super::source::{Size, SourceGroup, chosen_groups, groups_at_once};
use super::writer::ROW_GROUP_BYTES;
use super::{DataWriter, FileOptions};
use crate::error::{Error, Result};
use crate::parquet::Chunk;
use crate::types::polars_type;

/// With more ranges, an old row group's blocks would be too small to be worth a read each.
const MOST_RANGES: usize = 512;
/// The most that is sorted at once, packed and in rows. A larger range is sorted in pieces, which
/// costs little: its keys are nearly equal, or it is one of very many.
const PIECE_BYTES: usize = 256 << 20;
const PIECE_ROWS: usize = 4 << 20;

/// The order of the rows.
pub(crate) struct SortKey {
    /// The top-level columns that it depends on.
    pub columns: Vec<PlSmallStr>,
    /// The key of each row, given those columns.
    pub compute: Box<dyn Fn(&DataFrame) -> Result<Vec<u32>> + Send + Sync>,
    /// The keys of a fair sample of the rows.
    pub sample: Vec<u32>,
}

/// Where a block is in the temporary file.
#[derive(Clone, Copy)]
struct StoredBlock {
    offset: u64,
    length: usize,
    rows: usize,
}

/// Writes the `rows` of `files`, which are of one partition and have this `size`, in order of `key`.
pub(crate) fn copy_sorted(
    storage: &Storage,
    table: &Arc<Definition>,
    files: Vec<FileRows>,
    (rows, size): (u64, Size),
    mut key: SortKey,
    writer: &mut DataWriter,
) -> Result<()> {
    let (layout, options) = (writer.layout().clone(), *writer.options());
    let by_rows = rows.div_ceil(options.row_group_rows as u64);
    let count = by_rows.max(size.decoded.div_ceil(ROW_GROUP_BYTES as u64)) as usize;
    let count = count.clamp(1, MOST_RANGES);
    key.sample.sort_unstable();
    let starts = (1..count).map(|range| key.sample[range * key.sample.len() / count]).dedup();
    let dealer = Arc::new(Dealer { starts: starts.collect(), key, layout: layout.clone() });

    let mut ranges = vec![Vec::new(); dealer.starts.len() + 1];
    let (mut file, mut offset) = (BufWriter::with_capacity(1 << 20, tempfile::tempfile()?), 0);
    let mut partition = None;
    let groups = chosen_groups(storage, table, layout.fields(), files, |size| size.decoded);
    let tasks = batches(groups, options).map_ok(|batch| {
        partition.get_or_insert_with(|| batch.partition().clone());
        (batch.size.stored + batch.size.decoded / 2, dealer.clone().deal(batch))
    });
    for blocks in ahead(tasks, groups_at_once(storage)) {
        for (range, Block { rows, bytes }) in blocks? {
            file.write_all(&bytes)?;
            ranges[range].push(StoredBlock { offset, length: bytes.len(), rows: rows.len() });
            offset += bytes.len() as u64;
        }
    }
    let file = Mutex::new(file.into_inner().map_err(std::io::IntoInnerError::into_error)?);

    let sorter = Arc::new(Sorter {
        file,
        layout,
        options,
        stored_per_row: size.stored as f64 / rows as f64,
    });
    let tasks = ranges.into_iter().flat_map(pieces).map(|piece| {
        let (sorter, bytes) = (sorter.clone(), piece.iter().map(|block| block.length as u64).sum());
        Ok::<_, Error>((bytes, blocking(move || sorter.encode(&piece))))
    });
    let partition = partition.unwrap_or_default();
    ahead(tasks, RAYON.current_num_threads() + 1).flatten_ok().try_for_each(|group| {
        let (rows, chunks) = group?;
        writer.append(&partition, rows, chunks)
    })
}

fn pieces(range: Vec<StoredBlock>) -> Vec<Vec<StoredBlock>> {
    let (mut pieces, mut bytes, mut rows) = (Vec::<Vec<_>>::new(), 0, 0);
    for block in range {
        (bytes, rows) = (bytes + block.length, rows + block.rows);
        match pieces.last_mut() {
            Some(piece) if bytes <= PIECE_BYTES && rows <= PIECE_ROWS => piece.push(block),
            _ => {
                (bytes, rows) = (block.length, block.rows);
                pieces.push(vec![block]);
            }
        }
    }
    pieces
}

/// Deals old rows out to the ranges.
struct Dealer {
    key: SortKey,
    /// The lowest key of each range but the first.
    starts: Vec<u32>,
    layout: Arc<FileLayout>,
}

impl Dealer {
    /// A block for each range that gets any rows: their keys, and then each of their columns.
    async fn deal(self: Arc<Self>, batch: Batch) -> Result<Vec<(usize, Block)>> {
        let fetched = try_join_all(batch.groups.iter().map(SourceGroup::fetch)).await?;
        blocking(move || {
            let columns = || self.layout.columns.iter().enumerate();
            let deciding = columns()
                .filter(|(_, column)| {
                    self.key.columns.iter().any(|name| *name == column.field.name)
                })
                .map(|(index, column)| batch.read(index, column, &fetched).map(Column::from));
            let deciding = DataFrame::new(batch.rows, deciding.try_collect()?)?;
            let keys = (self.key.compute)(&deciding)?;

            let mut rows = vec![Vec::new(); self.starts.len() + 1];
            for (key, row) in keys.iter().zip(0..) {
                rows[self.starts.partition_point(|start| start <= key)].push(row);
            }
            let bytes_per_row = batch.size.decoded as usize / batch.rows / 2;
            let block = |rows: Vec<_>| Block {
                bytes: Vec::with_capacity(bytes_per_row * rows.len()),
                rows,
            };
            let filled = rows.into_iter().enumerate().filter(|(_, rows)| !rows.is_empty());
            let (ranges, mut blocks): (Vec<_>, Vec<_>) =
                filled.map(|(range, rows)| (range, block(rows))).unzip();

            pack_numbers(&keys, i128::from, &mut blocks);
            for (index, column) in columns() {
                match deciding.column(&column.field.name) {
                    Ok(values) => pack(values.as_materialized_series(), &mut blocks)?,
                    Err(_) => pack(&batch.read(index, column, &fetched)?, &mut blocks)?,
                }
            }
            Ok(ranges.into_iter().zip(blocks).collect())
        })
        .await
    }
}

/// Turns the blocks of a range into row groups.
struct Sorter {
    file: Mutex<File>,
    layout: Arc<FileLayout>,
    options: FileOptions,
    /// What a row took in the old files.
    stored_per_row: f64,
}

impl Sorter {
    /// The new row groups, with the rows of each.
    fn encode(&self, blocks: &[StoredBlock]) -> Result<Vec<(usize, Vec<Chunk>)>> {
        let mut bytes = Vec::with_capacity(blocks.iter().map(|block| block.length).sum());
        for block in blocks {
            let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
            file.seek(SeekFrom::Start(block.offset))?;
            if Read::take(&mut *file, block.length as u64).read_to_end(&mut bytes)? < block.length {
                return Err(std::io::Error::from(std::io::ErrorKind::UnexpectedEof).into());
            }
        }
        let packed = bytes.len() as u64;
        let mut unpacker =
            Unpacker::new(bytes, blocks.iter().map(|block| (block.length, block.rows)))?;

        // Each entry is a row's key, and below that its index.
        let keys = unpacker.numbers(|key| key as u64).into_iter();
        let mut entries: Vec<u64> = keys.zip(0..).map(|(key, row)| key << 32 | row).collect();
        entries.sort_unstable();
        for (entry, place) in entries.iter().zip(0..) {
            unpacker.destinations[*entry as u32 as usize] = place;
        }

        let stored = (self.stored_per_row * entries.len() as f64) as u64;
        let cuts = cuts(entries.len(), Size { stored, decoded: packed, widest: 0 }, &self.options);
        let mut groups: Vec<_> = cuts.iter().map(|cut| (cut.len(), Vec::new())).collect();
        for column in &self.layout.columns {
            let values = unpacker.column(&polars_type(&column.field.data_type))?;
            for (cut, (_, chunks)) in cuts.iter().zip(&mut groups) {
                chunks.extend(
                    self.layout
                        .encode_column(column, &values.slice(cut.start as i64, cut.len()))?,
                );
            }
        }
        Ok(groups)
    }
}
