//! Numbers, sizes and times as people read them. Times are in UTC.

use bytesize::ByteSize;
use indicatif::HumanCount;
use maud::{Html, html};
use prost_types::Timestamp;
use trawl_proto::{millis, now_ms};

/// Stands in for a value that there is not.
pub const NONE: &str = "–";

pub fn number(number: impl Into<u64>) -> String {
    HumanCount(number.into()).to_string()
}

/// `1 job`, `2,000 jobs`.
pub fn count(count: impl Into<u64>, noun: &str) -> String {
    let count = count.into();
    format!("{} {noun}{}", number(count), if count == 1 { "" } else { "s" })
}

pub fn size(bytes: u64) -> String {
    ByteSize(bytes).display().si().to_string()
}

/// A length of time, in its one or two largest units.
pub fn span(ms: i64) -> String {
    let (ms, seconds) = (ms.max(0), ms.max(0) / 1000);
    let pair = |large, unit, small, small_unit| match small {
        0 => format!("{large} {unit}"),
        _ => format!("{large} {unit} {small} {small_unit}"),
    };
    match seconds {
        0 => format!("{ms} ms"),
        1..10 if ms % 1000 >= 100 => format!("{seconds}.{} s", ms % 1000 / 100),
        1..60 => format!("{seconds} s"),
        60..3600 => pair(seconds / 60, "min", seconds % 60, "s"),
        3600..86_400 => pair(seconds / 3600, "h", seconds / 60 % 60, "min"),
        _ => pair(seconds / 86_400, "d", seconds / 3600 % 24, "h"),
    }
}

pub fn strftime(ms: i64, format: &str) -> String {
    jiff::Timestamp::from_millisecond(ms).map_or_else(|_| NONE.into(), |time| time.strftime(format).to_string())
}

pub fn date_time(ms: i64) -> String {
    strftime(ms, "%Y-%m-%d %H:%M:%S")
}

pub fn time(time: Option<Timestamp>) -> String {
    time.map_or_else(|| NONE.into(), |time| date_time(millis(time)))
}

/// `5 min ago` or `in 5 min`, with the time itself on hover.
pub fn relative(time: Option<Timestamp>) -> Html {
    let Some(time) = time else { return html! { (NONE) } };
    let ahead = millis(time) - now_ms();
    let unit = if ahead.abs() < 60_000 { 1000 } else { 60_000 };
    let distance = span(ahead.abs() / unit * unit);
    html! {
        time datetime=(time.to_string()) title={ (date_time(millis(time))) " UTC" } {
            @match ahead {
                -999..1000 => "now",
                1000.. => { "in " (distance) },
                _ => { (distance) " ago" },
            }
        }
    }
}

/// A time range. The end's date is left out if it is the start's.
pub fn range(earliest: Option<Timestamp>, latest: Option<Timestamp>) -> String {
    let (from, to) = (time(earliest), time(latest));
    match (earliest, latest) {
        (None, None) => "all time".into(),
        (Some(_), None) => format!("from {from}"),
        (None, Some(_)) => format!("before {to}"),
        _ => {
            let day = from.split_inclusive(' ').next().unwrap_or_default();
            format!("{from} → {}", to.trim_prefix(day))
        }
    }
}

/// An error without the addresses and paths that would push its cause out of a narrow column.
pub fn gist(error: &str) -> String {
    let words = error.split(' ').map(|word| if word.starts_with('/') || word.contains("://") { "…" } else { word });
    words.collect::<Vec<_>>().join(" ").trim_start_matches("… ").to_owned()
}

/// The start of a text, marked if there is more.
pub fn clip(text: &str, chars: usize) -> String {
    text.char_indices().nth(chars).map_or_else(|| text.into(), |(end, _)| format!("{}…", &text[..end]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_has_its_largest_units() {
        let spans = [-5, 999, 1250, 3000, 59_999, 60_000, 3_660_000, 90_000_000].map(span);
        assert_eq!(spans, ["0 ms", "999 ms", "1.2 s", "3 s", "59 s", "1 min", "1 h 1 min", "1 d 1 h"]);
    }
}
