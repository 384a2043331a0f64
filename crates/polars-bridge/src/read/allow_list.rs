//! The types, encodings and codecs that Polars' decoder is trusted with.
//!
//! Each entry is there because `interop/tests/test_random_parquet.py` shows that Polars reads it
//! as Spark does, at any depth. All else is transcoded.

use delta_ops::PrimitiveType;
use polars::prelude::*;
use polars_arrow::datatypes::ArrowDataType as Arrow;
use polars_parquet_format::{ColumnMetaData, CompressionCodec, Encoding, Type};

use crate::parquet::{Conversion, PlacedLeaf, StoredType};
use crate::types::polars_type;

/// The type that Polars decodes the leaf to, if it can do so and then cast to the table's type.
pub(super) fn decoded_type(conversion: &Conversion, leaf: &PlacedLeaf) -> Option<Arrow> {
    use {PrimitiveType as To, StoredType as From};
    let physical = leaf.element.type_?;
    let wanted = arrow_type(&conversion.to);
    match (conversion.from, &conversion.to) {
        (From::Integer { bits: ..=32, signed: true }, To::Integer | To::Long | To::Double) => {
            Some(Arrow::Int32)
        }
        (From::Float, To::Double) => Some(Arrow::Float32),
        (From::Decimal { precision, scale }, To::Decimal(decimal))
            if scale == i32::from(decimal.scale()) && precision <= decimal.precision().into() =>
        {
            let is_fixed = physical == Type::FIXED_LEN_BYTE_ARRAY;
            let fits = matches!(leaf.element.type_length, Some(1..=16));
            (physical != Type::BYTE_ARRAY && (fits || !is_fixed)).then_some(wanted)
        }
        (From::Int96, _) => conversion.drops_nanoseconds.then_some(wanted),
        (From::Text | From::Binary, _) => (physical == Type::BYTE_ARRAY).then_some(wanted),
        (From::Integer { bits: 8, signed: true }, To::Byte)
        | (From::Integer { bits: 8 | 16, signed: true }, To::Short)
        | (From::Integer { bits: 64, signed: true }, To::Long)
        | (
            From::Timestamp { unit: TimeUnit::Microseconds, .. },
            To::Timestamp | To::TimestampNtz,
        )
        | (From::Boolean, _)
        | (From::Float, To::Float)
        | (From::Double, To::Double)
        | (From::Date, To::Date) => Some(wanted),
        _ => None,
    }
}

/// Whether Polars reads every page of a chunk of `leaf`.
pub(super) fn has_trusted_pages(chunk: &ColumnMetaData, leaf: &PlacedLeaf) -> bool {
    let is_trusted = |encoding: &Encoding| match *encoding {
        Encoding::PLAIN | Encoding::RLE => true,
        Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY => chunk.type_ != Type::BOOLEAN,
        // parquet-mr lists this for levels that are not stored at all. Before RLE, it used it.
        Encoding::BIT_PACKED => {
            leaf.depth.definition == 0 || chunk.encodings.contains(&Encoding::RLE)
        }
        Encoding::DELTA_BINARY_PACKED => matches!(chunk.type_, Type::INT32 | Type::INT64),
        Encoding::DELTA_LENGTH_BYTE_ARRAY | Encoding::DELTA_BYTE_ARRAY => {
            chunk.type_ == Type::BYTE_ARRAY
        }
        Encoding::BYTE_STREAM_SPLIT => matches!(chunk.type_, Type::FLOAT | Type::DOUBLE),
        _ => false,
    };
    chunk.codec != CompressionCodec::LZO && chunk.encodings.iter().all(is_trusted)
}

pub(super) fn arrow_type(kind: &PrimitiveType) -> Arrow {
    polars_type(&kind.clone().into()).to_arrow(CompatLevel::newest())
}
