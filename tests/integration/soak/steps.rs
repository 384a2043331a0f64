//! Each operation, as done to a table and to a plain list of rows.

use uc_facade::polars::prelude::*;
use uc_facade::{Clause, Mode, Result, Table, block_on, query_error, source, target};

/// The columns `id` and `n`. The partition `p` is `id % 2`.
pub type Row = (i32, i32);

#[derive(Debug, Clone, PartialEq)]
pub enum Step {
    Append(Vec<Row>),
    Overwrite(Vec<Row>),
    /// Overwrites the partition of this row with it.
    Replace(Row),
    Delete(i32),
    /// Adds one to `n` where `id` is below this.
    Increment(i32),
    /// Adds to `n` where the `id` is there, and else inserts.
    Merge(Vec<Row>),
    Optimize,
    ZOrder,
    Restore(u64),
    /// Sets a property.
    Set(&'static str, bool),
    Checkpoint,
    /// A full vacuum that keeps nothing but the latest version.
    Vacuum,
}

pub fn frame(rows: &[Row]) -> DataFrame {
    let column = |value: fn(&Row) -> i32| Vec::from_iter(rows.iter().map(value));
    df!("id" => column(|row| row.0), "n" => column(|row| row.1), "p" => column(|row| row.0 % 2))
        .unwrap()
}

/// The latest version, and its rows in order.
pub fn read(table: &Table) -> Result<(u64, Vec<Row>)> {
    let scanned = block_on(table.scan().execute())?;
    Ok((scanned.version, rows_of(scanned.frame)?))
}

pub fn rows_of(frame: LazyFrame) -> Result<Vec<Row>> {
    let frame = frame.collect().map_err(query_error)?;
    let column = |name| {
        let values = frame.column(name).map_err(query_error)?.i32().map_err(query_error)?;
        Ok::<_, uc_facade::Error>(values.iter().map(|value| value.unwrap_or(i32::MIN)))
    };
    let mut rows = Vec::from_iter(column("id")?.zip(column("n")?));
    rows.sort_unstable();
    Ok(rows)
}

impl Step {
    /// The rows after this step, given those of each version before it.
    pub fn predict(&self, versions: &[Vec<Row>]) -> Vec<Row> {
        let mut rows = versions.last().cloned().unwrap_or_default();
        match self {
            Self::Append(new) => rows.extend(new),
            Self::Overwrite(new) => rows.clone_from(new),
            Self::Replace(new) => {
                rows.retain(|row| row.0 % 2 != new.0 % 2);
                rows.push(*new);
            }
            Self::Delete(id) => rows.retain(|row| row.0 != *id),
            Self::Increment(bound) => {
                rows.iter_mut().filter(|row| row.0 < *bound).for_each(|row| row.1 += 1)
            }
            Self::Merge(given) => {
                for &(id, more) in given {
                    if rows.iter().all(|row| row.0 != id) {
                        rows.push((id, 0));
                    }
                    rows.iter_mut().filter(|row| row.0 == id).for_each(|row| row.1 += more);
                }
            }
            Self::Restore(version) => rows.clone_from(&versions[*version as usize]),
            _ => {}
        }
        rows.sort_unstable();
        rows
    }

    /// Whether the step is one commit, and not upkeep that makes none or two.
    pub fn is_transaction(&self) -> bool {
        !matches!(self, Self::Checkpoint | Self::Vacuum)
    }

    /// Runs the step as version 1 of the application `app`, and gives the version that it made.
    pub async fn run(&self, table: &Table, app: &str) -> Result<Option<u64>> {
        macro_rules! once {
            ($builder:expr) => {
                Box::pin($builder.app_version(app, 1).execute()).await?
            };
        }
        let report = match self {
            Self::Append(rows) => once!(table.sink(frame(rows))),
            Self::Overwrite(rows) => once!(table.sink(frame(rows)).mode(Mode::Overwrite)),
            Self::Replace(row) => {
                once!(table.sink(frame(&[*row])).mode(Mode::ReplaceWhere(col("p").eq(row.0 % 2))))
            }
            Self::Delete(id) => once!(table.delete(col("id").eq(*id))),
            Self::Increment(bound) => {
                once!(table.update([("n", col("n") + lit(1))]).filter(col("id").lt(*bound)))
            }
            Self::Merge(rows) => once!(
                table
                    .merge(frame(rows), ["id"])
                    .when(Clause::matched_update([("n", target("n") + source("n"))]))
                    .when(Clause::not_matched_insert_all())
            ),
            Self::Optimize => once!(table.optimize()),
            Self::ZOrder => once!(table.optimize().z_order(["id", "n"])),
            Self::Restore(version) => once!(table.restore(*version)),
            Self::Set(key, on) => once!(table.alter().set_property(*key, on.to_string())),
            Self::Checkpoint => return Box::pin(table.checkpoint()).await.map(|_| None),
            Self::Vacuum => {
                let vacuum = table.vacuum().full(true).retain_hours(0).check_retention(false);
                return Box::pin(vacuum.execute()).await.map(|_| None);
            }
        };
        Ok(report.committed.then_some(report.version))
    }
}
