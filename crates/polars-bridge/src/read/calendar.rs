//! Telling the leaves in which Spark stored old dates in the Julian calendar.
//!
//! Spark before 3.0 did so always, and later ones do when asked, as Databricks is by default.

use delta_ops::calendar::{FIRST_PLAIN_DAY, FIRST_PLAIN_MICROS, GREGORIAN_VERSION, VERSION_KEY};
use delta_ops::{DataFile, PrimitiveType, Stat, StatsReader, Value};
use polars::prelude::TimeUnit;
use polars_parquet_format::ColumnMetaData;

use crate::parquet::{Calendar, Footer, StoredType};

const NAMES_OF_UTC: [&str; 6] = ["UTC", "Etc/UTC", "GMT", "Etc/GMT", "Z", "+00:00"];

/// The calendar that the file's writer used for values of this type.
pub(super) fn of_writer(footer: &Footer, stored: StoredType) -> Calendar {
    let (first_gregorian_version, mark) = match stored {
        StoredType::Int96 => (GREGORIAN_VERSION, "org.apache.spark.legacyINT96"),
        StoredType::Date | StoredType::Timestamp { is_utc: true, .. } => {
            ("3.0.0", "org.apache.spark.legacyDateTime")
        }
        _ => return Calendar::Gregorian,
    };
    let is_old = footer.note(VERSION_KEY).is_some_and(|version| version < first_gregorian_version);
    if !is_old && footer.note(mark).is_none() {
        return Calendar::Gregorian;
    }
    let zone = footer.note("org.apache.spark.timeZone");
    Calendar::Julian { written_in_utc: zone.is_some_and(|zone| NAMES_OF_UTC.contains(&zone)) }
}

/// Whether a chunk's own bounds show that it has no value on which the calendars differ.
pub(super) fn chunk_is_recent(chunk: &ColumnMetaData, stored: StoredType) -> bool {
    let Some(statistics) = &chunk.statistics else { return false };
    let min = statistics.min_value.as_deref().unwrap_or_default();
    let is_recent = match stored {
        StoredType::Date => min.try_into().map(|min| i32::from_le_bytes(min) >= FIRST_PLAIN_DAY),
        StoredType::Timestamp { unit, .. } => min.try_into().map(|min| {
            let micros_per_unit = if unit == TimeUnit::Milliseconds { 1000 } else { 1 };
            i64::from_le_bytes(min).saturating_mul(micros_per_unit) >= FIRST_PLAIN_MICROS
        }),
        _ => Ok(false),
    };
    is_recent.unwrap_or(false) || statistics.null_count == Some(chunk.num_values)
}

/// Whether the log's bounds show the same of the leaf at this physical path.
pub(super) fn logged_as_recent(file: &DataFile, path: &[String], kind: &PrimitiveType) -> bool {
    let first =
        if *kind == PrimitiveType::Date { FIRST_PLAIN_DAY.into() } else { FIRST_PLAIN_MICROS };
    let mut is_recent = false;
    let stats = file.stats.as_deref().unwrap_or_default();
    StatsReader::new(vec![(path.to_vec(), kind.clone())]).read(stats, |_, stat| {
        is_recent |= match stat {
            Stat::Min(Value::Int(min)) => min >= first,
            Stat::Nulls(nulls) => Some(nulls) == file.physical_rows(),
            _ => false,
        };
    });
    is_recent
}
