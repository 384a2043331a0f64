//! A commit's changes to a table's definition, in the catalog's terms.

use std::collections::BTreeMap;

use delta_ops::{Definition, Proposal};
use serde_json::{Value, json};
use uc_client::{Protocol, TableUpdate};

pub(super) fn schema(table: &Definition) -> Value {
    json!(table.schema())
}

pub(super) fn protocol(table: &Definition) -> Protocol {
    let protocol = table.protocol().clone();
    Protocol {
        min_reader_version: protocol.min_reader_version as i32,
        min_writer_version: protocol.min_writer_version as i32,
        reader_features: protocol.reader_features.unwrap_or_default(),
        writer_features: protocol.writer_features.unwrap_or_default(),
    }
}

/// The domains that a proposal sets. The catalog takes their content without the name.
pub(super) fn domains(proposal: &Proposal) -> BTreeMap<String, Value> {
    let set = proposal.domains.iter().filter(|domain| !domain.removed).filter_map(|domain| {
        let mut content: serde_json::Map<String, Value> =
            serde_json::from_str(&domain.configuration).ok()?;
        content.remove("domainName");
        Some((domain.domain.clone(), content.into()))
    });
    set.collect()
}

pub(super) fn removed_domains(proposal: &Proposal) -> Vec<String> {
    let removed = proposal.domains.iter().filter(|domain| domain.removed);
    removed.map(|domain| domain.domain.clone()).collect()
}

/// Adds to `update` whatever the proposal changes of the table's definition.
pub(super) fn with_definition(mut update: TableUpdate, proposal: &Proposal) -> TableUpdate {
    let Some((before, after)) = proposal.before.as_ref().zip(proposal.after.as_ref()) else {
        return update;
    };
    let (old, new) = (before.metadata(), after.metadata());
    if before.schema() != after.schema() {
        update = update.set_columns(schema(after));
    }
    if old.partition_columns != new.partition_columns {
        update = update.set_partition_columns(new.partition_columns.clone());
    }
    if before.protocol() != after.protocol() {
        update = update.set_protocol(protocol(after));
    }
    if old.description != new.description {
        update = update.set_comment(new.description.clone().unwrap_or_default());
    }
    let mut changed = new.configuration.clone();
    changed.retain(|key, value| old.configuration.get(key) != Some(value));
    let removed = old.configuration.keys().filter(|key| !new.configuration.contains_key(*key));
    update.set_properties(changed).remove_properties(removed.cloned().collect())
}
