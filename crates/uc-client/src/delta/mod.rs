//! The Delta API (`delta/v1`): tables whose commits the catalog ratifies.

mod create;
mod load;
mod update;

use serde::de::IgnoredAny;

pub use self::create::{NewManagedTable, StagingTable};
pub use self::load::{Commit, LoadedTable, Maintenance};
pub use self::update::TableUpdate;
use crate::http::Subject;
use crate::name::{checked, encode};
use crate::{Client, Error, ObjectKind, Properties, Result, SchemaName, TableName, wire};

pub(crate) const CREATE_GRANTS: &str = "USE CATALOG, USE SCHEMA and CREATE TABLE";

/// A Delta protocol: its versions and table features.
#[derive(Debug, Clone, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case", default)]
pub struct Protocol {
    /// The lowest reader version; 0 in a suggestion, which names only features.
    #[serde(deserialize_with = "wire::or_default")]
    pub min_reader_version: i32,
    /// The lowest writer version; 0 in a suggestion.
    #[serde(deserialize_with = "wire::or_default")]
    pub min_writer_version: i32,
    /// The features that a reader must know.
    #[serde(deserialize_with = "wire::or_default", skip_serializing_if = "Vec::is_empty")]
    pub reader_features: Vec<String>,
    /// The features that a writer must know.
    #[serde(deserialize_with = "wire::or_default", skip_serializing_if = "Vec::is_empty")]
    pub writer_features: Vec<String>,
}

impl Client {
    /// Whether the server offers the Delta API. A yes is remembered.
    pub async fn supports_delta_api(&self, catalog: &str) -> Result<bool> {
        let call = self
            .get("delta/v1/config", Subject::other(format!("catalog {catalog}")))
            .query("catalog", checked(catalog)?)
            .query("protocol-versions", "1.0")
            .needs("USE CATALOG");
        let probe = || async { call.json::<IgnoredAny>().await.map(drop) };
        match self.0.facts.has_delta_api.get_or_try_init(probe).await {
            Ok(()) => Ok(true),
            Err(Error::Unsupported { .. } | Error::NotFound { missing: ObjectKind::Other, .. }) => {
                Ok(false)
            }
            Err(error) => Err(error),
        }
    }

    /// Drops a table through the Delta API, or through the classic one on a server whose Delta API
    /// cannot drop.
    pub async fn drop_managed_table(&self, name: &TableName) -> Result<()> {
        match self.delete(&table_path(name), Subject::table(name)).done().await {
            Err(Error::Unsupported { .. }) => self.drop_table(name).await,
            outcome => outcome,
        }
    }
}

/// Whether the catalog works this property out by itself. Such properties appear in a load, and
/// must be written neither to the log nor back to the catalog; this client never sends them.
pub fn is_derived_property(key: &str) -> bool {
    key.starts_with("delta.feature.")
        || matches!(
            key,
            "delta.minReaderVersion"
                | "delta.minWriterVersion"
                | "delta.lastUpdateVersion"
                | "delta.lastCommitTimestamp"
                | "delta.clusteringColumns"
                | "clusteringColumns"
                | "delta.rowTracking.rowIdHighWaterMark"
        )
}

fn without_derived(mut properties: Properties) -> Properties {
    properties.retain(|key, _| !is_derived_property(key));
    properties
}

/// Domains by name, each with its configuration parsed.
type Domains = std::collections::BTreeMap<String, serde_json::Value>;

/// The API has a field for each of these two domains, and none for any other.
fn is_tracked_domain(name: &str) -> bool {
    matches!(name, "delta.clustering" | "delta.rowTracking")
}

/// The log keeps more in a domain than the API defines, such as `domainName`.
fn tracked_domains(domains: &Domains) -> Domains {
    let mut tracked = domains.clone();
    tracked.retain(|name, _| is_tracked_domain(name));
    for configuration in tracked.values_mut().filter_map(serde_json::Value::as_object_mut) {
        configuration
            .retain(|key, _| matches!(key.as_str(), "clusteringColumns" | "rowIdHighWaterMark"));
    }
    tracked
}

fn schema_path(name: &SchemaName) -> String {
    format!("delta/v1/catalogs/{}/schemas/{}", encode(name.catalog()), encode(name.schema()))
}

pub(crate) fn table_path(name: &TableName) -> String {
    format!("{}/tables/{}", schema_path(name.schema_name()), encode(name.table()))
}
