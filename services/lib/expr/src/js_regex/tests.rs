use proptest::prelude::*;
use proptest::sample::select;
use serde_json::json;

use super::JsRegex;
use crate::tests::{outcome, seeded};

fn found<'a>(literal: &str, text: &'a str) -> Option<&'a str> {
    JsRegex::parse(literal).unwrap().find_at(text, 0).map(|range| &text[range])
}

#[test]
fn patterns_mean_what_they_do_in_javascript() {
    for (literal, text, expected) in [
        (r"/\d+/", "٣4", Some("4")),
        (r"/\w+/", "été", Some("t")),
        (r"/\bt/", "ét", Some("t")),
        (r"/.+/", "a\rb", Some("a")),
        (r"/^b$/m", "a\rb\r\n", Some("b")),
        (r"/k/i", "\u{212a}K", Some("K")),
        (r#"/{"a":\s*\[/"#, r#"{"a": ["#, Some(r#"{"a": ["#)),
        (r"/[[&&a]+/", "x[&a", Some("[&a")),
        (r"/[\n\r]+(?!\s)/g", "a\n b\r\nc", Some("\r\n")),
        (r"/(?<=a)(b)\1/", "bbabb", Some("bb")),
        (r"/b/y", "ab", None),
    ] {
        assert_eq!(found(literal, text), expected, "{literal}");
    }
}

/// Backtracking would take years over any of these.
#[test]
fn ordinary_patterns_match_in_linear_time() {
    let text = "a".repeat(100) + " c";
    for literal in
        [r"/^(a+)+$/", r"/^(\w*\s*)*!$/m", r"/(a|aa)+(?=b)/", r"/(?:(a)|a)+b/", r"/(a*?)*b/", r"/([\w-.]+[^]?)+!/"]
    {
        assert_eq!(JsRegex::parse(literal).unwrap().captures(&text), None, "{literal}");
    }
    let groups = JsRegex::parse("/(?:(a+)+b|a* (c))/").unwrap().captures(&text);
    assert_eq!(groups, Some(vec![Some(0..102), None, Some(101..102)]));
}

#[test]
fn a_round_of_a_repetition_is_never_empty_and_forgets_the_one_before() {
    assert_eq!(found("/(?:|a)*/", "aa"), Some("aa"));
    assert_eq!(found("/(a??)?/", "a"), Some("a"));
    assert_eq!(JsRegex::parse("/(a*)?b/").unwrap().captures("b"), Some(vec![Some(0..1), None]));
    assert_eq!(JsRegex::parse("/(?:(a)|b)+/").unwrap().captures("ab"), Some(vec![Some(0..2), None]));
}

#[test]
fn a_group_that_never_takes_part_has_its_place() {
    assert_eq!(JsRegex::parse("/(a){0}/").unwrap().captures(""), Some(vec![Some(0..0), None]));
}

#[test]
fn a_repeated_group_within_another_keeps_its_count() {
    assert_eq!(JsRegex::parse("/(?:(a*){2})+(?=B)/").unwrap().find_at("aB", 0), Some(0..1));
    assert_eq!(found("/(?:(a*){2})+(?!x)$/", "ab"), Some(""));
    assert_eq!(found("/^(?:(?:a|ab)?c)+(?!x)$/", "aabc"), None);
}

#[test]
fn work_fails_if_one_of_its_searches_gives_up() {
    let (regex, hard) = (JsRegex::parse("/^(a+)+(?<!x)$/").unwrap(), "a".repeat(60) + "!");
    let outer = super::with_backtracks(1000, || {
        let inner = super::with_backtracks(1000, || [regex.is_match(&hard), regex.is_match("a")]);
        assert!(inner.unwrap_err().to_string().contains("/^(a+)+(?<!x)$/"));
        regex.is_match("a")
    });
    assert!(outer.unwrap() && regex.is_match("a"));
}

#[test]
fn a_search_may_start_anywhere() {
    for literal in ["/b/", "/(?=b)b/"] {
        let regex = JsRegex::parse(literal).unwrap();
        assert_eq!(regex.find_at("béb", 2), Some(3..4));
        assert_eq!(regex.find_at("béb", 9), None);
    }
}

#[test]
fn malformed_literals_are_refused() {
    let deep = format!("/{}{}/", "(".repeat(5000), ")".repeat(5000));
    for literal in ["", "/", "abc", "/(/", "/a/x", "/[z-a]/", &deep] {
        assert!(JsRegex::parse(literal).is_err(), "{literal}");
    }
}

const PIECES: &[&str] = &[
    "a", "B", "é", ".", r"\d", r"\W", r"\s", r"\b", "^", "$", "*", "+?", "?", "{2}", "{1,}", "{", "}", "|", "(a|B)",
    "(?:.a)", "(?<n>b)", "[a-c]", r"[^\dB]", r"[\s-]", "[]", "[^]", r"[\d-B]", r"\x41", r"\-", r"\n", "]",
];

/// Pieces, in groups that are repeated or looked at.
fn pattern() -> impl Strategy<Value = String> {
    let piece = prop_oneof![select(PIECES), select(vec!["a", "B", "a*", "B??", "|"])].prop_map(String::from);
    piece.prop_recursive(3, 10, 3, |part| {
        let opening = select(vec!["(", "(", "(?:", "(?:", "(?=", "(?!"]);
        let count = select(vec!["", "", "*", "+", "?", "*?", "??", "{2}", "{1,2}", "{0}"]);
        prop_oneof![
            proptest::collection::vec(part.clone(), 2..4).prop_map(|parts| parts.concat()),
            (opening, part, count).prop_map(|(opening, part, count)| format!("{opening}{part}){count}")),
        ]
    })
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn both_engines_agree_with_quickjs(
        (start, pattern, end) in (select(vec!["", "", "^"]), pattern(), select(vec!["", "", "$", "(?=a|B$)"])),
        flags in select(vec!["", "i", "s", "m", "m", "u", "y"]),
        texts in proptest::collection::vec(r"(a|B|[aAbBé1{}\] \n\r\u{2028}-]){0,6}", 8),
    ) {
        if let Ok(regex) = JsRegex::parse(&format!("/{start}{pattern}{end}/{flags}")) {
            let backtracking = JsRegex { linear: None, ..regex.clone() };
            for text in &texts {
                let answers = |regex: &JsRegex| {
                    (regex.is_match(text), [true, false].map(|groups| all_matches(regex, text, groups)))
                };
                prop_assert_eq!(answers(&regex), answers(&backtracking), "{:?} on {:?}", regex, text);
                let part = |group: Option<_>| group.map(|range: std::ops::Range<usize>| &text[range]);
                let groups = regex.captures(text).map(|groups| Vec::from_iter(groups.into_iter().map(part)));
                let scope = json!({"source": regex.source(), "flags": flags, "text": text}).to_string();
                let in_quickjs = outcome("new RegExp(source, flags).exec(text)", &scope);
                // Some of what `regress` takes is no JavaScript.
                if !in_quickjs.starts_with("throws SyntaxError") {
                    prop_assert_eq!(json!(groups).to_string(), in_quickjs, "{:?} on {:?}", regex, text);
                }
            }
        }
    }
}

fn all_matches(regex: &JsRegex, text: &str, with_groups: bool) -> Vec<super::Groups> {
    let mut all = Vec::new();
    regex.searcher().search(text, usize::MAX, with_groups, |groups| all.push(groups.to_vec()));
    all
}
