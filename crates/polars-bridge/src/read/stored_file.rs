//! Reading one column of one row group at a time, without Polars' query engine.
//!
//! A rewrite that goes column by column holds a fraction of the memory that a scan does.

use std::io::Cursor;
use std::ops::Range;

use bytes::Bytes;
use delta_ops::{DataFile, DataType as Delta, Definition, Storage, StructField};
use futures::future::try_join_all;
use polars::prelude::*;
use polars_arrow::bitmap::Bitmap;
use polars_buffer::Buffer;
use polars_parquet::parquet::metadata::Descriptor;
use polars_parquet::parquet::read::{BasicDecompressor, PageMetaData, PageReader};
use polars_parquet::parquet::schema::Repetition;
use polars_parquet::parquet::schema::types::PrimitiveType;
use polars_parquet::read::{Filter, column_iter_to_arrays};
use polars_parquet_format::{ColumnMetaData, SchemaElement, Type};

use super::wanted::FieldIndex;
use super::{Presented, PresentedLeaf, Wanted};
use crate::error::Result;
use crate::parquet::{
    Calendar, Chunk, Footer, Node, StoredChunk, Values, chunk_range, ensure_sound_pages,
};
use crate::types::{conform, polars_type};

/// Over a network, chunks closer than this are fetched together, with what lies between them.
const WIDEST_GAP: u64 = 1 << 20;
/// The same on a disk, where a request costs about as much as copying this many bytes.
const WIDEST_LOCAL_GAP: u64 = 32 << 10;
/// What a decoded value takes at most, apart from its text: a decimal, or a string's view.
const VALUE_BYTES: u64 = 16;

/// Whose file it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum FileKind {
    /// A table's.
    Data,
    /// The user's, on its way into a table. Nothing in it may be rounded.
    Input,
}

/// A Parquet file, and where the table's columns are in it.
pub(crate) struct StoredFile {
    pub footer: Footer,
    pub file: Arc<DataFile>,
    pub columns: Vec<Node>,
    index: FieldIndex,
    kind: FileKind,
}

/// A column of the table as one file stores it.
pub(crate) struct StoredColumn {
    /// Its place among the file's columns.
    position: usize,
    dtype: DataType,
    /// The error is for whoever reads the column, and for no one else.
    pub presented: Result<Presented>,
}

/// Ranges of a file that have been fetched, in order.
pub(crate) struct Fetched(Vec<(u64, Bytes)>);

impl StoredFile {
    pub fn new(footer: Footer, file: Arc<DataFile>, kind: FileKind) -> Result<Self> {
        let mut columns = footer.columns()?;
        if kind == FileKind::Input {
            crate::input::apply_arrow_types(&footer, &mut columns);
        }
        Ok(Self { index: FieldIndex::new(&columns), columns, footer, file, kind })
    }

    /// Where the file has the table's top-level `field`, if it does.
    pub fn column(&self, table: &Definition, field: &StructField) -> Option<StoredColumn> {
        self.locate(&Wanted::new(table, field, &mut 0))
    }

    pub fn locate(&self, wanted: &Wanted) -> Option<StoredColumn> {
        if wanted.field.data_type == Delta::VOID {
            return None;
        }
        let position = self.index.position(wanted)?;
        let column = &self.columns[position];
        Some(StoredColumn {
            position,
            dtype: polars_type(&wanted.field.data_type),
            presented: Presented::new(wanted, column, &self.footer, &self.file, self.kind),
        })
    }

    /// Whether the file stores a column, or a struct's field, that is not among `fields`.
    pub fn holds_more_than(&self, table: &Definition, fields: &[StructField]) -> bool {
        let found = fields.iter().filter_map(|field| self.column(table, field));
        let used = found.map(|column| match &column.presented {
            Ok(presented) => presented.leaves.iter().filter(|leaf| leaf.has_values()).count(),
            Err(_) => self.columns[column.position].leaves().len(),
        });
        used.sum::<usize>() < self.columns.iter().map(|column| column.leaves().len()).sum()
    }

    /// Fails if the log has another row count. Whether a delete empties a file goes by that count.
    pub fn ensure_rows_as_logged(&self) -> Result<()> {
        let stored = self.footer.rows();
        match self.file.physical_rows().filter(|logged| *logged != stored) {
            Some(logged) => Err(delta_ops::Error::damaged(
                "the log",
                format!("it counts {logged} rows in {}, which has {stored}", self.file.path),
            )
            .into()),
            None => Ok(()),
        }
    }

    pub fn group_rows(&self) -> impl Iterator<Item = usize> {
        self.footer.meta.row_groups.iter().map(|group| group.num_rows as usize)
    }

    /// The footer's entry for the chunk at `index` of a row group.
    pub fn chunk(&self, group: usize, index: usize) -> &ColumnMetaData {
        let chunk = &self.footer.meta.row_groups[group].columns[index];
        chunk.meta_data.as_ref().expect("a footer is refused unless every chunk has its entry")
    }

    fn chunks(&self, group: usize, column: &StoredColumn) -> impl Iterator<Item = &ColumnMetaData> {
        let leaves = column.presented.iter().flat_map(|presented| &presented.leaves);
        leaves.map(move |leaf| self.chunk(group, leaf.placed.chunk))
    }

    /// The size of `column` in a row group on disk.
    pub fn stored_bytes(&self, group: usize, column: &StoredColumn) -> u64 {
        self.chunks(group, column).map(|chunk| chunk.total_compressed_size as u64).sum()
    }

    /// About how much memory `column` takes in a row group once it is decoded.
    pub fn decoded_bytes(&self, group: usize, column: &StoredColumn) -> u64 {
        let bytes = |chunk: &ColumnMetaData| {
            let counted = chunk.size_statistics.as_ref();
            let counted = counted.and_then(|sizes| sizes.unencoded_byte_array_data_bytes);
            let text = chunk.total_uncompressed_size.max(counted.unwrap_or(0)) as u64;
            let (width, text) = match chunk.type_ {
                Type::BYTE_ARRAY => (VALUE_BYTES, text),
                Type::INT32 | Type::FLOAT | Type::BOOLEAN if !column.dtype.is_decimal() => (4, 0),
                Type::INT64 | Type::DOUBLE if !column.dtype.is_decimal() => (8, 0),
                _ => (VALUE_BYTES, 0),
            };
            (chunk.num_values as u64).saturating_mul(width).saturating_add(text).min(1 << 40)
        };
        self.chunks(group, column).map(bytes).sum()
    }

    /// Fetches `columns` of a row group.
    pub async fn fetch(
        &self,
        storage: &Storage,
        group: usize,
        columns: &[&StoredColumn],
    ) -> Result<Fetched> {
        let chunks = columns.iter().flat_map(|column| self.chunks(group, column));
        let mut ranges: Vec<_> = chunks.map(chunk_range).collect();
        let widest_gap = if storage.is_local() { WIDEST_LOCAL_GAP } else { WIDEST_GAP };
        ranges.sort_by_key(|range| range.start);
        ranges.dedup_by(|next, merged| {
            let is_near = next.start <= merged.end + widest_gap;
            merged.end = if is_near { merged.end.max(next.end) } else { merged.end };
            is_near
        });
        let parts =
            try_join_all(ranges.iter().map(|range| self.footer.read(storage, range.clone())))
                .await?;
        Ok(Fetched(ranges.iter().map(|range| range.start).zip(parts).collect()))
    }

    /// The values of `column` in a row group, in the table's type; only the `wanted` rows, if given.
    pub fn decode(
        &self,
        group: usize,
        column: &StoredColumn,
        bytes: &Fetched,
        wanted: Option<&Bitmap>,
    ) -> Result<Series> {
        let Presented { field, leaves, .. } = column.presented.as_ref().map_err(Clone::clone)?;
        let rows = self.footer.meta.row_groups[group].num_rows as usize;
        let (mut pages, mut types) = (Vec::new(), Vec::new());
        for leaf in leaves {
            let stored = self.chunk(group, leaf.placed.chunk);
            let chunk = leaf.prepare(&self.footer, stored, bytes.get(chunk_range(stored)), rows)?;
            let physical = (chunk.meta.type_, leaf.placed.element.type_length).try_into()?;
            let mut primitive_type = PrimitiveType::from_physical(field.name.clone(), physical);
            if !leaf.may_be_null() {
                primitive_type.field_info.repetition = Repetition::Required;
            }
            types.push(primitive_type.clone());
            pages.push(page_reader(leaf, primitive_type, chunk)?);
        }
        let filter = wanted.cloned().map(Filter::Mask);
        let (arrays, _) =
            column_iter_to_arrays(pages, types.iter().collect(), field.clone(), filter)?;
        let values = Series::try_from((field, arrays))?;
        if values.len() != wanted.map_or(rows, Bitmap::set_bits) {
            let cause = "a column has a different number of rows than its footer says";
            return Err(self.footer.damaged(cause).into());
        }
        conform(&values, &column.dtype)
    }

    /// The chunks of `column` in a row group as they are, for a file with the same [`Self::elements`].
    pub fn copy(&self, group: usize, column: &StoredColumn, bytes: &Fetched) -> Vec<Chunk> {
        let leaves = self.columns[column.position].leaves().into_iter();
        let copies = leaves.map(|leaf| {
            let stored = self.chunk(group, leaf.chunk);
            let mut chunk = Chunk::copied(stored, bytes.get(chunk_range(stored)));
            chunk.meta.path_in_schema = leaf.path;
            // Our footer will promise a sort order that this one may not have.
            chunk.meta.statistics.take_if(|_| self.footer.meta.column_orders.is_none());
            chunk
        });
        copies.collect()
    }

    /// Whether the chunks of `column` can go into a file of ours undecoded: all of them are read,
    /// and none is in the legacy calendar, which our footer would deny.
    pub fn can_copy(&self, column: &StoredColumn) -> bool {
        let is_gregorian =
            |leaf: &PresentedLeaf| match leaf.transcoder.as_ref().map(|it| &it.values) {
                None => true,
                Some(Values::Converted(conversion)) => conversion.calendar == Calendar::Gregorian,
                Some(Values::NullsBelow(_)) => false,
            };
        column.presented.as_ref().is_ok_and(|Presented { leaves, .. }| {
            leaves.len() == self.columns[column.position].leaves().len()
                && leaves.iter().all(is_gregorian)
        })
    }

    /// The part of the file's schema that is `column`, in the standard layout.
    pub fn elements(&self, column: &StoredColumn) -> Vec<SchemaElement> {
        self.columns[column.position].elements()
    }
}

impl PresentedLeaf {
    fn has_values(&self) -> bool {
        self.transcoder.as_ref().is_none_or(|it| matches!(it.values, Values::Converted(_)))
    }

    /// The chunk that Polars decodes, given the stored one's footer entry and its pages.
    pub fn prepare(
        &self,
        footer: &Footer,
        meta: &ColumnMetaData,
        pages: Bytes,
        rows: usize,
    ) -> Result<Chunk> {
        ensure_sound_pages(&pages, &footer.path)?;
        let Some(transcoder) = &self.transcoder else { return Ok(Chunk::copied(meta, pages)) };
        let (file, column) = (&footer.name, &self.placed.path[0]);
        transcoder.run(&self.placed, &StoredChunk { meta, pages, rows, file, column })
    }
}

fn page_reader(
    leaf: &PresentedLeaf,
    primitive_type: PrimitiveType,
    chunk: Chunk,
) -> Result<BasicDecompressor> {
    let depth = leaf.placed.depth;
    let descriptor = Descriptor {
        primitive_type,
        max_def_level: depth.definition,
        max_rep_level: depth.repetition,
    };
    let meta =
        PageMetaData::new(0, chunk.meta.num_values, chunk.meta.codec.try_into()?, descriptor);
    let pages = Cursor::new(Buffer::from_owner(chunk.bytes));
    let pages = PageReader::new_with_page_meta(pages, meta, Vec::new(), usize::MAX);
    Ok(BasicDecompressor::new(pages, Vec::new()))
}

impl Fetched {
    fn get(&self, range: Range<u64>) -> Bytes {
        let after = self.0.partition_point(|(start, _)| *start <= range.start);
        match self.0[..after].last() {
            Some((start, bytes)) if range.end <= start + bytes.len() as u64 => {
                bytes.slice((range.start - start) as usize..(range.end - start) as usize)
            }
            _ => Bytes::new(),
        }
    }
}
