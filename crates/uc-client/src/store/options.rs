//! The user's settings for storage.

use std::collections::BTreeMap;

use crate::{Error, Result, Secret};

/// object_store's settings by name, such as `aws_region`, `aws_endpoint`, `azure_endpoint`,
/// `google_base_url` or `allow_http`. `Debug` shows no value.
///
/// Case does not matter in a key. One set can serve tables on several clouds, since each store
/// takes only its own keys; a key that no cloud knows is an error.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct StorageOptions(BTreeMap<String, Secret>);

impl StorageOptions {
    /// No settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a setting.
    pub fn with(mut self, key: impl AsRef<str>, value: impl Into<Secret>) -> Self {
        self.insert(key, value);
        self
    }

    /// Adds a setting in place.
    pub fn insert(&mut self, key: impl AsRef<str>, value: impl Into<Secret>) {
        self.0.insert(key.as_ref().to_ascii_lowercase(), value.into());
    }

    /// Whether there are no settings.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Fails on a key that no cloud in this build knows. Building a store checks this too.
    pub fn check(&self) -> Result<()> {
        match self.0.keys().find(|key| !is_known(key)) {
            Some(key) => Err(Error::config(format!(
                "{key:?} is not a storage option; the options are object_store's, such as aws_region, azure_endpoint and google_base_url"
            ))),
            None => Ok(()),
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.expose()))
    }
}

impl<K: AsRef<str>, V: Into<Secret>> FromIterator<(K, V)> for StorageOptions {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(settings: I) -> Self {
        settings.into_iter().fold(Self::new(), |options, (key, value)| options.with(key, value))
    }
}

fn is_known(key: &str) -> bool {
    let clouds: &[bool] = &[
        #[cfg(feature = "aws")]
        key.parse::<object_store::aws::AmazonS3ConfigKey>().is_ok(),
        #[cfg(feature = "azure")]
        key.parse::<object_store::azure::AzureConfigKey>().is_ok(),
        #[cfg(feature = "gcp")]
        key.parse::<object_store::gcp::GoogleConfigKey>().is_ok(),
    ];
    clouds.contains(&true)
}
