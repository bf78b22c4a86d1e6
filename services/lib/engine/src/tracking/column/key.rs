//! A value of a tracking column, at its full precision.

use std::cmp::Ordering;
use std::fmt;

use jiff::civil::DateTime;
use serde::{Deserialize, Serialize};
use serde_json::Value;

const MAX_BYTES: usize = 255;

/// A decimal number, or a date with or without a time, in the text that its database takes back.
///
/// Times compare as text, which is how SQLite orders them, and right for any one spelling.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Key(Box<str>);

impl Key {
    /// `None` for any other text. A key has no character that could end a quoted string of SQL.
    pub fn new(text: &str) -> Option<Key> {
        let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
        let is_valid = if is_time(text) {
            text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'-' | b':' | b'.' | b'+' | b' ' | b'T' | b'Z'))
        } else {
            text.trim_prefix('-').splitn(2, '.').all(is_digits)
        };
        (is_valid && text.len() <= MAX_BYTES).then(|| Key(text.into()))
    }

    /// Reads a value of the state.
    pub fn from_json(value: &Value) -> Option<Key> {
        match value {
            Value::String(text) => Key::new(text.trim()),
            Value::Number(number) => Key::new(number.as_str()).or_else(|| Key::new(&number.as_f64()?.to_string())),
            _ => None,
        }
    }

    /// Its form in the state.
    pub fn to_json(&self) -> Value {
        self.0.parse().map_or_else(|_| self.as_str().into(), Value::Number)
    }

    /// Its text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether it is a whole number.
    pub fn is_integer(&self) -> bool {
        !is_time(&self.0) && !self.0.contains('.')
    }

    /// The date and time that it reads, if it is no number.
    pub fn time(&self) -> Option<DateTime> {
        is_time(&self.0).then(|| self.0.trim_end_matches('Z').parse().ok()).flatten()
    }
}

fn is_time(text: &str) -> bool {
    matches!(text.as_bytes(), [b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, _, ..])
}

/// What orders the absolute values of decimal numbers.
fn magnitude(number: &str) -> (usize, &str, &str) {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let whole = whole.trim_start_matches(['-', '0']);
    (whole.len(), whole, fraction.trim_end_matches('0'))
}

impl Ord for Key {
    fn cmp(&self, other: &Key) -> Ordering {
        let (a, b) = (self.as_str(), other.as_str());
        match (is_time(a), is_time(b)) {
            // A fraction follows the second at which it starts, and `.` sorts before `Z`.
            (true, true) => a.trim_end_matches('Z').cmp(b.trim_end_matches('Z')),
            (false, false) => {
                let (size_a, size_b) = (magnitude(a), magnitude(b));
                match (a.starts_with('-') && size_a != (0, "", ""), b.starts_with('-') && size_b != (0, "", "")) {
                    (false, false) => size_a.cmp(&size_b),
                    (true, true) => size_b.cmp(&size_a),
                    (a_is_negative, b_is_negative) => b_is_negative.cmp(&a_is_negative),
                }
            }
            (a_is_time, b_is_time) => a_is_time.cmp(&b_is_time),
        }
    }
}

impl PartialOrd for Key {
    fn partial_cmp(&self, other: &Key) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Key) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Key {}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
