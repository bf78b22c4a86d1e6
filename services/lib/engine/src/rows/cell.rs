//! One value of a row, and its JSON. Stored fingerprints of rows depend on that JSON, byte for byte.

use core::fmt::NumBuffer;

use jiff::civil::DateTime;
use jiff::fmt::temporal::DateTimePrinter;
use jiff::tz::{AmbiguousOffset, TimeZone};

use crate::time::{EPOCH, Time};

/// One value, whichever database it came from.
#[derive(Clone, Copy, Debug)]
pub enum Cell<'a> {
    /// No value.
    Null,
    /// True or false.
    Bool(bool),
    /// An integer.
    Int(i64),
    /// A number of single precision.
    Real(f32),
    /// A number of double precision.
    Double(f64),
    /// A number in the database's own digits.
    Digits(&'a str),
    /// Text.
    Text(&'a str),
    /// Valid JSON.
    Json(&'a str),
    /// Binary data.
    Bytes(&'a [u8]),
    /// A timestamp.
    Time(Time),
}

impl<'a> Cell<'a> {
    #[inline(always)]
    pub(crate) fn integer(self) -> Option<i64> {
        if let Cell::Int(value) = self { Some(value) } else { None }
    }

    #[inline(always)]
    pub(crate) fn double(self) -> Option<f64> {
        if let Cell::Double(value) = self { Some(value) } else { None }
    }

    #[inline(always)]
    pub(crate) fn text(self) -> Option<&'a str> {
        if let Cell::Text(value) = self { Some(value) } else { None }
    }

    #[inline(always)]
    pub(crate) fn timestamp(self) -> Option<Time> {
        if let Cell::Time(value) = self { Some(value) } else { None }
    }

    /// A timestamp in UTC, or else without a zone.
    pub fn time(civil: DateTime, is_utc: bool) -> Self {
        Cell::Time(Time { since_1970: civil.duration_since(EPOCH), is_utc })
    }

    /// Appends it as JSON. A time without a zone is given the offset of `zone`.
    #[inline(always)]
    pub fn write(self, zone: Option<&TimeZone>, out: &mut Vec<u8>) {
        match self {
            Cell::Null => out.extend_from_slice(b"null"),
            Cell::Bool(truth) => out.extend_from_slice(if truth { b"true" } else { b"false" }),
            Cell::Int(number) => out.extend_from_slice(number.format_into(&mut NumBuffer::new()).as_bytes()),
            Cell::Real(number) if number.is_finite() => serde_json::to_writer(out, &number).expect("it is memory"),
            Cell::Double(number) if number.is_finite() => serde_json::to_writer(out, &number).expect("it is memory"),
            Cell::Real(number) => write_text(&number.to_string().replace("inf", "Infinity"), out),
            Cell::Double(number) => write_text(&number.to_string().replace("inf", "Infinity"), out),
            Cell::Digits(text) if text.ends_with(|c: char| c.is_ascii_digit()) => {
                out.extend_from_slice(text.as_bytes())
            }
            Cell::Digits(text) | Cell::Text(text) => write_text(text, out),
            // A line end in JSON can only be white space.
            Cell::Json(json) => out.extend(json.bytes().map(|byte| if byte < b' ' { b' ' } else { byte })),
            Cell::Bytes(bytes) => out.extend_from_slice(format!(r#""\\x{}""#, hex::encode(bytes)).as_bytes()),
            Cell::Time(time) => write_time(time, zone, out),
        }
    }
}

/// Whether JSON has it as it is.
#[inline]
pub(super) fn is_plain(text: &str) -> bool {
    // Without an early exit, the compiler checks many bytes at once.
    !text.bytes().fold(false, |found, byte| found | (byte < b' ') | (byte == b'"') | (byte == b'\\'))
}

#[inline]
fn write_text(text: &str, out: &mut Vec<u8>) {
    if !is_plain(text) {
        return serde_json::to_writer(out, text).expect("it is memory");
    }
    out.push(b'"');
    out.extend_from_slice(text.as_bytes());
    out.push(b'"');
}

fn write_time(time: Time, zone: Option<&TimeZone>, out: &mut Vec<u8>) {
    let civil = time.civil();
    out.push(b'"');
    DateTimePrinter::new().print_datetime(&civil, &mut *out).expect("it is memory");
    match zone {
        _ if time.is_utc => out.push(b'Z'),
        Some(zone) => out.extend_from_slice(offset_of(civil, zone).as_bytes()),
        None => {}
    }
    out.push(b'"');
}

/// A time that a clock change skips or repeats gets the offset from before the change.
fn offset_of(time: DateTime, zone: &TimeZone) -> String {
    let (AmbiguousOffset::Unambiguous { offset }
    | AmbiguousOffset::Gap { before: offset, .. }
    | AmbiguousOffset::Fold { before: offset, .. }) = zone.to_ambiguous_timestamp(time).offset();
    let text = offset.to_string();
    if text.contains(':') { text } else { text + ":00" }
}
