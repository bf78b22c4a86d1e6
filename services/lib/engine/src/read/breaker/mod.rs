//! Breakers find the records in a stretch of text.
//!
//! A breaker uses only what later bytes cannot change, and leaves the rest to be shown to it again with more behind
//! it. That is why records do not depend on how the bytes arrived, and why any place where it stops can be resumed.

mod csv;
mod csv_header;
mod header;
mod json;
mod json_scan;
mod json_start;
mod json_survey;
mod table;
mod text;

use std::io;
use std::ops::Range;
use std::sync::Arc;

use memchr::memchr2;
use trawl_expr::Map;

pub use csv::{Csv, Dialect};
pub use header::Header;
pub use json::Json;
pub use json_scan::write_compact;
pub use json_survey::Target;
pub use table::table;
pub use text::{Boundary, Delimited};

use super::Layout;
use super::position::State;
use super::stream::Opener;
use json_start::{Validity, validate};

/// How far past a possible break a breaker looks before it decides.
pub const LOOKAHEAD: usize = 16 << 10;
/// DOS programs, and `copy a+b` to this day, end a text file with it.
pub const CTRL_Z: u8 = 0x1A;

/// Whether a stream's last bytes may be the start of something that its writer has not finished.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Growth {
    Finished,
    /// More may come, but a writer that closed its compressed data or its file has ended its line too.
    ByLines,
    ByBytes,
}

/// What follows the text that a breaker is shown.
#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    /// More, at once.
    Open,
    /// Nothing for now, or a failure: whole events are wanted, without the usual lookahead.
    Quiet,
    /// Nothing for so long that the tail counts as an event.
    Stale,
    /// The end of the stream.
    Closed,
}

/// The text that a breaker has not yet used.
pub struct Input<'a> {
    pub text: &'a [u8],
    /// The stream offset of `text`.
    pub offset: u64,
    pub ending: Ending,
    /// [`LOOKAHEAD`], but for tests.
    pub lookahead: usize,
    pub growth: Growth,
    /// Opens the stream a second time, unless it is live.
    pub opener: Option<&'a Opener>,
}

impl Input<'_> {
    /// All of a finished stream.
    pub fn whole(text: &[u8]) -> Input<'_> {
        Input { text, offset: 0, ending: Ending::Closed, lookahead: LOOKAHEAD, growth: Growth::Finished, opener: None }
    }

    fn may_grow(&self) -> bool {
        self.growth != Growth::Finished
    }

    /// Whether the record from `start` to `end` must wait for its rest. JSON shows by itself that it is whole.
    fn is_half_written(&self, start: usize, end: usize) -> bool {
        if !self.may_grow() || end < self.text.len() || self.text.last().copied().is_none_or(is_line_break) {
            return false;
        }
        let tail = self.text[start..].trim_ascii();
        match matches!(tail.first(), Some(b'{' | b'[')).then(|| validate(tail)) {
            Some(Validity::Whole(length)) if length == tail.len() => false,
            Some(Validity::Unfinished) => true,
            _ => self.growth == Growth::ByBytes && !tail.is_empty(),
        }
    }

    /// Whether text with no line break after it is an event.
    fn flushes(&self) -> bool {
        matches!(self.ending, Ending::Stale | Ending::Closed)
    }

    /// Where the line at `start` ends, once that is known.
    fn line_end(&self, start: usize) -> Option<usize> {
        let found = memchr2(b'\n', b'\r', &self.text[start..]).map(|length| start + length);
        found.or(self.flushes().then_some(self.text.len()))
    }
}

/// What one call of a breaker found.
#[derive(Default)]
pub struct Batch {
    pub records: Vec<Range<u32>>,
    /// The indexes of the JSON records that have white space to remove, ascending.
    pub spaced: Vec<usize>,
    /// How much of the text was used. With no records this may reach past its end, to skip what follows.
    pub used: usize,
    pub parent: Option<Arc<Map>>,
    /// The breaker stopped because what follows needs a chunk of its own, not for lack of text.
    pub paused: bool,
    /// The length of the last line, if the text ended without a line break after it.
    pub unterminated: Option<usize>,
    pub held_back: bool,
    pub array_absent: bool,
}

impl Batch {
    fn push(&mut self, record: Range<usize>) {
        self.records.push(record.start as u32..record.end as u32);
    }

    /// Adds a record without the line breaks before it and the blank lines after it, unless it is blank itself.
    fn push_trimmed(&mut self, text: &[u8], range: Range<usize>) {
        let bytes = &text[range.clone()];
        if !is_blank(bytes) {
            let space = &bytes[bytes.trim_ascii_end().len()..];
            let trailing = space.iter().skip_while(|&&byte| !is_line_break(byte)).count();
            self.push(range.start + line_breaks(bytes)..range.end - trailing);
        }
    }

    /// Uses the text up to `end`, noting whether growth of the stream could still lengthen it.
    fn use_line(&mut self, text: &[u8], end: usize) {
        if end == text.len() && text.last().is_some_and(|&byte| !is_line_break(byte)) {
            self.unterminated = Some(end - self.used);
        }
        self.used = end;
    }

    /// Passes line breaks. False if no text is left.
    fn reach_line(&mut self, text: &[u8]) -> bool {
        self.used += line_breaks(&text[self.used..]);
        self.used < text.len()
    }

    /// Ends the batch if it has records, since what follows cannot share their chunk.
    fn pause(&mut self) -> bool {
        self.paused = !self.records.is_empty();
        self.paused
    }
}

/// A rule's way of breaking, with what it has learnt of one stream. Rules hold one that has seen nothing.
#[derive(Clone)]
pub enum Breaker {
    Delimited(Delimited),
    Json(Json),
    Csv(Csv),
    Header(Header),
}

impl Breaker {
    pub fn run(&mut self, input: &Input) -> io::Result<Batch> {
        let mut batch = Batch::default();
        match self {
            Breaker::Delimited(delimited) => delimited.run(input, &mut batch),
            Breaker::Json(json) => json.run(input, &mut batch)?,
            Breaker::Csv(csv) => csv.run(input, &mut batch),
            Breaker::Header(header) => header.run(input, &mut batch),
        }
        Ok(batch)
    }

    /// The layout of the last batch.
    pub fn layout(&self) -> Layout {
        let columns = match self {
            Breaker::Delimited(_) => None,
            Breaker::Json(json) => return json.layout(),
            Breaker::Csv(csv) => csv.columns(),
            Breaker::Header(header) => header.columns(),
        };
        columns.map_or(Layout::Text, Layout::Columns)
    }

    pub fn state(&self) -> Option<State> {
        match self {
            Breaker::Delimited(_) => None,
            Breaker::Json(json) => json.state(),
            Breaker::Csv(csv) => csv.state(),
            Breaker::Header(header) => Some(header.state()),
        }
    }

    /// Takes up a stored state. False if the rule has changed its type since, and cannot go on from there.
    pub fn restore(&mut self, state: Option<&State>, opener: &Opener) -> io::Result<bool> {
        match (self, state) {
            (Breaker::Delimited(_), None | Some(State::JsonLines)) => {}
            (Breaker::Json(json), state) => return json.restore(state, opener),
            (Breaker::Csv(csv), Some(State::Csv { delimiter, is_padded, names })) => {
                csv.set_header(*delimiter, *is_padded, names.clone())
            }
            (Breaker::Header(header), Some(State::Header { names })) => header.set_names(names.clone()),
            _ => return Ok(false),
        }
        Ok(true)
    }
}

pub fn is_line_break(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

fn is_blank(bytes: &[u8]) -> bool {
    bytes.iter().all(|&byte| byte.is_ascii_whitespace() || byte == CTRL_Z)
}

/// How many line break characters `bytes` starts with.
fn line_breaks(bytes: &[u8]) -> usize {
    bytes.iter().take_while(|&&byte| is_line_break(byte)).count()
}
