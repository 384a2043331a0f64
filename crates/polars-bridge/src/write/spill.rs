//! Rows sorted into buckets, which go to unnamed temporary files once they outgrow a budget.

use std::fs::File;
use std::io::{BufWriter, Read, Seek, Write};

use polars::prelude::*;
use polars_core::runtime::RAYON;
use polars_core::utils::accumulate_dataframes_vertical;
use rayon::prelude::*;

use super::footprint::{compact, memory};
use crate::error::Result;

pub(super) struct Spill {
    buckets: Vec<Bucket>,
    budget: usize,
    held: usize,
}

#[derive(Default)]
pub(super) struct Bucket {
    file: Option<File>,
    /// The length of each frame in the file.
    stored: Vec<usize>,
    held: Vec<DataFrame>,
    /// The size of all its rows in memory.
    pub bytes: usize,
}

impl Spill {
    pub fn new(buckets: usize, budget: usize) -> Self {
        Self {
            buckets: std::iter::repeat_with(Bucket::default).take(buckets).collect(),
            budget,
            held: 0,
        }
    }

    /// Adds the rows of `batch` at each list of positions to the bucket of the same index.
    pub fn scatter(&mut self, batch: &DataFrame, positions: Vec<Vec<IdxSize>>) -> Result<()> {
        if positions.iter().all(Vec::is_empty) {
            return Ok(());
        }
        let add = |(bucket, positions): (&mut Bucket, Vec<IdxSize>)| {
            let rows = compact(batch.take(&IdxCa::from_vec(PlSmallStr::EMPTY, positions))?)?;
            let bytes = memory(&rows);
            bucket.held.push(rows);
            bucket.bytes += bytes;
            Result::<_>::Ok(bytes)
        };
        let shares = self.buckets.par_iter_mut().zip(positions).filter(|(_, own)| !own.is_empty());
        self.held += RAYON.install(|| shares.map(add).sum::<Result<usize>>())?;
        if self.held > self.budget {
            RAYON.install(|| self.buckets.par_iter_mut().try_for_each(Bucket::store))?;
            self.held = 0;
        }
        Ok(())
    }

    /// The buckets that have rows, in order.
    pub fn into_buckets(self) -> impl Iterator<Item = Bucket> {
        self.buckets.into_iter().filter(|bucket| bucket.bytes > 0)
    }
}

impl Bucket {
    fn store(&mut self) -> Result<()> {
        if self.held.is_empty() {
            return Ok(());
        }
        let mut rows = accumulate_dataframes_vertical(std::mem::take(&mut self.held))?;
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        let start = file.stream_position()?;
        let mut buffered = BufWriter::with_capacity(256 << 10, &mut *file);
        IpcWriter::new(&mut buffered)
            .with_compat_level(CompatLevel::newest())
            .finish(rows.rechunk_mut())?;
        buffered.flush()?;
        drop(buffered);
        self.stored.push((file.stream_position()? - start) as usize);
        Ok(())
    }

    /// Hands over the rows in order, in frames of about `bytes` each.
    pub fn drain(
        mut self,
        bytes: usize,
        mut consume: impl FnMut(DataFrame) -> Result<()>,
    ) -> Result<()> {
        self.file.as_mut().map(Seek::rewind).transpose()?;
        let stored = self.stored.into_iter().map(|length| {
            let mut encoded = vec![0; length];
            self.file.as_mut().map(|file| file.read_exact(&mut encoded)).transpose()?;
            Result::<_>::Ok(IpcReader::new(std::io::Cursor::new(encoded)).finish()?)
        });
        let mut frames = stored.chain(self.held.into_iter().map(Ok)).peekable();
        let (mut gathered, mut size) = (Vec::new(), 0);
        while let Some(frame) = frames.next() {
            let frame = frame?;
            size += memory(&frame);
            gathered.push(frame);
            if size > bytes || frames.peek().is_none() {
                let mut rows = accumulate_dataframes_vertical(std::mem::take(&mut gathered))?;
                rows.rechunk_mut_par();
                consume(rows)?;
                size = 0;
            }
        }
        Ok(())
    }
}
