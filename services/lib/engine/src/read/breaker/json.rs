//! The `json` and `json_array` breakers. Both meet lines, documents and arrays; they differ in which they expect.

use std::io;
use std::sync::Arc;

use parking_lot::Mutex;
use trawl_expr::Map;

use super::json_scan::{Nesting, is_unclosed};
use super::json_start::{Validity, is_array, is_array_of_records, is_cut_line, may_be_continued, validate, wrapping};
use super::json_survey::{Survey, Target};
use super::{Batch, Ending, Input, is_blank, is_line_break};
use crate::read::Layout;
use crate::read::position::State;
use crate::read::stream::{Opener, UTF8_BOM, Window};

/// A document that must be surveyed past this length is read twice rather than held.
const LONGEST_HELD_DOCUMENT: usize = 4 << 20;

#[derive(Clone)]
enum Expects {
    /// `json`. Once `proven` by a first line, an array is an event like any other.
    Lines {
        proven: bool,
    },
    /// `json_array` with no field.
    Arrays,
    ArraysAt(Arc<Target>),
}

#[derive(Clone, Copy)]
enum Phase {
    BetweenDocuments,
    InArray { document: u64, depth: u64 },
    AfterArray(Nesting),
}

/// A second reader of the stream, which only moves forward, and its last survey with that document's offset.
struct Scout {
    text: Window,
    last: Option<(u64, Survey)>,
}

#[derive(Clone)]
pub struct Json {
    expects: Expects,
    extracts_fields: bool,
    phase: Phase,
    /// The copied fields of the document being read.
    parent: Option<Arc<Map>>,
    scout: Option<Arc<Mutex<Scout>>>,
}

impl Json {
    pub fn lines() -> Json {
        Json { expects: Expects::Lines { proven: false }, ..Json::arrays(None, true) }
    }

    pub fn arrays(target: Option<Target>, extracts_fields: bool) -> Json {
        let expects = target.map_or(Expects::Arrays, |target| Expects::ArraysAt(Arc::new(target)));
        Json { expects, extracts_fields, phase: Phase::BetweenDocuments, parent: None, scout: None }
    }

    pub fn takes_lines(&self) -> bool {
        matches!(self.expects, Expects::Lines { .. })
    }

    /// Each step returns whether it got anywhere.
    pub(super) fn run(&mut self, input: &Input, batch: &mut Batch) -> io::Result<()> {
        while match self.phase {
            Phase::BetweenDocuments => self.start_document(input, batch)?,
            Phase::InArray { depth, .. } => self.unroll(input.text, depth, batch) || ran_out(input, batch)?,
            Phase::AfterArray(nesting) => self.finish_document(input.text, nesting, batch) || ran_out(input, batch)?,
        } {}
        Ok(())
    }

    fn start_document(&mut self, input: &Input, batch: &mut Batch) -> io::Result<bool> {
        if !batch.reach_line(input.text) || batch.parent.is_some() && batch.pause() {
            return Ok(false);
        }
        batch.parent = None;
        let rest = &input.text[batch.used..];
        // Files that were joined keep their byte-order marks.
        if rest.starts_with(UTF8_BOM) {
            batch.used += UTF8_BOM.len();
            return Ok(true);
        }
        let start = batch.used + rest.iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
        let head = &input.text[start..input.text.len().min(start + input.lookahead)];
        let undecided = head.len() < input.lookahead && input.ending == Ending::Open;
        Ok(match (&self.expects, head.first()) {
            (Expects::Lines { proven: true }, Some(b'{' | b'[')) => self.line_or_document(input, start, batch),
            (_, Some(b'{' | b'[')) if undecided => false,
            (Expects::Lines { .. }, Some(b'[')) if is_array_of_records(head) => self.enter_array(input, start, batch),
            (Expects::Lines { .. }, Some(b'{' | b'[')) => self.line_or_document(input, start, batch),
            (Expects::Arrays, Some(b'[')) if is_array(head) => self.enter_array(input, start, batch),
            (Expects::ArraysAt(target), Some(b'{')) if !is_cut_line(head) => {
                self.enter_named_array(&target.clone(), input, start, batch)?
            }
            (Expects::ArraysAt(_), Some(b'[')) if is_array(head) => self.document(input, start, batch),
            (Expects::Arrays, Some(b'{')) => self.document(input, start, batch),
            (Expects::Arrays | Expects::ArraysAt(_), Some(b'#' | b'/' | b'`')) => {
                !undecided && self.pass_wrapping(input, start, head, batch)
            }
            _ => self.line(input, start, input.line_end(start), batch),
        })
    }

    /// Passes the comments or the fence around a document. Any other text is a line.
    fn pass_wrapping(&mut self, input: &Input, start: usize, head: &[u8], batch: &mut Batch) -> bool {
        let Some(end) = input.line_end(start) else { return false };
        let is_early = input.offset + (start as u64) < input.lookahead as u64;
        let Some(length) = wrapping(head, is_early) else { return self.line(input, start, Some(end), batch) };
        batch.used = start + length;
        true
    }

    /// A line that ends as it began is taken unparsed, which is all the work that JSON lines need.
    fn line_or_document(&mut self, input: &Input, start: usize, batch: &mut Batch) -> bool {
        let Some(end) = input.line_end(start) else { return false };
        match input.text[start..end].trim_ascii_end() {
            [b'{', .., b'}'] | [b'[', .., b']'] => self.line(input, start, Some(end), batch),
            line if is_unclosed(line) => self.document(input, start, batch),
            _ => self.line(input, start, Some(end), batch),
        }
    }

    /// Takes a line as it is, with its indentation, which ends at `start`.
    fn line(&mut self, input: &Input, start: usize, end: Option<usize>, batch: &mut Batch) -> bool {
        let Some(end) = end else { return false };
        if input.is_half_written(start, end) {
            batch.held_back = true;
            return false;
        }
        if !is_blank(&input.text[start..end]) {
            batch.push(batch.used..end);
            self.note_whole_event(batch);
        }
        batch.use_line(input.text, end);
        true
    }

    /// Takes a document as one event. If it is not valid, its first line is one.
    fn document(&mut self, input: &Input, start: usize, batch: &mut Batch) -> bool {
        let json = &input.text[start..];
        match validate(json) {
            Validity::Whole(length) => {
                batch.spaced.push(batch.records.len());
                batch.push(start..start + length);
                batch.used = start + length;
                self.note_whole_event(batch);
                true
            }
            Validity::Unfinished if !input.flushes() => false,
            Validity::Unfinished if input.may_grow() && may_be_continued(json) => {
                batch.held_back = true;
                false
            }
            _ => self.line(input, start, input.line_end(start), batch),
        }
    }

    fn note_whole_event(&mut self, batch: &mut Batch) {
        match &mut self.expects {
            Expects::Lines { proven } => *proven = true,
            Expects::Arrays => {}
            Expects::ArraysAt(_) => batch.array_absent = true,
        }
    }

    fn enter_array(&mut self, input: &Input, start: usize, batch: &mut Batch) -> bool {
        self.phase = Phase::InArray { document: input.offset + start as u64, depth: 0 };
        batch.used = start + 1;
        true
    }

    fn enter_named_array(
        &mut self,
        target: &Target,
        input: &Input,
        start: usize,
        batch: &mut Batch,
    ) -> io::Result<bool> {
        let (json, document) = (&input.text[start..], input.offset + start as u64);
        let mut survey = target.survey(json)?;
        if survey.cut_short && !input.flushes() {
            match input.opener {
                Some(opener) if json.len() > LONGEST_HELD_DOCUMENT => survey = self.scout(target, opener, document)?,
                _ => return Ok(false),
            }
        }
        let Some(array) = survey.array else { return Ok(self.document(input, start, batch)) };
        if survey.cut_short && (input.may_grow() || input.ending == Ending::Stale) {
            // The fields to copy may be in the part that is not written yet.
            batch.held_back = input.may_grow();
            return Ok(false);
        }
        let inside = start + array.distance as usize;
        if (survey.parent.is_some() || inside > input.text.len()) && batch.pause() {
            return Ok(false);
        }
        self.parent = survey.parent;
        self.phase = match array.is_null {
            true => Phase::AfterArray(Nesting { depth: array.depth, ..Nesting::default() }),
            false => Phase::InArray { document, depth: array.depth },
        };
        batch.used = inside;
        batch.paused = inside > input.text.len();
        Ok(!batch.paused)
    }

    fn scout(&mut self, target: &Target, opener: &Opener, document: u64) -> io::Result<Survey> {
        let scout = match &mut self.scout {
            Some(scout) => scout,
            none => none.insert(Arc::new(Mutex::new(Scout { text: opener.text()?, last: None }))),
        };
        let Scout { text, last } = &mut *scout.lock();
        match last {
            Some((offset, survey)) if *offset == document => Ok(survey.clone()),
            _ if text.offset() > document || !text.skip_to(document)? => Err(ends_inside_document()),
            _ => Ok(last.insert((document, target.survey(text)?)).1.clone()),
        }
    }

    /// Takes elements. True at the end of the array.
    fn unroll(&mut self, text: &[u8], depth: u64, batch: &mut Batch) -> bool {
        batch.parent = self.parent.clone();
        loop {
            batch.used +=
                text[batch.used..].iter().take_while(|&&byte| byte == b',' || byte.is_ascii_whitespace()).count();
            let rest = &text[batch.used..];
            let length = match rest.first() {
                None => return false,
                Some(b']') => break,
                Some(b'{' | b'[' | b'"') => {
                    let Some(closed) = Nesting::default().close(rest) else { return false };
                    if closed.spaced {
                        batch.spaced.push(batch.records.len());
                    }
                    closed.length
                }
                Some(_) => match rest.iter().position(|&byte| matches!(byte, b',' | b']') || is_line_break(byte)) {
                    Some(end) => rest[..end].trim_ascii_end().len(),
                    None => return false,
                },
            };
            batch.push(batch.used..batch.used + length);
            batch.used += length;
        }
        batch.used += 1;
        self.phase = if depth == 0 {
            Phase::BetweenDocuments
        } else {
            Phase::AfterArray(Nesting { depth, ..Nesting::default() })
        };
        true
    }

    /// Passes what follows the array. True at the end of the document.
    fn finish_document(&mut self, text: &[u8], mut nesting: Nesting, batch: &mut Batch) -> bool {
        let closed = nesting.close(&text[batch.used..]);
        (batch.used, self.phase) = match &closed {
            Some(closed) => (batch.used + closed.length, Phase::BetweenDocuments),
            None => (text.len(), Phase::AfterArray(nesting)),
        };
        closed.is_some()
    }

    pub(super) fn layout(&self) -> Layout {
        if self.extracts_fields { Layout::Json } else { Layout::JsonRaw }
    }

    pub(super) fn state(&self) -> Option<State> {
        match self.phase {
            Phase::BetweenDocuments => {
                matches!(self.expects, Expects::Lines { proven: true }).then_some(State::JsonLines)
            }
            Phase::InArray { document, depth } => Some(State::InArray { document, depth }),
            Phase::AfterArray(Nesting { depth, in_string, escaped }) => {
                Some(State::AfterArray { depth, in_string, escaped })
            }
        }
    }

    pub(super) fn restore(&mut self, state: Option<&State>, opener: &Opener) -> io::Result<bool> {
        match state {
            None => {}
            Some(State::JsonLines) => self.note_whole_event(&mut Batch::default()),
            Some(&State::InArray { document, depth }) => {
                self.phase = Phase::InArray { document, depth };
                if let Expects::ArraysAt(target) = self.expects.clone()
                    && target.copies_fields()
                {
                    self.parent = self.scout(&target, opener, document)?.parent;
                }
            }
            Some(&State::AfterArray { depth, in_string, escaped }) => {
                self.phase = Phase::AfterArray(Nesting { depth, in_string, escaped });
            }
            Some(State::Csv { .. } | State::Header { .. }) => return Ok(false),
        }
        Ok(true)
    }
}

/// Stops inside a document. At the end of the stream that is an error, once the whole elements are handed over.
fn ran_out(input: &Input, batch: &mut Batch) -> io::Result<bool> {
    if input.ending == Ending::Closed {
        batch.held_back = input.may_grow();
        if !input.may_grow() && !batch.pause() {
            return Err(ends_inside_document());
        }
    }
    Ok(false)
}

fn ends_inside_document() -> io::Error {
    io::Error::other("the JSON is truncated: it ends inside a document")
}
