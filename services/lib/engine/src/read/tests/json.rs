//! The `json` and `json_array` breakers.

use super::*;

fn array_at(path: &str, parents: &[&str]) -> Rules {
    rule(json!({"type": "json_array", "jsonArrayField": path, "parentFieldsToCopy": parents}))
}

#[test]
fn json_lines_stay_as_they_are_however_long_or_broken() {
    let long = format!("{{\"pad\":\"{}\"}}", "é".repeat(1_000_000));
    let lines = ["{\"a\":", "{\"b\": 1}", &long, "{\"id\": broken", "[{\"c\":1}]", "  text", "{\"d\":[1,", "{\"e\":2}"];
    let rules = rule(json!({"type": "json", "maxEventBytes": 100}));
    assert!(read(&rules, lines.join("\r\n \n")).raws() == lines);
    for first in ["[{\"a\":1}]", "[{\"a\":", "[INFO] up", "[1]"] {
        assert_eq!(read(&rules, format!("{first}\n{{\"b\":2}}\n")).raws(), [first, "{\"b\":2}"]);
    }
}

#[test]
fn a_json_rule_reads_indented_documents_and_arrays() {
    let rules = of_type("json");
    let documents = "{\n  \"a\": [\n    1.50, \"x y\"\n  ]\n}\n{\r\n\t\"b\": {}\r\n}";
    assert_eq!(read(&rules, documents).raws(), [r#"{"a":[1.50,"x y"]}"#, r#"{"b":{}}"#]);
    for array in ["[{\"a\":1},{\"a\":2}]", "[\n {\n  \"a\": 1\n },\n {\"a\": 2}\n]\n", "[{\"a\":1},\n{\"a\":2}]"] {
        assert_eq!(read(&rules, array).raws(), [r#"{"a":1}"#, r#"{"a":2}"#]);
    }
    assert!(read(&rules, "[]\n").records.is_empty());
}

#[test]
fn with_no_field_arrays_are_unrolled_and_other_documents_are_events() {
    let text = r#"[{"a":"]\"}\\"}, 9007199254740993 ,"x, y",[ 1 ],null] {"b": [1]}{"c":2} []"#;
    let outcome = read(&of_type("json_array"), text);
    let expected = [r#"{"a":"]\"}\\"}"#, "9007199254740993", "\"x, y\"", "[1]", "null", r#"{"b":[1]}"#, r#"{"c":2}"#];
    assert_eq!(outcome.raws(), expected);
    assert!(!outcome.reader().array_was_absent());
}

#[test]
fn an_empty_array_gives_nothing_and_an_absent_one_the_document() {
    let rules = array_at("data.items", &[]);
    for empty in [r#"{"data":{"items":[]}}"#, r#"{"data": {"items": null, "x": "}"}, "y": 1}"#] {
        let outcome = read(&rules, empty);
        assert!(outcome.records.is_empty() && !outcome.reader().array_was_absent());
    }
    for absent in [r#"{"error":{"items":[1]}}"#, r#"{"data":null}"#, r#"{"data":{"items":{"a":1}}}"#, "[1,2]"] {
        let outcome = read(&rules, absent);
        assert!(outcome.raws() == [absent] && outcome.reader().array_was_absent());
    }
    assert_eq!(read(&rules, r#"{"data.items":[1]}{"d\u0061ta":{"items":[2]}}"#).raws(), ["1", "2"]);
}

#[test]
fn text_that_is_not_json_loses_nothing() {
    let lines = ["[INFO] up", "[4711] down", "<html>", "  <p>{x}</p>", "{not json}", "{\"items\":[{\"cut", "{oops"];
    for rules in [of_type("json_array"), array_at("items", &[])] {
        assert_eq!(read(&rules, lines.join("\n")).raws(), lines);
    }
}

#[test]
fn each_document_gives_its_own_parent_fields() {
    let text = r#"{"region":"eu","a":{"b":[1,2],"r":0},"retry":{"n":1e400},"other":1} {"a":{"b":[3]}} {"region":7,"a":{"b":[4]}} {}"#;
    let first: Value = serde_json::from_str(r#"{"region":"eu","retry":{"n":1e400}}"#).unwrap();
    let outcome = read(&array_at("a.b", &["'re*'", "a"]), text);
    assert_eq!(outcome.raws(), ["1", "2", "3", "4", "{}"]);
    assert_eq!(outcome.fields(), json!([first, first, {}, {"region": 7}, {}]));
}

#[test]
fn a_huge_document_is_read_twice_rather_than_held() {
    let element = format!("\"{}\"", "x".repeat(100_000));
    let elements = vec![element; 90].join(",");
    let rules = array_at("items", &["region"]);
    let text = format!(r#"{{"items":[{elements}],"region":"eu"}}{{"skipped":[{elements}],"region":"us","items":[1]}}"#);
    let outcome = read(&rules, &text);
    assert_eq!(outcome.records.len(), 91);
    assert!(outcome.records[..90].iter().all(|record| record.fields == json!({"region": "eu"})));
    assert_eq!(outcome.records[90], Record { raw: "1".into(), fields: json!({"region": "us"}) });
    assert!(outcome.reader().bytes_read() > text.len() as u64 * 3 / 2);
    let middle = &outcome.ends[0];
    assert!(follow(&rules, &text, Some(middle)).records == outcome.records[middle.records() as usize..]);
}

#[test]
fn a_truncated_array_gives_its_whole_elements_and_then_fails() {
    for text in [r#"{"items":[{"a":1},{"a""#, r#"{"items":[{"a":1}],"next":"x"#] {
        let outcome = read_damaged(&array_at("items", &[]), text);
        assert!(outcome.raws() == [r#"{"a":1}"#] && outcome.corruption().contains("truncated"));
    }
}

#[test]
fn comments_above_an_array_and_a_fence_around_it_are_no_events() {
    for (rules, json) in [(of_type("json_array"), "[\n 1,\n 2\n]"), (array_at("items", &[]), "{\n\"items\": [1, 2]}")] {
        for (before, after) in [("// a\r\n\r\n# b\n", ""), ("/* a\n [b] */ ", "\n"), ("```json\n// a\n", "\n```\n")] {
            assert_eq!(read(&rules, format!("{before}{json}{after}")).raws(), ["1", "2"], "{before:?}");
        }
        let log = ["# a", "// b", "[INFO] up", "/* c", "/var/log", "```a b", "# d"];
        assert_eq!(read(&rules, log.join("\n")).raws(), log);
    }
}
