//! Replaces the strings, numbers and other plain values in a field, and leaves all else as it is written.

use std::fmt::Write;

use super::datum::{Datum, container};
use crate::json::{self, Field};

/// A value that holds no others.
pub(super) struct Leaf<'l> {
    /// Dotted, from the top-level name on. An element's step is its index.
    pub path: &'l str,
    /// The last step.
    pub name: &'l str,
    /// How many objects and arrays are around it.
    pub depth: usize,
    pub value: Field<'l>,
}

/// The new value of the top-level field `name`, if `replace` gives one for any of its leaves.
///
/// It is one pass over the text, which also meets the values of a name that is repeated.
pub(super) fn replace(
    name: &str,
    value: Field<'_>,
    mut replace: impl FnMut(Leaf<'_>) -> Option<Datum<'static>>,
) -> Option<Datum<'static>> {
    let Some(text) = container(value) else { return replace(Leaf { path: name, name, depth: 0, value }) };
    // For each open container: where its members' steps start in `path`, and for an array its next index.
    let mut open: Vec<(usize, Option<usize>)> = Vec::new();
    let (mut path, mut out, mut copied, mut at, mut expects_name) = (name.to_owned(), String::new(), 0, 0, false);
    while let Some(&byte) = text.as_bytes().get(at) {
        let start = at;
        at += 1;
        match byte {
            b'}' | b']' => _ = open.pop(),
            b',' => expects_name = matches!(open.last(), Some((_, None))),
            b':' | b' ' | b'\t' | b'\n' | b'\r' => {}
            b'"' if expects_name => {
                let name;
                (name, at) = json::value(text, start)?;
                path.truncate(open.last()?.0);
                path.push_str(&name.string()?);
                expects_name = false;
            }
            _ => {
                if let Some((step, Some(index))) = open.last_mut() {
                    path.truncate(*step);
                    _ = write!(path, "{index}");
                    *index += 1;
                }
                if matches!(byte, b'{' | b'[') {
                    path.push('.');
                    open.push((path.len(), (byte == b'[').then_some(0)));
                    expects_name = byte == b'{';
                    continue;
                }
                let value;
                (value, at) = json::value(text, start)?;
                if let Some(new) =
                    replace(Leaf { path: &path, name: &path[open.last()?.0..], depth: open.len(), value })
                {
                    out.extend([&text[copied..start], &new.field().to_json()]);
                    copied = at;
                }
            }
        }
    }
    (copied > 0).then(|| Datum::Json(out + &text[copied..]))
}
