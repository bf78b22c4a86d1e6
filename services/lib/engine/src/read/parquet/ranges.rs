//! Serves the Parquet decoder's many small reads from a few large ones.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use parquet::errors::Result;
use parquet::file::reader::{ChunkReader, Length};

use crate::read::stream::Cursor;

/// How much of the end of a file is read at once: enough for most footers, and all of a small file.
const TAIL: u64 = 1 << 20;
/// How much of a row group is held. A larger one is read column by column, in blocks.
const HELD: u64 = 32 << 20;
const SMALLEST_BLOCK: u64 = 64 << 10;

#[derive(Clone, Default)]
struct Block {
    offset: u64,
    bytes: Bytes,
}

impl Block {
    fn read(file: &Cursor, range: Range<u64>) -> io::Result<Block> {
        let mut bytes = vec![0; (range.end - range.start) as usize];
        file.at(range.start).read_exact(&mut bytes)?;
        Ok(Block { offset: range.start, bytes: bytes.into() })
    }

    /// The bytes from `offset` on, if there are at least `length`.
    fn starting_at(&self, offset: u64, length: usize) -> Option<Bytes> {
        let start = usize::try_from(offset.checked_sub(self.offset)?).ok()?;
        (start.checked_add(length)? <= self.bytes.len()).then(|| self.bytes.slice(start..))
    }
}

/// A part of the file that is read from its start to its end, and the block of it that is in memory.
struct Stretch {
    range: Range<u64>,
    block: Mutex<Block>,
}

#[derive(Clone)]
pub struct Ranges {
    file: Cursor,
    size: u64,
    tail: Block,
    /// In the order of the file.
    stretches: Arc<[Stretch]>,
    block_size: u64,
}

impl Ranges {
    pub fn open(file: Cursor) -> io::Result<Ranges> {
        let size = file.size()?;
        let tail = Block::read(&file, size.saturating_sub(TAIL)..size)?;
        Ok(Ranges { file, size, tail, stretches: Arc::new([]), block_size: 0 })
    }

    pub fn tail(&self) -> &[u8] {
        &self.tail.bytes
    }

    /// A reader for the row group that has these column chunks.
    pub fn for_columns(&self, mut columns: Vec<Range<u64>>) -> Ranges {
        columns.sort_by_key(|column| column.start);
        let start = columns.first().map_or(0, |column| column.start);
        let whole = start..columns.iter().map(|column| column.end).max().unwrap_or(0);
        if whole.end.saturating_sub(whole.start) <= HELD {
            columns = vec![whole];
        }
        let block_size = (HELD / columns.len() as u64).max(SMALLEST_BLOCK);
        let stretches = columns.into_iter().map(|range| Stretch { range, block: Mutex::default() }).collect();
        Ranges { stretches, block_size, ..self.clone() }
    }

    /// At least `length` bytes from `offset` on.
    fn starting_at(&self, offset: u64, length: usize) -> io::Result<Bytes> {
        let end = offset.checked_add(length as u64).filter(|&end| end <= self.size);
        let end = end.ok_or_else(|| io::Error::other("it points past its own end"))?;
        if let Some(bytes) = self.tail.starting_at(offset, length) {
            return Ok(bytes);
        }
        let before = self.stretches.partition_point(|stretch| stretch.range.start <= offset);
        let Some(stretch) = self.stretches[..before].last() else {
            return Ok(Block::read(&self.file, offset..end)?.bytes);
        };
        let mut block = stretch.block.lock();
        if let Some(bytes) = block.starting_at(offset, length) {
            return Ok(bytes);
        }
        let ahead = (offset + self.block_size).min(stretch.range.end).min(self.size);
        *block = Block::read(&self.file, offset..end.max(ahead))?;
        Ok(block.bytes.clone())
    }
}

impl Length for Ranges {
    fn len(&self) -> u64 {
        self.size
    }
}

impl ChunkReader for Ranges {
    type T = Onward;

    fn get_read(&self, offset: u64) -> Result<Onward> {
        Ok(Onward { ranges: self.clone(), offset })
    }

    fn get_bytes(&self, offset: u64, length: usize) -> Result<Bytes> {
        Ok(self.starting_at(offset, length)?.slice(..length))
    }
}

/// Reads on from an offset, as page headers are read.
pub struct Onward {
    ranges: Ranges,
    offset: u64,
}

impl Read for Onward {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.offset >= self.ranges.size {
            return Ok(0);
        }
        let count = self.ranges.starting_at(self.offset, 1)?.as_ref().read(into)?;
        self.offset += count as u64;
        Ok(count)
    }
}
