//! Seeded properties: breakers give back what was written, and damage loses no line.

use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::*;
use crate::json::tests::any_object;
use crate::tests::seeded;

fn line_end() -> impl Strategy<Value = &'static str> {
    select(vec!["\n", "\r\n", "\r"])
}

fn parsed(outcome: &Outcome) -> Vec<Value> {
    outcome.raws().into_iter().map(|raw| serde_json::from_str(raw).unwrap_or_else(|_| raw.into())).collect()
}

/// What is not white space.
fn substance(text: &str) -> String {
    text.split_whitespace().collect()
}

#[test]
fn a_character_that_is_cut_between_two_records_is_invalid_in_both() {
    let outcome = read(&of_type("json_array"), b"[{ }]\nx\xc3\n\xa9y\n");
    assert_eq!(outcome.raws(), ["{}", "x\u{fffd}", "\u{fffd}y"]);
}

proptest! {
    #![proptest_config(seeded(32))]

    #[test]
    fn csv_cells_read_back(
        rows in prop::collection::vec(prop::array::uniform2(r#"[a,;|"\\ \t\r\né]{0,5}"#), 1..16),
        (delimiter, end, quotes_all) in (select(vec![",", ";", "\t", "|"]), line_end(), any::<bool>()),
    ) {
        let write = |cell: &String| match quotes_all || cell.contains(['"', '\r', '\n']) || cell.contains(delimiter) {
            true => format!("\"{}\"", cell.replace('"', "\"\"")),
            false => cell.clone(),
        };
        let lines = rows.iter().map(|[a, b]| [write(a), write(b), "1".into()].join(delimiter));
        let text = Vec::from_iter([["a", "b", "n"].join(delimiter)].into_iter().chain(lines)).join(end);
        let expected = Value::from_iter(rows.iter().map(|[a, b]| json!({"a": a, "b": b, "n": "1"})));
        prop_assert_eq!(read(&rule(json!({"type": "csv", "delimiter": delimiter})), &text).fields(), expected, "{:?}", text);
    }

    #[test]
    fn json_objects_read_back_in_any_layout(objects in prop::collection::vec(any_object(), 1..5), pretty: bool, end in line_end()) {
        let write = |value: &Value| if pretty { format!("{value:#}").replace('\n', end) } else { value.to_string() };
        let (lines, array) = (Vec::from_iter(objects.iter().map(write)).join(end), write(&json!(objects)));
        let wrapped = write(&json!({"before": objects, "a": {"b": objects}, "p": objects[0]}));
        let nested = json!({"type": "json_array", "jsonArrayField": "a.b", "parentFieldsToCopy": ["p"]});
        for (rules, text) in [(of_type("json"), &lines), (of_type("json"), &array), (of_type("json_array"), &lines), (rule(nested), &wrapped)] {
            prop_assert_eq!(&parsed(&read(&rules, text)), &objects, "{:?}", text);
        }
    }

    #[test]
    fn a_pattern_splits_a_stream_as_it_splits_a_row(text in r"(2024|[ab;\n\r é🐟]){0,30}") {
        for pattern in [";", ";+|b", r"\n\d+", r"[\n\r]+", "é?b"] {
            let outcome = read(&rule(json!({"eventBreakerRegex": format!("/{pattern}/")})), &text);
            let splitter = trawl_expr::JsRegex::parse(&format!("/{pattern}/")).unwrap();
            let parts = crate::read::columns::split_at(&splitter, &text);
            let squeeze = |parts: Vec<&str>| Vec::from_iter(parts.into_iter().map(substance).filter(|part| !part.is_empty()));
            prop_assert_eq!(squeeze(outcome.raws()), squeeze(parts.collect()), "{}", pattern);
        }
    }

    #[test]
    fn damaged_text_is_kept_or_the_stream_fails(
        objects in prop::collection::vec(any_object(), 1..4),
        pretty: bool,
        edits in prop::collection::vec((any::<Index>(), select(&b"{}[]\",:\\\n\r \0\xc3\xff"[..]), 0..3_usize), 1..4),
    ) {
        let write = |object: &Value| if pretty { format!("{object:#}\n") } else { format!("{object}\n") };
        let mut bytes = format!("{{\"first\":1}}\n{}", String::from_iter(objects.iter().map(write))).into_bytes();
        for (place, inserted, removed) in edits {
            let start = 12 + place.index(bytes.len() - 12);
            bytes.splice(start..bytes.len().min(start + removed), [inserted]);
        }
        for kind in ["regex", "timestamp", "json"] {
            let outcome = read_damaged(&of_type(kind), &bytes);
            let (kept, all) = (substance(&outcome.raws().concat()), substance(&String::from_utf8_lossy(&bytes)));
            prop_assert!(outcome.error.is_some() || kept == all, "{}: {:?} of {:?}", kind, kept, all);
        }
        for kind in ["json", "json_array", "csv", "header", "aws_cloudtrail", "aws_vpcflow"] {
            let by_bytes = attempt(&of_type(kind), File { step: 1, ..File::new(&bytes) }.body(), None, false);
            let whole = read_damaged(&of_type(kind), &bytes);
            prop_assert_eq!((by_bytes.records, by_bytes.error.is_some()), (whole.records, whole.error.is_some()), "{}", kind);
        }
    }
}
