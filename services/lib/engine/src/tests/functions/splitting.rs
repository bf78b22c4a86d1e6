//! Functions that change the number of events: the three kinds of unrolling, and `sampling`.

use super::*;

#[test]
fn unrolled_events_go_on_in_order_and_their_record_counts_once() {
    let functions = json!([
        step("unroll", json!({"srcExpr": "a.list", "dstField": "a.list"})),
        step("unroll", json!({"srcExpr": "a.list.split('')", "dstField": "id"})),
        {"id": "drop", "filter": "id == 'x'"},
        without(&["_*", "source"]),
    ]);
    let records = [json!(["1x", "23"]), json!(["xx"]), json!([])].map(|list| json!({"a": {"list": list}}));
    let run = Job::new("json").through(functions).run(lines(records));
    let part = |list, id| json!({"a": {"list": list}, "id": id});
    assert_eq!(run.folder.events(), [part("1x", "1"), part("23", "2"), part("23", "3"), json!({"a": {"list": []}})]);
    assert_eq!((run.counters.events_read, run.counters.events_delivered, run.counters.dropped_pipeline), (3, 2, 1));
}

#[test]
fn an_event_that_would_grow_without_bound_fails_its_task() {
    let mut job = Job::new("json").through(json!([step("unroll", json!({"srcExpr": "list", "dstField": "n"}))]));
    job.destination = json!({"kind": "Destination", "id": "default", "type": "devnull"});
    let record = json!({"list": vec![0; 2000], "padding": "x".repeat(1 << 20)});
    let error = read_all(&mut job.session().0, input(lines([record]))).err().unwrap();
    assert!(error.to_string().contains("1024 MiB"), "{error}");
}

#[test]
fn json_unroll_keeps_what_stands_around_the_array() {
    let unrolled = |conf, raw: &str| texts("json_unroll", conf, json!({"_raw": raw}));
    let raw = r#"{"n":1.50,"a":[{"cars":[{"x":1},2]}]}"#;
    let in_place = [r#"{"n":1.50,"a":[{"cars":{"x":1}}]}"#, r#"{"n":1.50,"a":[{"cars":2}]}"#];
    assert_eq!(unrolled(json!({"path": "a.0.cars"}), raw), in_place);
    assert_eq!(unrolled(json!({"path": "a.0.cars", "name": "car"}), raw)[1], r#"{"n":1.50,"a":[{}],"car":2}"#);
    for other in [r#"{"a":[]}"#, r#"{"a":[1,2],"#, "text"] {
        assert_eq!(unrolled(json!({"path": "a"}), other), [other]);
    }
}

#[test]
fn xml_unroll_copies_the_inherited_elements_into_each_part() {
    let xml = "<r>\n <c k=\"1\">\n  <t>a &amp; b</t>\n  <e/>\n </c>\n <skipped/>\n <c><t> </t></c>\n <id>7</id>\n</r>";
    let conf = |pretty| json!({"unroll": r"/^r\.c$/", "inherit": r"/^r\.id$/", "pretty": pretty});
    let declared = |element| format!("<?xml version=\"1.0\"?>{element}");
    let expected = ["<c k=\"1\"><id>7</id><t>a &amp; b</t><e/></c>", "<c><id>7</id><t> </t></c>"].map(declared);
    assert_eq!(texts("xml_unroll", conf(false), json!({"_raw": xml})), expected);
    let pretty = declared("\n<c k=\"1\">\n  <id>7</id>\n  <t>a &amp; b</t>\n  <e/>\n</c>");
    assert_eq!(texts("xml_unroll", conf(true), json!({"_raw": xml}))[0], pretty);
    assert_eq!(parsed("xml_unroll", conf(true), xml), json!({"unroll_idx": 0}));
    assert_eq!(texts("xml_unroll", conf(true), json!({"_raw": "<r><c/><c>"})), ["<r><c/><c>"]);
}

fn sampling(filter: &str, rate: u32) -> Value {
    step("sampling", json!({"rules": [{"filter": filter, "rate": rate}]}))
}

#[test]
fn sampling_keeps_one_in_so_many_wherever_a_run_resumes() {
    let (job, records) = (Job::new("json").through(json!([sampling("true", 10)])), || (0..1000).map(|id| dated(id, 0)));
    let whole = job.run(lines(records()));
    assert_eq!((whole.folder.ids().len(), whole.counters.dropped_pipeline), (100, 900));
    assert!(whole.folder.events().iter().all(|event| event["sampled"] == 10));

    let first = job.run(lines(records().take(333)));
    let rest = job.run_input(Input { resume: Some(first.bookmark), ..input(lines(records())) });
    assert_eq!([first.folder.ids(), rest.folder.ids()].concat(), whole.folder.ids());
}

#[test]
fn sampling_lines_up_with_neither_the_data_nor_another_sampling() {
    let kept =
        |functions| Job::new("json").through(functions).run(lines((0..2000).map(|id| dated(id, 0)))).folder.ids().len();
    assert!((1400..1600).contains(&kept(json!([sampling("id % 2 == 1", 2)]))));
    assert!((400..600).contains(&kept(json!([sampling("true", 2), sampling("true", 2)]))));
    assert_eq!(
        kept(json!([step("unroll", json!({"srcExpr": "[1, 2, 3]", "dstField": "n"})), sampling("true", 3)])),
        2000
    );
}
