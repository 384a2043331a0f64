//! Data files as the log describes them.

mod deletion_vector;
mod facts;
mod new_files;
mod stats;
mod value;

use std::collections::BTreeMap;
use std::sync::Arc;

use object_store::path::Path;
use serde::{Deserialize, Deserializer, Serialize};

pub use deletion_vector::{DeletionVector, FileRows, RowSet};
pub use facts::FileFacts;
pub use new_files::NewFiles;
pub(crate) use new_files::{CHANGE_FOLDER, is_our_data_file};
pub use stats::{ColumnStats, Stat, StatsReader, stats_json};
pub use value::Value;

use crate::Storage;

/// A file's partition values as logged, by the physical name of each column.
pub type PartitionValues = Arc<BTreeMap<String, Option<String>>>;

/// The live files of a snapshot, oldest first.
pub type FileList = Arc<[Arc<DataFile>]>;

/// A Parquet file of the table: the body of an `add`, `remove` or `cdc` action.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DataFile {
    /// The path exactly as logged. Re-encoding it would stop a `remove` from matching its `add`.
    pub path: String,
    /// The values of the partition columns.
    #[serde(default, deserialize_with = "null_as_default")]
    pub partition_values: PartitionValues,
    /// The size in bytes.
    #[serde(default, deserialize_with = "null_as_default")]
    pub size: u64,
    /// When the file was written, in milliseconds since the epoch.
    #[serde(default, deserialize_with = "null_as_default")]
    pub modification_time: i64,
    /// Whether the action changes the table's rows, rather than only moving them.
    #[serde(default = "changes_data", deserialize_with = "null_as_default")]
    pub data_change: bool,
    /// Statistics, as JSON.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stats: Option<String>,
    /// Notes that writers keep about the file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tags: Option<BTreeMap<String, Option<String>>>,
    /// The rows of the file that are no longer in the table.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_vector: Option<Arc<DeletionVector>>,
    /// The row id of the first row, under row tracking.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_row_id: Option<i64>,
    /// The version that added the file, under row tracking.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_row_commit_version: Option<i64>,
    /// What clustered the file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clustering_provider: Option<String>,
    /// When the file left the table, on a `remove`.
    #[serde(skip_serializing)]
    pub deletion_timestamp: Option<i64>,
}

impl DataFile {
    /// The rows in the file, hidden ones included, if the log says.
    pub fn physical_rows(&self) -> Option<u64> {
        self.counted_rows()
    }

    /// The rows that the deletion vector hides.
    pub fn hidden_rows(&self) -> u64 {
        self.deletion_vector.as_ref().map_or(0, |vector| vector.cardinality)
    }

    /// The rows that a scan gives, if the log says.
    pub fn live_rows(&self) -> Option<u64> {
        self.physical_rows()?.checked_sub(self.hidden_rows())
    }

    /// This file with a known row count, which row ids and deletion vectors require.
    #[must_use]
    pub fn with_physical_rows(&self, rows: u64) -> Self {
        let stats = stats::with_entry(self.stats.as_deref(), "numRecords", &rows);
        Self { stats: Some(stats), ..self.clone() }
    }

    /// This file with `vector` in place of any earlier one. Its bounds are no longer tight.
    #[must_use]
    pub fn hiding(&self, vector: DeletionVector) -> Self {
        let stats = stats::with_entry(self.stats.as_deref(), "tightBounds", &false);
        Self { stats: Some(stats), deletion_vector: Some(Arc::new(vector)), ..self.clone() }
    }

    /// Takes over the statistics of `old`, a file with the same rows, for every top-level column
    /// but `changed`, which are given by physical name.
    pub fn inherit_stats(&mut self, old: &Self, changed: &[&str]) {
        self.stats = self
            .stats
            .as_deref()
            .map(|new| stats::with_columns(old.stats.as_deref(), new, changed));
    }

    /// What makes two actions speak of the same logical file.
    pub(crate) fn key(&self) -> (&str, Option<(&str, Option<u64>)>) {
        let vector = self.deletion_vector.as_ref();
        (&self.path, vector.map(|vector| (vector.path_or_inline_dv.as_str(), vector.offset)))
    }

    /// The data file in storage, and the file of its deletion vector if it has one.
    pub(crate) fn stored_at(&self, storage: &Storage) -> crate::Result<Vec<Path>> {
        let vector =
            self.deletion_vector.as_ref().map(|vector| vector.file(storage)).transpose()?;
        Ok([storage.resolve(&self.path)?].into_iter().chain(vector.flatten()).collect())
    }

    pub(crate) fn tag(&self, name: &str) -> Option<&str> {
        self.tags.as_ref()?.get(name)?.as_deref()
    }
}

/// As in Spark, a `remove` that does not say otherwise takes rows away.
fn changes_data() -> bool {
    true
}

/// Writers differ on whether an absent field is left out or written as null.
pub(crate) fn null_as_default<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Default + Deserialize<'de>,
{
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}
