use jiff::Timestamp;
use jiff::tz::TimeZone;
use proptest::prelude::*;
use proptest::sample::select;

use super::{Context, Format, find, from_epoch_number, zone};
use crate::tests::seeded;

static UTC: TimeZone = TimeZone::UTC;

fn ms(iso: &str) -> i64 {
    iso.parse::<Timestamp>().unwrap().as_millisecond()
}

fn in_utc(reference: &str) -> Context<'static> {
    Context::new(&UTC, ms(reference))
}

#[track_caller]
fn all_are(expected: Option<&str>, texts: &[&str]) {
    let found = texts.iter().map(|text| (text, find(text, &in_utc("2024-07-01T00:00Z"))));
    let wrong: Vec<_> = found.filter(|(_, found)| *found != expected.map(ms)).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn every_spelling_gives_the_same_time() {
    all_are(
        Some("2024-06-12T14:23:01Z"),
        &[
            "2024-06-12T14:23:01Z",
            "2024-06-12t14:23:01z",
            "2024-06-12 14:23:01",
            "2024-06-12 16:23:01+02",
            "2024-06-12T19:53:01+05:30",
            "2024/6/12 09:23:01 EST",
            "2024.06.12 14:23:01",
            "2024-Jun-12 14:23:01",
            "2024-06-12_14.23.01",
            "2024-06-12\t14:23:01\t10.0.0.1",
            "app-20240612T142301Z.log",
            "20240612142301",
            "Wed, 12 Jun 2024 16:23:01 +0200",
            "Wednesday, 12-Jun-24 14:23:01 GMT",
            r#"10.0.0.1 - - [12/Jun/2024:07:23:01 -0700] "GET /""#,
            "<34>Jun 12 14:23:01 host sshd[2019]: hello",
            "<13>1 JUN 12 14:23:01 host",
            "12 Jun 24 14:23:01 GMT",
            "12 june 14:23:01",
            "Wed Jun 12 14:23:01 2024",
            "Wed Jun 12 16:23:01 CEST 2024",
            "Wed Jun 12 2024 16:23:01 GMT+0200 (Central European Summer Time)",
            "June 12th, 2024 at 2:23:01 pm",
            "06/12/2024 2:23:01 PM",
            "6/12/24, 2:23:01\u{202f}PM",
            "12.06.2024 14:23:01",
            "1718202181",
            r#"":1718202181000,"#,
        ],
    );
    all_are(
        Some("2024-06-12T14:23:01.5Z"),
        &[
            "2024-06-12 16:23:01,500 +0200",
            "2024-06-12T14:23:01.5Z",
            "2024-06-12T14:23:01.500999999Z",
            "Jun 12 14:23:01.500: up",
            "msg=audit(1718202181.500:7)",
            "1718202181500000",
            "1718202181500999999",
        ],
    );
    all_are(
        Some("2024-06-13T00:00:00Z"),
        &["13/06/2024", "2024-06-13", "13 Jun 2024", "6/13/2024 12:00 AM", "2024-06-12T23:59:60Z"],
    );
}

#[test]
fn what_follows_a_time_is_not_taken_for_part_of_it() {
    let tails = [",200,GET", ",7", " -12 dB", " EST-fw1", " AMQP up", " ESTABLISHED", " Zulu", " - ok"];
    for tail in tails {
        all_are(Some("2024-06-12T14:23:01Z"), &[&format!("2024-06-12 14:23:01{tail}")]);
    }
}

#[test]
fn a_written_date_beats_a_number_and_a_time_beats_a_later_or_passing_date() {
    all_are(
        Some("2024-06-12T14:23:01Z"),
        &[
            "order 1234567890 at 2024-06-12T14:23:01Z",
            "GET /2020-01-01/a 2024-06-12T14:23:01Z",
            "2024-13-45T00:00:00Z 2024-06-12T14:23:01Z 2025-01-01T00:00:00Z",
        ],
    );
    all_are(
        Some("2024-06-12T00:00:00Z"),
        &[r#"":"2024-06-12","seen":"2025-01-01T10:00:00Z""#, "1234567890 on 2024-06-12"],
    );
}

#[test]
fn other_numbers_are_no_time() {
    all_are(
        None,
        &[
            "",
            "v2024.1.3",
            "10.1.2.3",
            "id=9876543210",
            "ab1718202181",
            "0.1718202181",
            "may 5 fail",
            "1234-5-6",
            "2024-02-30",
        ],
    );
}

#[test]
fn a_missing_year_is_the_one_nearest_the_reference() {
    for (text, reference, expected) in [
        ("Dec 31 23:59:00", "2025-01-01T00:01Z", "2024-12-31T23:59Z"),
        ("Jan  1 00:01:00", "2024-12-31T23:59Z", "2025-01-01T00:01Z"),
        ("Mar  3 10:00:00", "2022-03-04T00:00Z", "2022-03-03T10:00Z"),
        ("Feb 29 10:00:00", "2025-12-01T00:00Z", "2024-02-29T10:00Z"),
    ] {
        assert_eq!(find(text, &in_utc(reference)), Some(ms(expected)));
        assert_eq!(Format::new("%b %e %H:%M:%S").parse(text, &in_utc(reference)), Some(ms(expected)));
    }
}

#[test]
fn the_default_zone_applies_to_times_without_one() {
    for (name, text, expected) in [
        ("America/New_York", "2024-11-03 01:30:00", "2024-11-03T05:30Z"),
        ("America/New_York", "2024-03-10 02:30:00", "2024-03-10T07:30Z"),
        ("america/new_york", "2024-06-12T10:00:00Z", "2024-06-12T10:00Z"),
        ("Asia/Shanghai", "2024-06-12 10:00:00 CST", "2024-06-12T02:00Z"),
        ("UTC", "2024-06-12 10:00:00 CST", "2024-06-12T16:00Z"),
        ("GMT+2", "2024-06-12 10:00", "2024-06-12T08:00Z"),
        ("-05:30", "2024-06-12 10:00", "2024-06-12T15:30Z"),
        ("Local", "2024-06-12 10:00", "2024-06-12T01:00Z"),
    ] {
        let zone = zone(name, &TimeZone::get("Asia/Tokyo").unwrap()).unwrap();
        assert_eq!(find(text, &Context::new(&zone, 0)), Some(ms(expected)), "{name} {text}");
    }
    assert!(zone("Mars/Olympus", &UTC).is_err());
}

#[test]
fn epoch_numbers_are_read_by_magnitude() {
    for number in [1718202181.123, 1718202181123.0, 1718202181123456.0, 1718202181123456789.0] {
        assert_eq!(from_epoch_number(number), Some(1718202181123));
    }
    assert_eq!(from_epoch_number(f64::NAN), None);
}

#[test]
fn format_codes_follow_d3() {
    let at = ms("2021-01-03T00:05:09.007Z");
    for (pattern, expected) in [
        ("%Y-%m-%dT%H:%M:%S.%L%Z", "2021-01-03T00:05:09.007+0000"),
        ("%a %A %b %B %e|%-d|%_m %y %q", "Sun Sunday Jan January  3|3| 1 21 1"),
        ("%c", "1/3/2021, 12:05:09 AM"),
        ("%f %j %s %Q", "007000 003 1609632309 1609632309007"),
        ("%u %w %U %W %V %G %g", "7 0 01 00 53 2020 20"),
        ("100%% %K é%", "100% K é"),
    ] {
        assert_eq!(Format::new(pattern).format(at, &UTC), expected);
    }
    assert_eq!(Format::new("%H:%M%Z").format(at, &TimeZone::get("America/St_Johns").unwrap()), "20:35-0330");
}

#[test]
fn a_format_finds_its_time_however_long_the_fraction() {
    for (pattern, text, expected) in [
        ("%Y-%m-%dT%H:%M:%S.%LZ", r#"":"2024-06-12T14:23:01.500123Z""#, Some("2024-06-12T14:23:01.5Z")),
        ("%Y-%m-%dT%H:%M:%S.%LZ", "2024-06-12T14:23:01Z", Some("2024-06-12T14:23:01Z")),
        ("%Y-%m-%dT%H:%M:%S%Z", "2024-06-12T16:23:01.5+02:00", Some("2024-06-12T14:23:01.5Z")),
        ("%d/%m/%Y %H:%M %Z", "12/06/2024 09:23 EST", Some("2024-06-12T14:23Z")),
        ("%Q", " 1718202181500,", Some("2024-06-12T14:23:01.5Z")),
        ("%s.%L", "1718202181.5", Some("2024-06-12T14:23:01.5Z")),
        ("%H:%M", "at 14:23", Some("2024-07-01T14:23Z")),
        ("%Y-%m-%d", "12024-06-12 2024-02-30", None),
        ("", "anything", None),
    ] {
        assert_eq!(Format::new(pattern).find(text, &in_utc("2024-07-01T00:00Z")), expected.map(ms), "{pattern} {text}");
    }
}

const RECOGNISED: &[&str] = &[
    "%Y-%m-%dT%H:%M:%S.%L%Z",
    "%Y/%m/%d %H:%M:%S,%L %Z",
    "%a, %d %b %Y %H:%M:%S.%f %Z",
    "%d/%b/%Y:%H:%M:%S.%L %Z",
    "%B %-d, %Y %-I:%M:%S.%L %p %Z",
    "%a %b %e %H:%M:%S.%L %Z %Y",
    "%Y%m%dT%H%M%S.%L%Z",
    "%Q",
];
const COUNTED: &[&str] = &["%Y %j %T.%L%Z", "%G-W%V-%u %T.%L%Z", "%Y %U %w %T.%L%Z", "%y %W %a %T.%L%Z"];

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn what_is_written_reads_back(
        at in 1_000_000_000_000i64..2_900_000_000_000,
        name in select(vec!["UTC", "America/Los_Angeles", "Asia/Kathmandu", "Pacific/Auckland"]),
    ) {
        let (zone, cx) = (zone(name, &UTC).unwrap(), in_utc("2024-07-01T00:00Z"));
        for pattern in RECOGNISED.iter().chain(COUNTED) {
            let text = Format::new(pattern).format(at, &zone);
            prop_assert_eq!(Format::new(pattern).parse_whole(&text, &cx), Some(at), "{}", text);
            if RECOGNISED.contains(pattern) {
                prop_assert_eq!(find(&format!("level=info 42 [{text}] 17 done"), &cx), Some(at), "{}", text);
            }
        }
    }

    #[test]
    fn any_text_gives_a_valid_time_or_none(
        text in r"([0-9]{1,20}|2024|12|Jun|PM|GMT|[-/:.,+TZ é]){0,12}",
        pattern in r"(%[-_]?[a-zA-Z%]|[-:. é]){0,6}",
        reference_ms: i64,
    ) {
        let format = Format::new(&pattern);
        for cx in [Context::new(&UTC, reference_ms), in_utc("2024-07-01T00:00Z")] {
            for found in [find(&text, &cx), format.find(&text, &cx)].into_iter().flatten() {
                prop_assert!(Timestamp::from_millisecond(found).is_ok());
            }
        }
        prop_assert!(format.format(reference_ms, &UTC).len() < 200);
    }
}
