//! Turns a date and a time of day, as written, into an instant.

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};

use super::Context;
use super::zone::WrittenZone;

/// A written timestamp whose numbers are not yet checked.
#[derive(Clone, Copy, Default)]
pub(super) struct Civil {
    pub year: Option<i32>,
    pub month: i32,
    pub day: i32,
    pub clock: Clock,
}

/// A written time of day.
#[derive(Clone, Copy, Default)]
pub(super) struct Clock {
    pub hour: i32,
    pub minute: i32,
    pub second: i32,
    pub millis: i32,
    pub zone: Option<WrittenZone>,
}

impl Clock {
    /// Applies `AM` or `PM`. An hour past 12 already says which it is.
    pub fn set_meridiem(&mut self, pm: bool) {
        if self.hour <= 12 {
            self.hour = self.hour % 12 + if pm { 12 } else { 0 };
        }
    }
}

/// The year that two digits stand for, as in POSIX.
pub(super) fn full_year(two_digits: i32) -> i32 {
    two_digits + if two_digits > 68 { 1900 } else { 2000 }
}

/// The date of the context's reference time, in its zone.
pub(super) fn reference_date(cx: &Context) -> Option<Date> {
    Some(cx.zone.to_datetime(Timestamp::from_millisecond(cx.reference_ms).ok()?).date())
}

impl Civil {
    /// The instant, or `None` if there is no such date or time.
    #[inline]
    pub fn resolve(&self, cx: &Context) -> Option<i64> {
        if let Some(year) = self.year {
            return self.in_year(year, cx);
        }
        let near = i32::from(reference_date(cx)?.year());
        let reach = if (self.month, self.day) == (2, 29) { 4 } else { 1 };
        (near - reach..=near + reach)
            .filter_map(|year| self.in_year(year, cx))
            .min_by_key(|ms| ms.abs_diff(cx.reference_ms))
    }

    fn in_year(&self, year: i32, cx: &Context) -> Option<i64> {
        let Clock { hour, minute, second, millis, zone } = self.clock;
        let small = |n: i32| i8::try_from(n).ok();
        // A leap second is the start of the next minute.
        let leap = i32::from(second == 60);
        let wall = DateTime::new(
            i16::try_from(year).ok()?,
            small(self.month)?,
            small(self.day)?,
            small(hour)?,
            small(minute)?,
            small(second - leap)?,
            0,
        )
        .ok()?;
        let in_default_zone = || cx.zone.to_timestamp(wall).ok();
        let instant = match zone {
            None => in_default_zone()?,
            Some(written) => written
                .shared_name
                .and_then(|name| in_default_zone().filter(|at| cx.zone.to_offset_info(*at).abbreviation() == name))
                .or_else(|| written.offset.to_timestamp(wall).ok())?,
        };
        Some((instant.as_second() + i64::from(leap)) * 1000 + i64::from(millis))
    }
}
