//! The scanner and the writers, checked against serde_json.

use proptest::prelude::*;
use serde_json::{Map, Value};

use super::*;
use crate::tests::seeded;

pub(crate) fn any_text() -> impl Strategy<Value = String> {
    prop_oneof!["[a-c]{0,2}", r#"[a-z "\\/\n\t\x00\x1fé🐟]{0,70}"#]
}

pub(crate) fn any_value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        (-3..300).prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        r"-?(0|[1-9][0-9]{0,24})(\.[0-9]{1,20})?([eE][+-]?[0-9]{1,3})?".prop_map(|text| text.parse().unwrap()),
        any_text().prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 24, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((any_text(), inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

pub(crate) fn any_object() -> impl Strategy<Value = Value> {
    prop::collection::vec((any_text(), any_value()), 0..6).prop_map(Value::from_iter)
}

fn scan(keys: &mut Keys, text: &str) -> Option<Map<String, Value>> {
    let mut found = Vec::new();
    let valid = keys.scan(text, |key, value| found.push((key, value)));
    let member = |(key, value): (Key, Field)| {
        let parsed = value.string().map_or_else(|| value.to_json().parse().unwrap(), Value::from);
        (keys.name(key).to_owned(), parsed)
    };
    valid.then(|| found.into_iter().map(member).collect())
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn the_scanner_agrees_with_serde_json(
        object in any_object(),
        pretty: bool,
        edits in prop::collection::vec((any::<prop::sample::Index>(), r#"[\[\]{}",:\\ 01e.ut\-\n]?"#, 0..2usize), 12),
    ) {
        let text = if pretty { format!("{object:#}") } else { object.to_string() };
        // One set of keys throughout, so that the damaged copies meet predictions.
        let mut keys = Keys::default();
        prop_assert_eq!(scan(&mut keys, &text).map(Value::Object), Some(object));
        for (index, inserted, removed) in edits {
            let mut damaged = text.clone();
            let start = text.floor_char_boundary(index.index(text.len()));
            damaged.replace_range(start..text.ceil_char_boundary(start + removed), &inserted);
            prop_assert_eq!(scan(&mut keys, &damaged), serde_json::from_str(&damaged).ok(), "{}", damaged);
        }
    }

    #[test]
    fn strings_are_written_so_that_they_read_back(text in any_text()) {
        let json = Field::Text(&text).to_json();
        prop_assert_eq!(serde_json::from_str::<String>(&json).unwrap(), &*text);
        prop_assert_eq!(Field::from_json(&json).string().unwrap(), text);
    }
}

#[test]
fn escapes_are_read_as_javascript_reads_them() {
    let text = Field::Json(r#""\u00e9\ud83d\udc1f \ud83d\u0041 \udc1f\/\b\f""#).string().unwrap();
    assert_eq!(text, "é🐟 \u{fffd}A \u{fffd}/\u{8}\u{c}");
}

#[test]
fn a_name_is_one_key_however_it_is_spelt() {
    assert_eq!(
        members(r#"{"a":1, "b":2, "\u0061" :3}"#).unwrap(),
        [("a".into(), Field::Json("3")), ("b".into(), Field::Json("2"))]
    );
}

#[test]
fn nesting_past_the_limit_does_not_parse() {
    let nested = |depth: usize| format!(r#"{{"a":{}{}}}"#, "[".repeat(depth), "]".repeat(depth));
    assert!(members(&nested(128)).is_some());
    assert!(members(&nested(129)).is_none());
    assert!(members(&nested(1_000_000)).is_none());
}

#[test]
fn times_are_seconds_without_trailing_zeros() {
    let written = [0, 10_000, 1_500, 1_050, 1_001, -500].map(|ms| Field::Time(ms).to_json());
    assert_eq!(written, ["0", "10", "1.5", "1.05", "1.001", "-0.5"]);
}
