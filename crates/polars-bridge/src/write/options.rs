//! The shape of the data files that a write makes.

use delta_ops::Definition;

use crate::Codec;

/// How rows are laid out in data files.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct FileOptions {
    /// The most rows in a file (no limit).
    pub rows_per_file: Option<usize>,
    /// The size on disk at which a file is closed (128 MiB).
    pub bytes_per_file: u64,
    /// The compression (the table's `delta.parquet.compression.codec`, or else Snappy).
    pub codec: Option<Codec>,
    /// Whether bounds and null counts go in the log and the files (yes). Row counts always do.
    pub statistics: bool,
    /// The most rows in a row group (131,072). One is cut short at 64 MiB in memory, or at up to
    /// 256 MiB if the table has over 800 columns.
    pub row_group_rows: usize,
    /// The size of a page before compression (1 MiB).
    pub page_bytes: usize,
    /// Whether the files hold the partition columns too (yes).
    pub keep_keys: bool,
    /// Whether the input has each partition's rows together (no). If so, only one file is open at
    /// a time.
    pub keys_grouped: bool,
    /// Whether a file on a local disk is synced when it is closed (yes). The commit always is.
    pub sync: bool,
}

impl FileOptions {
    pub(crate) fn codec_for(&self, table: &Definition) -> Codec {
        self.codec.or_else(|| Codec::of_table(table)).unwrap_or_default()
    }
}

impl Default for FileOptions {
    fn default() -> Self {
        Self {
            rows_per_file: None,
            bytes_per_file: 128 << 20,
            codec: None,
            statistics: true,
            row_group_rows: 1 << 17,
            page_bytes: 1 << 20,
            keep_keys: true,
            keys_grouped: false,
            sync: true,
        }
    }
}
