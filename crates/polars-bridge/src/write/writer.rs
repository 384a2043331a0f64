//! The one writer of data files, for sinks, rewrites, change files and optimize. It blocks.
//!
//! Its memory is bounded whatever the input. The first few partitions are written as their rows
//! arrive; the rest are sorted into buckets, which are written one after another at the end.

use std::hash::{BuildHasher, RandomState};

use delta_ops::{
    DataFile, DataType as Delta, Definition, NewFiles, StructField, ensure_not_cancelled,
};
use itertools::Itertools;
use polars::prelude::*;
use polars_core::runtime::RAYON;
use rayon::prelude::*;

use super::FileOptions;
use super::file::{ClosedFiles, OpenFile, Partition};
use super::footprint::{compact, memory};
use super::layout::FileLayout;
use super::spill::Spill;
use crate::error::Result;
use crate::parquet::Chunk;
use crate::types::{ensure_storable, polars_type, value_of};

/// How many partitions are written at once.
const OPEN_PARTITIONS: usize = 16;
/// What a row group may take when it is decoded.
pub(super) const ROW_GROUP_BYTES: usize = 64 << 20;
/// A very wide table's may take this much for each column, up to four times that size. Shorter
/// chunks would be mostly headers and dictionaries.
const CHUNK_BYTES: usize = 80 << 10;
const BUCKETS: usize = 64;
/// What the rows of the other partitions may hold before they go to disk.
const SPILL_BYTES: usize = 96 << 20;

pub(crate) struct DataWriter {
    output: Output,
    router: Router,
    /// The partition that finished row groups are being appended to.
    appending: Option<Stream>,
}

/// Where row groups go.
struct Output {
    table: Arc<Definition>,
    files: NewFiles,
    is_change_file: bool,
    options: FileOptions,
    layout: Arc<FileLayout>,
    closed: ClosedFiles,
    /// Bytes on disk for each byte in memory, as last seen.
    density: f64,
}

/// The table and the place that a writer writes to.
#[derive(Clone)]
pub(crate) struct Destination {
    pub table: Arc<Definition>,
    pub clustering: Vec<Vec<String>>,
    pub files: NewFiles,
    pub options: FileOptions,
}

impl DataWriter {
    /// A writer of the table's columns and of `extra`.
    pub fn new(to: &Destination, extra: &[StructField], is_change_file: bool) -> Result<Self> {
        let layout = Arc::new(FileLayout::new(&to.table, &to.clustering, extra, &to.options)?);
        let Destination { table, files, options, .. } = to.clone();
        let output = Output {
            table,
            files,
            is_change_file,
            options,
            layout,
            closed: ClosedFiles::default(),
            density: 1.0,
        };
        Ok(Self { router: Router::new(options.keys_grouped), output, appending: None })
    }

    /// Takes rows whose columns have the table's names and types.
    pub fn write(&mut self, rows: DataFrame) -> Result<()> {
        self.router.write(&mut self.output, rows)
    }

    /// Adds a row group that is encoded already, in [`Self::layout`]. Each partition's must come
    /// together. They share a file with the rows that were written to it before.
    pub fn append(&mut self, partition: &Partition, rows: usize, chunks: Vec<Chunk>) -> Result<()> {
        if let Some(done) = self.appending.take_if(|stream| stream.partition != *partition) {
            done.close(&mut self.output)?;
        }
        let earlier = || {
            self.router
                .streams
                .shift_remove(partition)
                .unwrap_or_else(|| Stream::new(partition.clone()))
        };
        let stream = self.appending.get_or_insert_with(earlier);
        stream.drain(&mut self.output)?;
        stream.append(&mut self.output, rows, chunks)
    }

    pub fn layout(&self) -> &Arc<FileLayout> {
        &self.output.layout
    }

    pub fn options(&self) -> &FileOptions {
        &self.output.options
    }

    /// The files, once all are durable.
    pub fn finish(mut self) -> Result<Vec<DataFile>> {
        self.appending.map(|stream| stream.close(&mut self.output)).transpose()?;
        self.router.finish(&mut self.output)?;
        self.output.closed.finish()
    }
}

impl Output {
    /// What a row group may take when it is decoded. The open partitions' rows may hold as much
    /// together, before the largest is encoded as a short row group.
    fn group_bytes(&self) -> usize {
        (self.layout.columns.len() * CHUNK_BYTES).clamp(ROW_GROUP_BYTES, 4 * ROW_GROUP_BYTES)
    }

    /// The rows of each partition in `rows`, in order of first appearance. `None` means all.
    fn split(&self, rows: &DataFrame) -> Result<Vec<(Partition, Option<Vec<IdxSize>>)>> {
        let fields = self.table.partition_fields();
        let keys: Vec<_> = fields
            .iter()
            .map(|field| rows.column(&field.name).cloned())
            .collect::<PolarsResult<_>>()?;
        let partition = |row: usize| {
            let entry = |(field, values): (&&StructField, &Column)| {
                // A partition's value goes in the log, and perhaps in no file.
                let value = values.slice(row as i64, 1).take_materialized_series();
                ensure_storable(&field.name, &value, &polars_type(&field.data_type))?;
                let text = match (value_of(value.get(0)?), &field.data_type) {
                    (Some(value), Delta::Primitive(kind)) => value.partition_text(kind)?,
                    _ => None,
                };
                Ok((self.table.physical_name(field).to_owned(), text))
            };
            fields.iter().zip(&keys).map(entry).collect::<Result<Partition>>()
        };
        if keys.iter().all(|values| matches!(values, Column::Scalar(_))) {
            return Ok(vec![(partition(0)?, None)]);
        }
        let groups = rows.group_by_with_series(keys.iter().map(by_bits).collect(), false, true)?;
        let groups = groups.get_groups();
        let group = |group: GroupsIndicator| {
            let positions = (groups.len() > 1).then(|| match group {
                GroupsIndicator::Idx((_, positions)) => positions.to_vec(),
                GroupsIndicator::Slice([first, length]) => (first..first + length).collect(),
            });
            Ok((partition(group.first() as usize)?, positions))
        };
        groups.iter().map(group).collect()
    }
}

/// Floats as their bits, since Polars would group 0.0 with -0.0.
fn by_bits(values: &Column) -> Column {
    let bits = match (values.try_f32(), values.try_f64()) {
        (Some(floats), _) => floats.iter().map(|float| Some(float?.to_bits().into())).collect(),
        (_, Some(floats)) => floats.iter().map(|float| Some(float?.to_bits())).collect(),
        _ => return values.clone(),
    };
    UInt64Chunked::with_name(bits, values.name().clone()).into_column()
}

/// Sends rows to their partition's stream, or to a bucket if too many are open.
struct Router {
    streams: PlIndexMap<Partition, Stream>,
    /// Whether a partition is complete once another one starts.
    grouped: bool,
    spill: Spill,
    /// Differs for each router, so that a bucket that is routed again splits further.
    hasher: RandomState,
}

impl Router {
    fn new(grouped: bool) -> Self {
        Self {
            streams: PlIndexMap::default(),
            grouped,
            spill: Spill::new(BUCKETS, SPILL_BYTES),
            hasher: RandomState::new(),
        }
    }

    fn write(&mut self, output: &mut Output, mut rows: DataFrame) -> Result<()> {
        if rows.height() == 0 {
            return Ok(());
        }
        let groups = output.split(&rows)?;
        if groups.len() > 1 {
            rows.rechunk_mut_par();
        }
        let mut overflow = vec![Vec::new(); BUCKETS];
        // With grouped keys the partitions can be thousands, of which one is open at a time.
        for groups in &groups.into_iter().chunks(OPEN_PARTITIONS) {
            let mut streamed = Vec::new();
            let mut open = self.streams.len();
            for (partition, positions) in groups {
                let is_new = !self.streams.contains_key(&partition);
                if is_new && !self.grouped && open >= OPEN_PARTITIONS {
                    let bucket = &mut overflow[self.hasher.hash_one(&partition) as usize % BUCKETS];
                    bucket.extend(
                        positions.unwrap_or_else(|| (0..rows.height() as IdxSize).collect()),
                    );
                } else {
                    open += usize::from(is_new);
                    streamed.push((partition, positions));
                }
            }
            for (partition, own) in take_each(&rows, streamed)? {
                if self.grouped && !self.streams.contains_key(&partition) {
                    self.close_streams(output)?;
                }
                let stream = self
                    .streams
                    .entry(partition)
                    .or_insert_with_key(|partition| Stream::new(partition.clone()));
                stream.push(output, own)?;
            }
        }
        self.spill.scatter(&rows, overflow)?;
        while self.streams.values().map(|stream| stream.bytes).sum::<usize>() > output.group_bytes()
        {
            self.streams
                .values_mut()
                .max_by_key(|stream| stream.bytes)
                .map(|largest| largest.drain(output))
                .transpose()?;
        }
        Ok(())
    }

    fn close_streams(&mut self, output: &mut Output) -> Result<()> {
        self.streams.drain(..).try_for_each(|(_, stream)| stream.close(output))
    }

    fn finish(mut self, output: &mut Output) -> Result<()> {
        self.close_streams(output)?;
        for bucket in self.spill.into_buckets() {
            // A bucket that fits in memory comes as one frame, which has each partition whole.
            let fits = bucket.bytes <= ROW_GROUP_BYTES;
            let mut router = Self::new(fits);
            bucket.drain(if fits { usize::MAX } else { ROW_GROUP_BYTES / 4 }, |rows| {
                router.write(output, rows)
            })?;
            router.finish(output)?;
        }
        Ok(())
    }
}

/// The rows of each partition, in memory of their own. `None` means all.
fn take_each(
    rows: &DataFrame,
    groups: Vec<(Partition, Option<Vec<IdxSize>>)>,
) -> Result<Vec<(Partition, DataFrame)>> {
    let take = |(partition, positions): (_, Option<_>)| {
        let positions = positions.map(|positions| IdxCa::from_vec(PlSmallStr::EMPTY, positions));
        let own = positions.map_or_else(|| Ok(rows.clone()), |positions| rows.take(&positions))?;
        Ok((partition, compact(own)?))
    };
    if groups.len() < 2 {
        return groups.into_iter().map(take).collect();
    }
    RAYON.install(|| groups.into_par_iter().map(take).collect())
}

/// The rows of one partition, cut into row groups and files.
struct Stream {
    partition: Partition,
    buffer: DataFrame,
    bytes: usize,
    file: Option<OpenFile>,
}

impl Stream {
    fn new(partition: Partition) -> Self {
        Self { partition, buffer: DataFrame::empty(), bytes: 0, file: None }
    }

    fn push(&mut self, output: &mut Output, rows: DataFrame) -> Result<()> {
        self.bytes += memory(&rows);
        match self.buffer.height() {
            0 => self.buffer = rows,
            _ => drop(self.buffer.vstack_mut_owned(rows)?),
        }
        // A row group that is nearly full ends with its batch, which spares copying both together.
        while self.buffer.height() > 0
            && 4 * self.buffer.height() >= self.next_group_rows(output).saturating_mul(3)
        {
            self.encode_group(output)?;
        }
        Ok(())
    }

    /// As many rows as the limits on a row group allow, and the file still has room for.
    fn next_group_rows(&self, output: &Output) -> usize {
        let options = &output.options;
        let (rows, size) = self.file.as_ref().map_or((0, 0), |file| (file.rows, file.size()));
        let room = options.bytes_per_file.saturating_sub(size) as f64 / output.density;
        let fitting = room.min(output.group_bytes() as f64) * self.buffer.height() as f64
            / self.bytes.max(1) as f64;
        options
            .row_group_rows
            .min(options.rows_per_file.map_or(usize::MAX, |most| most - rows))
            .min(fitting as usize)
            .max(1)
    }

    fn encode_group(&mut self, output: &mut Output) -> Result<()> {
        let held = self.buffer.height();
        let rows = self.next_group_rows(output).min(held);
        let bytes = (self.bytes as u128 * rows as u128 / held as u128) as usize;
        let group;
        (group, self.buffer) = self.buffer.split_at(rows as i64);
        self.bytes -= bytes;

        let chunks = output.layout.encode(&group)?;
        let encoded: usize = chunks.iter().map(|chunk| chunk.bytes.len()).sum();
        output.density = (encoded as f64 / bytes.max(1) as f64).max(1e-6);
        self.append(output, rows, chunks)
    }

    fn append(&mut self, output: &mut Output, rows: usize, chunks: Vec<Chunk>) -> Result<()> {
        ensure_not_cancelled()?;
        // The commit would refuse too, but only after all the work.
        output.table.ensure_files_may_change()?;
        let Output { files, is_change_file, layout, options, closed, .. } = output;
        let create = || OpenFile::create(files, &self.partition, *is_change_file, layout, options);
        let mut file = self.file.take().map_or_else(create, Ok)?;
        file.append(rows, chunks)?;
        if file.size() >= options.bytes_per_file / 10 * 9
            || Some(file.rows) == options.rows_per_file
        {
            return closed.close(file, layout).map(drop);
        }
        self.file = Some(file);
        Ok(())
    }

    fn drain(&mut self, output: &mut Output) -> Result<()> {
        while self.buffer.height() > 0 {
            self.encode_group(output)?;
        }
        // An empty slice would still hold the memory of the rows that it was cut from.
        self.buffer = DataFrame::empty();
        Ok(())
    }

    fn close(mut self, output: &mut Output) -> Result<()> {
        self.drain(output)?;
        self.file.map_or(Ok(()), |file| output.closed.close(file, &output.layout).map(drop))
    }
}
