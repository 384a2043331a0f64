//! Turning changes into the actions of one attempt: times, ids and versions.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Map, Value, json};
use uuid::Uuid;

use super::Pending;
use crate::log::{AppVersion, Commit};
use crate::runtime::now_millis;
use crate::table::keys;
use crate::{DataFile, Definition, Domain, Error, Feature, Read, Result, Snapshot};

const ENGINE: &str = concat!("uc-polars/", env!("CARGO_PKG_VERSION"));

/// The commit that follows `tip`, or creates the table. `table` is what it leaves.
pub(super) async fn stamp(
    pending: &Pending<'_>,
    table: &Definition,
    tip: Option<&Snapshot>,
) -> Result<Commit> {
    let changes = pending.changes;
    if !changes.adds.is_empty() || !changes.removes.is_empty() {
        table.ensure_files_may_change()?;
    }
    let before = tip.map(|tip| tip.definition().as_ref());
    let mut commit = Commit {
        version: tip.map_or(0, |tip| tip.version() + 1),
        timestamp: now_millis(),
        info: info(pending, table),
        protocol: Some(table.protocol())
            .filter(|now| before.is_none_or(|table| table.protocol() != *now))
            .cloned(),
        metadata: Some(table.metadata())
            .filter(|now| before.is_none_or(|table| table.metadata() != *now))
            .cloned(),
        domains: changes.domains.clone(),
        ..Commit::default()
    };
    if table.uses(Feature::IN_COMMIT_TIMESTAMP) {
        stamp_time(&mut commit, tip).await?;
    }
    commit.info.insert("timestamp".into(), commit.timestamp.into());
    if let Some((app_id, version)) = pending.options.app.clone() {
        commit.apps.push(AppVersion { app_id, version, last_updated: Some(commit.timestamp) });
    }

    let mut adds = changes.adds.clone();
    if table.assigns_row_ids() {
        commit.domains.extend(assign_row_ids(&mut adds, commit.version, tip).await?);
    }
    let action = |file: DataFile, data_change| Arc::new(DataFile { data_change, ..file });
    commit.adds = adds.into_iter().map(|file| action(file, changes.data_change)).collect();
    commit.removes =
        changes.removes.iter().map(|file| action((**file).clone(), changes.data_change)).collect();
    commit.change_files =
        changes.change_files.iter().map(|file| action(file.clone(), false)).collect();
    Ok(commit)
}

fn info(pending: &Pending, table: &Definition) -> Map<String, Value> {
    let changes = pending.changes;
    let metrics: BTreeMap<_, _> =
        changes.metrics.iter().map(|(name, value)| (name, value.to_string())).collect();
    let blind =
        matches!(changes.read, Read::Nothing) && changes.removes.is_empty() && changes.data_change;
    let tags =
        table.uses(Feature::ROW_TRACKING).then(|| json!({"delta.rowTracking.preserved": "true"}));
    let fields = [
        ("userName", json!(pending.user)),
        ("operation", json!(changes.operation.name)),
        ("operationParameters", json!(changes.operation.parameters)),
        ("readVersion", json!(pending.base.map(Snapshot::version))),
        ("isolationLevel", json!(super::isolation(table, changes))),
        ("isBlindAppend", json!(blind)),
        ("operationMetrics", json!(metrics)),
        ("userMetadata", json!(pending.options.user_metadata)),
        ("tags", json!(tags)),
        ("engineInfo", json!(ENGINE)),
        ("txnId", json!(Uuid::new_v4().to_string())),
    ];
    fields
        .into_iter()
        .filter(|(_, value)| !value.is_null())
        .map(|(key, value)| (key.to_owned(), value))
        .collect()
}

/// In-commit timestamps rise strictly, and a table that gains them records since when.
async fn stamp_time(commit: &mut Commit, tip: Option<&Snapshot>) -> Result<()> {
    if let Some(tip) = tip {
        commit.timestamp = commit.timestamp.max(tip.timestamp().await?.saturating_add(1));
        if let Some(metadata) = commit
            .metadata
            .as_mut()
            .filter(|_| !tip.definition().uses(Feature::IN_COMMIT_TIMESTAMP))
        {
            metadata.configuration.extend([
                (keys::COMMIT_TIMESTAMPS_SINCE_VERSION.into(), commit.version.to_string()),
                (keys::COMMIT_TIMESTAMPS_SINCE_TIME.into(), commit.timestamp.to_string()),
            ]);
        }
    }
    commit.info.insert("inCommitTimestamp".into(), commit.timestamp.into());
    Ok(())
}

/// Gives a range of row ids to each file that has none, and returns the new high-water mark.
async fn assign_row_ids(
    adds: &mut [DataFile],
    version: u64,
    tip: Option<&Snapshot>,
) -> Result<Option<Domain>> {
    for file in adds.iter_mut() {
        file.default_row_commit_version.get_or_insert(version as i64);
    }
    if adds.iter().all(|file| file.base_row_id.is_some()) {
        return Ok(None);
    }
    let mut highest = match tip {
        Some(tip) => tip.highest_row_id().await?,
        None => -1,
    };
    for file in adds.iter_mut().filter(|file| file.base_row_id.is_none()) {
        let rows = file
            .physical_rows()
            .ok_or_else(|| Error::damaged(&file.path, "row tracking needs its row count"))?;
        file.base_row_id = Some(highest + 1);
        highest += rows as i64;
    }
    Ok(Some(Domain::row_tracking(highest)))
}
