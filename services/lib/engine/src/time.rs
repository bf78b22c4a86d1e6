//! A timestamp at full precision, and the quick way to read its commonest spelling.

use jiff::SignedDuration;
use jiff::civil::{DateTime, date};
use jiff::tz::Offset;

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
        // Checking them all at once spares a branch for each.
        let fits = |(&byte, &shape): (&u8, &u8)| if shape == b'0' { byte.is_ascii_digit() } else { byte == shape };
        if !head.iter().zip(b"0000-00-00T00:00:00").fold(true, |all, pair| all & fits(pair)) {
            return None;
        }
        let add = |number: i32, digit: &u8| digit.is_ascii_digit().then(|| number * 10 + i32::from(digit - b'0'));
        let nanos = match tail {
            [] => 0,
            [b'.', digits @ ..] => NANOS_OF_DIGIT.get(digits.len())? * digits.iter().try_fold(0, add)?,
            _ => return None,
        };
        let pair = |at: usize| ((head[at] - b'0') * 10 + (head[at + 1] - b'0')) as i8;
        let year = i16::from(pair(0)) * 100 + i16::from(pair(2));
        let second = DateTime::new(year, pair(5), pair(8), pair(11), pair(14), pair(17), 0).ok()?;
        // A timestamp ends a day before the calendar does.
        let seconds =
            Offset::UTC.to_timestamp(second).map_or_else(|_| second.duration_since(EPOCH), |at| at.as_duration());
        Some(Time { since_1970: SignedDuration::new(seconds.as_secs(), nanos), is_utc })
    }
}
