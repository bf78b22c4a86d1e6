//! Columns whose type their source declares, since JSON has no way to: times, dates, decimals and unsigned integers.

use std::ops::Range;

use jiff::civil::Date;
use jiff::{SignedDuration, Timestamp};
use parquet::basic::{LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::file::statistics::{Statistics, ValueStatistics};
use parquet::schema::types::Type;

use super::column::Values;
use super::kind::Kind;
use super::strings::Strings;
use crate::json::{self, Field};
use crate::time::{EPOCH, Time};

/// The most digits that 16 bytes hold, and that common readers take.
const DECIMAL_DIGITS: u8 = 38;

/// What a field's values are. One that does not fit makes its column JSON, as with any other type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DeclaredType {
    /// ISO 8601 text.
    Timestamp {
        /// It has an offset.
        zoned: bool,
        /// Microseconds are too coarse for it.
        nanos: bool,
    },
    /// ISO 8601 text.
    Date,
    /// Numbers without an exponent.
    Decimal,
    /// Numbers of 64 bits.
    Unsigned,
}

/// A declared type, and for a decimal the most digits seen on each side of the point.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Declared {
    of: DeclaredType,
    whole: u8,
    pub scale: u8,
}

impl Declared {
    /// The type that holds the values of both.
    pub fn widened(self, other: Declared) -> Option<Declared> {
        let (whole, scale) = (self.whole.max(other.whole), self.scale.max(other.scale));
        (self.of == other.of && whole + scale <= DECIMAL_DIGITS).then_some(Declared { whole, scale, ..self })
    }

    /// The units of `time`, if the type holds it exactly.
    #[inline]
    pub fn ticks(self, Time { since_1970: since, is_utc }: Time) -> Option<i128> {
        let ticks = match self.of {
            DeclaredType::Timestamp { zoned, .. } if zoned != is_utc => return None,
            DeclaredType::Timestamp { nanos: true, .. } => since.as_nanos(),
            DeclaredType::Timestamp { .. } if since.subsec_nanos() % 1000 == 0 => since.as_micros(),
            _ => return None,
        };
        i64::try_from(ticks).is_ok().then_some(ticks)
    }

    /// Its entry in a file's schema.
    pub fn field(self, name: &str) -> parquet::errors::Result<Type> {
        let of = |physical, logical| Type::primitive_type_builder(name, physical).with_logical_type(Some(logical));
        let (precision, scale) = (DECIMAL_DIGITS.into(), self.scale.into());
        let field = match self.of {
            DeclaredType::Timestamp { zoned, nanos } => of(
                Physical::INT64,
                LogicalType::timestamp(zoned, if nanos { TimeUnit::NANOS } else { TimeUnit::MICROS }),
            ),
            DeclaredType::Date => of(Physical::INT32, LogicalType::Date),
            DeclaredType::Decimal => of(Physical::FIXED_LEN_BYTE_ARRAY, LogicalType::decimal(scale, precision))
                .with_length(size_of::<i128>() as i32)
                .with_precision(precision)
                .with_scale(scale),
            DeclaredType::Unsigned => of(Physical::INT64, LogicalType::integer(64, false)),
        };
        field.with_repetition(Repetition::OPTIONAL).build()
    }
}

/// Values of a declared type, as counts of its least unit.
pub(super) struct Typed {
    pub declared: Declared,
    pub units: Vec<i128>,
}

impl Typed {
    pub fn new(of: DeclaredType) -> Typed {
        Typed::empty(Declared { of, whole: 0, scale: 0 })
    }

    pub fn empty(declared: Declared) -> Typed {
        Typed { declared, units: Vec::new() }
    }

    pub fn kind(&self) -> Kind {
        Kind::Declared(self.declared)
    }

    /// Appends `value` if the type holds it exactly.
    fn push(&mut self, value: Field<'_>) -> bool {
        let units = match (self.declared.of, value) {
            (DeclaredType::Timestamp { .. }, Field::Quoted(text)) => {
                read_time(json::unquote(text)).and_then(|time| self.declared.ticks(time))
            }
            (DeclaredType::Date, Field::Quoted(text)) => days(json::unquote(text)),
            (DeclaredType::Decimal, Field::Json(number)) => self.scaled(number),
            (DeclaredType::Unsigned, Field::Json(number)) => number.parse::<u64>().ok().map(i128::from),
            _ => None,
        };
        self.units.extend(units);
        units.is_some()
    }

    fn scaled(&mut self, number: &str) -> Option<i128> {
        let digits = number.trim_start_matches('-');
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let whole = whole.trim_start_matches('0');
        let count = |part: &str| u8::try_from(part.len()).ok().filter(|&count| count <= DECIMAL_DIGITS);
        let wider =
            self.declared.widened(Declared { whole: count(whole)?, scale: count(fraction)?, ..self.declared })?;
        let add = |units: i128, digit: char| Some(units * 10 + i128::from(digit.to_digit(10)?));
        let units = whole.chars().chain(fraction.chars()).try_fold(0, add)?;
        self.widen(wider);
        let sign = if number.starts_with('-') { -1 } else { 1 };
        Some(sign * units * 10_i128.pow(u32::from(wider.scale) - fraction.len() as u32))
    }

    /// `wider` must hold every value.
    pub fn widen(&mut self, wider: Declared) {
        if wider.scale > self.declared.scale {
            let factor = 10_i128.pow((wider.scale - self.declared.scale).into());
            self.units.iter_mut().for_each(|units| *units *= factor);
        }
        self.declared = wider;
    }

    pub fn write_plain(&self, span: Range<usize>, out: &mut Vec<u8>) {
        let units = self.units[span].iter();
        match self.declared.of {
            DeclaredType::Date => out.extend(units.flat_map(|&days| (days as i32).to_le_bytes())),
            DeclaredType::Decimal => out.extend(units.flat_map(|units| units.to_be_bytes())),
            _ => out.extend(units.flat_map(|&units| (units as i64).to_le_bytes())),
        }
    }

    /// Only times and dates get bounds: the others sort in a way that the footer does not declare.
    pub fn statistics(&self, nulls: usize) -> Statistics {
        fn of<T>(bound: [Option<T>; 2], nulls: usize) -> ValueStatistics<T> {
            let [min, max] = bound;
            ValueStatistics::new(min, max, None, Some(nulls as u64), false)
        }
        let bounds = || {
            let widen = |[min, max]: [i64; 2], &units: &i128| [min.min(units as i64), max.max(units as i64)];
            self.units.iter().fold([i64::MAX, i64::MIN], widen).map(|bound| self.units.first().map(|_| bound))
        };
        match self.declared.of {
            DeclaredType::Timestamp { .. } => Statistics::Int64(of(bounds(), nulls)),
            DeclaredType::Date => Statistics::Int32(of(bounds().map(|n| n.map(|n| n as i32)), nulls)),
            DeclaredType::Decimal => Statistics::FixedLenByteArray(of([None, None], nulls)),
            DeclaredType::Unsigned => Statistics::Int64(of([None, None], nulls)),
        }
    }

    pub fn into_json(self) -> Strings {
        let mut strings = Strings::default();
        for units in self.units {
            let json = match self.declared.of {
                DeclaredType::Timestamp { zoned, nanos } => {
                    let since = SignedDuration::from_nanos_i128(if nanos { units } else { units * 1000 });
                    format!("\"{}{}\"", EPOCH.saturating_add(since), if zoned { "Z" } else { "" })
                }
                DeclaredType::Date => {
                    format!("\"{}\"", EPOCH.saturating_add(SignedDuration::from_hours(24 * units as i64)).date())
                }
                DeclaredType::Decimal | DeclaredType::Unsigned => decimal_text(units, self.declared.scale),
            };
            strings.push(json.as_bytes());
        }
        strings
    }
}

impl Values {
    /// Appends to a column of a declared type. `None` if it has none, or has just given it up: a pipeline may have
    /// put something else under the name, which the first value shows.
    #[inline]
    pub(super) fn push_declared(&mut self, value: Field<'_>) -> Option<bool> {
        let Values::Typed(typed) = self else { return None };
        let fits = typed.push(value);
        if !fits && typed.units.is_empty() {
            *self = Values::Null;
            return None;
        }
        Some(fits)
    }
}

/// The number `units` × 10^-`scale`, with all its digits.
pub fn decimal_text(units: i128, scale: u8) -> String {
    let (sign, scale) = (if units < 0 { "-" } else { "" }, usize::from(scale));
    let digits = format!("{:01$}", units.unsigned_abs(), scale + 1);
    let (whole, fraction) = digits.split_at(digits.len() - scale);
    format!("{sign}{whole}{}{fraction}", if scale > 0 { "." } else { "" })
}

fn days(text: &str) -> Option<i128> {
    let day = text.parse::<Date>().ok().filter(|_| text.len() == 10)?;
    Some((day.duration_since(EPOCH.date()).as_hours() / 24).into())
}

fn read_time(text: &str) -> Option<Time> {
    let with_offset = || Some(Time { since_1970: text.parse::<Timestamp>().ok()?.as_duration(), is_utc: true });
    Time::from_plain_iso(text).or_else(with_offset)
}
