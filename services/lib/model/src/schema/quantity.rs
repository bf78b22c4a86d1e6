//! Sizes and durations, such as `10MB` and `4h`.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

const MEGABYTE: f64 = 1024.0 * 1024.0;
/// A century: far enough that adding it to a clock cannot overflow.
const MAX_SECONDS: f64 = 100.0 * 365.0 * 86400.0;

/// What a bare number counts.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    Bytes,
    Megabytes,
    Seconds,
    Millis,
}

/// Reads a quantity into what serde expects for a `u64` of bytes or a `Duration`.
pub fn read(text: &str, bare: Unit) -> Result<Value, &'static str> {
    let text = text.trim().to_ascii_lowercase();
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let number = number.parse::<f64>().ok();
    let scaled = |factor: Option<f64>| Some(number? * factor?);
    match bare {
        Unit::Bytes | Unit::Megabytes => scaled(bytes_in(unit.trim(), bare))
            .map(|bytes| json!(bytes as u64))
            .ok_or("must be a size, such as 512KB or 10MB"),
        Unit::Seconds | Unit::Millis => scaled(seconds_in(unit.trim(), bare))
            .filter(|seconds| *seconds <= MAX_SECONDS)
            .map(|seconds| json!(Duration::from_millis((seconds * 1000.0).round() as u64)))
            .ok_or("must be a duration of at most 100 years, such as 30s, 15m, 4h or 7d"),
    }
}

/// Whether a number, or a quantity that was read, is zero.
pub fn is_zero(value: &Value) -> bool {
    value.as_f64() == Some(0.0) || *value == json!(Duration::ZERO)
}

// As in Cribl, a kilobyte is 1024 bytes however it is spelt.
fn bytes_in(unit: &str, bare: Unit) -> Option<f64> {
    Some(match unit {
        "" if matches!(bare, Unit::Megabytes) => MEGABYTE,
        "" | "b" => 1.0,
        "k" | "kb" | "kib" => 1024.0,
        "m" | "mb" | "mib" => MEGABYTE,
        "g" | "gb" | "gib" => MEGABYTE * 1024.0,
        "t" | "tb" | "tib" => MEGABYTE * MEGABYTE,
        _ => return None,
    })
}

fn seconds_in(unit: &str, bare: Unit) -> Option<f64> {
    match unit {
        "" if matches!(bare, Unit::Millis) => Some(0.001),
        "ms" => Some(0.001),
        _ => crate::time::seconds_in(unit).map(|seconds| seconds as f64),
    }
}
