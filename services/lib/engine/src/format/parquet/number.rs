//! Decides which Parquet type holds a JSON number without changing its value.

pub(super) enum Number {
    Int(i64),
    Float(f64),
    /// Only its own digits hold it.
    Long,
}

/// Whether a double holds `integer` and all its neighbours.
pub(super) fn fits_double(integer: i64) -> bool {
    integer.unsigned_abs() <= 1 << 53
}

/// Reads the commonest kind of number: digits only, too few to overflow.
#[inline(always)]
pub(super) fn short_integer(json: &str) -> Option<i64> {
    if json.len() > 18 {
        return None;
    }
    let mut integer = 0;
    for byte in json.bytes() {
        integer = integer * 10 + i64::from(char::from(byte).to_digit(10)?);
    }
    Some(integer)
}

/// Reads a number that is too short for a double to change.
#[inline(always)]
pub(super) fn short_decimal(json: &str) -> Option<f64> {
    let float = fast_float2::parse::<f64, _>(Some(json).filter(|json| json.len() <= 15)?).ok()?;
    float.is_normal().then_some(float)
}

/// Reads a valid JSON number.
#[inline]
pub(super) fn parse(json: &str) -> Number {
    if let Ok(integer) = json.parse() {
        return Number::Int(integer);
    }
    match fast_float2::parse::<f64, _>(json) {
        Ok(float) if json.len() <= 16 && float.is_normal() || holds(float, json) => Number::Float(float),
        _ => Number::Long,
    }
}

/// Whether `float` is the number that `json` means.
fn holds(float: f64, json: &str) -> bool {
    fn significant(number: &str) -> impl Iterator<Item = u8> {
        let mantissa = number.split(['e', 'E']).next().unwrap_or(number);
        mantissa.trim_matches(['-', '0', '.']).bytes().filter(u8::is_ascii_digit)
    }

    match significant(json).count() {
        0 => true,
        _ if !float.is_normal() || !json.contains(['.', 'e', 'E']) => false,
        1..=15 => true,
        // Programs print doubles with up to 17 digits. Only in a large number can the last be cents or units.
        16..=17 if float.abs() < 1e12 => true,
        digits => [format!("{float:e}"), format!("{float:.0$e}", digits.min(800) - 1)]
            .iter()
            .any(|printed| significant(printed).eq(significant(json))),
    }
}
