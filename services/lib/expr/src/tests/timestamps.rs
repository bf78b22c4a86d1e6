//! The readers and the writer of timestamps, against jiff.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::seeded;
use crate::time::{Context, Format, find};

/// Codes that mean the same to jiff.
const CODES: &str = "%Y %y %m %b %B %d %e %j %a %A %u %w %U %W %V %G %g %H %I %p %M %S %s %z %F %T %-d %_m %%";

const SPELLINGS: &[&str] = &[
    "%FT%T%:z",
    "%F %T %z",
    "%Y/%m/%d %T%z",
    "%Y%m%dT%H%M%S%z",
    "%a, %-d %b %Y %T %z",
    "%d/%b/%Y:%T %z",
    "%m/%d/%Y %-I:%M:%S %p %z",
    "%B %-d, %Y %T %z",
    "%d.%m.%Y %T %z",
    "%d-%^b-%Y %T %z",
    "%a %b %e %T %z %Y",
];

fn instant() -> impl Strategy<Value = (i64, TimeZone)> {
    let zone = select(vec!["UTC", "America/St_Johns", "Asia/Kathmandu", "Pacific/Kiritimati", "Europe/London"]);
    (400_000_000..4_000_000_000_i64, zone).prop_map(|(second, zone)| (second * 1000, TimeZone::get(zone).unwrap()))
}

fn by_jiff(at: i64, zone: &TimeZone, pattern: &str) -> String {
    Timestamp::from_millisecond(at).unwrap().to_zoned_datetime(zone.clone()).strftime(pattern).to_string()
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn each_code_is_written_as_jiff_writes_it((at, zone) in instant()) {
        prop_assert_eq!(Format::new(CODES).format(at, &zone), by_jiff(at, &zone, CODES));
    }

    #[test]
    fn what_jiff_writes_is_found((at, zone) in instant(), before in r#"([a-zé]{1,5}[ =]|<14>1 )?["\[]?"#, after in r#"(["\],]| [a-zé]{4})?"#) {
        for spelling in SPELLINGS {
            let text = format!("{before}{}{after}", by_jiff(at, &zone, spelling));
            prop_assert_eq!(find(&text, &Context::new(&TimeZone::UTC, 0)), Some(at), "{}", text);
        }
    }

    #[test]
    fn a_damaged_timestamp_gives_a_valid_time_or_none(
        (at, zone) in instant(),
        edits in prop::collection::vec((any::<Index>(), "[0-9]{0,12}|[-+:.,/ TZé🐟]", 0..3_usize), 1..4),
    ) {
        for spelling in SPELLINGS {
            let mut text = by_jiff(at, &zone, spelling);
            for (place, inserted, removed) in &edits {
                let start = text.floor_char_boundary(place.index(text.len()));
                text.replace_range(start..text.ceil_char_boundary(start + removed), inserted);
            }
            let cx = Context::new(&zone, at);
            for found in [find(&text, &cx), Format::new(spelling).find(&text, &cx)].into_iter().flatten() {
                prop_assert!(Timestamp::from_millisecond(found).is_ok(), "{}", text);
            }
        }
    }
}
