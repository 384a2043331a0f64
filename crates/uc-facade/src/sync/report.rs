//! What a sync found.

use std::collections::BTreeMap;

use delta_ops::Error;
use serde::{Deserialize, Serialize};
use uc_client::{NoDirectAccess, TableName};

use super::{Sorted, TableChange};
use crate::Description;

/// What a sync found. Each list is in order of name.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SyncReport {
    /// The Delta tables that can be read.
    pub tables: Vec<Description>,
    /// The objects that are not Delta tables.
    pub skipped: Vec<Skipped>,
    /// The tables that the catalog lists and we cannot read.
    pub unloadable: Vec<Unloadable>,
    /// How the tables differ from the previous state.
    pub changes: Vec<TableChange>,
}

/// A view, or a table in another format.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Skipped {
    /// Its name.
    pub name: TableName,
    /// A [label](NoDirectAccess::label), such as `view` or `iceberg-only`.
    pub reason: String,
}

/// A table that the catalog lists and we cannot read.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Unloadable {
    /// Its name.
    pub name: TableName,
    /// `denied`, `missing`, `damaged`, `unsupported`, `other`, or a [label](NoDirectAccess::label).
    pub reason: String,
    /// The cause and the remedy.
    pub cause: String,
}

impl SyncReport {
    pub(super) fn new(entries: impl Iterator<Item = Sorted>, changes: Vec<TableChange>) -> Self {
        let mut report = Self { changes, ..Self::default() };
        for entry in entries {
            match entry {
                Sorted::Readable(table) => report.tables.push(*table),
                Sorted::Skipped(object) => report.skipped.push(object),
                Sorted::Unloadable(table) => report.unloadable.push(table),
            }
        }
        report
    }

    /// One line that counts the skipped objects by reason, if there are any. A sync logs it as a
    /// warning.
    pub fn skipped_summary(&self) -> Option<String> {
        let mut counts = BTreeMap::<&str, usize>::new();
        for object in &self.skipped {
            *counts.entry(&object.reason).or_default() += 1;
        }
        let counts: Vec<_> =
            counts.iter().map(|(reason, count)| format!("{reason}: {count}")).collect();
        (!counts.is_empty())
            .then(|| format!("skipped what is not a Delta table ({})", counts.join(", ")))
    }
}

impl Skipped {
    pub(super) fn new(name: TableName, reason: &NoDirectAccess) -> Self {
        Self { name, reason: reason.label().to_owned() }
    }
}

impl Unloadable {
    pub(super) fn new(name: TableName, reason: &str, error: &Error) -> Self {
        Self { name, reason: reason.to_owned(), cause: error.message().to_owned() }
    }
}
