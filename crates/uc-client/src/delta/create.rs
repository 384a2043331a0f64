//! Creating a managed table: stage it, write version 0, register it.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::{
    CREATE_GRANTS, LoadedTable, Protocol, load, schema_path, tracked_domains, without_derived,
};
use crate::catalog::parse_location;
use crate::credentials::{DeltaReply, lacks_keys};
use crate::http::{Effect, Subject};
use crate::{Client, CredentialScope, Properties, Result, TableName, schema, wire};

/// An id and a location that the catalog has set aside for a managed table.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct StagingTable {
    /// The name that the table will have.
    pub name: TableName,
    /// The id that the table will have.
    pub table_id: String,
    /// Where to write version 0.
    pub location: Url,
    /// The least protocol that version 0 must have.
    pub required_protocol: Protocol,
    /// Features to turn on if the writer supports them.
    pub suggested_protocol: Protocol,
    /// Properties that version 0 must have. A value of `None` is the writer's to choose.
    pub required_properties: BTreeMap<String, Option<String>>,
    /// Properties to set if the writer supports them. A value of `None` is the writer's to choose.
    pub suggested_properties: BTreeMap<String, Option<String>>,
    /// The server finds the staged table by this text, so it goes back exactly as it came.
    pub(crate) location_text: String,
}

/// What version 0 of a staged table says, for the catalog to record.
#[derive(Debug, Clone, Default)]
pub struct NewManagedTable {
    /// The schema as the log has it: `schemaString`, parsed.
    pub schema: Value,
    /// The partition columns, in order.
    pub partition_columns: Vec<String>,
    /// The table's protocol.
    pub protocol: Protocol,
    /// The table's configuration.
    pub properties: Properties,
    /// Each domain's configuration, parsed. Those that the catalog does not track are left out.
    pub domain_metadata: BTreeMap<String, Value>,
    /// The table's description.
    pub comment: Option<String>,
    /// The in-commit timestamp of version 0, in milliseconds since the epoch.
    pub commit_timestamp_ms: i64,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Staged {
    table_id: String,
    location: String,
    required_protocol: Option<Protocol>,
    suggested_protocol: Option<Protocol>,
    #[serde(default, deserialize_with = "wire::or_default")]
    required_properties: BTreeMap<String, Option<String>>,
    #[serde(default, deserialize_with = "wire::or_default")]
    suggested_properties: BTreeMap<String, Option<String>>,
    #[serde(flatten)]
    credentials: DeltaReply,
}

impl Client {
    /// Sets an id and a location aside for a managed table. The credential in the reply is kept
    /// for [`CredentialScope::staging`].
    pub async fn stage_table(&self, name: &TableName) -> Result<StagingTable> {
        let path = format!("{}/staging-tables", schema_path(name.schema_name()));
        // Staging does not take the name, so a repeat at worst leaves an unused id behind.
        let call = self
            .post(&path, Subject::table(name), json!({ "name": name.table() }))
            .effect(Effect::Repeatable)
            .needs(CREATE_GRANTS);
        let staged: Staged = call.json().await?;
        let table = StagingTable {
            name: name.clone(),
            table_id: staged.table_id,
            location: parse_location(&staged.location).map_err(|reason| call.unusable(reason))?,
            required_protocol: staged.required_protocol.unwrap_or_default(),
            suggested_protocol: staged.suggested_protocol.unwrap_or_default(),
            required_properties: staged.required_properties,
            suggested_properties: staged.suggested_properties,
            location_text: staged.location,
        };
        if let Ok(credential) = staged.credentials.credential_for(&table.location_text)
            && !lacks_keys(&credential, &table.location_text)
        {
            self.0.credentials.slot(&CredentialScope::staging(&table)).set(credential);
        }
        Ok(table)
    }

    /// Registers a staged table whose version 0 is written.
    ///
    /// After [`Error::OutcomeUnknown`](crate::Error::OutcomeUnknown), load the name: the table is
    /// ours if its id is the staged one.
    pub async fn register_table(
        &self,
        staged: &StagingTable,
        table: &NewManagedTable,
    ) -> Result<LoadedTable> {
        let name = &staged.name;
        let mut body = json!({
            "name": name.table(),
            "location": staged.location_text,
            "table-type": "MANAGED",
            "columns": schema::to_delta_api(&table.schema)?,
            "partition-columns": table.partition_columns,
            "protocol": table.protocol,
            "properties": without_derived(table.properties.clone()),
            "last-commit-timestamp-ms": table.commit_timestamp_ms,
        });
        let domains = tracked_domains(&table.domain_metadata);
        if !domains.is_empty() {
            body["domain-metadata"] = json!(domains);
        }
        if let Some(comment) = &table.comment {
            body["comment"] = json!(comment);
        }
        let path = format!("{}/tables", schema_path(name.schema_name()));
        load::receive(self.post(&path, Subject::table(name), body).needs(CREATE_GRANTS)).await
    }
}
