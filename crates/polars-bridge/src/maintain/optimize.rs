//! Rewriting files without changing rows: bin-packing, Z-order, clustering and purging.

use std::sync::atomic::{AtomicU64, Ordering};

use delta_ops::{
    Access, Attempt, Changes, CommitOptions, DataFile, Feature, FileRows, Layout, Log, Operation,
    Report, StructField, bail, block_on, find_field, parse_column_path, plan_rewrite,
};
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use polars::prelude::*;
use serde_json::json;

use super::z_order;
use crate::change::{Target, file_metrics, logged, run, tracking_fields};
use crate::error::Result;
use crate::expr::{Scope, and_also};
use crate::parquet::{Codec, Footer};
use crate::query::column;
use crate::read::{FileKind, StoredFile};
use crate::scan::{CHANGE_TYPE, is_partition_only, prune};
use crate::write::{DataWriter, FileOptions, copy_rows};

/// An optimize that has not run yet.
#[derive(Debug, Clone)]
#[must_use = "nothing happens until `execute` is awaited"]
pub struct Optimize {
    log: Log,
    target_size: u64,
    z_order: Vec<String>,
    filter: Option<Expr>,
    purge: bool,
    progress: Option<Arc<AtomicU64>>,
    commit: CommitOptions,
}

impl Optimize {
    /// Packs small files into large ones, and removes the rows that deletion vectors hide. A
    /// clustered table is clustered by its own columns.
    pub fn new(log: Log) -> Self {
        let commit = CommitOptions { access: Access::Reorganize, ..CommitOptions::default() };
        Self {
            log,
            target_size: FileOptions::default().bytes_per_file,
            z_order: Vec::new(),
            filter: None,
            purge: false,
            progress: None,
            commit,
        }
    }

    /// The size of a full file, in bytes (128 MiB).
    pub fn target_size(mut self, bytes: u64) -> Self {
        self.target_size = bytes;
        self
    }

    /// Orders each partition's rows so that filters on any of these columns skip files.
    pub fn z_order(mut self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.z_order = columns.into_iter().map(Into::into).collect();
        self
    }

    /// Keeps to the partitions where `predicate`, on partition columns alone, is true.
    pub fn filter(mut self, predicate: Expr) -> Self {
        self.filter = Some(and_also(self.filter, predicate));
        self
    }

    /// Keeps to the partitions where `key` has the value that `value` spells.
    pub fn partition(self, key: &str, value: &str) -> Self {
        self.filter(column(key).eq(lit(value)))
    }

    /// Rewrites exactly the files that hold hidden rows or dropped columns, whatever their size.
    pub fn purge(mut self, purge: bool) -> Self {
        self.purge = purge;
        self
    }

    /// Keeps `rows` at the number of rows written so far, for another thread to show.
    pub fn progress(mut self, rows: Arc<AtomicU64>) -> Self {
        self.progress = Some(rows);
        self
    }

    delta_ops::commit_setters!();

    /// Rewrites the files in one commit, or commits nothing if they are in shape already.
    pub async fn execute(self) -> delta_ops::Result<Report> {
        let (log, options) = (self.log.clone(), self.commit.clone());
        run(&log, &options, move |attempt, target| self.plan(attempt, &target)).await
    }

    fn plan(&self, attempt: &Attempt, target: &Target) -> Result<Changes> {
        let layout = self.layout(target)?;
        let files = self.in_scope(target)?;
        let groups = if self.purge {
            purge_groups(target, files)?
        } else {
            plan_rewrite(&target.table, &files, &layout)?
        };

        // What optimize writes is kept for long and read often, so it gets the better compression.
        let options = FileOptions {
            bytes_per_file: self.target_size,
            codec: Codec::of_table(&target.table).or(Some(Codec::Zstd(Some(1)))),
            keys_grouped: true,
            ..FileOptions::default()
        };
        let mut writer = DataWriter::new(
            &target.destination(attempt, options),
            &tracking_fields(&target.table),
            false,
        )?;
        let mut changes = Changes::new(self.operation());
        changes.data_change = false;
        changes.removes = groups.concat();
        let show =
            |rows| self.progress.iter().for_each(|shown| shown.store(rows, Ordering::Relaxed));
        if layout.order_by.is_empty() {
            let rows = changes.removes.iter().map(FileRows::live).collect();
            changes.rows.copied =
                copy_rows(target.log.storage(), &target.table, rows, &mut writer, show)?;
        } else {
            for files in groups {
                changes.rows.copied +=
                    z_order::rewrite(&target.with_files(files), &layout.order_by, &mut writer)?;
                show(changes.rows.copied);
            }
        }
        changes.adds = writer.finish()?;
        layout.mark(&mut changes.adds);
        record_metrics(&mut changes)?;
        Ok(changes)
    }

    fn layout(&self, target: &Target) -> Result<Layout> {
        let table = &target.table;
        if !self.z_order.is_empty() && (self.purge || table.supports(Feature::CLUSTERING)) {
            bail!(
                InvalidInput,
                "a purge, and an optimize of a clustered table, take no Z-order columns; leave them out"
            );
        }
        let physical = |name: &String| {
            let path = find_field(table.schema(), name)
                .map(|field| vec![field])
                .or_else(|_| table.field_path(&parse_column_path(name)))?;
            if table.is_partition(&path[0].name)
                || path.last().is_none_or(|field| field.data_type.as_primitive_opt().is_none())
            {
                bail!(
                    InvalidInput,
                    "{name:?} is a partition column or is nested, so it cannot order the rows of a file; choose another"
                );
            }
            Ok(table.physical_path(&path))
        };
        let mut order_by: Vec<_> = self
            .z_order
            .iter()
            .map(physical)
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .unique()
            .collect();
        let clustered = !self.purge && !target.clustering.is_empty();
        if clustered {
            order_by.clone_from(&target.clustering);
        }
        Ok(Layout { target_size: self.target_size, order_by, clustered })
    }

    fn in_scope(&self, target: &Target) -> Result<Vec<Arc<DataFile>>> {
        let Some(filter) = &self.filter else { return Ok(target.files.to_vec()) };
        let filter = Scope::of(&target.table).predicate(filter)?;
        if !is_partition_only(&target.table, &filter) {
            let own = target.table.metadata().partition_columns.join(", ");
            bail!(
                InvalidInput,
                "optimize can be limited only by partition columns, which are [{own}]; change the filter"
            );
        }
        prune(&target.table, &target.files, &filter)
    }

    fn operation(&self) -> Operation {
        let predicate = self.filter.as_ref().map_or("[]".into(), logged);
        match self.purge {
            true => Operation::new("REORG").with("predicate", predicate).with("applyPurge", true),
            false => Operation::new("OPTIMIZE")
                .with("predicate", predicate)
                .with("zOrderBy", json!(self.z_order))
                .with("auto", false),
        }
    }
}

/// The files that hold something which is no longer in the table, by partition.
fn purge_groups(target: &Target, files: Vec<Arc<DataFile>>) -> Result<Vec<Vec<Arc<DataFile>>>> {
    let table = &target.table;
    let mut fields = target.stored_fields().to_vec();
    fields.push(StructField::nullable(CHANGE_TYPE, delta_ops::DataType::STRING));
    let holds_dropped_columns = async |file: &Arc<DataFile>| {
        let footer = Footer::fetch(target.log.storage(), file).await?;
        let stored = StoredFile::new(footer, file.clone(), FileKind::Data)?;
        Result::<_>::Ok(stored.holds_more_than(table, &fields))
    };
    let stale = async |file: Arc<DataFile>| {
        let is_stale = file.deletion_vector.is_some()
            || (table.uses(Feature::COLUMN_MAPPING) && holds_dropped_columns(&file).await?);
        Result::<_>::Ok(is_stale.then_some((table.partition_of(&file)?, file)))
    };
    let found: Vec<_> = block_on(stream::iter(files).map(stale).buffered(32).try_collect())?;
    Ok(found.into_iter().flatten().into_group_map().into_values().collect())
}

/// Adds the metrics, and makes sure that no row was lost or doubled on the way.
fn record_metrics(changes: &mut Changes) -> Result<()> {
    let report = changes.report();
    let expected: Option<u64> = changes.removes.iter().map(|file| file.live_rows()).sum();
    if let Some(expected) = expected.filter(|expected| *expected != report.rows_written) {
        let cause = format!("it counts {expected} rows in files that hold {}", report.rows_written);
        return Err(delta_ops::Error::damaged("the log", cause).into());
    }
    let vectors = changes.removes.iter().filter(|file| file.deletion_vector.is_some()).count();
    changes.metrics.extend(file_metrics(&report));
    changes.metrics.insert("numDeletionVectorsRemoved", vectors as u64);
    Ok(())
}
