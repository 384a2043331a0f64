//! A table's state as the catalog has ratified it.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use super::table_path;
use crate::catalog::parse_location;
use crate::http::{Call, Subject};
use crate::{Client, Properties, Result, TableName, TableType, schema, wire};

/// A table's metadata and its commits that may not be in the log yet, read in one step.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct LoadedTable {
    /// The table's id, which changes if it is dropped and created again.
    pub table_id: String,
    /// Changes with the table's metadata, but not with commits that only change data.
    pub etag: Option<String>,
    /// Managed or external.
    pub table_type: Option<TableType>,
    /// The table's root.
    pub location: Url,
    /// The catalog's copy of the schema, respelled as the log has it; null if it has none.
    pub schema: Value,
    /// The catalog's copy of the partition columns.
    pub partition_columns: Vec<String>,
    /// The table's properties, with [derived ones](crate::is_derived_property) among them.
    pub properties: Properties,
    /// Commits ratified but not reported as published: oldest first, and without gaps.
    pub commits: Vec<Commit>,
    /// The newest ratified version; anything above it in the log is to be ignored. `None` if the
    /// catalog does not track the table's commits.
    pub latest_version: Option<u64>,
    /// The last version that changed the metadata, as far as the catalog was told.
    pub metadata_version: Option<u64>,
    allowed_maintenance: Vec<String>,
}

/// A commit whose file is under `_delta_log/_staged_commits/`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Commit {
    /// The version that it makes.
    pub version: u64,
    /// Its in-commit timestamp, in milliseconds since the epoch.
    pub timestamp: i64,
    /// The file's name, with no directory.
    pub file_name: String,
    /// The file's size in bytes.
    pub file_size: u64,
    /// When the file was written, in milliseconds since the epoch.
    pub file_modification_timestamp: i64,
}

/// Work on a managed table that is forbidden unless the catalog allows it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Maintenance {
    /// Rewriting data files: optimize and reorg.
    DataReorganization,
    /// Deleting data files: vacuum.
    DataCleanup,
    /// Deleting old log files.
    MetadataCleanup,
}

impl Maintenance {
    /// The API's word for it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::DataReorganization => "DATA_REORGANIZATION",
            Self::DataCleanup => "DATA_CLEANUP",
            Self::MetadataCleanup => "METADATA_CLEANUP",
        }
    }
}

impl LoadedTable {
    /// Whether the catalog lets this client do `work` on the table.
    pub fn allows(&self, work: Maintenance) -> bool {
        self.allowed_maintenance.iter().any(|allowed| allowed == work.as_str())
    }
}

impl Client {
    /// Loads a table through the Delta API.
    pub async fn load_table(&self, name: &TableName) -> Result<LoadedTable> {
        receive(self.get(&table_path(name), Subject::table(name))).await
    }
}

/// Makes any call that is answered with a load.
pub(super) async fn receive(call: Call) -> Result<LoadedTable> {
    let reply: Load = call.json().await?;
    reply.check().map_err(|reason| call.unusable(reason))
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Load {
    metadata: Metadata,
    #[serde(default, deserialize_with = "wire::or_default")]
    commits: Vec<Commit>,
    #[serde(default, deserialize_with = "wire::unsigned")]
    latest_table_version: Option<u64>,
    #[serde(default, deserialize_with = "wire::or_default")]
    allowed_maintenance_operations: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Metadata {
    table_uuid: String,
    etag: Option<String>,
    table_type: Option<TableType>,
    location: String,
    #[serde(default)]
    columns: Value,
    #[serde(default, deserialize_with = "wire::or_default")]
    partition_columns: Vec<String>,
    #[serde(default, deserialize_with = "wire::properties")]
    properties: Properties,
    #[serde(default, deserialize_with = "wire::unsigned")]
    last_commit_version: Option<u64>,
}

impl Load {
    fn check(mut self) -> Result<LoadedTable, String> {
        self.commits.sort_by_key(|commit| commit.version);
        let latest_version =
            self.latest_table_version.or(self.commits.last().map(|commit| commit.version));
        self.commits.retain(|commit| Some(commit.version) <= latest_version);
        check_commits(&self.commits, latest_version)?;
        Ok(LoadedTable {
            table_id: self.metadata.table_uuid,
            etag: self.metadata.etag,
            table_type: self.metadata.table_type,
            location: parse_location(&self.metadata.location)?,
            // The log is the truth, so a copy that cannot be read must not close the table.
            schema: schema::from_delta_api(&self.metadata.columns).unwrap_or_default(),
            partition_columns: self.metadata.partition_columns,
            properties: self.metadata.properties,
            commits: self.commits,
            latest_version,
            metadata_version: self.metadata.last_commit_version,
            allowed_maintenance: self.allowed_maintenance_operations,
        })
    }
}

/// A gap would give wrong rows, and a name with a directory in it could leave the table.
fn check_commits(commits: &[Commit], latest: Option<u64>) -> Result<(), String> {
    let contiguous = commits.windows(2).all(|pair| pair[1].version - pair[0].version == 1);
    if !contiguous || commits.last().is_some_and(|last| Some(last.version) != latest) {
        return Err("its commits do not run without gaps up to the latest version".to_owned());
    }
    let is_plain = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '.' | '-' | '_'))
    };
    match commits.iter().find(|commit| !is_plain(&commit.file_name)) {
        Some(commit) => {
            Err(format!("the file of commit {} is not a plain file name", commit.version))
        }
        None => Ok(()),
    }
}
