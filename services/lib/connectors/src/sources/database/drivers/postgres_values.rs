//! PostgreSQL's types, and their values in its binary and text formats.

use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};
use sqlx::postgres::{PgTypeInfo, PgTypeKind};
use trawl_engine::DeclaredType;
use trawl_engine::rows::{Cell, Time};

/// From 1970 to 2000, where the binary format counts from.
const EPOCH_MICROS: i64 = 946_684_800_000_000;
/// The years -9999 to 9999, in microseconds since 1970.
const FOUR_DIGIT_YEARS: std::ops::Range<i64> = -377_705_116_800_000_000..253_402_300_800_000_000;
/// The calendar repeats every 400 years.
const CYCLE_MICROS: i128 = 146_097 * 86_400_000_000;

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    Bool,
    Int,
    Real,
    Double,
    Numeric,
    Text,
    Json,
    Jsonb,
    Bytes,
    Date,
    Timestamp {
        zoned: bool,
    },
    Array(Box<Type>),
    /// Delivered as it prints.
    Other,
}

impl Type {
    pub fn of(info: &PgTypeInfo) -> Type {
        const BOX_ARRAY: u32 = 1020;
        // The ids of the built-in types are fixed, in the server's pg_type.dat.
        match info.oid().map_or(0, |oid| oid.0) {
            16 => Type::Bool,
            17 => Type::Bytes,
            19 | 25 | 1042 | 1043 => Type::Text,
            20 | 21 | 23 => Type::Int,
            114 => Type::Json,
            700 => Type::Real,
            701 => Type::Double,
            1082 => Type::Date,
            1114 => Type::Timestamp { zoned: false },
            1184 => Type::Timestamp { zoned: true },
            1700 => Type::Numeric,
            3802 => Type::Jsonb,
            // Its elements are not separated by commas.
            BOX_ARRAY => Type::Other,
            // A type that the driver has not looked up has no kind to ask for.
            _ if info.to_string() == "?" => Type::Other,
            _ => match info.kind() {
                PgTypeKind::Array(element) => Type::Array(Box::new(Type::of(element))),
                PgTypeKind::Domain(base) => Type::of(base),
                _ => Type::Other,
            },
        }
    }

    /// What a parameter that is compared with it is cast to.
    pub fn sql_name(&self) -> &'static str {
        match self {
            Type::Int => "int8",
            Type::Real => "float4",
            Type::Double => "float8",
            Type::Numeric => "numeric",
            Type::Date => "date",
            Type::Timestamp { zoned: false } => "timestamp",
            Type::Timestamp { zoned: true } => "timestamptz",
            _ => "text",
        }
    }

    pub fn declared(&self) -> Option<DeclaredType> {
        match *self {
            Type::Numeric => Some(DeclaredType::Decimal),
            Type::Date => Some(DeclaredType::Date),
            Type::Timestamp { zoned } => Some(DeclaredType::Timestamp { zoned, nanos: false }),
            _ => None,
        }
    }

    pub fn is_read_in_binary(&self) -> bool {
        !matches!(self, Type::Numeric | Type::Date | Type::Array(_) | Type::Other)
    }

    /// Each arm calls `put` itself, so that its kind of cell is known where that is stored.
    #[inline(always)]
    pub fn read_binary(&self, bytes: &[u8], put: impl FnOnce(Cell<'_>)) -> Option<()> {
        match (self, bytes) {
            (Type::Bool, [truth]) => put(Cell::Bool(*truth != 0)),
            (Type::Int, &[a, b]) => put(Cell::Int(i16::from_be_bytes([a, b]).into())),
            (Type::Int, &[a, b, c, d]) => put(Cell::Int(i32::from_be_bytes([a, b, c, d]).into())),
            (Type::Int, _) => put(Cell::Int(i64::from_be_bytes(bytes.try_into().ok()?))),
            (Type::Real, _) => put(Cell::Real(f32::from_be_bytes(bytes.try_into().ok()?))),
            (Type::Double, _) => put(Cell::Double(f64::from_be_bytes(bytes.try_into().ok()?))),
            // SAFETY: ASCII is UTF-8. For short text it is far quicker to check.
            (Type::Text, _) if bytes.is_ascii() => put(Cell::Text(unsafe { str::from_utf8_unchecked(bytes) })),
            (Type::Text, _) => put(Cell::Text(simdutf8::basic::from_utf8(bytes).ok()?)),
            (Type::Json, json) | (Type::Jsonb, [1, json @ ..]) => put(Cell::Json(str::from_utf8(json).ok()?)),
            (Type::Bytes, _) => put(Cell::Bytes(bytes)),
            (&Type::Timestamp { zoned: is_utc }, _) => {
                let micros = i64::from_be_bytes(bytes.try_into().ok()?);
                match micros.checked_add(EPOCH_MICROS).filter(|since_1970| FOUR_DIGIT_YEARS.contains(since_1970)) {
                    Some(since) => put(Cell::Time(Time { since_1970: SignedDuration::from_micros(since), is_utc })),
                    None => put(Cell::Text(&far_timestamp(micros, is_utc)?)),
                }
            }
            _ => return None,
        }
        Some(())
    }

    /// The session prints times in ISO style and in UTC.
    pub fn read_text<'a>(&self, text: &'a str, scratch: &'a mut Vec<u8>) -> Option<Cell<'a>> {
        Some(match self {
            Type::Bool => Cell::Bool(text == "t"),
            Type::Int | Type::Numeric => Cell::Digits(text),
            Type::Real => Cell::Real(text.parse().ok()?),
            Type::Double => Cell::Double(text.parse().ok()?),
            Type::Json | Type::Jsonb => Cell::Json(text),
            Type::Timestamp { zoned: false } => text.parse().map_or(Cell::Text(text), |time| Cell::time(time, false)),
            Type::Timestamp { zoned: true } => {
                text.parse().map_or(Cell::Text(text), |time| Cell::time(Offset::UTC.to_datetime(time), true))
            }
            // One that does not count from 1 starts with its bounds, which only its text can keep.
            Type::Array(element) if text.starts_with('{') => {
                scratch.clear();
                write_array(element, text, scratch)?;
                Cell::Json(str::from_utf8(scratch).ok()?)
            }
            _ => Cell::Text(text),
        })
    }
}

#[cold]
fn far_timestamp(micros: i64, is_utc: bool) -> Option<String> {
    if let i64::MAX | i64::MIN = micros {
        return Some(if micros > 0 { "infinity" } else { "-infinity" }.into());
    }
    let since_1970 = i128::from(micros) + i128::from(EPOCH_MICROS);
    let alike = Offset::UTC.to_datetime(Timestamp::from_microsecond((since_1970 % CYCLE_MICROS) as i64).ok()?);
    let year = i128::from(alike.year()) + 400 * (since_1970 / CYCLE_MICROS);
    Some(format!("{year:+07}{}{}", &alike.to_string()[4..], if is_utc { "Z" } else { "" }))
}

/// Turns `{1,NULL,"a \"b\""}`, of any number of dimensions, into JSON.
fn write_array(element: &Type, mut text: &str, out: &mut Vec<u8>) -> Option<()> {
    let (mut value, mut scratch) = (String::new(), Vec::new());
    while let Some(first) = text.bytes().next() {
        let length = match first {
            b'{' | b'}' | b',' => {
                out.push(match first {
                    b'{' => b'[',
                    b'}' => b']',
                    comma => comma,
                });
                1
            }
            b'"' => {
                value.clear();
                let mut chars = text.char_indices().skip(1);
                let end = loop {
                    match chars.next()? {
                        (at, '"') => break at + 1,
                        (_, '\\') => value.push(chars.next()?.1),
                        (_, c) => value.push(c),
                    }
                };
                element.read_text(&value, &mut scratch)?.write(None, out);
                end
            }
            _ => {
                let bare = &text[..text.find([',', '}'])?];
                if bare == "NULL" { Cell::Null } else { element.read_text(bare, &mut scratch)? }.write(None, out);
                bare.len()
            }
        };
        text = &text[length..];
    }
    Some(())
}
