//! Events through a dataset and back.

use proptest::prelude::*;
use serde_json::{Value, json};
use trawl_expr::Env;

use super::*;
use crate::json::tests::{any_object, any_value};
use crate::tests::{Job, Stored, T0, input, lines, read_all, seeded};

const FORMATS: [&str; 2] = ["json", "parquet"];

/// Replays a file as JSON. It takes JSON lines as they are, so it also brings in any event at all.
fn replay() -> Job {
    let mut job = Job::new("json");
    job.collector = json!({"id": "files", "collector": {"type": "cribl_lake", "conf": {"dataset": "d"}}});
    job.objects.push(json!({"kind": "Dataset", "id": "d"}));
    job
}

fn filtered(filter: &str) -> Job {
    Job { filter: Some(String::leak(filter.to_owned())), ..replay() }
}

fn store(format: &str, events: &[Value]) -> Vec<Stored> {
    let mut job = replay();
    job.objects[0]["format"] = json!(format);
    job.destination = json!({"kind": "Destination", "id": "default", "type": "lake", "dataset": "d"});
    job.run(lines(events.to_vec())).folder.files()
}

fn events_of<'a>(job: &Job, files: impl IntoIterator<Item = &'a Stored>) -> Vec<Value> {
    let (mut session, folder) = job.session();
    files.into_iter().for_each(|file| drop(read_all(&mut session, input(&file.bytes)).unwrap()));
    session.seal().unwrap();
    canonical(folder.events())
}

/// In order of `n`, and with the fractions of top-level fields in one spelling.
fn canonical(events: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let mut events = Vec::from_iter(events);
    for value in events.iter_mut().flat_map(|event| event.as_object_mut().unwrap().values_mut()) {
        let is_wide = |number: f64| number.abs() > 9e15 && !value.to_string().contains(['.', 'e', 'E']);
        if let Some(number) = value.as_f64().filter(|number| !is_wide(*number)) {
            *value = json!(number + 0.0);
        }
    }
    events.sort_by_key(|event| event["n"].as_f64().map(|n| n as u64));
    events
}

fn inventory(file: &Stored) -> Inventory {
    Inventory::of(input(&file.bytes).body).unwrap()
}

fn numbered(event: impl Strategy<Value = Value>) -> impl Strategy<Value = Vec<Value>> {
    let time = prop_oneof![
        8 => (-4000..4000_i64, 0..3).prop_map(|(seconds, part)| Some(json!((T0 + seconds) as f64 + f64::from(part) / 4.0))),
        1 => prop::option::of(prop_oneof![Just(json!("noon")), Just(json!(null)), Just(json!(1e300)), Just(json!(-5))]),
    ];
    prop::collection::vec((event, time), 1..12).prop_map(|events| {
        let finish = |(n, (mut event, time)): (usize, (Value, Option<Value>))| {
            event
                .as_object_mut()
                .unwrap()
                .extend([("n".into(), json!(n))].into_iter().chain(time.map(|it| ("_time".into(), it))));
            event
        };
        events.into_iter().enumerate().map(finish).collect()
    })
}

fn any_event() -> impl Strategy<Value = Value> {
    let name = prop::sample::select(&["a", "A", "_raw", "source", "_overflow", "utc_hour", "a.b"][..]);
    (any_object(), prop::collection::vec((name, any_value()), 0..4)).prop_map(|(mut event, awkward)| {
        awkward.into_iter().for_each(|(name, value)| event[name] = value);
        event
    })
}

/// Values that JavaScript compares in surprising ways, as JSON and so as literals too.
#[rustfmt::skip]
const TRICKY: &[&str] = &[
    "0", "-0.0", "1", "5", "9", "10", "2.5", "-3", "9007199254740993", "9007199254740992", "null", "true", "false",
    r#""""#, r#""5""#, r#""10""#, r#""9""#, r#""1e1""#, r#""a""#, r#""b""#, r#""\uff5e""#, r#""🐟""#, "[5]", r#"{"x":1}"#,
];

/// Mostly of one type a field, or the bounds would seldom rule anything out.
fn comparable_event() -> impl Strategy<Value = Value> {
    let value = |usual: std::ops::Range<usize>| {
        let text = prop_oneof![6 => prop::sample::select(&TRICKY[usual]), 1 => prop::sample::select(TRICKY)];
        prop::option::weighted(0.85, text.prop_map(|text| text.parse::<Value>().unwrap()))
    };
    (value(2..8), value(13..22))
        .prop_map(|(a, b)| [("a", a), ("b", b)].into_iter().filter_map(|(name, it)| Some((name, it?))).collect())
}

fn any_filter() -> impl Strategy<Value = String> {
    let field = || prop::sample::select(&["a", "b", "missing"][..]);
    let operator = || prop::sample::select(&["==", "===", "!=", "!==", "<", "<=", ">", ">="][..]);
    let part = prop_oneof![
        4 => (field(), operator(), prop::sample::select(TRICKY)).prop_map(|(field, is, literal)| format!("{field} {is} {literal}")),
        2 => (field(), operator(), prop::sample::select(TRICKY)).prop_map(|(field, is, literal)| format!("({literal}) {is} {field}")),
        1 => operator().prop_map(|is| format!("_time {is} {T0}.25")),
        1 => field().prop_map(|field| format!("typeof {field} == 'undefined'")),
        1 => prop::sample::select(&["b.startsWith('1')", "a", "a < b", "1 / a < 0", "__inputId", "b.x == 1"][..]).prop_map(String::from),
    ];
    part.prop_recursive(2, 4, 2, |inner| {
        prop_oneof![
            inner.clone().prop_map(|part| format!("!({part})")),
            (inner.clone(), "&&|[|][|]", inner).prop_map(|(left, join, right)| format!("({left}) {join} ({right})")),
        ]
    })
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn any_events_survive_a_round_trip_through_both_formats(events in numbered(any_event())) {
        for format in FORMATS {
            let files = store(format, &events);
            prop_assert_eq!(events_of(&replay(), &files), canonical(events.clone()), "{}", format);
            for file in &files {
                let found = inventory(file);
                prop_assert_eq!((found.events, time_span(&found.bounds)), (file.events, time_span(file.bounds.as_ref().unwrap())));
            }
        }
    }

    #[test]
    fn a_replay_that_skips_equals_one_that_does_not(
        events in numbered(comparable_event()),
        filters in prop::collection::vec(any_filter(), 4),
        (earliest, latest) in (prop::option::of(-4000..1_i64), prop::option::of(0..4000_i64)),
    ) {
        let datasets = FORMATS.map(|format| store(format, &events));
        for filter in &filters {
            let job = filtered(filter).between(earliest, latest);
            // Nothing of a file of JSON lines is ever skipped.
            let expected = canonical(job.run(lines(events.clone())).folder.events());
            let sieve = Sieve::new(&job.catalog().collectors["files"], Some(filter), &Env::default()).within(job.range, false);
            for files in &datasets {
                let kept = files.iter().filter(|file| sieve.may_keep(file.bounds.clone().unwrap()));
                prop_assert_eq!(&events_of(&job, kept), &expected, "{}", filter);
            }
        }
    }
}

#[test]
fn bounds_rule_out_what_they_can() {
    let events = [
        json!({"_time": T0, "status": 200, "host": "b", "app": "web"}),
        json!({"_time": T0, "status": 404, "host": "d", "app": "web", "user": null}),
    ];
    let [file] = &store("json", &events)[..] else { panic!("one hour is one file") };
    let may_keep = |filter| {
        Sieve::new(&replay().catalog().collectors["files"], Some(filter), &Env::default())
            .may_keep(file.bounds.clone().unwrap())
    };
    for filter in [
        "status >= 500",
        "100 > status",
        "status === '200'",
        "host == 'e'",
        "app.endsWith('db')",
        "user",
        "other == 1",
        "!(status < 500)",
    ] {
        assert!(!may_keep(filter), "{filter}");
    }
    for filter in
        ["status == 300", "status == '404'", "host > 1", "other != 1", "user === null", "status > 500 || host == 'c'"]
    {
        assert!(may_keep(filter), "{filter}");
    }
}

#[test]
fn fields_past_the_limits_are_kept_and_never_a_reason_to_skip() {
    let wide = Value::from_iter((0..MAX_COLUMNS + 20).map(|n| (format!("f{n}"), json!(n))));
    let (job, files) = (filtered("f510 == 510"), store("parquet", std::slice::from_ref(&wide)));
    assert_eq!(inventory(&files[0]).columns.len(), MAX_COLUMNS);
    assert!(
        Sieve::new(&job.catalog().collectors["files"], job.filter, &Env::default())
            .may_keep(files[0].bounds.clone().unwrap())
    );
    assert_eq!(events_of(&job, &files), canonical([wide]));
}

#[test]
fn a_field_that_changes_type_or_comes_last_leaves_the_schema_stable() {
    let values = [json!(1), json!(0.5), json!("one"), json!({"one": [1, null]}), json!(null)];
    let mut events: Vec<_> =
        (0..).zip(values).map(|(n, value)| json!({"_time": T0 + n * 3600, "n": n, "v": value})).collect();
    events[4]["late"] = json!(true);
    let files = store("parquet", &events);
    assert_eq!((files.len(), files[1].partition.as_str()), (5, "utc_date=2024-06-12/utc_hour=01"));
    for file in &files {
        let columns: Vec<_> = inventory(file).columns.iter().map(|(name, kind)| format!("{name} {kind}")).collect();
        assert_eq!(columns, ["_time time", "_raw text", "_overflow json", "n number", "v number", "late boolean"]);
    }
    assert_eq!(events_of(&replay(), &files), canonical(events));
}

#[test]
fn a_folder_says_which_times_it_holds() {
    let [file] = &store("json", &[json!({"_time": -1})])[..] else { panic!("one event is one file") };
    assert_eq!(folder_range(&format!("{}/a.json.gz", file.partition)), Some(-3_600_000..0));
    assert_eq!(folder_range("utc_date=1970-01-02/"), Some(86_400_000..172_800_000));
    assert_eq!(folder_range(&store("json", &[json!({})])[0].partition), None);
}

#[test]
fn row_groups_outside_the_range_or_the_filter_are_not_read() {
    let padding = "x".repeat(100_000);
    let events: Vec<_> = (0..200).map(|n| json!({"_time": T0 + n, "n": n, "_raw": padding})).collect();
    let [file] = &store("parquet", &events)[..] else { panic!("one hour is one file") };
    // A job that tracks files takes each row group whole, so its count shows what was skipped.
    for job in [replay().between(Some(198), None), filtered("n >= 198")] {
        let counters = Job { tracks_objects: true, ..job }.run(&file.bytes).counters;
        assert!(counters.events_delivered == 2 && counters.events_read < 100, "{counters:?}");
    }
    let owing = Job { tracks_objects: true, ..replay().between(None, Some(2)) }.run(&file.bytes);
    assert!(!owing.bookmark.is_final(), "the events past the end are owed to the next job");
}

#[test]
fn rulesets_break_and_parse_a_stored_raw_again() {
    let events = [
        json!({"_time": T0, "_raw": "{\"id\":1,\"_time\":5}\n{\"id\":2}"}),
        json!({"_time": T0 + 1, "_raw": r#"{"id":3,"card":"4111"}"#, "card": "****"}),
        json!({"_time": T0 + 2, "_raw": "a trace\nof two lines", "id": 4}),
    ];
    let rule = json!({"name": "json", "type": "json", "fields": [{"name": "twice", "value": "id * 2"}]});
    for format in FORMATS {
        let [file] = &store(format, &events)[..] else { panic!("one hour is one file") };
        let found = filtered("id < 4 && twice > 0 || id == 4").broken_by(rule.clone()).run(&file.bytes).folder.events();
        let expected = [
            json!({"_time": T0, "_raw": r#"{"id":1,"_time":5}"#, "id": 1, "twice": 2}),
            json!({"_time": T0, "_raw": r#"{"id":2}"#, "id": 2, "twice": 4}),
            json!({"_time": T0 + 1, "_raw": events[1]["_raw"], "id": 3, "card": "****", "twice": 6}),
            events[2].clone(),
        ];
        assert_eq!(canonical(found), canonical(expected), "{format}");
        assert_eq!(filtered("twice == 4").broken_by(rule.clone()).run(&file.bytes).counters.events_delivered, 1);
    }
}
