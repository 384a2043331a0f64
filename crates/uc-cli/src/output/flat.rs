//! Columns that a text format cannot hold, as text.

use std::cell::Cell;
use std::hash::{BuildHasher, RandomState};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::value::RawValue;
use uc_facade::far_time_text;
use uc_facade::polars::prelude::*;

/// Rewrites each column of `rows`.
pub fn map_columns(
    rows: &DataFrame,
    rewrite: impl Fn(&Series) -> PolarsResult<Series>,
) -> PolarsResult<DataFrame> {
    let column = |column: &Column| {
        Ok(rewrite(column.as_materialized_series())?.with_name(column.name().clone()).into())
    };
    DataFrame::new(rows.height(), rows.columns().iter().map(column).collect::<PolarsResult<_>>()?)
}

/// For JSON: bytes are in base64 at any depth, as in Spark's.
pub fn for_json(values: &Series) -> PolarsResult<Series> {
    map_leaves(values, &|leaf| match leaf.try_binary() {
        Some(bytes) => bytes
            .iter()
            .map(|bytes| Some(BASE64_STANDARD.encode(bytes?)))
            .collect::<StringChunked>()
            .into_series(),
        None => with_far_times(leaf).unwrap_or_else(|| leaf.clone()),
    })
}

/// Dates or times as text, if any of them is too far off for Polars to print.
fn with_far_times(times: &Series) -> Option<Series> {
    if !times.dtype().is_temporal() {
        return None;
    }
    let ends = [times.min_reduce().ok()?, times.max_reduce().ok()?];
    ends.iter().find_map(|end| far_time_text(end.value()))?;
    let times = times.rechunk();
    let text = |time: AnyValue| {
        (!time.is_null()).then(|| far_time_text(&time).unwrap_or_else(|| time.to_string()))
    };
    Some(times.iter().map(text).collect::<StringChunked>().into_series())
}

fn map_leaves(values: &Series, rewrite: &impl Fn(&Series) -> Series) -> PolarsResult<Series> {
    let within = |part: &Series| map_leaves(part, rewrite);
    Ok(match values.dtype() {
        DataType::List(_) => values.list()?.apply_to_inner(&|items| within(&items))?.into_series(),
        DataType::Struct(_) => values.struct_()?.try_apply_fields(within)?.into_series(),
        _ => rewrite(values).with_name(values.name().clone()),
    })
}

/// For a cell: a list or a struct is its JSON.
pub fn for_cells(values: &Series) -> PolarsResult<Series> {
    let values = for_json(values)?;
    if matches!(values.dtype(), DataType::Duration(_)) {
        return Ok(values.duration()?.to_string("iso")?.into_series());
    }
    if !values.dtype().is_nested() {
        return Ok(values);
    }
    let lines = json_lines(values.with_name("v".into()).into_frame())?;
    let lines = String::from_utf8_lossy(&lines);
    let cells = lines.lines().map(|line| line.strip_prefix("{\"v\":")?.strip_suffix('}'));
    let cells = cells.map(|cell| cell.filter(|&json| json != "null"));
    Ok(cells.collect::<StringChunked>().into_series())
}

/// Each row as a JSON object, for a report.
pub fn json_rows(rows: &DataFrame) -> anyhow::Result<Vec<Box<RawValue>>> {
    let lines = json_lines(map_columns(rows, for_json)?)?;
    Ok(serde_json::Deserializer::from_slice(&lines).into_iter().collect::<Result<_, _>>()?)
}

/// The rows as JSON Lines. As in Spark's, NaN and the infinities are strings among the numbers.
///
/// Polars writes those as null. So a column that has one goes through as text, with a mark on each
/// number by which its quotes are then taken off.
pub fn json_lines(rows: DataFrame) -> PolarsResult<Vec<u8>> {
    let mark = format!("#{:x}#", RandomState::new().hash_one(()));
    let has_marks = Cell::new(false);
    let as_text = |leaf: &Series| {
        let is_odd = leaf.dtype().is_float() && leaf.is_finite().is_ok_and(|finite| !finite.all());
        let Some(texts) = is_odd.then(|| leaf.cast(&DataType::String).ok()).flatten() else {
            return leaf.clone();
        };
        has_marks.set(true);
        let marked = |text: &str| match text {
            "NaN" => "NaN".to_owned(),
            "inf" | "-inf" => text.replace("inf", "Infinity"),
            number => format!("{mark}{number}"),
        };
        let texts = texts.try_str().into_iter().flat_map(|texts| texts.iter());
        texts.map(|text| text.map(marked)).collect::<StringChunked>().into_series()
    };
    let mut rows = map_columns(&rows, |values| map_leaves(values, &as_text))?;
    let mut lines = Vec::new();
    JsonWriter::new(&mut lines).with_json_format(JsonFormat::JsonLines).finish(&mut rows)?;
    if has_marks.get() {
        let (text, opening) = (String::from_utf8_lossy(&lines), format!("\"{mark}"));
        let unquote = |(index, part): (usize, &str)| part.replacen('"', "", index.min(1));
        lines = String::from_iter(text.split(&opening).enumerate().map(unquote)).into();
    }
    Ok(lines)
}
