//! What a reader hands over: a stretch of text and where the records lie in it.

use std::ops::{Deref, Range};
use std::sync::Arc;

use trawl_expr::Map;

use super::stream::Buffer;
use super::{Columns, Position, Rule};
use crate::rows::Rows;

/// Consecutive records of one stream, about 1 MiB at most unless one record is larger.
pub struct Chunk {
    /// The text that holds the records.
    pub text: Text,
    /// Each event's `_raw`, as a range of `text`. Empty only when `idle` is set.
    pub records: Vec<Range<u32>>,
    /// How many records of the stream come before this chunk.
    pub first_record: u64,
    /// The rule that broke the stream.
    pub rule: Arc<Rule>,
    /// How a record gives fields.
    pub layout: Layout,
    /// The `parentFieldsToCopy` of the document that the records come from.
    pub parent: Option<Arc<Map>>,
    /// The position just after the last record.
    pub end: Position,
    /// A live stream went quiet after this chunk.
    pub idle: bool,
}

impl Chunk {
    /// The text of each record.
    pub(super) fn raws(&self) -> impl Iterator<Item = &str> {
        self.records.iter().map(|range| &self.text[range.start as usize..range.end as usize])
    }

    /// The one chunk of a stream of rows.
    pub(crate) fn of_rows(rows: Rows, rule: Arc<Rule>) -> Chunk {
        Chunk {
            text: Text::default(),
            records: vec![0..0; rows.count()],
            first_record: 0,
            rule,
            layout: Layout::Rows(rows.into()),
            parent: None,
            end: Position::default(),
            idle: false,
        }
    }
}

/// How a record gives fields.
#[derive(Clone)]
pub enum Layout {
    /// `_raw` only.
    Text,
    /// The top-level members, if the record parses as an object.
    Json,
    /// JSON whose fields are not extracted.
    JsonRaw,
    /// Named columns, from a `csv` or `header` rule.
    Columns(Arc<Columns>),
    /// Each record is one of these rows, and has no part of the chunk's text.
    Rows(Arc<Rows>),
}

/// Valid UTF-8 in the buffer that it was read into.
#[derive(Default)]
pub struct Text {
    buffer: Buffer,
    range: Range<usize>,
}

impl Text {
    /// Checks `buffer[range]`. If it is not UTF-8, the records are copied with U+FFFD for the invalid bytes.
    pub(super) fn checked(buffer: Buffer, range: Range<usize>, records: &mut [Range<u32>]) -> Text {
        let bytes = &buffer[range.clone()];
        if simdutf8::basic::from_utf8(bytes).is_ok() {
            return Text { buffer, range };
        }
        let repaired = rewrite(bytes, records, |_, record, out| {
            out.extend_from_slice(String::from_utf8_lossy(record).as_bytes());
        });
        Text { range: 0..repaired.len(), buffer: repaired.into() }
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        // SAFETY: a `Text` is empty or comes from `checked`, which validated these bytes or joined them from strings,
        // and nothing changes them afterwards.
        unsafe { std::str::from_utf8_unchecked(&self.buffer[self.range.clone()]) }
    }
}

/// Builds new text from what `write` makes of each record (given with its index), and points the records at it.
pub(super) fn rewrite(
    text: &[u8],
    records: &mut [Range<u32>],
    mut write: impl FnMut(usize, &[u8], &mut Vec<u8>),
) -> Vec<u8> {
    let mut out = Vec::with_capacity(text.len());
    for (index, record) in records.iter_mut().enumerate() {
        let start = out.len() as u32;
        write(index, &text[record.start as usize..record.end as usize], &mut out);
        *record = start..out.len() as u32;
        // Side by side, the halves of a character that a line end cut would pass for valid text.
        out.push(b'\n');
    }
    out
}
