//! The `regex` and `timestamp` breakers and the default rule: events between boundaries, cut at `maxEventBytes`.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use memchr::memchr2;
use trawl_expr::JsRegex;

use super::{Batch, Ending, Input, line_breaks};
use crate::read::timestamp::Timing;

const LONGEST_CHARACTER: usize = 4;

/// What separates two events.
#[derive(Clone)]
pub enum Boundary {
    /// Any line break.
    Line,
    /// A line break that no white space follows.
    UnindentedLine,
    /// A line break before a line that has a timestamp.
    DatedLine(Arc<Timing>),
    Pattern(JsRegex),
}

impl Boundary {
    /// The usual patterns are recognised, because a search for line breaks is many times faster than a regex.
    pub fn from_regex(regex: JsRegex) -> Boundary {
        match regex.source() {
            r"[\n\r]+(?!\s)" | r"[\r\n]+(?!\s)" => Boundary::UnindentedLine,
            r"[\n\r]+" | r"[\r\n]+" | r"[\n\r]" | r"[\r\n]" => Boundary::Line,
            _ => Boundary::Pattern(regex),
        }
    }

    /// The first line break of `view` that is a boundary. `settled` says that the view will not get longer.
    fn find_line(&self, view: &[u8], settled: bool, lookahead: usize) -> Option<Range<usize>> {
        let mut end = 0;
        loop {
            let start = end + memchr2(b'\n', b'\r', &view[end..])?;
            end = start + line_breaks(&view[start..]);
            let next = &view[end..];
            let breaks = match self {
                Boundary::Line => true,
                _ if next.is_empty() => settled,
                Boundary::DatedLine(timing) => {
                    let next = &next[..next.len().min(lookahead)];
                    let known = settled || next.len() == lookahead;
                    let length = memchr2(b'\n', b'\r', next).or(known.then_some(next.len()))?;
                    timing.occurs_in(&searchable(&next[..length]))
                }
                _ if next[0].is_ascii() => !char::from(next[0]).is_whitespace(),
                _ if next.len() < LONGEST_CHARACTER && !settled => return None,
                _ => !String::from_utf8_lossy(&next[..next.len().min(LONGEST_CHARACTER)])
                    .starts_with(char::is_whitespace),
            };
            if breaks {
                return Some(start..end);
            }
        }
    }
}

#[derive(Clone)]
pub struct Delimited {
    boundary: Boundary,
    max_bytes: usize,
}

impl Delimited {
    pub fn new(boundary: Boundary, max_bytes: usize) -> Delimited {
        Delimited { boundary, max_bytes: max_bytes.max(LONGEST_CHARACTER) }
    }

    pub(super) fn run(&self, input: &Input, batch: &mut Batch) {
        let text = input.text;
        let pattern = match &self.boundary {
            Boundary::Pattern(regex) => Some((regex, searchable(text))),
            _ => None,
        };
        // A pattern may want the line breaks that an event starts with.
        while if pattern.is_some() { batch.used < text.len() } else { batch.reach_line(text) } {
            let start = batch.used;
            // Each event is decided from a view of fixed length, whatever else happens to be in the buffer.
            let horizon = start + self.max_bytes + input.lookahead;
            let settled = horizon <= text.len() || input.flushes();
            let end = horizon.min(text.len());
            let found = match &pattern {
                Some((regex, text)) => {
                    let view = &text[start..text.floor_char_boundary(end)];
                    let margin = if input.ending == Ending::Open { input.lookahead } else { 1 };
                    find_pattern(regex, view).filter(|found| settled || found.end + margin <= view.len())
                }
                None => self.boundary.find_line(&text[start..end], settled, input.lookahead),
            };
            match found {
                Some(found) if found.start <= self.max_bytes => {
                    batch.push_trimmed(text, start..start + found.start);
                    batch.used += found.end;
                }
                _ if !settled => return,
                _ if end - start > self.max_bytes => {
                    batch.used = character_start(text, start + self.max_bytes);
                    batch.push_trimmed(text, start..batch.used);
                }
                _ if input.is_half_written(start, end) => return batch.held_back = true,
                _ => {
                    batch.push_trimmed(text, start..end);
                    batch.use_line(text, end);
                }
            }
        }
    }
}

/// The first match that makes progress.
fn find_pattern(regex: &JsRegex, view: &str) -> Option<Range<usize>> {
    match regex.find_at(view, 0)? {
        Range { end: 0, .. } => regex.find_at(view, view.chars().next()?.len_utf8()),
        found => Some(found),
    }
}

/// `text` as a string with the same offsets: each invalid byte becomes the ASCII substitute character.
fn searchable(text: &[u8]) -> Cow<'_, str> {
    simdutf8::basic::from_utf8(text).map(Cow::from).unwrap_or_else(|_| {
        let mut copy = String::with_capacity(text.len());
        for part in text.utf8_chunks() {
            copy.push_str(part.valid());
            copy.extend(part.invalid().iter().map(|_| '\x1A'));
        }
        copy.into()
    })
}

/// The start of the character that the byte at `index` belongs to.
fn character_start(text: &[u8], index: usize) -> usize {
    (index + 1 - LONGEST_CHARACTER..=index).rev().find(|&at| text[at] & 0xC0 != 0x80).unwrap_or(index)
}
