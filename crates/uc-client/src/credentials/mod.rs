//! Storage credentials that the catalog vends.

mod reply;
mod scope;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use moka::sync::Cache;
use serde_json::json;

use self::reply::ClassicReply;
pub(crate) use self::reply::DeltaReply;
use self::scope::Target;
pub use self::scope::{Access, CredentialScope, PathAccess};
use crate::http::{Call, Effect, Subject};
use crate::limits::MAX_CACHED_CREDENTIALS;
use crate::name::encode;
use crate::renewing::{Expires, Renewing};
use crate::{Client, Error, Result, Secret, delta};

/// About as long as a credential lasts, after which an unused one is only a liability.
const IDLE_LIFE: Duration = Duration::from_secs(60 * 60);

/// Short-lived access to one table's or one path's files.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Credential {
    /// The keys or the token.
    pub kind: CredentialKind,
    /// When it stops working. Local tables and static keys have no expiry.
    pub expires_at: Option<SystemTime>,
}

/// A credential in the form that its storage takes.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum CredentialKind {
    /// Keys for Amazon S3 or a store that imitates it.
    S3(S3Keys),
    /// Keys for Cloudflare R2.
    R2(S3Keys),
    /// An Azure shared access signature, as a query string.
    AzureSas(Secret),
    /// An Entra token for Azure storage.
    AzureBearer(Secret),
    /// An OAuth token for Google Cloud Storage.
    GcsBearer(Secret),
    /// Nothing, as for a table on a local disk.
    None,
}

/// Keys for the S3 protocol.
#[derive(Debug, Clone, serde::Deserialize)]
#[non_exhaustive]
pub struct S3Keys {
    /// The key's id.
    pub access_key_id: Secret,
    /// The key.
    pub secret_access_key: Secret,
    /// The token of a temporary key.
    pub session_token: Option<Secret>,
    /// The server that the keys are for, if it is not Amazon's and the catalog says so.
    #[serde(skip)]
    pub endpoint: Option<String>,
    /// The bucket's region, if the catalog says.
    #[serde(skip)]
    pub region: Option<String>,
}

impl Expires for Credential {
    fn expires_at(&self) -> Option<SystemTime> {
        self.expires_at
    }
}

pub(crate) struct CredentialCache(Cache<CredentialScope, Arc<Renewing<Credential>>>);

impl Default for CredentialCache {
    fn default() -> Self {
        Self(Cache::builder().max_capacity(MAX_CACHED_CREDENTIALS).time_to_idle(IDLE_LIFE).build())
    }
}

impl CredentialCache {
    pub fn slot(&self, scope: &CredentialScope) -> Arc<Renewing<Credential>> {
        self.0.get_with_by_ref(scope, Arc::default)
    }
}

impl Client {
    /// A credential for `scope` with time left on it.
    ///
    /// It is cached, and renewed five minutes before it expires, or halfway through a life shorter
    /// than ten. However many callers want it at once, the catalog is asked once.
    pub async fn credential(&self, scope: &CredentialScope) -> Result<Arc<Credential>> {
        self.credential_in(&self.0.credentials.slot(scope), scope).await
    }

    pub(crate) async fn credential_in(
        &self,
        slot: &Renewing<Credential>,
        scope: &CredentialScope,
    ) -> Result<Arc<Credential>> {
        slot.get(|| Box::pin(self.vend(scope))).await
    }

    async fn vend(&self, scope: &CredentialScope) -> Result<Credential> {
        match &scope.0 {
            Target::Table { name, id, access, catalog_managed_at } => {
                // A server can close the classic route for these tables, or lack the other one.
                if let Some(location) = catalog_managed_at {
                    let call = self.get(
                        &format!("{}/credentials", delta::table_path(name)),
                        Subject::table(name),
                    );
                    let call = call.query("operation", access.operation()).needs(access.needs());
                    match vend_delta(call, location).await {
                        Err(Error::Unsupported { .. }) => {}
                        Ok(credential) if lacks_keys(&credential, location) => {}
                        outcome => return outcome,
                    }
                }
                let body = json!({ "table_id": id, "operation": access.operation() });
                vend_classic(
                    self.post("temporary-table-credentials", Subject::table(name), body)
                        .needs(access.needs()),
                )
                .await
            }
            Target::Path { url, access } => {
                let body = json!({ "url": url, "operation": access.operation() });
                let subject = Subject::other(scope.label());
                vend_classic(
                    self.post("temporary-path-credentials", subject, body).needs(access.needs()),
                )
                .await
            }
            Target::Staging { name, id, location } => {
                let path = format!("delta/v1/staging-tables/{}/credentials", encode(id));
                vend_delta(
                    self.get(&path, Subject::table(name)).needs(delta::CREATE_GRANTS),
                    location,
                )
                .await
            }
        }
    }
}

async fn vend_classic(call: Call) -> Result<Credential> {
    Ok(call.effect(Effect::Repeatable).json::<ClassicReply>().await?.into())
}

async fn vend_delta(call: Call, location: &str) -> Result<Credential> {
    let reply: DeltaReply = call.json().await?;
    reply.credential_for(location).map_err(|reason| call.unusable(reason))
}

/// The Delta API has no way to carry R2's keys or Azure's bearer tokens.
pub(crate) fn lacks_keys(credential: &Credential, location: &str) -> bool {
    let is_local = location.starts_with("file:") || location.starts_with('/');
    matches!(credential.kind, CredentialKind::None) && !is_local
}
