//! `mask`, and what must not get past it.

use proptest::prelude::*;

use super::*;

const CARD: &str = "4111111111111111";

fn rule(regex: &str, replacement: &str) -> Value {
    json!([{"matchRegex": regex, "replaceExpr": replacement}])
}

#[test]
fn a_replacement_sees_the_groups_and_the_event() {
    let masked = |regex, replacement| {
        let conf = json!({"rules": rule(regex, replacement)});
        texts("mask", conf, json!({"_raw": "é a=1 b=2", "host": "h"})).remove(0)
    };
    assert_eq!(masked(r"/(\w)=(\d)/", "`${g2}:${g1}`"), "é 1:a b=2");
    assert_eq!(masked(r"/(x)?\d/", "`\\t${g1}${g0+1}`"), "é a=\t11 b=2");
    assert_eq!(masked(r"/(?<==)\d/g", "g0 * 2"), "é a=2 b=4");
    assert_eq!(masked(r"/(x)?\d/g", "g1 + event.host"), "é a=h b=h");
    assert_eq!(masked(r"/\d/g", "XXXX"), "é a=XXXX b=XXXX");
    assert_eq!(masked(r"/\d/g", "not shown"), "é a=not shown b=not shown");
    assert_eq!(masked(r"/=\d/g", ""), "é a b");
}

#[test]
fn numbers_and_nested_values_are_masked_and_the_rest_keeps_its_type() {
    let flags = json!([{"name": "masked", "value": "true"}]);
    let conf = json!({"rules": rule(r"/\d{16}/", "'x'"), "fields": ["!user.id", "user", "n*"], "flags": flags});
    let record = json!({
        "n": 4111111111111111u64, "n2": 5, "other": CARD,
        "user": {"id": CARD, "ok": true, "a": [{"b": [[[[[[CARD, null]]]]]]}]},
    });
    let expected = json!({
        "n": "x", "n2": 5, "other": CARD, "masked": true,
        "user": {"id": CARD, "ok": true, "a": [{"b": [[[[[["x", null]]]]]]}]},
    });
    assert_eq!(after("mask", conf.clone(), record), expected);
    assert_eq!(after("mask", conf, json!({"n": 5})), json!({"n": 5}));
}

#[test]
fn neither_a_repeated_name_nor_an_escape_hides_a_value() {
    let mask = step("mask", json!({"rules": rule(r"/\d{4}/", "'x'"), "fields": ["a"]}));
    let job = Job::new("json").through(json!([mask, without(&["_*", "source"])]));
    let text = job.run(r#"{"a": {"b": "4111", "b": "\u0034111", "b": 1}}"#).folder.text();
    assert_eq!(text, "{\"a\":{\"b\": \"x\", \"b\": \"x\", \"b\": 1}}\n");
}

#[test]
fn an_expression_that_fails_leaks_to_neither_the_event_nor_the_log() {
    for replacement in ["(() => { throw g0 })()", "event.absent", "C.Mask.nothing(g0)"] {
        let conf = json!({"rules": rule(r"/\d{16}/g", replacement), "fields": ["*"]});
        let mask = json!({"id": "mask", "filter": "JSON.parse('{')", "conf": conf});
        let run = Job::new("json").through(json!([mask])).run(lines([json!({"card": CARD})]));
        assert_eq!(run.folder.events()[0]["card"], "REDACTED");
        assert!(!run.folder.text().contains(CARD) && !run.notes.concat().contains(CARD));
    }
}

fn document() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        r#"[a7"\\{}\[\],: é]{0,6}"#.prop_map(Value::from),
        (0..100).prop_map(Value::from),
        Just(Value::Null)
    ];
    leaf.prop_recursive(4, 24, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((r#"[ab".\]]{0,2}"#, inner), 0..4).prop_map(|members| members.into_iter().collect()),
        ]
    })
}

fn without_sevens(value: Value) -> Value {
    match value {
        Value::String(text) => text.replace('7', "x").into(),
        Value::Number(number) if number.as_str().contains('7') => number.as_str().replace('7', "x").into(),
        Value::Array(items) => items.into_iter().map(without_sevens).collect(),
        Value::Object(members) => members.into_iter().map(|(name, value)| (name, without_sevens(value))).collect(),
        other => other,
    }
}

proptest! {
    #![proptest_config(seeded(8))]

    #[test]
    fn every_value_at_every_depth_is_masked(documents in prop::collection::vec(document(), 20)) {
        let conf = json!({"rules": rule("/7/g", "'x'"), "fields": ["a"]});
        let record = json!({"a": documents});
        prop_assert_eq!(after("mask", conf, record.clone()), without_sevens(record));
    }
}
