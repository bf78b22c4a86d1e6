//! Writes strings and times as JSON, and reads JSON strings back.

use core::fmt::NumBuffer;
use std::borrow::Cow;

use super::build;
use super::scan::{find_special, specials};

/// Appends `text` as a JSON string.
pub(crate) fn write_string(text: &str, out: &mut Vec<u8>) {
    out.push(b'"');
    for piece in text.as_bytes().chunks(32) {
        // Quotes come every few bytes in a `_raw` that is JSON. With padding, each copy has a fixed length.
        let mut padded = [b' '; 64];
        match <&[u8; 32]>::try_from(piece) {
            Ok(whole) => padded[..32].copy_from_slice(whole),
            Err(_) => padded[..piece.len()].copy_from_slice(piece),
        }
        let copy = |start: usize, end: usize, out: &mut Vec<u8>| {
            let length = out.len() + end - start;
            out.extend_from_slice(&padded[start..start + 32]);
            out.truncate(length);
        };
        let (mut found, mut at) = (padded.first_chunk().map_or(0, specials), 0);
        while found != 0 {
            let special = found.trailing_zeros() as usize;
            copy(at, special, out);
            match padded[special] {
                byte @ (b'"' | b'\\') => out.extend_from_slice(&[b'\\', byte]),
                b'\n' => out.extend_from_slice(b"\\n"),
                b'\r' => out.extend_from_slice(b"\\r"),
                b'\t' => out.extend_from_slice(b"\\t"),
                byte => out.extend_from_slice(format!("\\u{byte:04x}").as_bytes()),
            }
            (found, at) = (found & (found - 1), special + 1);
        }
        copy(at, piece.len(), out);
    }
    out.push(b'"');
}

/// Appends `"name":`.
pub(crate) fn write_label(name: &str, out: &mut Vec<u8>) {
    write_string(name, out);
    out.push(b':');
}

/// Appends valid JSON without its line ends and indentation. Neither can be part of a string.
pub(super) fn write_on_one_line(json: &str, out: &mut Vec<u8>) {
    let mut rest = json.as_bytes();
    while let Some(line_end) = memchr::memchr2(b'\n', b'\r', rest) {
        out.extend_from_slice(&rest[..line_end]);
        rest = rest[line_end..].trim_ascii_start();
    }
    out.extend_from_slice(rest);
}

/// Appends epoch milliseconds as seconds, with no trailing zeros.
pub(super) fn write_seconds(ms: i64, out: &mut Vec<u8>) {
    if ms < 0 {
        out.push(b'-');
    }
    let (seconds, fraction) = (ms.unsigned_abs() / 1000, ms.unsigned_abs() % 1000);
    out.extend_from_slice(seconds.format_into(&mut NumBuffer::new()).as_bytes());
    if fraction != 0 {
        let digit = |unit: u64| b'0' + (fraction / unit % 10) as u8;
        out.extend_from_slice(&[b'.', digit(100), digit(10), digit(1)]);
        while out.last() == Some(&b'0') {
            out.pop();
        }
    }
}

/// Puts U+FFFD in place of each half of a surrogate pair that lacks the other, in valid JSON.
pub(crate) fn mend_surrogates(mut json: &mut [u8]) {
    while let Some(backslash) = memchr::memchr(b'\\', json) {
        json = &mut json[backslash..];
        let half = |at: usize| match json.get(at..at + 4) {
            Some([b'\\', b'u', b'd' | b'D', digit]) => char::from(*digit).to_digit(16),
            _ => None,
        };
        let length = match (half(0), half(6)) {
            (Some(8..12), Some(12..)) => 12,
            (Some(8..), _) => {
                json[2..6].copy_from_slice(b"fffd");
                6
            }
            _ => 2,
        };
        json = &mut json[length..];
    }
}

/// The characters of a valid JSON string, given without its quotes.
pub(super) fn unescaped(content: &str) -> Cow<'_, str> {
    if content.contains('\\') { build(|out| write_unescaped(content, out)).into() } else { content.into() }
}

/// Appends the characters of a valid JSON string, given without its quotes. Half a surrogate pair becomes U+FFFD.
pub(crate) fn write_unescaped(content: &str, out: &mut Vec<u8>) {
    let bytes = content.as_bytes();
    let unit_at = |at: usize| u16::from_str_radix(content.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    out.reserve(bytes.len());
    let mut at = 0;
    while let Some(backslash) = find_special(bytes, at) {
        out.extend_from_slice(&bytes[at..backslash]);
        at = backslash + 2;
        match bytes[backslash + 1] {
            b'b' => out.push(0x08),
            b'f' => out.push(0x0c),
            b'n' => out.push(b'\n'),
            b'r' => out.push(b'\r'),
            b't' => out.push(b'\t'),
            b'u' => {
                let units = [backslash, backslash + 6].into_iter().map_while(unit_at);
                let character = char::decode_utf16(units).next().and_then(Result::ok);
                let character = character.unwrap_or(char::REPLACEMENT_CHARACTER);
                out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
                at = backslash + 6 * character.len_utf16();
            }
            byte => out.push(byte),
        }
    }
    out.extend_from_slice(&bytes[at..]);
}
