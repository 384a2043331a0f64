//! What one pass learns of one column.

use polars::prelude::*;
use polars_compute::hyperloglogplus::HyperLogLog;
use polars_core::chunked_array::ops::row_encode::encode_rows_unordered;
use polars_utils::total_ord::canonical_f64;

use super::numbers::Numbers;
use crate::error::Result;
use crate::types::visible;

/// What a column's `Numbers` are of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Measure {
    /// The values of numbers and booleans.
    Value,
    /// The days or microseconds since 1970 of dates and timestamps.
    Time,
    /// The characters of strings, the bytes of binaries, and the items of arrays and maps.
    Length,
    /// Structs have nothing to measure.
    Nothing,
}

pub(super) struct Summary {
    pub field: Field,
    pub measure: Measure,
    /// How many values are not null.
    pub count: u64,
    pub nulls: u64,
    pub numbers: Numbers,
    /// The least and the greatest value, once there are any.
    pub bounds: Option<Series>,
    sketch: Box<HyperLogLog<[u8]>>,
}

impl Summary {
    pub fn new(field: Field) -> Self {
        let dtype = &field.dtype;
        let measure = match dtype {
            _ if dtype.is_numeric() || dtype.is_bool() => Measure::Value,
            _ if dtype.is_temporal() => Measure::Time,
            _ if is_text(dtype) || dtype.is_binary() || dtype.is_list() => Measure::Length,
            _ => Measure::Nothing,
        };
        let has_fractions = dtype.is_float() || matches!(dtype, DataType::Decimal(_, 1..));
        let numbers = Numbers::new(!has_fractions);
        Self { field, measure, count: 0, nulls: 0, numbers, bounds: None, sketch: Box::default() }
    }

    pub fn add(&mut self, values: &Series) -> Result<()> {
        self.nulls += values.null_count() as u64;
        if values.null_count() == values.len() {
            return Ok(());
        }
        let mut values = values.drop_nulls();
        if is_text(values.dtype()) {
            values = values.cast(&DataType::String)?;
        }
        self.count += values.len() as u64;
        self.add_to_sketch(&values)?;
        if !values.dtype().is_nested() {
            self.widen_bounds(&values)?;
        }
        match self.measure {
            Measure::Value => self.numbers.add(&values),
            Measure::Time => self.numbers.add(&values.to_physical_repr()),
            Measure::Length => self.numbers.add(&lengths(&values)?),
            Measure::Nothing => Ok(()),
        }
    }

    /// An estimate, with a standard error of 0.8%.
    pub fn distinct(&self) -> u64 {
        self.count.min(self.sketch.count() as u64)
    }

    /// Polars passes over NaN unless there is nothing else.
    fn widen_bounds(&mut self, values: &Series) -> Result<()> {
        let bounds_of = |values: &Series| {
            let mut bounds = values.min_reduce()?.into_series(PlSmallStr::EMPTY);
            bounds.append_owned(values.max_reduce()?.into_series(PlSmallStr::EMPTY))?;
            PolarsResult::Ok(bounds)
        };
        let mut bounds = bounds_of(values)?;
        if let Some(earlier) = &self.bounds {
            bounds = bounds_of(&bounds.append(earlier)?.rechunk())?;
        }
        self.bounds = Some(bounds);
        Ok(())
    }

    fn add_to_sketch(&mut self, values: &Series) -> Result<()> {
        let (sketch, values) = (&mut *self.sketch, values.to_physical_repr());
        match values.dtype() {
            DataType::String | DataType::Binary => {
                let values = values.cast(&DataType::Binary)?;
                values
                    .binary()?
                    .downcast_iter()
                    .flat_map(|chunk| chunk.values_iter())
                    .for_each(|bytes| sketch.add(bytes));
            }
            dtype if dtype.is_float() => {
                let values = values.cast(&DataType::Float64)?;
                let values = values.f64()?.into_no_null_iter();
                values.for_each(|value| sketch.add(&canonical_f64(value).to_le_bytes()));
            }
            DataType::Int128 => {
                values
                    .i128()?
                    .into_no_null_iter()
                    .for_each(|value| sketch.add(&value.to_le_bytes()));
            }
            dtype if dtype.is_signed_integer() => {
                let values = values.cast(&DataType::Int64)?;
                values
                    .i64()?
                    .into_no_null_iter()
                    .for_each(|value| sketch.add(&value.to_le_bytes()));
            }
            _ => {
                let rows = encode_rows_unordered(&[visible(&values).into_column()])?;
                rows.downcast_iter()
                    .flat_map(|chunk| chunk.values_iter())
                    .for_each(|bytes| sketch.add(bytes));
            }
        }
        Ok(())
    }
}

fn is_text(dtype: &DataType) -> bool {
    dtype.is_string() || dtype.is_categorical() || dtype.is_enum()
}

fn lengths(values: &Series) -> Result<Series> {
    Ok(match values.dtype() {
        DataType::String => values.str()?.str_len_chars().into_series(),
        DataType::Binary => values.binary()?.size_bytes().into_series(),
        _ => values.list()?.lst_lengths().into_series(),
    })
}
