//! Values that are known by their place: CSV, other delimiters, and the logs of web servers.

use std::borrow::Cow;

use trawl_model::config::functions;

use crate::json::Field;
use crate::pipeline::datum;
use crate::read::Dialect;

pub(in crate::pipeline) struct Row {
    dialect: Dialect,
    null: Option<String>,
    /// Any run of white space separates values.
    is_log: bool,
    /// `[…]` encloses a value too.
    has_brackets: bool,
}

impl Row {
    pub fn csv() -> Row {
        let dialect = Dialect::new(',', b'"', b'"');
        Row { dialect, null: None, is_log: false, has_brackets: false }
    }

    pub fn extended_log() -> Row {
        let dialect = Dialect::new(' ', b'"', b'"');
        Row { dialect, null: Some("-".into()), is_log: true, has_brackets: false }
    }

    pub fn common_log() -> Row {
        let log = Row::extended_log();
        Row { dialect: Dialect { escape: b'\\', ..log.dialect }, has_brackets: true, ..log }
    }

    pub fn delimited(conf: &functions::Notation, escape: char) -> Row {
        let (quote, escape) = (conf.quote_char as u8, conf.escape_char.unwrap_or(escape) as u8);
        Row { dialect: Dialect::new(conf.delim_char, quote, escape), null: conf.null_value.clone(), ..Row::csv() }
    }

    /// The values, `None` for a null.
    pub fn read<'t>(&self, text: &'t str) -> impl Iterator<Item = Option<Cow<'t, str>>> {
        let text = text.trim_end_matches(['\r', '\n']);
        let values = if self.is_log { self.words(text) } else { self.dialect.cells(text).collect() };
        values.into_iter().map(|value| Some(value).filter(|value| self.null.as_deref() != Some(value)))
    }

    fn words<'t>(&self, text: &'t str) -> Vec<Cow<'t, str>> {
        let (mut words, mut rest, mut may_close) = (Vec::new(), text.trim_start(), self.has_brackets);
        while !rest.is_empty() {
            let (enclosed, after) =
                match rest.strip_prefix('[').filter(|_| may_close).map(|inside| inside.split_once(']')) {
                    Some(Some((inside, after))) => (inside.into(), after),
                    unclosed => {
                        may_close &= unclosed.is_none();
                        self.dialect.unquote(rest)
                    }
                };
            let (plain, after) = after.split_once(char::is_whitespace).unwrap_or((after, ""));
            words.push(enclosed + plain);
            rest = after.trim_start();
        }
        words
    }

    pub fn write<'v>(&self, values: impl Iterator<Item = Option<Field<'v>>>) -> String {
        let mut out = String::new();
        for (index, value) in values.enumerate() {
            out.extend((index > 0).then_some(self.dialect.delimiter));
            let Some(text) = value.filter(|value| *value != Field::Json("null")).map(datum::text) else {
                out.push_str(self.null.as_deref().unwrap_or_default());
                continue;
            };
            let is_special = |c: char| {
                [self.dialect.delimiter, self.dialect.quote.into(), '\r', '\n'].contains(&c)
                    || self.is_log && c.is_whitespace()
            };
            if self.has_brackets && is_log_time(&text) {
                out.extend(["[", &text, "]"]);
            } else if text.contains(is_special) || self.is_log && (text.is_empty() || text.starts_with('[')) {
                self.dialect.write_quoted(&text, &mut out);
            } else {
                out.push_str(&text);
            }
        }
        out
    }
}

/// Whether it is like `12/Jun/2024:07:23:01 -0700`.
fn is_log_time(text: &str) -> bool {
    let bytes = text.as_bytes();
    bytes.len() == 26 && [bytes[2], bytes[6], bytes[11], bytes[20]] == *b"//: " && !text.contains([']', '\r', '\n'])
}
