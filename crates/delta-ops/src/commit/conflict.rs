//! Whether a commit that won the race invalidates ours. The rules are Spark's.

use std::collections::HashSet;
use std::sync::Arc;

use super::Pending;
use crate::log::Commit;
use crate::{DataFile, Definition, Domain, Error, ErrorKind, Read, Result, bail, blocking};

/// How far the clocks of a writer and of the storage are allowed to differ.
const CLOCK_SKEW_MILLIS: i64 = 300_000;

/// Fails with a conflict unless `ours`, planned on `table`, still holds after `winner`.
pub(super) async fn check(ours: &Pending<'_>, table: &Definition, winner: &Commit) -> Result<()> {
    let cause = match spoils_work(ours, winner) {
        Some(cause) => cause,
        None if added_what_we_read(ours, table, winner).await? => {
            "added rows that this operation should have seen"
        }
        None => return Ok(()),
    };
    bail!(
        Conflict,
        "version {} ({}) {cause}, so nothing was committed; run the operation again on the latest version",
        winner.version,
        winner.operation()
    )
}

pub(super) fn created_first() -> Error {
    Error::new(
        ErrorKind::Conflict,
        "another writer created the table first; run the operation again",
    )
}

/// What `winner` did, if it did more than add rows that we should have seen.
pub(super) fn spoils_work(ours: &Pending, winner: &Commit) -> Option<&'static str> {
    let changes = ours.changes;
    if winner.protocol.is_some() || winner.metadata.is_some() {
        return Some("changed the table's schema, properties or protocol");
    }
    let gone: HashSet<_> = winner.removes.iter().map(|file| &file.path).collect();
    let any_gone = |files: &[Arc<DataFile>]| files.iter().any(|file| gone.contains(&file.path));
    let read_gone = match &changes.read {
        Read::Nothing => false,
        Read::Absent(paths) => {
            let files = winner.adds.iter().chain(&winner.change_files);
            let mut stored =
                files.flat_map(|file| file.stored_at(ours.log.storage()).unwrap_or_default());
            stored.any(|path| paths.contains(&path))
        }
        Read::Matching { files, .. } => any_gone(files),
        Read::Everything => !gone.is_empty(),
    };
    if read_gone || any_gone(&changes.removes) {
        return Some("changed the same files first");
    }
    if ours
        .options
        .app
        .as_ref()
        .is_some_and(|(id, _)| winner.apps.iter().any(|app| app.app_id == *id))
    {
        return Some("was committed by the same application");
    }
    // Row ids are given out anew on each attempt.
    let mut their_domains =
        winner.domains.iter().filter(|domain| domain.domain != Domain::ROW_TRACKING);
    if their_domains.any(|theirs| {
        changes.definition.is_some()
            || changes.domains.iter().any(|domain| domain.domain == theirs.domain)
    }) {
        return Some("changed the same table settings first");
    }
    may_vacuum_ours(ours, winner).then_some("began to vacuum files that this operation adds")
}

/// A vacuum logs its start before it deletes. With a short retention it takes the files of a write
/// in progress for orphans, and with any retention it can take those that a restore brings back.
fn may_vacuum_ours(ours: &Pending, winner: &Commit) -> bool {
    if winner.operation() != "VACUUM START"
        || (ours.changes.adds.is_empty() && ours.changes.change_files.is_empty())
    {
        return false;
    }
    let parameter = |name: &str| {
        let value = winner.info.get("operationParameters")?.get(name)?;
        value.as_i64().or_else(|| value.as_str()?.parse().ok())
    };
    let retention =
        parameter("specifiedRetentionMillis").or_else(|| parameter("defaultRetentionMillis"));
    ours.changes.operation.name == "RESTORE"
        || retention.is_none_or(|retention| {
            winner.timestamp.saturating_sub(retention) + CLOCK_SKEW_MILLIS >= ours.work.started()
        })
}

async fn added_what_we_read(
    ours: &Pending<'_>,
    table: &Definition,
    winner: &Commit,
) -> Result<bool> {
    let changes = ours.changes;
    let relaxed =
        super::isolation(table, changes) == "WriteSerializable" && changes.definition.is_none();
    if relaxed && winner.is_blind_append() {
        return Ok(false);
    }
    let added: Vec<_> = winner.adds.iter().filter(|file| file.data_change).cloned().collect();
    match changes.read.clone() {
        _ if added.is_empty() => Ok(false),
        Read::Nothing | Read::Absent(_) => Ok(false),
        Read::Everything => Ok(true),
        Read::Matching { may_match, .. } => {
            blocking(move || Ok::<_, Error>(may_match(&added))).await
        }
    }
}
