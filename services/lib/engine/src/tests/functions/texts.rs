//! Between text and fields: `serde`, `serialize` and the regex functions.

use proptest::prelude::*;

use super::*;

#[test]
fn serde_extracts_json_and_leaves_other_text_alone() {
    let job = Job::new("json").broken_by(json!({"type": "regex"}));
    let job = job.through(json!([step("serde", json!({"type": "json"})), without(&["_raw", "source"])]));
    let events = job.run("{\"a\":{\"b\":1},\"_time\":5}\n{\"c\":1, oops 2024-06-12\n").folder.events();
    assert_eq!(events, [json!({"a": {"b": 1}, "_time": 5}), json!({"_time": T0})]);

    let conf = json!({"type": "json", "srcField": "m.text", "dstField": "m", "remove": ["a.secret"]});
    let record = json!({"m": {"text": r#"{"a":{"secret":1,"n":2}}"#}});
    assert_eq!(after("serde", conf, record), json!({"m": {"a": {"n": 2}}}));
}

#[test]
fn serde_extracts_rows() {
    let csv = parsed("serde", json!({"fields": ["a", "b"]}), r#""x ""y"", z",,extra"#);
    assert_eq!(csv, json!({"a": "x \"y\", z", "b": "", "field_3": "extra"}));
    let conf = json!({"type": "delim", "delimChar": "|", "fields": ["a", "b", "c"]});
    assert_eq!(parsed("serde", conf, r#"1|-|"p|\"q""#), json!({"a": "1", "c": "p|\"q"}));
    let conf = json!({"type": "clf", "fields": ["ip", "ident", "at", "request", "status"]});
    let expected =
        json!({"ip": "::1", "at": "12/Jun/2024:07:23:01 -0700", "request": "GET / HTTP/1.1", "status": "200"});
    assert_eq!(parsed("serde", conf, r#"::1 - [12/Jun/2024:07:23:01 -0700] "GET / HTTP/1.1"  200"#), expected);
}

#[test]
fn serde_extracts_pairs_from_among_other_text() {
    let text = r#"05:10 PM [app] a=1,b.c="x=\"2\", y" url=/p?q=1 "d e"='f g' empty= é=ü"#;
    let expected = json!({"a": "1", "b.c": "x=\"2\", y", "url": "/p?q=1", "d e": "f g", "empty": "", "é": "ü"});
    assert_eq!(parsed("serde", json!({"type": "kvp"}), text), expected);
    let conf = json!({"type": "kvp", "cleanFields": true, "allowedValueChars": [","]});
    assert_eq!(parsed("serde", conf, "a-b=1,2"), json!({"a_b": "1,2"}));
}

#[test]
fn keep_comes_before_remove_and_that_before_the_expression() {
    let conf =
        json!({"type": "kvp", "keep": ["a"], "remove": ["a", "g1"], "fieldFilterExpr": "name[0] == 'g' && index < 4"});
    assert_eq!(parsed("serde", conf, "a=0 b=1 g1=2 g2=3 g3=4"), json!({"a": "0", "g2": "3"}));
}

#[test]
fn reserializing_keeps_the_notation_and_the_places_of_columns() {
    let again = |kind, raw| {
        let conf = json!({"mode": "reserialize", "type": kind, "fields": ["a", "b", "c"], "remove": ["b"]});
        texts("serde", conf, json!({"_raw": raw})).remove(0)
    };
    assert_eq!(again("csv", r#"1,2,"x,y""#), r#"1,,"x,y""#);
    assert_eq!(again("clf", "1 2 [12/Jun/2024:07:23:01 -0700]"), "1 - [12/Jun/2024:07:23:01 -0700]");
    assert_eq!(again("kvp", r#"a=1 b=2 c="x y""#), r#"a=1 c="x y""#);
    assert_eq!(again("json", r#"{"a": 1.50, "b": 2}"#), r#"{"a":1.50}"#);
}

#[test]
fn serialize_writes_the_chosen_fields() {
    let written = |conf| texts("serialize", conf, json!({"time": T0, "a": "x y", "u": {"n": 1, "key": 2}})).remove(0);
    assert_eq!(written(json!({"fields": ["_time", "absent", "u.n", "a"]})), format!("{T0},,1,x y"));
    assert_eq!(written(json!({"type": "json", "fields": ["!_*", "!*e", "!u.key", "*"]})), r#"{"a":"x y","u":{"n":1}}"#);
    assert_eq!(
        written(json!({"type": "kvp", "fields": ["a", "__breaker"], "pairDelimiter": ";"}))[..18],
        *r#"a="x y";__breaker="#
    );
    assert_eq!(written(json!({"type": "kvp", "srcField": "u"})), "n=1 key=2");
    assert!(!written(json!({"type": "json"})).contains("_raw"));
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn what_is_serialized_parses_back(
        kind in prop::sample::select(vec!["csv", "delim", "elff", "clf", "kvp", "json"]),
        rows in prop::collection::vec(prop::array::uniform3(r#"[a=,;"'\\\[\] \n\té]{0,6}"#), 20),
    ) {
        let notation = json!({"type": kind, "fields": ["a", "b", "c"], "escapeChar": "\\"});
        let functions = [step("serialize", notation.clone()), without(&["a", "b", "c"]), step("serde", notation), without(&["_*", "source"])];
        let records: Vec<_> = rows.iter().map(|[a, b, c]| json!({"a": a, "b": b, "c": c})).collect();
        prop_assert_eq!(Job::new("json").through(json!(functions)).run(lines(records.clone())).folder.events(), records);
    }
}

#[test]
fn regex_extract_makes_fields_of_named_groups() {
    let extracted = |conf| parsed("regex_extract", conf, "n=1 n=2 9x-y=3");
    assert_eq!(extracted(json!({"regex": r"/[(](?<no>a)|(n)(?<==|n)=(?<n>\d)/"})), json!({"n": "1"}));
    assert_eq!(extracted(json!({"regex": r"/=(?<n>\d)/g", "iterations": 2})), json!({"n": ["1", "2"]}));
    let pair = r"/(?<_NAME_0>\S+)=(?<_VALUE_0>\d)/";
    assert_eq!(extracted(json!({"regex": pair})), json!({"n": ["1", "2"], "xy": "3"}));
    let conf = json!({"regex": pair, "iterations": 1, "fieldNameExpression": "`${name}_X`"});
    assert_eq!(extracted(conf), json!({"n_X": "1"}));
    assert_eq!(parsed("serde", json!({"type": "regex", "regex": pair, "remove": ["n"]}), "n=1 m=2"), json!({"m": "2"}));
}

#[test]
fn regex_extract_keeps_a_field_that_exists_unless_told_to_overwrite() {
    let n = |overwrite| {
        let conf = json!({"source": "a.b", "regex": r"/(?<n>\d)/", "overwrite": overwrite});
        after("regex_extract", conf, json!({"a": {"b": 12}, "n": 0}))["n"].take()
    };
    assert_eq!([n(false), n(true)], [json!([0, "1"]), json!("1")]);
}

#[test]
fn regex_filter_drops_what_any_regex_matches() {
    let filter = step("regex_filter", json!({"field": "id", "regex": "/1/", "regexList": [{"regex": "/3/"}]}));
    let run = Job::new("raw").through(json!([filter])).run(lines((0..4).map(|id| dated(id, 0))));
    assert_eq!((run.folder.ids(), run.counters.dropped_pipeline), (vec![0, 2], 2));
}

#[test]
fn a_breaker_rule_can_parse_its_events_before_the_filter() {
    let rule = |enabled| json!({"parserEnabled": enabled, "parser": {"type": "kvp"}});
    let text = |enabled| {
        Job { filter: Some("n == 2"), ..Job::new("raw").broken_by(rule(enabled)) }.run("n=1\nn=2\n").folder.text()
    };
    assert_eq!([text(true), text(false)], ["n=2\n", ""]);
}
