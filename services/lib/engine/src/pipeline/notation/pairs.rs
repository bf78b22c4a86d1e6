//! `name=value` pairs, among any other text.

use std::borrow::Cow;

use trawl_model::config::functions;

use crate::json::Field;
use crate::pipeline::datum::{self, Datum, Members};
use crate::read::Dialect;

/// Beside white space, what cannot be part of a name, and what ends a value that has no quotes.
const AROUND_NAMES: &str = ",;|&?=\"'()[]{}<>";
const AFTER_VALUES: &str = ",";
const QUOTING: Dialect = Dialect::new(' ', b'"', b'\\');

pub(in crate::pipeline) struct Pairs {
    between: String,
    equals: String,
    cleans_names: bool,
    ends_name: Separators,
    ends_value: Separators,
}

/// By byte. All are ASCII.
struct Separators([bool; 256]);

impl Separators {
    fn new(listed: &str) -> Separators {
        let separates = |byte: u8| byte.is_ascii_whitespace() || byte.is_ascii() && listed.as_bytes().contains(&byte);
        Separators(std::array::from_fn(|byte| separates(byte as u8)))
    }

    fn has(&self, byte: u8) -> bool {
        self.0[usize::from(byte)]
    }

    fn allow(&mut self, characters: &[String]) {
        characters.iter().flat_map(|text| text.bytes()).for_each(|byte| self.0[usize::from(byte)] = false);
    }
}

impl Default for Pairs {
    fn default() -> Pairs {
        Pairs::with(" ", "=", false)
    }
}

impl Pairs {
    pub fn new(conf: &functions::Notation) -> Pairs {
        Pairs::with(&conf.pair_delimiter, &conf.key_value_delimiter, conf.clean_fields)
    }

    fn with(between: &str, equals: &str, cleans_names: bool) -> Pairs {
        Pairs {
            between: between.to_owned(),
            equals: equals.to_owned(),
            cleans_names,
            ends_name: Separators::new(&[AROUND_NAMES, between].concat()),
            ends_value: Separators::new(&[AFTER_VALUES, between].concat()),
        }
    }

    /// Lets names and values hold these separators.
    pub fn allow(&mut self, in_names: &[String], in_values: &[String]) {
        self.ends_name.allow(in_names);
        self.ends_value.allow(in_values);
    }

    pub fn read<'t>(&self, text: &'t str) -> Members<'t> {
        let (mut members, mut rest) = (Vec::new(), text);
        while let Some((before, after)) = self.split_at_equals(rest) {
            let quoted_name = before.strip_suffix('"').and_then(|inside| Some(inside.rsplit_once('"')?.1));
            let start = before.bytes().rposition(|byte| self.ends_name.has(byte)).map_or(0, |at| at + 1);
            let name = quoted_name.unwrap_or(&before[start..]).trim();
            let quote = if after.starts_with('\'') { b'\'' } else { b'"' };
            let value;
            (value, rest) = match (Dialect { quote, ..QUOTING }).unquote(after) {
                (value, rest) if rest.len() < after.len() => (value, rest),
                _ => {
                    let end = after.bytes().position(|byte| self.ends_value.has(byte)).unwrap_or(after.len());
                    (after[..end].into(), &after[end..])
                }
            };
            if !name.is_empty() {
                members.push((self.clean(name), Datum::string(value)));
            }
        }
        members
    }

    fn split_at_equals<'t>(&self, text: &'t str) -> Option<(&'t str, &'t str)> {
        match *self.equals.as_bytes() {
            [byte] => text.bytes().position(|other| other == byte).map(|at| (&text[..at], &text[at + 1..])),
            _ => text.split_once(&self.equals),
        }
    }

    fn clean<'n>(&self, name: &'n str) -> Cow<'n, str> {
        if self.cleans_names { name.replace(|c: char| !c.is_ascii_alphanumeric(), "_").into() } else { name.into() }
    }

    pub fn write<'m>(&self, members: impl Iterator<Item = (&'m str, Field<'m>)>) -> String {
        let mut out = String::new();
        let write = |text: &str, separators: &Separators, out: &mut String| {
            let is_special = |byte| separators.has(byte) || matches!(byte, b'"' | b'\'');
            match text.bytes().any(is_special) || text.contains(&self.equals) || text.contains(&self.between) {
                true => QUOTING.write_quoted(text, out),
                false => out.push_str(text),
            }
        };
        for (name, value) in members {
            out.extend((!out.is_empty()).then_some(self.between.as_str()));
            write(&self.clean(name), &self.ends_name, &mut out);
            out.push_str(&self.equals);
            write(&datum::text(value), &self.ends_value, &mut out);
        }
        out
    }
}
