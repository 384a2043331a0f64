//! A data file as Polars is shown it: the file's own bytes, then columns that we make, then a
//! footer that presents them all in the table's terms.
//!
//! Row positions and a mask of the wanted rows are served as ordinary columns, so filters on them
//! push down and row groups are still skipped. A column that Polars cannot cast is converted here.

use std::ops::Range;

use bytes::{Bytes, BytesMut};
use delta_ops::FileRows;
use futures::future::try_join_all;
use polars::prelude::*;
use polars_arrow::bitmap::MutableBitmap;
use polars_buffer::Buffer;
use polars_parquet::parquet::encoding::{uleb128, zigzag_leb128};
use polars_parquet::write::{
    CompressionOptions, Version, schema_to_metadata_key, write_def_levels,
};
use polars_parquet_format::{Encoding, Type};
use roaring::RoaringTreemap;

use super::calendar;
use super::columns::{Wanted, stored_fields, without_unwanted};
use super::plan::Sources;
use crate::error::Result;
use crate::parquet::{Chunk, Codec, Encoder, FileColumn, Footer, Pages, chunk_range, footer_bytes};
use crate::types::{conform, polars_type};

/// Keeps Polars from merging a read of the file with a read of our part.
const GAP: u64 = 32 << 20;

pub(super) struct VirtualFile {
    footer: Footer,
    /// What follows the gap.
    tail: Bytes,
}

impl VirtualFile {
    pub async fn open(sources: Arc<Sources>, index: usize) -> Result<Self> {
        let rows = &sources.files[index];
        let (footer, mask) = futures::try_join!(
            Footer::fetch(&sources.storage, &rows.file),
            Mask::read(&sources, rows)
        )?;
        delta_ops::blocking(move || Builder::new(&sources, index, footer)?.build(mask)).await
    }

    pub fn size(&self) -> u64 {
        self.footer.size + GAP + self.tail.len() as u64
    }

    pub fn memory(&self) -> usize {
        self.tail.len() + self.footer.end.len()
    }

    pub fn rows(&self) -> u64 {
        self.footer.meta.num_rows as u64
    }

    pub async fn read(&self, sources: &Sources, range: Range<u64>) -> Result<Bytes> {
        let tail_start = self.footer.size + GAP;
        if range.end <= self.footer.size {
            return self.footer.read(&sources.storage, range).await;
        }
        let tail = self.tail.slice(
            range.start.saturating_sub(tail_start) as usize
                ..range.end.saturating_sub(tail_start) as usize,
        );
        if range.start >= tail_start {
            return Ok(tail);
        }
        // Polars looks for the footer with a read that can start in the gap.
        let mut bytes = BytesMut::zeroed((range.end - range.start) as usize - tail.len());
        if range.start < self.footer.size {
            let own = self.footer.read(&sources.storage, range.start..self.footer.size).await?;
            bytes[..own.len()].copy_from_slice(&own);
        }
        bytes.extend_from_slice(&tail);
        Ok(bytes.freeze())
    }
}

/// The rows of a file that a scan wants.
struct Mask {
    only: Option<Arc<RoaringTreemap>>,
    except: Vec<Arc<RoaringTreemap>>,
}

impl Mask {
    async fn read(sources: &Sources, rows: &FileRows) -> Result<Option<Self>> {
        if sources.mask.is_none() {
            return Ok(None);
        }
        let sets = rows.except.iter().chain(&rows.only).map(|set| set.read(&sources.storage));
        let mut except = try_join_all(sets).await?;
        Ok(Some(Self { only: rows.only.as_ref().and_then(|_| except.pop()), except }))
    }

    fn bits(&self, rows: u64) -> Result<MutableBitmap> {
        let mut bits = MutableBitmap::with_capacity(rows as usize);
        bits.extend_constant(rows as usize, self.only.is_none());
        let sets = self
            .only
            .iter()
            .map(|set| (set, true))
            .chain(self.except.iter().map(|set| (set, false)));
        for (set, wanted) in sets {
            ensure_within(set, rows)?;
            set.iter().for_each(|row| bits.set(row as usize, wanted));
        }
        Ok(bits)
    }
}

pub(super) fn ensure_within(positions: &RoaringTreemap, rows: u64) -> Result<()> {
    match positions.max().filter(|last| *last >= rows) {
        Some(last) => Err(delta_ops::Error::damaged(
            "a deletion vector",
            format!("it hides row {last} of a file with {rows}"),
        )
        .into()),
        None => Ok(()),
    }
}

struct Builder<'a> {
    sources: &'a Sources,
    index: usize,
    footer: Footer,
    /// The file's own top-level fields.
    stored: ArrowSchema,
    /// The fields that Polars will see.
    shown: Vec<ArrowField>,
    tail: Vec<u8>,
}

impl<'a> Builder<'a> {
    fn new(sources: &'a Sources, index: usize, footer: Footer) -> Result<Self> {
        let stored = stored_fields(&footer.meta)?;
        Ok(Self { sources, index, footer, stored, shown: Vec::new(), tail: Vec::new() })
    }

    fn build(mut self, mask: Option<Mask>) -> Result<VirtualFile> {
        self.footer.meta.row_groups.retain(|group| group.num_rows > 0);
        self.show_stored_columns()?;
        if let Some(column) = &self.sources.position {
            self.add_positions(column)?;
        }
        if let Some((column, mask)) = self.sources.mask.as_ref().zip(mask) {
            self.add_mask(column, &mask)?;
        }
        let rows = self.footer.rows();
        let meta = &mut self.footer.meta;
        for chunk in meta
            .row_groups
            .iter_mut()
            .flat_map(|group| &mut group.columns)
            .filter_map(|chunk| chunk.meta_data.as_mut())
        {
            chunk.dictionary_page_offset.take_if(|offset| *offset <= 0);
            // INT96 has no sort order, so its bounds mean nothing.
            chunk.statistics.take_if(|_| chunk.type_ == Type::INT96);
        }
        let shown: ArrowSchema =
            self.shown.into_iter().map(|field| (field.name.clone(), field)).collect();
        (meta.num_rows, meta.column_orders) = (rows as i64, None);
        meta.key_value_metadata = Some(vec![schema_to_metadata_key(&shown)]);
        self.tail.extend(footer_bytes(meta)?);
        (meta.row_groups, meta.schema, meta.key_value_metadata) = Default::default();
        Ok(VirtualFile { footer: self.footer, tail: self.tail.into() })
    }

    fn show_stored_columns(&mut self) -> Result<()> {
        let stored = std::mem::take(&mut self.stored);
        let fields: Vec<_> = stored.iter_values().collect();
        let file = &self.sources.files[self.index].file;
        for column in self.sources.stored_in(self.index) {
            let by_name =
                stored.get(&column.physical_name).filter(|_| !self.sources.table.maps_by_id());
            let Some(field) = by_name.or_else(|| column.find(&fields).map(|index| fields[index]))
            else {
                continue;
            };
            let mut castable = true;
            let claimed = column.claim(field, &mut castable)?;
            let julian = calendar::may_differ(&self.footer, file, column, &field.name);
            if castable && !julian {
                self.shown.push(claimed);
            } else {
                self.add_converted(column, &claimed, julian)?;
            }
        }
        Ok(())
    }

    /// Decodes a column, brings it to the table's type and calendar, and encodes it again.
    fn add_converted(&mut self, column: &Wanted, claimed: &ArrowField, julian: bool) -> Result<()> {
        let footer = footer_bytes(&self.footer.meta)?;
        let parsed =
            polars_parquet::parquet::read::deserialize_metadata(Buffer::from_owner(footer))?;
        let dtype = polars_type(&column.field.data_type);
        let mut groups = Vec::new();
        for (group, ours) in parsed.row_groups.iter().zip(&self.footer.meta.row_groups) {
            let leaves = group.columns_idxs_under_root_iter(&claimed.name).unwrap_or_default();
            let fetch = leaves.iter().map(async |leaf| {
                let range = ours.columns[*leaf].meta_data.as_ref().map_or(0..0, chunk_range);
                let bytes = self.footer.read(&self.sources.storage, range).await?;
                Ok::<_, crate::error::Error>((
                    &group.parquet_columns()[*leaf],
                    Buffer::from_owner(bytes),
                ))
            });
            let chunks = delta_ops::block_on(try_join_all(fetch))?;
            let (arrays, _) =
                polars_io::prelude::_internal::to_deserializer(chunks, claimed.clone(), None)?;
            let values =
                Series::try_from((claimed, arrays))?.with_name(column.field.name.as_str().into());
            let mut values = conform(&values.cast(&without_unwanted(values.dtype()))?, &dtype)?;
            if julian {
                values = calendar::rebase(&values, calendar::dates_are_julian(&self.footer))?;
            }
            groups.push(self.encode(column, &values)?);
        }
        self.add(column, groups)
    }

    fn add_positions(&mut self, column: &Wanted) -> Result<()> {
        let mut first = 0;
        let mut groups = Vec::new();
        for group in &self.footer.meta.row_groups {
            groups.push(vec![counting_chunk(first, group.num_rows as usize)?]);
            first += group.num_rows;
        }
        self.add(column, groups)
    }

    /// Adds the mask, and leaves out the row groups that it wants nothing from.
    fn add_mask(&mut self, column: &Wanted, mask: &Mask) -> Result<()> {
        let mut bits = mask.bits(self.footer.rows())?.freeze();
        let mut groups = Vec::new();
        for group in std::mem::take(&mut self.footer.meta.row_groups) {
            let own;
            (own, bits) = polars_arrow::array::Splitable::split_at(&bits, group.num_rows as usize);
            if own.set_bits() > 0 {
                groups.push(self.encode(
                    column,
                    &BooleanChunked::from_bitmap(PlSmallStr::EMPTY, own).into_series(),
                )?);
                self.footer.meta.row_groups.push(group);
            }
        }
        self.add(column, groups)
    }

    fn encode(&self, column: &Wanted, values: &Series) -> Result<Vec<Chunk>> {
        let codec = if column.field.data_type == delta_ops::DataType::BOOLEAN {
            Codec::Uncompressed
        } else {
            Codec::Lz4
        };
        Encoder::new(codec, 1 << 20, true)?
            .encode(&FileColumn::new(&self.sources.table, &column.field), values)
    }

    /// Adds a top-level column, given its chunks for each row group.
    fn add(&mut self, column: &Wanted, groups: Vec<Vec<Chunk>>) -> Result<()> {
        let name = format!("__ucp_added_{}", column.id);
        let mut layout = FileColumn::new(&self.sources.table, &column.field);
        let Some(top) = layout.elements.first_mut() else { return Ok(()) };
        top.name.clone_from(&name);
        let alone = crate::parquet::new_footer([&layout].into_iter(), Vec::new());
        for field in stored_fields(&alone)?.iter_values() {
            self.shown.push(column.claim(field, &mut true)?);
        }
        let meta = &mut self.footer.meta;
        meta.schema[0].num_children = meta.schema[0].num_children.map(|count| count + 1);
        meta.schema.extend(layout.elements);
        for (group, chunks) in meta.row_groups.iter_mut().zip(groups) {
            for mut chunk in chunks {
                chunk.meta.path_in_schema.splice(..1, [name.clone()]);
                group
                    .columns
                    .push(chunk.placed_at(self.footer.size + GAP + self.tail.len() as u64));
                self.tail.extend(chunk.bytes);
            }
        }
        Ok(())
    }
}

/// The numbers from `first` on. Delta encoding needs two bytes for each block of them.
fn counting_chunk(first: i64, rows: usize) -> Result<Chunk> {
    const BLOCK: usize = 1024;
    let mut page = Vec::new();
    write_def_levels(&mut page, true, None, rows, Version::V1)?;
    for number in [BLOCK, 1, rows] {
        let mut bytes = [0; 10];
        let used = uleb128::encode(number as u64, &mut bytes);
        page.extend(&bytes[..used]);
    }
    let (bytes, used) = zigzag_leb128::encode(first);
    page.extend(&bytes[..used]);
    // Each block: a smallest step of 1, zigzag-encoded, and no bits for what lies above it.
    page.extend([2, 0].repeat((rows - 1).div_ceil(BLOCK)));
    let mut pages = Pages::new(CompressionOptions::Uncompressed);
    pages.data(rows, Encoding::DELTA_BINARY_PACKED, &page)?;
    Ok(pages.finish(vec![String::new()], Type::INT64))
}
