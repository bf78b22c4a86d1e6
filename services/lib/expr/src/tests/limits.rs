use std::collections::BTreeMap;

use super::{object, outcome, outcome_in};
use crate::{Env, Expr, Map, Secret, engine};

fn run(env: &Env, source: &str) -> String {
    outcome_in(env, &Expr::compile(source).unwrap(), &Map::new())
}

#[test]
fn an_endless_loop_is_stopped_and_gets_less_time_on_the_next_event() {
    let endless = "(() => { for (;;) try { while (true); } catch {} })()";
    assert_eq!(outcome(endless, "{}"), "throws stopped at the time limit of 3000 ms");
    assert_eq!(outcome(endless, "{}"), "throws stopped at the time limit of 750 ms");
    assert_eq!(outcome("1 + 1", "{}"), "2");
}

#[test]
fn memory_and_stack_are_capped() {
    assert!(outcome("new ArrayBuffer(1e9)", "{}").contains("out of memory"));
    assert!(outcome("(function f() { return f() + 1 })()", "{}").contains("stack"));
    assert!(outcome("(a => (a.push(a), a))([])", "{}").contains("circular"));
    assert!(outcome("Array(200).fill().reduce(a => [a], 0)", "{}").starts_with("throws RangeError"));
}

#[test]
fn there_is_no_io() {
    assert_eq!(outcome("[require, process, fetch, std, os, print].filter(Boolean)", "{}"), "[]");
    assert!(Expr::compile("import('fs')").is_err());
}

#[test]
fn deep_and_long_sources_are_refused_without_overflowing_the_stack() {
    for unit in ["(", "[", "!", "a=>", "a?b:", "a=", "a+", "a.", "`${", "new ", "('))',", "{a:"] {
        for count in [30, 60_000 / unit.len(), 100_000] {
            let source = unit.repeat(count) + "a";
            assert!(Expr::compile(&source).is_err() || count == 30, "{unit} × {count}");
        }
    }
    assert!(Expr::compile(&format!("/{}/", "(\\)".repeat(20_000))).is_err());
    let long = Expr::request_field(&format!("'{}'", "x".repeat(70_000)));
    assert_eq!(outcome_in(&Env::default(), &long, &Map::new()), "throws the source is longer than 64 KiB");
}

#[test]
fn a_long_list_of_alternatives_is_not_too_deep() {
    let alternatives: Vec<String> = (0..2000).map(|n| format!("host == 'h{n}'")).collect();
    let filter = Expr::compile(&alternatives.join(" || ")).unwrap();
    assert_eq!(outcome_in(&Env::default(), &filter, &object(r#"{"host": "h1999"}"#)), "true");
}

#[test]
fn nothing_passes_from_one_job_to_another() {
    let (first, second) = (Env::default(), Env::default());
    first.set_secrets(BTreeMap::from([("key".into(), Secret { value: Some("marker".into()), ..Secret::default() })]));
    let meddle =
        "(Object.prototype.kept = this.kept = C.Secret('key').value, Math.max = C.Time.strftime = null, left = 1)";
    assert_eq!(run(&first, meddle), "1");
    assert_eq!(run(&second, "[({}).kept, this.kept, C.Secret('key'), Math.max(1, 2)]"), "[null,null,null,2]");
    assert_eq!(run(&first, "[left, C.Time.strftime(0, '%Y')]"), r#"[null,"1970"]"#);
}

#[test]
fn secrets_stay_out_of_exceptions_and_debug_output() {
    let env = Env::default();
    let secret = Secret { password: Some("marker".into()), ..Secret::default() };
    env.set_secrets(BTreeMap::from([("login".into(), secret.clone())]));
    assert_eq!(run(&env, "(() => { throw 'bad ' + C.Secret('login').password })()"), "throws bad [redacted]");
    assert!(!format!("{env:?} {secret:?} {:?}", Expr::or_literal("'marker'")).contains("marker"));
}

#[test]
fn a_thread_holds_a_bounded_number_of_engines_and_functions() {
    let envs: Vec<Env> = (0..18).map(|_| Env::default()).collect();
    let oldest = Expr::compile("1 + 1").unwrap();
    let mut oldest = oldest.bind(&envs[0]);
    for env in &envs {
        run(env, "1 + 2");
    }
    assert_eq!(engine::held().0, 16);
    assert_eq!(oldest.value(&[]), Ok(Some(2.into())));
    drop(oldest);
    drop(envs);

    let env = Env::default();
    for n in 0..1100 {
        run(&env, &format!("a + {n}"));
    }
    assert_eq!(engine::held(), (1, 1100 - 1024));
}
