//! A store that asks the catalog for its credentials when it is first used.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use delta_ops::LocalStore;
use futures::stream::BoxStream;
use futures::{StreamExt, TryFutureExt, TryStreamExt};
use object_store::path::Path;
use object_store::{
    CopyOptions, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore,
    PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};
use tokio::sync::OnceCell;
use uc_client::{Client, CredentialScope, StorageOptions};
use url::Url;

use super::catalog_error;

#[derive(Clone)]
pub(super) struct VendedStore {
    client: Client,
    scope: CredentialScope,
    location: Url,
    options: StorageOptions,
    store: Arc<OnceCell<Arc<dyn ObjectStore>>>,
}

impl VendedStore {
    pub fn new(
        client: Client,
        scope: CredentialScope,
        location: Url,
        options: StorageOptions,
    ) -> Self {
        Self { client, scope, location, options, store: Arc::default() }
    }

    pub async fn connect(&self) -> delta_ops::Result<&Arc<dyn ObjectStore>> {
        let connect = async || match self.location.scheme() {
            // Local files need no credential, but the catalog still says who may have them.
            "file" => self
                .client
                .credential(&self.scope)
                .await
                .map(|_| Arc::new(LocalStore::default()) as _),
            _ => self.client.store(&self.scope, &self.location, &self.options).await,
        };
        self.store.get_or_try_init(connect).await.map_err(catalog_error)
    }

    fn stream<T: Send + 'static>(
        &self,
        open: impl FnOnce(&dyn ObjectStore) -> BoxStream<'static, Result<T>> + Send + 'static,
    ) -> BoxStream<'static, Result<T>> {
        let this = self.clone();
        async move { Ok(open(this.connect().await?.as_ref())) }
            .try_flatten_stream()
            .map_err(with_kind)
            .boxed()
    }
}

/// Keeps the kind of a failure to renew a credential, such as a grant that was taken away.
fn with_kind(error: object_store::Error) -> object_store::Error {
    let mut causes =
        std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    let renewal = causes.find_map(|cause| cause.downcast_ref::<uc_client::Error>()).cloned();
    renewal.map_or(error, |renewal| catalog_error(renewal).into())
}

#[async_trait]
impl ObjectStore for VendedStore {
    async fn put_opts(&self, path: &Path, data: PutPayload, opts: PutOptions) -> Result<PutResult> {
        self.connect().await?.put_opts(path, data, opts).await.map_err(with_kind)
    }

    async fn put_multipart_opts(
        &self,
        path: &Path,
        opts: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.connect().await?.put_multipart_opts(path, opts).await.map_err(with_kind)
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        self.connect().await?.get_opts(path, options).await.map_err(with_kind)
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        self.stream(|store| store.delete_stream(paths))
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let prefix = prefix.cloned();
        self.stream(move |store| store.list(prefix.as_ref()))
    }

    fn list_with_offset(
        &self,
        prefix: Option<&Path>,
        offset: &Path,
    ) -> BoxStream<'static, Result<ObjectMeta>> {
        let (prefix, offset) = (prefix.cloned(), offset.clone());
        self.stream(move |store| store.list_with_offset(prefix.as_ref(), &offset))
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.connect().await?.list_with_delimiter(prefix).await.map_err(with_kind)
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.connect().await?.copy_opts(from, to, options).await.map_err(with_kind)
    }
}

impl fmt::Display for VendedStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("storage reached with vended credentials")
    }
}

impl fmt::Debug for VendedStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
