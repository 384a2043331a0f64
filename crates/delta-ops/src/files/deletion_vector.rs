//! Deletion vectors: <https://github.com/delta-io/delta/blob/master/PROTOCOL.md#deletion-vectors>

use std::sync::Arc;

use crc::{CRC_32_ISO_HDLC, Crc, Table};
use object_store::ObjectStoreExt;
use object_store::path::Path;
use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{DataFile, NewFiles};
use crate::{Error, Result, Storage, bail};

const FORMAT_VERSION: u8 = 1;
const MAGIC: [u8; 4] = 1_681_511_377_u32.to_le_bytes();
const ENCODED_UUID_LENGTH: usize = 20;
static CHECKSUM: Crc<u32, Table<16>> = Crc::<u32, Table<16>>::new(&CRC_32_ISO_HDLC);

/// Enough for any set of rows in a file of two billion.
const LARGEST_VECTOR: u64 = 256 << 20;
/// Offsets are 32 bits, so a file of vectors is closed well before that.
const LARGEST_FILE: usize = 64 << 20;

/// Where to find the positions of a file's hidden rows.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DeletionVector {
    pub(crate) storage_type: String,
    pub(crate) path_or_inline_dv: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) offset: Option<u64>,
    pub(crate) size_in_bytes: u64,
    pub(crate) cardinality: u64,
}

impl DeletionVector {
    /// Fetches and verifies the positions.
    pub async fn read(&self, storage: &Storage) -> Result<RoaringTreemap> {
        if self.size_in_bytes > LARGEST_VECTOR {
            return Err(self.damaged("it claims more than the limit of 256 MiB"));
        }
        let Some(path) = self.file(storage)? else {
            return self
                .decode(&z85::decode(&self.path_or_inline_dv).map_err(|e| self.damaged(e))?);
        };
        let (start, size) = (self.offset.unwrap_or(1), self.size_in_bytes as usize);
        let end = start.saturating_add(self.size_in_bytes + 8);
        let framed = storage.reader().get_range(&path, start..end).await?;
        if framed.len() != size + 8 || framed[..4] != (size as u32).to_be_bytes() {
            return Err(self.damaged("its size is not the one in the log"));
        }
        let (body, checksum) = framed[4..].split_at(size);
        if checksum != CHECKSUM.checksum(body).to_be_bytes() {
            return Err(self.damaged("its checksum is wrong"));
        }
        self.decode(body)
    }

    fn decode(&self, body: &[u8]) -> Result<RoaringTreemap> {
        let bitmap = body.strip_prefix(&MAGIC).ok_or_else(|| self.damaged("unknown format"))?;
        let rows = RoaringTreemap::deserialize_from(bitmap).map_err(|error| self.damaged(error))?;
        if rows.len() != self.cardinality {
            return Err(self.damaged("its row count is not the one in the log"));
        }
        Ok(rows)
    }

    /// The file that holds the vector, unless it is inline.
    pub(crate) fn file(&self, storage: &Storage) -> Result<Option<Path>> {
        let text = &self.path_or_inline_dv;
        match self.storage_type.as_str() {
            "i" => Ok(None),
            "p" => storage.resolve(text).map(Some),
            "u" => {
                let parts = text.split_at_checked(text.len().saturating_sub(ENCODED_UUID_LENGTH));
                let (folder, id) = parts.ok_or_else(|| self.damaged("its name is not valid"))?;
                let id = z85::decode(id).map_err(|error| self.damaged(error))?;
                let id = Uuid::from_slice(&id).map_err(|error| self.damaged(error))?;
                let name = format!("{folder}/deletion_vector_{id}.bin");
                storage.path(name.trim_start_matches('/')).map(Some)
            }
            other => bail!(Unsupported, "deletion vectors stored as {other:?} are not supported"),
        }
    }

    fn damaged(&self, cause: impl std::fmt::Display) -> Error {
        Error::damaged(format!("the deletion vector {:.40}", self.path_or_inline_dv), cause)
    }

    /// Stores one vector for each set of positions, many to a file.
    pub async fn write_all(
        files: &NewFiles,
        sets: impl IntoIterator<Item = RoaringTreemap>,
    ) -> Result<Vec<Self>> {
        let mut sets = sets.into_iter().peekable();
        let mut vectors = Vec::new();
        while sets.peek().is_some() {
            let id = Uuid::new_v4();
            let mut bytes = vec![FORMAT_VERSION];
            while let Some(rows) = sets.next_if(|_| bytes.len() < LARGEST_FILE) {
                vectors.push(append(&mut bytes, id, rows)?);
            }
            let path = files.register(&format!("deletion_vector_{id}.bin"))?;
            files.storage().writer().put(&path, bytes.into()).await?;
        }
        Ok(vectors)
    }
}

fn append(file: &mut Vec<u8>, id: Uuid, mut rows: RoaringTreemap) -> Result<DeletionVector> {
    rows.optimize();
    let mut body = MAGIC.to_vec();
    rows.serialize_into(&mut body).map_err(|error| Error::damaged("a deletion vector", error))?;
    let offset = file.len() as u64;
    file.extend((body.len() as u32).to_be_bytes());
    file.extend(&body);
    file.extend(CHECKSUM.checksum(&body).to_be_bytes());
    Ok(DeletionVector {
        storage_type: "u".into(),
        path_or_inline_dv: z85::encode(id.as_bytes()),
        offset: Some(offset),
        size_in_bytes: body.len() as u64,
        cardinality: rows.len(),
    })
}

/// Row positions within one file.
#[derive(Debug, Clone)]
pub enum RowSet {
    /// Positions that are fetched when they are needed.
    Stored(Arc<DeletionVector>),
    /// Positions in memory.
    Known(Arc<RoaringTreemap>),
}

impl RowSet {
    /// The positions.
    pub async fn read(&self, storage: &Storage) -> Result<Arc<RoaringTreemap>> {
        match self {
            Self::Stored(vector) => Ok(Arc::new(vector.read(storage).await?)),
            Self::Known(rows) => Ok(rows.clone()),
        }
    }
}

/// Some rows of one file: those in `only`, less those in `except`.
#[derive(Debug, Clone)]
pub struct FileRows {
    /// The file.
    pub file: Arc<DataFile>,
    /// The rows to start from; all of them if `None`.
    pub only: Option<RowSet>,
    /// The rows to leave out.
    pub except: Vec<RowSet>,
}

impl FileRows {
    /// The rows that the file's deletion vector does not hide.
    pub fn live(file: &Arc<DataFile>) -> Self {
        // A count of zero is not taken on trust, since a wrong one would bring deleted rows back.
        let is_empty =
            |vector: &DeletionVector| vector.cardinality == 0 && vector.size_in_bytes == 0;
        let hidden = file.deletion_vector.clone().filter(|vector| !is_empty(vector));
        Self { file: file.clone(), only: None, except: Vec::from_iter(hidden.map(RowSet::Stored)) }
    }

    /// Whether these are all the rows that the file physically holds.
    pub fn is_whole(&self) -> bool {
        self.only.is_none() && self.except.is_empty()
    }
}
