//! Storage that is reached with the caller's own settings.

use std::sync::Arc;

use delta_ops::{Error, ErrorKind, Result, Storage};
use object_store::ObjectStore;
use uc_client::{Environment, Network, RetryPolicy, StorageOptions};
use url::Url;

use crate::catalog::catalog_error;

/// Puts something of the caller's around each store, or in its place.
pub(crate) type StoreLayer =
    Arc<dyn Fn(&Url, Arc<dyn ObjectStore>) -> Arc<dyn ObjectStore> + Send + Sync>;

/// What all the tables of a connection share about storage.
#[derive(Clone)]
pub(crate) struct Stores {
    pub options: StorageOptions,
    pub environment: Environment,
    pub network: Network,
    pub retry: RetryPolicy,
    pub allow_outside_root: bool,
    pub layer: Option<StoreLayer>,
}

impl Stores {
    /// The table at `url`, with no help from a catalog.
    pub async fn open(&self, url: &Url) -> Result<Storage> {
        if url.scheme() == "file" {
            let folder = url.to_file_path().map_err(|()| {
                Error::new(
                    ErrorKind::InvalidInput,
                    "a file URL cannot name a host; write file:///path",
                )
                .about(url)
            })?;
            let local = Storage::local(folder)?;
            return self.storage(local.url(), local.reader().clone(), None);
        }
        let store = uc_client::path_store(
            url,
            &self.options,
            &self.environment,
            &self.network,
            &self.retry,
        )
        .await;
        self.storage(url, store.map_err(catalog_error)?, None)
    }

    /// The table at `url` in `reader`, with writes going to `writer` if there is one.
    pub fn storage(
        &self,
        url: &Url,
        reader: Arc<dyn ObjectStore>,
        writer: Option<Arc<dyn ObjectStore>>,
    ) -> Result<Storage> {
        let layered = |store: Arc<dyn ObjectStore>| {
            self.layer.as_ref().map_or(store.clone(), |layer| layer(url, store))
        };
        let storage =
            Storage::new(layered(reader), url)?.allow_outside_root(self.allow_outside_root);
        Ok(writer.map(layered).into_iter().fold(storage, Storage::with_writer))
    }
}
