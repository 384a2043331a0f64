//! Reading and writing the footer of a Parquet file.

use std::ops::Range;

use bytes::Bytes;
use delta_ops::{DataFile, Storage, calendar};
use object_store::path::Path;
use object_store::{GetOptions, ObjectStoreExt};
use percent_encoding::percent_decode_str;
use polars_parquet_format::thrift::protocol::{TCompactInputProtocol, TCompactOutputProtocol};
use polars_parquet_format::{
    ColumnChunk, ColumnMetaData, ColumnOrder, FieldRepetitionType, FileMetaData, KeyValue,
    RowGroup, SchemaElement, TypeDefinedOrder,
};

use super::{Chunk, FileColumn, Node, annotations, schema, tree};
use crate::error::Result;

pub(crate) const MAGIC: &[u8; 4] = b"PAR1";
const LARGEST_FOOTER: u64 = 512 << 20;

/// A data file whose footer has been read.
pub(crate) struct Footer {
    pub path: Path,
    /// What messages call the file.
    pub name: String,
    pub size: u64,
    pub meta: FileMetaData,
    /// The end of the file, kept if it came over a network: a small file is all in it.
    pub end: Bytes,
}

impl Footer {
    pub async fn fetch(storage: &Storage, file: &DataFile) -> Result<Self> {
        let path = storage.resolve(&file.path)?;
        let name = percent_decode_str(&file.path).decode_utf8_lossy().into_owned();
        let damaged = |cause: &dyn std::fmt::Display| {
            delta_ops::Error::damaged(format!("the data file {name}"), cause)
        };
        let guess = if storage.is_local() { 32 << 10 } else { 256 << 10 };
        let (size, mut end) = read_end(storage, &path, file.size, guess).await?;
        if file.size > 0 && size != file.size {
            return Err(
                damaged(&format!("it has {size} bytes, and should have {}", file.size)).into()
            );
        }
        let Some((length, MAGIC)) = end
            .last_chunk::<8>()
            .and_then(|last| Some((*last.first_chunk::<4>()?, last.last_chunk::<4>()?)))
        else {
            return Err(damaged(&"it does not end as a Parquet file does").into());
        };
        let length = u64::from(u32::from_le_bytes(length)) + 8;
        if length > size.min(LARGEST_FOOTER) {
            return Err(damaged(
                &"its footer is longer than the file, or than the limit of 512 MiB",
            )
            .into());
        }
        if length > end.len() as u64 {
            end = storage.reader().get_range(&path, size - length..size).await?;
        }
        let raw = annotations::readable(end.slice(end.len().saturating_sub(length as usize)..));
        // The limit counts decoded structs too, which are larger than their encoding.
        let mut input = TCompactInputProtocol::new(&raw[..], raw.len() * 64 + 4096);
        let mut meta =
            FileMetaData::read_from_in_protocol(&mut input).map_err(|error| damaged(&error))?;
        meta.row_groups.retain(|group| group.num_rows != 0);
        let leaves: Vec<_> =
            meta.schema.iter().skip(1).filter(|element| is_leaf(element)).collect();
        let is_sound = |group: &RowGroup| {
            let within = |meta: &ColumnMetaData| {
                meta.total_compressed_size >= 0
                    && meta.num_values >= 0
                    && chunk_range(meta).end <= size
            };
            let chunks = group.columns.iter().zip(&leaves).filter(|(chunk, leaf)| {
                chunk
                    .meta_data
                    .as_ref()
                    .is_some_and(|meta| within(meta) && Some(meta.type_) == leaf.type_)
            });
            u32::try_from(group.num_rows).is_ok()
                && group.columns.len() == leaves.len()
                && chunks.count() == leaves.len()
        };
        if meta.schema.is_empty() || !meta.row_groups.iter().all(is_sound) {
            return Err(damaged(&"its footer describes data that it does not have").into());
        }
        for chunk in meta.row_groups.iter_mut().flat_map(|group| &mut group.columns) {
            // Some writers put 0 for a dictionary that is not there.
            chunk.meta_data.iter_mut().for_each(|meta| {
                meta.dictionary_page_offset =
                    meta.dictionary_page_offset.filter(|offset| *offset > 0)
            });
        }
        let end = if storage.is_local() { Bytes::new() } else { end };
        Ok(Self { path, name, size, meta, end })
    }

    /// The top-level columns.
    pub fn columns(&self) -> Result<Vec<Node>> {
        let cause = format!("its schema is not a tree of at most {} levels", tree::DEEPEST);
        Ok(Node::parse_all(&self.meta.schema[1..]).ok_or_else(|| self.damaged(cause))?)
    }

    pub fn damaged(&self, cause: impl std::fmt::Display) -> delta_ops::Error {
        delta_ops::Error::damaged(format!("the data file {}", self.name), cause)
    }

    pub fn rows(&self) -> u64 {
        self.meta.row_groups.iter().map(|group| group.num_rows as u64).sum()
    }

    /// A value from the footer's key-value metadata.
    pub fn note(&self, key: &str) -> Option<&str> {
        let entry = self.meta.key_value_metadata.iter().flatten().find(|entry| entry.key == key)?;
        Some(entry.value.as_deref().unwrap_or_default())
    }

    /// A range of the file.
    pub async fn read(&self, storage: &Storage, range: Range<u64>) -> Result<Bytes> {
        let kept_from = self.size - self.end.len() as u64;
        if range.start >= kept_from && range.end <= self.size {
            return Ok(self
                .end
                .slice((range.start - kept_from) as usize..(range.end - kept_from) as usize));
        }
        let reader = storage.reader();
        let options = GetOptions::new().with_range(Some(range));
        let (size, failure) = match reader.get_opts(&self.path, options).await {
            Ok(reply) if reply.meta.size == self.size => return Ok(reply.bytes().await?),
            Ok(reply) => (Some(reply.meta.size), None),
            // A range past the end of a shortened file is refused like any bad request.
            Err(error) => (reader.head(&self.path).await.ok().map(|meta| meta.size), Some(error)),
        };
        Err(match failure {
            Some(error) if size.is_none_or(|size| size == self.size) => error.into(),
            _ => self.damaged("its size changed while it was being read").into(),
        })
    }
}

/// The file's size and its last bytes, in one request if the log has the size right.
async fn read_end(
    storage: &Storage,
    path: &Path,
    logged_size: u64,
    length: u64,
) -> Result<(u64, Bytes)> {
    let last = |size: u64| size.saturating_sub(length)..size;
    if logged_size > 0 {
        match storage
            .reader()
            .get_opts(path, GetOptions::new().with_range(Some(last(logged_size))))
            .await
        {
            Ok(reply) if reply.meta.size == logged_size => {
                return Ok((logged_size, reply.bytes().await?));
            }
            Err(error @ object_store::Error::NotFound { .. }) => return Err(error.into()),
            _ => {}
        }
    }
    match storage.reader().head(path).await?.size {
        0 => Ok((0, Bytes::new())),
        size => Ok((size, storage.reader().get_range(path, last(size)).await?)),
    }
}

pub(crate) fn is_leaf(element: &SchemaElement) -> bool {
    element.type_.is_some() && element.num_children.unwrap_or(0) == 0
}

/// Where a chunk's pages are.
pub(crate) fn chunk_range(meta: &ColumnMetaData) -> Range<u64> {
    let start =
        meta.dictionary_page_offset.filter(|offset| *offset > 0).unwrap_or(meta.data_page_offset)
            as u64;
    start..start.saturating_add(meta.total_compressed_size as u64)
}

impl Chunk {
    /// A chunk of another file, whose entry in that file's footer is `meta`.
    pub fn copied(meta: &ColumnMetaData, bytes: Bytes) -> Self {
        let start = chunk_range(meta).start as i64;
        let meta = ColumnMetaData {
            data_page_offset: meta.data_page_offset - start,
            dictionary_page_offset: meta.dictionary_page_offset.map(|offset| offset - start),
            index_page_offset: None,
            bloom_filter_offset: None,
            bloom_filter_length: None,
            ..meta.clone()
        };
        Self { bytes, meta, nulls: 0, bounds: None }
    }

    /// The chunk's entry in the footer of a file that has it at `offset`.
    pub fn placed_at(self, offset: u64) -> ColumnChunk {
        let mut meta = self.meta;
        meta.data_page_offset += offset as i64;
        meta.dictionary_page_offset = meta.dictionary_page_offset.map(|at| at + offset as i64);
        ColumnChunk {
            meta_data: Some(meta),
            file_offset: 0,
            file_path: None,
            offset_index_offset: None,
            offset_index_length: None,
            column_index_offset: None,
            column_index_length: None,
            crypto_metadata: None,
            encrypted_column_metadata: None,
        }
    }
}

/// The entry for a row group whose chunks follow each other from `start`.
pub(crate) fn row_group(rows: usize, chunks: &[Chunk], start: u64) -> RowGroup {
    let mut end = start;
    let place = |chunk: &Chunk| {
        end += chunk.bytes.len() as u64;
        chunk.clone().placed_at(end - chunk.bytes.len() as u64)
    };
    RowGroup {
        columns: chunks.iter().map(place).collect(),
        total_byte_size: chunks.iter().map(|chunk| chunk.meta.total_uncompressed_size).sum(),
        num_rows: rows as i64,
        sorting_columns: None,
        file_offset: Some(start as i64),
        total_compressed_size: Some((end - start) as i64),
        ordinal: None,
    }
}

/// The footer of a new file.
pub(crate) fn new_footer<'a>(
    columns: impl Iterator<Item = &'a FileColumn> + Clone,
    row_groups: Vec<RowGroup>,
) -> FileMetaData {
    let stored = columns.clone().filter(|column| !column.elements.is_empty()).count();
    let root = SchemaElement {
        num_children: Some(stored as i32),
        repetition_type: None,
        ..schema::group("schema", FieldRepetitionType::REQUIRED)
    };
    let leaves =
        columns.clone().flat_map(|column| &column.elements).filter(|element| is_leaf(element));
    FileMetaData {
        version: 1,
        column_orders: Some(leaves.map(|_| ColumnOrder::TYPEORDER(TypeDefinedOrder {})).collect()),
        schema: [root]
            .into_iter()
            .chain(columns.flat_map(|column| column.elements.clone()))
            .collect(),
        num_rows: row_groups.iter().map(|group| group.num_rows).sum(),
        row_groups,
        key_value_metadata: Some(vec![KeyValue {
            key: calendar::VERSION_KEY.into(),
            value: Some(calendar::GREGORIAN_VERSION.into()),
        }]),
        created_by: Some(
            concat!("uc-polars version ", env!("CARGO_PKG_VERSION"), " (build release)").into(),
        ),
        encryption_algorithm: None,
        footer_signing_key_metadata: None,
    }
}

/// The bytes that end a file.
pub(crate) fn footer_bytes(meta: &FileMetaData) -> Result<Bytes> {
    let mut bytes = Vec::new();
    meta.write_to_out_protocol(&mut TCompactOutputProtocol::new(&mut bytes))?;
    bytes.extend((bytes.len() as u32).to_le_bytes());
    bytes.extend(MAGIC);
    Ok(bytes.into())
}
