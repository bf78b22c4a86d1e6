//! Pipeline functions and routes.

use serde_json::{Value, json};

use super::*;

/// The record's own fields after an `eval`.
fn eval(conf: Value, record: Value) -> Value {
    let tidy = json!({"id": "eval", "conf": {"remove": ["_raw", "_time", "source"]}});
    Job::new("json").through(json!([{"id": "eval", "conf": conf}, tidy])).run(lines([record])).folder.events().remove(0)
}

fn add(fields: &[(&str, &str)]) -> Value {
    json!({"add": fields.iter().map(|(name, value)| json!({"name": name, "value": value})).collect::<Vec<_>>()})
}

#[test]
fn eval_sets_fields_in_order_and_undefined_removes() {
    let conf =
        add(&[("b", "a + 1"), ("c", "[b, __e['x y']]"), ("a", "undefined"), ("n", "Object.keys(__e).includes('b')")]);
    assert_eq!(eval(conf, json!({"a": 1, "x y": "z"})), json!({"x y": "z", "b": 2, "c": [2, "z"], "n": true}));
}

#[test]
fn eval_sets_nested_fields() {
    let conf = add(&[
        ("a.b", "2"),
        ("a['x.y']", "3"),
        ("a.gone", "undefined"),
        ("list[1].k", "4"),
        ("new.er", "5"),
        ("flat.name", "6"),
        ("'lit.eral'", "7"),
        ("text.member", "8"),
    ]);
    let record = json!({"a": {"b": 1, "gone": 1}, "list": [0, {}], "flat.name": 0, "text": "t"});
    let expected = json!({
        "a": {"b": 2, "x.y": 3}, "list": [0, {"k": 4}], "flat.name": 6, "text": "t", "new": {"er": 5}, "lit.eral": 7,
    });
    assert_eq!(eval(conf, record), expected);
}

#[test]
fn keep_wins_over_remove_and_the_first_matching_term_decides() {
    let record = || json!({"foo": 1, "foobar": 2, "other": 3});
    assert_eq!(eval(json!({"remove": ["!foobar", "foo*"]}), record()), json!({"foobar": 2, "other": 3}));
    assert_eq!(eval(json!({"remove": ["*", "!foo"]}), record()), json!({}));
    assert_eq!(eval(json!({"keep": ["!foobar", "foo*"], "remove": ["*"]}), record()), json!({"foo": 1}));
    assert_eq!(eval(json!({"keep": ["foo"]}), record()), record());
}

#[test]
fn keep_and_remove_reach_nested_fields() {
    let record = || json!({"user": {"name": "n", "auth": {"password": "p"}}, "n": 1});
    let without_password = json!({"user": {"name": "n", "auth": {}}, "n": 1});
    assert_eq!(eval(json!({"remove": ["user.auth.password"]}), record()), without_password);
    assert_eq!(eval(json!({"remove": ["*password*"]}), record()), without_password);
    assert_eq!(eval(json!({"remove": ["!user*", "*password*"]}), record()), without_password);
    assert_eq!(eval(json!({"remove": ["user.*"]}), record()), json!({"user": {}, "n": 1}));
    let only_name = json!({"user": {"name": "n"}});
    assert_eq!(eval(json!({"keep": ["user.name"], "remove": ["*"]}), record()), only_name);
    assert_eq!(eval(json!({"remove": ["!user.name", "*"]}), record()), only_name);
    assert_eq!(eval(json!({"keep": ["!user.auth*", "user*"], "remove": ["*"]}), record()), only_name);
    assert_eq!(eval(json!({"keep": ["user"], "remove": ["*"]}), record()), json!({"user": record()["user"]}));
    assert_eq!(eval(json!({"keep": ["user.name"], "remove": ["user", "n"]}), record()), only_name);
}

#[test]
fn keep_remove_and_mask_reach_into_arrays() {
    let record = || json!({"users": [{"name": "n", "password": "p"}, [{"old_password": "p"}], 1]});
    assert_eq!(eval(json!({"remove": ["*password*"]}), record()), json!({"users": [{"name": "n"}, [{}], 1]}));
    assert_eq!(eval(json!({"keep": ["users.*.name"], "remove": ["*"]}), record()), json!({"users": [{"name": "n"}]}));
    assert_eq!(eval(json!({"remove": ["users[0]", "users[1]"]}), record()), json!({"users": [1]}));
    assert_eq!(eval(json!({"keep": ["users"], "remove": ["*"]}), record()), record());

    let mask = json!({"fields": ["*password*"], "rules": [{"matchRegex": "/.+/", "replaceExpr": "'x'"}]});
    let masked = Job::new("json").through(json!([{"id": "mask", "conf": mask}])).run(lines([record()]));
    assert_eq!(masked.folder.events()[0]["users"], json!([{"name": "n", "password": "x"}, [{"old_password": "x"}], 1]));
}

#[test]
fn wildcards_spare_internal_fields() {
    let functions =
        json!([{"id": "eval", "conf": {"remove": ["*"]}}, {"id": "eval", "conf": add(&[("in", "__inputId")])}]);
    assert_eq!(Job::new("json").through(functions).run("{}").folder.events(), [json!({"in": "collection:files"})]);
}

#[test]
fn the_text_as_it_was_read_outlasts_changes_to_raw() {
    let conf = add(&[("_raw", "'changed'"), ("read", "__raw")]);
    assert_eq!(eval(conf, json!({"a": 1})), json!({"a": 1, "read": r#"{"a":1}"#}));
}

#[test]
fn raw_writes_the_fields_of_an_event_that_lost_its_text() {
    assert_eq!(Job::new("raw").fields_only().run(r#"{ "id": 1 }"#).folder.text(), "{\"id\":1}\n");
}

#[test]
fn functions_honour_filter_final_and_disabled() {
    let functions = json!([
        {"id": "drop", "disabled": true},
        {"id": "eval", "filter": "id == 1", "final": true, "conf": {}},
        {"id": "drop", "filter": "id < 3"},
    ]);
    let run = Job::new("raw").through(functions).run(lines((0..4).map(|id| dated(id, 0))));
    assert_eq!((run.folder.ids(), run.counters.dropped_pipeline), (vec![1, 3], 2));
    assert!(!run.bookmark.left_out());
}

fn routed(routes: Value) -> Job {
    let mut job = Job::new("json").fields_only();
    let mut siem = destination("siem", "json");
    siem["pipeline"] = json!("tag");
    job.objects.extend([
        destination("archive", "json"),
        siem,
        pipeline("tag", json!([{"id": "eval", "conf": add(&[("tag", "true")])}, {"id": "drop", "filter": "id == 3"}])),
        pipeline("slim", json!([{"id": "eval", "conf": {"remove": ["level"]}}])),
        json!({"id": "table", "routes": routes}),
    ]);
    job
}

fn levels() -> String {
    lines([(1, "error"), (2, "info"), (3, "error")].map(|(id, level)| json!({"id": id, "level": level})))
}

#[test]
fn a_route_that_is_not_final_gets_a_copy() {
    let run = routed(json!([
        {"filter": "id < 3", "pipeline": "slim", "output": "archive", "final": false},
        {"filter": "level == 'error'", "output": "siem"},
    ]))
    .run(levels());
    assert_eq!(run.folder.events_of("archive"), [json!({"id": 1}), json!({"id": 2})]);
    assert_eq!(run.folder.events_of("siem"), [json!({"id": 1, "level": "error", "tag": true})]);
    assert_eq!(run.folder.events_of("default"), [json!({"id": 2, "level": "info"})]);
    assert_eq!((run.counters.events_delivered, run.counters.dropped_pipeline), (2, 1));
}

#[test]
fn input_output_goes_past_the_routes() {
    let mut job = routed(json!([{"output": "devnull"}]));
    let run = job.run(levels());
    assert_eq!((run.folder.files().len(), run.counters.events_delivered), (0, 3));

    job.collector["input"]["sendToRoutes"] = json!(false);
    job.collector["input"]["output"] = json!("archive");
    assert_eq!(job.run(levels()).folder.events_of("archive").len(), 3);
}

#[test]
fn an_event_that_no_route_takes_needs_a_default_destination() {
    let mut job = routed(json!([{"filter": "level == 'error'", "output": "archive"}]));
    job.destination["id"] = json!("unused");
    assert!(matches!(read_all(&mut job.session().0, input(levels())), Err(Error::Unroutable(_))));
}

#[test]
fn a_route_gets_a_copy_for_each_of_its_clones() {
    let routes = json!([
        {"output": "archive", "pipeline": "slim", "final": false, "clones": [{}, {"id": "copy"}]},
        {"clones": [{"id": "never"}]},
    ]);
    let run = routed(routes).run(r#"{"id": 1, "level": "info"}"#);
    assert_eq!(run.folder.events_of("archive"), [json!({"id": 1}), json!({"id": "copy"})]);
    assert_eq!(run.folder.events_of("default"), [json!({"id": 1, "level": "info"})]);
}

#[test]
fn an_output_expression_or_a_destination_of_type_default_names_the_destination() {
    let route = json!({"filter": "id == 1", "enableOutputExpression": true, "outputExpression": "'si' + 'em'", "output": "gone"});
    let mut job = routed(json!([route]));
    job.destination = json!({"kind": "Destination", "id": "default", "type": "default", "defaultId": "archive"});
    let run = job.run(levels());
    assert_eq!((run.folder.events_of("siem").len(), run.folder.events_of("archive").len()), (1, 2));
}
