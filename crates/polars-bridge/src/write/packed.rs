//! Columns packed tightly into blocks of bytes, for rows that wait in a temporary file.
//!
//! Writing and reading that file is most of what a Z-order adds to a compaction. Arrow's own
//! format takes 16 bytes for every decimal and string, and so three times the room for a typical
//! table. Here numbers take as few bytes as their range needs. Rows are picked as they are packed,
//! and put in order as they are unpacked.

use std::io::Cursor;
use std::ops::Range;

use polars::prelude::*;
use polars_arrow::array::{Array, BinaryViewArray, PrimitiveArray, View};
use polars_arrow::bitmap::Bitmap;
use polars_buffer::Buffer;

use super::footprint::compact;
use crate::error::Result;
use crate::parquet::dictionary::{self, Dictionary};

/// Some rows of a frame, and their columns so far.
#[derive(Default)]
pub(super) struct Block {
    pub rows: Vec<IdxSize>,
    pub bytes: Vec<u8>,
}

/// Appends to each block its own rows of `values`.
pub(super) fn pack(values: &Series, blocks: &mut [Block]) -> Result<()> {
    let values = values.rechunk();
    if values.dtype().is_nested() || values.dtype().is_null() {
        return blocks.iter_mut().try_for_each(|block| pack_as_arrow(&values, block));
    }
    let validity = values.rechunk_validity().filter(|valid| valid.unset_bits() > 0);
    for Block { rows, bytes } in blocks.iter_mut() {
        bytes.push(validity.is_some().into());
        if let Some(valid) = &validity {
            bytes.extend(rows.iter().map(|row| u8::from(valid.get_bit(*row as usize))));
        }
    }
    fn slice<T: PolarsNumericType>(values: &ChunkedArray<T>) -> &[T::Native] {
        values.downcast_as_array().values()
    }
    let values = values.to_physical_repr();
    match values.dtype() {
        DataType::Int32 => pack_numbers(slice(values.i32()?), i128::from, blocks),
        DataType::Int64 => pack_numbers(slice(values.i64()?), i128::from, blocks),
        DataType::Int128 => pack_numbers(slice(values.i128()?), i128::from, blocks),
        DataType::Float32 => pack_numbers(slice(values.f32()?), |n| n.to_bits().into(), blocks),
        DataType::Float64 => pack_numbers(slice(values.f64()?), |n| n.to_bits().into(), blocks),
        DataType::String | DataType::Binary => {
            pack_texts(values.cast(&DataType::Binary)?.binary()?.downcast_as_array(), blocks)
        }
        _ => pack_numbers(slice(values.cast(&DataType::Int32)?.i32()?), i128::from, blocks),
    }
    Ok(())
}

/// Each block gets the distinct strings and then a key for each row, if those strings are few.
/// Otherwise it gets the length of each row's string, and then the strings.
fn pack_texts(texts: &BinaryViewArray, blocks: &mut [Block]) {
    let mut distinct = Vec::new();
    let keys = dictionary::build(texts).and_then(|Dictionary { values, keys }| {
        for text in values.as_any().downcast_ref::<BinaryViewArray>()?.values_iter() {
            distinct.extend((text.len() as u32).to_le_bytes());
            distinct.extend(text);
        }
        // A dictionary has no key for a null.
        let mut keys = keys.into_iter();
        let key = |row| if texts.is_valid(row) { keys.next().unwrap_or(0) } else { 0 };
        let is_small = distinct.len() * blocks.len() < texts.len();
        is_small.then(|| Vec::from_iter((0..texts.len()).map(key)))
    });
    let distinct = if keys.is_some() { &distinct[..] } else { &[] };
    for Block { bytes, .. } in blocks.iter_mut() {
        bytes.extend(distinct.len().to_le_bytes());
        bytes.extend(distinct);
    }
    match keys {
        Some(keys) if !distinct.is_empty() => pack_numbers(&keys, i128::from, blocks),
        _ => {
            pack_numbers(texts.views(), |view| view.length.into(), blocks);
            for Block { rows, bytes } in blocks {
                rows.iter().for_each(|row| bytes.extend_from_slice(texts.value(*row as usize)));
            }
        }
    }
}

/// Each block gets the lowest number, a width, and then how far each of its own lies above that.
pub(super) fn pack_numbers<T: Copy>(
    values: &[T],
    number: impl Fn(T) -> i128 + Copy,
    blocks: &mut [Block],
) {
    fn pack_steps<const WIDTH: usize>(block: &mut Block, step: impl Fn(usize) -> u128) {
        let start = block.bytes.len();
        block.bytes.resize(start + WIDTH * block.rows.len(), 0);
        for (slot, row) in
            block.bytes[start..].as_chunks_mut::<WIDTH>().0.iter_mut().zip(&block.rows)
        {
            slot.copy_from_slice(&step(*row as usize).to_le_bytes()[..WIDTH]);
        }
    }
    let (lowest, highest) =
        values.iter().fold((i128::MAX, i128::MIN), |(lowest, highest), value| {
            (lowest.min(number(*value)), highest.max(number(*value)))
        });
    let width = match highest.abs_diff(lowest).max(1).ilog2() as u8 / 8 + 1 {
        narrow @ ..=4 => narrow,
        wide => wide.next_power_of_two(),
    };
    let step = |row: usize| number(values[row]).wrapping_sub(lowest) as u128;
    for block in blocks {
        block.bytes.extend(lowest.to_le_bytes());
        block.bytes.push(width);
        match width {
            1 => pack_steps::<1>(block, step),
            2 => pack_steps::<2>(block, step),
            3 => pack_steps::<3>(block, step),
            4 => pack_steps::<4>(block, step),
            8 => pack_steps::<8>(block, step),
            _ => pack_steps::<16>(block, step),
        }
    }
}

fn pack_as_arrow(values: &Series, block: &mut Block) -> Result<()> {
    let mut rows = compact(values.take_slice(&block.rows)?.into_frame())?;
    let mut bytes = Vec::new();
    IpcWriter::new(&mut bytes).with_compat_level(CompatLevel::newest()).finish(&mut rows)?;
    block.bytes.extend(bytes.len().to_le_bytes());
    block.bytes.extend(bytes);
    Ok(())
}

/// Blocks that have been read back, and are unpacked column by column in the order of packing.
pub(super) struct Unpacker {
    bytes: Buffer<u8>,
    /// Where each block's next column starts, and its rows among those of all the blocks.
    blocks: Vec<(usize, Range<usize>)>,
    /// Where each of those rows goes in a column.
    pub destinations: Vec<IdxSize>,
}

impl Unpacker {
    /// `blocks` gives the length and the number of rows of each block in `bytes`.
    pub fn new(bytes: Vec<u8>, blocks: impl Iterator<Item = (usize, usize)>) -> Result<Self> {
        if u32::try_from(bytes.len()).is_err() {
            delta_ops::bail!(Unsupported, "a few rows take over 4 GiB; split the largest values");
        }
        let (mut end, mut rows) = (0, 0);
        let blocks = blocks.map(|(length, count)| {
            (end, rows) = (end + length, rows + count);
            (end - length, rows - count..rows)
        });
        let blocks = blocks.collect();
        Ok(Self { bytes: bytes.into(), blocks, destinations: (0..rows as IdxSize).collect() })
    }

    pub fn bytes(&self) -> usize {
        self.bytes.len()
    }

    /// The next column.
    pub fn column(&mut self, dtype: &DataType) -> Result<Series> {
        if dtype.is_nested() || dtype.is_null() {
            return self.arrow_column(dtype);
        }
        let validity = self.validity();
        fn series<T: NumericNative>(values: Vec<T>, validity: Option<Bitmap>) -> Result<Series> {
            let array = PrimitiveArray::from_vec(values).with_validity(validity);
            Ok(Series::from_arrow(PlSmallStr::EMPTY, array.boxed())?)
        }
        let physical = match dtype.to_physical() {
            DataType::Int64 => series(self.numbers(|n| n as i64), validity)?,
            DataType::Int128 => series(self.numbers(|n| n), validity)?,
            DataType::Float32 => series(self.numbers(|n| f32::from_bits(n as u32)), validity)?,
            DataType::Float64 => series(self.numbers(|n| f64::from_bits(n as u64)), validity)?,
            DataType::String | DataType::Binary => self.texts(dtype, validity),
            _ => series(self.numbers(|n| n as i32), validity)?,
        };
        Ok(match dtype {
            DataType::Decimal(precision, scale) => {
                physical.i128()?.clone().into_decimal_unchecked(*precision, *scale).into_series()
            }
            DataType::Datetime(unit, zone) => physical.into_datetime(*unit, zone.clone()),
            _ => physical.cast(dtype)?,
        })
    }

    fn validity(&mut self) -> Option<Bitmap> {
        let mut valid: Option<Vec<bool>> = None;
        for (at, rows) in &mut self.blocks {
            if take(&self.bytes, at, 1) == [1] {
                let valid = valid.get_or_insert_with(|| vec![true; self.destinations.len()]);
                let flags = take(&self.bytes, at, rows.len()).iter();
                flags
                    .zip(&self.destinations[rows.clone()])
                    .for_each(|(flag, to)| valid[*to as usize] = *flag == 1);
            }
        }
        valid.map(Bitmap::from_iter)
    }

    /// The next column, which was packed as numbers alone.
    pub fn numbers<T: Copy + Default>(&mut self, convert: impl Fn(i128) -> T) -> Vec<T> {
        let mut values = vec![T::default(); self.destinations.len()];
        for (at, rows) in &mut self.blocks {
            let destinations = &self.destinations[rows.clone()];
            read_numbers(&self.bytes, at, destinations, |to, number| values[to] = convert(number));
        }
        values
    }

    /// Long strings stay where they are in the blocks.
    fn texts(&mut self, dtype: &DataType, validity: Option<Bitmap>) -> Series {
        let (mut views, mut distinct) =
            (vec![View::default(); self.destinations.len()], Vec::new());
        let view = |at: &mut usize, length: usize| {
            let offset = *at as u32;
            View::new_from_bytes(take(&self.bytes, at, length), 0, offset)
        };
        for (at, rows) in &mut self.blocks {
            let end = usize::from_le_bytes(take_array(&self.bytes, at)) + *at;
            distinct.clear();
            while *at < end {
                let length = u32::from_le_bytes(take_array(&self.bytes, at));
                distinct.push(view(at, length as usize));
            }
            let destinations = &self.destinations[rows.clone()];
            if !distinct.is_empty() {
                read_numbers(&self.bytes, at, destinations, |to, key| {
                    views[to] = distinct[key as usize]
                });
                continue;
            }
            // The strings follow their lengths, which follow the lowest of them and their width.
            let mut text = *at + 17 + usize::from(self.bytes[*at + 16]) * rows.len();
            read_numbers(&self.bytes, at, destinations, |to, length| {
                views[to] = view(&mut text, length as usize)
            });
            *at = text;
        }
        let (kind, buffers) = (ArrowDataType::BinaryView, vec![self.bytes.clone()].into());
        // SAFETY: each view was made from its own bytes in the one buffer. If the column is of
        // strings, so were the values that we packed into a file which no one else can open.
        #[allow(unsafe_code)]
        unsafe {
            let bytes = BinaryViewArray::new_unchecked(
                kind,
                views.into(),
                buffers,
                validity,
                None,
                self.bytes.len(),
            );
            let bytes = BinaryChunked::with_chunk(PlSmallStr::EMPTY, bytes);
            if dtype.is_string() {
                bytes.to_string_unchecked().into_series()
            } else {
                bytes.into_series()
            }
        }
    }

    fn arrow_column(&mut self, dtype: &DataType) -> Result<Series> {
        let mut values = Series::new_empty(PlSmallStr::EMPTY, dtype);
        for (at, _) in &mut self.blocks {
            let length = usize::from_le_bytes(take_array(&self.bytes, at));
            let rows = IpcReader::new(Cursor::new(take(&self.bytes, at, length))).finish()?;
            values.append(rows[0].as_materialized_series())?;
        }
        let mut order = vec![0; self.destinations.len()];
        self.destinations.iter().zip(0..).for_each(|(to, from)| order[*to as usize] = from);
        Ok(values.rechunk().take_slice(&order)?)
    }
}

/// Reads one block's numbers, and gives each to `put` with its destination.
fn read_numbers(
    bytes: &[u8],
    at: &mut usize,
    destinations: &[IdxSize],
    put: impl FnMut(usize, i128),
) {
    fn read_steps<const WIDTH: usize>(
        steps: &[u8],
        lowest: i128,
        destinations: &[IdxSize],
        mut put: impl FnMut(usize, i128),
    ) {
        for (step, to) in steps.as_chunks::<WIDTH>().0.iter().zip(destinations) {
            let mut whole = [0; 16];
            whole[..WIDTH].copy_from_slice(step);
            put(*to as usize, lowest.wrapping_add(i128::from_le_bytes(whole)));
        }
    }
    let (lowest, [width]) = (i128::from_le_bytes(take_array(bytes, at)), take_array(bytes, at));
    let steps = take(bytes, at, usize::from(width) * destinations.len());
    match width {
        1 => read_steps::<1>(steps, lowest, destinations, put),
        2 => read_steps::<2>(steps, lowest, destinations, put),
        3 => read_steps::<3>(steps, lowest, destinations, put),
        4 => read_steps::<4>(steps, lowest, destinations, put),
        8 => read_steps::<8>(steps, lowest, destinations, put),
        _ => read_steps::<16>(steps, lowest, destinations, put),
    }
}

fn take<'a>(bytes: &'a [u8], at: &mut usize, length: usize) -> &'a [u8] {
    *at += length;
    &bytes[*at - length..*at]
}

fn take_array<const LENGTH: usize>(bytes: &[u8], at: &mut usize) -> [u8; LENGTH] {
    take(bytes, at, LENGTH).as_chunks().0[0]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_few_distinct_strings_take_a_byte_a_row() -> Result<()> {
        let words = [Some("longer than the twelve bytes of a view"), None, Some("")];
        let texts = Series::new("".into(), Vec::from_iter((0..3000).map(|row| words[row % 3])));
        let mut blocks = [Block { rows: (0..3000).collect(), bytes: Vec::new() }];
        pack(&texts, &mut blocks)?;
        let [Block { bytes, .. }] = blocks;
        let size = bytes.len();
        // One more is for its validity.
        assert!(size < 2 * 3000 + 100, "{size}");
        assert!(
            Unpacker::new(bytes, [(size, 3000)].into_iter())?
                .column(texts.dtype())?
                .equals_missing(&texts)
        );
        Ok(())
    }

    #[test]
    fn every_type_comes_back_in_the_order_asked_for() -> Result<()> {
        let long = "more than the twelve bytes of a view";
        let text = Series::new("".into(), [Some(long), None, Some(""), Some("é")]);
        let small = Series::new("".into(), [Some(-128), Some(127), None, Some(0)]);
        let large = Series::new("".into(), [i64::MIN, i64::MAX, 0, -1]);
        let digits = 10_i128.pow(38) - 1;
        let decimal = Int128Chunked::from_vec("".into(), vec![-digits, digits, 0, 5]);
        let mut columns = vec![
            text.cast(&DataType::Binary)?,
            StructChunked::from_series("".into(), 4, [&text].into_iter())?.into_series(),
            text,
            Series::new("".into(), [5, 1 << 20, -9, 0]),
            large.clone().into_datetime(TimeUnit::Microseconds, Some(TimeZone::UTC)),
            large,
            decimal.into_decimal_unchecked(38, 2).into_series(),
            Series::new("".into(), [-0.0, f64::NAN, f64::MIN, 1.5]),
            Series::full_null("".into(), 4, &DataType::Null),
        ];
        use DataType::{Boolean, Date, Float32, Int8, Int16, Int32};
        for dtype in [Boolean, Int8, Int16, Int32, Float32, Date, DataType::Decimal(5, 1)] {
            columns.push(small.cast(&dtype)?);
        }

        let mut blocks =
            [vec![3, 0], vec![1], vec![2]].map(|rows| Block { rows, bytes: Vec::new() });
        columns.iter().try_for_each(|values| pack(values, &mut blocks))?;
        let bytes = blocks.iter().flat_map(|block| block.bytes.clone()).collect();
        let sizes = blocks.iter().map(|block| (block.bytes.len(), block.rows.len()));
        let mut unpacker = Unpacker::new(bytes, sizes)?;
        unpacker.destinations = vec![0, 3, 2, 1];
        for values in columns {
            let (found, wanted) = (unpacker.column(values.dtype())?, values.reverse());
            assert_eq!(found.dtype(), wanted.dtype());
            assert_eq!(
                format!("{:?}", Vec::from_iter(found.iter())),
                format!("{:?}", Vec::from_iter(wanted.iter()))
            );
        }
        Ok(())
    }
}
