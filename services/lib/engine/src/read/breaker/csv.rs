//! The `csv` breaker: an event a row. Rows stay slices of the text, so they are found and split here in place.

use std::borrow::Cow;
use std::sync::Arc;

use memchr::{memchr2, memchr3};

use super::{Batch, CTRL_Z, Input, csv_header, is_blank};
use crate::read::columns::{Columns, MAX_CELLS, Splitter, find_char};
use crate::read::position::State;

/// The special characters of a CSV file. The quote and the escape are ASCII.
#[derive(Clone, Copy)]
pub struct Dialect {
    pub delimiter: char,
    pub quote: u8,
    pub escape: u8,
    /// Spaces around a cell are layout, as in `a, b, c`.
    pub is_padded: bool,
}

/// How far a row reaches.
pub(super) enum RowEnd {
    /// To a line break, after so many bytes.
    Break(usize),
    /// To the end of the text.
    Unterminated,
    /// To the end of the text, inside quotes.
    OpenQuote,
}

impl Dialect {
    /// One in which every space is part of a value.
    pub const fn new(delimiter: char, quote: u8, escape: u8) -> Dialect {
        Dialect { delimiter, quote, escape, is_padded: false }
    }

    /// A quote opens only at the start of a cell, so that the inch mark in `5" disk` swallows nothing.
    pub(super) fn row_end(&self, row: &[u8]) -> RowEnd {
        let mut encoded = [0; 4];
        let delimiter = self.delimiter.encode_utf8(&mut encoded).as_bytes();
        let mut at = 0;
        while let Some(distance) = memchr3(b'\n', b'\r', self.quote, &row[at..]) {
            at += distance;
            if row[at] != self.quote {
                return RowEnd::Break(at);
            }
            let padding = row[..at].iter().rev().take_while(|&&byte| self.is_padded && byte == b' ').count();
            if at == padding || row[..at - padding].ends_with(delimiter) {
                let Some(length) = self.quoted_length(&row[at + 1..], |_| {}) else { return RowEnd::OpenQuote };
                at += length + 1;
            }
            at += 1;
        }
        RowEnd::Unterminated
    }

    /// The distance to the closing quote. `on_escape` is told where each escape character stands.
    fn quoted_length(&self, inside: &[u8], mut on_escape: impl FnMut(usize)) -> Option<usize> {
        let mut at = 0;
        loop {
            at += memchr2(self.quote, self.escape, &inside[at..])?;
            if inside.get(at + 1).is_some_and(|&next| next == self.quote || next == inside[at]) {
                on_escape(at);
                at += 1;
            } else if inside[at] == self.quote {
                return Some(at);
            }
            at += 1;
        }
    }

    /// The values of a row.
    pub fn cells(self, row: &str) -> impl Iterator<Item = Cow<'_, str>> {
        let mut rest = Some(row);
        let is_padding = move |c: char| self.is_padded && c == ' ';
        std::iter::from_fn(move || {
            let cell = rest?.trim_start_matches(is_padding);
            let quoted = (cell.as_bytes().first() == Some(&self.quote)).then(|| self.unquote(cell));
            let after = quoted.as_ref().map_or(cell, |(_, after)| after);
            let end = find_char(after, self.delimiter);
            rest = end.map(|end| &after[end + self.delimiter.len_utf8()..]);
            let plain = after[..end.unwrap_or(after.len())].trim_end_matches(is_padding);
            Some(quoted.map_or(plain.into(), |(value, _)| value + plain))
        })
    }

    /// The value of the quoted part that `cell` starts with, if any, and the text after it.
    pub fn unquote<'a>(&self, cell: &'a str) -> (Cow<'a, str>, &'a str) {
        let Some(inside) = cell.strip_prefix(char::from(self.quote)) else { return (Cow::default(), cell) };
        let (mut value, mut from) = (Cow::from(""), 0);
        let length = self.quoted_length(inside.as_bytes(), |escape| {
            value += &inside[from..escape];
            from = escape + 1;
        });
        match length {
            Some(length) => (value + &inside[from..length], &inside[length + 1..]),
            None => (Cow::from(""), cell),
        }
    }

    /// Appends a value in quotes.
    pub fn write_quoted(&self, value: &str, out: &mut String) {
        let [quote, escape] = [self.quote, self.escape].map(char::from);
        out.push(quote);
        for next in value.chars() {
            out.extend((next == quote || next == escape).then_some(escape));
            out.push(next);
        }
        out.push(quote);
    }

    /// Whether a row holds no value, like the `,,,` that a spreadsheet writes for an empty one, or a Markdown fence.
    pub(super) fn is_blank(&self, row: &[u8]) -> bool {
        !row.iter().any(u8::is_ascii_alphanumeric)
            && (row == b"```"
                || is_blank(row)
                || self.cells(&String::from_utf8_lossy(row)).all(|cell| cell.trim().is_empty()))
    }
}

#[derive(Clone)]
pub struct Csv {
    dialect: Dialect,
    columns: Option<Arc<Columns>>,
    /// The first word of the header, which spares nearly every other row a comparison with all of it.
    first_word: Vec<u8>,
}

impl Csv {
    pub fn new(dialect: Dialect) -> Csv {
        Csv { dialect, columns: None, first_word: Vec::new() }
    }

    pub(super) fn run(&mut self, input: &Input, batch: &mut Batch) {
        if self.columns.is_none() {
            let Some(header) = csv_header::find(self.dialect, input) else { return };
            self.set_header(header.dialect.delimiter, header.dialect.is_padded, header.names);
            batch.used = header.end;
        }
        let text = input.text;
        while batch.reach_line(text) {
            let end = match self.dialect.row_end(&text[batch.used..]) {
                RowEnd::Break(length) => batch.used + length,
                _ if !input.flushes() => return,
                RowEnd::OpenQuote if input.may_grow() => return batch.held_back = true,
                _ if input.is_half_written(batch.used, text.len()) => return batch.held_back = true,
                RowEnd::OpenQuote | RowEnd::Unterminated => text.len(),
            };
            let row = &text[batch.used..end];
            if !self.dialect.is_blank(row) && !self.repeats_header(row) {
                batch.push_trimmed(text, batch.used..end);
            }
            batch.use_line(text, end);
        }
    }

    /// Files that were joined keep their headers. With one column, a value may well equal its name.
    fn repeats_header(&self, row: &[u8]) -> bool {
        let Some(columns) = self.columns.as_ref().filter(|columns| columns.names().len() > 1) else { return false };
        if !from_first_word(row).starts_with(&self.first_word) {
            return false;
        }
        let row = String::from_utf8_lossy(row);
        let row = row.trim_start_matches(['\u{feff}', char::from(CTRL_Z)]);
        // Values such as `host-1` under `host` get this far, and must stay cheap.
        if !self.dialect.cells(row).zip(columns.names()).all(|(cell, name)| name.starts_with(cell.trim())) {
            return false;
        }
        let mut names: Vec<_> = self.dialect.cells(row).take(MAX_CELLS).map(|cell| cell.trim().to_owned()).collect();
        while names.pop_if(|name| name.is_empty()).is_some() {}
        Columns::new(names, Splitter::Csv(self.dialect)).names() == columns.names()
    }

    pub(super) fn set_header(&mut self, delimiter: char, is_padded: bool, names: Vec<String>) {
        self.dialect = Dialect { delimiter, is_padded, ..self.dialect };
        let columns = Columns::new(names, Splitter::Csv(self.dialect));
        let rest = columns.written_names().map(|name| from_first_word(name.as_bytes())).find(|rest| !rest.is_empty());
        self.first_word = rest.unwrap_or_default().iter().copied().take_while(u8::is_ascii_alphanumeric).collect();
        self.columns = Some(Arc::new(columns));
    }

    pub(super) fn columns(&self) -> Option<Arc<Columns>> {
        self.columns.clone()
    }

    pub(super) fn state(&self) -> Option<State> {
        let Dialect { delimiter, is_padded, .. } = self.dialect;
        Some(State::Csv { delimiter, is_padded, names: self.columns.as_ref()?.names().to_vec() })
    }
}

fn from_first_word(text: &[u8]) -> &[u8] {
    &text[text.iter().position(u8::is_ascii_alphanumeric).unwrap_or(text.len())..]
}
