//! Tells what text that starts with a bracket is: a document, an array to unroll, or just a line.

use jiter::{Jiter, JiterErrorType, JsonErrorType};
use memchr::{memchr2, memmem};

use super::json_scan::is_unclosed;
use super::line_breaks;

pub enum Validity {
    /// A whole value of this length.
    Whole(usize),
    /// Valid as far as it goes.
    Unfinished,
    Invalid,
}

pub fn validate(json: &[u8]) -> Validity {
    use JsonErrorType::{EofWhileParsingList, EofWhileParsingObject, EofWhileParsingString, EofWhileParsingValue};
    let mut parser = Jiter::new(json).with_allow_inf_nan();
    match parser.next_skip().map_err(|error| error.into_parts().error_type) {
        Ok(()) => Validity::Whole(parser.current_index()),
        Err(JiterErrorType::JsonError(
            EofWhileParsingList | EofWhileParsingObject | EofWhileParsingString | EofWhileParsingValue,
        )) => Validity::Unfinished,
        Err(_) => Validity::Invalid,
    }
}

/// The first line, and the text from the next one on.
fn split_line(text: &[u8]) -> (&[u8], &[u8]) {
    let (line, rest) = text.split_at(memchr2(b'\n', b'\r', text).unwrap_or(text.len()));
    (line.trim_ascii_end(), &rest[line_breaks(rest)..])
}

/// The first line, if the next one starts a value of its own rather than going on with it.
fn lone_line(head: &[u8]) -> Option<&[u8]> {
    let (line, rest) = split_line(head);
    (matches!(rest.first(), Some(b'{' | b'[')) && !matches!(line.last(), Some(b',' | b'['))).then_some(line)
}

/// Whether the first line is a cut-off record among JSON lines, which must not swallow those after it.
pub fn is_cut_line(head: &[u8]) -> bool {
    lone_line(head).is_some_and(|line| !line.ends_with(b":") && is_unclosed(line))
}

/// Whether an unfinished document is laid out over lines, or has not reached a line break. Otherwise it is a broken line.
pub fn may_be_continued(json: &[u8]) -> bool {
    let (line, rest) = split_line(json);
    match rest.first() {
        Some(next) => *next != b'{',
        None => line.len() == 1 || memchr2(b'\n', b'\r', json).is_none(),
    }
}

/// For `json_array`: whether `head` starts an array, and not a log line such as `[INFO] up` or `[4711] up`.
pub fn is_array(head: &[u8]) -> bool {
    if head[1..].trim_ascii_start().starts_with(b"{\"") {
        return !is_cut_line(head);
    }
    match validate(head) {
        Validity::Whole(length) => {
            matches!(split_line(&head[length..]).0.trim_ascii_start().first(), None | Some(b'{' | b'['))
        }
        Validity::Unfinished => true,
        Validity::Invalid => split_line(head).0 == b"[",
    }
}

/// For `json`: whether `head` starts an array of records, and not a file of JSON lines whose first is an array.
pub fn is_array_of_records(head: &[u8]) -> bool {
    matches!(head[1..].trim_ascii_start().first(), None | Some(b'{' | b']'))
        && lone_line(head).is_none()
        && !matches!(validate(head), Validity::Invalid)
}

/// For `json_array`: the length of the Markdown fence at the start of `head`. If `is_early` in the stream, that of
/// comments and fences instead, provided that an array or a document follows them.
pub fn wrapping(head: &[u8], is_early: bool) -> Option<usize> {
    let fence = |text: &[u8]| {
        let line = split_line(text).0;
        line.strip_prefix(b"```")?.iter().all(u8::is_ascii_alphanumeric).then_some(line.len())
    };
    let comment = |text: &[u8]| match text {
        [b'#', ..] | [b'/', b'/', ..] => Some(split_line(text).0.len()),
        [b'/', b'*', inside @ ..] => memmem::find(inside, b"*/").map(|length| length + 4),
        _ => None,
    };
    let mut rest = head;
    while is_early && let Some(length) = fence(rest).or_else(|| comment(rest)) {
        rest = rest[length..].trim_ascii_start();
    }
    let starts_json = match rest.first() {
        _ if rest.len() == head.len() => false,
        Some(b'[') => is_array(rest),
        first => first == Some(&b'{') && !matches!(validate(rest), Validity::Invalid),
    };
    if starts_json { Some(head.len() - rest.len()) } else { fence(head) }
}
