//! Holds a whole response: in memory while it is small, and otherwise in an unlinked file.

use std::fs::File;
use std::io::{self, BufRead, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::{Buf, Bytes};
use tokio::io::{AsyncWriteExt, BufWriter};

use crate::{Failure, Fault};

const MEMORY_PER_RESPONSE: usize = 4 << 20;
const MEMORY_PER_PROCESS: usize = 128 << 20;
/// Charged for each piece, so that a response sent a byte at a time cannot outgrow its allowance.
const PIECE_OVERHEAD: usize = 64;
const FILE_BLOCK: usize = 256 << 10;

static MEMORY_IN_USE: AtomicUsize = AtomicUsize::new(0);

/// The pieces in which the bytes arrived, uncopied, each with its offset.
#[derive(Default)]
struct Pieces {
    list: Vec<(u64, Bytes)>,
    charged: usize,
}

impl Pieces {
    fn reserve(&mut self, bytes: usize) -> bool {
        let cost = bytes + PIECE_OVERHEAD;
        let within_budget = |used| Some(used + cost).filter(|total| *total <= MEMORY_PER_PROCESS);
        let granted = self.charged + cost <= MEMORY_PER_RESPONSE
            && MEMORY_IN_USE.try_update(Ordering::Relaxed, Ordering::Relaxed, within_budget).is_ok();
        if granted {
            self.charged += cost;
        }
        granted
    }
}

impl Drop for Pieces {
    fn drop(&mut self) {
        MEMORY_IN_USE.fetch_sub(self.charged, Ordering::Relaxed);
    }
}

/// Fills a [`Spool`].
pub(crate) struct SpoolWriter<'a> {
    spill_dir: &'a Path,
    pieces: Pieces,
    file: Option<BufWriter<tokio::fs::File>>,
    len: u64,
}

impl<'a> SpoolWriter<'a> {
    pub fn new(spill_dir: &'a Path) -> Self {
        Self { spill_dir, pieces: Pieces::default(), file: None, len: 0 }
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    pub async fn push(&mut self, piece: Bytes) -> Result<(), Failure> {
        let offset = self.len;
        self.len += piece.len() as u64;
        if self.file.is_none() && self.pieces.reserve(piece.len()) {
            self.pieces.list.push((offset, piece));
            return Ok(());
        }
        self.spill(&piece).await.map_err(|error| cannot_spill(self.spill_dir, error))
    }

    async fn spill(&mut self, piece: &[u8]) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            None => {
                std::fs::create_dir_all(self.spill_dir)?;
                let file = tempfile::tempfile_in(self.spill_dir)?;
                let file = self.file.insert(BufWriter::with_capacity(FILE_BLOCK, file.into()));
                for (_, earlier) in &std::mem::take(&mut self.pieces).list {
                    file.write_all(earlier).await?;
                }
                file
            }
        };
        file.write_all(piece).await
    }

    pub async fn finish(self) -> Result<Spool, Failure> {
        let content = match self.file {
            None => Content::Memory(self.pieces),
            Some(mut file) => {
                file.flush().await.map_err(|error| cannot_spill(self.spill_dir, error))?;
                Content::File(file.into_inner().into_std().await)
            }
        };
        Ok(Spool { content: Arc::new(content), len: self.len })
    }
}

fn cannot_spill(folder: &Path, error: io::Error) -> Failure {
    Failure::new(Fault::Halt, format!("cannot hold a large response in {}: {error}", folder.display()))
}

enum Content {
    Memory(Pieces),
    File(File),
}

/// A received body. Clones share it, and it can be read any number of times.
#[derive(Clone)]
pub(crate) struct Spool {
    content: Arc<Content>,
    len: u64,
}

impl From<Bytes> for Spool {
    fn from(bytes: Bytes) -> Self {
        let len = bytes.len() as u64;
        Self { content: Arc::new(Content::Memory(Pieces { list: vec![(0, bytes)], charged: 0 })), len }
    }
}

impl Spool {
    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn reader(&self) -> SpoolReader {
        SpoolReader { spool: self.clone(), position: 0, ahead: Bytes::new() }
    }

    /// Up to `limit` bytes from the start, as text.
    pub fn start(&self, limit: usize) -> io::Result<String> {
        let mut bytes = Vec::new();
        self.reader().take(limit as u64).read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy_owned(bytes))
    }

    /// Runs `work` over the body, away from Tokio's threads if that means reading a file.
    pub async fn examine<T: Send + 'static>(&self, work: impl FnOnce(&Spool) -> T + Send + 'static) -> T {
        if matches!(*self.content, Content::Memory(_)) {
            return work(self);
        }
        let spool = self.clone();
        let outcome = tokio::task::spawn_blocking(move || work(&spool)).await;
        outcome.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
    }

    /// Some of the bytes from `position` on; none only at the end.
    fn piece_at(&self, position: u64) -> io::Result<Bytes> {
        if position >= self.len {
            return Ok(Bytes::new());
        }
        match &*self.content {
            Content::Memory(Pieces { list, .. }) => {
                let (offset, piece) = &list[list.partition_point(|(offset, _)| *offset <= position) - 1];
                Ok(piece.slice((position - offset) as usize..))
            }
            Content::File(file) => {
                let mut block = vec![0; (self.len - position).min(FILE_BLOCK as u64) as usize];
                file.read_exact_at(&mut block, position)?;
                Ok(block.into())
            }
        }
    }
}

/// One pass over a [`Spool`].
pub(crate) struct SpoolReader {
    spool: Spool,
    position: u64,
    ahead: Bytes,
}

impl BufRead for SpoolReader {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.ahead.is_empty() {
            self.ahead = self.spool.piece_at(self.position)?;
        }
        Ok(&self.ahead)
    }

    fn consume(&mut self, amount: usize) {
        self.ahead.advance(amount);
        self.position += amount as u64;
    }
}

impl Read for SpoolReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let amount = self.fill_buf()?.read(buffer)?;
        self.consume(amount);
        Ok(amount)
    }
}

impl Seek for SpoolReader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let target = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(delta) => self.spool.len.checked_add_signed(delta),
            SeekFrom::Current(delta) => self.position.checked_add_signed(delta),
        };
        self.position = target.ok_or(io::ErrorKind::InvalidInput)?;
        self.ahead.clear();
        Ok(self.position)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn spooled(folder: &Path, content: &[u8], piece: usize) -> Spool {
        let mut writer = SpoolWriter::new(folder);
        for piece in content.chunks(piece) {
            writer.push(Bytes::copy_from_slice(piece)).await.unwrap();
            writer.push(Bytes::new()).await.unwrap();
        }
        writer.finish().await.unwrap()
    }

    #[tokio::test]
    async fn a_body_reads_and_seeks_alike_in_memory_and_on_disk() {
        let folder = tempfile::tempdir().unwrap();
        for (size, piece, spills) in [(1000, 7, false), (MEMORY_PER_RESPONSE + 1, 300_000, true), (40_000, 1, true)] {
            let content: Vec<u8> = (0..size).map(|n| (n % 251) as u8).collect();
            let spool = spooled(folder.path(), &content, piece).await;
            assert_eq!(matches!(*spool.content, Content::File(_)), spills);
            assert_eq!(folder.path().read_dir().unwrap().count(), 0);

            let (mut reader, mut whole, mut tail) = (spool.reader(), Vec::new(), Vec::new());
            reader.read_to_end(&mut whole).unwrap();
            reader.seek(SeekFrom::End(-10)).unwrap();
            reader.read_to_end(&mut tail).unwrap();
            assert!(whole == content && tail == content[size - 10..]);
        }
    }
}
