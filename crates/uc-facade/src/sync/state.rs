//! What a caller remembers between syncs, and its file.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

use delta_ops::{Error, ErrorKind, Result};
use polars_bridge::ResumePoint;
use serde::{Deserialize, Serialize};
use uc_client::TableName;

use super::{ChangeKind, SyncReport, TableChange};
use crate::Description;

const FORMAT_VERSION: u64 = 1;

/// How far each table has been dealt with. A sync reports a change until the state is advanced
/// past it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SyncState {
    version: FormatVersion,
    tables: BTreeMap<TableName, Known>,
}

/// The one version that this release reads and writes, wherever the state is kept.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "u64", into = "u64")]
struct FormatVersion;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Known {
    pub unloadable: bool,
    /// Kept while the table is unloadable, so that reading goes on from here when it recovers.
    pub last_read: Option<Seen>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Seen {
    pub id: String,
    pub version: u64,
    pub columns: Vec<Column>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Column {
    pub name: String,
    #[serde(rename = "type")]
    pub type_text: String,
}

impl SyncState {
    /// The state in the file at `path`, or an empty one if there is no such file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            version: u64,
        }
        let path = path.as_ref();
        let bytes = match std::fs::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Self::default()),
            bytes => bytes.map_err(|error| disk_error("read", path, error))?,
        };
        let damaged = |error: serde_json::Error| {
            let message = format!(
                "this is not a sync's state, or it is damaged ({error}); restore it, or delete it to see every table as new"
            );
            Error::new(ErrorKind::Damaged, message).caused_by(error).about(path.display())
        };
        let header: Header = serde_json::from_slice(&bytes).map_err(damaged)?;
        FormatVersion::try_from(header.version).map_err(|error| error.about(path.display()))?;
        serde_json::from_slice(&bytes).map_err(damaged)
    }

    /// Replaces the file at `path` in one step, so that a crash leaves the old state or the new.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let replace = || {
            let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
            file.write_all(&serde_json::to_vec_pretty(self)?)?;
            file.as_file().sync_all()?;
            file.persist(path)?;
            Ok(())
        };
        replace().map_err(|error| disk_error("written", path, error))
    }

    /// Where an incremental scan of a table goes on from, if it has been read.
    pub fn resume_point(&self, table: &TableName) -> Option<ResumePoint> {
        let seen = self.get(table)?.last_read.as_ref()?;
        Some(ResumePoint { table_id: seen.id.clone(), version: seen.version })
    }

    /// Takes in every change of `report`.
    pub fn advance_all(&mut self, report: &SyncReport) {
        let tables: BTreeMap<_, _> = report.tables.iter().map(|read| (&read.name, read)).collect();
        for change in &report.changes {
            self.apply(change, tables.get(&change.name.to_string()).copied());
        }
    }

    /// Takes in the change that `report` has for one table, if it has one.
    pub fn advance(&mut self, report: &SyncReport, table: &TableName) {
        if let Some(change) = report.changes.iter().find(|change| change.name == *table) {
            let name = table.to_string();
            self.apply(change, report.tables.iter().find(|read| read.name == name));
        }
    }

    fn apply(&mut self, change: &TableChange, read: Option<&Description>) {
        match (read, change.kind) {
            (Some(read), _) => self.advance_to(&change.name, read),
            (None, ChangeKind::Dropped) => drop(self.tables.remove(&change.name)),
            (None, _) => self.tables.entry(change.name.clone()).or_default().unloadable = true,
        }
    }

    /// Notes that a table has been dealt with up to the version of `read`, which may be later than
    /// the one that the sync saw.
    pub fn advance_to(&mut self, table: &TableName, read: &Description) {
        self.tables
            .insert(table.clone(), Known { unloadable: false, last_read: Some(read.into()) });
    }

    pub(super) fn get(&self, table: &TableName) -> Option<&Known> {
        self.tables.get(table)
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &TableName> {
        self.tables.keys()
    }
}

impl From<&Description> for Seen {
    fn from(table: &Description) -> Self {
        let columns = table.columns.iter().map(|column| Column {
            name: column.name.clone(),
            type_text: column.type_text.clone(),
        });
        Self { id: table.id.clone(), version: table.version, columns: columns.collect() }
    }
}

impl TryFrom<u64> for FormatVersion {
    type Error = Error;

    fn try_from(version: u64) -> Result<Self> {
        let message = format!(
            "the state has format version {version}, and this release reads version {FORMAT_VERSION}; upgrade, or start a new state"
        );
        (version == FORMAT_VERSION)
            .then_some(Self)
            .ok_or(Error::new(ErrorKind::Unsupported, message))
    }
}

impl From<FormatVersion> for u64 {
    fn from(_: FormatVersion) -> Self {
        FORMAT_VERSION
    }
}

fn disk_error(done: &str, path: &Path, error: io::Error) -> Error {
    let message =
        format!("the state cannot be {done} ({error}); check the path and its permissions");
    Error::new(ErrorKind::Unavailable, message).caused_by(error).about(path.display())
}
