//! Object stores: with credentials that the catalog vends, or with the user's own.

// With no cloud there is nothing to build, and only the entry points remain.
#![cfg_attr(
    not(any(feature = "aws", feature = "azure", feature = "gcp")),
    allow(dead_code, unused_variables, unused_imports)
)]

#[cfg(feature = "azure")]
mod azure;
#[cfg(any(feature = "aws", feature = "azure", feature = "gcp"))]
mod cloud;
#[cfg(feature = "gcp")]
mod gcs;
mod options;
#[cfg(feature = "aws")]
mod s3;

use std::sync::Arc;

use object_store::ObjectStore;
use url::Url;

pub use self::options::StorageOptions;
#[cfg(feature = "aws")]
pub(crate) use self::s3::RegionCache;
use crate::{Client, CredentialScope, Environment, Error, Network, Result, RetryPolicy};

impl Client {
    /// A store for the bucket or container that holds `location`, signing with credentials for
    /// `scope` that renew themselves. Paths in it start at the bucket, not at `location`.
    ///
    /// The first credential is vended now, so that a refusal comes back as a typed error. One that
    /// comes later is the source of the store's own error. `options` give such things as the
    /// endpoint and the region; credentials in them, and the environment, are never used.
    pub async fn store(
        &self,
        scope: &CredentialScope,
        location: &Url,
        options: &StorageOptions,
    ) -> Result<Arc<dyn ObjectStore>> {
        let (network, retry) = (self.network(), self.retry_policy());
        Plan { location, options, network, retry, keys: Keys::Vended(self, scope) }.build().await
    }
}

/// A store for the bucket or container that holds `location`, signing as object_store does: by
/// `options`, then the `AWS_`, `AZURE_` or `GOOGLE_` variables in `env`, then the machine's own
/// identity. Paths in it start at the bucket, not at `location`.
pub async fn path_store(
    location: &Url,
    options: &StorageOptions,
    env: &Environment,
    network: &Network,
    retry: &RetryPolicy,
) -> Result<Arc<dyn ObjectStore>> {
    Plan { location, options, network, retry, keys: Keys::Own(env) }.build().await
}

/// All that goes into a store.
struct Plan<'a> {
    location: &'a Url,
    options: &'a StorageOptions,
    network: &'a Network,
    retry: &'a RetryPolicy,
    keys: Keys<'a>,
}

#[derive(Clone, Copy)]
enum Keys<'a> {
    Vended(&'a Client, &'a CredentialScope),
    Own(&'a Environment),
}

impl Plan<'_> {
    async fn build(&self) -> Result<Arc<dyn ObjectStore>> {
        self.options.check()?;
        let without =
            |feature: &str| self.invalid(format!("this build lacks the cargo feature `{feature}`"));
        match self.location.scheme() {
            #[cfg(feature = "aws")]
            "s3" | "s3a" | "r2" => s3::build(self).await,
            #[cfg(feature = "azure")]
            "abfss" | "abfs" | "az" | "azure" | "wasbs" | "wasb" => azure::build(self).await,
            #[cfg(feature = "gcp")]
            "gs" => gcs::build(self).await,
            other => Err(match other {
                "s3" | "s3a" | "r2" => without("aws"),
                "abfss" | "abfs" | "az" | "azure" | "wasbs" | "wasb" => without("azure"),
                "gs" => without("gcp"),
                _ => self
                    .invalid("its scheme is not one of s3, s3a, r2, abfss, abfs, az, wasbs and gs"),
            }),
        }
    }

    /// The location's bucket, without any password or signature that the URL holds.
    fn root(&self) -> String {
        let (scheme, host) = (self.location.scheme(), self.location.host_str().unwrap_or_default());
        match self.location.username() {
            container if !container.is_empty() && self.location.password().is_none() => {
                format!("{scheme}://{container}@{host}")
            }
            _ => format!("{scheme}://{host}"),
        }
    }

    fn invalid(&self, reason: impl std::fmt::Display) -> Error {
        Error::config(format!("cannot open {}{}: {reason}", self.root(), self.location.path()))
    }
}
