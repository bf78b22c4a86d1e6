use proptest::prelude::*;
use serde_json::{Value, json};

use super::{ENV, seeded};
use crate::{Expr, JsRegex, Map, Reading, splice};

const HOLE: &str = "<Key|Your key (it's in `Settings`)>";

/// Fills each `@` of `field`, which stands for a placeholder with an awkward description.
fn fill(reading: Reading, field: &str, text: &str) -> String {
    let source = field.replace('@', HOLE);
    let holes: Vec<_> = source.match_indices(HOLE).map(|(at, _)| (at..at + HOLE.len(), text)).collect();
    splice(reading, &source, &holes)
}

fn value(expr: Expr) -> Value {
    ENV.with(|env| expr.eval(env, &Map::new())).unwrap().unwrap()
}

#[test]
fn harmless_text_leaves_a_field_readable() {
    assert_eq!(fill(Reading::RequestField, "https://@/v1", "example.test"), "https://example.test/v1");
    assert_eq!(fill(Reading::RequestField, "`Bearer @`", "abc-1"), "`Bearer abc-1`");
    assert_eq!(fill(Reading::Expression, "count_@ > 1", "5xx"), "count_5xx > 1");
}

#[test]
fn in_code_only_a_plain_number_or_boolean_is_left_unquoted() {
    for (text, expected) in [
        ("500", json!(500)),
        ("-1.5", json!(-1.5)),
        ("true", json!(true)),
        ("30000000000000001", json!(30000000000000001u64)),
        ("007", json!("007")),
        ("1.10", json!("1.10")),
        ("main", json!("main")),
        ("1 || true", json!("1 || true")),
    ] {
        assert_eq!(value(Expr::or_literal(&fill(Reading::Expression, "@", text))), expected);
    }
    assert_eq!(value(Expr::or_literal(&fill(Reading::Expression, "1-@", "-1"))), json!(2));
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn text_stays_text_wherever_it_lands(text in r#"(['"`\\$(){}\[\]/*+.?<=!;an1 \n\r\x00\u{2028}é😀-]|\$\{|\*/){0,8}"#) {
        for (field, expected) in [
            ("@", text.clone()),
            ("Bearer @", format!("Bearer {text}")),
            ("a/@", format!("a/{text}")),
            ("it's @", format!("it's {text}")),
            ("'@' + \"@\"", format!("{text}{text}")),
            ("`$@{1}`", format!("${text}{{1}}")),
            ("`a${`@`}${'@'}@`", format!("a{text}{text}{text}")),
            ("`${@}`", text.clone()),
            ("'a\\@'", format!("a\\{text}")),
            ("/* *@/ */ 'x' // @", "x".into()),
            ("({'@': 'x'}).@", "x".into()),
            ("'@'.match(/^@$/u)[0]", text.clone()),
        ] {
            let filled = fill(Reading::RequestField, field, &text);
            prop_assert_eq!(value(Expr::request_field(&filled)), json!(expected), "{}", filled);
        }

        let filled = fill(Reading::Expression, "two words @", &text);
        prop_assert_eq!(value(Expr::or_literal(&filled)), json!(format!("two words {text}")));

        let regex = JsRegex::parse(&fill(Reading::Expression, "/^(?=@$)/", &text)).unwrap();
        let longer = format!("{text}x");
        prop_assert!(regex.is_match(&text) && !regex.is_match(&longer));

        let script = Expr::statements(&fill(Reading::Script, "const key = '@'; __e.key = key", &text)).unwrap();
        prop_assert_eq!(&value(script)["key"], &json!(text));
    }
}
