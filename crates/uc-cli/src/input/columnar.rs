//! Parquet and Arrow files, as a lazy scan.

use std::io::Read;

use anyhow::{Context, Result};
use itertools::Itertools;
use uc_facade::delta_ops::same_name;
use uc_facade::polars::io::HiveOptions;
use uc_facade::polars::prelude::*;

use super::files::InputFile;
use super::text;
use crate::format::Format;

/// What an Arrow file starts with, and an Arrow stream does not.
const ARROW_FILE: &[u8; 6] = b"ARROW1";

/// The files' rows, with a column for each `col=value` folder that they lack one for.
pub fn read(
    files: &[InputFile],
    format: Format,
    options: &text::Options,
    target: impl FnOnce() -> Result<Option<Schema>>,
) -> Result<LazyFrame> {
    let first = &files[0];
    let schema = scan(&files[..1], format).and_then(|mut frame| Ok(frame.collect_schema()?));
    let schema = schema.with_context(|| format!("cannot read {first} as {format:?}"))?;
    let is_new = |name: &str| !schema.iter_names().any(|column| same_name(column, name));
    if !first.keys.iter().any(|(name, _)| is_new(name)) {
        return scan(files, format);
    }
    let folders = files.chunk_by(|a, b| a.keys == b.keys).collect_vec();
    let samples = folders.iter().map(|files| &files[0]).collect_vec();
    let keys = text::folder_columns(&samples, options, &target()?.unwrap_or_default())?;
    let with_keys = |(row, files): (usize, &&[InputFile])| {
        let value = |key: &Column| {
            let value = Scalar::new(key.dtype().clone(), key.get(row)?.into_static());
            Ok(lit(value).alias(key.name().clone()))
        };
        let values = keys.columns().iter().filter(|key| is_new(key.name())).map(value);
        Ok(scan(files, format)?.with_columns(values.collect::<Result<Vec<_>>>()?))
    };
    let frames: Vec<_> = folders.iter().enumerate().map(with_keys).collect::<Result<_>>()?;
    Ok(concat(frames, UnionArgs::default())?)
}

fn scan(files: &[InputFile], format: Format) -> Result<LazyFrame> {
    if format == Format::Parquet {
        // Polars' own reading of folder names would turn `007` into 7.
        let hive_options = HiveOptions::new_disabled();
        let args = ScanArgsParquet { hive_options, glob: false, ..Default::default() };
        return Ok(LazyFrame::scan_parquet_sources(sources(files)?, args)?);
    }
    let mut start = [0; ARROW_FILE.len()];
    if files[0].open()?.read_exact(&mut start).is_ok() && start != *ARROW_FILE {
        let stream = |file: &InputFile| Ok(IpcStreamReader::new(file.open()?).finish()?.lazy());
        let frames: Vec<_> = files.iter().map(stream).collect::<Result<_>>()?;
        return Ok(concat(frames, UnionArgs::default())?);
    }
    scan_arrow(sources(files)?)
}

pub fn scan_arrow(sources: ScanSources) -> Result<LazyFrame> {
    let hive_options = HiveOptions::new_disabled();
    let args = UnifiedScanArgs { hive_options, glob: false, ..Default::default() };
    Ok(LazyFrame::scan_ipc_sources(sources, IpcScanOptions::default(), args)?)
}

fn sources(files: &[InputFile]) -> Result<ScanSources> {
    if let [piped @ InputFile { copy: Some(_), .. }] = files {
        return Ok(ScanSources::Files([piped.open()?].into()));
    }
    let path = |file: &InputFile| Ok(PlRefPath::try_from_path(&std::path::absolute(&file.path)?)?);
    Ok(ScanSources::Paths(files.iter().map(path).collect::<Result<_>>()?))
}
