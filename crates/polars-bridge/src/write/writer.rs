//! The one writer of data files, for sinks, rewrites, change files and optimize. It blocks.
//!
//! Its memory is bounded whatever the input. The first few partitions are written as their rows
//! arrive; the rest are sorted into buckets, which are written one after another at the end.

use std::hash::{BuildHasher, RandomState};

use delta_ops::{DataFile, DataType as Delta, Definition, NewFiles, StructField};
use polars::prelude::*;

use super::FileOptions;
use super::file::{ClosedFiles, OpenFile, Partition};
use super::layout::FileLayout;
use super::spill::{Spill, compact, memory};
use crate::error::Result;
use crate::types::value_of;

/// How many partitions are written at once.
const OPEN_PARTITIONS: usize = 16;
/// What their rows may hold before the largest is encoded as a short row group.
const BUFFER_BYTES: usize = 96 << 20;
const ROW_GROUP_BYTES: usize = 64 << 20;
const BUCKETS: usize = 64;
/// What the rows of the other partitions may hold before they go to disk.
const SPILL_BYTES: usize = 96 << 20;

pub(crate) struct DataWriter {
    output: Output,
    router: Router,
}

/// Where row groups go.
pub(crate) struct Output {
    table: Arc<Definition>,
    files: NewFiles,
    is_change_file: bool,
    options: FileOptions,
    pub layout: Arc<FileLayout>,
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
        Ok(Self { router: Router::new(options.keys_grouped), output })
    }

    /// Takes rows whose columns have the table's names and types.
    pub fn write(&mut self, rows: DataFrame) -> Result<()> {
        self.router.write(&mut self.output, rows)
    }

    /// Writes what is buffered and closes the open files, so that later rows start new ones.
    pub fn flush(&mut self) -> Result<()> {
        std::mem::replace(&mut self.router, Router::new(self.output.options.keys_grouped))
            .finish(&mut self.output)
    }

    /// Promises that the rows to come have each partition together.
    pub fn group_from_here(&mut self) -> Result<()> {
        // Without partitions, what is buffered can share a file with what follows.
        if !self.output.table.partition_fields().is_empty() {
            self.flush()?;
        }
        self.router.grouped = true;
        Ok(())
    }

    /// The files, once all are durable.
    pub fn finish(mut self) -> Result<Vec<DataFile>> {
        self.flush()?;
        self.output.closed.finish()
    }
}

impl Output {
    pub fn create(&self, partition: &Partition) -> Result<OpenFile> {
        OpenFile::create(&self.files, partition, self.is_change_file, &self.layout, &self.options)
    }

    pub fn close(&mut self, file: OpenFile) -> Result<&mut DataFile> {
        self.closed.close(file, &self.layout)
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
                let text = match (value_of(values.get(row)?), &field.data_type) {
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
        let groups = rows.group_by_with_series(keys.clone(), false, true)?;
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
        for (partition, positions) in groups {
            if self.grouped && !self.streams.contains_key(&partition) {
                self.close_streams(output)?;
            }
            if self.streams.len() >= OPEN_PARTITIONS && !self.streams.contains_key(&partition) {
                let bucket = &mut overflow[self.hasher.hash_one(&partition) as usize % BUCKETS];
                bucket.extend(positions.unwrap_or_else(|| (0..rows.height() as IdxSize).collect()));
                continue;
            }
            let own = match positions {
                Some(positions) => rows.take(&IdxCa::from_vec(PlSmallStr::EMPTY, positions))?,
                None => rows.clone(),
            };
            let stream = self
                .streams
                .entry(partition)
                .or_insert_with_key(|partition| Stream::new(partition.clone()));
            stream.push(output, compact(own))?;
        }
        self.spill.scatter(&rows, overflow)?;
        while self.streams.values().map(|stream| stream.bytes).sum::<usize>() > BUFFER_BYTES {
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
        while self.buffer.height() > 0 && self.buffer.height() >= self.next_group_rows(output) {
            self.encode_group(output)?;
        }
        Ok(())
    }

    /// As many rows as the limits on a row group allow, and the file still has room for.
    fn next_group_rows(&self, output: &Output) -> usize {
        let options = &output.options;
        let (rows, size) = self.file.as_ref().map_or((0, 0), |file| (file.rows, file.size()));
        let room = options.bytes_per_file.saturating_sub(size) as f64 / output.density;
        let fitting = room.min(ROW_GROUP_BYTES as f64) * self.buffer.height() as f64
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

        let mut file = self.file.take().map_or_else(|| output.create(&self.partition), Ok)?;
        let before = file.size();
        file.append(rows, output.layout.encode(&group)?)?;
        output.density = ((file.size() - before) as f64 / bytes.max(1) as f64).max(1e-6);
        if file.size() >= output.options.bytes_per_file / 10 * 9
            || Some(file.rows) == output.options.rows_per_file
        {
            output.close(file)?;
        } else {
            self.file = Some(file);
        }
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
        self.file.map_or(Ok(()), |file| output.close(file).map(drop))
    }
}
