//! The columns of a table's data files, and encoding a row group of them.

use std::collections::HashSet;

use delta_ops::{ColumnStats, DataType as Delta, Definition, Feature, StructField, bail};
use polars::prelude::*;
use polars_core::runtime::RAYON;
use rayon::prelude::*;

use super::FileOptions;
use crate::error::Result;
use crate::parquet::{Chunk, Encoder, FileColumn};
use crate::types::polars_type;

/// Below this many values, handing the columns to other threads costs more than it saves.
const FEWEST_PARALLEL_VALUES: usize = 20_000;

pub(crate) struct FileLayout {
    /// Each column with its name and type in a frame.
    pub columns: Vec<(Field, FileColumn)>,
    /// For each chunk of a row group, the empty statistics of its column if they go in the log.
    pub stats: Vec<Option<ColumnStats>>,
    encoder: Encoder,
}

impl FileLayout {
    /// The table's columns, then `extra`.
    pub fn new(
        table: &Definition,
        clustering: &[Vec<String>],
        extra: &[StructField],
        options: &FileOptions,
    ) -> Result<Self> {
        if options.rows_per_file == Some(0)
            || options.bytes_per_file == 0
            || options.row_group_rows == 0
            || options.page_bytes == 0
        {
            bail!(
                InvalidInput,
                "the size of a file, a row group or a page is 0; give one above that"
            );
        }
        let keep_keys = options.keep_keys || table.supports(Feature::MATERIALIZE_PARTITION_COLUMNS);
        let fields = table
            .schema()
            .fields()
            .filter(|field| keep_keys || !table.is_partition(&field.name))
            .chain(extra);
        let column = |field: &StructField| {
            (
                Field::new(field.name.as_str().into(), polars_type(&field.data_type)),
                FileColumn::new(table, field),
            )
        };
        let columns: Vec<_> =
            fields.filter(|field| field.data_type != Delta::VOID).map(column).collect();

        let indexed = table.stats_columns(clustering);
        let indexed: HashSet<_> = indexed
            .iter()
            .filter(|_| options.statistics)
            .map(|path| table.physical_path(path))
            .collect();
        let mut taken = HashSet::new();
        let stats = columns.iter().flat_map(|(_, column)| column.stored_leaves()).map(|leaf| {
            let path =
                leaf.path[..leaf.opaque_at.map_or(leaf.path.len(), |level| level + 1)].to_vec();
            let kind = leaf.opaque_at.is_none().then(|| leaf.kind.clone());
            (indexed.contains(&path) && taken.insert(path.clone())).then_some(ColumnStats {
                path,
                kind,
                nulls: 0,
                bounds: None,
            })
        });
        Ok(Self {
            stats: stats.collect(),
            columns,
            encoder: Encoder::new(options.codec, options.page_bytes, options.statistics)?,
        })
    }

    /// The chunks of one row group. A column that `rows` lacks is null.
    pub fn encode(&self, rows: &DataFrame) -> Result<Vec<Chunk>> {
        let encode = |(field, column): &(Field, FileColumn)| match rows.column(&field.name) {
            Ok(values) => self.encode_column(column, values),
            Err(_) => self.encode_column(
                column,
                &Column::full_null(field.name.clone(), rows.height(), &field.dtype),
            ),
        };
        let chunks: Vec<_> = if rows.height() * self.columns.len() < FEWEST_PARALLEL_VALUES {
            self.columns.iter().map(encode).collect::<Result<_>>()?
        } else {
            RAYON.install(|| {
                self.columns.par_iter().with_max_len(1).map(encode).collect::<Result<_>>()
            })?
        };
        Ok(chunks.into_iter().flatten().collect())
    }

    pub fn encode_column(&self, column: &FileColumn, values: &Column) -> Result<Vec<Chunk>> {
        self.encoder.encode(column, values.as_materialized_series())
    }
}
