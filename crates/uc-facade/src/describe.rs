//! A table's definition and size, as plain data.

use std::collections::BTreeMap;

use delta_ops::{Protocol, Result, Snapshot, StructField, type_text};
use serde::{Deserialize, Serialize};

use crate::{Table, TableKind};

/// What the log says of a table at one version.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Description {
    /// The table's name, or its location if it has none.
    pub name: String,
    /// Whether it is managed or external, if it was opened by name.
    pub kind: Option<TableKind>,
    /// Where its files are.
    pub location: String,
    /// The id in its log, which changes if it is dropped and created again.
    pub id: String,
    /// The version described.
    pub version: u64,
    /// Its comment.
    pub comment: Option<String>,
    /// Its columns, in order.
    pub columns: Vec<ColumnDescription>,
    /// The partition columns.
    pub partition_columns: Vec<String>,
    /// The clustering columns.
    pub clustering_columns: Vec<String>,
    /// Its properties.
    pub properties: BTreeMap<String, String>,
    /// What its readers and writers must support.
    pub protocol: Protocol,
    /// How many data files it has.
    pub files: u64,
    /// Their size.
    pub bytes: u64,
    /// How many rows it has, unless a file's count is missing from the log.
    pub rows: Option<u64>,
}

/// One top-level column.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ColumnDescription {
    /// Its name.
    pub name: String,
    /// Its type, as Spark SQL spells it.
    #[serde(rename = "type")]
    pub type_text: String,
    /// Whether it may be null.
    pub nullable: bool,
    /// Its comment.
    pub comment: Option<String>,
}

impl Description {
    pub(crate) async fn of(table: &Table, snapshot: &Snapshot) -> Result<Self> {
        let (files, clustering) =
            futures::try_join!(snapshot.files(), snapshot.clustering_columns())?;
        let (definition, metadata) = (snapshot.definition(), snapshot.definition().metadata());
        let column = |field: &StructField| ColumnDescription {
            name: field.name.clone(),
            type_text: type_text(&field.data_type),
            nullable: field.nullable,
            comment: field.metadata.get("comment").map(ToString::to_string),
        };
        Ok(Self {
            name: table.name().to_owned(),
            kind: table.entry().map(|entry| entry.kind.clone()),
            location: snapshot.storage().to_string(),
            id: metadata.id.clone(),
            version: snapshot.version(),
            comment: metadata.description.clone(),
            columns: definition.schema().fields().map(column).collect(),
            partition_columns: metadata.partition_columns.clone(),
            clustering_columns: clustering
                .iter()
                .filter_map(|path| Some(definition.logical_path(path)?.join(".")))
                .collect(),
            properties: metadata.configuration.clone(),
            protocol: definition.protocol().clone(),
            files: files.len() as u64,
            bytes: files.iter().fold(0, |bytes, file| file.size.saturating_add(bytes)),
            rows: files.iter().try_fold(0, |rows, file| file.live_rows()?.checked_add(rows)),
        })
    }
}
