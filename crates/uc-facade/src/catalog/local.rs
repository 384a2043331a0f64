//! A catalog with no server: `ROOT/catalog/schema/table/` holds a plain Delta table, or a small
//! file that points to an external one.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use delta_ops::{
    Committer, Error, ErrorKind, Log, Outcome, Proposal, Result, Storage, StorageCommitter, bail,
    blocking, same_name,
};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryFutureExt, TryStreamExt};
use object_store::{ObjectStore, PutMode};
use serde::{Deserialize, Serialize};
use uc_client::{NamespaceOptions, SchemaName, TableName};
use url::Url;

use super::{Catalog, TableEntry, TableKind, catalog_error, taken};
use crate::address::folder_url;
use crate::stores::Stores;

/// The one catalog of the default folder, so that a forgotten setting cannot send
/// `main.sales.orders` to a laptop.
const DEFAULT_CATALOG: &str = "local";
const POINTER: &str = "_external.json";
const POINTER_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Pointer {
    version: u32,
    location: Url,
}

#[derive(Clone)]
pub(crate) struct LocalCatalog {
    root: PathBuf,
    is_default: bool,
    stores: Stores,
}

impl LocalCatalog {
    pub fn new(root: &Path, is_default: bool, stores: Stores) -> Result<Self> {
        let root = std::path::absolute(root).map_err(|error| disk_error(root, &error))?;
        Ok(Self { root, is_default, stores })
    }

    /// The folder of a catalog, schema or table. Names match in any case, as on Databricks.
    fn folder(&self, parts: &[&str]) -> Result<PathBuf> {
        if self.is_default
            && parts.first().is_some_and(|catalog| !same_name(catalog, DEFAULT_CATALOG))
        {
            let message = "no catalog is configured, and the built-in one holds only names that start with `local.`; \
                           set UCP_CATALOG to a catalog's URL or to a folder, or use a Databricks profile";
            return Err(Error::new(ErrorKind::InvalidInput, message).about(parts.join(".")));
        }
        parts.iter().try_fold(self.root.clone(), |parent, part| {
            if part.is_empty() || part.starts_with('.') || part.contains(['/', '\\', ':', '\0']) {
                bail!(InvalidInput, "{part:?} cannot be a folder's name; choose another");
            }
            let in_any_case =
                || subfolders(&parent).ok()?.into_iter().find(|name| same_name(name, part));
            let name = if parent.join(part).exists() { None } else { in_any_case() };
            Ok(parent.join(name.as_deref().unwrap_or(part)))
        })
    }

    /// The folder of a catalog or schema that has to exist.
    fn existing(&self, parts: &[&str]) -> Result<PathBuf> {
        let folder = self.folder(parts)?;
        if !folder.is_dir() && parts.len() > usize::from(self.is_default) {
            let message = format!(
                "there is no such catalog or schema in {}; check the name, or create it",
                self.root.display()
            );
            return Err(Error::new(ErrorKind::NotFound, message).about(parts.join(".")));
        }
        Ok(folder)
    }

    fn table_folder(&self, name: &TableName) -> Result<PathBuf> {
        self.folder(&[name.catalog(), name.schema(), name.table()])
    }

    fn find(&self, name: &TableName) -> Result<Option<TableEntry>> {
        let folder = self.table_folder(name)?;
        let pointer = std::fs::read(folder.join(POINTER)).ok();
        if pointer.is_none() && !has_log(&folder) {
            return Ok(None);
        }
        let mut entry = TableEntry::new(name.clone(), TableKind::Managed, folder_url(&folder)?);
        if let Some(bytes) = pointer {
            entry.kind = TableKind::External;
            entry.location = read_pointer(&bytes);
        }
        Ok(Some(entry))
    }

    fn entries(&self, schema: &SchemaName) -> Result<Vec<TableEntry>> {
        let names = subfolders(&self.existing(&[schema.catalog(), schema.schema()])?)?;
        names.iter().filter_map(|name| self.find(&schema.table(name).ok()?).transpose()).collect()
    }

    fn create_folder(&self, parts: &[&str], options: &NamespaceOptions) -> Result<()> {
        if options.storage_root.is_some()
            || options.comment.is_some()
            || !options.properties.is_empty()
        {
            bail!(
                Unsupported,
                "a local catalog keeps no location, comment or properties for a catalog or schema; leave them out"
            );
        }
        let folder = self.folder(parts)?;
        if folder.exists() {
            return Err(Error::new(
                ErrorKind::AlreadyExists,
                "it exists already; use it, or choose another name",
            )
            .about(parts.join(".")));
        }
        std::fs::create_dir_all(&folder).map_err(|error| disk_error(&folder, &error))
    }

    /// Removes a catalog or schema. Whatever in it is not a table is never deleted.
    fn remove_folder(&self, parts: &[&str], force: bool) -> Result<()> {
        let folder = self.existing(parts)?;
        for name in subfolders(&folder)?.iter().filter(|_| force) {
            match parts {
                [catalog] => self.remove_folder(&[catalog, name], true)?,
                _ if folder.join(name).join(POINTER).exists() || has_log(&folder.join(name)) => {
                    remove_table(&folder.join(name))?
                }
                // What a failed first write left, if it is empty.
                _ => drop(std::fs::remove_dir(folder.join(name))),
            }
        }
        std::fs::remove_dir(&folder).map_err(|error| match error.kind() {
            io::ErrorKind::DirectoryNotEmpty => {
                let remedy = if force {
                    "it holds files that are not tables, so remove those yourself"
                } else {
                    "drop what it holds first, or force the drop"
                };
                Error::new(
                    ErrorKind::InvalidInput,
                    format!("{} is not empty; {remedy}", folder.display()),
                )
                .about(parts.join("."))
            }
            _ => disk_error(&folder, &error),
        })
    }

    async fn on_disk<T: Send + 'static>(
        &self,
        work: impl FnOnce(Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let catalog = self.clone();
        blocking(move || work(catalog)).await
    }

    fn listing<T: Send + 'static>(
        &self,
        list: impl FnOnce(Self) -> Result<Vec<T>> + Send + 'static,
    ) -> BoxStream<'static, Result<T>> {
        let catalog = self.clone();
        blocking(move || list(catalog))
            .map_ok(|items| stream::iter(items).map(Ok))
            .try_flatten_stream()
            .into_stream()
            .boxed()
    }

    async fn write_pointer(&self, name: &TableName, location: &Url) -> Result<()> {
        let folder = Storage::local(self.table_folder(name)?)?;
        let pointer =
            serde_json::json!(Pointer { version: POINTER_VERSION, location: location.clone() })
                .to_string();
        let path = folder.path(POINTER)?;
        match folder.writer().put_opts(&path, pointer.into(), PutMode::Create.into()).await {
            Err(object_store::Error::AlreadyExists { .. })
                if !self.entry(name).await?.is_at(location) =>
            {
                Err(taken(name))
            }
            Ok(_) | Err(object_store::Error::AlreadyExists { .. }) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    /// The storage of an external table. Inside a managed table's folder, a drop would delete it,
    /// and around one, its vacuum would delete the managed table's files.
    async fn external(&self, name: &TableName, location: &Url) -> Result<Storage> {
        let storage = self.stores.open(location).await?;
        let root = folder_url(&self.root)?.to_file_path().unwrap_or_default();
        let own = root.join(self.table_folder(name)?.strip_prefix(&self.root).unwrap_or(&root));
        let overlaps = |folder: PathBuf| {
            own.starts_with(&folder)
                || folder.strip_prefix(&root).is_ok_and(|within| within.iter().count() >= 3)
        };
        if location.scheme() == "file" && storage.url().to_file_path().is_ok_and(overlaps) {
            let message = "the location overlaps the folders of the catalog's managed tables; choose one apart from them";
            return Err(Error::new(ErrorKind::InvalidInput, message).about(name));
        }
        Ok(storage)
    }
}

#[async_trait]
impl Catalog for LocalCatalog {
    fn catalogs(&self) -> BoxStream<'static, Result<String>> {
        self.listing(|local| {
            if local.is_default {
                Ok(vec![DEFAULT_CATALOG.into()])
            } else {
                subfolders(&local.root)
            }
        })
    }

    fn schemas(&self, catalog: &str) -> BoxStream<'static, Result<SchemaName>> {
        let catalog = catalog.to_owned();
        self.listing(move |local| {
            Ok(subfolders(&local.existing(&[&catalog])?)?
                .iter()
                .filter_map(|name| SchemaName::new(&catalog, name).ok())
                .collect())
        })
    }

    fn tables(&self, schema: &SchemaName) -> BoxStream<'static, Result<TableEntry>> {
        let schema = schema.clone();
        self.listing(move |local| local.entries(&schema))
    }

    async fn create_catalog(&self, name: &str, options: &NamespaceOptions) -> Result<()> {
        SchemaName::new(name, "any").map_err(catalog_error)?;
        let (name, options) = (name.to_owned(), options.clone());
        self.on_disk(move |local| local.create_folder(&[&name], &options)).await
    }

    async fn create_schema(&self, name: &SchemaName, options: &NamespaceOptions) -> Result<()> {
        let (name, options) = (name.clone(), options.clone());
        self.on_disk(move |local| local.create_folder(&[name.catalog(), name.schema()], &options))
            .await
    }

    async fn drop_catalog(&self, name: &str, force: bool) -> Result<()> {
        let name = name.to_owned();
        self.on_disk(move |local| local.remove_folder(&[&name], force)).await
    }

    async fn drop_schema(&self, name: &SchemaName, force: bool) -> Result<()> {
        let name = name.clone();
        self.on_disk(move |local| local.remove_folder(&[name.catalog(), name.schema()], force))
            .await
    }

    async fn drop_table(&self, name: &TableName) -> Result<()> {
        let name = self.entry(name).await?.name;
        self.on_disk(move |local| remove_table(&local.table_folder(&name)?)).await
    }

    async fn entry(&self, name: &TableName) -> Result<TableEntry> {
        let name = name.clone();
        self.on_disk(move |local| {
            let missing = || {
                Error::new(
                    ErrorKind::NotFound,
                    format!("there is no such table in {}", local.root.display()),
                )
                .about(&name)
            };
            local.find(&name)?.ok_or_else(missing)
        })
        .await
    }

    async fn open(&self, entry: &TableEntry) -> Result<Log> {
        let Some(location) = &entry.location else {
            let message = format!(
                "its {POINTER} is damaged, or from a later release; upgrade, or drop the table and register its location again"
            );
            return Err(Error::new(ErrorKind::Damaged, message).about(&entry.name));
        };
        Ok(Log::new(
            entry.name.to_string(),
            self.stores.open(location).await?,
            Arc::new(StorageCommitter),
        ))
    }

    async fn prepare(&self, name: &TableName, location: Option<&Url>) -> Result<Log> {
        let Some(location) = location else {
            let own = folder_url(&self.table_folder(name)?)?;
            return self.open(&TableEntry::new(name.clone(), TableKind::Managed, own)).await;
        };
        let storage = self.external(name, location).await?;
        let committer = PointerWriter {
            catalog: self.clone(),
            name: name.clone(),
            location: storage.url().clone(),
        };
        Ok(Log::new(name.to_string(), storage, Arc::new(committer)))
    }

    async fn register(&self, name: &TableName, location: &Url) -> Result<()> {
        if self.entry(name).await.is_ok_and(|entry| !entry.is_at(location)) {
            return Err(taken(name));
        }
        let log = self.prepare(name, Some(location)).await?;
        log.latest().await?;
        self.write_pointer(name, log.storage().url()).await
    }
}

/// Names an external table once it has a log.
struct PointerWriter {
    catalog: LocalCatalog,
    name: TableName,
    location: Url,
}

#[async_trait]
impl Committer for PointerWriter {
    async fn commit(&self, storage: &Storage, proposal: &Proposal) -> Result<Outcome> {
        StorageCommitter.commit(storage, proposal).await
    }

    async fn announce(&self, _: &Proposal) -> Result<()> {
        let named = self.catalog.write_pointer(&self.name, &self.location).await;
        named.map_err(|error| super::left_unnamed(&self.location, error))
    }
}

fn read_pointer(bytes: &[u8]) -> Option<Url> {
    serde_json::from_slice::<Pointer>(bytes)
        .ok()
        .filter(|pointer| pointer.version == POINTER_VERSION)
        .map(|pointer| pointer.location)
}

fn has_log(folder: &Path) -> bool {
    let is_versioned = |entry: io::Result<std::fs::DirEntry>| {
        entry.is_ok_and(|entry| {
            entry.file_name().as_encoded_bytes().first().is_some_and(u8::is_ascii_digit)
        })
    };
    std::fs::read_dir(folder.join("_delta_log")).is_ok_and(|mut entries| entries.any(is_versioned))
}

/// The table goes at once, by a rename, so that a crash cannot leave half of it under its name.
/// Of an external table's folder, only the pointer is ours.
fn remove_table(folder: &Path) -> Result<()> {
    if folder.join(POINTER).exists() {
        std::fs::remove_file(folder.join(POINTER)).map_err(|error| disk_error(folder, &error))?;
        // Failing is how a folder that still holds something stays.
        let _ = std::fs::remove_dir(folder);
        return Ok(());
    }
    let hidden = folder.with_file_name(format!(".dropped-{}", uuid::Uuid::new_v4()));
    std::fs::rename(folder, &hidden)
        .and_then(|()| std::fs::remove_dir_all(&hidden))
        .map_err(|error| disk_error(folder, &error))
}

fn subfolders(folder: &Path) -> Result<Vec<String>> {
    let entries = match std::fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries
            .and_then(Iterator::collect::<io::Result<Vec<_>>>)
            .map_err(|error| disk_error(folder, &error))?,
    };
    let folders = entries
        .iter()
        .filter(|entry| entry.path().is_dir())
        .filter_map(|entry| entry.file_name().into_string().ok());
    let mut names: Vec<_> = folders.filter(|name| !name.starts_with('.')).collect();
    names.sort();
    Ok(names)
}

fn disk_error(path: &Path, error: &io::Error) -> Error {
    Error::new(
        ErrorKind::Unavailable,
        format!(
            "the local catalog cannot use {}: {error}; check the folder and its permissions",
            path.display()
        ),
    )
}
