//! A filter that is decided by searching, against the same filter in the engine.

use proptest::prelude::*;
use proptest::sample::select;

use super::{ENV, seeded};
use crate::{Arg, Expr};

const PARTS: &[&str] = &[
    "/^a.$/.test(f)",
    "/B\\d+/gi.test(f)",
    "/a(?<!b)/.test(f)",
    "/b/y.test(f)",
    "f.match(/\\bé|^$/m)",
    "f.match(/\\S\\S/g)",
    "f.includes('b1')",
    "f.includes(``)",
    "/object|undefined|7/.test(f)",
    "f.length > 2",
    "JSON.parse('{')",
];
const SHAPES: &[&str] = &["A", "!A", "A && B", "A || B", "!(A || B) && A", "(A ? B : !B)"];
const VALUES: &[&str] = &[r#""ab""#, r#""a😀""#, r#""xb12\n""#, r#"" é""#, r#""""#, "7", r#"["b1"]"#, "null"];

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn a_search_gives_what_javascript_does(
        shape in select(SHAPES), a in select(PARTS), b in select(PARTS), json in select(VALUES),
    ) {
        let part = |letter| match letter { 'A' => format!("({a})"), 'B' => format!("({b})"), other => other.into() };
        let source: String = shape.chars().map(part).collect();
        let text = serde_json::from_str::<String>(json).ok();
        let test = |source: &str, arg| {
            let expr = Expr::compile(source).unwrap();
            ENV.with(|env| expr.bind(env).test(&vec![arg; expr.fields().len()]).ok())
        };
        for arg in [Arg::Json(json), text.as_deref().map_or(Arg::Undefined, Arg::Str)] {
            prop_assert_eq!(test(&source, arg), test(&format!("[{source}][0]"), arg), "{} on {}", source, json);
        }
    }
}
