//! The user's own Parquet and Arrow files, as the rows for a write or a merge.

mod arrow;
mod common_type;
mod parquet;

use std::path::PathBuf;

use polars::prelude::*;

pub(crate) use parquet::apply_arrow_types;

/// Files on this machine with the same columns, whose schemas have been read. Its calls block.
///
/// Where the files differ in a column's type, the column has the narrowest type that holds them
/// all, and a value that this would change is an error. So is a file that is cut short while it
/// is read, which ends the process under Polars' own readers.
pub struct InputFiles(Files);

enum Files {
    Parquet(parquet::ParquetFiles),
    Arrow(arrow::ArrowFiles),
}

impl InputFiles {
    /// Parquet files, which are read as a table's data files are. A map stays a map in a new
    /// table, and INT96 is a `timestamp`.
    pub fn parquet(paths: &[PathBuf]) -> delta_ops::Result<Self> {
        Ok(Self(Files::Parquet(parquet::ParquetFiles::open(paths)?)))
    }

    /// Arrow IPC files or streams.
    pub fn arrow(paths: &[PathBuf]) -> delta_ops::Result<Self> {
        Ok(Self(Files::Arrow(arrow::ArrowFiles::open(paths)?)))
    }

    /// The files' columns.
    pub fn schema(&self) -> Schema {
        match &self.0 {
            Files::Parquet(files) => files.schema(),
            Files::Arrow(files) => files.schema.clone(),
        }
    }

    /// The files' rows in order, followed by `constants`, which have one value for each file.
    /// Arrow files are first copied to an unnamed temporary file.
    pub fn scan(self, constants: Vec<Column>) -> delta_ops::Result<LazyFrame> {
        Ok(match self.0 {
            Files::Parquet(files) => files.scan(constants)?,
            Files::Arrow(files) => files.scan(&constants)?,
        })
    }
}

fn unreadable(file: &std::path::Path, cause: impl std::fmt::Display) -> delta_ops::Error {
    let message = format!("cannot read {}: {cause}; check the file and its format", file.display());
    delta_ops::Error::new(delta_ops::ErrorKind::InvalidInput, message)
}
