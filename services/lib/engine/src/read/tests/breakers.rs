//! Rule choice, and the `regex`, `timestamp` and `header` breakers.

use super::*;

#[test]
fn the_default_rule_joins_indented_lines_and_keeps_the_last_event() {
    let outcome = read(&default_rule(), "\r\none\r\n\tat here\n\n  \ntwo\rthree\n\u{a0}too\nfour\n more");
    assert_eq!(outcome.raws(), ["one\r\n\tat here", "two", "three\n\u{a0}too", "four\n more"]);
    assert_eq!(outcome.reader().rule_name(), "default");
}

#[test]
fn the_first_rule_whose_condition_holds_breaks_the_stream() {
    let list = json!([
        {"name": "off", "type": "csv", "disabled": true},
        {"name": "throws", "type": "csv", "condition": "JSON.parse('{')"},
        {"name": "items", "type": "json_array", "jsonArrayField": "items", "condition": "_raw.includes('\"items\"')"},
        {"name": "named", "type": "json", "condition": "source == 'a.json'"},
    ]);
    let rules = rules_with(list, json!({}), json!({}));
    let chosen = |content: String, source: &str| {
        let scope = Map::from_iter([("source".to_owned(), source.into())]);
        let body = File { step: 1000, ..File::new(content) }.body();
        Reader::open(&rules, Open { body, scope: &scope, resume: None, may_grow: false })
            .unwrap()
            .rule_name()
            .to_owned()
    };
    let items_after = |length| format!(r#"{{"pad":"{}","items":[]}}"#, "x".repeat(length));
    assert_eq!(chosen(items_after(60_000), "a.json"), "set:items");
    assert_eq!(chosen(items_after(70_000), "a.json"), "set:named");
    assert_eq!(chosen("text".into(), "b"), "default");
}

#[test]
fn a_regex_consumes_its_match_and_may_look_around() {
    let by = |regex: &str, text: &[u8]| read(&rule(json!({"eventBreakerRegex": regex})), text).raws().join("|");
    assert_eq!(by(r"/[\n\r]+(?=\d+-)/", b"1-a\nb\n2-c\n"), "1-a\nb|2-c");
    assert_eq!(by("/(?=<r>)/", b"<r>\xff</r><r>\xc3\xa9</r>"), "<r>\u{fffd}</r>|<r>é</r>");
    assert_eq!(by(r"/\n---\n/", b"\n---\na\n---\n\n---\nb"), "a|b");
    assert_eq!(by(r"/[\n\r]+/", b"a\n b\r\n \nc"), "a| b|c");
}

#[test]
fn long_text_is_cut_between_characters_and_its_neighbours_survive() {
    let rules = rule(json!({"maxEventBytes": 5}));
    assert_eq!(read(&rules, "ab\nabcd🐟ef\n12345\nz").raws(), ["ab", "abcd", "🐟e", "f", "12345", "z"]);
}

#[test]
fn an_event_past_the_limit_fails_its_stream() {
    let mut content = b"{}\n".to_vec();
    content.resize(129 << 20, b'x');
    let outcome = read_damaged(&of_type("json"), content);
    assert_eq!(outcome.raws(), ["{}"]);
    assert!(outcome.corruption().contains("128 MiB"));
}

#[test]
fn the_timestamp_breaker_breaks_before_dated_lines() {
    let text = "banner\n2024-06-12T14:23:01Z boom\nTraceback\n\nline 2\nat 2024-06-12 14:23:02 up\n";
    let expected = ["banner", "2024-06-12T14:23:01Z boom\nTraceback\n\nline 2", "at 2024-06-12 14:23:02 up"];
    assert_eq!(read(&of_type("timestamp"), text).raws(), expected);
}

#[test]
fn header_lines_name_the_columns_from_there_on() {
    let rules = rule(json!({"type": "header", "delimiterRegex": r"/\s+/"}));
    let outcome = read(&rules, "early\n#Version: 1\n#Fields: id.host port\r\na - \r\n#Fields: x\n1 2\n");
    assert_eq!(outcome.raws(), ["early", "a - ", "1 2"]);
    assert_eq!(outcome.fields(), json!([{}, {"id_host": "a"}, {"x": "1", "1": "2"}]));
}

#[test]
fn the_aws_presets_read_their_formats() {
    let flows = read(&of_type("aws_vpcflow"), "version account-id action\n2 123 -\n");
    assert_eq!(flows.fields(), json!([{"version": "2", "account_id": "123"}]));
    assert_eq!(read(&of_type("aws_cloudtrail"), r#"{"Records":[{"a":1},{"a":2}]}"#).records.len(), 2);
}

#[test]
fn blank_lines_do_not_cling_to_the_event_above() {
    assert_eq!(read(&default_rule(), "a \r\n \t\r\n\r\nb\n\n c\n  ").raws(), ["a ", "b\n\n c"]);
}

#[test]
fn a_final_ctrl_z_is_no_part_of_any_event() {
    for kind in ["regex", "json", "json_array", "header"] {
        for text in ["a\r\nb\r\n\x1A", "a\r\nb\x1A", "a\r\nb\r\n\x1A\r\n"] {
            assert_eq!(read(&of_type(kind), text).raws(), ["a", "b"], "{kind} {text:?}");
        }
    }
}
