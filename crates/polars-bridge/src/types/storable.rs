//! The last check on values before they go into a file, on every path.

use delta_ops::bail;
use polars::prelude::*;

use super::{has_part, visible};
use crate::error::Result;

/// Fails unless `values` are of the column's `dtype`, in fact and not only in name: Polars' rounding,
/// its unchecked constructors and its Parquet decoder all give decimals with too many digits.
pub(crate) fn ensure_storable(column: &str, values: &Series, dtype: &DataType) -> Result<()> {
    if values.dtype() != dtype {
        bail!(
            InvalidInput,
            "the column {column:?} is {dtype} in the table but {} in the input; cast it first",
            values.dtype()
        );
    }
    if has_part(dtype, |part| part.is_list() && has_part(part, DataType::is_null)) {
        bail!(
            Unsupported,
            "the column {column:?} has a void within an array or a map, which a data file cannot hold; overwrite the table with a schema that gives it a type"
        );
    }
    ensure_digits_fit(column, values)
}

/// Fails on a decimal with too many digits that is one value for every row, as Polars panics when
/// it spreads that out.
pub(crate) fn ensure_spreadable(values: &Column) -> Result<()> {
    match values.as_scalar_column().map(|constant| constant.scalar().value()) {
        Some(AnyValue::Decimal(digits, precision, scale)) => {
            let one = Int128Chunked::from_vec(PlSmallStr::EMPTY, vec![*digits]);
            ensure_digits_fit(
                values.name(),
                &one.into_decimal_unchecked(*precision, *scale).into_series(),
            )
        }
        _ => Ok(()),
    }
}

fn ensure_digits_fit(column: &str, values: &Series) -> Result<()> {
    match values.dtype() {
        DataType::Decimal(precision, scale) => {
            let limit = 10_u128.pow(*precision as u32);
            let is_too_long = |digits: &i128| digits.unsigned_abs() >= limit;
            let arrays = values.decimal()?.physical().downcast_iter();
            // What lies under a null may be anything, but is rarely worth the slower look.
            let suspects = arrays.filter(|array| array.values().iter().any(is_too_long));
            if let Some(digits) =
                suspects.flat_map(|array| array.non_null_values_iter()).find(is_too_long)
            {
                let value = AnyValue::Decimal(digits, 38, *scale);
                bail!(
                    InvalidInput,
                    "the value {value} does not fit the column {column:?}, which is decimal({precision},{scale}); widen the column, or leave that row out"
                );
            }
            Ok(())
        }
        dtype if !has_part(dtype, DataType::is_decimal) => Ok(()),
        DataType::List(_) => ensure_digits_fit(column, &visible(values).list()?.get_inner()),
        _ => {
            visible(values).struct_()?.fields_as_series().iter().try_for_each(|field| {
                ensure_digits_fit(&format!("{column}.{}", field.name()), field)
            })
        }
    }
}
