//! Finds a timestamp in text without being told its format.

use super::Context;
use super::civil::{Civil, Clock, full_year};
use super::cursor::{Cursor, MONTHS};
use super::zone::WrittenZone;

/// The time that `text` gives, in one pass over it.
///
/// A date that opens the text wins. Next comes the first date with a time of day, then the first date alone, and last
/// the first number that looks like an epoch time.
pub fn find(text: &str, cx: &Context) -> Option<i64> {
    let bytes = text.as_bytes();
    let (mut date_only, mut epoch) = (None, None);
    let chosen = |(ms, numbers)| {
        cx.witness.inspect(|witness| witness.set(numbers));
        ms
    };
    let mut opening = true;
    let mut at = 0;
    while let Some(&first) = bytes.get(at) {
        if !first.is_ascii_alphanumeric() {
            at += 1;
            continue;
        }
        let start = Cursor::new(text, at);
        let numeric = first.is_ascii_digit();
        let written = if numeric { starting_with_number(start, cx.day_first) } else { starting_with_month(start) };
        if let Some(Written { civil, has_clock, numbers }) = written
            && let Some(ms) = civil.resolve(cx)
        {
            if has_clock || opening {
                return Some(chosen((ms, numbers)));
            }
            date_only = date_only.or(Some((ms, numbers)));
        }
        opening = false;
        let stands_alone = at == 0 || !(bytes[at - 1].is_ascii_alphabetic() || bytes[at - 1] == b'.');
        if numeric && stands_alone && epoch.is_none() {
            epoch = epoch_number(start);
        }
        at += match numeric {
            true => bytes[at..].iter().take_while(|byte| byte.is_ascii_digit()).count(),
            false => bytes[at..].iter().take_while(|byte| byte.is_ascii_alphabetic()).count(),
        };
    }
    date_only.map(chosen).or(epoch)
}

/// A date such as `06/12/2024` or `06-12-2024`, whose spelling does not say which number is the month.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NumericDate {
    /// The day or the month.
    pub first: i8,
    /// The month or the day.
    pub second: i8,
    /// In full.
    pub year: i16,
}

impl NumericDate {
    /// Whether the day comes first, if one of the numbers is too large for a month.
    pub fn shows_day_first(self) -> Option<bool> {
        (self.first.max(self.second) > 12).then_some(self.first > 12)
    }
}

struct Written {
    civil: Civil,
    has_clock: bool,
    numbers: Option<NumericDate>,
}

impl Written {
    /// A date, and the time of day that follows it if one does.
    #[inline]
    fn dated(year: i32, month: i32, day: i32, mut rest: Cursor) -> Option<Written> {
        let clock = clock_after_date(&mut rest);
        // Without a time, `1234-5-6` or `2024-06-12ab` is more likely an id than a date.
        let runs_on = |next: &u8| next.is_ascii_alphabetic() && !b"TZ".contains(next);
        if clock.is_none() && (!is_recent(year) || rest.next_is(runs_on)) {
            return None;
        }
        let civil = Civil { year: Some(year), month, day, clock: clock.unwrap_or_default() };
        Some(Written { civil, has_clock: clock.is_some(), numbers: None })
    }
}

fn is_recent(year: i32) -> bool {
    (1970..2100).contains(&year)
}

#[inline]
fn starting_with_number(mut c: Cursor, day_first: bool) -> Option<Written> {
    let start = c.at;
    let first = c.digits(1, 8)? as i32;
    match c.at - start {
        4 => year_first(first, c),
        1 | 2 => day_then_name(first, c).or_else(|| year_last(first, c, day_first)),
        8 => compact(first, c),
        _ => None,
    }
}

/// `2024-06-12`, `2024/6/12`, `2024.06.12`, `2024-Jun-12`, `2024 Jun 12`.
#[inline]
fn year_first(year: i32, mut c: Cursor) -> Option<Written> {
    let separator = c.one_of(b"-/. ")?;
    let numbered = if separator == b' ' { None } else { c.number(1, 2) };
    let month = numbered.or_else(|| month_name(&mut c).filter(|_| is_recent(year)))?;
    c.one_of(&[separator])?;
    c.spaces();
    let day = c.number(1, 2)?;
    // `2024.1.3` alone is a version.
    Written::dated(year, month, day, c).filter(|written| written.has_clock || separator != b'.')
}

/// `20240612T162301Z`, `20240612162301`, `20240612 16:23:01`.
fn compact(date: i32, mut c: Cursor) -> Option<Written> {
    let year = Some(date / 10_000).filter(|year| is_recent(*year))?;
    let clock = clock_after_date(&mut c).or_else(|| {
        c.one_of(b"T_-");
        compact_clock(&mut c)
    })?;
    Some(Written {
        civil: Civil { year: Some(year), month: date / 100 % 100, day: date % 100, clock },
        has_clock: true,
        numbers: None,
    })
}

/// `12 Jun 2024`, `12/Jun/2024`, `12-JUN-24`, `12Jun2024`, and `12 Jun 16:23:01`.
fn day_then_name(day: i32, mut c: Cursor) -> Option<Written> {
    skip_ordinal(&mut c);
    c.one_of(b"-/.");
    c.spaces();
    let month = month_name(&mut c)?;
    let mut after_month = c;
    c.one_of(b"-/.,");
    c.spaces();
    if let Some(year) = c.number(4, 4) {
        return Written::dated(year, month, day, c);
    }
    if let Some(year) = c.number(2, 2) {
        let spaced = after_month.peek() == Some(b' ');
        if c.peek() != Some(b':') || !spaced {
            // `12 Jun 24 16:23:01 GMT` is RFC 822, but with no zone it is a number and then syslog's `Jun 24`.
            let is_date = |written: &Written| written.has_clock && (!spaced || written.civil.clock.zone.is_some());
            return Written::dated(full_year(year), month, day, c).filter(is_date);
        }
    }
    let clock = clock_after_date(&mut after_month)?;
    Some(Written { civil: Civil { year: None, month, day, clock }, has_clock: true, numbers: None })
}

/// `06/12/2024` and `06-12-2024` (in the given order, unless that cannot be), `12.06.2024` (day first), `6/12/24 16:23`.
fn year_last(first: i32, mut c: Cursor, day_first: bool) -> Option<Written> {
    let separator = c.one_of(b"/-.")?;
    let second = c.number(1, 2)?;
    c.one_of(&[separator])?;
    let (year, is_short) = match c.number(4, 4) {
        Some(year) if is_recent(year) => (year, false),
        None if separator == b'/' => (full_year(c.number(2, 2)?), true),
        _ => return None,
    };
    let (numbers, is_dotted) =
        (NumericDate { first: first as i8, second: second as i8, year: year as i16 }, separator == b'.');
    let day_first = numbers.shows_day_first().unwrap_or(day_first || is_dotted);
    let (month, day) = if day_first { (second, first) } else { (first, second) };
    let written = Written::dated(year, month, day, c).filter(|written| written.has_clock || !is_short)?;
    Some(Written { numbers: (!is_dotted).then_some(numbers), ..written })
}

/// `June 12, 2024 2:23 PM`, syslog's `Jun 12 16:23:01`, and ctime's `Jun 12 16:23:01 UTC 2024`.
fn starting_with_month(mut c: Cursor) -> Option<Written> {
    let month = month_name(&mut c)?;
    c.one_of(b"-/.");
    c.spaces();
    let day = c.number(1, 2)?;
    skip_ordinal(&mut c);
    let year_here = |c: &mut Cursor| {
        c.attempt(|c| {
            c.one_of(b",-/");
            c.spaces();
            c.number(4, 4).filter(|year| is_recent(*year))
        })
    };
    if let Some(year) = year_here(&mut c) {
        return Written::dated(year, month, day, c);
    }
    let mut clock = clock_after_date(&mut c)?;
    let year = year_here(&mut c).filter(|_| !c.next_is(|next| next.is_ascii_alphabetic() || b"-_".contains(next)));
    if year.is_some() && clock.zone.is_none() {
        clock.zone = zone_after_time(&mut c);
    }
    Some(Written { civil: Civil { year, month, day, clock }, has_clock: true, numbers: None })
}

fn month_name(c: &mut Cursor) -> Option<i32> {
    c.attempt(|c| c.name(&MONTHS).filter(|_| !c.next_is(u8::is_ascii_alphabetic)).map(|index| index as i32 + 1))
}

fn skip_ordinal(c: &mut Cursor) {
    ["st", "nd", "rd", "th"].iter().find_map(|suffix| c.word(suffix));
}

#[inline]
fn clock_after_date(c: &mut Cursor) -> Option<Clock> {
    c.attempt(|c| {
        let joint = c.one_of(b"Tt:_-,");
        let spaced = c.spaces();
        if spaced && (c.word("at").is_some() || c.one_of(b"-@").is_some()) {
            c.spaces();
        }
        if joint.is_none() && !spaced {
            return None;
        }
        c.attempt(|c| clock(c, joint == Some(b'T')))
            .or_else(|| joint.filter(|j| *j == b'T').and_then(|_| compact_clock(c)))
    })
}

/// `16:23`, `16:23:01.500`, `4:23:01 PM`, `16.23.01`, and after a `T` also `16-23-01`; each with its zone.
#[inline]
fn clock(c: &mut Cursor, after_t: bool) -> Option<Clock> {
    let hour = c.number(1, 2)?;
    let separator = c.one_of(if after_t { b":.-" } else { b":." })?;
    let minute = c.number(2, 2)?;
    let second = c.attempt(|c| c.one_of(&[separator]).and_then(|_| c.number(2, 2)));
    if second.is_none() && separator != b':' {
        return None;
    }
    let millis = second.and_then(|_| c.marked_fraction(b".").or_else(|| log_fraction(c)));
    let mut clock = Clock { hour, minute, second: second.unwrap_or(0), millis: millis.unwrap_or(0), zone: None };
    if c.peek() != Some(b'Z') {
        let meridiem = c.attempt(|c| {
            c.word("\u{202f}").or_else(|| c.word(" "));
            c.meridiem().filter(|_| ends_word(c))
        });
        if let Some(pm) = meridiem {
            clock.set_meridiem(pm);
        }
    }
    clock.zone = zone_after_time(c);
    Some(clock)
}

/// The `,500` of log4j and the `:500` of some appliances. In `16:23:01,200,GET` the number is a CSV column.
fn log_fraction(c: &mut Cursor) -> Option<i32> {
    c.attempt(|c| {
        let start = c.at;
        let millis = c.marked_fraction(b",:")?;
        let usual_length = matches!(c.at - start - 1, 3 | 6 | 9);
        let zone_follows = c.next_is(|next| b"Z+".contains(next));
        (zone_follows || usual_length && !c.next_is(|next| b",.".contains(next))).then_some(millis)
    })
}

fn compact_clock(c: &mut Cursor) -> Option<Clock> {
    let time = c.number(6, 6)?;
    let millis = c.marked_fraction(b".").unwrap_or(0);
    Some(Clock { hour: time / 10_000, minute: time / 100 % 100, second: time % 100, millis, zone: zone_after_time(c) })
}

#[inline]
fn zone_after_time(c: &mut Cursor) -> Option<WrittenZone> {
    c.attempt(|c| {
        let spaced = c.one_of(b" ").is_some();
        let (start, signed) = (c.at, c.next_is(|next| b"+-".contains(next)));
        let zone = c.zone()?;
        // After a space, ` -12` is a value and ` EST-fw1` is a host.
        let shortest = if spaced { 5 } else { 3 };
        let is_zone = if signed { c.at - start >= shortest } else { !spaced || ends_word(c) };
        is_zone.then_some(zone)
    })
}

fn ends_word(c: &Cursor) -> bool {
    !c.next_is(|next| next.is_ascii_alphanumeric() || b"-_=".contains(next))
}

/// Seconds, milliseconds, microseconds or nanoseconds between the years 2001 and 2065.
fn epoch_number(mut c: Cursor) -> Option<i64> {
    let start = c.at;
    if !c.next_is(|first| b"12".contains(first)) {
        return None;
    }
    let number = c.digits(10, 19)? as i64;
    if c.next_is(u8::is_ascii_alphanumeric) {
        return None;
    }
    match c.at - start {
        10 => Some(number * 1000 + i64::from(c.marked_fraction(b".").unwrap_or(0))),
        13 => Some(number),
        16 => Some(number / 1000),
        19 => Some(number / 1_000_000),
        _ => None,
    }
}
