use serde_json::json;

use super::{ENV, check, object, outcome};
use crate::{Arg, Env, Expr};

const EVENT: &str = r#"{"status": 503, "a": {"b": [1, 2]}, "x.y": "dotted", "nothing": null, "x": 10, "Date": "own"}"#;

#[test]
fn fields_are_variables_and_unknown_names_are_undefined() {
    check(
        EVENT,
        &[
            ("status >= 500", "true"),
            ("missing", "undefined"),
            ("typeof missing", r#""undefined""#),
            ("`${missing}`", r#""undefined""#),
            ("__e['x.y'] + __e.x", r#""dotted10""#),
            ("__e['x' + '.y']", r#""dotted""#),
            ("__e.Date + typeof Date", r#""ownfunction""#),
            ("Object.keys(__e).length", "6"),
            ("toString", "undefined"),
            ("({status, missing})", r#"{"status":503}"#),
        ],
    );
}

#[test]
fn members_of_undefined_and_null_are_undefined() {
    let sources = [
        "missing.a.b",
        "nothing[0].c",
        "missing.includes('x')",
        "a.z.map(v => v).length",
        "(missing || nothing).c",
        "missing /* . */ .c // why",
        "missing?.a.b",
        "'abc'.match(/z/)[1]",
        "__e.missing.deep",
    ];
    check(EVENT, &sources.map(|source| (source, "undefined")));
}

#[test]
fn places_that_forbid_optional_chaining_still_work() {
    check(
        EVENT,
        &[
            ("(a.b[0] = 7, a.b[1]++, a.b)", "[7,3]"),
            ("([a.p, {q: a.q}] = [1, {q: 2}], a.p + a.q)", "3"),
            ("(a.b[missing.i ?? 0] += 5, a.n ??= 1, a.n *= 3, x -= 1, [a.b[0], a.n, x])", "[6,3,9]"),
            ("new ({D: Date}).D(0).toISOString()", r#""1970-01-01T00:00:00.000Z""#),
            ("String.raw`\\n${missing.a}`.length", "11"),
            ("[delete a.b, delete missing.b, a]", "[true,true,{}]"),
            ("(delete __e.x, __e.x)", "undefined"),
            ("(__e.x = 4, __e.x)", "4"),
            ("({__proto__: {n: 1}, f() { return super.n }}).f()", "1"),
            ("5..toFixed(1)", r#""5.0""#),
        ],
    );
}

#[test]
fn a_misspelt_method_throws_rather_than_passing_unseen() {
    assert!(outcome("'abc'.inclues('a')", "{}").starts_with("throws TypeError"));
}

#[test]
fn local_names_hide_fields() {
    check(EVENT, &[("a.b.map(x => x + __e.x)", "[11,12]"), ("[1].map(Date => Date + 1)", "[2]")]);
    for (source, fields) in [
        ("list.map((v, i) => v + i + k)", vec!["list", "k"]),
        ("[list.map(v => v), v]", vec!["list", "v"]),
        ("(({p, q: [r = s]}) => p + r)(t)", vec!["s", "t"]),
        ("(function f() { g(h); { var h; let i } function g() {} return [f, i, arguments] })()", vec!["i"]),
        ("(() => { for (const v of w) { try {} catch (e) { e + v } } class K {} return [K, e] })()", vec!["w", "e"]),
        ("Math.max(a.b, __e['c.d'], __e.a, JSON.parse(_raw))", vec!["a", "c.d", "_raw"]),
    ] {
        assert_eq!(Expr::compile(source).unwrap().fields(), fields, "{source}");
    }
}

#[test]
fn a_source_may_be_an_object_and_have_comments_and_a_semicolon() {
    check(
        EVENT,
        &[
            ("{x: x}", r#"{"x":10}"#),
            ("/* a */ x; // b", "10"),
            ("{x};;\n", r#"{"x":10}"#),
            ("x + `\0`", r#""10\u0000""#),
        ],
    );
    for source in ["", "a; b", "a) + (b", "a +", "let a = 1", "/(/"] {
        assert!(Expr::compile(source).is_err(), "{source}");
    }
    assert!(Expr::compile("a +\n  )").unwrap_err().message.ends_with("(line 2, column 3)"));
}

#[test]
fn results_are_what_json_stringify_gives() {
    check(
        r#"{"own": {"__proto__": {"p": 1}}}"#,
        &[
            ("[2e6 / 2, 0.5 + 0.5, -0, 1 / 4]", "[1000000,1,0,0.25]"),
            ("2e6 / 2", "1000000"),
            ("1e6", "1000000"),
            ("1.7e9 * 1e9", "1700000000000000000"),
            ("0 / 0", "null"),
            ("({a: undefined, b: [undefined], f() {}})", r#"{"b":[null]}"#),
            ("new Date(0)", r#""1970-01-01T00:00:00.000Z""#),
            ("() => 1", "undefined"),
            ("'😀'.slice(1)", "\"\u{fffd}\""),
            ("['😀'.slice(1), '\\\\ud800']", "[\"\u{fffd}\",\"\\\\ud800\"]"),
            ("[own.p, own]", r#"[null,{"__proto__":{"p":1}}]"#),
        ],
    );
}

#[test]
fn field_values_that_do_not_parse_are_text() {
    assert_eq!(Expr::or_literal("two words").constant(), Some(&json!("two words")));
    assert_eq!(Expr::or_literal("'quoted'").constant(), Some(&json!("quoted")));
    assert_eq!(Expr::or_literal("-5").constant(), Some(&json!(-5)));
    assert_eq!(Expr::or_literal("word").fields(), ["word"]);
    for text in ["application/json", "500", "earliest", "it's", "Mozilla/5.0 (X11; Linux)", ""] {
        assert_eq!(Expr::request_field(text).constant(), Some(&json!(text)));
    }
    assert_eq!(Expr::request_field("`${next}`").fields(), ["next"]);
}

#[test]
fn mentions_follows_paths() {
    let expr = Expr::compile("meta.next.trim() + __e['links.self'] + JSON.stringify(page)").unwrap();
    for dotted in ["meta.next", "meta", "links.self", "page.cursor"] {
        assert!(expr.mentions(dotted), "{dotted}");
    }
    for dotted in ["meta.nex", "meta.total", "next", "links.selfish"] {
        assert!(!expr.mentions(dotted), "{dotted}");
    }
    assert!(!expr.reads_whole_event());
    assert!(Expr::compile("__e.hasOwnProperty('a')").unwrap().reads_whole_event());
}

#[test]
fn references_to_the_library_are_listed() {
    let source = "[C.Time.strfime(1), C.Time.strftime(1).length, C.Nope, C.Secret('key').value, C.Secret(id), \
        C.vars.a, C.vars['b'].c, C.env.HOME, C.Mask.REDACTED]";
    let expr = Expr::compile(source).unwrap();
    assert_eq!(expr.unknown_functions(), ["C.Nope", "C.Time.strfime"]);
    assert_eq!(expr.secrets(), ["key"]);
}

#[test]
fn bound_expressions_take_every_form_of_argument_and_can_interleave() {
    let env = Env::default();
    let (echo, truthy) = (Expr::compile("[v]").unwrap(), Expr::compile("v").unwrap());
    let (mut echo, mut truthy) = (echo.bind(&env), truthy.bind(&env));
    for (arg, expected, truth) in [
        (Arg::Undefined, "null", false),
        (Arg::Bool(true), "true", true),
        (Arg::Number(0.0), "0", false),
        (Arg::Str("a\"\0"), r#""a\"\u0000""#, true),
        (Arg::Json("-1.5"), "-1.5", true),
        (Arg::Json(r#""""#), r#""""#, false),
        (Arg::Json(r#""\u00e9""#), r#""é""#, true),
        (Arg::Json(r#"{"id": [30000000000000001]}"#), r#"{"id":[30000000000000001]}"#, true),
    ] {
        assert_eq!(echo.value(&[arg]).unwrap().unwrap()[0].to_string(), expected);
        assert_eq!(truthy.test(&[arg]), Ok(truth));
    }
    for malformed in ["{", "\"", "", "-"] {
        assert!(truthy.test(&[Arg::Json(malformed)]).is_err(), "{malformed}");
    }
}

#[test]
fn a_script_changes_the_event() {
    let run = |source: &str| {
        ENV.with(|env| {
            super::outcome_in(env, &Expr::statements(source).unwrap(), &object(r#"{"items": [{"id": 1}, null]}"#))
        })
    };
    let source = "const ids = []\nfor (const item of items) ids.push(item.id)\n__e.ids = ids; delete __e.items\nreturn\n__e.late = 1 // end";
    assert_eq!(run(source), r#"{"ids":[1,null]}"#);
    assert_eq!(run("// nothing"), r#"{"items":[{"id":1},null]}"#);
    assert_eq!(run("throw new Error('no')"), "throws Error: no");
    assert!(Expr::statements("}); (function () {").is_err());
}
