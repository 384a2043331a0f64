//! Tables.

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use serde_json::{Value, json};
use url::Url;

use super::listing::list;
use super::{ColumnInfo, TableInfo};
use crate::http::Subject;
use crate::{Client, Properties, Result, SchemaName, TableName};

/// An external Delta table to register, whose log already exists.
#[derive(Debug, Clone)]
pub struct NewExternalTable {
    /// The table's root.
    pub location: Url,
    /// The schema as the log has it: `schemaString`, parsed.
    pub schema: Value,
    /// The partition columns, in order.
    pub partition_columns: Vec<String>,
    /// The table's properties.
    pub properties: Properties,
    /// Its description, which only the open-source server is known to keep.
    pub comment: Option<String>,
}

impl Client {
    /// Every table and view of a schema that the caller can see, with columns and properties, so
    /// that [`TableInfo::direct_access`] can judge each without another call.
    pub fn list_tables(&self, schema: &SchemaName) -> BoxStream<'static, Result<TableInfo>> {
        let call = self
            .get("tables", Subject::schema(schema))
            .query("catalog_name", schema.catalog())
            .query("schema_name", schema.schema())
            .query("include_manifest_capabilities", "true");
        let schema = schema.clone();
        list(call).map_ok(move |table: TableInfo| table.within(&schema)).boxed()
    }

    /// One table. The catalog is asked every time, so a lost grant is noticed.
    pub async fn get_table(&self, name: &TableName) -> Result<TableInfo> {
        let call = self.get(&table_path(name), Subject::table(name));
        let table: TableInfo = call.query("include_manifest_capabilities", "true").json().await?;
        Ok(table.within(name.schema_name()))
    }

    /// Registers an external table. Write version 0 of its log first, with path credentials:
    /// once a table covers a path, the catalog may refuse them.
    pub async fn create_external_table(
        &self,
        name: &TableName,
        table: &NewExternalTable,
    ) -> Result<TableInfo> {
        let mut body = json!({
            "name": name.table(),
            "catalog_name": name.catalog(),
            "schema_name": name.schema(),
            "table_type": "EXTERNAL",
            "data_source_format": "DELTA",
            "storage_location": crate::wire::location(&table.location),
            "columns": ColumnInfo::from_delta_schema(&table.schema, &table.partition_columns)?,
            "properties": table.properties,
        });
        if let Some(comment) = &table.comment {
            body["comment"] = json!(comment);
        }
        let call = self.post("tables", Subject::table(name), body).needs(
            "USE CATALOG, USE SCHEMA and CREATE TABLE, and CREATE EXTERNAL TABLE on the location",
        );
        Ok(call.json::<TableInfo>().await?.within(name.schema_name()))
    }

    /// Drops a table. An external table's files stay; a managed table's are the catalog's to delete.
    pub async fn drop_table(&self, name: &TableName) -> Result<()> {
        self.delete(&table_path(name), Subject::table(name)).done().await
    }
}

fn table_path(name: &TableName) -> String {
    format!("tables/{}", name.encoded())
}
