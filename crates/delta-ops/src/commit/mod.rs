//! The one commit loop: plan, gate, stamp, commit, and rebase or rerun.

mod attempt;
mod changes;
mod committer;
mod conflict;
mod spelling;
mod stamp;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

pub use attempt::{Attempt, Earlier};
pub use changes::{Changes, CommitOptions, Operation, Read, Report, RowCounts};
pub use committer::{
    Access, Committer, Outcome, Proposal, Ratified, Requirements, StagedCommit, StorageCommitter,
};

use crate::log::Commit;
use crate::runtime::{now_millis, pause};
use crate::shutdown::{self, Unfinished, cancelled};
use crate::{Definition, Error, ErrorKind, Feature, Log, Result, Snapshot, bail, maintain};
use attempt::{Standing, Work};

/// How many races one set of changes may lose, without a conflict, before we give up.
const MOST_LOST_RACES: u32 = 1000;
/// The properties without which no writer may commit to a catalog-managed table.
const KEPT_BY_CATALOG: [&str; 2] =
    [crate::table::keys::COMMIT_TIMESTAMPS, "io.unitycatalog.tableId"];
/// Work that took longer than this looks at the log again before it commits.
const STALE_AFTER_MILLIS: i64 = 2000;

/// Finds the log that an operation writes to, afresh for each attempt.
#[async_trait]
pub trait LogSource: Send + Sync {
    /// The log, which is empty if the table is still to be created.
    async fn open(&self) -> Result<Log>;
}

#[async_trait]
impl LogSource for Log {
    async fn open(&self) -> Result<Log> {
        Ok(self.clone())
    }
}

/// Commits the changes that `plan` makes, once or not at all.
///
/// A lost race that does not touch them is simply rebased. After a conflict `plan` runs again on
/// the new version, with its [earlier work](Attempt::earlier) if that is still good. Files that no
/// plan needs any more are deleted at once, and so are all if the future is dropped.
pub async fn transact<F, Plan, E>(
    table: &dyn LogSource,
    options: &CommitOptions,
    mut plan: F,
) -> Result<Report>
where
    F: FnMut(Attempt) -> Plan,
    Plan: Future<Output = Result<Changes, E>>,
    E: Into<Error>,
{
    let _unfinished = Unfinished::begin().ok_or_else(cancelled)?;
    let (mut work, mut reruns) = (Work::default(), 0);
    let result = loop {
        let result = async {
            let log = table.open().await?;
            attempt(&log, &mut work, options, &mut plan).await.map_err(|error| error.about(&log))
        };
        let result = result.await;
        // A catalog can still answer with a conflict when it is told of a commit that has landed.
        if !is_conflict(&result)
            || work.has_landed()
            || reruns >= options.reruns
            || options.input_read_at.is_some()
        {
            break result;
        }
        tracing::debug!(reruns, "planning again after a conflict");
        back_off(options.backoff, work.restarts).await;
        reruns += 1;
    };
    // A cancelled plan may still be writing. Its files go when it lets go of them.
    if !result.as_ref().is_err_and(|error| error.kind() == ErrorKind::Cancelled) {
        work.discard().await;
    }
    result
}

async fn attempt<Plan, E>(
    log: &Log,
    work: &mut Work,
    options: &CommitOptions,
    mut plan: impl FnMut(Attempt) -> Plan,
) -> Result<Report>
where
    Plan: Future<Output = Result<Changes, E>>,
    E: Into<Error>,
{
    let started = now_millis();
    let (latest, permitted) = futures::join!(log.find(), log.committer().permit(options.access));
    // The load's failure goes first, as it can explain the other: the table may have been replaced.
    let latest = latest?;
    permitted?;
    let mut unchanged =
        Report { version: latest.as_ref().map_or(0, Snapshot::version), ..Report::default() };
    if let Some(latest) = &latest {
        latest.definition().ensure_writable()?;
        if let Some((id, version)) = &options.app
            && let Some(committed) = latest.app_version(id).await?.filter(|last| last >= version)
        {
            unchanged.app_versions.insert(id.clone(), committed);
            return Ok(unchanged);
        }
    }
    let base = options.input_read_at.clone().or_else(|| latest.clone());
    let mut earlier = work.still_good(log, options, latest.as_ref()).await?;
    let mut changes = loop {
        let resumes = earlier.is_some();
        if !resumes {
            work.restart().await;
        }
        let planned = plan(work.begin_attempt(log, base.clone(), earlier.take())?);
        let planned = unless_stopping(planned);
        let planned = futures::try_join!(planned, check_storage_early(latest.as_ref()));
        if !(resumes && is_conflict(&planned)) {
            break planned?.0;
        }
    };
    if changes.is_empty() && options.app.is_none() {
        return Ok(unchanged);
    }
    if options.input_read_at.is_some() {
        changes.read = Read::Everything;
    }
    let changes = Arc::new(changes);
    work.note_plan(changes.clone(), base.clone()).await;
    let user = log.committer().user().await;
    let pending = Pending { log, base: base.as_ref(), changes: &changes, options, user, work };
    let version = pending.commit(latest, started).await?;
    Ok(Report { version, committed: true, ..changes.report() })
}

fn is_conflict<T>(result: &Result<T>) -> bool {
    result.as_ref().is_err_and(|error| error.kind() == ErrorKind::Conflict)
}

/// A plan that is ready at once is let through, so that a vacuum can still log its end.
async fn unless_stopping<E: Into<Error>>(
    plan: impl Future<Output = Result<Changes, E>>,
) -> Result<Changes> {
    tokio::select! {
        biased;
        planned = plan => planned.map_err(Into::into),
        () = shutdown::stopping() => Err(cancelled()),
    }
}

/// Overlaps the committer's test of the storage with the operation's own work. A failure matters
/// only if there is something to commit, and the committer then meets it again.
async fn check_storage_early(table: Option<&Snapshot>) -> Result<()> {
    if let Some(table) = table
        && !table.definition().supports(Feature::CATALOG_MANAGED)
        && let Err(error) = table.storage().ensure_put_if_absent().await
    {
        tracing::debug!(%error, "the storage has not shown that it can put-if-absent");
    }
    Ok(())
}

/// Changes on their way into the log.
struct Pending<'a> {
    log: &'a Log,
    /// The version that they were planned on.
    base: Option<&'a Snapshot>,
    changes: &'a Changes,
    options: &'a CommitOptions,
    user: Option<String>,
    work: &'a Work,
}

impl Pending<'_> {
    /// `latest` was loaded at the time `loaded`, in milliseconds since the epoch.
    async fn commit(&self, mut latest: Option<Snapshot>, loaded: i64) -> Result<u64> {
        let table = self.gate()?;
        if self.base.is_none() && table.supports(Feature::CATALOG_MANAGED) {
            self.log.storage().prepare_staging().await?;
        }
        // A put alone would not notice that the table was dropped, or its log cleaned, meanwhile.
        if self.log.storage().is_local() || now_millis() - loaded > STALE_AFTER_MILLIS {
            latest = self.log.find().await?;
        }
        let mut tip = self.base.cloned();
        for lost in 0..MOST_LOST_RACES {
            self.rebase(tip.as_ref(), latest.as_ref()).await?;
            tip = latest;
            let commit = Arc::new(stamp::stamp(self, table, tip.as_ref()).await?);
            let redefined = commit.metadata.is_some() || commit.protocol.is_some();
            let after = match &tip {
                Some(tip) => tip.advance(std::slice::from_ref(&commit))?,
                None => Snapshot::created(self.log.storage(), table.clone(), commit.clone()),
            };
            let proposal = Proposal {
                version: commit.version,
                body: commit.to_bytes().into(),
                timestamp: commit.timestamp,
                before: tip.as_ref().map(|tip| tip.definition().clone()),
                after: redefined.then(|| Definition::clone(after.definition())),
                domains: commit.domains.clone(),
            };
            if self.propose(&proposal).await? == Outcome::Won {
                self.log.remember(&after);
                self.log.committer().announce(&proposal).await?;
                maintain::after_commit(self.log, &after).await;
                return Ok(commit.version);
            }
            back_off(Duration::from_millis(2), lost).await;
            latest = self.log.find().await?;
        }
        bail!(
            Conflict,
            "other writers were first {MOST_LOST_RACES} times in a row, so nothing was committed; try again when the table is less busy"
        )
    }

    /// The files are kept from the moment that the commit may land until it is known not to.
    async fn propose(&self, proposal: &Proposal) -> Result<Outcome> {
        self.work.note_standing(Standing::InDoubt);
        let outcome = self.log.committer().commit(self.log.storage(), proposal).await;
        let standing = match &outcome {
            Ok(Outcome::Won) => Standing::Committed,
            Err(error) if error.kind() == ErrorKind::OutcomeUnknown => Standing::InDoubt,
            _ => Standing::Uncommitted,
        };
        self.work.note_standing(standing);
        if standing != Standing::Uncommitted {
            shutdown::note_commit();
        }
        outcome
    }

    /// The table as the changes leave it, if they are ones that we may make.
    fn gate(&self) -> Result<&Definition> {
        let before = self.base.map(|base| base.definition().as_ref());
        let table =
            self.changes.definition.as_ref().or(before).ok_or_else(|| self.log.missing())?;
        table.ensure_writable()?;
        if let Some(before) =
            before.filter(|_| self.changes.data_change && !self.changes.removes.is_empty())
        {
            before.ensure_rows_may_change()?;
        }
        let required = self.log.requirements().features.iter().any(|name| {
            name.parse().is_ok_and(|feature: Feature| feature == Feature::CATALOG_MANAGED)
        });
        let managed = before.map_or(required, |before| before.supports(Feature::CATALOG_MANAGED));
        if table.supports(Feature::CATALOG_MANAGED) != managed {
            bail!(
                Unsupported,
                "only a catalog can add or remove the feature catalogManaged; create a managed table in the catalog instead"
            );
        }
        let changed =
            |key: &&str| before.is_some_and(|was| was.property(key) != table.property(key));
        if let Some(key) = KEPT_BY_CATALOG.into_iter().filter(|_| managed).find(changed) {
            bail!(InvalidInput, "a table that a catalog manages needs {key}; leave it as it is");
        }
        Ok(table)
    }

    /// Checks our changes against the commits from `checked` up to `latest`.
    async fn rebase(&self, checked: Option<&Snapshot>, latest: Option<&Snapshot>) -> Result<()> {
        let winners = self.winners(checked, latest).await?;
        let Some(checked) = checked else { return Ok(()) };
        for winner in winners {
            conflict::check(self, checked.definition(), &winner).await?;
        }
        Ok(())
    }

    /// The commits after `checked`, up to `latest`.
    async fn winners(
        &self,
        checked: Option<&Snapshot>,
        latest: Option<&Snapshot>,
    ) -> Result<Vec<Arc<Commit>>> {
        let id = |snapshot: &Snapshot| snapshot.definition().metadata().id.clone();
        match (checked, latest) {
            (None, None) => Ok(Vec::new()),
            (None, Some(_)) => Err(conflict::created_first()),
            (Some(checked), Some(latest))
                if id(checked) == id(latest) && latest.version() >= checked.version() =>
            {
                match latest.commits_after(checked.version()) {
                    Some(winners) => Ok(winners.to_vec()),
                    None => self.log.commits(checked.version() + 1..=latest.version()).await,
                }
            }
            (Some(_), _) => bail!(
                Replaced,
                "the table was dropped or replaced while it was being written, so nothing was committed; open it again"
            ),
        }
    }
}

impl Definition {
    /// Fails on an append-only table.
    pub fn ensure_rows_may_change(&self) -> Result<()> {
        if self.settings().append_only == Some(true) {
            bail!(
                Violation,
                "the table is append-only, so its rows cannot be changed or removed; set delta.appendOnly = false first"
            );
        }
        Ok(())
    }
}

fn isolation(table: &Definition, changes: &Changes) -> &'static str {
    match table.property("delta.isolationLevel") {
        _ if !changes.data_change => "SnapshotIsolation",
        Some(level) if level.eq_ignore_ascii_case("WriteSerializable") => "WriteSerializable",
        _ => "Serializable",
    }
}

async fn back_off(first: Duration, earlier_waits: u32) {
    pause(first.saturating_mul(1 << earlier_waits.min(6)).mul_f64(fastrand::f64())).await;
}
