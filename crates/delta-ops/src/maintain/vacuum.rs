//! Deleting the files that no version within the retention needs.

use std::collections::HashSet;
use std::sync::Mutex;
use std::time::Duration;

use deltalake_core::table::config::TablePropertiesExt;
use futures::TryStreamExt;
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStoreExt};
use serde::{Deserialize, Serialize};

use crate::log::listing::LOG_FOLDER;
use crate::runtime::now_millis;
use crate::shutdown::{Unfinished, cancelled, is_stopping};
use crate::table::plain_interval;
use crate::{
    Access, Changes, CommitOptions, DataFile, Definition, Error, Log, Operation, Read, Result,
    Snapshot, Storage, bail, transact,
};

/// Where Spark, and we, note how far vacuums have seen the log.
const PROGRESS_FILE: &str = "_last_vacuum_info";
/// How many files are deleted between two looks at whether the process is shutting down.
const FILES_PER_BATCH: usize = 20_000;

/// A vacuum that has not run yet.
#[derive(Debug, Clone)]
#[must_use = "nothing happens until `execute` is awaited"]
pub struct Vacuum {
    log: Log,
    retention: Option<Duration>,
    check_retention: bool,
    full: bool,
    dry_run: bool,
}

/// What a vacuum deleted, or in a dry run would delete.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct VacuumReport {
    /// The table's version afterwards. A vacuum that deletes logs its start and its end.
    pub version: u64,
    /// Whether nothing was really deleted.
    pub dry_run: bool,
    /// How many files.
    pub files_deleted: u64,
    /// Their size.
    pub bytes_deleted: u64,
    /// Their paths within the table.
    pub files: Vec<String>,
    /// Whether commits left the log before any vacuum saw them. Only a full vacuum finds the
    /// files that those removed.
    pub needs_full: bool,
}

#[derive(Serialize, Deserialize)]
struct Progress {
    #[serde(rename = "latestCommitVersionOutsideOfRetentionWindow")]
    seen_up_to: Option<u64>,
}

/// What the log says about the files in storage.
#[derive(Default)]
struct Evidence {
    needed: HashSet<Path>,
    expired: HashSet<Path>,
    oldest_commit: u64,
    last_expired_commit: Option<u64>,
}

impl Vacuum {
    /// Vacuums with the table's own retention, going by the log alone.
    pub fn new(log: Log) -> Self {
        Self { log, retention: None, check_retention: true, full: false, dry_run: false }
    }

    /// Keeps the files that versions of the last `hours` need.
    pub fn retain_hours(mut self, hours: u64) -> Self {
        self.retention = Some(Duration::from_secs(hours.saturating_mul(3600)));
        self
    }

    /// Whether a retention shorter than the table's is refused (yes). A short one breaks readers
    /// that are still on an older version.
    pub fn check_retention(mut self, check: bool) -> Self {
        self.check_retention = check;
        self
    }

    /// Also lists the storage, to find data, vector and temporary files that the log does not name.
    pub fn full(mut self, full: bool) -> Self {
        self.full = full;
        self
    }

    /// Only reports what would be deleted.
    pub fn dry_run(mut self, dry_run: bool) -> Self {
        self.dry_run = dry_run;
        self
    }

    /// Deletes the files.
    pub async fn execute(self) -> Result<VacuumReport> {
        self.run().await.map_err(|error| error.about(&self.log))
    }

    async fn run(&self) -> Result<VacuumReport> {
        if self.dry_run {
            return Ok(self.plan(&self.log.latest().await?).await?.report);
        }
        let _unfinished = Unfinished::begin().ok_or_else(cancelled)?;
        // Logging the start lets writers, and restores, see that their files are in danger.
        let options = CommitOptions { access: Access::CleanData, ..CommitOptions::default() };
        let planned = &Mutex::new(Plan::default());
        let start = transact(&self.log, &options, |attempt| async move {
            let snapshot = attempt.existing()?;
            let plan = self.plan(&snapshot).await?;
            let changes = self.start(snapshot.definition(), &plan);
            *planned.lock().unwrap_or_else(std::sync::PoisonError::into_inner) = plan;
            Ok::<_, Error>(changes)
        });
        let started = start.await?;
        let Plan { paths, mut report, seen_up_to } =
            std::mem::take(&mut *planned.lock().unwrap_or_else(std::sync::PoisonError::into_inner));
        let (storage, mut deleted) = (self.log.storage(), 0);
        for batch in paths.chunks(FILES_PER_BATCH).take_while(|_| !is_stopping()) {
            storage.delete(batch.to_vec()).await?;
            deleted += batch.len();
        }
        let is_complete = deleted == paths.len();
        if seen_up_to.is_some() && is_complete {
            let progress = serde_json::json!(Progress { seen_up_to }).to_string();
            storage.writer().put(&storage.log_path(PROGRESS_FILE)?, progress.into()).await?;
        }
        if started.committed {
            let status = if is_complete { "COMPLETED" } else { "FAILED" };
            let operation = Operation::new("VACUUM END").with("status", status);
            let mut end = Changes { always: true, ..Changes::new(operation) };
            end.metrics.insert("numDeletedFiles", deleted as u64);
            report.version =
                transact(&self.log, &options, |_| std::future::ready(Ok::<_, Error>(end.clone())))
                    .await?
                    .version;
        }
        if is_complete { Ok(report) } else { Err(cancelled()) }
    }

    fn start(&self, table: &Definition, plan: &Plan) -> Changes {
        let mut operation = Operation::new("VACUUM START")
            .with("retentionCheckEnabled", self.check_retention)
            .with(
                "defaultRetentionMillis",
                table.settings().deleted_file_retention_duration().as_millis(),
            );
        if let Some(retention) = self.retention {
            operation = operation.with("specifiedRetentionMillis", retention.as_millis());
        }
        let mut changes = Changes {
            always: !plan.paths.is_empty(),
            data_change: false,
            ..Changes::new(operation)
        };
        changes.metrics.extend([
            ("numFilesToDelete", plan.report.files_deleted),
            ("sizeOfDataToDelete", plan.report.bytes_deleted),
        ]);
        changes.read = Read::Absent(std::sync::Arc::new(plan.paths.iter().cloned().collect()));
        changes
    }

    async fn plan(&self, snapshot: &Snapshot) -> Result<Plan> {
        let (table, storage) = (snapshot.definition(), snapshot.storage());
        table.ensure_writable()?;
        let cutoff = now_millis()
            .saturating_sub(self.retention(table)?.as_millis().try_into().unwrap_or(i64::MAX));
        let evidence = self.read_log(snapshot, cutoff).await?;
        let is_data = |path: &&Path| storage.contains(path) && !storage.is_hidden(table, path);
        let mut doomed = if self.full {
            let mut files = list_files(storage).await?;
            files.retain(|ObjectMeta { location, last_modified, .. }| {
                match evidence.expired.contains(location) {
                    true => is_data(&location),
                    false => {
                        last_modified.timestamp_millis() <= cutoff
                            && storage.is_orphan(table, location)
                    }
                }
            });
            files
        } else {
            let unneeded = evidence.expired.difference(&evidence.needed).filter(is_data);
            storage.existing(unneeded.cloned().collect()).await?
        };
        evidence.spare_the_needed(storage, &mut doomed);
        let mut doomed = storage.without_linked(doomed).await?;
        doomed.sort_unstable_by(|a, b| a.location.cmp(&b.location));

        let progress = storage.read(&storage.log_path(PROGRESS_FILE)?).await?;
        let seen =
            progress.and_then(|bytes| serde_json::from_slice::<Progress>(&bytes).ok()?.seen_up_to);
        let needs_full =
            !self.full && evidence.oldest_commit > seen.map_or(0, |version| version + 1);
        let report = VacuumReport {
            version: snapshot.version(),
            dry_run: self.dry_run,
            files_deleted: doomed.len() as u64,
            bytes_deleted: doomed.iter().map(|file| file.size).sum(),
            files: doomed.iter().map(|file| storage.relative(&file.location).to_owned()).collect(),
            needs_full,
        };
        let seen_up_to = evidence
            .last_expired_commit
            .or(evidence.oldest_commit.checked_sub(1))
            .filter(|now| !needs_full && Some(*now) > seen);
        Ok(Plan {
            paths: doomed.into_iter().map(|file| file.location).collect(),
            report,
            seen_up_to,
        })
    }

    fn retention(&self, table: &Definition) -> Result<Duration> {
        const KEY: &str = "delta.deletedFileRetentionDuration";
        let own = table.settings().deleted_file_retention_duration();
        if let Some(text) = table.property(KEY).filter(|text| plain_interval(text).is_none())
            && (self.check_retention || self.retention.is_none())
        {
            bail!(
                Unsupported,
                "{KEY} is {text:?}, which this library cannot read; set it in the form \"interval 7 days\""
            );
        }
        match self.retention {
            Some(asked) if asked < own && self.check_retention => bail!(
                InvalidInput,
                "a retention of {} hours is shorter than the table's {}, and can break readers and writers at work; lower {KEY}, or switch the retention check off",
                asked.as_secs() / 3600,
                own.as_secs() / 3600
            ),
            asked => Ok(asked.unwrap_or(own)),
        }
    }

    /// Reads every commit, since a checkpoint drops old tombstones and never has change files.
    async fn read_log(&self, snapshot: &Snapshot, cutoff: i64) -> Result<Evidence> {
        // A file outside the root is not ours to delete, but it is no reason to stop either.
        let storage = &snapshot.storage().clone().allow_outside_root(true);
        let mut evidence = Evidence::default();
        for file in snapshot.files().await?.iter() {
            evidence.needed.extend(file.stored_at(storage)?);
        }
        let mut files = self.log.commit_files(0).await?;
        files.retain(|file| file.version <= snapshot.version());
        let (mut commits, mut next) = (self.log.read_remaining(files), 0);
        while let Some(commit) = commits.try_next().await? {
            if std::mem::replace(&mut next, commit.version + 1) != commit.version {
                evidence.oldest_commit = commit.version;
            }
            for file in &commit.removes {
                evidence.note(
                    storage,
                    file,
                    file.deletion_timestamp.unwrap_or(commit.timestamp) <= cutoff,
                );
            }
            for file in &commit.change_files {
                evidence.note(storage, file, commit.timestamp <= cutoff);
            }
            if commit.timestamp <= cutoff {
                evidence.last_expired_commit = Some(commit.version);
            }
        }
        if next <= snapshot.version() {
            evidence.oldest_commit = snapshot.version() + 1;
        }
        if evidence.oldest_commit > 0 {
            for file in self.log.replay(Some(snapshot.version())).await?.tombstones().await? {
                let expired = file.deletion_timestamp.is_some_and(|time| time <= cutoff);
                evidence.note(storage, &file, expired);
            }
        }
        Ok(evidence)
    }
}

#[derive(Default)]
struct Plan {
    paths: Vec<Path>,
    report: VacuumReport,
    seen_up_to: Option<u64>,
}

impl Evidence {
    fn note(&mut self, storage: &Storage, file: &DataFile, expired: bool) {
        let paths = file.stored_at(storage).unwrap_or_default();
        if expired { self.expired.extend(paths) } else { self.needed.extend(paths) }
    }

    /// One file can go by several paths: a disk may ignore letter case, and a path that seems to
    /// lie outside the root may lead into it through a link.
    fn spare_the_needed(&self, storage: &Storage, doomed: &mut Vec<ObjectMeta>) {
        if doomed.is_empty() {
            return;
        }
        let mut spared = HashSet::new();
        for path in &self.needed {
            if storage.contains(path) {
                spared.insert(storage.relative(path).to_lowercase());
            } else {
                let path = format!("/{path}").to_lowercase();
                spared.extend(path.match_indices('/').map(|(at, _)| path[at + 1..].to_owned()));
            }
        }
        doomed.retain(|file| !spared.contains(&storage.relative(&file.location).to_lowercase()));
    }
}

/// Every file under the root, but for those of a table within the table.
async fn list_files(storage: &Storage) -> Result<Vec<ObjectMeta>> {
    let mut files: Vec<ObjectMeta> =
        storage.reader().list(Some(storage.root())).try_collect().await?;
    let log = format!("/{LOG_FOLDER}/");
    let roots = files.iter().filter_map(|file| storage.relative(&file.location).rsplit_once(&log));
    let nested: HashSet<_> = roots.map(|(root, _)| root.to_owned()).collect();
    files.retain(|file| {
        let path = storage.relative(&file.location);
        !path.match_indices('/').any(|(end, _)| nested.contains(&path[..end]))
    });
    Ok(files)
}
