//! The seam between a table's name and its log.

mod local;
mod unity;

use async_trait::async_trait;
use delta_ops::{Error, ErrorKind, Log, Result};
use futures::stream::BoxStream;
use serde::{Deserialize, Serialize};
use uc_client::{NamespaceOptions, NoDirectAccess, SchemaName, TableName};
use url::Url;

pub(crate) use local::LocalCatalog;
pub(crate) use unity::{UnityCatalog, catalog_error};

/// Names tables, and says how to reach their files and commit to them.
#[async_trait]
pub trait Catalog: Send + Sync {
    /// The catalogs that the credential can see.
    fn catalogs(&self) -> BoxStream<'static, Result<String>>;

    /// The schemas of a catalog.
    fn schemas(&self, catalog: &str) -> BoxStream<'static, Result<SchemaName>>;

    /// The tables of a schema, and its views and other objects.
    fn tables(&self, schema: &SchemaName) -> BoxStream<'static, Result<TableEntry>>;

    /// Creates a catalog.
    async fn create_catalog(&self, name: &str, options: &NamespaceOptions) -> Result<()>;

    /// Creates a schema.
    async fn create_schema(&self, name: &SchemaName, options: &NamespaceOptions) -> Result<()>;

    /// Drops a catalog. With `force`, all that it holds is dropped too.
    async fn drop_catalog(&self, name: &str, force: bool) -> Result<()>;

    /// Drops a schema. With `force`, its tables are dropped too.
    async fn drop_schema(&self, name: &SchemaName, force: bool) -> Result<()>;

    /// Drops a table. A managed one's data goes with it, and an external one's files stay.
    async fn drop_table(&self, name: &TableName) -> Result<()>;

    /// One table's entry, whether or not a listing shows it. A missing one is
    /// [`ErrorKind::NotFound`](crate::ErrorKind::NotFound).
    async fn entry(&self, name: &TableName) -> Result<TableEntry>;

    /// The log of a table.
    async fn open(&self, entry: &TableEntry) -> Result<Log>;

    /// The log of a table to be, whose first commit gives it the name. It is external if it has a
    /// `location`, and managed otherwise.
    async fn prepare(&self, name: &TableName, location: Option<&Url>) -> Result<Log>;

    /// Gives the name to the Delta table at `location`, unless it has it already.
    async fn register(&self, name: &TableName, location: &Url) -> Result<()>;
}

/// What a catalog says of a table.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct TableEntry {
    /// Its name.
    pub name: TableName,
    /// What it is.
    pub kind: TableKind,
    /// The catalog's id for it.
    pub id: Option<String>,
    /// Where its files are.
    pub location: Option<Url>,
    /// The catalog's comment on it.
    pub comment: Option<String>,
    /// Whether the catalog ratifies its commits.
    pub catalog_commits: bool,
    /// Why its files cannot be read, if they cannot.
    pub unreadable: Option<NoDirectAccess>,
    /// Why they cannot be written, if they cannot.
    pub unwritable: Option<NoDirectAccess>,
}

/// What kind of object an entry is.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum TableKind {
    /// The catalog owns its files.
    Managed,
    /// Its files outlive its name.
    External,
    /// A view or another object, in the catalog's own word for it.
    #[serde(untagged)]
    Other(String),
}

impl TableEntry {
    /// A Delta table at `location` that can be read and written.
    pub fn new(name: TableName, kind: TableKind, location: Url) -> Self {
        Self {
            name,
            kind,
            id: None,
            location: Some(location),
            comment: None,
            catalog_commits: false,
            unreadable: None,
            unwritable: None,
        }
    }

    /// Whether `location` is the table's, however it is spelled.
    pub(crate) fn is_at(&self, location: &Url) -> bool {
        let place = |url: &Url| {
            let folder = url.to_file_path().ok().and_then(|folder| folder.canonicalize().ok());
            folder.ok_or_else(|| url.as_str().trim_end_matches('/').replacen("s3a://", "s3://", 1))
        };
        self.location.as_ref().is_some_and(|own| place(own) == place(location))
    }

    /// Entries with the same key can share a log.
    pub(crate) fn cache_key(&self) -> String {
        format!("{self:?}")
    }
}

impl std::fmt::Display for TableKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Managed => "managed",
            Self::External => "external",
            Self::Other(word) => word,
        })
    }
}

fn taken(name: &TableName) -> Error {
    Error::new(
        ErrorKind::AlreadyExists,
        "the name is taken; drop that table, or choose another name",
    )
    .about(name)
}
