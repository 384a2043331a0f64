//! The columns of a table's data files, and encoding a row group of them.

use std::collections::HashSet;

use delta_ops::{ColumnStats, DataType as Delta, Definition, Feature, StructField, bail};
use polars::prelude::*;
use polars_core::runtime::RAYON;
use rayon::prelude::*;

use super::FileOptions;
use crate::error::Result;
use crate::parquet::{Chunk, Codec, Encoder, FileColumn};
use crate::types::{ensure_storable, polars_type};

/// Below this many values, handing the columns to other threads costs more than it saves.
const FEWEST_PARALLEL_VALUES: usize = 20_000;

#[derive(Clone)]
pub(crate) struct FileLayout {
    pub columns: Vec<LayoutColumn>,
    pub codec: Codec,
    encoder: Encoder,
}

#[derive(Clone)]
pub(crate) struct LayoutColumn {
    pub field: StructField,
    pub stored: FileColumn,
    /// For each of its chunks, the empty statistics of the leaf if they go in the log.
    pub stats: Vec<Option<ColumnStats>>,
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
        let indexed = table.stats_columns(clustering);
        let mut indexed: HashSet<_> = indexed
            .iter()
            .filter(|_| options.statistics)
            .map(|path| table.physical_path(path))
            .collect();
        let column = |field: &StructField| {
            let stored = FileColumn::new(table, field);
            let stats = stored.stored_leaves().map(|leaf| {
                let path =
                    leaf.path[..leaf.opaque_at.map_or(leaf.path.len(), |level| level + 1)].to_vec();
                let kind = leaf.opaque_at.is_none().then(|| leaf.kind.clone());
                indexed.remove(&path).then_some(ColumnStats { path, kind, nulls: 0, bounds: None })
            });
            LayoutColumn { stats: stats.collect(), field: field.clone(), stored }
        };
        let columns = fields.filter(|field| field.data_type != Delta::VOID).map(column).collect();
        let codec = options.codec_for(table);
        Ok(Self {
            columns,
            codec,
            encoder: Encoder::new(codec, options.page_bytes, options.statistics)?,
        })
    }

    pub fn fields(&self) -> Arc<[StructField]> {
        self.columns.iter().map(|column| column.field.clone()).collect()
    }

    /// The chunks of one row group. A column that `rows` lacks is null.
    pub fn encode(&self, rows: &DataFrame) -> Result<Vec<Chunk>> {
        let chunks =
            self.map_columns(rows.height(), |_, column| match rows.column(&column.field.name) {
                Ok(values) => self.encode_column(column, values.as_materialized_series()),
                Err(_) => self.encode_column(column, &column.nulls(rows.height())),
            });
        Ok(chunks?.into_iter().flatten().collect())
    }

    /// Runs `work` on each column and its index, in parallel unless there are few `rows`.
    pub fn map_columns<T: Send>(
        &self,
        rows: usize,
        work: impl Fn(usize, &LayoutColumn) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let work = |(index, column)| work(index, column);
        if rows * self.columns.len() < FEWEST_PARALLEL_VALUES {
            return self.columns.iter().enumerate().map(work).collect();
        }
        RAYON.install(|| self.columns.par_iter().enumerate().with_max_len(1).map(work).collect())
    }

    /// Every value that any operation puts in a file goes through here.
    pub fn encode_column(&self, column: &LayoutColumn, values: &Series) -> Result<Vec<Chunk>> {
        ensure_storable(&column.field.name, values, &polars_type(&column.field.data_type))?;
        self.encoder.encode(&column.stored, values)
    }
}

impl LayoutColumn {
    pub fn nulls(&self, rows: usize) -> Series {
        Series::full_null(
            self.field.name.as_str().into(),
            rows,
            &polars_type(&self.field.data_type),
        )
    }
}
