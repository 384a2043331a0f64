//! The lowest and highest value of a column chunk.

use delta_ops::{PrimitiveType, Value};
use polars_arrow::array::{Array, BinaryViewArray, BooleanArray, PrimitiveArray, Utf8ViewArray};
use polars_compute::min_max::MinMaxKernel;
use polars_parquet_format::{Statistics, Type};

use super::schema::{Leaf, decimal_bytes};

/// Longer bounds are left out, so that one huge value does not bloat every footer.
const LONGEST_BOUND: usize = 256;

pub(super) type Bounds = (Value<'static>, Value<'static>);

/// The bounds of the values that are not null. A NaN makes them NaN.
pub(super) fn bounds(values: &dyn Array, kind: &PrimitiveType) -> Option<Bounds> {
    fn of<A: MinMaxKernel + 'static>(
        values: &dyn Array,
        value: impl Fn(A::Scalar<'_>) -> Value<'static>,
    ) -> Option<Bounds> {
        let (min, max) = values.as_any().downcast_ref::<A>()?.min_max_propagate_nan_kernel()?;
        Some((value(min), value(max)))
    }
    let integer = |value: i64| match kind {
        PrimitiveType::Decimal(_) => Value::Decimal(value.into()),
        _ => Value::Int(value),
    };
    None.or_else(|| of::<PrimitiveArray<i64>>(values, integer))
        .or_else(|| of::<PrimitiveArray<i32>>(values, |value| integer(value.into())))
        .or_else(|| of::<PrimitiveArray<i16>>(values, |value| integer(value.into())))
        .or_else(|| of::<PrimitiveArray<i8>>(values, |value| integer(value.into())))
        .or_else(|| of::<PrimitiveArray<i128>>(values, Value::Decimal))
        .or_else(|| of::<PrimitiveArray<f64>>(values, Value::Float))
        .or_else(|| of::<PrimitiveArray<f32>>(values, |value| Value::Float(value.into())))
        .or_else(|| text_bounds(values.as_any().downcast_ref()?))
        .or_else(|| of::<BinaryViewArray>(values, |bytes| Value::Bytes(bytes.to_vec().into())))
        .or_else(|| of::<BooleanArray>(values, Value::Bool))
}

/// Most strings are ruled out by the four bytes that their view holds, without a look at the rest.
fn text_bounds(texts: &Utf8ViewArray) -> Option<Bounds> {
    let mut rows =
        (0..texts.len()).filter(|row| texts.validity().is_none_or(|valid| valid.get_bit(*row)));
    let (views, first) = (texts.views(), rows.next()?);
    let start = |row: usize| u32::from_be_bytes(views[row].prefix.to_le_bytes());
    let (min, max) = rows.fold((first, first), |(min, max), row| {
        let is_lower = start(row) <= start(min) && texts.value(row) < texts.value(min);
        let is_higher = start(row) >= start(max) && texts.value(row) > texts.value(max);
        (if is_lower { row } else { min }, if is_higher { row } else { max })
    });
    Some((
        Value::Text(texts.value(min).to_owned().into()),
        Value::Text(texts.value(max).to_owned().into()),
    ))
}

pub(super) fn is_nan(bounds: &Bounds) -> bool {
    [&bounds.0, &bounds.1]
        .iter()
        .any(|value| matches!(value, Value::Float(value) if value.is_nan()))
}

/// The statistics of a chunk in the file's footer.
pub(super) fn statistics(leaf: &Leaf, nulls: u64, bounds: Option<&Bounds>) -> Statistics {
    let encoded = bounds
        .filter(|bounds| !is_nan(bounds))
        .and_then(|(min, max)| encode(leaf, min, -0.0).zip(encode(leaf, max, 0.0)));
    let (min_value, max_value) = encoded.unzip();
    Statistics {
        null_count: Some(nulls as i64),
        min_value,
        max_value,
        min: None,
        max: None,
        distinct_count: None,
        is_min_value_exact: None,
        is_max_value_exact: None,
    }
}

/// Parquet wants a lower bound of zero to be `-0.0`, and an upper one `+0.0`.
fn encode(leaf: &Leaf, value: &Value, zero: f64) -> Option<Vec<u8>> {
    let integer = |value: i128| match (leaf.physical?, &leaf.kind) {
        (Type::FIXED_LEN_BYTE_ARRAY, PrimitiveType::Decimal(decimal)) => {
            Some(value.to_be_bytes()[16 - decimal_bytes(decimal.precision())..].to_vec())
        }
        (Type::INT32, _) => Some((value as i32).to_le_bytes().to_vec()),
        _ => Some((value as i64).to_le_bytes().to_vec()),
    };
    let bytes = match value {
        Value::Bool(value) => vec![u8::from(*value)],
        Value::Int(value) => integer((*value).into())?,
        Value::Decimal(digits) => integer(*digits)?,
        Value::Float(value) => match (if *value == 0.0 { zero } else { *value }, leaf.physical?) {
            (value, Type::FLOAT) => (value as f32).to_le_bytes().to_vec(),
            (value, _) => value.to_le_bytes().to_vec(),
        },
        Value::Text(text) => text.as_bytes().to_vec(),
        Value::Bytes(bytes) => bytes.to_vec(),
    };
    (bytes.len() <= LONGEST_BOUND).then_some(bytes)
}
