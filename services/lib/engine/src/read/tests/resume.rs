//! Going on from a position, in files that stayed, grew or were replaced.

use super::*;

#[test]
fn a_plain_file_is_resumed_without_reading_what_came_before() {
    let (rules, text) = (of_type("json"), numbered_lines(0..4000));
    let first = follow(&rules, &text, None);
    let second = follow(&rules, text + "{}\n", first.end());
    assert!(second.raws() == ["{}"] && !second.reader().restarted());
    assert!(second.reader().bytes_read() < 300_000);
    assert_eq!(second.end().unwrap().records(), 4001);
}

#[test]
fn compressed_and_transcoded_files_skip_forward() {
    let (rules, text) = (of_type("json"), numbered_lines(0..1200));
    for content in [gzip(&text), utf16(&format!("\u{feff}{text}"))] {
        let whole = follow(&rules, &content, None);
        let middle = &whole.ends[0];
        let rest = follow(&rules, &content, Some(middle));
        assert!(!rest.records.is_empty() && rest.records == whole.records[middle.records() as usize..]);
        assert_eq!(rest.end(), whole.end());
    }
}

#[test]
fn a_replaced_or_shorter_file_starts_over() {
    let (rules, text) = (of_type("json"), numbered_lines(0..400));
    let first = follow(&rules, &text, None);
    let shorter = numbered_lines(0..399);
    for other in [text.replace("\"n\":1,", "\"n\":2,"), text.replace("\"n\":398,", "\"n\":999,"), shorter, "{}".into()]
    {
        let second = follow(&rules, &other, first.end());
        assert!(second.reader().restarted() && second.raws() == other.lines().collect::<Vec<_>>());
    }
}

#[test]
fn csv_keeps_its_header_and_tells_files_with_the_same_one_apart() {
    let rules = of_type("csv");
    let first = follow(&rules, "a;b\n1;2\n", None);
    assert_eq!(follow(&rules, "a;b\n1;2\n3;4\n", first.end()).fields(), json!([{"a": "3", "b": "4"}]));
    assert_eq!(follow(&rules, "a;b\n5;6\n3;4\n", first.end()).records.len(), 2);
}

#[test]
fn the_stored_form_of_a_position_stays_readable() {
    let stored = json!({
        "records": 1, "offset": 7, "probe": "18303a941c8d0f39", "rule": "set:unnamed", "unterminated": 3,
        "state": {"csv": {"delimiter": ";", "names": ["a", "b"]}},
    });
    assert_eq!(serde_json::to_value(read(&of_type("csv"), "a;b\n1;2").end()).unwrap(), stored);
}

#[test]
fn the_last_event_of_a_file_that_seemed_finished_comes_again_only_if_it_grew() {
    let rules = default_rule();
    let first = read(&rules, "one\ntw");
    assert_eq!(first.raws(), ["one", "tw"]);
    assert!(follow(&rules, "one\ntw", first.end()).records.is_empty());
    assert_eq!(follow(&rules, "one\ntw\r\nthree\n", first.end()).raws(), ["three"]);
    let grown = follow(&rules, "one\ntwo\nthree\n", first.end());
    assert!(grown.raws() == ["two", "three"] && !grown.reader().restarted());
}

#[test]
fn a_half_written_tail_waits_for_its_rest() {
    let parents = json!({"type": "json_array", "jsonArrayField": "a", "parentFieldsToCopy": ["*"]});
    for (rules, written, rest) in [
        (of_type("json"), "{}\n{\"a\":{\"b\":1}", "}\n"),
        (of_type("json"), "{}\n{\n  \"a\": 1,\n", "  \"b\": 2\n}\n"),
        (default_rule(), "{}\n{\"a\":\"x", "y\"}\n"),
        (default_rule(), "one\ntw", "o\n"),
        (default_rule(), "one\n[WARN] two\n\tat he", "re\n"),
        (of_type("timestamp"), "2024-06-12 one\n2024-06-13 tw", "o\n"),
        (of_type("json"), "one\ntw", "o\n"),
        (of_type("header"), "#fields a\n1\n#fields b", "c\n2\n"),
        (of_type("csv"), "a,b\n1,2\n3,4", "5\n"),
        (of_type("csv"), "a,b\n1,2\n3,\"x\n", "y\"\n"),
        (of_type("json_array"), "[{\"a\":1},{\"a", "\":2}]"),
        (rule(parents), "{\"a\":[1]}{\"a\":[2],\"b", "\":3}"),
    ] {
        let first = follow(&rules, written, None);
        assert!(first.reader().held_back() && first.records.len() == 1, "{written}");
        let second = follow(&rules, [written, rest].concat(), first.end());
        assert!(!second.reader().held_back());
        assert_eq!([first.records, second.records].concat(), read(&rules, [written, rest].concat()).records);
    }
    assert_eq!(read(&of_type("json"), "{\"a\":").raws(), ["{\"a\":"]);
}

#[test]
fn a_tail_that_shows_it_is_whole_does_not_wait() {
    for (content, last) in [(b"a\n{\"b\":1}".to_vec(), "{\"b\":1}"), (gzip("a\nb"), "b"), (b"a\nb\x1A".to_vec(), "b")] {
        for rules in [default_rule(), of_type("json")] {
            let first = follow(&rules, &content, None);
            assert!(first.raws() == ["a", last] && !first.reader().held_back(), "{last}");
            assert!(follow(&rules, &content, first.end()).records.is_empty());
        }
    }
}

#[test]
fn a_rule_that_changed_its_type_starts_over() {
    let first = follow(&of_type("regex"), "a,b\n1,2\n", None);
    let second = follow(&of_type("csv"), "a,b\n1,2\n3,4\n", first.end());
    assert!(second.reader().restarted() && second.raws() == ["1,2", "3,4"]);
}
