//! Time ranges, the ways to write a time, and cron schedules.

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ZonedDateTime};
use serde::{Deserialize, Serialize};

/// A half-open range of epoch milliseconds, `[earliest, latest)`. Either end may be unset.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TimeRange {
    /// The first instant inside.
    pub earliest_ms: Option<i64>,
    /// The first instant past the end.
    pub latest_ms: Option<i64>,
}

impl TimeRange {
    /// Resolves both ends, and refuses a range that ends before it starts.
    pub fn resolve(
        earliest: Option<&str>,
        latest: Option<&str>,
        now_ms: i64,
        zone: &TimeZone,
    ) -> Result<TimeRange, BadTime> {
        let end = |text: Option<&str>| text.map(|text| resolve(text, now_ms, zone)).transpose();
        let range = TimeRange { earliest_ms: end(earliest)?, latest_ms: end(latest)? };
        match (earliest, latest) {
            (Some(earliest), Some(latest)) if range.earliest_ms > range.latest_ms => {
                Err(BadTime(format!("earliest (`{earliest}`) is after latest (`{latest}`)")))
            }
            _ => Ok(range),
        }
    }

    /// Whether the instant is inside.
    pub fn contains(&self, ms: i64) -> bool {
        self.earliest_ms.is_none_or(|earliest| earliest <= ms) && self.latest_ms.is_none_or(|latest| ms < latest)
    }
}

/// Text that is not a time or a schedule. The message says how to write one.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct BadTime(String);

const SPELLINGS: &str = "write epoch seconds, ISO 8601 (2024-06-12T10:00:00Z), now, or an offset such as -5m@m";
const OUT_OF_RANGE: &str = "it is out of range";

/// Reads epoch seconds, ISO 8601, `now`, or offsets and snaps such as `-5m@m`, as epoch milliseconds.
///
/// `zone` is that of a date that states none, and of the calendar that offsets and snaps follow.
pub fn resolve(text: &str, now_ms: i64, zone: &TimeZone) -> Result<i64, BadTime> {
    let text = text.trim();
    let resolved = if text.len() == 8 && text.starts_with("20") && text.parse::<Date>().is_ok() {
        Err("it could be a date or epoch seconds; write a date with hyphens")
    } else if text.starts_with(|c: char| c.is_ascii_digit()) {
        absolute(text, zone).ok_or(SPELLINGS)
    } else {
        relative(text, now_ms, zone)
    };
    resolved.map(|time| time.as_millisecond()).map_err(|why| BadTime(format!("`{text}` is not a time: {why}")))
}

fn absolute(text: &str, zone: &TimeZone) -> Option<Timestamp> {
    if let Ok(number) = text.parse::<f64>() {
        // As seconds, anything larger would lie past the year 5000.
        let ms = if number < 1e11 { number * 1000.0 } else { number };
        return Timestamp::from_millisecond(ms.round() as i64).ok();
    }
    let iso =
        text.to_ascii_uppercase().replacen('/', "-", 2).replace(" UTC", "Z").replace(" +", "+").replace(" -", "-");
    iso.parse().ok().or_else(|| zone.to_timestamp(iso.parse::<DateTime>().ok()?).ok())
}

fn relative(text: &str, now_ms: i64, zone: &TimeZone) -> Result<Timestamp, &'static str> {
    let compact: String = text.split_whitespace().collect();
    let mut rest = match compact.split_at_checked(3) {
        Some((now, rest)) if now.eq_ignore_ascii_case("now") => rest,
        _ if compact.is_empty() => return Err(SPELLINGS),
        _ => &compact,
    };
    let mut time = Timestamp::from_millisecond(now_ms).map_err(|_| OUT_OF_RANGE)?.to_zoned_datetime(zone.clone());
    while !rest.is_empty() {
        let after = rest.strip_prefix(['+', '-', '@']).ok_or(SPELLINGS)?;
        let (term, next) = after.split_at(after.find(['+', '-', '@']).unwrap_or(after.len()));
        time = match rest.as_bytes()[0] {
            _ if term.is_empty() => return Err(SPELLINGS),
            b'@' => snap(&time, term)?,
            b'-' => offset(&time, -1, term)?,
            _ => offset(&time, 1, term)?,
        };
        rest = next;
    }
    Ok(time.timestamp())
}

#[derive(Clone, Copy)]
enum Unit {
    Seconds(i64),
    Day,
    Week,
    Months(i8),
}

fn unit(name: &str) -> Result<Unit, &'static str> {
    if name == "M" {
        return Err("M could be minutes (m) or months (mon)");
    }
    Ok(match name.to_ascii_lowercase().as_str() {
        "" | "s" | "sec" | "secs" | "second" | "seconds" => Unit::Seconds(1),
        "m" | "min" | "mins" | "minute" | "minutes" => Unit::Seconds(60),
        "h" | "hr" | "hrs" | "hour" | "hours" => Unit::Seconds(3600),
        "d" | "day" | "days" => Unit::Day,
        "w" | "week" | "weeks" => Unit::Week,
        "mon" | "month" | "months" => Unit::Months(1),
        "q" | "qtr" | "qtrs" | "quarter" | "quarters" => Unit::Months(3),
        "y" | "yr" | "yrs" | "year" | "years" => Unit::Months(12),
        _ => return Err("use a whole number and one of the units s, m, h, d, w, mon, q and y"),
    })
}

/// The length of a unit of up to a week.
pub(crate) fn seconds_in(name: &str) -> Option<i64> {
    match unit(name).ok()? {
        Unit::Seconds(seconds) => Some(seconds),
        Unit::Day => Some(86_400),
        Unit::Week => Some(7 * 86_400),
        Unit::Months(_) => None,
    }
}

fn offset(time: &ZonedDateTime, sign: i64, term: &str) -> Result<ZonedDateTime, &'static str> {
    let (digits, name) = term.split_at(term.find(|c: char| !c.is_ascii_digit()).unwrap_or(term.len()));
    let count = sign * if digits.is_empty() { 1 } else { digits.parse::<u32>().map_err(|_| OUT_OF_RANGE)?.into() };
    let span = match unit(name)? {
        Unit::Seconds(seconds) => Span::new().try_seconds(count * seconds),
        Unit::Day => Span::new().try_days(count),
        Unit::Week => Span::new().try_weeks(count),
        Unit::Months(months) => Span::new().try_months(count * i64::from(months)),
    };
    span.and_then(|span| time.checked_add(span)).map_err(|_| OUT_OF_RANGE)
}

fn snap(time: &ZonedDateTime, term: &str) -> Result<ZonedDateTime, &'static str> {
    let (unit, weekday) = match term.as_bytes() {
        [b'w' | b'W', day @ b'0'..=b'7'] => (Unit::Week, i64::from(day - b'0')),
        _ => (unit(term)?, 0),
    };
    let today = time.date();
    let day = match unit {
        Unit::Seconds(step) => {
            // Going back by elapsed time stays in the same pass of an hour that daylight saving repeats.
            let past = i64::from(time.minute()) * 60 + i64::from(time.second());
            let span = Span::new().seconds(past % step).nanoseconds(time.subsec_nanosecond());
            return time.checked_sub(span).map_err(|_| OUT_OF_RANGE);
        }
        Unit::Day => Ok(today),
        Unit::Week => {
            let past = i64::from(today.weekday().to_sunday_zero_offset()) - weekday;
            today.checked_sub(Span::new().days(past.rem_euclid(7)))
        }
        Unit::Months(step) => Date::new(today.year(), today.month() - (today.month() - 1) % step, 1),
    };
    day.and_then(|day| day.to_zoned_datetime(time.time_zone().clone())).map_err(|_| OUT_OF_RANGE)
}

/// Reads five cron fields, or six with seconds first.
///
/// A schedule for every hour runs through both passes of an hour that daylight saving repeats. Any other names its
/// hours: a repeated one runs once, and a skipped one runs just after the gap.
pub fn cron(text: &str) -> Result<Cron, BadTime> {
    let parse = |rule| {
        let parser = CronParser::builder().seconds(Seconds::Optional).year(Year::Disallowed).sloppy_ranges(true);
        parser.fixed_time_rule(rule).build().parse(text.trim()).map_err(|why| {
            BadTime(format!("`{text}` is not a cron schedule of five fields, or six with seconds first: {why}"))
        })
    };
    let cron = parse(FixedTimeRule::All)?;
    let every_hour = (0..24).all(|hour| cron.pattern.hour_match(hour).unwrap_or(false));
    if every_hour { parse(FixedTimeRule::SingleValue) } else { Ok(cron) }
}
