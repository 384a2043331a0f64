//! What an operation plans with, and what its attempts leave to one another.

use std::collections::HashSet;
use std::sync::Arc;

use object_store::{ObjectStoreExt, PutPayload};

use super::{Changes, CommitOptions, Pending, conflict};
use crate::storage::first_write_mark;
use crate::{FileList, Log, NewFiles, Result, Snapshot, bail};

/// What an operation plans with.
#[derive(Debug, Clone)]
pub struct Attempt {
    /// The table's log.
    pub log: Log,
    /// The version to plan on, unless there is no table yet.
    pub snapshot: Option<Snapshot>,
    /// Names the files that the attempt writes.
    pub files: NewFiles,
    /// The work of the last attempt, if that was [resumable](Changes::resumable) and is still good.
    pub earlier: Option<Earlier>,
    /// Holds the mark of a first write, which outlasts the attempt's other files.
    mark: NewFiles,
}

/// Changes that lost to writers who only added files. The next plan extends the changes to cover
/// those files. If it cannot, it fails with a conflict, and is run again from the start.
#[derive(Clone)]
pub struct Earlier {
    /// The changes so far.
    pub changes: Arc<Changes>,
    /// The live files that they have not taken into account.
    pub unseen: FileList,
}

impl std::fmt::Debug for Earlier {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Earlier({} files unseen)", self.unseen.len())
    }
}

impl Attempt {
    /// The version to plan on, for an operation that needs the table to exist.
    pub fn existing(&self) -> Result<Snapshot> {
        self.snapshot.clone().ok_or_else(|| self.log.missing())
    }

    /// Fails if there is no table yet, and its place holds files that would become the table's.
    pub async fn ensure_room_for_table(&self) -> Result<()> {
        if self.snapshot.is_some() {
            return Ok(());
        }
        let Some(file) = self.log.storage().first_foreign_file().await? else { return Ok(()) };
        if self.log.find().await?.is_some() {
            return Err(conflict::created_first());
        }
        bail!(
            InvalidInput,
            "{} is not empty (it holds {file}), and a vacuum or a drop of a table there could delete what it holds; choose a new or empty folder",
            self.log.storage()
        )
    }

    /// [`Self::ensure_room_for_table`], for a plan that goes on to write data files. A hidden file
    /// marks the place until the operation ends. If the process is killed, that tells the next
    /// write that the files there are ours and not copies of the user's.
    pub async fn claim_room_for_table(&self) -> Result<()> {
        self.ensure_room_for_table().await?;
        if self.snapshot.is_none() {
            let mark = self.mark.register(&first_write_mark())?;
            self.log.storage().writer().put(&mark, PutPayload::new()).await?;
        }
        Ok(())
    }
}

/// What is known of the planned changes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Standing {
    Uncommitted,
    InDoubt,
    Committed,
}

/// The files and the changes of an operation's attempts so far.
#[derive(Default)]
pub(super) struct Work {
    /// The last changes that were planned, and the version that they were planned on.
    planned: Option<(Arc<Changes>, Option<Snapshot>)>,
    /// The files that those changes name, and those of a plan that is running.
    named: Vec<NewFiles>,
    /// Files that no changes name, and that hold the input for the next plan.
    input: Vec<NewFiles>,
    /// The marks of first writes.
    marks: Vec<NewFiles>,
    /// How often planned changes have been given up.
    pub restarts: u32,
}

impl Work {
    pub fn begin_attempt(
        &mut self,
        log: &Log,
        snapshot: Option<Snapshot>,
        earlier: Option<Earlier>,
    ) -> Result<Attempt> {
        let files = self.named.push_mut(NewFiles::new(log.storage())?).clone();
        let mark = self.marks.push_mut(NewFiles::new(log.storage())?).clone();
        Ok(Attempt { log: log.clone(), snapshot, files, earlier, mark })
    }

    /// When the oldest of the named files may have been begun, in milliseconds since the epoch.
    pub fn started(&self) -> i64 {
        self.named.first().map_or(i64::MAX, NewFiles::started)
    }

    /// Notes a new plan, which no longer needs the input of the ones before it.
    pub async fn note_plan(&mut self, changes: Arc<Changes>, base: Option<Snapshot>) {
        self.planned = Some((changes, base));
        for files in std::mem::take(&mut self.input) {
            files.discard_except(&[]).await;
        }
    }

    /// The planned changes, if they still hold at `latest` for the files that they were planned on.
    pub async fn still_good(
        &self,
        log: &Log,
        options: &CommitOptions,
        latest: Option<&Snapshot>,
    ) -> Result<Option<Earlier>> {
        let (Some((changes, Some(base))), Some(latest)) = (&self.planned, latest) else {
            return Ok(None);
        };
        if !changes.resumable {
            return Ok(None);
        }
        let ours = Pending { log, base: Some(base), changes, options, user: None, work: self };
        let winners = ours.winners(Some(base), Some(latest)).await?;
        if winners.iter().any(|winner| conflict::spoils_work(&ours, winner).is_some()) {
            return Ok(None);
        }
        let (before, now) = futures::try_join!(base.files(), latest.files())?;
        let seen: HashSet<_> = before.iter().map(|file| file.key()).collect();
        let unseen = now.iter().filter(|file| !seen.contains(&file.key())).cloned().collect();
        Ok(Some(Earlier { changes: changes.clone(), unseen }))
    }

    /// Gives up the planned changes, and deletes their files but for those that hold the input.
    pub async fn restart(&mut self) {
        let planned = self.planned.take();
        self.restarts += u32::from(planned.is_some());
        let input = planned.as_ref().map_or(&[][..], |(changes, _)| &changes.input_files);
        for files in std::mem::take(&mut self.named) {
            files.discard_except(input).await;
            self.input.push(files);
        }
    }

    pub fn note_standing(&self, standing: Standing) {
        self.named.iter().for_each(|files| files.protect(standing != Standing::Uncommitted));
        self.marks.iter().for_each(|mark| mark.protect(standing == Standing::InDoubt));
    }

    /// Whether the planned changes are in the table, or may be.
    pub fn has_landed(&self) -> bool {
        self.named.iter().any(NewFiles::is_protected)
    }

    /// Deletes every file that is not protected.
    pub async fn discard(self) {
        for files in self.named.iter().chain(&self.input).chain(&self.marks) {
            files.discard_except(&[]).await;
        }
    }
}
