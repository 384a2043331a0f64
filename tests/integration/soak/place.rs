//! Where a table under test lives.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use delta_ops::{Log, Storage};
use futures::TryStreamExt;
use object_store::memory::InMemory;
use uc_facade::{Connection, Result, Table, block_on};
use uc_tests::faulty::Faults;
use uc_tests::scratch::{Properties, ok};
use uc_tests::unity::{ADMIN, FakeUnity};

use super::steps::{Row, frame};

/// A table, or room for one.
pub enum Place<'a> {
    /// At a path in a bucket that is in memory.
    Path(Arc<InMemory>),
    /// Under this name, with its commits managed by the catalog.
    Managed(&'a FakeUnity, String),
}

impl<'a> Place<'a> {
    pub fn vacant(catalog: Option<&'a FakeUnity>) -> Self {
        static TABLES: AtomicUsize = AtomicUsize::new(0);
        let name = || format!("main.sales.t{}", TABLES.fetch_add(1, Ordering::SeqCst));
        catalog.map_or(Self::Path(Arc::default()), |catalog| Self::Managed(catalog, name()))
    }

    /// A client that shares nothing with any other, and whose storage has `faults`.
    pub fn client(&self, faults: &Arc<Faults>) -> Client {
        match self {
            Self::Path(memory) => {
                let url = "memory:///table".parse().unwrap();
                Client::Path(
                    Log::at(Storage::new(faults.wrap(memory.clone()), &url).unwrap()).into(),
                )
            }
            Self::Managed(catalog, name) => {
                let faults = faults.clone();
                let builder =
                    catalog.builder(ADMIN).store_layer(move |_, store| faults.wrap(store));
                Client::Managed(builder.connect().unwrap(), name.clone())
            }
        }
    }

    /// A handle that has to read the log from the start.
    pub fn open(&self) -> Result<Table> {
        block_on(self.client(&Arc::default()).table())
    }
}

#[allow(clippy::large_enum_variant, reason = "a test holds a handful")]
pub enum Client {
    Path(Table),
    Managed(Connection, String),
}

impl Client {
    pub async fn table(&self) -> Result<Table> {
        match self {
            Self::Path(table) => Ok(table.clone()),
            Self::Managed(connection, name) => connection.table(name.as_str()).await,
        }
    }

    /// Writes version 0, unless that has been done.
    pub async fn create(&self, rows: &[Row], properties: Properties<'_>) -> Result<Option<u64>> {
        let sink = match self {
            Self::Path(table) => table.sink(frame(rows)),
            Self::Managed(connection, name) => connection.sink(name.as_str(), frame(rows)),
        };
        let sink = properties.iter().fold(sink, |sink, (key, value)| sink.property(*key, *value));
        let report = Box::pin(sink.partition_by(["p"]).app_version("creator", 1).execute()).await?;
        Ok(report.committed.then_some(report.version))
    }
}

/// The paths of all the table's files, the log's included.
pub fn stored(table: &Table) -> Vec<String> {
    let storage = table.log().storage();
    let listing = storage.reader().list(Some(&storage.path("").unwrap()));
    ok(listing.map_ok(|file| file.location.to_string()).err_into().try_collect())
}
