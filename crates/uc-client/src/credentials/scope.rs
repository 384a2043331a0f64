//! What a credential is asked for.

use url::Url;

use crate::{Error, Result, StagingTable, TableInfo, TableName, wire};

/// What is to be done with a table's files.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Access {
    /// Read them.
    Read,
    /// Read, write and delete them.
    ReadWrite,
}

impl Access {
    pub(super) fn operation(self) -> &'static str {
        match self {
            Self::Read => "READ",
            Self::ReadWrite => "READ_WRITE",
        }
    }

    pub(crate) fn needs(self) -> &'static str {
        match self {
            Self::Read => "USE CATALOG, USE SCHEMA and SELECT",
            Self::ReadWrite => "USE CATALOG, USE SCHEMA, SELECT and MODIFY",
        }
    }
}

/// What is to be done under a path that no table covers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum PathAccess {
    /// Read files.
    Read,
    /// Read, write and delete files.
    ReadWrite,
    /// Write the first version of an external table that is about to be registered.
    CreateTable,
}

impl PathAccess {
    pub(super) fn operation(self) -> &'static str {
        match self {
            Self::Read => "PATH_READ",
            Self::ReadWrite => "PATH_READ_WRITE",
            Self::CreateTable => "PATH_CREATE_TABLE",
        }
    }

    pub(super) fn needs(self) -> &'static str {
        match self {
            Self::Read => "READ FILES on the external location",
            Self::ReadWrite => "READ FILES and WRITE FILES on the external location",
            Self::CreateTable => "CREATE EXTERNAL TABLE on the external location",
        }
    }
}

/// The files that a credential is to cover, and what it is to allow.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct CredentialScope(pub(super) Target);

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum Target {
    Table { name: TableName, id: String, access: Access, catalog_managed_at: Option<String> },
    Path { url: String, access: PathAccess },
    Staging { name: TableName, id: String, location: String },
}

impl CredentialScope {
    /// A table that was looked up or listed. Fails if [`TableInfo::direct_access`] does.
    pub fn table(table: &TableInfo, access: Access) -> Result<Self> {
        table.location_for(access)?;
        let id = table
            .table_id
            .clone()
            .ok_or_else(|| Error::bad_reply(table.label(), "it gives no table id"))?;
        let catalog_managed_at =
            table.storage_location.clone().filter(|_| table.is_catalog_managed());
        Ok(Self(Target::Table { name: table.full_name()?, id, access, catalog_managed_at }))
    }

    /// A table by its id, unchecked and through the classic API. The name is for errors.
    pub fn table_id(name: &TableName, id: impl Into<String>, access: Access) -> Self {
        Self(Target::Table { name: name.clone(), id: id.into(), access, catalog_managed_at: None })
    }

    /// A table whose commits the catalog ratifies, unchecked and through the Delta API if the
    /// server has that.
    pub fn catalog_managed(
        name: &TableName,
        id: impl Into<String>,
        location: &Url,
        access: Access,
    ) -> Self {
        let catalog_managed_at = Some(wire::location(location));
        Self(Target::Table { name: name.clone(), id: id.into(), access, catalog_managed_at })
    }

    /// Everything under a path in an external location.
    pub fn path(url: &Url, access: PathAccess) -> Self {
        Self(Target::Path { url: wire::location(url), access })
    }

    /// A staged table, for reading and writing until it is registered.
    pub fn staging(table: &StagingTable) -> Self {
        Self(Target::Staging {
            name: table.name.clone(),
            id: table.table_id.clone(),
            location: table.location_text.clone(),
        })
    }

    pub(crate) fn label(&self) -> String {
        match &self.0 {
            Target::Table { name, .. } | Target::Staging { name, .. } => format!("table {name}"),
            Target::Path { url, .. } => format!("path {url}"),
        }
    }
}
