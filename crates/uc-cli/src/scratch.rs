//! Temporary files that have a name. Only their owner can read them, and no ending leaves them
//! behind, short of `kill -9`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};
use tempfile::TempPath;

const PREFIX: &str = ".ucp-";

static FILES: Mutex<Vec<TempPath>> = Mutex::new(Vec::new());

fn files() -> MutexGuard<'static, Vec<TempPath>> {
    FILES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A new file in `folder`, which lasts until [`keep_as`] or [`remove_all`].
pub fn create_in(folder: &Path) -> Result<(File, PathBuf)> {
    let mut files = files();
    let created = tempfile::Builder::new().prefix(PREFIX).tempfile_in(folder);
    let created = created.with_context(|| format!("cannot write in {}", folder.display()))?;
    let (file, path) = created.into_parts();
    Ok((file, files.push_mut(path).to_path_buf()))
}

/// Replaces `file` with the `scratch` beside it in one step. It keeps its permissions, or gets
/// those of any new file.
pub fn keep_as(scratch: &Path, file: &Path) -> Result<()> {
    // While this is held, a signal does not end the process.
    let _files = files();
    let keep = || {
        let any_new_file = || {
            let (mut names, folder) = (tempfile::Builder::new(), scratch.parent().unwrap_or(file));
            names
                .prefix(PREFIX)
                .make_in(folder, |path| File::create_new(path))?
                .as_file()
                .metadata()
        };
        let permissions = fs::metadata(file).or_else(|_| any_new_file())?.permissions();
        fs::set_permissions(scratch, permissions)?;
        fs::rename(scratch, file)
    };
    keep().with_context(|| format!("cannot write {}", file.display()))
}

/// Removes the files, and lets no more be made while the result lives.
pub fn remove_all() -> impl Sized {
    let mut files = files();
    files.clear();
    files
}
