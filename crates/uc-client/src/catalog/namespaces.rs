//! Catalogs and schemas.

use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use serde_json::{Value, json};

use super::listing::list;
use super::{CatalogInfo, SchemaInfo};
use crate::http::Subject;
use crate::name::{checked, encode};
use crate::{Client, Properties, Result, SchemaName};

/// The optional parts of a new catalog or schema.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct NamespaceOptions {
    /// Its description.
    pub comment: Option<String>,
    /// Its properties.
    pub properties: Properties,
    /// The URL under which its managed tables go.
    pub storage_root: Option<String>,
}

impl NamespaceOptions {
    fn body(&self, name: &str) -> Value {
        let mut body = json!({ "name": name });
        if let Some(comment) = &self.comment {
            body["comment"] = json!(comment);
        }
        if !self.properties.is_empty() {
            body["properties"] = json!(self.properties);
        }
        if let Some(root) = &self.storage_root {
            body["storage_root"] = json!(root);
        }
        body
    }
}

impl Client {
    /// Every catalog that the caller can see.
    pub fn list_catalogs(&self) -> BoxStream<'static, Result<CatalogInfo>> {
        list(self.get("catalogs", Subject::other("the list of catalogs")))
    }

    /// One catalog.
    pub async fn get_catalog(&self, name: &str) -> Result<CatalogInfo> {
        self.get(&catalog_path(name)?, Subject::catalog(name)).json().await
    }

    /// Creates a catalog.
    pub async fn create_catalog(
        &self,
        name: &str,
        options: &NamespaceOptions,
    ) -> Result<CatalogInfo> {
        let call = self.post("catalogs", Subject::catalog(name), options.body(checked(name)?));
        call.needs("CREATE CATALOG on the metastore").json().await
    }

    /// Drops a catalog. With `force`, all that it holds goes too, managed tables' data included.
    pub async fn drop_catalog(&self, name: &str, force: bool) -> Result<()> {
        let call = self.delete(&catalog_path(name)?, Subject::catalog(name));
        call.query("force", &force.to_string()).done().await
    }

    /// Every schema of a catalog that the caller can see.
    pub fn list_schemas(&self, catalog: &str) -> BoxStream<'static, Result<SchemaInfo>> {
        if let Err(error) = checked(catalog) {
            return stream::iter([Err(error)]).boxed();
        }
        let call = self.get("schemas", Subject::catalog(catalog)).query("catalog_name", catalog);
        let catalog = catalog.to_owned();
        list(call).map_ok(move |schema: SchemaInfo| schema.within(&catalog)).boxed()
    }

    /// One schema.
    pub async fn get_schema(&self, name: &SchemaName) -> Result<SchemaInfo> {
        let schema: SchemaInfo = self.get(&schema_path(name), Subject::schema(name)).json().await?;
        Ok(schema.within(name.catalog()))
    }

    /// Creates a schema.
    pub async fn create_schema(
        &self,
        name: &SchemaName,
        options: &NamespaceOptions,
    ) -> Result<SchemaInfo> {
        let mut body = options.body(name.schema());
        body["catalog_name"] = json!(name.catalog());
        let call = self
            .post("schemas", Subject::schema(name), body)
            .needs("USE CATALOG and CREATE SCHEMA");
        Ok(call.json::<SchemaInfo>().await?.within(name.catalog()))
    }

    /// Drops a schema. With `force`, its tables go too, managed tables' data included.
    pub async fn drop_schema(&self, name: &SchemaName, force: bool) -> Result<()> {
        let call = self.delete(&schema_path(name), Subject::schema(name));
        call.query("force", &force.to_string()).done().await
    }
}

fn catalog_path(name: &str) -> Result<String> {
    Ok(format!("catalogs/{}", encode(checked(name)?)))
}

fn schema_path(name: &SchemaName) -> String {
    format!("schemas/{}", name.encoded())
}
