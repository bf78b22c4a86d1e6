//! The formats `json` and `raw`: one event a line.

use std::collections::VecDeque;
use std::{io, mem};

use sirocco::deflate::Level;

use super::gzip::{self, Block, Member};
use crate::cores::{self, Job};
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

/// A block that an idle core may still be compressing, while its session goes on to the next page or batch.
struct Deflating {
    block: Job<Block>,
    length: usize,
}

impl Deflating {
    /// Takes all of `text`.
    fn start(text: &mut Vec<u8>, level: Level) -> Deflating {
        let length = text.len();
        let block = if cores::can_lend() {
            let text = mem::take(text);
            Job::start(move || Block::compress(&text, level))
        } else {
            Job::Done(Block::compress(text, level))
        };
        text.clear();
        Deflating { block, length }
    }

    fn bytes(&self) -> usize {
        const POOR_COMPRESSION: usize = 4;
        match &self.block {
            Job::Done(block) => block.bytes(),
            Job::Lent(_) => self.length / POOR_COMPRESSION,
        }
    }
}

/// Some events' lines: first those that are compressed already, then the rest.
#[derive(Default)]
pub(crate) struct Lines {
    blocks: Vec<Deflating>,
    text: Vec<u8>,
    events: u64,
}

impl Lines {
    #[inline]
    pub(super) fn push(&mut self, event: &Event<'_>, format: LineFormat, gzip: Option<Level>) {
        format.write(event, &mut self.text);
        self.events += 1;
        // Text that has got this far will probably fill a block, and is better not moved on its way there.
        if self.text.len() > gzip::MIN_BLOCK_BYTES && self.text.capacity() < gzip::FULL_BLOCK_BYTES {
            self.text.reserve_exact(gzip::FULL_BLOCK_BYTES);
        }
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
            self.blocks.push(Deflating::start(&mut self.text, level));
        }
    }

    pub(super) fn bytes(&self) -> usize {
        self.blocks.iter().map(Deflating::bytes).sum::<usize>() + self.text.len()
    }
}

/// Gathers small batches, so that they compress well and make few writes.
pub(crate) struct LineWriter {
    gzip: Option<Level>,
    member: Member,
    prompt: bool,
    /// What follows the open file's end: these, then `text`.
    queue: VecDeque<Deflating>,
    text: Vec<u8>,
    /// In the open file and in what follows it.
    events: u64,
    /// Likewise, before compression.
    pub length: u64,
}

impl LineWriter {
    pub fn new(gzip: Option<Level>, prompt: bool) -> Self {
        LineWriter {
            gzip,
            member: Member::default(),
            prompt,
            queue: VecDeque::new(),
            text: Vec::new(),
            events: 0,
            length: 0,
        }
    }

    pub fn buffered(&self) -> usize {
        self.queue.iter().map(|queued| queued.length).sum::<usize>() + self.text.len()
    }

    pub fn add(&mut self, lines: Lines, target: &mut Target<'_>) -> io::Result<()> {
        for block in lines.blocks {
            self.pass_text_on(target)?;
            self.length += block.length as u64;
            self.queue.push_back(block);
        }
        self.text.extend_from_slice(&lines.text);
        self.length += lines.text.len() as u64;
        self.events += lines.events;
        if self.prompt {
            return self.flush(target);
        }
        if self.text.len() >= gzip::FULL_BLOCK_BYTES {
            self.pass_text_on(target)?;
        }
        self.write_queue(cores::backlog_limit(), target)
    }

    pub fn flush(&mut self, target: &mut Target<'_>) -> io::Result<()> {
        self.pass_text_on(target)?;
        self.write_queue(0, target)
    }

    fn pass_text_on(&mut self, target: &mut Target<'_>) -> io::Result<()> {
        let mut text = mem::take(&mut self.text);
        match self.gzip {
            _ if text.is_empty() => {}
            Some(level) => self.queue.push_back(Deflating::start(&mut text, level)),
            None => target.write(&text)?,
        }
        Ok(())
    }

    /// Writes the blocks that are ready, and waits for others until at most `backlog` are left.
    fn write_queue(&mut self, backlog: usize, target: &mut Target<'_>) -> io::Result<()> {
        loop {
            let is_behind = self.queue.len() > backlog;
            let Some(next) = self.queue.pop_front_if(|next| is_behind || next.block.is_done()) else { return Ok(()) };
            self.member.write(&next.block.wait(), target)?;
        }
    }

    pub fn end_file(&mut self, target: &mut Target<'_>) -> io::Result<()> {
        mem::take(&mut self.member).finish(target)?;
        self.length = 0;
        target.finish(mem::take(&mut self.events))
    }
}
