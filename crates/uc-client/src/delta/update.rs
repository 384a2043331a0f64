//! Proposing a commit, and telling the catalog of changes to metadata.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{
    Commit, LoadedTable, Protocol, is_derived_property, is_tracked_domain, load, table_path,
    tracked_domains, without_derived,
};
use crate::http::{Effect, Subject};
use crate::{Access, Client, Properties, Result, TableName, schema};

const BACKFILL: &str = "set-latest-backfilled-version";

/// Changes to one table that the catalog applies together or not at all.
///
/// The API takes one action of each kind, so calling a setter again replaces what it set. A setter
/// that is given nothing that the catalog tracks adds no action.
#[derive(Debug, Clone)]
#[must_use]
pub struct TableUpdate {
    table_id: String,
    etag: Option<String>,
    /// Kept apart because respelling it can fail.
    schema: Option<Value>,
    actions: BTreeMap<&'static str, Value>,
}

impl TableUpdate {
    /// An update that applies only if the name still means the table with this id.
    pub fn new(table_id: impl Into<String>) -> Self {
        Self { table_id: table_id.into(), etag: None, schema: None, actions: BTreeMap::new() }
    }

    /// Applies only if the table's metadata is still as it was loaded.
    pub fn assert_etag(self, etag: impl Into<String>) -> Self {
        Self { etag: Some(etag.into()), ..self }
    }

    /// Proposes a staged commit as the next version.
    pub fn add_commit(self, commit: Commit) -> Self {
        self.action("add-commit", json!({ "commit": commit }))
    }

    /// Replaces the columns with a schema as the log has it: `schemaString`, parsed.
    pub fn set_columns(self, schema: Value) -> Self {
        Self { schema: Some(schema), ..self }
    }

    /// Replaces the partition columns.
    pub fn set_partition_columns(self, columns: Vec<String>) -> Self {
        self.action("set-partition-columns", json!({ "partition-columns": columns }))
    }

    /// Sets these properties and keeps the others.
    pub fn set_properties(self, properties: Properties) -> Self {
        self.action_on("set-properties", "updates", json!(without_derived(properties)))
    }

    /// Removes these properties.
    pub fn remove_properties(self, mut keys: Vec<String>) -> Self {
        keys.retain(|key| !is_derived_property(key));
        self.action_on("remove-properties", "removals", json!(keys))
    }

    /// Replaces the table's description.
    pub fn set_comment(self, comment: impl Into<String>) -> Self {
        self.action("set-table-comment", json!({ "comment": comment.into() }))
    }

    /// Replaces the protocol.
    pub fn set_protocol(self, protocol: Protocol) -> Self {
        self.action("set-protocol", json!({ "protocol": protocol }))
    }

    /// Sets domains, each to its parsed configuration. The catalog tracks only `delta.clustering`
    /// and `delta.rowTracking`.
    pub fn set_domain_metadata(self, domains: BTreeMap<String, Value>) -> Self {
        self.action_on("set-domain-metadata", "updates", json!(tracked_domains(&domains)))
    }

    /// Removes domains.
    pub fn remove_domain_metadata(self, mut domains: Vec<String>) -> Self {
        domains.retain(|name| is_tracked_domain(name));
        self.action_on("remove-domain-metadata", "domains", json!(domains))
    }

    /// Reports that every version up to this one is durably in the log. The catalog then forgets
    /// their staged files.
    pub fn set_latest_backfilled_version(self, version: u64) -> Self {
        self.action(BACKFILL, json!({ "latest-published-version": version }))
    }

    /// Tells which commit of an external table the metadata in this update comes from.
    pub fn set_metadata_snapshot_version(self, version: u64, timestamp_ms: i64) -> Self {
        let fields =
            json!({ "last-commit-version": version, "last-commit-timestamp-ms": timestamp_ms });
        self.action("update-metadata-snapshot-version", fields)
    }

    /// Whether the update changes nothing. The catalog rejects such an update.
    pub fn is_empty(&self) -> bool {
        self.schema.is_none() && self.actions.is_empty()
    }

    fn action(mut self, action: &'static str, mut fields: Value) -> Self {
        fields["action"] = json!(action);
        self.actions.insert(action, fields);
        self
    }

    fn action_on(mut self, action: &'static str, key: &str, collection: Value) -> Self {
        if collection == json!([]) || collection == json!({}) {
            self.actions.remove(action);
            return self;
        }
        self.action(action, json!({ key: collection }))
    }

    fn body(&self) -> Result<Value> {
        let mut requirements = vec![json!({ "type": "assert-table-uuid", "uuid": self.table_id })];
        requirements
            .extend(self.etag.iter().map(|etag| json!({ "type": "assert-etag", "etag": etag })));
        let mut updates: Vec<Value> = self.actions.values().cloned().collect();
        if let Some(schema) = &self.schema {
            updates
                .push(json!({ "action": "set-columns", "columns": schema::to_delta_api(schema)? }));
        }
        Ok(json!({ "requirements": requirements, "updates": updates }))
    }

    fn effect(&self) -> Effect {
        let only_reports = self.schema.is_none() && self.actions.keys().eq([&BACKFILL]);
        if only_reports { Effect::Repeatable } else { Effect::Commit }
    }
}

impl Client {
    /// Makes one attempt at an update, and gives the table as it is afterwards.
    ///
    /// At most one request that could take effect is sent. It is sent again only when it certainly
    /// took none: no connection was made, the token was stale, or the server was throttling. (A
    /// bare report of a published version is harmless to repeat, and is retried like a read.)
    ///
    /// | error | meaning |
    /// |---|---|
    /// | [`CommitVersionConflict`] | another commit has the version |
    /// | [`RequirementConflict`] | the id or the etag moved; load the table to see which |
    /// | [`BacklogFull`] | publish the ratified commits and report them first |
    /// | [`OutcomeUnknown`] | a time-out, a server fault or an unreadable reply; load the table |
    /// | any other | the update was not made |
    ///
    /// [`CommitVersionConflict`]: crate::Error::CommitVersionConflict
    /// [`RequirementConflict`]: crate::Error::RequirementConflict
    /// [`BacklogFull`]: crate::Error::BacklogFull
    /// [`OutcomeUnknown`]: crate::Error::OutcomeUnknown
    pub async fn update_table(
        &self,
        name: &TableName,
        update: &TableUpdate,
    ) -> Result<LoadedTable> {
        let call = self.post(&table_path(name), Subject::table(name), update.body()?);
        load::receive(call.effect(update.effect()).needs(Access::ReadWrite.needs())).await
    }
}
