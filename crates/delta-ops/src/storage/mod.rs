//! Where a table's files are, and how the paths in its log resolve to them.

mod local;
mod ownership;
mod put_if_absent;

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};
use percent_encoding::percent_decode_str;
use tokio::sync::OnceCell;
use url::Url;

pub use local::{LocalStore, SkipSync};
pub(crate) use ownership::first_write_mark;

use crate::{Error, ErrorKind, Result, bail};

/// A table's root in an object store.
#[derive(Clone)]
pub struct Storage {
    reader: Arc<dyn ObjectStore>,
    writer: Arc<dyn ObjectStore>,
    url: Arc<Url>,
    root: Arc<Path>,
    allow_outside_root: bool,
    /// Set once the writer has been seen to refuse to replace a file.
    puts_if_absent: Arc<OnceCell<()>>,
}

impl Storage {
    /// The table at `url`, in a store that is rooted at the URL's bucket or container.
    pub fn new(store: Arc<dyn ObjectStore>, url: &Url) -> Result<Self> {
        let root = Path::from_url_path(url.path()).map_err(|error| {
            Error::new(ErrorKind::InvalidInput, format!("the location is not valid: {error}"))
        })?;
        let mut url = url.clone();
        url.set_path(&format!("{}/", url.path().trim_end_matches('/')));
        // A query or password can be a signature, and the URL appears in messages.
        url.set_query(None);
        let _ = url.set_password(None);
        Ok(Self {
            writer: store.clone(),
            reader: store,
            url: Arc::new(url),
            root: Arc::new(root),
            allow_outside_root: false,
            puts_if_absent: Arc::default(),
        })
    }

    /// The table in a folder on this machine, which need not exist yet.
    pub fn local(folder: impl AsRef<std::path::Path>) -> Result<Self> {
        Self::new(Arc::new(LocalStore::default()), &local::folder_url(folder.as_ref())?)
    }

    /// Sends writes and deletes to another store, so that reading needs only read credentials.
    #[must_use]
    pub fn with_writer(mut self, writer: Arc<dyn ObjectStore>) -> Self {
        self.writer = writer;
        self.puts_if_absent = Arc::default();
        self
    }

    /// Lets the log name data files elsewhere in the same bucket, as a shallow clone's does.
    /// They are only ever read.
    #[must_use]
    pub fn allow_outside_root(mut self, allow: bool) -> Self {
        self.allow_outside_root = allow;
        self
    }

    /// The store for reads.
    pub fn reader(&self) -> &Arc<dyn ObjectStore> {
        &self.reader
    }

    /// The store for writes and deletes.
    pub fn writer(&self) -> &Arc<dyn ObjectStore> {
        &self.writer
    }

    /// The table's root, with a closing slash.
    pub fn url(&self) -> &Url {
        &self.url
    }

    /// Whether the table is on this machine's file system.
    pub fn is_local(&self) -> bool {
        self.url.scheme() == "file"
    }

    /// How many small requests one operation keeps in flight. On a disk each takes a thread.
    pub(crate) fn concurrency(&self) -> usize {
        if self.is_local() { 8 } else { 64 }
    }

    pub(crate) fn root(&self) -> &Path {
        &self.root
    }

    /// The file at `relative` under the root. The name is taken as it is, not URI-decoded.
    pub fn path(&self, relative: &str) -> Result<Path> {
        Path::parse(format!("{}/{relative}", self.root))
            .map_err(|error| Error::damaged(format!("the path {relative:?}"), error))
    }

    /// The file that a path in the log names.
    pub fn resolve(&self, logged: &str) -> Result<Path> {
        let decode = |text| {
            percent_decode_str(text)
                .decode_utf8()
                .map_err(|error| Error::damaged(format!("the path {logged:?}"), error))
        };
        let path = match self.absolute(logged)? {
            Some(url) => Path::from_url_path(url.path())
                .map_err(|error| Error::damaged(format!("the path {logged:?}"), error))?,
            None => self.path(decode(logged)?.trim_start_matches("./"))?,
        };
        if !self.allow_outside_root && !self.contains(&path) {
            bail!(
                Unsupported,
                "the log names {path}, which is outside the table; if you trust the table, \
                 allow files outside its root"
            );
        }
        Ok(path)
    }

    /// The full URL of a path in the log.
    pub fn url_of(&self, logged: &str) -> String {
        match self.absolute(logged) {
            Ok(Some(url)) => url.into(),
            _ => format!("{}{logged}", self.url),
        }
    }

    fn absolute(&self, logged: &str) -> Result<Option<Url>> {
        if !(logged.starts_with('/') || logged.starts_with("file:") || logged.contains("://")) {
            return Ok(None);
        }
        let url = self.url.join(logged).map_err(|error| Error::damaged("a path", error))?;
        let service = |url: &Url| match url.scheme() {
            "s3a" | "s3n" => "s3".to_owned(),
            "abfs" => "abfss".to_owned(),
            other => other.to_owned(),
        };
        if service(&url) != service(&self.url) || url.authority() != self.url.authority() {
            let elsewhere = format!("{}://{}", url.scheme(), url.host_str().unwrap_or_default());
            bail!(
                Unsupported,
                "the log names a file in {elsewhere}, outside the table's storage; \
                 make a deep clone of the table and use that"
            );
        }
        Ok(Some(url))
    }

    pub(crate) fn contains(&self, path: &Path) -> bool {
        path.prefix_matches(&self.root)
    }

    /// A whole file, or `None` if there is none.
    pub async fn read(&self, path: &Path) -> Result<Option<Bytes>> {
        optional(async { self.reader.get(path).await?.bytes().await }.await)
    }

    /// Those of `paths` that exist, in no order.
    pub(crate) async fn existing(&self, mut paths: Vec<Path>) -> Result<Vec<ObjectMeta>> {
        // A disk is quicker asked directly, but only the store can say that a file is gone.
        let mut found =
            if self.is_local() { local::existing(paths.clone()).await? } else { Vec::new() };
        let known: HashSet<_> = found.iter().map(|meta| &meta.location).collect();
        paths.retain(|path| !known.contains(path));
        let heads = stream::iter(paths)
            .map(|path| async move { optional(self.reader.head(&path).await) })
            .buffered(self.concurrency());
        found.extend(heads.try_collect::<Vec<_>>().await?.into_iter().flatten());
        Ok(found)
    }

    /// `files`, less any that a symbolic link leads to: those may lie outside the table.
    pub(crate) async fn without_linked(&self, files: Vec<ObjectMeta>) -> Result<Vec<ObjectMeta>> {
        if !self.is_local() {
            return Ok(files);
        }
        let root = self.root.clone();
        crate::blocking(move || local::without_linked(&root, files)).await
    }

    /// Makes the folder for staged commits on a local disk, where Spark expects to find it.
    pub(crate) async fn prepare_staging(&self) -> Result<()> {
        if self.is_local() {
            local::create_folder(&self.staged_commit_path("")?).await?;
        }
        Ok(())
    }

    /// Deletes the files of `paths` that are inside the table, and the folders that this empties.
    pub(crate) async fn delete(&self, mut paths: Vec<Path>) -> Result<()> {
        paths.retain(|path| self.contains(path));
        let mut deleted = self.writer.delete_stream(stream::iter(paths.clone()).map(Ok).boxed());
        while let Some(result) = deleted.next().await {
            optional(result)?;
        }
        if self.is_local() {
            // Spark does not make the log's folders again when it needs them.
            let (root, log) = (self.root.clone(), self.log_path("")?);
            paths.retain(|path| !path.prefix_matches(&log));
            crate::blocking(move || local::remove_empty_folders(&root, &paths)).await?;
        }
        Ok(())
    }
}

/// Turns "not found" into `None`.
pub(crate) fn optional<T>(result: object_store::Result<T>) -> Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(object_store::Error::NotFound { .. }) => Ok(None),
        Err(error) => Err(error.into()),
    }
}

/// Shows the location alone, since a store's own `Debug` can hold keys.
impl fmt::Debug for Storage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Storage({self})")
    }
}

impl fmt::Display for Storage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_local() {
            write!(f, "/{}", self.root)
        } else {
            f.write_str(self.url.as_str().trim_end_matches('/'))
        }
    }
}
