//! The kinds of file that rows are read from and written to.

use std::path::Path;

use clap::ValueEnum;

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[value(alias = "pq", alias = "parq")]
    Parquet,
    Csv,
    #[value(alias = "tab")]
    Tsv,
    #[value(alias = "ndjson", alias = "json")]
    Jsonl,
    #[value(alias = "ipc", alias = "feather", alias = "arrows")]
    Arrow,
}

impl Format {
    /// The format that a file's extension names.
    pub fn of(file: &Path) -> Option<Self> {
        Self::from_str(file.extension()?.to_str()?, true).ok()
    }
}
