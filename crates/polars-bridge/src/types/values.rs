//! Between the log's single values and Polars' columns.

use delta_ops::Value;
use polars::prelude::*;

use crate::error::Result;

/// A Polars value in the log's terms. `None` for a null.
pub(crate) fn value_of(value: AnyValue) -> Option<Value<'static>> {
    Some(match value {
        AnyValue::Boolean(value) => Value::Bool(value),
        AnyValue::Decimal(digits, ..) => Value::Decimal(digits),
        AnyValue::Float32(value) => Value::Float(value.into()),
        AnyValue::Float64(value) => Value::Float(value),
        AnyValue::Binary(bytes) => Value::Bytes(bytes.to_vec().into()),
        AnyValue::BinaryOwned(bytes) => Value::Bytes(bytes.into()),
        other => match other.get_str() {
            Some(text) => Value::Text(text.to_owned().into()),
            None => Value::Int(other.extract()?),
        },
    })
}

/// A value for a message.
pub(crate) fn shown(value: AnyValue) -> String {
    super::far_time_text(&value).unwrap_or_else(|| value.to_string())
}

/// Collects values of one type by row. Rows that are never set are null, and take no memory if
/// all are.
#[derive(Clone, Default)]
pub(crate) struct ColumnBuilder {
    numbers: Vec<Option<i128>>,
    floats: Vec<Option<f64>>,
    texts: Vec<Option<PlSmallStr>>,
}

impl ColumnBuilder {
    pub fn set(&mut self, row: usize, value: Value) {
        fn set<T: Clone>(values: &mut Vec<Option<T>>, row: usize, value: T) {
            values.resize(row, None);
            values.push(Some(value));
        }
        match value {
            Value::Bool(value) => set(&mut self.numbers, row, value.into()),
            Value::Int(value) => set(&mut self.numbers, row, value.into()),
            Value::Decimal(digits) => set(&mut self.numbers, row, digits),
            Value::Float(value) => set(&mut self.floats, row, value),
            Value::Text(text) => set(&mut self.texts, row, text.as_ref().into()),
            Value::Bytes(bytes) => {
                set(&mut self.texts, row, String::from_utf8_lossy(&bytes).as_ref().into())
            }
        }
    }

    pub fn finish(self, name: PlSmallStr, rows: usize, dtype: &DataType) -> Result<Column> {
        fn padded<T: Clone>(
            values: Vec<Option<T>>,
            rows: usize,
        ) -> impl Iterator<Item = Option<T>> {
            values.into_iter().chain(std::iter::repeat(None)).take(rows)
        }
        if self.numbers.is_empty() && self.floats.is_empty() && self.texts.is_empty() {
            return Ok(Column::full_null(name, rows, dtype));
        }
        let values = match dtype {
            DataType::String | DataType::Binary => {
                padded(self.texts, rows).collect::<StringChunked>().into_series()
            }
            DataType::Float32 | DataType::Float64 => {
                padded(self.floats, rows).collect::<Float64Chunked>().into_series()
            }
            DataType::Decimal(precision, scale) => padded(self.numbers, rows)
                .collect::<Int128Chunked>()
                .into_decimal_unchecked(*precision, *scale)
                .into_series(),
            _ => padded(self.numbers, rows)
                .map(|value| value.map(|value| value as i64))
                .collect::<Int64Chunked>()
                .into_series(),
        };
        Ok(values.cast(dtype)?.with_name(name).into())
    }
}
