//! Telling a table's own files from others that lie in its folder.

use futures::{TryStreamExt, future};
use object_store::ObjectMeta;
use object_store::path::Path;
use uuid::Uuid;

use super::Storage;
use super::local::is_temporary;
use crate::log::listing::LOG_FOLDER;
use crate::{Definition, Result};

const CHANGE_FOLDER: &str = "_change_data";
const UUID_LENGTH: usize = 36;

impl Storage {
    /// A path that lies within the root, from there on.
    pub(crate) fn relative<'a>(&self, path: &'a Path) -> &'a str {
        path.as_ref()[self.root().as_ref().len()..].trim_start_matches('/')
    }

    /// A file under the root that stands in the way of a new table. What a first write of ours left
    /// behind does not, and nor does a hidden file, which no vacuum touches.
    pub(crate) async fn first_foreign_file(&self) -> Result<Option<String>> {
        let mut debris = None;
        let mut is_foreign = |file: &ObjectMeta| {
            let path = self.relative(&file.location);
            let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
            // Some consoles and file systems stand for a bucket's folder with an empty object.
            let is_folder = file.size == 0 && !self.is_local();
            let is_hidden = path.split('/').any(|part| is_hidden_name(part) && !part.contains('='));
            let is_debris = is_our_data_file(name) && is_in_partition_folders(folders);
            if is_debris {
                debris.get_or_insert_with(|| path.to_owned());
            }
            path.contains(&format!("/{LOG_FOLDER}/")) || !(is_folder || is_hidden || is_debris)
        };
        let listing = self.reader.list(Some(&self.root));
        let found = listing.try_filter(|file| future::ready(is_foreign(file))).try_next().await?;
        Ok(match (found, debris) {
            (Some(file), _) => Some(self.relative(&file.location).to_owned()),
            (None, Some(file)) if self.is_folder_of_a_table().await => Some(file),
            (None, _) => None,
        })
    }

    /// Whether the root is a partition's folder, or that of the change files, of another table.
    async fn is_folder_of_a_table(&self) -> bool {
        let mut parts: Vec<_> = self.root.parts().collect();
        while parts.pop_if(|part| is_in_partition_folders(part.as_ref())).is_some() {
            let log = Path::from_iter(parts.iter().cloned().chain([LOG_FOLDER.into()]));
            // A credential for the root alone may not list above it.
            if self.reader.list(Some(&log)).try_next().await.is_ok_and(|file| file.is_some()) {
                return true;
            }
        }
        false
    }

    /// Whether a path under the root belongs to the log or to another program, as a name that
    /// starts with `_` or `.` does in Spark.
    pub(crate) fn is_hidden(&self, table: &Definition, path: &Path) -> bool {
        let is_ours = |name: &str| name == CHANGE_FOLDER || is_partition_folder(table, name);
        let mut parts = self.relative(path).split('/');
        parts.any(|part| is_hidden_name(part) && !is_ours(part))
    }

    /// Whether a file that the log does not name is one that a writer of the table left. Spark takes
    /// any file that is not hidden for one, and would delete a document.
    pub(crate) fn is_orphan(&self, table: &Definition, path: &Path) -> bool {
        let relative = self.relative(path);
        let (folders, name) = relative.rsplit_once('/').unwrap_or(("", relative));
        if is_temporary(name) {
            return true;
        }
        let by_its_name = match path.extension() {
            Some("parquet") => is_in_partition_folders(folders) || has_uuid(name),
            Some("bin") => name.starts_with("deletion_vector_"),
            Some(_) => false,
            None => folders.split('/').all(|folder| is_partition_folder(table, folder)),
        };
        by_its_name && !self.is_hidden(table, path)
    }
}

fn is_hidden_name(name: &str) -> bool {
    name.starts_with(['_', '.'])
}

fn is_partition_folder(table: &Definition, name: &str) -> bool {
    table.partition_fields().iter().any(|field| {
        name.strip_prefix(table.physical_name(field)).is_some_and(|rest| rest.starts_with('='))
    })
}

/// Whether `folders`, which may be none, are those in which a writer puts data or change files.
fn is_in_partition_folders(folders: &str) -> bool {
    folders.split_terminator('/').all(|folder| folder == CHANGE_FOLDER || folder.contains('='))
}

fn has_uuid(name: &str) -> bool {
    name.as_bytes().windows(UUID_LENGTH).any(|part| Uuid::try_parse_ascii(part).is_ok())
}

/// Whether [`NewFiles::name`](crate::NewFiles::name) gave this name. Other engines number their
/// files with five digits.
fn is_our_data_file(name: &str) -> bool {
    let numbered = name.strip_prefix("part-").and_then(|rest| rest.split_once('-'));
    numbered.is_some_and(|(number, rest)| {
        number.len() >= 6 && rest.split_once('.').is_some_and(|(id, _)| Uuid::try_parse(id).is_ok())
    })
}
