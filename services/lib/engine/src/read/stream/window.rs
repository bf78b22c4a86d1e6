//! A sliding view of a stream: the bytes not yet used, and enough before them to recognise the content again.

use std::io::{self, BufRead, ErrorKind, Read};
use std::ops::Range;
use std::time::{Duration, Instant};

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{Buffer, Source};
use crate::read::EVENT_LIMIT;

/// How much of the start of the stream, and of what precedes an offset, a probe covers. Stored positions depend on it.
const PROBED: usize = 64 << 10;
const FIRST_SIZE: usize = 16 << 10;
/// How long a body that never falls quiet is read before what has come is handed over.
const LIVE_GATHERING: Duration = Duration::from_millis(500);

/// Why [`Window::fill_up`] stopped.
#[derive(Clone, Copy, PartialEq)]
pub enum Filled {
    Enough,
    /// A live body has nothing more for the moment.
    Quiet,
    End,
}

pub struct Window {
    source: Source,
    buffer: Buffer,
    /// The part of the buffer that is read and not yet used. At least [`PROBED`] used bytes stay before it.
    unused: Range<usize>,
    /// The stream offset of the buffer's first byte.
    base: u64,
    /// The hash of the start of the stream, from when that leaves the buffer.
    head_hash: Option<u64>,
    ended: bool,
}

impl Window {
    pub(super) fn new(source: Source) -> Window {
        Window { source, buffer: Buffer::default(), unused: 0..0, base: 0, head_hash: None, ended: false }
    }

    pub fn unused(&self) -> &[u8] {
        &self.buffer[self.unused.clone()]
    }

    /// The stream offset of the first unused byte.
    pub fn offset(&self) -> u64 {
        self.base + self.unused.start as u64
    }

    /// Whether offsets here are those of the body.
    pub fn is_plain(&self) -> bool {
        matches!(self.source, Source::Plain(_))
    }

    pub fn advance(&mut self, count: usize) {
        self.unused.start += count;
    }

    /// A hash of the first and the last 64 KiB before the place `ahead` bytes past [`Self::offset`].
    pub fn probe(&self, ahead: usize) -> u64 {
        let used = &self.buffer[..self.unused.start + ahead];
        let head = self.head_hash.unwrap_or_else(|| xxh3_64(&used[..used.len().min(PROBED)]));
        xxh3_64_with_seed(&used[used.len().saturating_sub(PROBED)..], head)
    }

    /// Waits for no more bytes than it takes to tell.
    pub fn starts_with(&mut self, prefix: &[u8]) -> io::Result<bool> {
        while self.unused.len() < prefix.len() && prefix.starts_with(self.unused()) && self.wait_for_more()? {}
        Ok(self.unused().starts_with(prefix))
    }

    /// The next `count` bytes, or fewer at the end.
    pub fn peek(&mut self, count: usize) -> io::Result<&[u8]> {
        while self.unused.len() < count && self.wait_for_more()? {}
        Ok(&self.unused()[..count.min(self.unused.len())])
    }

    /// Reads until a full-size buffer is full. A breaker that found no event looks at the same bytes again afterwards,
    /// which stays linear because the buffer then doubles.
    pub fn fill_up(&mut self, live: bool) -> io::Result<Filled> {
        let began = live.then(Instant::now);
        loop {
            match self.read_more() {
                Ok(true) => {}
                Ok(false) => return Ok(Filled::End),
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(Filled::Quiet),
                Err(error) => return Err(error),
            }
            let full = self.unused.end == self.buffer.len() && self.buffer.len() >= Buffer::FULL_SIZE;
            if full || began.is_some_and(|began| began.elapsed() >= LIVE_GATHERING) {
                return Ok(Filled::Enough);
            }
        }
    }

    /// Moves forward to `offset`, by seeking where that is possible. False if the stream ends before it.
    pub fn skip_to(&mut self, offset: u64) -> io::Result<bool> {
        let landing = offset.saturating_sub(PROBED as u64);
        if self.is_plain() && landing > self.base + self.unused.end.max(PROBED) as u64 {
            while self.base == 0 && self.unused.end < PROBED {
                if !self.wait_for_more()? {
                    return Ok(false);
                }
            }
            if let Source::Plain(cursor) = &mut self.source {
                if cursor.size()? < offset {
                    return Ok(false);
                }
                *cursor = cursor.at(landing);
            }
            self.keep_head_hash();
            (self.base, self.unused, self.ended) = (landing, 0..0, false);
        }
        while self.offset() + (self.unused.len() as u64) < offset {
            self.advance(self.unused.len());
            if !self.wait_for_more()? {
                return Ok(false);
            }
        }
        self.advance(offset.saturating_sub(self.offset()) as usize);
        Ok(true)
    }

    /// Gives away the next `count` bytes, with the buffer that they lie in unless they are cheaper to copy than what
    /// must stay. `last` says that the window will not be read again.
    pub fn hand_over(&mut self, count: usize, last: bool) -> (Buffer, Range<usize>) {
        let taken = self.unused.start..self.unused.start + count;
        self.advance(count);
        if last {
            self.unused = 0..0;
            (std::mem::take(&mut self.buffer), taken)
        } else if count <= self.unused.len() + PROBED {
            (self.buffer[taken].to_vec().into(), 0..count)
        } else {
            (self.move_to_new_buffer(), taken)
        }
    }

    fn wait_for_more(&mut self) -> io::Result<bool> {
        loop {
            match self.read_more() {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                other => return other,
            }
        }
    }

    /// Reads once. False at the end.
    fn read_more(&mut self) -> io::Result<bool> {
        if !self.ended {
            if self.unused.end == self.buffer.len() {
                self.move_to_new_buffer();
            }
            let before = self.unused.end;
            self.source.fill(&mut self.buffer, &mut self.unused.end)?;
            self.ended = self.unused.end == before;
        }
        Ok(!self.ended)
    }

    /// Copies what must stay to a buffer with room to spare, and returns the old one.
    fn move_to_new_buffer(&mut self) -> Buffer {
        let dropped = self.unused.start.saturating_sub(PROBED);
        if dropped > 0 {
            self.keep_head_hash();
        }
        let kept = &self.buffer[dropped..self.unused.end];
        let usual = (self.buffer.len() * 8).clamp(FIRST_SIZE, Buffer::FULL_SIZE);
        // Doubling stops just past the largest event.
        let room = kept.len().min(EVENT_LIMIT.saturating_sub(kept.len()) + Buffer::FULL_SIZE);
        let mut fresh = Buffer::new(usual.max(kept.len() + room));
        fresh[..kept.len()].copy_from_slice(kept);
        self.base += dropped as u64;
        self.unused = self.unused.start - dropped..kept.len();
        std::mem::replace(&mut self.buffer, fresh)
    }

    fn keep_head_hash(&mut self) {
        self.head_hash.get_or_insert_with(|| xxh3_64(&self.buffer[..PROBED]));
    }
}

impl Read for Window {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(into)?;
        self.advance(count);
        Ok(count)
    }
}

impl BufRead for Window {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.unused.is_empty() {
            self.read_more()?;
        }
        Ok(self.unused())
    }

    fn consume(&mut self, count: usize) {
        self.advance(count);
    }
}
