//! Tests of the crate through its public interface, and what they share.

mod dialect;
mod integers;
mod limits;
mod pruning;
mod rewriting;
mod searches;
mod splicing;
mod timestamps;

use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;

use crate::{Env, Expr, Map};

thread_local! {
    /// One for each test, so that each starts one engine.
    pub(crate) static ENV: Env = Env::default();
}

pub(crate) fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

pub(crate) fn object(json: &str) -> Map {
    serde_json::from_str(json).unwrap()
}

/// The result as JSON text, or `undefined`, or the exception after `throws `.
pub(crate) fn outcome_in(env: &Env, expr: &Expr, scope: &Map) -> String {
    match expr.eval(env, scope) {
        Ok(value) => value.as_ref().map_or("undefined".into(), Value::to_string),
        Err(thrown) => format!("throws {thrown}"),
    }
}

pub(crate) fn outcome(source: &str, scope: &str) -> String {
    let expr = Expr::compile(source).unwrap_or_else(|error| panic!("{source}: {error}"));
    ENV.with(|env| outcome_in(env, &expr, &object(scope)))
}

/// Checks each source against its outcome, and reports all that differ.
#[track_caller]
pub(crate) fn check(scope: &str, cases: &[(&str, &str)]) {
    let outcomes = cases.iter().map(|(source, expected)| (source, expected, outcome(source, scope)));
    let wrong: Vec<String> = outcomes
        .filter(|(_, expected, got)| got != **expected)
        .map(|(source, expected, got)| format!("{source}\n  expected {expected}\n  got      {got}"))
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
