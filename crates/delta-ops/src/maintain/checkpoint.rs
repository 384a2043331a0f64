//! Checkpoints, and the clean-up of the log entries that they make unnecessary.

use deltalake_core::table::config::TablePropertiesExt;
use futures::{TryStreamExt, future};
use serde::Serialize;

use crate::log::listing::{LogFile, newest_checkpoint};
use crate::runtime::now_millis;
use crate::{Access, Definition, Error, ErrorKind, Feature, Log, Result, Snapshot};

/// Spark's default.
const DEFAULT_INTERVAL: u64 = 10;

/// What [`checkpoint`] did.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CheckpointReport {
    /// The version that now has a checkpoint.
    pub version: u64,
    /// False if it had one already.
    pub written: bool,
    /// Expired files removed from the log.
    pub log_files_deleted: u64,
}

/// Writes a checkpoint of the latest version if it has none, then removes expired log entries
/// where the table and its catalog allow that.
pub async fn checkpoint(log: &Log) -> Result<CheckpointReport> {
    let run = async {
        log.committer().permit(Access::Write).await?;
        // Only a published version can have one, and others may commit while we publish.
        let version = log.committer().publish(log.storage()).await?;
        checkpoint_at(log, version).await
    };
    run.await.map_err(|error: Error| error.about(log))
}

/// Checkpoints at the table's interval. The commit stands whatever happens here.
pub(crate) async fn after_commit(log: &Log, snapshot: &Snapshot) {
    let interval =
        snapshot.definition().settings().checkpoint_interval.map_or(DEFAULT_INTERVAL, u64::from);
    let version = snapshot.version();
    if version > 0
        && !crate::shutdown::is_stopping()
        && version.is_multiple_of(interval)
        && let Err(error) = checkpoint_at(log, Some(version)).await
    {
        tracing::warn!(table = %log, version, %error, "the commit landed, but its checkpoint was not written");
    }
}

async fn checkpoint_at(log: &Log, version: Option<u64>) -> Result<CheckpointReport> {
    let replay = log.replay(version).await?;
    let (table, version) = (replay.definition(), replay.version());
    table.ensure_writable()?;
    let written = replay.write_checkpoint().await?;
    Ok(CheckpointReport { version, written, log_files_deleted: clean_up(log, table).await? })
}

/// Deletes what lies before the newest whole checkpoint that is itself past the retention, so
/// that every version within the retention can still be read.
async fn clean_up(log: &Log, table: &Definition) -> Result<u64> {
    let (storage, settings) = (log.storage(), table.settings());
    if !settings.enable_expired_log_cleanup() || table.supports(Feature::CHECKPOINT_PROTECTION) {
        return Ok(0);
    }
    match log.committer().permit(Access::CleanLog).await {
        Err(error) if error.kind() == ErrorKind::Denied => return Ok(0),
        other => other?,
    }
    let cutoff = now_millis().saturating_sub(
        settings.log_retention_duration().as_millis().try_into().unwrap_or(i64::MAX),
    );
    let is_recent = |file: &LogFile| file.is_commit() && file.time() > cutoff;
    let ordered = storage.lists_in_order();
    let listing =
        storage.stream_log(0)?.try_take_while(|file| future::ok(!(ordered && is_recent(file))));
    let mut files: Vec<LogFile> = listing.try_collect().await?;
    files.sort_unstable_by(|a, b| a.meta.location.cmp(&b.meta.location));

    let expired = files.iter().filter(|file| file.is_commit()).take_while(|file| !is_recent(file));
    let Some(oldest_kept) = expired.last().and_then(|last| newest_checkpoint(&files, last.version))
    else {
        return Ok(0);
    };
    files.retain(|file| file.version < oldest_kept);
    if files.is_empty() {
        return Ok(0);
    }
    // From here on this checkpoint is the only record of what came before, so it has to read.
    log.replay(Some(oldest_kept)).await?.files(None).await?;
    let sidecars = super::sidecars::expired_with(storage, &files, oldest_kept).await?;
    let mut paths: Vec<_> = files.into_iter().map(|file| file.meta.location).collect();
    let staged: Vec<_> =
        storage.reader().list(Some(&storage.staged_commit_path("")?)).try_collect().await?;
    let is_old = |name: &str| {
        name.get(..20)
            .and_then(|digits| digits.parse().ok())
            .is_some_and(|version: u64| version < oldest_kept)
    };
    paths.extend(
        staged
            .into_iter()
            .map(|meta| meta.location)
            .filter(|path| path.filename().is_some_and(is_old)),
    );
    let count = (paths.len() + sidecars.len()) as u64;
    storage.delete(paths).await?;
    // Last, so that no checkpoint is ever left without its parts.
    storage.delete(sidecars).await?;
    Ok(count)
}
