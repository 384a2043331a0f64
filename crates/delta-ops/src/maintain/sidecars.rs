//! The sidecar files that go when the v2 checkpoints that name them do.

use std::collections::HashSet;

use delta_kernel::arrow::array::AsArray;
use delta_kernel::parquet::arrow::ProjectionMask;
use delta_kernel::parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::path::Path;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::log::listing::LogFile;
use crate::{Error, Result, Storage};

type Parsed<T> = Result<T, Box<dyn std::error::Error>>;

/// The sidecars that checkpoints among `expired` name, and none from `oldest_kept` on does. Those
/// that nothing names stay, as they may belong to a checkpoint that is being written.
pub(super) async fn expired_with(
    storage: &Storage,
    expired: &[LogFile],
    oldest_kept: u64,
) -> Result<Vec<Path>> {
    let listing = storage.reader().list(Some(&storage.log_path("_sidecars")?));
    let mut sidecars: Vec<Path> = listing.map_ok(|file| file.location).try_collect().await?;
    let is_in = |names: &HashSet<String>, path: &Path| {
        path.filename().is_some_and(|name| names.contains(name))
    };
    if !sidecars.is_empty() {
        let old = named_by(storage, expired.to_vec()).await?;
        sidecars.retain(|path| is_in(&old, path));
    }
    if !sidecars.is_empty() {
        let needed = named_by(storage, storage.list_log(oldest_kept).await?).await?;
        sidecars.retain(|path| !is_in(&needed, path));
    }
    Ok(sidecars)
}

/// The file names of the sidecars of the checkpoints among `files`.
async fn named_by(storage: &Storage, mut files: Vec<LogFile>) -> Result<HashSet<String>> {
    files.retain(LogFile::is_checkpoint);
    let read = |file: LogFile| async move {
        let Some(bytes) = storage.read(&file.meta.location).await? else { return Ok(Vec::new()) };
        let paths =
            if file.suffix().ends_with(".json") { in_json(&bytes) } else { in_parquet(bytes) };
        paths.map_err(|cause| Error::damaged(&file.meta.location, cause))
    };
    let paths: Vec<String> = stream::iter(files).map(read).buffer_unordered(4).try_concat().await?;
    let names = paths.iter().filter_map(|path| path.rsplit('/').next());
    Ok(names.map(|name| percent_decode_str(name).decode_utf8_lossy().into_owned()).collect())
}

fn in_json(bytes: &[u8]) -> Parsed<Vec<String>> {
    let mut paths = Vec::new();
    for action in serde_json::Deserializer::from_slice(bytes).into_iter::<Value>() {
        paths.extend(action?["sidecar"]["path"].as_str().map(str::to_owned));
    }
    Ok(paths)
}

fn in_parquet(bytes: bytes::Bytes) -> Parsed<Vec<String>> {
    let reader = ParquetRecordBatchReaderBuilder::try_new(bytes)?;
    let wanted = ProjectionMask::columns(reader.parquet_schema(), ["sidecar.path"]);
    let mut paths = Vec::new();
    for batch in reader.with_projection(wanted).build()? {
        for sidecars in batch?.columns() {
            let texts =
                sidecars.as_struct_opt().and_then(|parts| parts.column(0).as_string_opt::<i32>());
            paths.extend(
                texts.ok_or("a sidecar's path is no string")?.iter().flatten().map(str::to_owned),
            );
        }
    }
    Ok(paths)
}
