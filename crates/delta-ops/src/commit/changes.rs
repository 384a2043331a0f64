//! What an operation wants to commit, as plain data, and what it reports.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use crate::{Access, DataFile, Definition, Domain, Snapshot};

/// How an operation appears in the table's history.
#[derive(Debug, Clone)]
pub struct Operation {
    pub(super) name: &'static str,
    pub(super) parameters: BTreeMap<&'static str, String>,
}

impl Operation {
    /// An operation with Spark's name for it.
    pub fn new(name: &'static str) -> Self {
        Self { name, parameters: BTreeMap::new() }
    }

    /// Adds a parameter.
    #[must_use]
    pub fn with(mut self, key: &'static str, value: impl ToString) -> Self {
        self.parameters.insert(key, value.to_string());
        self
    }
}

/// Says whether files added meanwhile may hold rows that an operation looked for.
type MayMatch = Arc<dyn Fn(&[Arc<DataFile>]) -> bool + Send + Sync>;

/// What an operation's changes depend on.
#[derive(Clone)]
pub enum Read {
    /// No rows: a blind append, or a change of metadata alone.
    Nothing,
    /// The rows that meet a condition.
    Matching {
        /// The files that were read for them.
        files: Vec<Arc<DataFile>>,
        /// Whether other files may hold such rows. It may block.
        may_match: MayMatch,
    },
    /// Every row.
    Everything,
    /// That these files in storage are no part of the table.
    Absent(Arc<HashSet<object_store::path::Path>>),
}

/// The rows that an operation wrote and changed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct RowCounts {
    /// Rows new to the table.
    pub inserted: u64,
    /// Rows given new values.
    pub updated: u64,
    /// Rows taken out of the table.
    pub deleted: u64,
    /// Rows written again unchanged.
    pub copied: u64,
}

/// Everything that one commit does.
#[derive(Clone)]
pub struct Changes {
    /// The entry in the history.
    pub operation: Operation,
    /// Further metrics, by Spark's names.
    pub metrics: BTreeMap<&'static str, u64>,
    /// The table's new definition, if it changes.
    pub definition: Option<Definition>,
    /// Domains to set or remove.
    pub domains: Vec<Domain>,
    /// Files to add, or to add again with a new deletion vector.
    pub adds: Vec<DataFile>,
    /// Files to remove, as they were added.
    pub removes: Vec<Arc<DataFile>>,
    /// Change files.
    pub change_files: Vec<DataFile>,
    /// False if the rows only move between files.
    pub data_change: bool,
    /// What the changes depend on.
    pub read: Read,
    /// The rows affected.
    pub rows: RowCounts,
    /// Whether the plan can [go on from these changes](crate::Attempt::earlier) after a conflict.
    pub resumable: bool,
    /// Those of `adds` from which the plan reads its input back, should it have to start again.
    pub input_files: Vec<DataFile>,
    /// Commit even if nothing changes, so that the history shows the operation.
    pub(crate) always: bool,
}

impl Changes {
    /// No changes yet.
    pub fn new(operation: Operation) -> Self {
        Self {
            operation,
            metrics: BTreeMap::new(),
            definition: None,
            domains: Vec::new(),
            adds: Vec::new(),
            removes: Vec::new(),
            change_files: Vec::new(),
            data_change: true,
            read: Read::Nothing,
            rows: RowCounts::default(),
            resumable: false,
            input_files: Vec::new(),
            always: false,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        !self.always
            && self.definition.is_none()
            && self.domains.is_empty()
            && self.adds.is_empty()
            && self.removes.is_empty()
    }

    /// The counts so far. A file that only gets a new deletion vector is neither added nor removed.
    pub fn report(&self) -> Report {
        let removed: HashSet<_> = self.removes.iter().map(|file| &file.path).collect();
        let (kept, new): (Vec<_>, Vec<_>) =
            self.adds.iter().partition(|file| removed.contains(&file.path));
        let bytes = |files: &[&DataFile]| files.iter().map(|file| file.size).sum::<u64>();
        Report {
            version: 0,
            committed: false,
            rows_written: new.iter().filter_map(|file| file.live_rows()).sum(),
            rows_inserted: self.rows.inserted,
            rows_updated: self.rows.updated,
            rows_deleted: self.rows.deleted,
            rows_copied: self.rows.copied,
            files_added: new.len() as u64,
            files_removed: (self.removes.len() - kept.len()) as u64,
            deletion_vectors_added: kept
                .iter()
                .filter(|file| file.deletion_vector.is_some())
                .count() as u64,
            bytes_added: bytes(&new),
            bytes_removed: self
                .removes
                .iter()
                .map(|file| file.size)
                .sum::<u64>()
                .saturating_sub(bytes(&kept)),
            app_versions: BTreeMap::new(),
        }
    }
}

/// What an operation did.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The version that it committed, or else the table's latest.
    pub version: u64,
    /// False if nothing changed, or the application had committed this version before.
    pub committed: bool,
    /// Rows in the files that were added, whether inserted, updated or copied.
    pub rows_written: u64,
    /// Rows new to the table.
    pub rows_inserted: u64,
    /// Rows given new values.
    pub rows_updated: u64,
    /// Rows taken out of the table.
    pub rows_deleted: u64,
    /// Rows written again unchanged, because they shared a file with a changed one.
    pub rows_copied: u64,
    /// Data files added.
    pub files_added: u64,
    /// Data files removed. They stay in storage until a vacuum.
    pub files_removed: u64,
    /// Files that got a new deletion vector.
    pub deletion_vectors_added: u64,
    /// The size of the files added.
    pub bytes_added: u64,
    /// The size of the files removed.
    pub bytes_removed: u64,
    /// Versions that applications had committed before, by their ids: the one for which a write
    /// was skipped, or those of the commits that a restore undid. The table keeps these, and goes
    /// on skipping writes up to them.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub app_versions: BTreeMap<String, i64>,
}

/// The settings that every kind of write shares.
#[derive(Debug, Clone)]
pub struct CommitOptions {
    /// Free text for the history.
    pub user_metadata: Option<String>,
    /// An application's id and version. The write is skipped if the table has seen that version,
    /// or a later one.
    pub app: Option<(String, i64)>,
    /// How often to plan again after a conflict.
    pub reruns: u32,
    /// The wait before the first rerun. It has jitter, and doubles, up to 64-fold, each time that
    /// the work has to start again.
    pub backoff: Duration,
    /// A snapshot of this table that the input was read from. The write is planned on it, and a
    /// conflict is final, since a rerun would use stale rows.
    pub input_read_at: Option<Snapshot>,
    /// What the catalog has to permit.
    pub access: Access,
}

impl Default for CommitOptions {
    fn default() -> Self {
        Self {
            user_metadata: None,
            app: None,
            reruns: 100,
            backoff: Duration::from_millis(20),
            input_read_at: None,
            access: Access::Write,
        }
    }
}

/// Gives a builder with a `commit: CommitOptions` field the setters that every write shares.
#[macro_export]
macro_rules! commit_setters {
    () => {
        /// Records free text with the commit, which the history shows.
        pub fn user_metadata(mut self, text: impl Into<String>) -> Self {
            self.commit.user_metadata = Some(text.into());
            self
        }

        /// Makes a repeat a no-op: nothing is done if the application `id` has committed this
        /// `version`, or a later one.
        pub fn app_version(mut self, id: impl Into<String>, version: i64) -> Self {
            self.commit.app = Some((id.into(), version));
            self
        }

        /// How often to run again after a conflict (100), and the first wait (20 ms).
        pub fn reruns(mut self, count: u32, backoff: ::std::time::Duration) -> Self {
            self.commit.reruns = count;
            self.commit.backoff = backoff;
            self
        }
    };
}
