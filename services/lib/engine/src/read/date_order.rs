//! Decides once for a whole stream whether `06/12/2024` is in June or in December.
//!
//! The first date with a number above 12 decides, wherever it stands. Only a stream whose first dates leave the
//! question open is read ahead to find one, so other streams pay for a look at a few records and no more.

use std::io;
use std::sync::Arc;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use trawl_expr::time::NumericDate;

use super::Chunk;
use super::timestamp::Spelling;

/// A stream is taken to have no such dates after this many records, or this many times in other spellings.
const MOST_RECORDS: usize = 100;
const MOST_PLAIN: usize = 8;

#[derive(Default)]
pub struct DateOrder {
    day_first: Option<bool>,
    /// The time near which the stream is thought to end.
    pub reference_ms: Option<i64>,
    records: usize,
    plain: usize,
}

impl DateOrder {
    /// `day_first` is what an earlier read of the stream found.
    pub fn new(day_first: Option<bool>) -> DateOrder {
        DateOrder { day_first, ..DateOrder::default() }
    }

    /// The chunk's first numeric date, if it is the stream's first and leaves the order open.
    pub fn open_question(&mut self, chunk: &Chunk) -> Option<NumericDate> {
        for raw in chunk.raws() {
            if self.day_first.is_some() || self.records >= MOST_RECORDS || self.plain >= MOST_PLAIN {
                break;
            }
            self.records += 1;
            match chunk.rule.spelling(raw) {
                Spelling::Undated => {}
                Spelling::Plain => self.plain += 1,
                Spelling::Numeric(date) => {
                    (self.day_first, self.records) = (date.shows_day_first(), MOST_RECORDS);
                    return self.day_first.is_none().then_some(date);
                }
            }
        }
        None
    }

    /// Looks for the answer in a second reading of the stream. Returns a warning if that has none.
    pub fn survey(
        &mut self,
        first: NumericDate,
        chunks: impl Iterator<Item = io::Result<Chunk>>,
    ) -> io::Result<Option<String>> {
        let has_two_readings = |date: &NumericDate| date.first != date.second;
        let (mut example, mut last) = (Some(first).filter(has_two_readings), first);
        for chunk in chunks {
            let chunk = chunk?;
            for raw in chunk.raws() {
                let Spelling::Numeric(date) = chunk.rule.spelling(raw) else { continue };
                self.day_first = date.shows_day_first();
                if self.day_first.is_some() {
                    return Ok(None);
                }
                (example, last) = (example.or(Some(date).filter(has_two_readings)), date);
            }
        }
        self.day_first = self.by_reference(last);
        Ok(example.filter(|_| self.day_first.is_none()).map(|NumericDate { first, second, year }| {
            format!(
                "no date shows whether {first:02}/{second:02}/{year} has the day or the month first, so the month is \
                 taken to be. To settle it, give the breaker rule a timestamp format, such as \
                 `timestamp: {{type: format, format: '%d/%m/%Y %H:%M:%S'}}`"
            )
        }))
    }

    /// A log ends on the day that it was last written, give or take a zone. The other reading is weeks away.
    fn by_reference(&self, last: NumericDate) -> Option<bool> {
        let reference = self.reference_ms.map_or_else(|| Ok(Timestamp::now()), Timestamp::from_millisecond);
        let written = TimeZone::UTC.to_datetime(reference.ok()?).date();
        let fits = |month, day| {
            Date::new(last.year, month, day).is_ok_and(|date| date.duration_until(written).abs().as_hours() <= 24)
        };
        let day_first = fits(last.second, last.first);
        (day_first != fits(last.first, last.second)).then_some(day_first)
    }

    /// Has the chunk's events dated in this order, and its position remember it.
    pub fn apply(&self, chunk: &mut Chunk) {
        chunk.end.day_first = self.day_first;
        if self.day_first == Some(true) {
            Arc::make_mut(&mut chunk.rule).day_first = true;
        }
    }
}
