//! Reads a time that is written in a [`Format`].

use jiff::civil::{Date, ISOWeekDate, Weekday};
use jiff::{Span, Timestamp};

use super::Context;
use super::civil::{Civil, Clock, full_year, reference_date};
use super::cursor::{Cursor, MONTHS, WEEKDAYS};
use super::format::{Format, Item, width};

impl Format {
    /// The time at the start of `text`. Whatever follows it is ignored.
    pub fn parse(&self, text: &str, cx: &Context) -> Option<i64> {
        self.read(&mut Cursor::new(text, 0), cx)
    }

    /// The time that is the whole of `text`.
    pub fn parse_whole(&self, text: &str, cx: &Context) -> Option<i64> {
        let mut cursor = Cursor::new(text, 0);
        self.read(&mut cursor, cx).filter(|_| cursor.at == text.len())
    }

    /// The first time anywhere in `text` that does not start in the middle of a number.
    pub fn find(&self, text: &str, cx: &Context) -> Option<i64> {
        let bytes = text.as_bytes();
        (0..bytes.len())
            .filter(|&at| at == 0 || !(bytes[at - 1].is_ascii_digit() && bytes[at].is_ascii_digit()))
            .find_map(|at| self.read(&mut Cursor::new(text, at), cx))
    }

    fn read(&self, c: &mut Cursor, cx: &Context) -> Option<i64> {
        let start = c.at;
        let mut parts = Parts::default();
        let mut items = self.items.as_slice();
        loop {
            items = match items {
                // APIs print more, fewer or no fraction digits from one record to the next.
                [Item::Literal(mark @ ('.' | ',')), Item::Code('L' | 'f', _), rest @ ..] => {
                    parts.clock.millis = c.marked_fraction(&[*mark as u8]).unwrap_or(0);
                    rest
                }
                [Item::Code('S', _), rest @ ..]
                    if matches!(rest, [Item::Literal('Z') | Item::Code('Z' | 'z', _), ..]) =>
                {
                    parts.read_code('S', c)?;
                    parts.clock.millis = c.marked_fraction(b".").unwrap_or(0);
                    rest
                }
                [Item::Code(code, _), rest @ ..] => {
                    parts.read_code(*code, c)?;
                    rest
                }
                [Item::Literal(literal), rest @ ..] => {
                    c.word(literal.encode_utf8(&mut [0; 4]))?;
                    rest
                }
                [] if c.at == start || self.items.iter().all(|item| matches!(item, Item::Literal(_))) => return None,
                [] => return parts.resolve(cx),
            };
        }
    }
}

/// What the codes of a pattern have read.
#[derive(Default)]
struct Parts {
    epoch_ms: Option<i64>,
    year: Option<i32>,
    month: Option<i32>,
    day: Option<i32>,
    day_of_year: Option<i32>,
    /// The code that numbered the week, and the number.
    week: Option<(char, i32)>,
    /// Sunday is 0.
    weekday: Option<i32>,
    pm: Option<bool>,
    clock: Clock,
}

impl Parts {
    fn read_code(&mut self, code: char, c: &mut Cursor) -> Option<()> {
        match code {
            'a' | 'A' => self.weekday = Some(c.name(&WEEKDAYS)? as i32),
            'b' | 'B' => self.month = Some(c.name(&MONTHS)? as i32 + 1),
            'p' => self.pm = Some(c.meridiem()?),
            'f' => self.clock.millis = c.fraction()?,
            'Q' => self.epoch_ms = Some(c.digits(1, 15).filter(|_| !c.next_is(u8::is_ascii_digit))? as i64),
            's' => self.epoch_ms = Some(c.digits(1, 12).filter(|_| !c.next_is(u8::is_ascii_digit))? as i64 * 1000),
            'z' | 'Z' => {
                c.spaces();
                self.clock.zone = Some(c.zone()?);
            }
            _ => {
                c.spaces();
                let shortest = if matches!(code, 'Y' | 'G') { 4 } else { 1 };
                self.set_number(code, c.digits(shortest, width(code))? as i32);
            }
        }
        Some(())
    }

    fn set_number(&mut self, code: char, number: i32) {
        match code {
            'Y' | 'G' => self.year = Some(number),
            'y' | 'g' => self.year = Some(full_year(number)),
            'q' => self.month = self.month.or(Some(number * 3 - 2)),
            'm' => self.month = Some(number),
            'd' | 'e' => self.day = Some(number),
            'j' => self.day_of_year = Some(number),
            'U' | 'V' | 'W' => self.week = Some((code, number)),
            'u' | 'w' => self.weekday = Some(number % 7),
            'H' | 'I' => self.clock.hour = number,
            'M' => self.clock.minute = number,
            'S' => self.clock.second = number,
            _ => self.clock.millis = number,
        }
    }

    fn resolve(mut self, cx: &Context) -> Option<i64> {
        if let Some(ms) = self.epoch_ms {
            return Some(ms + i64::from(self.clock.millis)).filter(|ms| Timestamp::from_millisecond(*ms).is_ok());
        }
        if let Some(pm) = self.pm {
            self.clock.set_meridiem(pm);
        }
        let counted = self.day.is_none() && (self.day_of_year.is_some() || self.week.is_some());
        let (year, month, day) = if counted || (self.year, self.month) == (None, None) {
            let date = if counted { self.counted_date(cx)? } else { reference_date(cx)? };
            (Some(date.year().into()), date.month().into(), self.day.unwrap_or(date.day().into()))
        } else {
            (self.year, self.month.unwrap_or(1), self.day.unwrap_or(1))
        };
        Civil { year, month, day, clock: self.clock }.resolve(cx)
    }

    /// The date that a day of the year, or a week and a weekday, stand for.
    fn counted_date(&self, cx: &Context) -> Option<Date> {
        let year = match self.year {
            Some(year) => year as i16,
            None => reference_date(cx)?.year(),
        };
        let new_year = Date::new(year, 1, 1).ok()?;
        if let Some(day) = self.day_of_year {
            return new_year.with().day_of_year(day as i16).build().ok();
        }
        let (code, week) = self.week?;
        let week_start = i32::from(code != 'U');
        let weekday = self.weekday.unwrap_or(week_start);
        if code == 'V' {
            let weekday = Weekday::from_sunday_zero_offset(weekday as i8).ok()?;
            return Some(ISOWeekDate::new(year, week as i8, weekday).ok()?.date());
        }
        let first_week = (week_start - i32::from(new_year.weekday().to_sunday_zero_offset())).rem_euclid(7);
        new_year.checked_add(Span::new().days(first_week + (week - 1) * 7 + (weekday - week_start).rem_euclid(7))).ok()
    }
}
