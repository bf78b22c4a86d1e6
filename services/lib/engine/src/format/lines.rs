//! The formats `json` and `raw`: one event a line.

use std::{io, mem};

use sirocco::deflate::Level;

use super::gzip::{self, Block, Member};
use crate::event::{Event, RAW};
use crate::files::Target;

#[derive(Clone, Copy)]
pub(crate) enum LineFormat {
    Json,
    Raw,
}

impl LineFormat {
    #[inline]
    fn write(self, event: &Event<'_>, out: &mut Vec<u8>) {
        match (self, event.get(RAW)) {
            (LineFormat::Raw, Some(raw)) => match raw.string() {
                Some(text) => out.extend_from_slice(text.as_bytes()),
                None => raw.write(out),
            },
            // Without its `_raw`, an event would be lost as an empty line.
            (LineFormat::Json, _) | (LineFormat::Raw, None) => write_json(event, out),
        }
        out.push(b'\n');
    }
}

fn write_json(event: &Event<'_>, out: &mut Vec<u8>) {
    let mut separator = b'{';
    event.for_each_written(
        #[inline(always)]
        |key, value| {
            out.push(mem::replace(&mut separator, b','));
            out.extend_from_slice(event.keys().label(key).as_bytes());
            value.write(out);
        },
    );
    out.extend_from_slice(if separator == b'{' { b"{}" } else { b"}" });
}

/// Some events' lines: first those that are compressed already, then the rest.
#[derive(Default)]
pub(crate) struct Lines {
    blocks: Vec<Block>,
    text: Vec<u8>,
    events: u64,
}

impl Lines {
    #[inline]
    pub(super) fn push(&mut self, event: &Event<'_>, format: LineFormat, gzip: Option<Level>) {
        format.write(event, &mut self.text);
        self.events += 1;
        // Fields that are added to each event can make a chunk's output many times its size.
        self.compress_from(gzip::FULL_BLOCK_BYTES, gzip);
    }

    /// Compresses the rest too, unless it is better joined with other text first.
    pub(super) fn finish(mut self, gzip: Option<Level>) -> Lines {
        self.compress_from(if self.blocks.is_empty() { gzip::MIN_BLOCK_BYTES } else { 1 }, gzip);
        self.text = self.text.to_vec();
        self
    }

    #[inline]
    fn compress_from(&mut self, bytes: usize, gzip: Option<Level>) {
        if let Some(level) = gzip.filter(|_| self.text.len() >= bytes) {
            self.blocks.push(Block::compress(&self.text, level));
            self.text.clear();
        }
    }

    pub(super) fn bytes(&self) -> usize {
        self.blocks.iter().map(Block::bytes).sum::<usize>() + self.text.len()
    }
}

/// Gathers small batches, so that they compress well and make few writes.
pub(crate) struct LineWriter {
    gzip: Option<Level>,
    member: Member,
    prompt: bool,
    text: Vec<u8>,
    /// In the open file and in `text`.
    events: u64,
    /// Likewise, before compression.
    pub length: u64,
}

impl LineWriter {
    pub fn new(gzip: Option<Level>, prompt: bool) -> Self {
        LineWriter { gzip, member: Member::default(), prompt, text: Vec::new(), events: 0, length: 0 }
    }

    pub fn buffered(&self) -> usize {
        self.text.len()
    }

    pub fn add(&mut self, lines: Lines, target: &mut Target<'_>) -> io::Result<()> {
        for block in &lines.blocks {
            self.flush(target)?;
            self.member.write(block, target)?;
            self.length += block.length as u64;
        }
        self.text.extend_from_slice(&lines.text);
        self.length += lines.text.len() as u64;
        self.events += lines.events;
        if self.prompt || self.text.len() >= gzip::FULL_BLOCK_BYTES { self.flush(target) } else { Ok(()) }
    }

    pub fn flush(&mut self, target: &mut Target<'_>) -> io::Result<()> {
        let text = mem::take(&mut self.text);
        match self.gzip {
            _ if text.is_empty() => Ok(()),
            Some(level) => self.member.write(&Block::compress(&text, level), target),
            None => target.write(&text),
        }
    }

    pub fn end_file(&mut self, target: &mut Target<'_>) -> io::Result<()> {
        mem::take(&mut self.member).finish(target)?;
        self.length = 0;
        target.finish(mem::take(&mut self.events))
    }
}
