//! The Parquet format: footers, schemas and pages.
//!
//! We write files with Polars' page encoder under a footer of our own.
//! Polars' file writer cannot write maps or field ids from a Delta schema, and builds no
//! dictionary for decimals. Owning the footer also lets a scan add columns to a file that it reads.

mod annotations;
mod bounds;
mod chunk;
mod conversion;
pub(crate) mod dictionary;
mod footer;
mod headers;
mod levels;
mod pages;
mod schema;
mod stored_type;
mod transcode;
mod tree;

pub use chunk::Codec;
pub(crate) use chunk::{Chunk, Encoder};
pub(crate) use conversion::{Calendar, Conversion};
pub(crate) use dictionary::append_varint;
pub(crate) use footer::{Footer, MAGIC, chunk_range, footer_bytes, is_leaf, new_footer, row_group};
pub(crate) use headers::ensure_sound_pages;
pub(crate) use pages::Pages;
pub(crate) use schema::{FileColumn, annotate, group, parent};
pub(crate) use stored_type::StoredType;
pub(crate) use transcode::{StoredChunk, Transcoder, Values};
pub(crate) use tree::{Depth, Node, PlacedLeaf, Shape};
