//! Cron on the days when clocks change.

use jiff::tz::TimeZone;
use proptest::prelude::*;
use proptest::sample::select;

use super::*;
use crate::cadence::Cadence;

const SPRING: &str = "2024-03-10T00:00:00-05:00";
const AUTUMN: &str = "2024-11-03T00:00:00-04:00";

fn ms(time: &str) -> i64 {
    time.parse::<jiff::Timestamp>().unwrap().as_millisecond()
}

fn cadence(cron: &str, zone: &str) -> Cadence {
    Cadence::new(cron, TimeZone::get(zone).unwrap()).unwrap()
}

/// The times of day, with their offsets, of the slots in New York in the four hours after `start`.
fn night(cron: &str, start: &str) -> Vec<String> {
    let cadence = cadence(cron, "America/New_York");
    let slots = cadence.all_after(ms(start)).take_while(|slot| *slot < ms(start) + 4 * HOUR);
    slots.map(|slot| cadence.local_time(slot)).map(|time| format!("{}{}", &time[11..16], &time[19..22])).collect()
}

#[test]
fn a_fixed_hour_that_is_skipped_runs_once_just_after() {
    for cron in ["30 2 * * *", "0 2 * * *", "*/15 2 * * *", "30 2,14 * * *", "0 2,3 * * *"] {
        assert_eq!(night(cron, SPRING), ["03:00-04"], "{cron}");
    }
    assert_eq!(night("0 */2 * * *", SPRING), ["03:00-04", "04:00-04"]);
}

#[test]
fn a_fixed_hour_that_is_repeated_runs_once() {
    assert_eq!(night("30 1 * * *", AUTUMN), ["01:30-04"]);
    assert_eq!(night("*/30 1 * * *", AUTUMN), ["01:00-04", "01:30-04"]);
    let restarted = cadence("30 1 * * *", "America/New_York").after(ms("2024-11-03T01:10:00-05:00"));
    assert_eq!(restarted, Some(ms("2024-11-04T01:30:00-05:00")));
}

#[test]
fn a_schedule_for_every_hour_runs_through_both_changes() {
    for cron in ["30 * * * *", "30 0-23 * * *"] {
        assert_eq!(night(cron, AUTUMN), ["00:30-04", "01:30-04", "01:30-05", "02:30-05"]);
        assert_eq!(night(cron, SPRING), ["00:30-05", "01:30-05", "03:30-04", "04:30-04"]);
    }
    assert_eq!([AUTUMN, SPRING].map(|start| night("* * * * *", start).len()), [239, 239]);
}

#[test]
fn a_date_that_never_comes_has_no_slot() {
    assert_eq!(cadence("0 0 30 2 *", "UTC").after(START), None);
}

proptest! {
    #![proptest_config(seeded())]

    /// A scheduler may start, or record a gap, at any moment.
    #[test]
    fn the_slots_are_the_same_wherever_a_search_starts(
        cron in select(vec!["*/7 * * * *", "30 1 * * *", "30 2 * * *", "*/20 0-3 * * *", "15 0 * * * *", "0 0 * * *"]),
        (zone, change) in select(vec![
            ("America/New_York", "2024-03-10T07:00:00Z"),
            ("America/New_York", "2024-11-03T06:00:00Z"),
            ("Australia/Lord_Howe", "2024-04-06T15:00:00Z"),
            ("Australia/Lord_Howe", "2024-10-05T15:30:00Z"),
            ("America/Santiago", "2024-09-08T04:00:00Z"),
        ]),
        offset in prop_oneof![-2 * HOUR..2 * HOUR, (-12..12_i64).prop_map(|tens| tens * 10 * MINUTE)],
    ) {
        let (cadence, time) = (cadence(cron, zone), ms(change) + offset);
        let passed = cadence.all_after(ms(change) - 30 * HOUR).take_while(|slot| *slot <= time).last().unwrap();
        prop_assert_eq!(cadence.through(time), Some(passed));
        prop_assert_eq!(cadence.after(time), cadence.after(passed));
    }
}
