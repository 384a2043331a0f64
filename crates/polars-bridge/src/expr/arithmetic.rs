//! Arithmetic that is exact or fails. Polars' integers wrap, and its decimal products round.

use polars::prelude::*;

use super::literal;

/// How many more places a decimal quotient has than its dividend.
const QUOTIENT_PLACES: usize = 10;

/// `left op right`, where an integer result that does not fit `integer` is an error.
pub(super) fn exact(
    left: (Expr, DataType),
    op: Operator,
    right: (Expr, DataType),
    integer: &DataType,
) -> Expr {
    let ((left, left_type), (right, right_type)) = (as_decimal(left, &right.1), right);
    let (right, right_type) = as_decimal((right, right_type), &left_type);
    let scale = |dtype: &DataType| match dtype {
        DataType::Decimal(_, scale) => Some(*scale),
        _ => None,
    };
    let widened = |places: usize| left.clone().strict_cast(DataType::Decimal(38, places.min(38)));
    match (op, scale(&left_type), scale(&right_type)) {
        (Operator::Plus | Operator::Minus | Operator::Multiply, None, None)
            if left_type.is_integer() && right_type.is_integer() =>
        {
            let is_small = |dtype: &DataType| {
                matches!(dtype, DataType::Int8 | DataType::Int16 | DataType::Int32)
            };
            let room = if is_small(&left_type) && is_small(&right_type) {
                DataType::Int64
            } else {
                DataType::Int128
            };
            binary_expr(left.cast(room.clone()), op, right.cast(room)).strict_cast(integer.clone())
        }
        (Operator::Multiply, Some(a), Some(b)) => widened(a + b) * right,
        (Operator::TrueDivide | Operator::RustDivide, Some(a), _) if !right_type.is_float() => {
            binary_expr(widened(a + QUOTIENT_PLACES), op, right)
        }
        _ => binary_expr(left, op, right),
    }
}

/// The opposite of an integer, or an error if that does not fit `integer`.
pub(super) fn opposite(value: Expr, integer: &DataType) -> Expr {
    // Polars cannot negate its widest integers.
    (lit(0).cast(DataType::Int128) - value.cast(DataType::Int128)).strict_cast(integer.clone())
}

/// A literal such as `1.1` is a decimal when it meets one.
fn as_decimal((expr, dtype): (Expr, DataType), other: &DataType) -> (Expr, DataType) {
    let float =
        literal::value(&expr).filter(|value| value.dtype().is_float() && other.is_decimal());
    let decimal = float.and_then(|value| literal::decimals(&value.cast(&DataType::String).ok()?));
    decimal
        .and_then(|value| Some((literal::from_value(&value)?, value.dtype().clone())))
        .unwrap_or((expr, dtype))
}
