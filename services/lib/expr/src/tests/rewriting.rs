//! The rewriter against QuickJS itself: where plain JavaScript has a result, the dialect has the same one.

use proptest::prelude::*;
use proptest::sample::select;
use rquickjs::{Context, Runtime};

use super::{check, outcome, seeded};
use crate::Expr;

const EVENT: &str = r#"{"n": 3, "s": "4", "o": {"p": 2, "q": {"p": 5}}, "list": [1, 2], "nil": null}"#;

/// `A`, `B` and `C` stand for smaller expressions.
const SHAPES: &[&str] = &[
    "A+B",
    "A - B*C",
    "A /* - */ / B",
    "A % B",
    "A & B | C",
    "A === B",
    "A!==B",
    "A < B",
    "A && B || C",
    "(A ? B : C)",
    "(A)",
    "(A, B)",
    "!A",
    "(+A)",
    "(- A)",
    "typeof(A)",
    "(A).p",
    "(A)\n.q // .\n.p",
    "(A)?.p",
    "list[A]",
    "[A, B].length",
    "`${A}.${B}`",
    "({n, k: A}).k",
    "(n => n + A)(B)",
    "list.map(s => s - A)[1]",
    "(o.p += A)",
    "(o.q['p'] -= A)",
    "(n *= A)",
    "(o.q.p = A)",
    "(o.p++, A)",
    "(delete o.p, A)",
    "new Array(A, B).join()",
    "String.raw`a.b${A}`",
    "Number(A)",
    "Math.max(A, B)",
    "(function () { var n = A; return(n)+B })()",
    "(A)**(B)",
    "A>>>B^C",
    "A<<B>>C",
    "((A) ?? (B))",
    "typeof/**/A",
    "+A",
    "void A",
    "(A) in o",
    "(A)?.[B]",
    "(A).q?.p.toFixed(1)",
    "(o.q).p",
    "((o.p) += A)",
    "((o).p -= A)",
    "(list[A] += B)",
    "(list[0, 1] **= (A))",
    "(o.p ||= A)",
    "(s &&= A)",
    "([o.p, n = A] = [B], o.p + n)",
    "({p: o.q.p, s = A} = o, s)",
    "({...o, [A]: B})",
    "[...list, A]",
    "(({p = A, ...nil}) => [p, nil])(o)",
    "((k = n) => { var n = A; return [k, n] })()",
    "(() => { for (const n of list) o.p += n; return n + A })()",
    "(() => { for (o.p in list); return o.p + A })()",
    "(() => { { let s = A } return s })()",
    "(() => { try { throw A } catch (n) { return n - B } })()",
    "(() => { let k = A\no.p += k\n++k\nreturn k })()",
    "(() => { if (A) o.p += 1; else o.p -= B; return o.p })()",
    "(() => { switch (A) { case n: let s = B; return s } })()",
    "(function n(k) { return typeof n + arguments[0] })(A)",
    "new (class { k = A; get g() { return this.k + n } })().g",
    "new (class { #k = A; g() { return this.#k += B } })().g()",
    "({ k: A, f() { return this.k } }).f()",
    "(o.f = function () { return this.p }, (o.f)())",
    "1..toFixed(A)",
    "/[/]4/.test(A)",
    "__e.list.length",
    "__e?.o.q[A]",
];

fn source() -> impl Strategy<Value = String> {
    let atoms = vec!["n", "s", "o", "o.p", "o.q", "nil", "list", "1", "2.5", "'t'", "__e.nil", "__e['s']", "undefined"];
    select(atoms).prop_map(String::from).prop_recursive(4, 24, 3, |part| {
        (select(SHAPES), [part.clone(), part.clone(), part]).prop_map(|(shape, parts)| {
            let mut chars = shape.chars().peekable();
            let mut out = String::new();
            while let Some(next) = chars.next() {
                match "ABC".find(next).filter(|_| !chars.peek().is_some_and(char::is_ascii_lowercase)) {
                    Some(index) => out.push_str(&parts[index]),
                    None => out.push(next),
                }
            }
            out
        })
    })
}

thread_local! {
    static PLAIN: Context = Context::full(&Runtime::new().unwrap()).unwrap();
}

/// The result in plain JavaScript, or `None` if it throws there.
fn plain(source: &str) -> Option<String> {
    let program = format!("((__e) => (({{n, s, o, list, nil}}) => JSON.stringify([{source}]))(__e))({EVENT})");
    PLAIN.with(|context| context.with(|ctx| ctx.eval(program).map_err(|_| ctx.catch()).ok()))
}

#[test]
fn a_local_hides_a_field_only_within_its_scope() {
    check(
        EVENT,
        &[
            ("((k = n) => { var n = 1; return [k, n] })()", "[3,1]"),
            ("(() => { switch (n) { case 3: let n = 1; return n } })()", "1"),
        ],
    );
}

#[test]
fn a_member_is_read_before_what_is_added_to_it() {
    check(EVENT, &[("o.p += (o.p = 10)", "12"), ("o['p'] -= o.p++", "0")]);
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn rewriting_keeps_the_meaning(source in source()) {
        let expected = plain(&source);
        if expected.is_none() && Expr::compile(&source).is_err() {
            return Ok(());
        }
        let got = outcome(&format!("[{source}]"), EVENT);
        prop_assert!(!got.contains("SyntaxError"), "{got}");
        if let Some(expected) = expected {
            prop_assert_eq!(got, expected);
        }
    }

    #[test]
    fn any_text_compiles_or_is_refused(source in r#"[a1.?:;=+()\[\]{}'`$/*\\é, \n]{0,12}"#) {
        if Expr::compile(&source).is_ok() {
            let got = outcome(&source, "{}");
            prop_assert!(!got.contains("SyntaxError"), "{got}");
        }
    }
}
