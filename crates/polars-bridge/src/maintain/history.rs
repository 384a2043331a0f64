//! A table's history as a frame.

use delta_ops::{HistoryEntry, Log};
use polars::prelude::*;
use serde_json::Value;

use crate::query_error;

const LEADING: [&str; 3] = ["version", "timestamp", "operation"];
/// The maps that are spread into a column for each key, and the prefix for a key that clashes.
const FLATTENED: [(&str, &str); 2] =
    [("operationParameters", "parameter_"), ("operationMetrics", "metric_")];

/// The last `limit` commits, or all for 0, newest first.
///
/// `version`, `timestamp` (UTC) and `operation` come first, then the commits' other fields, their
/// parameters and their metrics. A parameter or metric whose name is taken gets the prefix
/// `parameter_` or `metric_`.
pub async fn history(log: &Log, limit: usize) -> delta_ops::Result<DataFrame> {
    let entries = log.history((limit > 0).then_some(limit)).await?;
    let versions = Column::new(
        "version".into(),
        Vec::from_iter(entries.iter().map(|entry| entry.version as i64)),
    );
    let micros = entries.iter().map(|entry| entry.timestamp.saturating_mul(1000));
    let times = Int64Chunked::from_iter_values("timestamp".into(), micros)
        .into_datetime(TimeUnit::Microseconds, Some(TimeZone::UTC));
    let operations = Column::new(
        "operation".into(),
        Vec::from_iter(
            entries.iter().map(|entry| entry.info.get("operation").and_then(Value::as_str)),
        ),
    );
    let mut frame = DataFrame::new(entries.len(), vec![versions, times.into_column(), operations])
        .map_err(query_error)?;

    let sections =
        [(None, "info_")].into_iter().chain(FLATTENED.map(|(map, prefix)| (Some(map), prefix)));
    for (map, prefix) in sections {
        let maps: Vec<_> = entries.iter().map(|entry| section(entry, map)).collect();
        let is_shown = |key: &&String| {
            map.is_some()
                || !(LEADING.contains(&key.as_str()) || FLATTENED.iter().any(|(map, _)| map == key))
        };
        for key in maps
            .iter()
            .flatten()
            .flat_map(|map| map.keys())
            .filter(is_shown)
            .collect::<PlIndexSet<_>>()
        {
            let mut name = key.clone();
            while frame.schema().contains(&name) {
                name.insert_str(0, prefix);
            }
            let values: Vec<_> = maps
                .iter()
                .map(|map| map.and_then(|map| map.get(key)).filter(|value| !value.is_null()))
                .collect();
            frame
                .with_column(to_column(name.into(), &values, prefix == "metric_"))
                .map_err(query_error)?;
        }
    }
    Ok(frame)
}

fn section<'a>(
    entry: &'a HistoryEntry,
    map: Option<&str>,
) -> Option<&'a serde_json::Map<String, Value>> {
    map.map_or(Some(&entry.info), |map| entry.info.get(map)?.as_object())
}

/// The narrowest column that holds all of `values`. Spark logs a metric's number as text.
fn to_column(name: PlSmallStr, values: &[Option<&Value>], is_metric: bool) -> Column {
    fn all<T>(
        values: &[Option<&Value>],
        read: impl Fn(&Value) -> Option<T>,
    ) -> Option<Vec<Option<T>>> {
        values.iter().map(|value| value.map_or(Some(None), |value| read(value).map(Some))).collect()
    }
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let number = |value: &Value| (is_metric || value.is_number()).then(|| text(value));
    if let Some(integers) = all(values, |value| number(value)?.parse::<i64>().ok()) {
        Column::new(name, integers)
    } else if let Some(floats) = all(values, |value| number(value)?.parse::<f64>().ok()) {
        Column::new(name, floats)
    } else if let Some(flags) = all(values, Value::as_bool) {
        Column::new(name, flags)
    } else {
        Column::new(name, Vec::from_iter(values.iter().map(|value| value.map(text))))
    }
}
