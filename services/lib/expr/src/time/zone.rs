//! Time zones by name, offset or abbreviation.

use jiff::tz::{Offset, TimeZone};

use super::cursor::Cursor;

/// A name that is no time zone.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown time zone {0:?}: use UTC, local, an IANA name such as Europe/Paris, or an offset such as +02:00")]
pub struct UnknownZone(pub String);

/// The zone that a setting names: `local`, `utc`, an IANA name, an offset or an abbreviation, in any letter case.
pub fn zone(name: &str, local: &TimeZone) -> Result<TimeZone, UnknownZone> {
    let upper = name.trim().to_ascii_uppercase();
    match upper.as_str() {
        "LOCAL" => return Ok(local.clone()),
        "" | "UTC" | "GMT" | "Z" => return Ok(TimeZone::UTC),
        _ => {}
    }
    let mut cursor = Cursor::new(&upper, 0);
    let written = cursor.zone().filter(|_| cursor.peek().is_none()).map(|zone| TimeZone::fixed(zone.offset));
    // `CET` is an IANA zone with summer time, but IANA's `GMT+0` family reverses the sign that people mean.
    let is_offset = upper.contains(['+', '-']) && written.is_some();
    let named = if is_offset { None } else { TimeZone::get(name.trim()).ok() };
    named.or(written).ok_or_else(|| UnknownZone(name.to_owned()))
}

/// A zone as written after a time.
#[derive(Clone, Copy)]
pub(super) struct WrittenZone {
    pub offset: Offset,
    /// Set for abbreviations that several regions share, so that the default zone can claim its own.
    pub shared_name: Option<&'static str>,
}

impl WrittenZone {
    pub fn from_minutes(minutes: i32) -> Option<WrittenZone> {
        Some(WrittenZone { offset: Offset::from_seconds(minutes * 60).ok()?, shared_name: None })
    }

    pub fn from_abbreviation(word: &[u8]) -> Option<WrittenZone> {
        let (minutes, shared_name) = match word {
            b"CST" => (-360, Some("CST")),
            b"CDT" => (-300, Some("CDT")),
            b"PST" => (-480, Some("PST")),
            b"IST" => (330, Some("IST")),
            b"Z" | b"UT" | b"UTC" | b"GMT" | b"WET" | b"utc" | b"gmt" => (0, None),
            b"HST" => (-600, None),
            b"AKST" => (-540, None),
            b"AKDT" => (-480, None),
            b"PDT" | b"MST" => (-420, None),
            b"MDT" => (-360, None),
            b"EST" => (-300, None),
            b"EDT" | b"AST" => (-240, None),
            b"NST" => (-210, None),
            b"ADT" | b"BRT" => (-180, None),
            b"NDT" => (-150, None),
            b"BST" | b"WEST" | b"CET" => (60, None),
            b"CEST" | b"EET" | b"SAST" => (120, None),
            b"EEST" | b"MSK" | b"IDT" => (180, None),
            b"PKT" => (300, None),
            b"HKT" | b"SGT" | b"AWST" => (480, None),
            b"JST" | b"KST" => (540, None),
            b"ACST" => (570, None),
            b"AEST" => (600, None),
            b"ACDT" => (630, None),
            b"AEDT" => (660, None),
            b"NZST" => (720, None),
            b"NZDT" => (780, None),
            _ => return None,
        };
        Some(WrittenZone { shared_name, ..WrittenZone::from_minutes(minutes)? })
    }
}
