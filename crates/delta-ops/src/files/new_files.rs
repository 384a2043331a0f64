//! Naming the files that an operation writes, and removing them if it fails.

use std::collections::HashSet;
use std::fmt::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use object_store::path::Path;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::task::JoinHandle;
use uuid::Uuid;

use super::DataFile;
use crate::runtime::now_millis;
use crate::shutdown::{Unfinished, cancelled};
use crate::{Result, Storage, runtime};

/// What a path in the log leaves unescaped.
const URI_PATH: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'=').remove(b'-').remove(b'_').remove(b'.').remove(b'~');

pub(crate) const CHANGE_FOLDER: &str = "_change_data";

/// File systems allow 255 bytes. A folder's name carries no meaning, so it can be cut.
const LONGEST_FOLDER_NAME: usize = 200;

/// The files written by one attempt at a commit. Those that no commit may name are deleted when
/// the last clone goes, so an operation that is dropped leaves nothing once its work has stopped.
#[derive(Debug, Clone)]
pub struct NewFiles(Arc<Registry>);

#[derive(Debug)]
struct Registry {
    storage: Storage,
    started: i64,
    paths: Mutex<Vec<Path>>,
    is_protected: AtomicBool,
    unfinished: Arc<Unfinished>,
}

impl NewFiles {
    pub(crate) fn new(storage: &Storage) -> Result<Self> {
        Ok(Self(Arc::new(Registry {
            storage: storage.clone(),
            started: now_millis(),
            paths: Mutex::default(),
            is_protected: AtomicBool::new(false),
            unfinished: Unfinished::begin().ok_or_else(cancelled)?.into(),
        })))
    }

    /// Where the files go.
    pub fn storage(&self) -> &Storage {
        &self.0.storage
    }

    /// Names a new data file, or change file, of the partition with these physical column names
    /// and values. The caller writes it at the path, and fills in its size and statistics.
    pub fn name(
        &self,
        partition: &[(String, Option<String>)],
        is_change_file: bool,
        extension: &str,
    ) -> Result<(Path, DataFile)> {
        let (mut name, stem) = if is_change_file {
            (format!("{CHANGE_FOLDER}/"), "cdc")
        } else {
            (String::new(), "part")
        };
        for (column, value) in partition {
            let value = value.as_deref().map_or("__HIVE_DEFAULT_PARTITION__".into(), escape);
            let folder = format!("{}={value}", escape(column));
            name += &folder[..folder.floor_char_boundary(LONGEST_FOLDER_NAME)];
            name.push('/');
        }
        // Files sort by time and then by name, which keeps the rows of one write in order.
        let number = self.0.paths().len();
        let _ = write!(name, "{stem}-{number:06}-{}.{extension}", Uuid::new_v4());
        let file = DataFile {
            path: utf8_percent_encode(&name, URI_PATH).to_string(),
            partition_values: Arc::new(partition.iter().cloned().collect()),
            modification_time: self.started(),
            ..DataFile::default()
        };
        Ok((self.register(&name)?, file))
    }

    pub(crate) fn register(&self, name: &str) -> Result<Path> {
        let path = self.storage().path(name)?;
        self.0.paths().push(path.clone());
        Ok(path)
    }

    /// When the attempt began, in milliseconds since the epoch.
    pub(crate) fn started(&self) -> i64 {
        self.0.started
    }

    /// Says whether the files may be in the table, so that they must not be deleted.
    pub(crate) fn protect(&self, protect: bool) {
        self.0.is_protected.store(protect, Ordering::SeqCst);
    }

    pub(crate) fn is_protected(&self) -> bool {
        self.0.is_protected.load(Ordering::SeqCst)
    }

    /// Deletes the files other than `spared`, unless they are protected.
    pub(crate) async fn discard_except(&self, spared: &[DataFile]) {
        let spared = spared.iter().filter_map(|file| self.storage().resolve(&file.path).ok());
        if let Some(deleting) = self.0.discard_except(&spared.collect()) {
            let _ = deleting.await;
        }
    }
}

impl Registry {
    fn paths(&self) -> MutexGuard<'_, Vec<Path>> {
        self.paths.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The deletion goes on even if no one waits for it. Whatever stays is left to a full vacuum.
    fn discard_except(&self, spared: &HashSet<Path>) -> Option<JoinHandle<()>> {
        if self.is_protected.load(Ordering::SeqCst) {
            return None;
        }
        let paths: Vec<_> = self.paths().extract_if(.., |path| !spared.contains(path)).collect();
        if paths.is_empty() {
            return None;
        }
        let (storage, unfinished) = (self.storage.clone(), self.unfinished.clone());
        Some(runtime().spawn(async move {
            if let Err(error) = storage.delete(paths).await {
                tracing::warn!(table = %storage, %error, "could not delete uncommitted files");
            }
            drop(unfinished);
        }))
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        self.discard_except(&HashSet::new());
    }
}

/// Whether [`NewFiles::name`] gave a data file this name. Other engines number theirs with five digits.
pub(crate) fn is_our_data_file(name: &str) -> bool {
    let numbered = name.strip_prefix("part-").and_then(|rest| rest.split_once('-'));
    numbered.is_some_and(|(number, rest)| {
        number.len() >= 6 && rest.split_once('.').is_some_and(|(id, _)| Uuid::try_parse(id).is_ok())
    })
}

/// Escapes a folder name the way that Hive and Spark do.
fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() || "\"#%'*/:=?\\{}[]^<>|".contains(c) {
            escaped.extend(utf8_percent_encode(c.encode_utf8(&mut [0; 4]), NON_ALPHANUMERIC));
        } else {
            escaped.push(c);
        }
    }
    escaped
}
