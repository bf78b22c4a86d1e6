use proptest::prelude::*;
use proptest::sample::select;

use super::JsRegex;
use crate::tests::seeded;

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

#[test]
fn ordinary_patterns_match_in_linear_time() {
    for literal in [r"/^(a+)+$/", r"/^#[Ff]ields[:]?\s+(.*)/", r#"/"time"\s*:\s*\d{1,4}/i"#, r"/(?<year>\d+)/"] {
        assert!(JsRegex::parse(literal).unwrap().linear.is_some(), "{literal}");
    }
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
    "(?:.a)", "(?<n>b)", "[a-c]", r"[^\dB]", r"[\s-]", "[]", r"\x41", r"\-", r"\n", "]",
];

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn both_engines_agree(
        pieces in proptest::collection::vec(select(PIECES), 1..5),
        flags in select(vec!["", "i", "s", "m", "u"]),
        texts in proptest::collection::vec(r"[aAbBé1{}\] \n\r-]{0,6}", 8),
    ) {
        if let Ok(regex) = JsRegex::parse(&format!("/{}/{flags}", pieces.concat())) {
            let backtracking = JsRegex { linear: None, ..regex.clone() };
            for text in &texts {
                prop_assert_eq!(regex.captures(text), backtracking.captures(text), "{:?} on {:?}", regex, text);
            }
        }
    }
}
