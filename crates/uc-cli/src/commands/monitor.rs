//! `check`, `sync` and `profile`.

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use itertools::Itertools;
use serde_json::json;
use uc_facade::polars::prelude::*;
use uc_facade::{Namespace, ProfileReport, SyncReport, SyncState};

use super::WithEach;
use super::read::Selection;
use crate::Context;
use crate::output::{Destination, Output, aligned, counted, json_rows, size, spin};
use crate::parse::{self, Name};

/// Try each step from reaching the catalog to reading a table, and say which one fails
#[derive(Args)]
#[command(after_help = "Example:\n  ucp check main.shop --profile production")]
pub struct Check {
    /// The table to try, or a catalog or schema in which to look for one
    name: Option<Name>,
}

impl Check {
    pub fn run(self, context: &Context) -> Result<()> {
        let check = context.connection.check().with_each(self.name, |check, name| match name {
            Name::Catalog(name) => check.within(Namespace::Catalog(name)),
            Name::Schema(name) => check.within(name),
            Name::Table(address) => check.table(address),
        });
        let report = spin("checking", check.execute());
        let steps = report.steps.iter();
        let lines =
            steps.map(|step| [step.step.to_string(), step.status.to_string(), step.detail.clone()]);
        context.report(&report, aligned(lines))?;
        match report.failure {
            Some((step, _)) => bail!("the check failed at the step \"{step}\""),
            None => Ok(()),
        }
    }
}

/// Describe every table of some schemas or catalogs, and what has changed
#[derive(Args)]
#[command(after_help = "Example:\n  ucp sync main.shop --state shop.json")]
pub struct Sync {
    /// The schemas, or whole catalogs
    #[arg(value_name = "CATALOG[.SCHEMA]", required = true)]
    names: Vec<Namespace>,
    /// Report the changes since the run that wrote this file, and then replace it
    #[arg(long, value_name = "FILE")]
    state: Option<PathBuf>,
    /// How many tables to read at once [default: 64]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=128))]
    concurrency: Option<u8>,
}

impl Sync {
    pub fn run(self, context: &Context) -> Result<()> {
        let mut state = self.state.as_ref().map(SyncState::load).transpose()?.unwrap_or_default();
        let sync = (context.connection.sync(self.names).since(&state))
            .with_each(self.concurrency, |sync, tables| sync.concurrency(tables.into()));
        let report = spin("syncing", sync.execute())?;
        context.report(&report, summary(&report, self.state.is_some()))?;
        // Only changes that were reported are marked as seen.
        state.advance_all(&report);
        Ok(self.state.map_or(Ok(()), |file| state.save(file))?)
    }
}

fn summary(report: &SyncReport, with_changes: bool) -> String {
    let tables = report.tables.iter().map(|table| {
        let rows = table.rows.map(|rows| counted(rows, "row")).unwrap_or_default();
        [table.name.clone(), format!("version {}", table.version), rows, size(table.bytes)]
    });
    let unloadable = report.unloadable.iter();
    let unloadable =
        unloadable.map(|table| [table.name.to_string(), "unloadable".into(), table.cause.clone()]);
    let changes = report.changes.iter().filter(|_| with_changes);
    let changes = changes.map(|change| {
        [change.name.to_string(), change.kind.to_string(), change.columns.to_string()]
    });
    let totals = format!(
        "{}, {} skipped, {} unloadable{}",
        counted(report.tables.len() as u64, "table"),
        report.skipped.len(),
        report.unloadable.len(),
        if with_changes {
            format!(", {}", counted(report.changes.len() as u64, "change"))
        } else {
            String::new()
        },
    );
    let sections = [aligned(tables), aligned(unloadable), aligned(changes), totals];
    sections.iter().filter(|text| !text.is_empty()).join("\n\n")
}

/// Summarize each column of a table, in one pass
#[derive(Args)]
#[command(after_help = "Examples:
  ucp profile main.shop.orders --columns total,day
  ucp profile main.shop.orders --since-version 41 --rule \"paid=total >= 0\"")]
pub struct Profile {
    /// The table's name, path or URL
    table: uc_facade::Address,
    #[command(flatten)]
    selection: Selection,
    /// Count the rows where this is not true
    #[arg(long, value_name = "NAME=SQL", value_parser = parse::assignment)]
    rule: Vec<(String, Expr)>,
    #[command(flatten)]
    output: Output,
}

impl Profile {
    pub fn run(mut self, context: &Context) -> Result<()> {
        let destination = self.output.destination(context)?;
        // A rule may use columns that are not profiled.
        let columns = self.selection.columns.take();
        let profile = uc_facade::Profile::of(self.selection.scan(&context.table(&self.table)?)?)
            .with_each(columns, uc_facade::Profile::columns)
            .with_each(self.rule, |profile, (name, rule)| profile.rule(name, rule));
        let report = spin("profiling", profile.execute())?;
        match destination {
            Destination::Stdout(_) if context.json => return print_json(context, &report),
            Destination::Terminal => destination.write(for_reading(&report.columns)?)?,
            _ => destination.write(report.columns.clone().lazy())?,
        }
        for rule in &report.rules {
            let (name, rows) = (crate::output::printable(&rule.name), counted(report.rows, "row"));
            eprintln!("rule {name}: {} of {rows} failed", rule.failed);
        }
        Ok(())
    }
}

fn print_json(context: &Context, report: &ProfileReport) -> Result<()> {
    #[derive(serde::Serialize)]
    struct Json {
        rows: u64,
        columns: Vec<Box<serde_json::value::RawValue>>,
        rules: Vec<serde_json::Value>,
    }
    let rules = report.rules.iter().map(|rule| json!({"name": rule.name, "failed": rule.failed}));
    let columns = json_rows(&report.columns)?;
    context.report(&Json { rows: report.rows, columns, rules: rules.collect() }, "")
}

/// The main figures, with the histograms drawn.
fn for_reading(profile: &DataFrame) -> Result<LazyFrame> {
    let draw = |bins: Option<Series>| {
        let bins = bins.map(|bins| bins.u64().map(|bins| bins.iter().flatten().collect_vec()));
        Ok(sparkline(&bins.transpose()?.unwrap_or_default()))
    };
    let histograms = profile.column("histogram")?.list()?;
    let drawn: Vec<_> = (0..profile.height())
        .map(|row| draw(histograms.get_as_series(row)))
        .collect::<Result<_>>()?;
    let mut shown =
        profile.select(["column", "type", "count", "nulls", "distinct", "min", "max"])?;
    for name in ["mean", "std"] {
        let figures = profile
            .column(name)?
            .f64()?
            .iter()
            .map(|figure| figure.map(rounded).unwrap_or_default());
        shown.with_column(Column::new(name.into(), figures.collect_vec()))?;
    }
    shown.with_column(Column::new("histogram".into(), drawn))?;
    Ok(shown.lazy())
}

fn rounded(figure: f64) -> String {
    if figure == 0.0 || (0.01..1e12).contains(&figure.abs()) {
        format!("{figure:.2}")
    } else {
        format!("{figure:.2e}")
    }
}

/// A bar for each bin. Only an empty bin is blank.
fn sparkline(bins: &[u64]) -> String {
    const BARS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let highest = bins.iter().copied().max().unwrap_or(0).max(1);
    bins.iter().map(|count| BARS[(count * 8).div_ceil(highest) as usize]).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_rare_value_still_shows() {
        assert_eq!(super::sparkline(&[1000, 500, 0, 1]), "█▄ ▁");
    }
}
