//! The limits on how many columns an input may add.
//!
//! Every row has a slot for every column. If each row brings a new key, as in
//! `{"clicks":{"item7":1}}`, the slots grow with the square of the rows. Such keys belong in a map.

use anyhow::{Error, Result, anyhow, bail};
use indicatif::HumanCount;

use super::Place;

/// The most columns, with their nested fields, that an input may have beyond its table's.
pub const MOST_NEW_COLUMNS: usize = 10_000;
/// The most distinct keys of objects that are sparse.
const MOST_SPARSE_KEYS: usize = 1_000;
/// Objects are sparse if on average they have fewer than one in this many of their distinct keys.
const SPARSE_RATIO: u64 = 100;

/// How many objects were seen in one column or field, and how many keys they had in all.
#[derive(Default, Clone, Copy)]
pub struct Occupancy {
    pub objects: u64,
    pub members: u64,
}

/// The objects of a new column or field, or the rows themselves.
pub struct Shape {
    /// Such as `event.clicks`, or `None` for the rows.
    pub path: Option<String>,
    pub distinct_keys: usize,
    pub occupancy: Occupancy,
}

impl Shape {
    pub fn refuse_if_sparse(&self) -> Result<()> {
        let Occupancy { objects, members } = self.occupancy;
        let slots = objects.saturating_mul(self.distinct_keys as u64);
        if self.distinct_keys > MOST_SPARSE_KEYS && members < slots / SPARSE_RATIO {
            bail!(
                "{}, which is over the limit of {} for keys that are nearly always missing; {}",
                self.summary(),
                HumanCount(MOST_SPARSE_KEYS as u64),
                self.remedy()
            );
        }
        Ok(())
    }

    /// The refusal of an input with too many columns, of which this shape has the most.
    pub fn too_many_columns(&self, place: Place) -> Error {
        anyhow!(
            "{place}: the input has over {} new columns and nested fields, and {} so far; {}",
            HumanCount(MOST_NEW_COLUMNS as u64),
            self.summary(),
            self.remedy()
        )
    }

    fn summary(&self) -> String {
        let keys = HumanCount(self.distinct_keys as u64);
        match &self.path {
            Some(path) => format!("{path:?} has {keys} different keys"),
            None => format!("the rows have {keys} new column names"),
        }
    }

    fn remedy(&self) -> String {
        const DECLARE: &str = "with `ucp create TABLE --schema` or `ucp alter TABLE --add-column`";
        match &self.path {
            Some(path) => format!(
                "store it as a map: first give {path:?} a type such as map<string, string>, {DECLARE}"
            ),
            None => format!(
                "first declare the columns {DECLARE}, or move them into one JSON object and declare that as a map<string, string>"
            ),
        }
    }
}
