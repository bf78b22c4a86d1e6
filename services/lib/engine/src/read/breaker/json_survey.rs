//! Looks through one JSON document for the array named by `jsonArrayField` and for `parentFieldsToCopy`.
//!
//! A survey holds nothing but the fields that it copies, so it can run through a document of any size ahead of the
//! breaker, which is how fields that follow the array reach its first element.

use std::io::{self, BufRead};
use std::sync::Arc;

use serde_json::Value;
use trawl_expr::Map;
use wildmatch::WildMatch;

use super::json_scan::Nesting;
use crate::read::{EVENT_LIMIT, event_too_large};

/// What a rule wants from each document.
pub struct Target {
    path: String,
    parent_fields: Vec<WildMatch>,
}

/// Where the named array is.
#[derive(Clone, Copy)]
pub struct Place {
    /// The distance from the start of the document to just after its `[`, or after the `null` in its place.
    pub distance: u64,
    /// How many objects are open there.
    pub depth: u64,
    pub is_null: bool,
}

#[derive(Clone)]
pub struct Survey {
    pub array: Option<Place>,
    pub parent: Option<Arc<Map>>,
    /// The text ran out before the survey was done.
    pub cut_short: bool,
}

impl Target {
    pub fn new(path: &str, parent_fields: &[String]) -> Target {
        let pattern = |name: &String| WildMatch::new(name.trim().trim_matches(['"', '\'']));
        Target { path: path.to_owned(), parent_fields: parent_fields.iter().map(pattern).collect() }
    }

    pub(super) fn copies_fields(&self) -> bool {
        !self.parent_fields.is_empty()
    }

    /// Surveys the object that `text` starts with.
    pub(super) fn survey(&self, text: impl BufRead) -> io::Result<Survey> {
        let mut walk = Walk { target: self, text, distance: 0, array: None, parent: Map::new() };
        let cut_short = match walk.object(&self.path, 1) {
            Ok(()) | Err(Stop::Done) => false,
            Err(Stop::EndOfText) => true,
            Err(Stop::Failed(error)) => return Err(error),
        };
        Ok(Survey { array: walk.array, parent: (!walk.parent.is_empty()).then(|| Arc::new(walk.parent)), cut_short })
    }
}

enum Stop {
    /// Nothing more is wanted, or what follows is not JSON.
    Done,
    EndOfText,
    Failed(io::Error),
}

struct Walk<'a, R> {
    target: &'a Target,
    text: R,
    distance: u64,
    array: Option<Place>,
    parent: Map,
}

impl<R: BufRead> Walk<'_, R> {
    /// Walks an object in which the array is expected at `path`.
    fn object(&mut self, path: &str, depth: u64) -> Result<(), Stop> {
        self.expect(b'{')?;
        loop {
            match self.next_byte()? {
                b'"' => self.member(path, depth)?,
                b',' => self.advance(1),
                _ => return self.expect(b'}'),
            }
        }
    }

    fn member(&mut self, path: &str, depth: u64) -> Result<(), Stop> {
        let Value::String(key) = self.read_value()? else { return Err(Stop::Done) };
        self.expect(b':')?;
        let below = path.strip_prefix(&key).filter(|_| self.array.is_none());
        match (below, self.next_byte()?) {
            (Some(""), first @ (b'[' | b'n')) => {
                let is_null = first == b'n';
                let distance = self.distance + if is_null { "null".len() } else { "[".len() } as u64;
                self.array = Some(Place { distance, depth, is_null });
                if self.target.copies_fields() { self.pass_value(None) } else { Err(Stop::Done) }
            }
            (Some(below), b'{') if below.starts_with('.') => self.object(&below[1..], depth + 1),
            _ if depth == 1 && self.target.parent_fields.iter().any(|pattern| pattern.matches(&key)) => {
                let value = self.read_value()?;
                self.parent.insert(key, value);
                Ok(())
            }
            _ => self.pass_value(None),
        }
    }

    /// The next value, or its text if that does not parse.
    fn read_value(&mut self) -> Result<Value, Stop> {
        let mut bytes = Vec::new();
        self.pass_value(Some(&mut bytes))?;
        let text = String::from_utf8_lossy(&bytes);
        Ok(serde_json::from_str(&text).unwrap_or_else(|_| text.into()))
    }

    fn pass_value(&mut self, mut copy: Option<&mut Vec<u8>>) -> Result<(), Stop> {
        let mut nesting = matches!(self.next_byte()?, b'{' | b'[' | b'"').then(Nesting::default);
        loop {
            let piece = self.piece()?;
            let end = match &mut nesting {
                Some(nesting) => nesting.close(piece).map(|closed| closed.length),
                None => piece.iter().position(|byte| matches!(byte, b',' | b'}') || byte.is_ascii_whitespace()),
            };
            let length = end.unwrap_or(piece.len());
            if let Some(copy) = &mut copy {
                copy.extend_from_slice(&piece[..length]);
                if copy.len() > EVENT_LIMIT {
                    return Err(Stop::Failed(event_too_large()));
                }
            }
            self.advance(length);
            if end.is_some() {
                return Ok(());
            }
        }
    }

    fn expect(&mut self, wanted: u8) -> Result<(), Stop> {
        if self.next_byte()? != wanted {
            return Err(Stop::Done);
        }
        self.advance(1);
        Ok(())
    }

    /// Passes white space and shows the byte after it.
    fn next_byte(&mut self) -> Result<u8, Stop> {
        loop {
            match self.piece()?[0] {
                byte if byte.is_ascii_whitespace() => self.advance(1),
                byte => return Ok(byte),
            }
        }
    }

    fn piece(&mut self) -> Result<&[u8], Stop> {
        Some(self.text.fill_buf().map_err(Stop::Failed)?).filter(|piece| !piece.is_empty()).ok_or(Stop::EndOfText)
    }

    fn advance(&mut self, count: usize) {
        self.text.consume(count);
        self.distance += count as u64;
    }
}
