//! Event times.

use super::*;

/// 2024-06-12T14:23:01Z.
const T: i64 = 1_718_202_181_000;
const CLOCK: Clock = Clock { now_ms: T, reference_ms: T };
const DAY: i64 = 86_400_000;

fn time_at(settings: &Value, text: &str, clock: Clock) -> Option<i64> {
    let open = Open { body: File::new(text).body(), scope: &Map::new(), resume: None, may_grow: false };
    let chunk = Reader::open(&rule(settings.clone()), open).unwrap().next_chunk().unwrap().unwrap();
    time_of(&chunk, chunk.raws().next().unwrap(), &clock)
}

fn time(settings: Value, text: &str) -> Option<i64> {
    time_at(&settings, text, CLOCK)
}

#[test]
fn a_json_events_own_time_wins_wherever_it_stands() {
    let noise = format!(r#""born":"2001-01-01T00:00:00Z","in":{{"time":1000000000}},"pad":"{}""#, "x".repeat(300));
    for own in [
        r#""time": "2024-06-12T14:23:01Z""#,
        r#""ts":1000000000,"_time":1718202181"#,
        r#""time":"soon","timestamp":1718202181000"#,
        r#""@timestamp":"2024-06-12T16:23:01\u002b02:00""#,
        r#""ts":"1718202181.0""#,
        r#""time":0.25,"ts":1.718202181e9"#,
    ] {
        for kind in ["json", "json_array", "regex"] {
            assert_eq!(time(json!({"type": kind}), &format!("{{{noise},{own}}}")), Some(T), "{kind} {own}");
        }
    }
}

#[test]
fn the_search_starts_after_the_anchor_or_else_at_the_start() {
    let anchored = |anchor: &str, text| time(json!({"type": "json", "timestampAnchorRegex": anchor}), text);
    assert_eq!(anchored("/seen/", r#"{"time":"2001-01-01T00:00:00Z","seen":"2024-06-12T14:23:01Z"}"#), Some(T));
    assert_eq!(anchored("/absent/", "2024-06-12T14:23:01Z up"), Some(T));
    assert_eq!(anchored("/$/", "2024-06-12T14:23:01Z up"), None);
}

#[test]
fn the_length_limits_the_search_but_never_cuts_a_timestamp() {
    let short = json!({"timestamp": {"type": "auto", "length": 12}});
    assert_eq!(time(short.clone(), "at 2024-06-12 16:23:01,500 +0200 up"), Some(T + 500));
    assert_eq!(time(short, "some words come first 2024-06-12T14:23:01Z"), None);
}

#[test]
fn formats_zones_and_the_current_time() {
    let format =
        json!({"timestamp": {"type": "format", "format": "%d.%m.%Y %H:%M:%S"}, "timestampTimezone": "Europe/Berlin"});
    assert_eq!(time(format, "12.06.2024 16:23:01 up"), Some(T));
    assert_eq!(time(json!({"timestamp": {"type": "current"}}), "2024-06-12T14:23:01Z"), None);
}

#[test]
fn a_named_field_gives_the_time() {
    let event = r#"[{"time":"2001-01-01T00:00:00Z","a.b":{"at":"2024-06-12T14:23:01Z"}}]"#;
    for extract in [true, false] {
        assert_eq!(
            time(json!({"type": "json_array", "jsonTimeField": "a.b.at", "jsonExtractAll": extract}), event),
            Some(T)
        );
    }
    assert_eq!(
        time(json!({"type": "csv", "timeField": "at"}), "born,at\n2001-01-01 00:00:00,\"1718202181\"\n"),
        Some(T)
    );
    let flow = "version account-id start end\n2 123456789012 1718202181 1718202199\n";
    assert_eq!(time(json!({"type": "aws_vpcflow"}), flow), Some(T));
}

#[test]
fn a_missing_year_is_the_one_nearest_the_reference() {
    let new_year_2022 = 1_640_995_200_000;
    let clock = Clock { reference_ms: new_year_2022, ..CLOCK };
    assert_eq!(time_at(&json!({}), "Dec 31 23:59:59 host up", clock), Some(new_year_2022 - 1000));
}

#[test]
fn bounds_move_with_the_clock_and_an_unreadable_time_is_none() {
    let rules = rule(json!({"timestampEarliest": "-2d", "timestampLatest": "+1d"}));
    let chosen = rules.choose(&Map::new(), b"").0;
    let at = |now_ms| chosen.time("2024-06-12T14:23:01Z", |_| None, &Clock { now_ms, ..CLOCK });
    assert_eq!([T - 2 * DAY, T, T + DAY, T + 3 * DAY].map(at), [None, Some(T), Some(T), None]);
    assert_eq!(time(json!({"type": "json"}), r#"{"time":"yesterday"}"#), None);
}
