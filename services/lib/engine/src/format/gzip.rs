//! Gzip from blocks that are compressed apart, on any thread.
//!
//! They are joined into a single member (RFC 1952), since some readers stop without a word after the first.

use std::cell::RefCell;
use std::io;

use crc32fast::Hasher;
use sirocco::Format;
use sirocco::deflate::{Encoder, Flush, Level};

use crate::files::Target;

/// A block starts with no history to refer to, so a smaller one compresses markedly worse.
pub(super) const MIN_BLOCK_BYTES: usize = 128 << 10;
pub(super) const FULL_BLOCK_BYTES: usize = 1 << 20;

/// Deflate; no name, time or system.
const HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];

/// An empty deflate block that is marked as the last.
const LAST_BLOCK: [u8; 2] = [3, 0];

/// Deflated text that ends on a byte boundary and does not end the stream.
pub(crate) struct Block {
    deflated: Vec<u8>,
    checksum: Hasher,
    length: usize,
}

impl Block {
    pub fn compress(text: &[u8], level: Level) -> Block {
        thread_local! {
            static ENCODER: RefCell<(Encoder, Vec<u8>)> =
                RefCell::new((Encoder::new(Format::Deflate, Level::FASTEST), vec![0; 256 << 10]));
        }
        let mut deflated = Vec::new();
        ENCODER.with_borrow_mut(|(encoder, room)| {
            if encoder.level() != level {
                *encoder = Encoder::new(Format::Deflate, level);
            }
            encoder.reset();
            loop {
                let progress = encoder.compress(text, room, Flush::Sync);
                deflated.extend_from_slice(progress.output);
                if !progress.full {
                    break;
                }
            }
        });
        let mut checksum = Hasher::new();
        checksum.update(text);
        Block { deflated, checksum, length: text.len() }
    }

    pub fn bytes(&self) -> usize {
        self.deflated.len()
    }
}

/// A gzip file in progress.
#[derive(Default)]
pub(super) struct Member {
    checksum: Hasher,
    length: u64,
}

impl Member {
    pub fn write(&mut self, block: &Block, target: &mut Target<'_>) -> io::Result<()> {
        if self.length == 0 {
            target.write(&HEADER)?;
        }
        self.checksum.combine(&block.checksum);
        self.length += block.length as u64;
        target.write(&block.deflated)
    }

    pub fn finish(self, target: &mut Target<'_>) -> io::Result<()> {
        if self.length == 0 {
            return Ok(());
        }
        let (checksum, length) = (self.checksum.finalize().to_le_bytes(), (self.length as u32).to_le_bytes());
        target.write(&[&LAST_BLOCK[..], &checksum, &length].concat())
    }
}
