//! One attempt at a merge.

use delta_ops::{
    Attempt, Changes, Definition, Draft, Operation, StructField, bail, find_field, nearest,
    same_name,
};
use polars::prelude::*;
use polars_core::utils::accumulate_dataframes_vertical;

use super::Merge;
use super::clauses::{Action, Bound, Clause, Side, share_out};
use super::join::{Matched, ROW, as_target, for_each_match};
use super::keys::Condition;
use crate::change::assignments::project;
use crate::change::target::{FILE, Found, Positions, Target};
use crate::change::{Edit, logged};
use crate::error::Result;
use crate::expr::{SOURCE, Scope, TARGET, all_of, any_of, columns_of, source, target};
use crate::query::{collect, column, for_each_batch};
use crate::scan::POSITION;
use crate::types::{conform, polars_schema};
use crate::write::{FileOptions, Mismatch, evolve};

/// How many source rows are turned into new rows at a time.
const BATCH_ROWS: usize = 1 << 17;

/// A merge in the table's terms.
struct Plan {
    /// The source, with its columns called `source.name`.
    source: DataFrame,
    condition: Condition,
    matched: Vec<Bound>,
    source_only: Vec<Bound>,
    target_only: Vec<Bound>,
    /// Whether a row of the table may match more than one of the source.
    allows_repeats: bool,
}

/// The rows that each clause won.
struct Decisions {
    /// [`FILE`], [`POSITION`] and [`ROW`], in order.
    matched: Vec<DataFrame>,
    source_only: Vec<DataFrame>,
    target_only: Vec<Positions>,
}

impl Merge {
    pub(super) fn plan(
        &self,
        attempt: &Attempt,
        table: &Target,
        source: DataFrame,
    ) -> Result<Changes> {
        let upsert = [Clause::matched_update_all(), Clause::not_matched_insert_all()];
        let clauses = if self.clauses.is_empty() { &upsert[..] } else { &self.clauses };
        let mut changes = Changes::new(self.operation(clauses));
        let source_rows = source.height() as u64;
        let (evolved, written) =
            self.define(&table.table, source.schema(), clauses, &mut changes)?;
        let table = table.redefined(&evolved);
        let plan = self.bind(&table.table, source, clauses, &written)?;
        if !plan.matched.is_empty() || !plan.target_only.is_empty() {
            table.table.ensure_rows_may_change()?;
        }

        let mut found = match plan.target_only.is_empty() {
            true => table.narrow(plan.condition.file_filter(&table.table)?)?,
            false => table.narrow_to(&lit(true))?,
        };
        let decisions = plan.decide(found.target.as_ref().unwrap_or(&table))?;
        let counts = plan.note(&decisions, &mut found)?;
        let mut edit = Edit::new(
            &table.log,
            table.destination(attempt, FileOptions::default()),
            found,
            false,
        )?;
        plan.write(decisions, &mut edit)?;
        edit.finish(&mut changes)?;
        record_metrics(&mut changes, source_rows, counts);
        Ok(changes)
    }

    /// The table that the merge writes to, and the source's columns that go in it by name.
    fn define(
        &self,
        table: &Definition,
        source: &Schema,
        clauses: &[Clause],
        changes: &mut Changes,
    ) -> Result<(Definition, Vec<Field>)> {
        if let Some(unknown) =
            self.except.iter().find(|name| !source.iter_names().any(|given| same_name(given, name)))
        {
            bail!(
                InvalidInput,
                "the source has no column {unknown:?} to except{}",
                nearest(unknown, source.iter_names())
            );
        }
        let scope = Scope::merge(Some(&polars_schema(table.schema())), Some(source));
        let conditions = self
            .conditions
            .iter()
            .chain(clauses.iter().filter_map(|clause| clause.condition.as_ref()));
        let deciding: Vec<_> =
            conditions.flat_map(|condition| scope.columns_in(condition)).collect();
        let only_decides = |name: &str| {
            let is_used = deciding.iter().any(|used| used.strip_prefix(SOURCE) == Some(name))
                || self.latest_by.as_ref().is_some_and(|by| same_name(by, name));
            is_used && !self.evolve && find_field(table.schema(), name).is_err()
        };
        let is_excepted = |name: &str| self.except.iter().any(|excepted| same_name(excepted, name));
        let written: Vec<_> = source
            .iter_fields()
            .filter(|field| !is_excepted(&field.name) && !only_decides(&field.name))
            .collect();

        let (mut mismatch, mut draft) = (Mismatch::between(table, &written)?, Draft::of(table));
        if self.evolve {
            let added: Vec<_> = written
                .iter()
                .filter(|field| clauses.iter().any(|clause| clause.writes(&field.name)))
                .cloned()
                .collect();
            draft.edit_columns(|columns| evolve(columns, &added, &[]))?;
        } else if clauses.iter().any(|clause| matches!(clause.action, Action::WriteAll)) {
            // A missing column is kept or filled in. A missing field would be lost from its struct.
            mismatch.missing.retain(|path| !table.schema().contains(path));
            mismatch
                .ensure_none("except the extra columns by name, or ask for schema evolution")?;
        }
        Ok((draft.apply(changes)?, written))
    }

    fn bind(
        &self,
        table: &Definition,
        mut rows: DataFrame,
        clauses: &[Clause],
        written: &[Field],
    ) -> Result<Plan> {
        let (own, theirs) = (polars_schema(table.schema()), rows.schema().clone());
        let both = Scope::merge(Some(&own), Some(&theirs));
        let names: Vec<_> = theirs.iter_names().map(|name| format!("{SOURCE}{name}")).collect();
        rows.set_column_names(&names)?;
        rows.rechunk_mut_par();

        let keys = self.keys.iter().map(|key| both.condition(&target(key).eq(source(key))));
        let terms = keys
            .chain(self.conditions.iter().map(|condition| both.condition(condition)))
            .collect::<Result<_>>()?;
        let mut condition =
            Condition::new(&all_of(terms).unwrap_or(lit(true)), &both, &rows, self.null_safe)?;
        let bind = |side: Side, scope: Scope| {
            let own: Vec<_> = clauses.iter().filter(|clause| clause.side == side).collect();
            if own.iter().rev().skip(1).any(|clause| clause.condition.is_none()) {
                bail!(
                    InvalidInput,
                    "a clause with no condition comes before another of its kind, which could never apply; put it last"
                );
            }
            own.into_iter()
                .map(|clause| clause.bind(table, &scope, written))
                .collect::<Result<Vec<_>>>()
        };
        let mut matched = bind(Side::Matched, both.clone())?;
        let allows_repeats = matches!(&matched[..], [] | [Bound { condition: None, row: None }]);
        if let Some(name) = &self.latest_by {
            let is_newest = keep_latest(table, name, &both, &mut rows, &mut condition)?;
            for clause in &mut matched {
                clause.condition = all_of(
                    [is_newest.clone()].into_iter().chain(clause.condition.take()).collect(),
                );
            }
        }
        let source_only = bind(Side::SourceOnly, Scope::merge(None, Some(&theirs)))?;
        let target_only = bind(Side::TargetOnly, Scope::merge(Some(&own), None))?;
        Ok(Plan { source: rows, condition, matched, source_only, target_only, allows_repeats })
    }

    fn operation(&self, clauses: &[Clause]) -> Operation {
        let keys = self.keys.iter().map(|key| target(key).eq(source(key)));
        let of = |side| {
            serde_json::Value::from_iter(
                clauses.iter().filter(|clause| clause.side == side).map(Clause::describe),
            )
        };
        Operation::new("MERGE")
            .with(
                "predicate",
                logged(&all_of(keys.chain(self.conditions.clone()).collect()).unwrap_or_default()),
            )
            .with("matchedPredicates", of(Side::Matched))
            .with("notMatchedPredicates", of(Side::SourceOnly))
            .with("notMatchedBySourcePredicates", of(Side::TargetOnly))
    }
}

/// Keeps each key's newest source row, the last of any that tie. Returns the condition that a
/// source row is not older than its match.
fn keep_latest(
    table: &Definition,
    name: &str,
    scope: &Scope,
    rows: &mut DataFrame,
    condition: &mut Condition,
) -> Result<Expr> {
    let field = find_field(table.schema(), name)?;
    let stamp = scope.columns_in(&source(name)).pop().filter(|stamp| rows.schema().contains(stamp));
    let Some(stamp) = stamp else {
        bail!(InvalidInput, "the source has no column {name:?} to tell the latest row by")
    };
    let stamps = conform(
        rows.column(&stamp)?.as_materialized_series(),
        &crate::types::polars_type(&field.data_type),
    )?;
    rows.with_column(stamps.clone().into())?;

    let oldest_first = stamps.arg_sort(SortOptions::default().with_maintain_order(true));
    let newest_first = oldest_first.reverse();
    let key = |(index, key): (usize, &super::keys::Key)| {
        Ok(key.values.take(&newest_first)?.with_name(index.to_string().into()).into_column())
    };
    let keys = condition.keys.iter().enumerate().map(key).collect::<Result<Vec<_>>>()?;
    let mut kept = is_first_distinct(
        &StructChunked::from_columns(PlSmallStr::EMPTY, rows.height(), &keys)?.into_series(),
    )?;
    // A null key equals no other, so such a row has no rival.
    for (values, _) in keys.iter().zip(&condition.keys).filter(|(_, key)| !key.null_safe) {
        kept = kept | values.is_null();
    }
    let kept = newest_first.filter(&kept)?.sort(false);
    *rows = rows.take(&kept)?;
    for key in &mut condition.keys {
        key.values = key.values.take(&kept)?;
    }
    let own = target(&field.name);
    Ok(own.clone().is_null().or(column(&stamp).gt_eq(own)))
}

impl Plan {
    fn decide(&self, table: &Target) -> Result<Decisions> {
        let conditions = |clauses: &[Bound]| {
            clauses.iter().filter_map(|clause| clause.condition.clone()).collect::<Vec<_>>()
        };
        let mut matched = Matched::default();
        let mut shares = vec![Vec::new(); self.matched.len()];
        for_each_match(
            table,
            &self.source,
            &self.condition,
            &conditions(&self.matched),
            |pairs| {
                matched.note(&pairs, (!self.allows_repeats).then_some(&self.condition.keys))?;
                for (share, rows) in shares.iter_mut().zip(share_out(pairs, &self.matched)?) {
                    share.push(rows.select([FILE, POSITION, ROW])?);
                }
                Ok(())
            },
        )?;
        let in_order = |share: Vec<DataFrame>| match share.is_empty() {
            true => Ok(DataFrame::empty()),
            false => collect(
                accumulate_dataframes_vertical(share)?
                    .lazy()
                    .sort([FILE, POSITION], Default::default()),
            ),
        };

        let unmatched: BooleanChunked =
            (0..self.source.height() as u32).map(|row| !matched.source.contains(row)).collect();
        let source_only = if self.source_only.is_empty() {
            Vec::new()
        } else {
            share_out(self.source.filter(&unmatched)?, &self.source_only)?
        };
        Ok(Decisions {
            matched: shares.into_iter().map(in_order).collect::<Result<_>>()?,
            source_only,
            target_only: self.decide_unmatched(
                table,
                &matched.target,
                &conditions(&self.target_only),
            )?,
        })
    }

    fn decide_unmatched(
        &self,
        table: &Target,
        matched: &Positions,
        conditions: &[Expr],
    ) -> Result<Vec<Positions>> {
        let mut shares = vec![Positions::default(); self.target_only.len()];
        if shares.is_empty() {
            return Ok(shares);
        }
        let mut rows = as_target(table.scan_except(0..table.files.len() as u32, matched)?, table);
        if let Some(any) = any_of(conditions.to_vec()).filter(|_| conditions.len() == shares.len())
        {
            rows = rows.filter(any);
        }
        let used: PlIndexSet<_> =
            conditions.iter().flat_map(columns_of).chain([FILE.into(), POSITION.into()]).collect();
        for_each_batch(
            rows.select(used.iter().map(|name| column(name)).collect::<Vec<_>>()),
            false,
            |batch| {
                shares
                    .iter_mut()
                    .zip(share_out(batch, &self.target_only)?)
                    .try_for_each(|(share, rows)| share.extend(&rows))
            },
        )?;
        Ok(shares)
    }

    /// Tells `found` which rows go. Returns how many were updated and deleted for having no match.
    fn note(&self, decisions: &Decisions, found: &mut Found) -> Result<[u64; 2]> {
        for (clause, rows) in
            self.matched.iter().zip(&decisions.matched).filter(|(_, rows)| rows.height() > 0)
        {
            if clause.row.is_some() { &mut found.updated } else { &mut found.deleted }
                .extend(rows)?;
        }
        let before = [found.updated.len(), found.deleted.len()];
        for (clause, rows) in self.target_only.iter().zip(&decisions.target_only) {
            if clause.row.is_some() { &mut found.updated } else { &mut found.deleted }.add(rows);
        }
        Ok([found.updated.len() - before[0], found.deleted.len() - before[1]])
    }

    fn write(&self, decisions: Decisions, edit: &mut Edit) -> Result<()> {
        for (clause, pairs) in
            self.matched.iter().zip(decisions.matched).filter(|(_, pairs)| pairs.height() > 0)
        {
            let Some(row) = &clause.row else { continue };
            let mut positions = Positions::default();
            positions.extend(&pairs)?;
            self.update(edit, row, &positions, Some(pairs.column(ROW)?.idx()?))?;
        }
        for (clause, positions) in self.target_only.iter().zip(decisions.target_only) {
            clause.row.as_ref().map(|row| self.update(edit, row, &positions, None)).transpose()?;
        }
        for (clause, rows) in self.source_only.iter().zip(decisions.source_only) {
            let row = clause.row.as_deref().unwrap_or_default();
            for start in (0..rows.height()).step_by(BATCH_ROWS) {
                let given = project(&rows.slice(start as i64, BATCH_ROWS), row)?;
                edit.rules()?.ensure_insertable(|name| given.schema().contains(name))?;
                edit.insert(&given)?;
            }
        }
        Ok(())
    }

    /// Writes the new `row` for each of `positions`, which the source's `rows` match in order.
    fn update(
        &self,
        edit: &mut Edit,
        row: &[Expr],
        positions: &Positions,
        rows: Option<&IdxCa>,
    ) -> Result<()> {
        let table = edit.target().clone();
        let used: PlIndexSet<_> = row.iter().flat_map(columns_of).collect();
        let source =
            self.source.select(used.iter().filter(|name| name.starts_with(SOURCE)).cloned())?;
        let needs_old = edit.needs_old_rows();
        let is_read = |field: &&StructField| {
            needs_old || used.contains(format!("{TARGET}{}", field.name).as_str())
        };
        let read: Arc<[_]> = table.stored_fields().iter().filter(is_read).cloned().collect();
        let mut done = 0;
        let mut write = |old: DataFrame| {
            let renamed = |values: &Column| {
                values.clone().with_name(format!("{TARGET}{}", values.name()).into())
            };
            let mut columns: Vec<_> = old.columns().iter().map(renamed).collect();
            if let Some(rows) = rows.filter(|_| source.width() > 0) {
                columns.extend(source.take(&rows.slice(done, old.height()))?.into_columns());
            }
            done += old.height() as i64;
            edit.update(
                needs_old.then_some(&old),
                &project(&DataFrame::new(old.height(), columns)?, row)?,
            )
        };
        // Where the source replaces every column, the old rows are not read at all.
        if read.is_empty() {
            let count = positions.len() as usize;
            return (0..count).step_by(BATCH_ROWS).try_for_each(|start| {
                write(DataFrame::empty_with_height(BATCH_ROWS.min(count - start)))
            });
        }
        table.read(read, positions).try_for_each(|old| write(old?))
    }
}

fn record_metrics(
    changes: &mut Changes,
    source_rows: u64,
    [unmatched_updated, unmatched_deleted]: [u64; 2],
) {
    let report = changes.report();
    changes.metrics.extend([
        ("numSourceRows", source_rows),
        ("numOutputRows", report.rows_written),
        ("numTargetRowsInserted", report.rows_inserted),
        ("numTargetRowsUpdated", report.rows_updated),
        ("numTargetRowsDeleted", report.rows_deleted),
        ("numTargetRowsCopied", report.rows_copied),
        ("numTargetRowsMatchedUpdated", report.rows_updated - unmatched_updated),
        ("numTargetRowsMatchedDeleted", report.rows_deleted - unmatched_deleted),
        ("numTargetRowsNotMatchedBySourceUpdated", unmatched_updated),
        ("numTargetRowsNotMatchedBySourceDeleted", unmatched_deleted),
        ("numTargetFilesAdded", report.files_added),
        ("numTargetFilesRemoved", report.files_removed),
        ("numTargetBytesAdded", report.bytes_added),
        ("numTargetBytesRemoved", report.bytes_removed),
        ("numTargetDeletionVectorsAdded", report.deletion_vectors_added),
        ("numTargetChangeFilesAdded", changes.change_files.len() as u64),
    ]);
}
