use proptest::prelude::*;

use super::{ENV, object, seeded};
use crate::{Arg, Expr};

#[test]
fn a_folder_is_skipped_only_when_no_event_in_it_can_match() {
    let known = object(r#"{"host": "web", "year": "2024"}"#);
    for (filter, expected) in [
        ("host == 'db'", false),
        ("status > 500 && (host == 'db')", false),
        ("!(host.startsWith('w') || status)", false),
        ("status ? host == 'db' : year < 2000", false),
        ("host == 'web' ? false : status", false),
        ("__e['host'] === 'db' && __e[key]", false),
        ("false", false),
        ("host == 'db' || status > 500", true),
        ("host == 'web' && status", true),
        ("!(host == 'db' && status)", true),
        ("[status, host].includes('db')", true),
        ("Object.keys(__e).length > 2", true),
        ("Math.random() > 1 && Date.now() < year", true),
        ("(host = 'db') && host == 'db'", true),
    ] {
        assert_eq!(ENV.with(|env| Expr::compile(filter).unwrap().may_hold(env, &known)), expected, "{filter}");
    }
}

fn filter() -> impl Strategy<Value = String> {
    let parts = vec!["k", "k == 1", "k == 0", "u", "v", "u == k", "true", "0", "k.nope()", "u.nope()"];
    proptest::sample::select(parts).prop_map(String::from).prop_recursive(4, 16, 3, |part| {
        (0..5, part.clone(), part.clone(), part).prop_map(|(shape, a, b, c)| match shape {
            0 => format!("!({a})"),
            1 => format!("({a} && {b})"),
            2 => format!("({a} || {b} || {c})"),
            3 => format!("({a} ?? {b})"),
            _ => format!("({a} ? {b} : {c})"),
        })
    })
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn pruning_never_rules_out_an_event_that_matches(source in filter()) {
        let expr = Expr::compile(&source).unwrap();
        ENV.with(|env| {
            let matches = |unknown: u8| {
                let value = |field: &String| Arg::Number(f64::from(match field.as_str() { "u" => unknown & 1, "v" => unknown / 2, _ => 1 }));
                expr.bind(env).test(&expr.fields().iter().map(value).collect::<Vec<_>>()) == Ok(true)
            };
            assert!(expr.may_hold(env, &object(r#"{"k": 1}"#)) || !(0..4).any(matches), "{source}");
        });
    }
}
