//! What a profile found.

use itertools::Itertools;
use polars::prelude::*;

use super::histogram::Histogram;
use super::numbers::Numbers;
use super::summary::{Measure, Summary};
use crate::ResumePoint;
use crate::error::Result;

/// What a profile found.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ProfileReport {
    /// How many rows were read.
    pub rows: u64,
    /// A row for each column. What does not apply to a column is null.
    ///
    /// | | |
    /// |---|---|
    /// | `column`, `type` | Its name and its Polars type |
    /// | `count`, `nulls` | How many values are not null, and how many are |
    /// | `non_finite` | How many are NaN or infinite |
    /// | `distinct` | An estimate, without null |
    /// | `min`, `max` | As text, binary in hexadecimal. NaN only if all values are |
    /// | `mean`, `std` | Of finite numbers and of booleans; the deviation is a sample's |
    /// | `min_length`, `mean_length`, `max_length` | In characters, bytes or items |
    /// | `histogram` | The counts of up to 32 equal bins, of finite values or else of lengths |
    /// | `histogram_start`, `histogram_width` | The first bin's lower edge, and each bin's width |
    pub columns: DataFrame,
    /// The rules, in the order given.
    pub rules: Vec<RuleReport>,
    /// The version that was read, if the profile was of a table and not of a frame.
    pub resume_point: Option<ResumePoint>,
}

/// The rows that fail a rule.
#[derive(Clone)]
#[non_exhaustive]
pub struct RuleReport {
    /// The rule's name.
    pub name: String,
    /// How many rows it is false or null for.
    pub failed: u64,
    /// Those rows, with all their columns. Collecting this reads the same version again.
    pub failing_rows: LazyFrame,
}

impl std::fmt::Debug for RuleReport {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "RuleReport({:?} fails {} rows)", self.name, self.failed)
    }
}

pub(super) fn frame(summaries: &[Summary]) -> Result<DataFrame> {
    fn each<'a, T>(summaries: &'a [Summary], value: impl Fn(&'a Summary) -> T) -> Vec<T> {
        summaries.iter().map(value).collect()
    }
    let bounds: Vec<_> = summaries.iter().map(bounds_as_text).try_collect()?;
    let (min, max): (Vec<_>, Vec<_>) = bounds.into_iter().map(Option::unzip).unzip();
    let counts = each(summaries, |s| Some(Series::new(PlSmallStr::EMPTY, histogram(s)?.counts())));
    let counts = ListChunked::from_iter(counts).cast(&DataType::List(DataType::UInt64.into()))?;
    Ok(df!(
        "column" => each(summaries, |s| s.field.name.as_str()),
        "type" => each(summaries, |s| s.field.dtype.to_string()),
        "count" => each(summaries, |s| s.count),
        "nulls" => each(summaries, |s| s.nulls),
        "non_finite" => each(summaries, |s| s.field.dtype.is_float().then_some(s.numbers.non_finite)),
        "distinct" => each(summaries, Summary::distinct),
        "min" => min,
        "max" => max,
        "mean" => each(summaries, |s| numbers(s, Measure::Value)?.mean()),
        "std" => each(summaries, |s| numbers(s, Measure::Value)?.deviation()),
        "min_length" => each(summaries, |s| Some(numbers(s, Measure::Length)?.range?.0 as u64)),
        "mean_length" => each(summaries, |s| numbers(s, Measure::Length)?.mean()),
        "max_length" => each(summaries, |s| Some(numbers(s, Measure::Length)?.range?.1 as u64)),
        "histogram" => counts,
        "histogram_start" => each(summaries, |s| histogram(s).map(Histogram::start)),
        "histogram_width" => each(summaries, |s| histogram(s).map(Histogram::width)),
    )?)
}

fn numbers(summary: &Summary, of: Measure) -> Option<&Numbers> {
    (summary.measure == of).then_some(&summary.numbers)
}

fn histogram(summary: &Summary) -> Option<&Histogram> {
    summary.numbers.range.map(|_| &summary.numbers.histogram)
}

fn bounds_as_text(summary: &Summary) -> Result<Option<(String, String)>> {
    let Some(bounds) = &summary.bounds else { return Ok(None) };
    let text = |index: i64| -> Result<String> {
        let bound = bounds.slice(index, 1);
        Ok(match bound.get(0)? {
            AnyValue::Binary(bytes) => format!("{:02x}", bytes.iter().format("")),
            duration @ AnyValue::Duration(..) => duration.to_string(),
            value if let Some(text) = crate::far_time_text(&value) => text,
            _ => bound.cast(&DataType::String)?.get(0)?.str_value().into_owned(),
        })
    };
    Ok(Some((text(0)?, text(1)?)))
}
