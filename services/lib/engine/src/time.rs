//! A timestamp at full precision, and the quick way to read its commonest spelling.

use std::cell::Cell;

use jiff::SignedDuration;
use jiff::civil::{Date, DateTime, date};
use wide::u8x16;

pub(crate) const EPOCH: DateTime = date(1970, 1, 1).at(0, 0, 0, 0);

/// What the last of so many digits after the point is worth.
const NANOS_OF_DIGIT: [i32; 10] = [0, 100_000_000, 10_000_000, 1_000_000, 100_000, 10_000, 1000, 100, 10, 1];

/// From 1970 to 2100.
const ORDINARY_SECONDS: std::ops::Range<i64> = 1..4_102_444_800;

/// A timestamp in a year of at most four digits.
#[derive(Clone, Copy, Debug)]
pub struct Time {
    /// What the calendar and the clock read, counted from 1970.
    pub since_1970: SignedDuration,
    /// Otherwise it has no zone.
    pub is_utc: bool,
}

impl Time {
    /// What the calendar and the clock read.
    pub fn civil(self) -> DateTime {
        EPOCH.saturating_add(self.since_1970)
    }

    /// Epoch milliseconds, taking it for UTC, unless its year is unusual for an event.
    #[inline]
    pub(crate) fn ordinary_ms(self) -> Option<i64> {
        let (seconds, fraction) = (self.since_1970.as_secs(), self.since_1970.subsec_millis());
        ORDINARY_SECONDS.contains(&seconds).then(|| seconds * 1000 + i64::from(fraction))
    }

    /// Reads `YYYY-MM-DDTHH:MM:SS[.f…][Z]` and nothing else, which is several times faster than a general parser.
    #[inline]
    pub(crate) fn from_plain_iso(text: &str) -> Option<Time> {
        let (local, is_utc) = text.strip_suffix('Z').map_or((text, false), |local| (local, true));
        let (head, tail) = local.as_bytes().split_first_chunk::<19>()?;
        if !(fits(head.first_chunk()?, *b"0000-00-00T00:00") && fits(head.last_chunk()?, *b"0-00-00T00:00:00")) {
            return None;
        }
        let add = |number: i32, digit: &u8| digit.is_ascii_digit().then(|| number * 10 + i32::from(digit - b'0'));
        let nanos = match tail {
            [] => 0,
            [b'.', digits @ ..] => NANOS_OF_DIGIT.get(digits.len())? * digits.iter().try_fold(0, add)?,
            _ => return None,
        };
        let pair = |at: usize| (head[at] - b'0') * 10 + (head[at + 1] - b'0');
        let (hour, minute, second) = (i64::from(pair(11)), i64::from(pair(14)), i64::from(pair(17)));
        let midnight =
            midnight([pair(0), pair(2), pair(5), pair(8)]).filter(|_| hour < 24 && minute.max(second) < 60)?;
        Some(Time { since_1970: SignedDuration::new(midnight + hour * 3600 + minute * 60 + second, nanos), is_utc })
    }
}

/// Whether there is a digit for each `0` of the shape, and its other characters as they are.
#[inline(always)]
fn fits(text: &[u8; 16], shape: [u8; 16]) -> bool {
    let above = u8x16::from_array(*text) - u8x16::from_array(shape);
    above.min(u8x16::from_array(shape.map(|byte| if byte == b'0' { 9 } else { 0 }))) == above
}

/// When a day begins, in seconds since 1970. Neighbouring events mostly share it.
#[inline]
fn midnight(digits @ [century, year, month, day]: [u8; 4]) -> Option<i64> {
    thread_local!(static LAST: Cell<([u8; 4], i64)> = const { Cell::new(([19, 70, 1, 1], 0)) });
    if LAST.get().0 != digits {
        let day = Date::new(i16::from(century) * 100 + i16::from(year), month as i8, day as i8).ok()?;
        LAST.set((digits, day.duration_since(EPOCH.date()).as_secs()));
    }
    Some(LAST.get().1)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::tests::seeded(500))]

        #[test]
        fn the_quick_way_agrees_with_the_library(
            text in r"(0000|1969|2024|9999)-[01][0-3]-[0-3][019]T[0-2][034]:[056]0:[05]9(\.[0-9]{1,9})?",
        ) {
            prop_assert_eq!(Time::from_plain_iso(&text).map(Time::civil), text.parse().ok());
        }
    }
}
