//! Naming the files that an operation writes, and removing them if it fails.

use std::fmt::Write;
use std::sync::{Arc, Mutex, PoisonError};

use object_store::path::Path;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use uuid::Uuid;

use super::DataFile;
use crate::runtime::now_millis;
use crate::{Result, Storage};

/// What a path in the log leaves unescaped.
const URI_PATH: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'=').remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// File systems allow 255 bytes. A folder's name carries no meaning, so it can be cut.
const LONGEST_FOLDER_NAME: usize = 200;

/// The files written by one attempt at a commit.
#[derive(Debug, Clone)]
pub struct NewFiles {
    storage: Storage,
    started: i64,
    paths: Arc<Mutex<Vec<Path>>>,
}

impl NewFiles {
    pub(crate) fn new(storage: &Storage) -> Self {
        Self { storage: storage.clone(), started: now_millis(), paths: Arc::default() }
    }

    /// Where the files go.
    pub fn storage(&self) -> &Storage {
        &self.storage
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
            ("_change_data/".to_owned(), "cdc")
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
        let number = self.paths.lock().unwrap_or_else(PoisonError::into_inner).len();
        let _ = write!(name, "{stem}-{number:06}-{}.{extension}", Uuid::new_v4());
        let file = DataFile {
            path: utf8_percent_encode(&name, URI_PATH).to_string(),
            partition_values: Arc::new(partition.iter().cloned().collect()),
            modification_time: self.started,
            ..DataFile::default()
        };
        Ok((self.register(&name)?, file))
    }

    pub(super) fn register(&self, name: &str) -> Result<Path> {
        let path = self.storage.path(name)?;
        self.paths.lock().unwrap_or_else(PoisonError::into_inner).push(path.clone());
        Ok(path)
    }

    /// When the attempt began, in milliseconds since the epoch.
    pub(crate) fn started(&self) -> i64 {
        self.started
    }

    /// The files are in the table now.
    pub(crate) fn keep(&self) {
        self.paths.lock().unwrap_or_else(PoisonError::into_inner).clear();
    }

    /// Deletes the files, which no commit names. Whatever stays is left to a full vacuum.
    pub(crate) async fn discard(self) {
        let paths = std::mem::take(&mut *self.paths.lock().unwrap_or_else(PoisonError::into_inner));
        if !paths.is_empty()
            && let Err(error) = self.storage.delete(paths).await
        {
            tracing::warn!(table = %self.storage, %error, "could not delete uncommitted files");
        }
    }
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
