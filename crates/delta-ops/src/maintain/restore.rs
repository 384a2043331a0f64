//! Putting a table back as it was, in a new commit.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use futures::TryStreamExt;
use itertools::Itertools;

use crate::runtime::now_millis;
use crate::{
    At, Attempt, Changes, CommitOptions, DataFile, Domain, Draft, Feature, HistoryEntry, Log,
    Operation, Read, Report, Result, Snapshot, Storage, bail, transact,
};

/// How far back to look for a vacuum at work. One that has not ended by then is taken to have died.
const VACUUM_MILLIS: i64 = 3_600_000;

/// A restore that has not run yet.
#[derive(Debug, Clone)]
#[must_use = "nothing happens until `execute` is awaited"]
pub struct Restore {
    log: Log,
    to: At,
    ignore_missing_files: bool,
    allow_protocol_downgrade: bool,
    commit: CommitOptions,
}

impl Restore {
    /// Restores the table to a version or a time.
    pub fn new(log: Log, to: At) -> Self {
        Self {
            log,
            to,
            ignore_missing_files: false,
            allow_protocol_downgrade: false,
            commit: CommitOptions::default(),
        }
    }

    /// Leaves out the files that have been vacuumed, and so their rows, rather than failing.
    pub fn ignore_missing_files(mut self, ignore: bool) -> Self {
        self.ignore_missing_files = ignore;
        self
    }

    /// Restores the protocol too, even if that takes features away.
    pub fn allow_protocol_downgrade(mut self, allow: bool) -> Self {
        self.allow_protocol_downgrade = allow;
        self
    }

    crate::commit_setters!();

    /// Commits the restore, and reports the new version.
    pub async fn execute(self) -> Result<Report> {
        let then = &self.log.snapshot(Some(self.to)).await?;
        let undone = self.app_versions_after(then.version()).await;
        let mut undone = undone.map_err(|error| error.about(&self.log))?;
        let restore = &self;
        let plan = |attempt: Attempt| async move { restore.plan(then, &attempt.existing()?).await };
        let mut report = transact(&self.log, &self.commit, plan).await?;
        if report.committed {
            undone.retain(|id, _| self.commit.app.as_ref().is_none_or(|(own, _)| own != id));
            report.app_versions = undone;
        }
        Ok(report)
    }

    /// The last version of each application that has committed since `version`. As in Spark, a
    /// restore leaves these as they are.
    async fn app_versions_after(&self, version: u64) -> Result<BTreeMap<String, i64>> {
        let mut commits = self.log.read_remaining(self.log.commit_files(version + 1).await?);
        let mut versions = BTreeMap::new();
        while let Some(commit) = commits.try_next().await? {
            versions.extend(commit.apps.iter().map(|app| (app.app_id.clone(), app.version)));
        }
        Ok(versions)
    }

    async fn plan(&self, then: &Snapshot, now: &Snapshot) -> Result<Changes> {
        let operation = match self.to {
            At::Version(version) => Operation::new("RESTORE").with("version", version),
            At::Timestamp(time) => Operation::new("RESTORE").with("timestamp", time.to_rfc3339()),
        };
        let mut changes =
            Changes { read: Read::Everything, always: true, ..Changes::new(operation) };
        let restored =
            Draft::restored(then.definition(), now.definition(), self.allow_protocol_downgrade)?;
        if restored.supports(Feature::CLUSTERING) {
            changes.domains = restored_domains(then, now).await?;
        }
        changes.definition = Some(restored);

        let (old, current) = futures::try_join!(then.files(), now.files())?;
        changes.removes = without(&current, &old);
        let wanted = without(&old, &current);
        if !wanted.is_empty() {
            self.ensure_no_vacuum_runs().await?;
        }
        let adds = self.still_stored(now.storage(), wanted).await?;
        changes.adds = adds.iter().map(|file| DataFile::clone(file)).collect();

        let bytes = |files: &[Arc<DataFile>]| files.iter().map(|file| file.size).sum::<u64>();
        changes.metrics.extend([
            ("numRestoredFiles", adds.len() as u64),
            ("restoredFilesSize", bytes(&adds)),
            ("numRemovedFiles", changes.removes.len() as u64),
            ("removedFilesSize", bytes(&changes.removes)),
            ("numOfFilesAfterRestore", (current.len() + adds.len() - changes.removes.len()) as u64),
            ("tableSizeAfterRestore", bytes(&current) + bytes(&adds) - bytes(&changes.removes)),
        ]);
        Ok(changes)
    }

    /// A vacuum that has logged its start may yet delete a file that is there now. One that starts
    /// later is a conflict at the commit.
    async fn ensure_no_vacuum_runs(&self) -> Result<()> {
        let mut ended = 0;
        for entry in self.recent_history().await? {
            match entry.info.get("operation").and_then(|name| name.as_str()) {
                Some("VACUUM END") => ended += 1,
                Some("VACUUM START") if ended > 0 => ended -= 1,
                Some("VACUUM START") => bail!(
                    Conflict,
                    "the vacuum of version {} may still be deleting files that the restore needs; try again when it has ended, or an hour after its start",
                    entry.version
                ),
                _ => {}
            }
        }
        Ok(())
    }

    /// The commits since a vacuum that is still at work could have begun, newest first.
    async fn recent_history(&self) -> Result<Vec<HistoryEntry>> {
        let mut limit = 64;
        loop {
            let history = self.log.history(Some(limit)).await?.into_iter();
            let recent: Vec<_> = history
                .take_while(|entry| now_millis() - entry.timestamp < VACUUM_MILLIS)
                .collect();
            if recent.len() < limit {
                return Ok(recent);
            }
            limit *= 4;
        }
    }

    /// Those of `files` whose data and deletion vector are both still there.
    async fn still_stored(
        &self,
        storage: &Storage,
        files: Vec<Arc<DataFile>>,
    ) -> Result<Vec<Arc<DataFile>>> {
        let needed: Vec<_> = files.iter().map(|file| file.stored_at(storage)).try_collect()?;
        let found = storage.existing(needed.iter().flatten().unique().cloned().collect()).await?;
        let found: HashSet<_> = found.into_iter().map(|meta| meta.location).collect();
        if let Some(missing) = needed.iter().flatten().find(|path| !found.contains(path))
            && !self.ignore_missing_files
        {
            bail!(
                VersionUnavailable,
                "that version needs {missing}, which has been vacuumed; restore a later version, or ignore missing files and lose their rows"
            );
        }
        let whole = files
            .into_iter()
            .zip(needed)
            .filter(|(_, paths)| paths.iter().all(|path| found.contains(path)));
        Ok(whole.map(|(file, _)| file).collect())
    }
}

fn without(files: &[Arc<DataFile>], others: &[Arc<DataFile>]) -> Vec<Arc<DataFile>> {
    let others: HashSet<_> = others.iter().map(|file| file.key()).collect();
    files.iter().filter(|file| !others.contains(&file.key())).cloned().collect()
}

/// Clustering goes back with the schema. The row-id mark and others' domains stay.
async fn restored_domains(then: &Snapshot, now: &Snapshot) -> Result<Vec<Domain>> {
    let (old, current) = futures::try_join!(then.clustering_columns(), now.clustering_columns())?;
    Ok(Vec::from_iter((old != current).then(|| Domain::clustering(&old))))
}
