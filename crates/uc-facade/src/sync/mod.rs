//! Sorting every entry of some schemas into readable, skipped and unloadable, from the logs alone.

mod change;
mod failure;
mod namespace;
mod report;
mod state;

use std::collections::BTreeMap;

use delta_ops::Result;
use futures::{StreamExt, TryStreamExt, stream};
use uc_client::{NoDirectAccess, TableName};

pub use change::{ChangeKind, ColumnChanges, RetypedColumn, TableChange};
pub(crate) use failure::cause;
pub use namespace::Namespace;
pub use report::{Skipped, SyncReport, Unloadable};
pub use state::SyncState;

use crate::{Connection, Description, TableEntry};

const TABLES_AT_ONCE: usize = 64;
const LISTINGS_AT_ONCE: usize = 8;

/// A sync that has not run yet.
#[derive(Debug, Clone)]
#[must_use = "nothing happens until `execute` is awaited"]
pub struct SchemaSync {
    connection: Connection,
    namespaces: Vec<Namespace>,
    previous: SyncState,
    concurrency: usize,
}

/// What an entry turned out to be.
enum Sorted {
    Readable(Box<Description>),
    Skipped(Skipped),
    Unloadable(Unloadable),
}

impl Connection {
    /// Describes every table of some schemas or whole catalogs.
    pub fn sync(&self, namespaces: impl IntoIterator<Item = impl Into<Namespace>>) -> SchemaSync {
        SchemaSync {
            connection: self.clone(),
            namespaces: namespaces.into_iter().map(Into::into).collect(),
            previous: SyncState::default(),
            concurrency: TABLES_AT_ONCE,
        }
    }
}

impl SchemaSync {
    /// Lists and sorts the entries.
    ///
    /// A table that cannot be read is reported and does not stop the rest. A failure of a listing
    /// or of sign-in is an error, as is throttling or an outage that outlasts the connection's
    /// [`RetryPolicy`](crate::RetryPolicy).
    pub async fn execute(self) -> Result<SyncReport> {
        let entries = self.list().await?;
        let sorting = stream::iter(entries.into_values()).map(|entry| self.sort(entry));
        let sorted: BTreeMap<_, _> =
            sorting.buffer_unordered(self.concurrency).try_collect().await?;
        let changes = change::since(&self.previous, &sorted, &self.namespaces);
        let report = SyncReport::new(sorted.into_values(), changes);
        if let Some(summary) = report.skipped_summary() {
            tracing::warn!("{summary}");
        }
        Ok(report)
    }

    /// Reports what has changed since `state`. Without one, every table is new.
    pub fn since(mut self, state: &SyncState) -> Self {
        self.previous = state.clone();
        self
    }

    /// How many tables' logs are read at once (64), from 1 to 128. Fewer take less memory.
    pub fn concurrency(mut self, tables: usize) -> Self {
        // Each load takes two of the runtime's 512 blocking threads, and none can end without both.
        self.concurrency = tables.clamp(1, 128);
        self
    }

    /// Each entry once, though the namespaces may overlap.
    async fn list(&self) -> Result<BTreeMap<TableName, TableEntry>> {
        let catalog = self.connection.catalog()?;
        let mut listings = Vec::new();
        for namespace in &self.namespaces {
            let schemas: Vec<_> = namespace.schemas(catalog).try_collect().await?;
            listings.extend(schemas.iter().map(|schema| catalog.tables(schema)));
        }
        let entries = stream::iter(listings).flatten_unordered(LISTINGS_AT_ONCE).boxed();
        entries.map_ok(|entry| (entry.name.clone(), entry)).try_collect().await
    }

    async fn sort(&self, entry: TableEntry) -> Result<(TableName, Sorted)> {
        let name = entry.name.clone();
        if let Some(reason) = entry.unreadable.as_ref().filter(|reason| is_no_delta_table(reason)) {
            return Ok((name.clone(), Sorted::Skipped(Skipped::new(name, reason))));
        }
        let describe = async { self.connection.open(entry).await?.describe().await };
        let sorted = match describe.await {
            Ok(table) => Sorted::Readable(table.into()),
            Err(error) => match failure::lasting_reason(&error) {
                Some(reason) => Sorted::Unloadable(Unloadable::new(name.clone(), reason, &error)),
                None => return Err(error.about(name)),
            },
        };
        Ok((name, sorted))
    }
}

/// Nobody expects these to load, whereas a Delta table that is closed to us is worth naming.
fn is_no_delta_table(reason: &NoDirectAccess) -> bool {
    use NoDirectAccess::{Foreign, IcebergOnly, OtherFormat, PipelineNotShared, View};
    matches!(reason, View | IcebergOnly | OtherFormat(_) | Foreign | PipelineNotShared)
}
