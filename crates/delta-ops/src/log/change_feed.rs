//! Which rows of which files make up the changes between two versions.

use std::collections::HashMap;
use std::sync::Arc;

use delta_kernel::schema::{DataType, StructType};

use super::Commit;
use crate::table::{is_wider, keys};
use crate::{
    At, DataFile, Definition, Error, Feature, FileRows, Log, Result, RowSet, Snapshot, bail,
};

/// What the rows of a [`ChangedFile`] stand for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ChangeKind {
    /// Rows that entered the table.
    Insert,
    /// Rows that left it.
    Delete,
    /// A change file, whose `_change_type` column says for each row.
    Recorded,
}

/// Rows that one commit changed.
#[derive(Debug, Clone)]
pub struct ChangedFile {
    /// The rows.
    pub rows: FileRows,
    /// What happened to them.
    pub kind: ChangeKind,
    /// The commit's version.
    pub version: u64,
    /// The commit's time, in milliseconds since the epoch.
    pub timestamp: i64,
}

/// The changes of a range of versions.
#[derive(Debug, Clone)]
pub struct Feed {
    /// The table at the last version, whose schema the rows are read with.
    pub end: Snapshot,
    /// The changes, oldest first.
    pub files: Vec<ChangedFile>,
}

/// Where an incremental read starts, and what it accepts.
#[derive(Debug, Clone)]
pub struct Increment {
    /// The last version that has been read.
    pub since: u64,
    /// The id of the table that was read, if known.
    pub table_id: Option<String>,
    /// Whether rows that a commit merely copied may be given again.
    pub accept_rewritten: bool,
}

impl Log {
    /// Plans the change data feed from `from` to `to`, both included. The end defaults to now.
    pub async fn changes(&self, from: At, to: Option<At>) -> Result<Feed> {
        self.plan_changes(from, to).await.map_err(|error| error.about(self))
    }

    async fn plan_changes(&self, from: At, to: Option<At>) -> Result<Feed> {
        let mut end = self.latest().await?;
        let first = match from {
            At::Version(version) => version,
            At::Timestamp(time) => {
                // A commit's time has milliseconds, so a finer start rounds up.
                let millis = (time.timestamp_micros() + 999).div_euclid(1000);
                self.replay(None).await?.first_version_from(millis).await?
            }
        };
        if to.is_some_and(|to| !matches!(to, At::Version(version) if version >= end.version())) {
            end = self.snapshot(to).await?;
        }
        if first > end.version() {
            bail!(
                InvalidInput,
                "the changes would start at version {first}, after their end at version {}; give an earlier start",
                end.version()
            );
        }
        let mut files = Vec::new();
        for (commit, table) in self.commits_to(first, &end).await? {
            if !table.uses(Feature::CHANGE_DATA_FEED) {
                bail!(
                    InvalidInput,
                    "the change data feed was off at version {}; set {} = true, and read from the version that did so",
                    commit.version,
                    keys::CHANGE_FEED
                );
            }
            files.extend(self.changed_files(&commit, &table, &end).await?);
        }
        Ok(Feed { end, files })
    }

    /// Plans the rows added or changed since a version. A compaction adds nothing to them.
    pub async fn increment(&self, from: &Increment) -> Result<Feed> {
        self.plan_increment(from).await.map_err(|error| error.about(self))
    }

    async fn plan_increment(&self, from: &Increment) -> Result<Feed> {
        let end = self.latest().await?;
        if from.table_id.as_ref().is_some_and(|id| *id != end.definition().metadata().id) {
            bail!(
                Replaced,
                "the table was dropped and created again since version {}; read all of it, and go on from there",
                from.since
            );
        }
        if from.since > end.version() {
            bail!(
                VersionUnavailable,
                "there is no version {}; the latest is {}",
                from.since,
                end.version()
            );
        }
        let mut files = Vec::new();
        for (commit, table) in self.commits_to(from.since + 1, &end).await? {
            let changed = self.changed_files(&commit, &table, &end).await?;
            let removes = changed.iter().any(|file| file.kind == ChangeKind::Delete);
            let writes = changed
                .iter()
                .any(|file| file.kind == ChangeKind::Insert && file.rows.only.is_none());
            // With the feed on, a commit without change files copied no rows.
            let may_hold_copies = !table.uses(Feature::CHANGE_DATA_FEED) && removes && writes;
            if may_hold_copies && !from.accept_rewritten {
                bail!(
                    Unsupported,
                    "version {} ({}) rewrote rows, and the table does not record which of them changed; set {} = true, or accept seeing rewritten rows again",
                    commit.version,
                    commit.operation(),
                    keys::CHANGE_FEED
                );
            }
            files.extend(changed.into_iter().filter(|file| file.kind != ChangeKind::Delete));
        }
        Ok(Feed { end, files })
    }

    /// The commits from `first` to `end`, each with the definition that it left.
    async fn commits_to(
        &self,
        first: u64,
        end: &Snapshot,
    ) -> Result<Vec<(Arc<Commit>, Arc<Definition>)>> {
        if first > end.version() {
            return Ok(Vec::new());
        }
        let commits = self.commits(first..=end.version()).await?;
        let mut table = end.definition().clone();
        if commits[0].metadata.is_none() && commits.iter().any(|commit| commit.metadata.is_some()) {
            table = self.snapshot(Some(first.into())).await?.definition().clone();
        }
        let pair = |commit: Arc<Commit>| {
            if let Some(metadata) = &commit.metadata {
                table = Arc::new(Definition::new(
                    end.definition().protocol().clone(),
                    metadata.clone(),
                )?);
            }
            Ok((commit, table.clone()))
        };
        commits.into_iter().map(pair).collect()
    }

    async fn changed_files(
        &self,
        commit: &Commit,
        table: &Definition,
        end: &Snapshot,
    ) -> Result<Vec<ChangedFile>> {
        let mut changes = derive(commit);
        let removes_rows = changes.iter().any(|(_, kind)| *kind == ChangeKind::Delete);
        // Old writers leave a removed file's partition values out.
        let is_bare = |rows: &FileRows| {
            rows.file.partition_values.is_empty() && !table.partition_fields().is_empty()
        };
        if removes_rows
            && (commit.metadata.is_some() || changes.iter().any(|(rows, _)| is_bare(rows)))
        {
            let before = self.snapshot(Some(commit.version.saturating_sub(1).into())).await?;
            ensure_readable(before.definition(), end.definition(), commit.version)?;
            let files = before.files().await?;
            let by_path: HashMap<_, _> = files.iter().map(|file| (&file.path, file)).collect();
            for (rows, _) in changes.iter_mut().filter(|(rows, _)| is_bare(rows)) {
                let added = by_path.get(&rows.file.path).ok_or_else(|| {
                    Error::damaged("the log", "it removes a file that it never added")
                })?;
                rows.file = Arc::clone(added);
            }
        }
        if !changes.is_empty() {
            ensure_readable(table, end.definition(), commit.version)?;
        }
        let file = |(rows, kind)| ChangedFile {
            rows,
            kind,
            version: commit.version,
            timestamp: commit.timestamp,
        };
        Ok(changes.into_iter().map(file).collect())
    }
}

/// Change files say it all. Without them, adds and removes do, a file that is both having had its
/// deletion vector swapped.
fn derive(commit: &Commit) -> Vec<(FileRows, ChangeKind)> {
    if !commit.change_files.is_empty() {
        return commit
            .change_files
            .iter()
            .map(|file| (FileRows::live(file), ChangeKind::Recorded))
            .collect();
    }
    let sides = [
        (&commit.removes, &commit.adds, ChangeKind::Delete),
        (&commit.adds, &commit.removes, ChangeKind::Insert),
    ];
    let mut changes = Vec::new();
    for (files, opposite, kind) in sides {
        let opposite: HashMap<&str, &Arc<DataFile>> = opposite
            .iter()
            .filter(|file| file.data_change)
            .map(|file| (file.path.as_str(), file))
            .collect();
        for file in files.iter().filter(|file| file.data_change) {
            let mut rows = FileRows::live(file);
            if let Some(other) = opposite.get(file.path.as_str()) {
                // Live on this side and hidden on the other.
                let Some(hidden) = other.deletion_vector.clone() else { continue };
                rows.only = Some(RowSet::Stored(hidden));
            }
            changes.push((rows, kind));
        }
    }
    changes
}

/// Fails unless files written under `then` read right under `now`.
fn ensure_readable(then: &Definition, now: &Definition, version: u64) -> Result<()> {
    fn fields_fit(then: &Definition, old: &StructType, now: &Definition, new: &StructType) -> bool {
        old.fields().all(|old| {
            let same = new.fields().find(|new| now.physical_name(new) == then.physical_name(old));
            // Under column mapping a column can be dropped. Otherwise the schema was replaced.
            same.map_or(now.uses(Feature::COLUMN_MAPPING), |new| {
                fits(then, &old.data_type, now, &new.data_type)
            })
        })
    }
    fn fits(then: &Definition, old: &DataType, now: &Definition, new: &DataType) -> bool {
        match (old, new) {
            (DataType::Struct(old), DataType::Struct(new)) => fields_fit(then, old, now, new),
            (DataType::Array(old), DataType::Array(new)) => {
                fits(then, &old.element_type, now, &new.element_type)
            }
            (DataType::Map(old), DataType::Map(new)) => {
                fits(then, &old.key_type, now, &new.key_type)
                    && fits(then, &old.value_type, now, &new.value_type)
            }
            (DataType::Primitive(old), DataType::Primitive(new)) => {
                old == new || is_wider(old, new)
            }
            _ => old == new,
        }
    }
    let partitions = |table: &Definition| table.physical_path(&table.partition_fields());
    let replaced = then.schema().fields().all(|old| {
        now.schema().fields().all(|new| now.physical_name(new) != then.physical_name(old))
    });
    if then.metadata() != now.metadata()
        && (replaced
            || partitions(then) != partitions(now)
            || !fields_fit(then, then.schema(), now, now.schema()))
    {
        bail!(
            Unsupported,
            "the schema or partitioning was replaced at or after version {version}; read the changes before and after that in separate ranges"
        );
    }
    Ok(())
}
