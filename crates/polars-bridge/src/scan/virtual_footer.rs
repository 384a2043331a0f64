//! Laying out a [`VirtualFile`], and writing the footer that describes it.
//!
//! Row positions and a mask of the wanted rows are served as ordinary columns, so filters on them
//! push down and row groups are still skipped.

use std::ops::Range;

use delta_ops::block_on;
use polars::prelude::*;
use polars_arrow::bitmap::Bitmap;
use polars_parquet::parquet::encoding::zigzag_leb128;
use polars_parquet::write::{
    CompressionOptions, Version, schema_to_metadata_key, write_def_levels,
};
use polars_parquet_format::{
    ColumnChunk, ColumnMetaData, Encoding, FileMetaData, RowGroup, SchemaElement, Type,
};

use super::plan::Sources;
use super::virtual_file::{Segment, Segments, TranscodedChunk, VirtualFile};
use crate::error::{Error, Result};
use crate::parquet::{
    Chunk, Codec, Encoder, FileColumn, Footer, Pages, Transcoder, append_varint, chunk_range,
    footer_bytes, new_footer,
};
use crate::read::{Mask, Presented, PresentedLeaf, StoredFile, Wanted};

/// On a disk, a chunk of this size is worth a request of its own, which spares reading it with its
/// neighbours when a query does not need it.
const LARGE_LOCAL_CHUNK: u64 = 32 << 10;
/// No chunk is promised more room than this on the word of a footer alone.
const LARGEST_PROMISE: u64 = 4 << 30;

/// The file at `index` of a scan.
pub(super) async fn open(sources: Arc<Sources>, index: usize) -> Result<VirtualFile> {
    let rows = &sources.files[index];
    let mask = async {
        match sources.mask {
            Some(_) => Mask::read(&sources.storage, rows).await.map(Some),
            None => Ok(None),
        }
    };
    let (footer, mask) = futures::try_join!(Footer::fetch(&sources.storage, &rows.file), mask)?;
    let file = rows.file.clone();
    delta_ops::blocking(move || {
        let file = StoredFile::new(footer, file, sources.kind)?;
        let masks = mask.map(|mask| mask.by_group(&file)).transpose()?;
        let segments = lay_out(&sources, index, &file, masks.as_deref())?;
        let (rows, mut footer) = (file.footer.rows(), file.footer);
        (footer.meta.row_groups, footer.meta.schema, footer.meta.key_value_metadata) =
            Default::default();
        Ok(VirtualFile { footer: Arc::new(footer), rows, segments })
    })
    .await
}

/// `masks` has the wanted rows of each row group. One with none is left out.
fn lay_out(
    sources: &Sources,
    index: usize,
    file: &StoredFile,
    masks: Option<&[Bitmap]>,
) -> Result<Segments> {
    let stored = sources.stored_in(index).filter_map(|wanted| {
        Some(match file.locate(wanted)?.presented {
            Ok(presented) => ShownColumn::new(presented, None),
            Err(error) => ShownColumn::new(Presented::as_written(wanted), Some(error)),
        })
    });
    let stored: Vec<_> = stored.collect();
    let made: Vec<_> = sources.position.iter().chain(&sources.mask).collect();
    if sources.position.is_some() {
        file.ensure_rows_as_logged()?;
    }

    let mut layout = Layout::new(sources, file, &stored);
    let (mut groups, mut made_chunks, mut first_row) = (Vec::new(), Vec::new(), 0);
    for (group, rows) in file.group_rows().enumerate() {
        first_row += rows;
        let mask = masks.map(|masks| &masks[group]);
        if mask.is_some_and(|mask| mask.set_bits() == 0) {
            continue;
        }
        let mut columns = Vec::new();
        for column in &stored {
            columns.extend(column.leaves.iter().map(|leaf| layout.place(group, column, leaf)));
        }
        groups.push(row_group(rows, columns));
        let positions = sources.position.as_ref().map(|_| counting_chunk(first_row - rows, rows));
        let mask =
            sources.mask.as_ref().zip(mask).map(|(column, mask)| mask_chunk(sources, column, mask));
        made_chunks.push(positions.into_iter().chain(mask).collect::<Result<Vec<_>>>()?);
    }

    let (mut segments, mut tail) = (layout.segments, Vec::new());
    for (group, chunks) in groups.iter_mut().zip(made_chunks) {
        for (mut chunk, column) in chunks.into_iter().zip(&made) {
            let offset = segments.next_start() + tail.len() as u64;
            tail.extend(&chunk.bytes);
            chunk.meta.path_in_schema = vec![column.field.name.clone()];
            group.columns.push(chunk.placed_at(offset));
        }
    }
    let made = made.into_iter().map(|column| ShownColumn::new(Presented::as_written(column), None));
    tail.extend(footer_bytes(&footer(stored.into_iter().chain(made).collect(), groups))?);
    segments.push(tail.len() as u64, Segment::Made(tail.into()));
    Ok(segments)
}

/// A top-level column of the virtual file.
struct ShownColumn {
    elements: Vec<SchemaElement>,
    field: ArrowField,
    leaves: Vec<Arc<PresentedLeaf>>,
    /// Why it cannot be read, if it cannot.
    refusal: Option<Error>,
}

impl ShownColumn {
    fn new(presented: Presented, refusal: Option<Error>) -> Self {
        let elements = presented.elements();
        let leaves = presented.leaves.into_iter().map(Arc::new).collect();
        Self { elements, field: presented.field, leaves, refusal }
    }
}

/// Gives each chunk its place in the virtual file.
struct Layout<'a> {
    sources: &'a Sources,
    file: &'a StoredFile,
    segments: Segments,
}

impl<'a> Layout<'a> {
    /// Over a network the stored chunks keep their places, so that near ones are fetched together.
    fn new(sources: &'a Sources, file: &'a StoredFile, columns: &[ShownColumn]) -> Self {
        let mut segments = Segments::default();
        if !sources.storage.is_local() {
            let readable = columns.iter().filter(|column| column.refusal.is_none());
            let leaves = readable.flat_map(|column| &column.leaves);
            let groups = 0..file.group_rows().count();
            let mut chunks = Vec::new();
            for leaf in leaves.filter(|leaf| leaf.transcoder.is_none()) {
                let stored = groups.clone().map(|group| file.chunk(group, leaf.placed.chunk));
                chunks.extend(stored.map(chunk_range));
            }
            chunks.sort_unstable_by_key(|chunk| chunk.start);
            segments.push(file.footer.size, Segment::Stored { offset: 0, chunks });
        }
        Self { sources, file, segments }
    }

    fn place(
        &mut self,
        group: usize,
        column: &ShownColumn,
        leaf: &Arc<PresentedLeaf>,
    ) -> ColumnChunk {
        let placed = match (&column.refusal, &leaf.transcoder) {
            (Some(refusal), _) => Err(refusal.clone()),
            (None, Some(transcoder)) => self.place_transcoded(group, leaf, transcoder),
            (None, None) => Ok(self.place_stored(group, leaf)),
        };
        placed.unwrap_or_else(|error| {
            plain_entry(leaf, 1, 1).placed_at(self.segments.push(1, Segment::Refused(error)))
        })
    }

    fn place_stored(&mut self, group: usize, leaf: &PresentedLeaf) -> ColumnChunk {
        let stored = self.file.chunk(group, leaf.placed.chunk);
        let range = chunk_range(stored);
        let is_small = |chunk: &Range<u64>| chunk.end - chunk.start < LARGE_LOCAL_CHUNK;
        let offset = match self.sources.storage.is_local() {
            true => {
                self.segments.push_stored(range.clone(), |last| is_small(last) && is_small(&range))
            }
            false => range.start,
        };
        let mut chunk = Chunk::copied(stored, Default::default());
        chunk.meta.path_in_schema.clone_from(&leaf.placed.path);
        // INT96 has no sort order, so its bounds mean nothing.
        chunk.meta.statistics.take_if(|_| stored.type_ == Type::INT96);
        chunk.placed_at(offset)
    }

    fn place_transcoded(
        &mut self,
        group: usize,
        leaf: &Arc<PresentedLeaf>,
        transcoder: &Transcoder,
    ) -> Result<ColumnChunk> {
        let (footer, stored) = (&self.file.footer, self.file.chunk(group, leaf.placed.chunk));
        let rows = footer.meta.row_groups[group].num_rows as usize;
        let limit = transcoder.size_limit(&leaf.placed, stored, rows);
        let (length, values) = match limit.filter(|limit| *limit <= LARGEST_PROMISE) {
            Some(limit) => (limit, stored.num_values),
            // Only transcoding the chunk tells its size.
            None => {
                let pages = block_on(footer.read(&self.sources.storage, chunk_range(stored)))?;
                let chunk = leaf.prepare(footer, stored, pages, rows)?;
                (chunk.bytes.len() as u64, chunk.meta.num_values)
            }
        };
        let mut entry = plain_entry(leaf, length, values);
        entry.meta.statistics = transcoder.statistics(stored);
        let (leaf, stored) = (leaf.clone(), stored.clone());
        let chunk = TranscodedChunk { leaf, stored, rows, pages: Default::default() };
        Ok(entry.placed_at(self.segments.push(length, Segment::Transcoded(chunk.into()))))
    }
}

/// Describes uncompressed, plain pages that have not been made.
fn plain_entry(leaf: &PresentedLeaf, length: u64, values: i64) -> Chunk {
    let physical = leaf.placed.element.type_.unwrap_or(Type::INT32);
    let chunk =
        Pages::new(CompressionOptions::Uncompressed).finish(leaf.placed.path.clone(), physical);
    let meta = ColumnMetaData {
        num_values: values,
        total_compressed_size: length as i64,
        total_uncompressed_size: length as i64,
        ..chunk.meta
    };
    Chunk { meta, ..chunk }
}

fn row_group(rows: usize, columns: Vec<ColumnChunk>) -> RowGroup {
    RowGroup { columns, ..crate::parquet::row_group(rows, &[], 0) }
}

fn footer(columns: Vec<ShownColumn>, groups: Vec<RowGroup>) -> FileMetaData {
    let mut footer = new_footer(std::iter::empty(), groups);
    footer.schema[0].num_children = Some(columns.len() as i32);
    let mut fields = ArrowSchema::with_capacity(columns.len());
    for ShownColumn { elements, field, .. } in columns {
        footer.schema.extend(elements);
        fields.insert(field.name.clone(), field);
    }
    let key_value_metadata = Some(vec![schema_to_metadata_key(&fields)]);
    FileMetaData { key_value_metadata, column_orders: None, ..footer }
}

fn mask_chunk(sources: &Sources, column: &Wanted, mask: &Bitmap) -> Result<Chunk> {
    let values = BooleanChunked::from_bitmap(PlSmallStr::EMPTY, mask.clone()).into_series();
    let encoder = Encoder::new(Codec::Uncompressed, 1 << 20, true)?;
    Ok(encoder.encode(&FileColumn::new(&sources.table, &column.field), &values)?.remove(0))
}

/// The numbers from `first` on. Delta encoding needs two bytes for each block of them.
fn counting_chunk(first: usize, rows: usize) -> Result<Chunk> {
    const BLOCK: usize = 1024;
    let mut page = Vec::new();
    write_def_levels(&mut page, true, None, rows, Version::V1)?;
    for number in [BLOCK, 1, rows] {
        append_varint(number, &mut page);
    }
    let (bytes, used) = zigzag_leb128::encode(first as i64);
    page.extend(&bytes[..used]);
    // Each block: a smallest step of 1, zigzag-encoded, and no bits for what lies above it.
    page.extend([2, 0].repeat((rows - 1).div_ceil(BLOCK)));
    let mut pages = Pages::new(CompressionOptions::Uncompressed);
    pages.data(rows, Encoding::DELTA_BINARY_PACKED, &page)?;
    Ok(pages.finish(Vec::new(), Type::INT64))
}
