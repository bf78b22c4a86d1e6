use jiff::Timestamp;
use jiff::tz::TimeZone;
use proptest::prelude::*;

use super::{Config, seeded};
use crate::time::{TimeRange, cron, resolve};

fn ms(iso: &str) -> i64 {
    iso.parse::<Timestamp>().unwrap().as_millisecond()
}

fn new_york() -> TimeZone {
    TimeZone::get("America/New_York").unwrap()
}

#[test]
fn relative_times_move_and_then_snap_down() {
    // A Wednesday.
    let now = ms("2024-08-14T16:20:30.500Z");
    let cases = [
        ("now", "2024-08-14T16:20:30.5Z"),
        ("-1", "2024-08-14T16:20:29.5Z"),
        ("-5m@m", "2024-08-14T16:15:00Z"),
        ("+128m@h", "2024-08-14T18:00:00Z"),
        ("-0d@d", "2024-08-14T00:00:00Z"),
        ("@w", "2024-08-11T00:00:00Z"),
        ("@w7", "2024-08-11T00:00:00Z"),
        ("@w3", "2024-08-14T00:00:00Z"),
        ("@w4", "2024-08-08T00:00:00Z"),
        ("-2mon@mon", "2024-06-01T00:00:00Z"),
        ("@q", "2024-07-01T00:00:00Z"),
        ("-y@y", "2023-01-01T00:00:00Z"),
        (" NOW - 2 Weeks @s", "2024-07-31T16:20:30Z"),
        ("-1d@d+8h", "2024-08-13T08:00:00Z"),
    ];
    for (text, expected) in cases {
        assert_eq!(resolve(text, now, &TimeZone::UTC), Ok(ms(expected)), "{text}");
    }
}

#[test]
fn absolute_times_take_the_usual_spellings() {
    let spellings = [
        "1718150400",
        "1718150400.000",
        "1718150400000",
        "2024-06-12",
        "2024/06/12",
        "2024-06-12T00:00:00Z",
        "2024-06-12 00:00",
        "2024-06-12t02:00:00+02:00",
        "2024-06-11 19:00:00 -0500",
        "2024-06-12 00:00:00 UTC",
    ];
    for text in spellings {
        assert_eq!(resolve(text, 0, &TimeZone::UTC), Ok(1_718_150_400_000), "{text}");
    }
    assert_eq!(resolve("2024-06-12", 0, &new_york()), Ok(ms("2024-06-12T04:00:00Z")));
}

#[test]
fn ambiguous_and_impossible_times_are_refused() {
    let texts =
        ["", "5m", "-", "-1M", "-1.5h", "@w8", "yesterday", "06/12/2024", "20240612", "2024-02-30", "-99999y", "1e99"];
    for text in texts {
        assert!(resolve(text, 0, &TimeZone::UTC).is_err(), "{text}");
    }
}

#[test]
fn days_follow_the_calendar_and_hours_the_clock_when_daylight_saving_ends() {
    // The second 01:30 of the night.
    let now = ms("2024-11-03T06:30:00Z");
    assert_eq!(resolve("@h", now, &new_york()), Ok(ms("2024-11-03T06:00:00Z")));
    assert_eq!(resolve("@d", now, &new_york()), Ok(ms("2024-11-03T04:00:00Z")));
    assert_eq!(resolve("@d+1d", now, &new_york()), Ok(ms("2024-11-04T05:00:00Z")));
}

#[test]
fn a_range_is_half_open_and_cannot_run_backwards() {
    let range = TimeRange::resolve(Some("1"), Some("2"), 0, &TimeZone::UTC).unwrap();
    assert_eq!([999, 1000, 1999, 2000].map(|at| range.contains(at)), [false, true, true, false]);
    assert!(TimeRange::default().contains(i64::MIN));
    assert!(TimeRange::resolve(Some("now"), Some("-1h"), 0, &TimeZone::UTC).is_err());
}

#[test]
fn cron_has_five_fields_or_six() {
    for text in [" * * * * *", "08 16 * * *", "*/2 * * * * *", "0/5 * * * MON-FRI"] {
        assert!(cron(text).is_ok(), "{text}");
    }
    for text in ["* * * *", "0 * * * * * 2030", "61 * * * *", ""] {
        assert!(cron(text).is_err(), "{text}");
    }
}

proptest! {
    #![proptest_config(Config { cases: 512, ..seeded() })]

    #[test]
    fn a_snap_goes_back_less_than_its_unit_and_then_stays(
        now in 0..4_000_000_000_000_i64,
        (unit, most_seconds) in prop::sample::select(vec![
            ("s", 1), ("m", 60), ("h", 3600), ("d", 25 * 3600), ("w2", 169 * 3600), ("mon", 32 * 86_400),
            ("q", 93 * 86_400), ("y", 367 * 86_400),
        ]),
        zone in prop::sample::select(vec!["UTC", "America/New_York", "Asia/Kolkata", "America/Sao_Paulo"]),
    ) {
        let (snap, zone) = (format!("@{unit}"), TimeZone::get(zone).unwrap());
        let snapped = resolve(&snap, now, &zone).unwrap();
        prop_assert!((0..most_seconds * 1000_i64).contains(&(now - snapped)));
        prop_assert_eq!(resolve(&snap, snapped, &zone), Ok(snapped));
    }

    #[test]
    fn the_windows_of_consecutive_slots_abut(slot in 0..4_000_000_000_000_i64, minutes in 1..600_i64) {
        let window = |at| TimeRange::resolve(Some(&format!("-{minutes}m@m")), Some("@m"), at, &new_york()).unwrap();
        prop_assert_eq!(window(slot).latest_ms, window(slot + minutes * 60_000).earliest_ms);
    }

    #[test]
    fn offsets_of_the_clock_add_up(now in 0..4_000_000_000_000_i64, terms in prop::collection::vec((-9999..9999_i64, 0..4_usize), 1..5)) {
        let units = [("", 1), ("s", 1), (" Min", 60), ("hours", 3600)];
        let text: String = terms.iter().map(|(count, unit)| format!("{count:+}{}", units[*unit].0)).collect();
        let seconds: i64 = terms.iter().map(|(count, unit)| count * units[*unit].1).sum();
        prop_assert_eq!(resolve(&text, now, &new_york()), Ok(now + seconds * 1000));
    }

    #[test]
    fn an_instant_reads_back_in_each_spelling(at in 100_000_000_000..4_000_000_000_000_i64) {
        let instant = Timestamp::from_millisecond(at).unwrap();
        let local = |format| instant.to_zoned_datetime(new_york()).strftime(format).to_string();
        let seconds = format!("{}.{:03}", at / 1000, at % 1000);
        for text in [at.to_string(), seconds, instant.to_string(), local("%FT%T%.f%:z"), local("%Y/%m/%d %T%.f %z")] {
            prop_assert_eq!(resolve(&text, 0, &TimeZone::UTC), Ok(at), "{}", text);
        }
    }

    #[test]
    fn any_text_gives_a_real_time_or_an_error_that_quotes_it(text in "(now|[-+@]|[0-9]{1,11}|[smhdwqyé.:T]|mon){0,6}") {
        match resolve(&text, 1_718_150_400_000, &new_york()) {
            Ok(at) => prop_assert!(Timestamp::from_millisecond(at).is_ok()),
            Err(why) => prop_assert!(why.to_string().contains(&text)),
        }
    }
}
