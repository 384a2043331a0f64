//! Blocks of packed rows, kept by their range of a sort key until each range is wanted.

use std::io::{self, BufWriter, IntoInnerError, Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex, PoisonError};

use polars_parquet::parquet::compression::{
    Compression, CompressionOptions, DecompressionContext, compress, decompress,
};
use tempfile::SpooledTempFile;

use super::packed::{Block, Unpacker};
use crate::error::Result;

/// Neighbouring ranges share a file, which is given up as soon as they have been read.
const MOST_FILES: usize = 16;
/// What each of those holds in memory before it becomes an unnamed file in `TMPDIR`.
const UNSPILLED_BYTES: usize = 4 << 20;
/// The most that is sorted at once, packed and in rows. A larger range is sorted in pieces, which
/// costs little: its keys are nearly equal, or it is one of very many.
const PIECE_BYTES: usize = 256 << 20;
const PIECE_ROWS: usize = 4 << 20;

/// A block as it is stored.
pub(super) struct SealedBlock {
    bytes: Vec<u8>,
    size: BlockSize,
}

#[derive(Clone, Copy)]
struct BlockSize {
    rows: usize,
    packed: usize,
    /// Its length in the file, if it is compressed.
    compressed: Option<usize>,
}

impl SealedBlock {
    pub fn new(Block { rows, bytes }: Block, is_compressed: bool) -> Result<Self> {
        let size = BlockSize { rows: rows.len(), packed: bytes.len(), compressed: None };
        if !is_compressed {
            return Ok(Self { bytes, size });
        }
        let mut compressed = Vec::new();
        compress(CompressionOptions::Lz4Raw, &bytes, &mut compressed)?;
        compressed.shrink_to_fit();
        Ok(Self {
            size: BlockSize { compressed: Some(compressed.len()), ..size },
            bytes: compressed,
        })
    }
}

pub(super) struct BlockWriter {
    /// Each with its length so far.
    files: Vec<(BufWriter<SpooledTempFile>, u64)>,
    /// For each range, where its blocks start in its file.
    ranges: Vec<Vec<(u64, BlockSize)>>,
}

impl BlockWriter {
    pub fn new(ranges: usize) -> Self {
        let file =
            |_| (BufWriter::with_capacity(256 << 10, SpooledTempFile::new(UNSPILLED_BYTES)), 0);
        Self {
            files: (0..ranges.min(MOST_FILES)).map(file).collect(),
            ranges: vec![Vec::new(); ranges],
        }
    }

    fn ranges_per_file(&self) -> usize {
        self.ranges.len().div_ceil(self.files.len())
    }

    pub fn add(&mut self, range: usize, block: &SealedBlock) -> Result<()> {
        let index = range / self.ranges_per_file();
        let (file, length) = &mut self.files[index];
        file.write_all(&block.bytes)?;
        self.ranges[range].push((*length, block.size));
        *length += block.bytes.len() as u64;
        Ok(())
    }

    /// The ranges in order, a large one in several pieces.
    pub fn into_pieces(self) -> Result<impl Iterator<Item = Piece>> {
        let mut pieces: Vec<Piece> = Vec::new();
        let shares = self.ranges.chunks(self.ranges_per_file());
        for (ranges, (file, _)) in shares.zip(self.files) {
            let file = Arc::new(Mutex::new(file.into_inner().map_err(IntoInnerError::into_error)?));
            for range in ranges {
                // The first block of a range starts a piece.
                let (mut bytes, mut rows) = (PIECE_BYTES, 0);
                for (offset, size) in range {
                    (bytes, rows) = (bytes + size.packed, rows + size.rows);
                    match pieces.last_mut() {
                        Some(piece) if bytes <= PIECE_BYTES && rows <= PIECE_ROWS => {
                            piece.blocks.push((*offset, *size))
                        }
                        _ => {
                            (bytes, rows) = (size.packed, size.rows);
                            pieces
                                .push(Piece { file: file.clone(), blocks: vec![(*offset, *size)] });
                        }
                    }
                }
            }
        }
        Ok(pieces.into_iter())
    }
}

/// Blocks that are sorted together.
pub(super) struct Piece {
    file: Arc<Mutex<SpooledTempFile>>,
    blocks: Vec<(u64, BlockSize)>,
}

impl Piece {
    /// Its size once it has been read.
    pub fn bytes(&self) -> usize {
        self.blocks.iter().map(|(_, size)| size.packed).sum()
    }

    pub fn read(self) -> Result<Unpacker> {
        let (mut bytes, mut compressed) = (vec![0; self.bytes()], Vec::new());
        let mut rest = &mut bytes[..];
        for (offset, size) in &self.blocks {
            let block;
            (block, rest) = rest.split_at_mut(size.packed);
            let Some(length) = size.compressed else {
                self.read_at(*offset, block)?;
                continue;
            };
            compressed.resize(length, 0);
            self.read_at(*offset, &mut compressed)?;
            decompress(Compression::Lz4Raw, &compressed, block, &mut DecompressionContext::Unset)?;
        }
        Unpacker::new(bytes, self.blocks.iter().map(|(_, size)| (size.packed, size.rows)))
    }

    fn read_at(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(bytes)
    }
}
