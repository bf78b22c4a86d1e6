//! The pipeline functions, a few to a file.

mod lookups;
mod masking;
mod reshaping;
mod splitting;
mod texts;

use serde_json::{Value, json};

use super::*;

fn step(id: &str, conf: Value) -> Value {
    json!({"id": id, "conf": conf})
}

fn without(fields: &[&str]) -> Value {
    step("eval", json!({"remove": fields}))
}

/// A record's own fields after one function.
fn after(id: &str, conf: Value, record: Value) -> Value {
    let functions = json!([step(id, conf), without(&["_raw", "_time", "source"])]);
    Job::new("json").through(functions).run(lines([record])).folder.events().remove(0)
}

/// The fields that one function makes of a `_raw`.
fn parsed(id: &str, conf: Value, raw: &str) -> Value {
    after(id, conf, json!({"_raw": raw}))
}

/// The `_raw` of each event that one function makes of a record.
fn texts(id: &str, conf: Value, record: Value) -> Vec<String> {
    let events = Job::new("json").through(json!([step(id, conf)])).run(lines([record])).folder.events();
    events.iter().map(|event| event["_raw"].as_str().unwrap().to_owned()).collect()
}

/// Why the configuration is refused.
fn refusal(bodies: Value) -> String {
    let objects = trawl_model::read_objects("test.json", bodies.to_string().as_bytes()).unwrap();
    Catalog::ready(&objects).unwrap_err().to_string()
}

#[test]
fn functions_that_cannot_do_what_they_say_are_refused() {
    for (id, conf, why) in [
        ("regex_extract", json!({"regex": "/(a)/"}), "named group"),
        ("serde", json!({"type": "grok"}), "does not support `grok`"),
        ("serde", json!({"type": "regex", "mode": "reserialize", "regex": "/(?<a>a)/"}), "cannot reserialize"),
        ("serialize", json!({"type": "csv", "fields": ["*"]}), "without wildcards"),
        ("auto_timestamp", json!({"defaultTime": "last"}), "does not support `last`"),
        ("lookup", json!({"file": "gone.csv", "inFields": [{"eventField": "a"}]}), "no Lookup `gone.csv`"),
        ("mask", json!({"rules": [{"matchRegex": "/(/"}]}), "matchRegex"),
        ("geoip", json!({}), "does not support `geoip`"),
    ] {
        let refusal = refusal(pipeline("p", json!([step(id, conf)])));
        assert!(refusal.contains(why), "{refusal}");
    }
}

#[test]
fn a_chain_returns_unless_something_in_it_is_final() {
    let mark = |name: &str| step("eval", json!({"add": [{"name": "way", "value": format!("(way || '') + '{name}'")}]}));
    let chain = |filter: &str, is_final| json!({"id": "chain", "filter": filter, "final": is_final, "conf": {"processor": "inner"}});
    let mut job =
        Job::new("json").through(json!([chain("id < 2", false), mark("b"), chain("id == 2", true), mark("c")]));
    job.objects.push(pipeline("inner", json!([mark("a"), {"id": "eval", "filter": "id == 1", "final": true}])));
    let events = job.run(lines((0..4).map(|id| dated(id, 0)))).folder.events();
    assert_eq!(events.iter().map(|event| &event["way"]).collect::<Vec<_>>(), ["abc", "a", "ba", "bc"]);
}

#[test]
fn a_cycle_of_chains_is_refused() {
    let link = |from, to| pipeline(from, json!([step("chain", json!({"processor": to}))]));
    assert!(refusal(json!([link("a", "a")])).contains("cycle"));
    assert!(refusal(json!([link("b", "c"), link("a", "b"), link("c", "a"), link("d", "a")])).contains("cycle"));
}

#[test]
fn code_changes_only_what_it_touches_and_nothing_if_it_throws() {
    let code = "__e.sum = __e.list.reduce((a, b) => a + b); __e.id++; delete __e.list; if (__e.bad) throw 1;";
    let job = Job::new("json").through(json!([step("code", json!({"code": code})), without(&["_*", "source"])]));
    let run =
        job.run("{\"id\":30000000000000001,\"price\":0.10000000000000000001,\"list\":[1,2]}\n{\"bad\":1,\"list\":[1]}");
    let expected = "{\"id\":30000000000000002,\"price\":0.10000000000000000001,\"sum\":3}\n{\"bad\":1,\"list\":[1]}\n";
    assert_eq!((run.folder.text().as_str(), run.counters.expression_errors), (expected, 1));
}

#[test]
fn code_sees_every_field_that_it_can_reach() {
    for (code, sum) in [
        ("__e.sum = __e.a + __e['b']", 3),
        ("__e.sum = ['a', 'b'].reduce((sum, name) => sum + __e[name], 0)", 3),
        ("const {a, b} = __e; __e.sum = a + b", 3),
        ("__e.sum = __e.hasOwnProperty('b') ? 1 : 0", 1),
        ("__e.sum = 'b' in __e ? a : 0", 1),
        ("__e.sum = 5; __e.sum += __e.b; [__e.sum] = [__e.sum + 1]", 8),
    ] {
        assert_eq!(
            after("code", json!({"code": code}), json!({"a": 1, "b": 2})),
            json!({"a": 1, "b": 2, "sum": sum}),
            "{code}"
        );
    }
}

#[test]
fn a_new_name_is_asked_for_each_event_if_it_depends_on_more_than_the_old() {
    for expression in ["name == 'a' ? value : name", "name == 'a' ? a : name"] {
        let job = Job::new("json").through(json!([step("rename", json!({"renameExpr": expression}))]));
        let events = job.run(lines([json!({"a": "x"}), json!({"a": "y"})])).folder.events();
        assert_eq!([&events[0]["x"], &events[1]["y"]], ["x", "y"]);
    }
    let job = Job::new("json").through(json!([step("rename", json!({"renameExpr": "name.toUpperCase()"}))]));
    let events = job.run(lines([json!({"a": 1}), json!({"b": 2, "a": 3})])).folder.events();
    assert_eq!([&events[0]["A"], &events[1]["B"], &events[1]["A"]], [1, 2, 3]);
}

#[test]
fn auto_timestamp_finds_a_time_or_says_that_it_did_not() {
    let time = |conf: Value, at: &str| {
        let flag = step("eval", json!({"add": [{"name": "own", "value": "__timestampExtracted"}]}));
        let job = Job::new("json").through(json!([step("auto_timestamp", conf), flag]));
        let event = job.run(lines([json!({"time": T0, "at": at})])).folder.events().remove(0);
        (event["_time"].as_f64().unwrap() - T0 as f64, event["own"] == true)
    };
    assert_eq!(time(json!({"srcField": "at"}), "seen 2024-06-12T00:00:01.5Z"), (1.5, true));
    assert_eq!(time(json!({"srcField": "at", "defaultTimezone": "Europe/Paris"}), "Jun 12 02:00:02"), (2.0, true));
    assert_eq!(time(json!({"srcField": "at", "offset": 10}), "2020-01-01 2024-06-12"), (0.0, true));
    let day_first = json!([{"regex": r"/on (\S+)/", "strptime": "%d/%m/%Y"}]);
    assert_eq!(time(json!({"srcField": "at", "timestamps": day_first}), "on 12/06/2024"), (0.0, true));
    assert_eq!(time(json!({"srcField": "at", "defaultTime": "none"}), "never"), (0.0, true));
    assert!(!time(json!({"srcField": "at", "earliestDateAllowed": "-1week"}), "2024-06-12").1);

    let conf = json!({"srcField": "at", "dstField": "a.ms", "timeExpression": "time.getTime() + __e.time"});
    assert_eq!(
        after("auto_timestamp", conf, json!({"at": "2024-06-12", "time": 1}))["a"],
        json!({"ms": T0 * 1000 + 1})
    );
}
