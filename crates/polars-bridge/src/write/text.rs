//! What a table does to strings as it stores them: lengths, padding and empty partition values.

use delta_ops::{Definition, StructField, TextLimit, bail, text_limits};
use polars::prelude::*;

use crate::error::Result;
use crate::types::{map_parts, visible};

/// `values`, which have the type of the table's `field`, as a scan would give them back.
pub(crate) fn as_stored(table: &Definition, field: &StructField, values: Column) -> Result<Column> {
    let values = map_texts(field, &values, |texts, limit| {
        let TextLimit::Exactly(length) = limit else { return Ok(texts.clone()) };
        let spaces = |text: &str| " ".repeat(length.saturating_sub(text.chars().count()));
        Ok(texts.apply_values(|text| (text.to_owned() + &spaces(text)).into()))
    })?;
    let dtype = values.dtype();
    // The log cannot tell an empty partition value from null.
    if table.is_partition(&field.name) && (dtype.is_string() || dtype.is_binary()) {
        let filled = values.cast(&DataType::Binary)?.binary()?.not_equal(&b""[..]);
        if !filled.all() {
            return Ok(values.zip_with(&filled, &Column::full_null(PlSmallStr::EMPTY, 1, dtype))?);
        }
    }
    Ok(values)
}

/// Fails on a string within `values` that is longer than its `char` or `varchar` allows.
pub(super) fn ensure_text_fits(field: &StructField, values: &Column) -> Result<()> {
    let check = |texts: &StringChunked, limit| {
        if let TextLimit::AtMost(length) | TextLimit::Exactly(length) = limit
            && let Some(long) = texts
                .iter()
                .flatten()
                .find(|text| text.len() > length && text.chars().count() > length)
        {
            bail!(
                Violation,
                "{long:.60} is longer than the {length} characters that {:?} allows; shorten it",
                field.name
            );
        }
        Ok(texts.clone())
    };
    map_texts(field, values, check).map(drop)
}

/// Replaces the strings at each place within `values`, given the limit that `field` has there.
fn map_texts(
    field: &StructField,
    values: &Column,
    replace: impl Fn(&StringChunked, TextLimit) -> Result<StringChunked>,
) -> Result<Column> {
    fn within(
        values: &Series,
        replace: &mut dyn FnMut(&StringChunked) -> Result<StringChunked>,
    ) -> Result<Series> {
        match values.try_str() {
            Some(texts) => Ok(replace(texts)?.into_series()),
            None if values.dtype().is_nested() => {
                map_parts(&visible(values), |part| within(part, replace))
            }
            None => Ok(values.clone()),
        }
    }
    let mut limits = text_limits(field).into_iter();
    if limits.len() == 0 {
        return Ok(values.clone());
    }
    let mut next = |texts: &StringChunked| replace(texts, limits.next().unwrap_or(TextLimit::None));
    Ok(within(values.as_materialized_series(), &mut next)?.into())
}
