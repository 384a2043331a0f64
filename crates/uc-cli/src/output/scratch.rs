//! A file that takes its name only once it is whole.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempPath;
use uc_facade::delta_ops::runtime;

/// The status of a process that Ctrl-C ended.
const INTERRUPTED: i32 = 130;

/// A temporary file that neither a failure nor Ctrl-C leaves behind.
pub struct Scratch(TempPath);

impl Scratch {
    pub fn in_folder(folder: &Path) -> Result<Self> {
        // Created as any other file would be, since it may become the user's.
        let create = |path: &Path| fs::File::create_new(path);
        let file = tempfile::Builder::new().prefix(".ucp-").make_in(folder, create);

        let path = file.with_context(|| format!("cannot write in {}", folder.display()))?;
        remove_on_interrupt(path.path().to_owned());
        Ok(Self(path.into_temp_path()))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Replaces `file` in one step, keeping its permissions.
    pub fn keep_as(self, file: &Path) -> Result<()> {
        if let Ok(old) = fs::metadata(file) {
            fs::set_permissions(&self.0, old.permissions())?;
        }
        let kept = self.0.persist(file).map_err(|failed| failed.error);
        kept.with_context(|| format!("cannot write {}", file.display()))
    }
}

fn remove_on_interrupt(file: PathBuf) {
    runtime().spawn(async move {
        if tokio::signal::ctrl_c().await.is_ok() {
            let _ = fs::remove_file(file);
            std::process::exit(INTERRUPTED);
        }
    });
}
