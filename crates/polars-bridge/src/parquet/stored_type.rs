//! What the values of a leaf column mean, from its physical type and its annotations.

use std::fmt;

use polars::prelude::TimeUnit;
use polars_parquet_format as thrift;
use thrift::{ConvertedType, LogicalType, SchemaElement, Type};

/// The type of a leaf as its file declares it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum StoredType {
    /// Every value is null.
    Null,
    Boolean,
    /// Polars alone writes 128 bits, as 16 bytes with the lowest first.
    Integer {
        bits: u8,
        signed: bool,
    },
    Decimal {
        precision: i32,
        scale: i32,
    },
    Float16,
    Float,
    Double,
    Date,
    /// A time of day.
    Time,
    Timestamp {
        unit: TimeUnit,
        is_utc: bool,
    },
    /// An instant, as nanoseconds within a Julian day number.
    Int96,
    Text,
    Binary,
    /// A type that Delta does not have, in words.
    Other(&'static str),
}

impl StoredType {
    pub fn of(element: &SchemaElement) -> Self {
        let physical = element.type_.unwrap_or(Type::BYTE_ARRAY);
        let annotated = element.logical_type.as_ref().and_then(Self::of_logical);
        let annotated = annotated.or_else(|| Self::of_converted(element));
        match annotated {
            Some(annotated) if annotated.can_be_in(physical, element.type_length) => annotated,
            _ => match physical {
                Type::BOOLEAN => Self::Boolean,
                Type::INT32 => Self::Integer { bits: 32, signed: true },
                Type::INT64 => Self::Integer { bits: 64, signed: true },
                Type::INT96 => Self::Int96,
                Type::FLOAT => Self::Float,
                Type::DOUBLE => Self::Double,
                Type::BYTE_ARRAY | Type::FIXED_LEN_BYTE_ARRAY => Self::Binary,
                _ => Self::Other("an unknown type"),
            },
        }
    }

    fn of_logical(logical: &LogicalType) -> Option<Self> {
        Some(match logical {
            LogicalType::STRING(_) | LogicalType::ENUM(_) | LogicalType::JSON(_) => Self::Text,
            LogicalType::DECIMAL(decimal) => {
                Self::Decimal { precision: decimal.precision, scale: decimal.scale }
            }
            LogicalType::DATE(_) => Self::Date,
            LogicalType::TIME(_) => Self::Time,
            LogicalType::TIMESTAMP(timestamp) => Self::Timestamp {
                unit: match timestamp.unit {
                    thrift::TimeUnit::MILLIS(_) => TimeUnit::Milliseconds,
                    thrift::TimeUnit::MICROS(_) => TimeUnit::Microseconds,
                    thrift::TimeUnit::NANOS(_) => TimeUnit::Nanoseconds,
                },
                is_utc: timestamp.is_adjusted_to_u_t_c,
            },
            LogicalType::INTEGER(integer) => {
                Self::Integer { bits: integer.bit_width as u8, signed: integer.is_signed }
            }
            LogicalType::UNKNOWN(_) => Self::Null,
            LogicalType::FLOAT16(_) => Self::Float16,
            _ => return None,
        })
    }

    /// The annotations that came before logical types.
    fn of_converted(element: &SchemaElement) -> Option<Self> {
        let integer = |bits, signed| Self::Integer { bits, signed };
        let instant = |unit| Self::Timestamp { unit, is_utc: true };
        Some(match element.converted_type? {
            ConvertedType::UTF8 | ConvertedType::ENUM | ConvertedType::JSON => Self::Text,
            ConvertedType::DECIMAL => {
                Self::Decimal { precision: element.precision?, scale: element.scale.unwrap_or(0) }
            }
            ConvertedType::DATE => Self::Date,
            ConvertedType::TIME_MILLIS | ConvertedType::TIME_MICROS => Self::Time,
            ConvertedType::TIMESTAMP_MILLIS => instant(TimeUnit::Milliseconds),
            ConvertedType::TIMESTAMP_MICROS => instant(TimeUnit::Microseconds),
            ConvertedType::INT_8 => integer(8, true),
            ConvertedType::INT_16 => integer(16, true),
            ConvertedType::UINT_8 => integer(8, false),
            ConvertedType::UINT_16 => integer(16, false),
            ConvertedType::UINT_32 => integer(32, false),
            ConvertedType::UINT_64 => integer(64, false),
            ConvertedType::INTERVAL => Self::Other("an interval"),
            _ => return None,
        })
    }

    fn can_be_in(self, physical: Type, length: Option<i32>) -> bool {
        let is_bytes = matches!(physical, Type::BYTE_ARRAY | Type::FIXED_LEN_BYTE_ARRAY);
        match self {
            Self::Integer { bits: 8 | 16 | 32, .. } | Self::Date => physical == Type::INT32,
            Self::Integer { bits: 64, .. } | Self::Timestamp { .. } => physical == Type::INT64,
            Self::Decimal { .. } => is_bytes || matches!(physical, Type::INT32 | Type::INT64),
            Self::Float16 => physical == Type::FIXED_LEN_BYTE_ARRAY && length == Some(2),
            Self::Time => matches!(physical, Type::INT32 | Type::INT64),
            Self::Text => is_bytes,
            other => matches!(other, Self::Null | Self::Other(_)),
        }
    }
}

impl fmt::Display for StoredType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match *self {
            Self::Integer { bits, signed } => {
                let sign = if signed { "a signed" } else { "an unsigned" };
                return write!(f, "{sign} {bits}-bit integer");
            }
            Self::Decimal { precision, scale } => return write!(f, "decimal({precision},{scale})"),
            Self::Null => "nulls",
            Self::Boolean => "a boolean",
            Self::Float16 | Self::Float | Self::Double => "a floating-point number",
            Self::Date => "a date",
            Self::Time => "a time of day",
            Self::Timestamp { .. } | Self::Int96 => "a timestamp",
            Self::Text => "a string",
            Self::Binary => "bytes",
            Self::Other(words) => words,
        })
    }
}
