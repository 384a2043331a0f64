//! Things about the server that do not change, and are asked once.

use serde_json::Value;
use tokio::sync::OnceCell;

use crate::http::{Call, Subject};
use crate::{Client, Error, Result};

/// Where Databricks and the open-source server say who is calling.
const WHO_AM_I: [&str; 2] = ["/api/2.0/preview/scim/v2/Me", "/api/1.0/unity-control/scim2/Me"];

#[derive(Default)]
pub(crate) struct ServerFacts {
    user: OnceCell<Option<String>>,
    region: OnceCell<Option<String>>,
    /// Set by the first probe that finds the API, which a server offers for all catalogs or none.
    pub has_delta_api: OnceCell<()>,
}

impl Client {
    /// The caller's user name or application id, if the catalog tells it.
    ///
    /// It is meant for labelling commits, so it neither fails nor retries. An answer, or the lack
    /// of one, is remembered; a passing fault is not.
    pub async fn current_user(&self) -> Option<String> {
        let asking = self.0.facts.user.get_or_try_init(|| async {
            for path in WHO_AM_I {
                let call = self.get(path, Subject::other("the current user")).without_retries();
                if let Some(user) = optional_text(call, "userName").await? {
                    return Ok(Some(user));
                }
            }
            Ok::<_, Error>(None)
        });
        asking.await.ok()?.clone()
    }

    /// The cloud region of the metastore, which only Databricks tells.
    pub async fn metastore_region(&self) -> Result<Option<String>> {
        let ask = || {
            optional_text(self.get("metastore_summary", Subject::other("the metastore")), "region")
        };
        self.0.facts.region.get_or_try_init(ask).await.cloned()
    }
}

/// One field of a reply that a server is free to refuse.
async fn optional_text(call: Call, key: &str) -> Result<Option<String>> {
    match call.json::<Value>().await {
        Ok(reply) => Ok(reply[key].as_str().filter(|text| !text.is_empty()).map(str::to_owned)),
        Err(error) if error.is_transient() || matches!(error, Error::SignIn { .. }) => Err(error),
        Err(_) => Ok(None),
    }
}
