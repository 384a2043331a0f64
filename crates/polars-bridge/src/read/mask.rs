//! Which rows of a file are wanted, from its deletion vector and the positions that were found.

use std::sync::Arc;

use delta_ops::{FileRows, Storage};
use futures::future::try_join_all;
use polars_arrow::bitmap::{Bitmap, MutableBitmap};
use roaring::RoaringTreemap;

use super::StoredFile;
use crate::error::Result;

/// The rows of a file that are wanted, once their positions have been fetched.
pub(crate) struct Mask {
    only: Option<Arc<RoaringTreemap>>,
    except: Vec<Arc<RoaringTreemap>>,
}

impl Mask {
    pub async fn read(storage: &Storage, rows: &FileRows) -> Result<Self> {
        let mut except =
            try_join_all(rows.except.iter().chain(&rows.only).map(|set| set.read(storage))).await?;
        Ok(Self { only: rows.only.as_ref().and_then(|_| except.pop()), except })
    }

    /// One bitmap for each row group of `file`.
    pub fn by_group(&self, file: &StoredFile) -> Result<Vec<Bitmap>> {
        let rows = file.footer.rows();
        let mut bits = MutableBitmap::with_capacity(rows as usize);
        bits.extend_constant(rows as usize, self.only.is_none());
        let sets = self
            .only
            .iter()
            .map(|set| (set, true))
            .chain(self.except.iter().map(|set| (set, false)));
        for (set, wanted) in sets {
            ensure_within(set, rows)?;
            set.iter().for_each(|row| bits.set(row as usize, wanted));
        }
        let (bits, mut start) = (bits.freeze(), 0);
        let slice = |rows: usize| {
            start += rows;
            bits.clone().sliced(start - rows, rows)
        };
        Ok(file.group_rows().map(slice).collect())
    }
}

pub(crate) fn ensure_within(positions: &RoaringTreemap, rows: u64) -> Result<()> {
    match positions.max().filter(|last| *last >= rows) {
        Some(last) => Err(delta_ops::Error::damaged(
            "a deletion vector",
            format!("it hides row {last} of a file with {rows}"),
        )
        .into()),
        None => Ok(()),
    }
}
