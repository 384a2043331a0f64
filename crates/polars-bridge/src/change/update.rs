//! Giving new values to the rows where a predicate holds.

use delta_ops::{Attempt, Changes, CommitOptions, Log, Operation, Report, bail};
use polars::prelude::*;

use super::assignments::{Assignments, project};
use super::{Edit, Target, logged, record_metrics, run};
use crate::error::Result;
use crate::expr::Scope;
use crate::query::{column, for_each_batch};
use crate::write::FileOptions;

/// An update that has not run yet.
#[derive(Debug, Clone)]
#[must_use = "nothing happens until `execute` is awaited"]
pub struct Update {
    log: Log,
    assignments: Vec<(String, Expr)>,
    predicate: Expr,
    commit: CommitOptions,
}

impl Update {
    /// Assigns row-wise values, all computed from the old row, to columns or to `struct.field`s.
    pub fn new(log: Log, assignments: impl IntoIterator<Item = (impl Into<String>, Expr)>) -> Self {
        let assignments =
            assignments.into_iter().map(|(name, value)| (name.into(), value)).collect();
        Self { log, assignments, predicate: lit(true), commit: CommitOptions::default() }
    }

    /// Updates only the rows where the row-wise `predicate` is true.
    pub fn filter(mut self, predicate: Expr) -> Self {
        self.predicate =
            if self.predicate == lit(true) { predicate } else { self.predicate.and(predicate) };
        self
    }

    delta_ops::commit_setters!();

    /// Updates the rows in one commit, or commits nothing if there are none.
    pub async fn execute(self) -> delta_ops::Result<Report> {
        let (log, options) = (self.log.clone(), self.commit.clone());
        run(&log, &options, move |attempt, target| self.plan(attempt, &target)).await
    }

    fn plan(&self, attempt: &Attempt, target: &Target) -> Result<Changes> {
        let (table, scope) = (&target.table, Scope::of(&target.table));
        table.ensure_rows_may_change()?;
        if self.assignments.is_empty() {
            bail!(InvalidInput, "the update assigns nothing; give a column and its new value");
        }
        let predicate = scope.predicate(&self.predicate)?;
        let new_row =
            Assignments::bind(table, &scope, &self.assignments)?.updated_row(table, column)?;

        let mut found = target.narrow_to(&predicate)?;
        let searched = found.target.clone().unwrap_or_else(|| target.clone());
        found.updated = searched.positions(&predicate)?;
        let old_rows = searched.scan_only(&found.updated)?.select(searched.stored_columns());

        let mut edit = Edit::new(
            &target.log,
            target.destination(attempt, FileOptions::default()),
            found,
            false,
        )?;
        for_each_batch(old_rows, true, |old| edit.update(Some(&old), &project(&old, &new_row)?))?;
        let mut changes =
            Changes::new(Operation::new("UPDATE").with("predicate", logged(&predicate)));
        edit.finish(&mut changes)?;
        changes.metrics.insert("numUpdatedRows", changes.rows.updated);
        record_metrics(&mut changes);
        Ok(changes)
    }
}
