//! Columns that a text format cannot hold, as text.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::value::RawValue;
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
    Ok(match values.dtype() {
        DataType::Binary => {
            let encoded = values.binary()?.iter().map(|bytes| Some(BASE64_STANDARD.encode(bytes?)));
            encoded.collect::<StringChunked>().with_name(values.name().clone()).into_series()
        }
        DataType::List(_) => {
            values.list()?.apply_to_inner(&|items| for_json(&items))?.into_series()
        }
        DataType::Struct(_) => values.struct_()?.try_apply_fields(for_json)?.into_series(),
        _ => values.clone(),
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

/// The rows as JSON Lines.
pub fn json_lines(mut rows: DataFrame) -> PolarsResult<Vec<u8>> {
    let mut lines = Vec::new();
    JsonWriter::new(&mut lines).with_json_format(JsonFormat::JsonLines).finish(&mut rows)?;
    Ok(lines)
}
