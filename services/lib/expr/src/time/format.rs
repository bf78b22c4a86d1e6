//! Patterns of d3 format codes, and writing a time in one. Reading is in `format_parse`.

use std::fmt::Write;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::cursor::{MONTHS, WEEKDAYS};

/// A pattern such as `%Y-%m-%dT%H:%M:%S.%LZ`.
#[derive(Clone, Debug)]
pub struct Format {
    pub(super) items: Vec<Item>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Item {
    Literal(char),
    /// A letter of `CODES`, and what pads it to its width.
    Code(char, Option<char>),
}

const CODES: &str = "aAbBdefgGHIjLmMpqQsSuUVwWyYzZ";

/// How many digits a numeric code has.
pub(super) fn width(code: char) -> usize {
    match code {
        'f' => 6,
        'G' | 'Y' => 4,
        'j' | 'L' => 3,
        'q' | 'u' | 'w' | 'Q' | 's' => 1,
        _ => 2,
    }
}

impl Format {
    /// Reads a pattern. As in d3, an unknown code stands for its own letter.
    pub fn new(d3: &str) -> Format {
        let mut items = Vec::new();
        let mut chars = d3.chars().peekable();
        while let Some(next) = chars.next() {
            if next != '%' {
                items.push(Item::Literal(next));
                continue;
            }
            let modifier = chars.next_if(|modifier| "-_0".contains(*modifier));
            let Some(code) = chars.next() else { break };
            let pad = match modifier {
                Some('-') => None,
                Some('_') => Some(' '),
                None if code == 'e' => Some(' '),
                _ => Some('0'),
            };
            match code {
                'c' => items.extend(Format::new("%x, %X").items),
                'x' => items.extend(Format::new("%-m/%-d/%Y").items),
                'X' => items.extend(Format::new("%-I:%M:%S %p").items),
                'F' => items.extend(Format::new("%Y-%m-%d").items),
                'T' => items.extend(Format::new("%H:%M:%S").items),
                _ if CODES.contains(code) => items.push(Item::Code(code, pad)),
                _ => items.push(Item::Literal(code)),
            }
        }
        Format { items }
    }

    /// Writes a time as the clocks of `zone` show it. A time outside the years -9999 to 9999 is the nearest inside.
    pub fn format(&self, ms: i64, zone: &TimeZone) -> String {
        let instant = Timestamp::from_millisecond(ms).unwrap_or(if ms < 0 { Timestamp::MIN } else { Timestamp::MAX });
        let offset = zone.to_offset(instant);
        let wall = offset.to_datetime(instant);
        let from_sunday = || i64::from(wall.weekday().to_sunday_zero_offset());
        let week = |days_into_week: i64| (i64::from(wall.day_of_year()) + 6 - days_into_week) / 7;
        let mut out = String::new();
        for item in &self.items {
            let (code, pad) = match *item {
                Item::Code(code, pad) => (code, pad),
                Item::Literal(literal) => {
                    out.push(literal);
                    continue;
                }
            };
            let mut number = |value: i64| push_padded(&mut out, value, width(code), pad);
            match code {
                'd' | 'e' => number(wall.day().into()),
                'f' => number(i64::from(wall.millisecond()) * 1000),
                'g' => number(i64::from(wall.iso_week_date().year()) % 100),
                'G' => number(wall.iso_week_date().year().into()),
                'H' => number(wall.hour().into()),
                'I' => number((i64::from(wall.hour()) + 11) % 12 + 1),
                'j' => number(wall.day_of_year().into()),
                'L' => number(wall.millisecond().into()),
                'm' => number(wall.month().into()),
                'M' => number(wall.minute().into()),
                'q' => number((i64::from(wall.month()) + 2) / 3),
                'Q' => number(ms),
                's' => number(ms.div_euclid(1000)),
                'S' => number(wall.second().into()),
                'u' => number(wall.weekday().to_monday_one_offset().into()),
                'U' => number(week(from_sunday())),
                'V' => number(wall.iso_week_date().week().into()),
                'w' => number(from_sunday()),
                'W' => number(week((from_sunday() + 6) % 7)),
                'y' => number(i64::from(wall.year()) % 100),
                'Y' => number(wall.year().into()),
                'a' => out.push_str(&WEEKDAYS[from_sunday() as usize][..3]),
                'A' => out.push_str(WEEKDAYS[from_sunday() as usize]),
                'b' => out.push_str(&MONTHS[wall.month() as usize - 1][..3]),
                'B' => out.push_str(MONTHS[wall.month() as usize - 1]),
                'p' => out.push_str(if wall.hour() < 12 { "AM" } else { "PM" }),
                _ => {
                    let minutes = i64::from(offset.seconds().abs()) / 60;
                    out.push(if offset.is_negative() { '-' } else { '+' });
                    push_padded(&mut out, minutes / 60 * 100 + minutes % 60, 4, Some('0'));
                }
            }
        }
        out
    }
}

fn push_padded(out: &mut String, value: i64, width: usize, pad: Option<char>) {
    match pad {
        Some(' ') => write!(out, "{value:width$}"),
        Some(_) => write!(out, "{value:0width$}"),
        None => write!(out, "{value}"),
    }
    .expect("a String accepts every write");
}
