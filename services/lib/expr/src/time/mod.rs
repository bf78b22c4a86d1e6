//! Reading and writing timestamps. All times are epoch milliseconds.
//!
//! [`find`] recognises the spellings that logs use; [`Format`] follows a pattern of d3 format codes.

mod auto;
mod civil;
mod cursor;
mod format;
mod format_parse;
#[cfg(test)]
mod tests;
mod zone;

use std::cell::Cell;

use jiff::tz::TimeZone;

pub use auto::{NumericDate, find};
pub use format::Format;
pub use zone::{UnknownZone, zone};

/// What completes a timestamp that leaves something out.
#[derive(Clone, Copy, Debug)]
pub struct Context<'a> {
    /// The zone of times that state none.
    pub zone: &'a TimeZone,
    /// A missing year is the one that puts the time nearest to this.
    pub reference_ms: i64,
    /// `06/12/2024` is in December.
    pub day_first: bool,
    /// Is told if the time that [`find`] gives was written like that.
    pub witness: Option<&'a Cell<Option<NumericDate>>>,
}

impl Context<'_> {
    /// One in which the month comes first.
    pub fn new(zone: &TimeZone, reference_ms: i64) -> Context<'_> {
        Context { zone, reference_ms, day_first: false, witness: None }
    }
}

/// Reads a number as epoch seconds, milliseconds, microseconds or nanoseconds, whichever puts it before the year 5138.
pub fn from_epoch_number(n: f64) -> Option<i64> {
    let micros = match n.abs() {
        ..1e11 => n * 1e6,
        ..1e14 => n * 1e3,
        ..1e17 => n,
        ..1e20 => n / 1e3,
        _ => return None,
    };
    // Rounding at the microsecond absorbs the float's error: x.123 must not become x.122.
    Some((micros.round() as i64).div_euclid(1000))
}
