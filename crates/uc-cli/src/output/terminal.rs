//! Rows as a table for a person to read.

use anyhow::Result;
use console::{Alignment, Term, measure_text_width, pad_str};
use itertools::Itertools;
use uc_facade::polars::prelude::*;

use super::flat::for_cells;
use super::{counted, printable};

/// The most rows shown. A pipe or a file gets them all.
pub const MOST_ROWS: usize = 1000;
const WIDEST_CELL: usize = 48;
const GAP: &str = "  ";

struct Cells {
    /// The heading, and then the values.
    texts: Vec<String>,
    width: usize,
    alignment: Alignment,
}

/// The first rows, in as many bands of columns as the terminal's width needs.
pub fn table(rows: &DataFrame) -> Result<String> {
    let shown = rows.head(Some(MOST_ROWS));
    let columns: Vec<_> = shown.columns().iter().map(cells).try_collect()?;
    let screen = usize::from(Term::stdout().size().1);
    let mut bands: Vec<Vec<Cells>> = Vec::new();
    for column in columns {
        let used = |band: &[Cells]| band.iter().map(|c| c.width + GAP.len()).sum::<usize>();
        match bands.last_mut() {
            Some(band) if used(band) + column.width <= screen => band.push(column),
            _ => bands.push(vec![column]),
        }
    }
    let count = if rows.height() > MOST_ROWS {
        format!("the first {MOST_ROWS} rows; use --output or a pipe for all")
    } else {
        counted(rows.height() as u64, "row")
    };
    Ok(format!("{}\n({count})\n", bands.iter().map(|band| draw(band)).join("\n\n")))
}

fn cells(column: &Column) -> Result<Cells> {
    let values = for_cells(column.as_materialized_series())?.cast(&DataType::String)?;
    let values = values.str()?.iter().map(|value| value.unwrap_or("null"));
    let texts = [column.name().as_str()].into_iter().chain(values).map(printable).collect_vec();
    let widest = texts.iter().map(|text| measure_text_width(text)).max().unwrap_or(0);
    let alignment = if column.dtype().is_numeric() { Alignment::Right } else { Alignment::Left };
    Ok(Cells { texts, width: widest.min(WIDEST_CELL), alignment })
}

fn draw(band: &[Cells]) -> String {
    let line = |row: usize| {
        let cell = |column: &Cells| {
            let text = &column.texts[row];
            let cut = (measure_text_width(text) > column.width).then_some("…");
            pad_str(text, column.width, column.alignment, cut).into_owned()
        };
        band.iter().map(cell).join(GAP).trim_end().to_owned()
    };
    let rule = band.iter().map(|column| "─".repeat(column.width)).join(GAP);
    [line(0), rule].into_iter().chain((1..band[0].texts.len()).map(line)).join("\n")
}
