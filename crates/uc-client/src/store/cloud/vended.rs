//! The catalog as object_store's source of credentials.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use object_store::CredentialProvider;

use crate::renewing::Renewing;
use crate::{Client, Credential, CredentialKind, CredentialScope, Error, Result};

pub(in crate::store) struct Vended<T> {
    client: Client,
    scope: CredentialScope,
    /// Held here so that a store in use keeps its credential even if the cache drops it.
    slot: Arc<Renewing<Credential>>,
    storage: &'static str,
    convert: fn(&CredentialKind) -> Option<T>,
}

impl<T> Vended<T> {
    /// Vends the first credential, and checks that it is one for `storage`.
    pub async fn start(
        client: &Client,
        scope: &CredentialScope,
        storage: &'static str,
        convert: fn(&CredentialKind) -> Option<T>,
    ) -> Result<Arc<Self>> {
        let slot = client.0.credentials.slot(scope);
        let vended = Self { client: client.clone(), scope: scope.clone(), slot, storage, convert };
        vended.current().await?;
        Ok(Arc::new(vended))
    }

    async fn current(&self) -> Result<T> {
        let credential = self.client.credential_in(&self.slot, &self.scope).await?;
        (self.convert)(&credential.kind).ok_or_else(|| {
            let reason = format!(
                "it holds no usable credential for {}; ask the catalog's admin to set up a storage credential for the location",
                self.storage
            );
            Error::bad_reply(self.scope.label(), reason)
        })
    }
}

#[async_trait]
impl<T: Send + Sync> CredentialProvider for Vended<T> {
    type Credential = T;

    /// Never `NotFound`, even for a dropped table: that would pass for a missing file.
    async fn get_credential(&self) -> object_store::Result<Arc<T>> {
        let failed = |error| object_store::Error::Generic {
            store: "Unity Catalog",
            source: Box::new(error),
        };
        self.current().await.map(Arc::new).map_err(failed)
    }
}

impl<T> fmt::Debug for Vended<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Vended").field(&self.scope).finish()
    }
}
