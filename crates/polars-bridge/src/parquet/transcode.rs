//! Reading a chunk with arrow-rs, and writing it again in the plain form that Polars reads right.
//!
//! This is the path for every encoding, type and calendar that is not on the reader's allow-list.

use std::sync::Arc;

use bytes::Bytes;
use delta_ops::{Error, ErrorKind};
use parquet::basic::{Compression, Type as ArrowType};
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::{self, DataType};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::{self, ColumnDescriptor};
use polars_arrow::bitmap::MutableBitmap;
use polars_parquet::write::CompressionOptions;
use polars_parquet_format::{ColumnMetaData, CompressionCodec, Encoding, Statistics, Type};

use super::conversion::Physical;
use super::dictionary::encode_bit_packed;
use super::{Chunk, Conversion, Depth, Pages, PlacedLeaf, StoredType};
use crate::error::Result;

const ROWS_PER_PAGE: usize = 1 << 16;
/// More than a page's header, and the lengths and run headers of its levels, can take.
const PAGE_OVERHEAD: u64 = 96;
/// The Julian day number of 1970-01-01.
const EPOCH_DAY: i64 = 2_440_588;

/// Makes the chunks of one leaf from those of a stored leaf.
#[derive(Debug, Clone)]
pub(crate) struct Transcoder {
    pub stored: PlacedLeaf,
    pub values: Values,
}

#[derive(Debug, Clone)]
pub(crate) enum Values {
    /// The stored ones.
    Converted(Conversion),
    /// None at all. The stored leaf only tells which of its parents, down to this depth, are null.
    NullsBelow(Depth),
}

/// One chunk to transcode.
pub(crate) struct StoredChunk<'a> {
    pub meta: &'a ColumnMetaData,
    pub pages: Bytes,
    pub rows: usize,
    /// Its file and its column, for messages.
    pub file: &'a str,
    pub column: &'a str,
}

impl Transcoder {
    /// The most bytes that [`Self::run`] makes of a chunk, if its footer entry is enough to tell.
    /// The result then has as many values as the chunk.
    pub fn size_limit(&self, to: &PlacedLeaf, chunk: &ColumnMetaData, rows: usize) -> Option<u64> {
        let length = |leaf: &PlacedLeaf| leaf.element.type_length.map(|length| length as u64);
        let width = match (&self.values, to.element.type_?) {
            (Values::NullsBelow(kept), _) if kept.repetition < self.stored.depth.repetition => {
                return None;
            }
            (Values::NullsBelow(_), _) => 0,
            (_, Type::BOOLEAN) => 1,
            (_, Type::INT32 | Type::FLOAT) => 4,
            (_, Type::INT64 | Type::DOUBLE) => 8,
            (_, Type::FIXED_LEN_BYTE_ARRAY) => length(to)?,
            _ if chunk.type_ == Type::FIXED_LEN_BYTE_ARRAY => {
                length(&self.stored)?.checked_add(4)?
            }
            _ => return None,
        };
        let level_bits = bit_width(to.depth.definition) + bit_width(to.depth.repetition);
        let values = chunk.num_values as u64;
        let bits = values.checked_mul(width.checked_mul(8)?.checked_add(level_bits as u64)?)?;
        Some(bits / 8 + values / 1024 + PAGE_OVERHEAD * rows.div_ceil(ROWS_PER_PAGE) as u64)
    }

    /// The chunk's bounds in the new type, where they are plain integers. No conversion changes
    /// the order of values.
    pub fn statistics(&self, chunk: &ColumnMetaData) -> Option<Statistics> {
        let (Values::Converted(conversion), Some(stored)) = (&self.values, &chunk.statistics)
        else {
            return None;
        };
        let convert = |bound: &Option<Vec<u8>>| {
            let integer = match (conversion.from, chunk.type_, &bound.as_ref()?[..]) {
                (StoredType::Integer { signed: false, .. }, ..) => return None,
                (_, Type::INT32, bytes) => i32::from_le_bytes(bytes.try_into().ok()?).into(),
                (_, Type::INT64, bytes) => i64::from_le_bytes(bytes.try_into().ok()?),
                _ => return None,
            };
            let mut converted = Vec::new();
            conversion.append(Physical::Integer(integer), &mut converted).ok()?;
            Some(converted)
        };
        let (min, max) = (convert(&stored.min_value)?, convert(&stored.max_value)?);
        let (min_value, max_value) = (Some(min), Some(max));
        Some(Statistics { min_value, max_value, min: None, max: None, ..stored.clone() })
    }

    /// The chunk as uncompressed pages of the leaf `to`.
    pub fn run(&self, to: &PlacedLeaf, chunk: &StoredChunk) -> Result<Chunk> {
        use Physical::{Bytes, Float, Integer};
        match chunk.meta.type_ {
            Type::BOOLEAN => self.pages::<data_type::BoolType>(to, chunk, |v| Integer((*v).into())),
            Type::INT32 => self.pages::<data_type::Int32Type>(to, chunk, |v| Integer((*v).into())),
            Type::INT64 => self.pages::<data_type::Int64Type>(to, chunk, |v| Integer(*v)),
            Type::INT96 => self.pages::<data_type::Int96Type>(to, chunk, instant),
            Type::FLOAT => self.pages::<data_type::FloatType>(to, chunk, |v| Float((*v).into())),
            Type::DOUBLE => self.pages::<data_type::DoubleType>(to, chunk, |v| Float(*v)),
            Type::FIXED_LEN_BYTE_ARRAY => {
                self.pages::<data_type::FixedLenByteArrayType>(to, chunk, |v| Bytes(v.data()))
            }
            _ => self.pages::<data_type::ByteArrayType>(to, chunk, |v| Bytes(v.data())),
        }
    }

    fn pages<T: DataType>(
        &self,
        to: &PlacedLeaf,
        chunk: &StoredChunk,
        physical: impl Fn(&T::T) -> Physical,
    ) -> Result<Chunk> {
        let damaged = |cause: &dyn std::fmt::Display| {
            Error::damaged(format!("the data file {}", chunk.file), cause)
        };
        let mut reader = self.reader::<T>(chunk)?;
        let mut pages = Pages::new(CompressionOptions::Uncompressed);
        let (mut definitions, mut repetitions, mut values) = (Vec::new(), Vec::new(), Vec::new());
        let mut slots_read = 0;
        for start in (0..chunk.rows).step_by(ROWS_PER_PAGE) {
            let wanted = ROWS_PER_PAGE.min(chunk.rows - start);
            let (rows, _, slots) = reader
                .read_records(wanted, Some(&mut definitions), Some(&mut repetitions), &mut values)
                .map_err(|error| damaged(&error))?;
            if rows != wanted {
                return Err(damaged(&"a column has fewer rows than its footer says").into());
            }
            slots_read += slots as i64;
            // arrow-rs gives no levels of a kind whose highest is 0.
            definitions.resize(slots, 0);
            repetitions.resize(slots, 0);
            let (slots, mut page) =
                self.levels(to.depth, repetitions.drain(..).zip(definitions.drain(..)));
            if let Values::Converted(conversion) = &self.values {
                let start = page.len();
                values
                    .iter()
                    .try_for_each(|value| conversion.append(physical(value), &mut page))
                    .map_err(|held| {
                    let message =
                        format!("the column {:?} of {} holds {held}", chunk.column, chunk.file);
                    Error::new(ErrorKind::Unsupported, message)
                })?;
                if conversion.from == StoredType::Boolean {
                    let bits: MutableBitmap = page.drain(start..).map(|byte| byte == 1).collect();
                    page.extend(bits.as_slice());
                }
            }
            values.clear();
            pages.data(slots, Encoding::PLAIN, &page)?;
        }
        if slots_read != chunk.meta.num_values {
            return Err(damaged(&"a column has not as many values as its footer says").into());
        }
        Ok(pages.finish(to.path.clone(), to.element.type_.unwrap_or(Type::INT32)))
    }

    /// How many of the stored repetition and definition `levels` are kept, and the start of a page
    /// that has them.
    fn levels(&self, to: Depth, levels: impl Iterator<Item = (i16, i16)>) -> (usize, Vec<u8>) {
        let kept = match self.values {
            Values::Converted(_) => self.stored.depth,
            Values::NullsBelow(depth) => depth,
        };
        let (repetitions, definitions): (Vec<u32>, Vec<u32>) = levels
            .filter(|(repetition, _)| *repetition <= kept.repetition)
            .map(|(repetition, definition)| {
                (repetition as u32, definition.min(kept.definition) as u32)
            })
            .unzip();
        let mut page = Vec::new();
        for (levels, highest) in [(&repetitions, to.repetition), (&definitions, to.definition)] {
            if highest > 0 {
                let mut encoded = Vec::new();
                encode_bit_packed(levels, bit_width(highest), &mut encoded);
                page.extend((encoded.len() as u32).to_le_bytes());
                page.extend(encoded);
            }
        }
        (definitions.len(), page)
    }

    fn reader<T: DataType>(&self, chunk: &StoredChunk) -> Result<ColumnReaderImpl<T>> {
        let (depth, codec) = (self.stored.depth, compression(chunk)?);
        let open = || {
            let mut leaf = types::Type::primitive_type_builder("", T::get_physical_type());
            if T::get_physical_type() == ArrowType::FIXED_LEN_BYTE_ARRAY {
                leaf = leaf.with_length(self.stored.element.type_length.unwrap_or(-1));
            }
            let (leaf, path) = (Arc::new(leaf.build()?), chunk.column.into());
            let leaf =
                Arc::new(ColumnDescriptor::new(leaf, depth.definition, depth.repetition, path));
            let meta = ColumnChunkMetaData::builder(leaf.clone())
                .set_compression(codec)
                .set_num_values(chunk.meta.num_values)
                .set_total_compressed_size(chunk.pages.len() as i64)
                .build()?;
            let pages =
                SerializedPageReader::new(Arc::new(chunk.pages.clone()), &meta, chunk.rows, None)?;
            parquet::errors::Result::<_>::Ok(ColumnReaderImpl::new(leaf, Box::new(pages)))
        };
        Ok(open()
            .map_err(|error| Error::damaged(format!("the data file {}", chunk.file), error))?)
    }
}

fn compression(chunk: &StoredChunk) -> Result<Compression> {
    Ok(match chunk.meta.codec {
        CompressionCodec::UNCOMPRESSED => Compression::UNCOMPRESSED,
        CompressionCodec::SNAPPY => Compression::SNAPPY,
        CompressionCodec::GZIP => Compression::GZIP(Default::default()),
        CompressionCodec::BROTLI => Compression::BROTLI(Default::default()),
        CompressionCodec::LZ4 => Compression::LZ4,
        CompressionCodec::ZSTD => Compression::ZSTD(Default::default()),
        CompressionCodec::LZ4_RAW => Compression::LZ4_RAW,
        _ => delta_ops::bail!(
            Unsupported,
            "the column {:?} of {} is compressed with LZO or an unknown codec; rewrite it with Spark and Snappy",
            chunk.column,
            chunk.file
        ),
    })
}

fn bit_width(highest_level: i16) -> usize {
    (i16::BITS - highest_level.leading_zeros()) as usize
}

/// Wraps as Spark's own arithmetic does, which is what makes its most distant times come back.
fn instant(value: &data_type::Int96) -> Physical<'_> {
    let [low, high, day] = [0, 1, 2].map(|word| value.data()[word]);
    let nanos = (u64::from(high) << 32 | u64::from(low)) as i64;
    let midnight = (i64::from(day as i32) - EPOCH_DAY).wrapping_mul(86_400_000_000);
    Physical::Int96 { micros: midnight.wrapping_add(nanos / 1000), has_nanos: nanos % 1000 != 0 }
}
