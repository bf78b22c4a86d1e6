//! The time codes of a path, and the UTC period that their values add up to.

use std::ops::Range;

use jiff::civil::Date;
use jiff::fmt::strtime;
use jiff::tz::TimeZone;
use jiff::{Span, ToSpan};

const MONTH_NAME: &str = "(?i-u:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?\
    |sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)";

/// One time code.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Code {
    Year,
    ShortYear,
    Month,
    MonthName,
    Day,
    DayOfYear,
    Hour,
    ClockHour,
    Minute,
    Second,
    Epoch,
}

impl Code {
    pub fn from_letter(letter: char) -> Option<Self> {
        Some(match letter {
            'Y' => Self::Year,
            'y' => Self::ShortYear,
            'm' => Self::Month,
            'B' | 'b' => Self::MonthName,
            'd' | 'e' => Self::Day,
            'j' => Self::DayOfYear,
            'H' => Self::Hour,
            'I' => Self::ClockHour,
            'M' => Self::Minute,
            'S' => Self::Second,
            's' => Self::Epoch,
            _ => return None,
        })
    }

    /// A regular expression for the code's values. With `unpadded`, leading zeros may be left out.
    pub fn pattern(self, unpadded: bool) -> String {
        let zero = if unpadded { "[0 ]?" } else { "[0 ]" };
        match self {
            Self::Year => "[0-9]{4}".into(),
            Self::ShortYear => "[0-9]{2}".into(),
            Self::Month | Self::ClockHour => format!("1[0-2]|{zero}[1-9]"),
            Self::MonthName => MONTH_NAME.into(),
            Self::Day => format!("[12][0-9]|3[01]|{zero}[1-9]"),
            Self::DayOfYear => format!("[1-3][0-9][0-9]|{zero}[1-9][0-9]|{zero}{zero}[1-9]"),
            Self::Hour => format!("1[0-9]|2[0-3]|{zero}[0-9]"),
            Self::Epoch => "[0-9]{9,10}".into(),
            Self::Minute | Self::Second => format!("[1-5][0-9]|{zero}[0-9]"),
        }
    }
}

/// What a path has said of its date so far.
#[derive(Clone, Copy, Debug, Default)]
pub struct PathDate {
    year: Option<i16>,
    month: Option<i16>,
    day: Option<i16>,
    day_of_year: Option<i16>,
    hour: Option<i16>,
    minute: Option<i16>,
    second: Option<i16>,
    epoch: Option<i64>,
}

impl PathDate {
    /// Takes text that matched the code's pattern. A repeated code keeps its first value, by which folders were pruned.
    pub fn add(&mut self, code: Code, text: &str) {
        let text = text.trim();
        let number = text.parse::<i16>().ok();
        let (part, value) = match code {
            Code::Year => (&mut self.year, number),
            Code::ShortYear => (&mut self.year, strtime::parse("%y", text).ok().and_then(|date| date.year())),
            Code::Month => (&mut self.month, number),
            Code::MonthName => {
                (&mut self.month, strtime::parse("%b", &text[..3]).ok().and_then(|date| date.month()).map(i16::from))
            }
            Code::Day => (&mut self.day, number),
            Code::DayOfYear => (&mut self.day_of_year, number),
            Code::Hour => (&mut self.hour, number),
            // Morning or afternoon is not known, so the period stays the day.
            Code::ClockHour => return,
            Code::Epoch => return self.epoch = self.epoch.or(text.parse().ok()),
            Code::Minute => (&mut self.minute, number),
            Code::Second => (&mut self.second, number),
        };
        *part = part.or(value);
    }

    /// The narrowest period, in epoch milliseconds, that is sure to hold the date.
    /// `None` without a year, or for a day that the calendar does not have.
    pub fn period(&self) -> Option<Range<i64>> {
        if let Some(epoch) = self.epoch {
            return Some(epoch * 1000..(epoch + 1) * 1000);
        }
        let year = self.year?;
        let (date, length) = match (self.month, self.day, self.day_of_year) {
            (Some(month), Some(day), _) => (Date::new(year, month as i8, day as i8), None),
            (_, _, Some(day)) => (Date::new(year, 1, 1).and_then(|date| date.with().day_of_year(day).build()), None),
            (Some(month), None, None) => (Date::new(year, month as i8, 1), Some(1.month())),
            (None, _, None) => (Date::new(year, 1, 1), Some(1.year())),
        };
        let (offset, length) = length.map_or_else(|| self.within_day(), |length| (Span::new(), length));
        let start = date.ok()?.to_zoned_datetime(TimeZone::UTC).ok()?.checked_add(offset).ok()?;
        let end = start.checked_add(length).ok()?;
        Some(start.timestamp().as_millisecond()..end.timestamp().as_millisecond())
    }

    /// The period's start after midnight, and its length.
    fn within_day(&self) -> (Span, Span) {
        match (self.hour, self.minute, self.second) {
            (None, ..) => (Span::new(), 1.day()),
            (Some(hour), None, _) => (hour.hours(), 1.hour()),
            (Some(hour), Some(minute), None) => (hour.hours().minutes(minute), 1.minute()),
            (Some(hour), Some(minute), Some(second)) => (hour.hours().minutes(minute).seconds(second), 1.second()),
        }
    }
}
