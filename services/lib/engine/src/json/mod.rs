//! JSON as text: values are checked and located, never built, so their digits and order stay as written.

mod keys;
mod scan;
#[cfg(test)]
pub(crate) mod tests;
mod text;

use std::borrow::Cow;

use indexmap::IndexMap;
pub(crate) use keys::{Key, Keys};
pub(crate) use scan::{elements, value};
pub(crate) use text::{mend_surrogates, write_label, write_string, write_unescaped};

/// A value, in whichever form cost nothing to obtain.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Field<'a> {
    /// A string's own characters.
    Text(&'a str),
    /// A JSON string that has no escapes, with its quotes.
    Quoted(&'a str),
    /// Any valid JSON, without white space around it.
    Json(&'a str),
    /// Epoch milliseconds, which JSON and expressions see as seconds.
    Time(i64),
}

impl<'a> Field<'a> {
    /// Wraps valid JSON.
    pub fn from_json(json: &'a str) -> Self {
        let plain = json.starts_with('"') && memchr::memchr(b'\\', json.as_bytes()).is_none();
        if plain { Field::Quoted(json) } else { Field::Json(json) }
    }

    #[inline]
    pub fn is_string(self) -> bool {
        matches!(self, Field::Text(_)) || self.json().is_some_and(|json| json.starts_with('"'))
    }

    /// The characters of a string.
    #[inline(always)]
    pub fn string(self) -> Option<Cow<'a, str>> {
        match self {
            Field::Text(text) => Some(text.into()),
            Field::Quoted(json) => Some(unquote(json).into()),
            Field::Json(json) if json.starts_with('"') => Some(text::unescaped(unquote(json))),
            Field::Json(_) | Field::Time(_) => None,
        }
    }

    /// The JSON that the value was read from, if it was.
    #[inline]
    pub fn json(self) -> Option<&'a str> {
        match self {
            Field::Quoted(json) | Field::Json(json) => Some(json),
            Field::Text(_) | Field::Time(_) => None,
        }
    }

    /// Appends the value as JSON on one line.
    #[inline(always)]
    pub fn write(self, out: &mut Vec<u8>) {
        match self {
            Field::Text(text) => write_string(text, out),
            Field::Json(json) if json.starts_with(['{', '[']) => text::write_on_one_line(json, out),
            Field::Quoted(json) | Field::Json(json) => out.extend_from_slice(json.as_bytes()),
            Field::Time(ms) => text::write_seconds(ms, out),
        }
    }

    /// The value as JSON on one line.
    pub fn to_json(self) -> String {
        if let Field::Text(text) = self { string(text) } else { build(|out| self.write(out)) }
    }
}

/// What stands between the quotes of a JSON string.
#[inline(always)]
pub(crate) fn unquote(json: &str) -> &str {
    json.split_at(json.len() - 1).0.split_at(1).1
}

/// Collects what this module's writers append.
pub(crate) fn build(write: impl FnOnce(&mut Vec<u8>)) -> String {
    let mut out = Vec::new();
    write(&mut out);
    String::from_utf8(out).expect("the writers append whole characters")
}

/// Appends an object.
#[inline]
pub(crate) fn write_object<'a>(members: impl Iterator<Item = (&'a str, Field<'a>)>, out: &mut Vec<u8>) {
    out.push(b'{');
    for (index, (name, value)) in members.enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write_label(name, out);
        value.write(out);
    }
    out.push(b'}');
}

/// A string's JSON.
pub(crate) fn string(text: &str) -> String {
    build(|out| {
        // Room for the usual share of escapes, and for the writer's padding.
        out.reserve(text.len() + text.len() / 4 + 48);
        write_string(text, out);
    })
}

/// An object's JSON.
pub(crate) fn object<'a>(members: impl Iterator<Item = (&'a str, Field<'a>)>) -> String {
    build(|out| write_object(members, out))
}

/// An array's JSON.
pub(crate) fn array<'a>(elements: impl IntoIterator<Item = Field<'a>>) -> String {
    format!("[{}]", elements.into_iter().map(Field::to_json).collect::<Vec<_>>().join(","))
}

/// The members of an object in order, each name once with its last value. `None` for anything else.
pub(crate) fn members(json: &str) -> Option<Vec<(Cow<'_, str>, Field<'_>)>> {
    let bytes = json.as_bytes();
    let past = |mark: u8, at: usize| {
        let at = scan::skip_space(bytes, at);
        (bytes.get(at) == Some(&mark)).then(|| scan::skip_space(bytes, at + 1))
    };
    let mut members = IndexMap::with_capacity_and_hasher(8, foldhash::fast::RandomState::default());
    let mut end = past(b'{', 0)?;
    let mut next = Some(end).filter(|&at| bytes.get(at) != Some(&b'}'));
    while let Some(start) = next {
        let (name_end, label_end) = scan::label_end(bytes, start)?;
        let field;
        (field, end) = value(json, scan::skip_space(bytes, label_end))?;
        members.insert(text::unescaped(&json[start + 1..name_end - 1]), field);
        next = past(b',', end);
    }
    (past(b'}', end)? == json.len()).then(|| members.into_iter().collect())
}
