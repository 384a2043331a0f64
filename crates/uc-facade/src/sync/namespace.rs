//! The part of a metastore that a sync or a check looks in.

use std::str::FromStr;

use delta_ops::{Error, Result, bail};
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use uc_client::{SchemaName, TableName, split_name};

use crate::Catalog;
use crate::catalog::catalog_error;

/// A whole catalog or one schema. It parses from `catalog` or `catalog.schema`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Namespace {
    /// Every schema of the catalog with this name.
    Catalog(String),
    /// One schema.
    Schema(SchemaName),
}

impl Namespace {
    pub(crate) fn schemas(&self, catalog: &dyn Catalog) -> BoxStream<'static, Result<SchemaName>> {
        match self {
            Self::Catalog(name) => catalog.schemas(name),
            Self::Schema(name) => stream::iter([Ok(name.clone())]).boxed(),
        }
    }

    pub(super) fn holds(&self, table: &TableName) -> bool {
        match self {
            Self::Catalog(name) => name == table.catalog(),
            Self::Schema(name) => name == table.schema_name(),
        }
    }

    /// This namespace as the catalog spells it in the name of `table`, if that is in it.
    pub(super) fn as_spelled_in(&self, table: &TableName) -> Option<Self> {
        let same = delta_ops::same_name;
        match self {
            Self::Catalog(name) => {
                same(name, table.catalog()).then(|| Self::Catalog(table.catalog().to_owned()))
            }
            Self::Schema(name) => (same(name.catalog(), table.catalog())
                && same(name.schema(), table.schema()))
            .then(|| Self::Schema(table.schema_name().clone())),
        }
    }
}

impl From<SchemaName> for Namespace {
    fn from(name: SchemaName) -> Self {
        Self::Schema(name)
    }
}

impl FromStr for Namespace {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match &split_name(text).map_err(catalog_error)?[..] {
            [catalog] => Ok(Self::Catalog(catalog.clone())),
            [catalog, schema] => {
                Ok(SchemaName::new(catalog, schema).map_err(catalog_error)?.into())
            }
            _ => bail!(
                InvalidInput,
                "{text:?} is not a catalog or a schema; write CATALOG or CATALOG.SCHEMA"
            ),
        }
    }
}
