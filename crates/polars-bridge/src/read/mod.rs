//! The one reader of Parquet files, for scans, rewrites and input files.
//!
//! A column of the table is found in a file by Delta's rules (`wanted`), and is presented to
//! Polars' decoder in one standard layout (`present`). Leaves that are on the allow-list go to it
//! as they are stored. arrow-rs reads the others, when and if a query asks for them.

mod allow_list;
mod calendar;
mod mask;
mod present;
mod stored_file;
mod wanted;

pub(crate) use mask::{Mask, ensure_within};
pub(crate) use present::{Presented, PresentedLeaf};
pub(crate) use stored_file::{Fetched, FileKind, StoredColumn, StoredFile};
pub(crate) use wanted::{Wanted, describe_all};
