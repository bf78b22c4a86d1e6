//! An event's fields, the range and the filter, and the formats `json` and `raw`.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::json::tests::any_object;

#[test]
fn json_has_the_text_the_time_the_members_and_the_source() {
    let run = Job::new("json").run(r#"{"time":"2024-06-12T00:00:01.250Z","n":1,"__own":2}"#);
    let raw = r#"{\"time\":\"2024-06-12T00:00:01.250Z\",\"n\":1,\"__own\":2}"#;
    let rest = r#""_time":1718150401.25,"time":"2024-06-12T00:00:01.250Z","n":1,"source":"/in/a.log""#;
    assert_eq!(run.folder.text(), format!("{{\"_raw\":\"{raw}\",{rest}}}\n"));
    assert_eq!(run.folder.files()[0].extension, "json.gz");
}

#[test]
fn json_output_replays_unchanged() {
    let original = format!("{}not \"json\"\n", lines([dated(1, 5), json!({"source": "app", "deep": {"a": [1]}})]));
    let first = Job::new("json").run(&original).folder.text();
    let elsewhere = || Input { source: "/lake/b.gz".into(), ..input(&first) };
    assert_eq!(Job::new("json").run_input(elsewhere()).folder.text(), first);
    assert_eq!(Job::new("raw").run_input(elsewhere()).folder.text(), original);
}

#[test]
fn a_raw_that_is_no_string_does_not_replace_the_text() {
    assert_eq!(Job::new("raw").run(r#"{"_raw":5}"#).folder.text(), "{\"_raw\":5}\n");
}

#[test]
fn the_last_of_a_repeated_key_wins() {
    assert_eq!(Job::new("json").fields_only().run(r#"{"a":1,"b":2,"a":3}"#).folder.text(), "{\"a\":3,\"b\":2}\n");
}

#[test]
fn a_line_that_does_not_parse_has_no_fields() {
    let events = Job::new("json").run("{\"id\":1}\n{\"id\":2,\"cut\n{\"id\":3} x\n").folder.events();
    assert_eq!(events.iter().map(|event| event.get("id")).collect::<Vec<_>>(), [Some(&json!(1)), None, None]);
    assert_eq!(events[1]["_raw"], "{\"id\":2,\"cut");
}

#[test]
fn digits_survive_parsing_and_expressions() {
    let functions =
        json!([{"id": "eval", "conf": {"add": [{"name": "copy", "value": "id"}], "remove": ["_*", "source"]}}]);
    let text = Job::new("json").through(functions).run(r#"{"id":30000000000000001,"x":1.10,"y":1E400}"#).folder.text();
    assert_eq!(text, "{\"id\":30000000000000001,\"x\":1.10,\"y\":1E400,\"copy\":30000000000000001}\n");
}

#[test]
fn an_indented_document_gives_one_line_an_event_with_its_parents_fields() {
    let rule =
        json!({"type": "json_array", "jsonArrayField": "items", "jsonExtractAll": true, "parentFieldsToCopy": ["*"]});
    let document = json!({"items": [{"a": {"b": [1, " 2"]}}, {"region": "own"}], "region": "eu"});
    let events = Job::new("json").broken_by(rule).fields_only().run(format!("{document:#}")).folder.events();
    assert_eq!(events, [json!({"a": {"b": [1, " 2"]}, "region": "eu"}), json!({"region": "own"})]);
}

#[test]
fn a_missing_array_is_counted() {
    let run = Job::new("raw").broken_by(json!({"type": "json_array", "jsonArrayField": "items"})).run(r#"{"error":1}"#);
    assert_eq!((run.counters.arrays_absent, run.counters.events_delivered), (1, 1));
}

#[test]
fn columns_become_fields_and_extra_cells_are_kept() {
    let run = Job::new("json").broken_by(json!({"type": "csv"})).fields_only().run("a,b\n1,\"x\"\"y\"\n2,3,4\n");
    assert_eq!(run.folder.events(), [json!({"a": "1", "b": "x\"y"}), json!({"a": "2", "b": "3", "field_3": "4"})]);
}

#[test]
fn path_captures_win_and_internal_fields_are_seen_but_not_written() {
    let mut job = Job::new("json").fields_only();
    job.filter = Some("host == 'web1' && __collectible.id == 7 && __inputId == 'collection:files' && !!__breaker");
    let fields = json!({"host": "web1", "__collectible": {"id": 7}}).as_object().unwrap().clone();
    let run = job.run_input(Input { fields, ..input(r#"{"host":"other"}"#) });
    assert_eq!(run.folder.events(), [json!({"host": "web1"})]);
}

#[test]
fn rule_fields_come_before_the_filter_and_metadata_after_it() {
    let rule = json!({"type": "json", "fields": [{"name": "double", "value": "n * 2"}]});
    let mut job = Job::new("json").broken_by(rule).fields_only();
    job.collector["input"]["metadata"] =
        json!([{"name": "late", "value": "double + 1"}, {"name": "t", "value": "a b"}]);
    job.filter = Some("double == 4 && late === undefined");
    assert_eq!(job.run("{\"n\":1}\n{\"n\":2}").folder.events(), [json!({"n": 2, "double": 4, "late": 5, "t": "a b"})]);
}

#[test]
fn the_range_sees_a_time_that_a_rule_field_sets() {
    let rule = json!({"type": "json", "fields": [{"name": "_time", "value": format!("{T0} + id")}]});
    let run = Job::new("raw").broken_by(rule).between(Some(2), None).run("{\"id\":1}\n{\"id\":2}");
    assert_eq!(run.folder.ids(), [2]);
}

#[test]
fn the_range_is_half_open_and_never_drops_an_event_without_a_time() {
    let log = lines([dated(0, -1), dated(1, 0), dated(2, 9), dated(3, 10), json!({"id": 4, "time": "soon"})]);
    let mut job = Job::new("raw").between(Some(0), Some(10));
    let run = job.run(&log);
    assert_eq!((run.folder.ids(), run.counters.dropped_time_range, run.counters.undated), (vec![1, 2, 4], 2, 1));
    assert!(run.bookmark.left_out() && run.bookmark.is_final());

    job.from_saved_state = true;
    assert_eq!(job.run(&log).folder.ids(), [0, 1, 2, 4]);
    job.collector["collector"] = json!({"type": "rest", "conf": {"collectUrl": "http://x", "disableTimeFilter": true}});
    assert_eq!(job.run(&log).folder.ids(), [0, 1, 2, 3, 4]);
}

#[test]
fn an_expression_that_throws_is_undefined_counted_and_noted_once() {
    let mut job = Job::new("raw");
    job.filter = Some("JSON.parse(text).ok");
    let run = job.run(lines(["{", "{", r#"{"ok":1}"#].map(|text| json!({"text": text}))));
    assert_eq!((run.counters.events_delivered, run.counters.dropped_filter, run.counters.expression_errors), (1, 2, 2));
    assert!(matches!(&run.notes[..], [note] if note.starts_with("filter: ")), "{:?}", run.notes);
}

#[test]
fn a_filter_answers_for_each_event_however_alike() {
    let mut job = Job::new("raw");
    job.filter = Some("a === 1 && b !== 23");
    let records =
        [json!({"a": 1, "b": 23}), json!({"a": 12, "b": 3}), json!({"a": "1"}), json!({"a": 1}), json!({"b": 1})];
    assert_eq!(job.run(lines(records).repeat(2)).folder.text(), "{\"a\":1}\n".repeat(2));

    job.filter = Some("Math.random() < 0.5");
    assert!((1..200).contains(&job.run("{}\n".repeat(200)).counters.events_delivered));
}

#[test]
fn nothing_delivered_makes_no_file() {
    for format in ["json", "raw", "parquet"] {
        let mut job = Job::new(format);
        assert!(job.run("").bookmark.is_final());
        job.filter = Some("false");
        assert!(job.run("{}").folder.files().is_empty());
    }
}

#[test]
fn many_chunks_keep_their_order_in_one_gzip_member() {
    let log: String = (0..60_000).map(|id| format!("{{\"id\":{id},\"pad\":\"{:90}\"}}\n", "")).collect();
    let run = Job::new("raw").run(&log);
    let [file] = &run.folder.files()[..] else { panic!("one file was expected") };
    let deflated = &file.bytes[10..file.bytes.len() - 8];
    assert!(sirocco::decompress(sirocco::Format::Deflate, deflated, usize::MAX).unwrap() == log.as_bytes());
    assert!(run.folder.text() == log);
    assert_eq!((run.counters.bytes_read, file.events), (log.len() as u64, 60_000));
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn any_events_survive_json(records in prop::collection::vec(any_object(), 1..12)) {
        let mut events = Job::new("json").run(lines(records.clone())).folder.events();
        for (event, record) in events.iter_mut().zip(&records) {
            let fields = event.as_object_mut().unwrap();
            prop_assert_eq!(fields.shift_remove("_raw"), Some(Value::from(record.to_string())));
            fields.retain(|name, _| name != "_time" && name != "source");
        }
        prop_assert_eq!(events, records);
    }
}

#[test]
fn a_records_own_time_counts_within_its_rules_settings() {
    let time = |rule, content: &str| Job::new("json").broken_by(rule).run(content).folder.events()[0]["_time"].as_f64();
    let record = format!(r#"{{"at": {T0}, "_time": 5.5}}"#);
    assert_eq!(time(json!({"type": "json"}), &record), Some(5.5));
    assert_eq!(time(json!({"type": "csv"}), &format!("seen,_time\n2020-01-01,{T0}\n")), Some(T0 as f64));
    assert_eq!(
        time(json!({"type": "json_array", "jsonExtractAll": true, "jsonTimeField": "at"}), &record),
        Some(T0 as f64)
    );
    assert!(time(json!({"type": "json", "timestampEarliest": "-1d"}), &record) > Some(T0 as f64));
}
