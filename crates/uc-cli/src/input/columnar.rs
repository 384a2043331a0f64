//! Parquet and Arrow files, as a lazy scan.

use anyhow::{Context, Result};
use itertools::Itertools;
use uc_facade::InputFiles;
use uc_facade::delta_ops::same_name;
use uc_facade::polars::io::HiveOptions;
use uc_facade::polars::prelude::*;

use super::files::{self, InputFile};
use super::text;
use crate::format::Format;

/// The files' rows, with a column for each `col=value` folder that they lack one for.
pub fn read(
    files: &[InputFile],
    format: Format,
    options: &text::Options,
    target: impl FnOnce() -> Result<Option<Schema>>,
) -> Result<LazyFrame> {
    let paths: Vec<_> = files.iter().map(InputFile::lasting_path).try_collect()?;
    let opened = if format == Format::Parquet {
        files::ensure_outside_tables(files)?;
        InputFiles::parquet(&paths)
    } else {
        InputFiles::arrow(&paths)
    };
    let opened = opened.with_context(|| format!("cannot read the input as {format:?}"))?;
    let schema = opened.schema();
    let is_new = |name: &str| !schema.iter_names().any(|column| same_name(column, name));
    let mut keys = Vec::new();
    if files[0].keys.iter().any(|(name, _)| is_new(name)) {
        let target = target()?.unwrap_or_default();
        keys = text::folder_columns(&files.iter().collect_vec(), options, &target)?.into_columns();
        keys.retain(|key| is_new(key.name()));
    }
    Ok(opened.scan(keys)?)
}

pub fn scan_arrow(sources: ScanSources) -> Result<LazyFrame> {
    let hive_options = HiveOptions::new_disabled();
    let args = UnifiedScanArgs { hive_options, glob: false, ..Default::default() };
    Ok(LazyFrame::scan_ipc_sources(sources, IpcScanOptions::default(), args)?)
}
