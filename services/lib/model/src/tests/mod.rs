//! The crate's behaviour, through its public interface.

mod checking;
mod files;
mod needs;
mod placeholders;
mod redaction;
mod times;
mod types;

use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::config::{Rest, SourceConf};
use crate::{Catalog, Object, Severity, check};

fn seeded() -> Config {
    Config { cases: 128, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

fn object(body: Value) -> Object {
    Object::from_value("case.json", body).unwrap()
}

fn objects<const N: usize>(bodies: [Value; N]) -> Vec<Object> {
    bodies.map(object).into()
}

fn with(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

fn collector(kind: &str, conf: Value) -> Value {
    json!({"id": "c", "collector": {"type": kind, "conf": conf}})
}

fn files(top: Value) -> Value {
    with(collector("filesystem", json!({"path": "/logs"})), top)
}

fn rest(conf: Value) -> Value {
    collector("rest", with(json!({"collectUrl": "'https://api.test/logs'"}), conf))
}

fn ready<const N: usize>(bodies: [Value; N]) -> Catalog {
    Catalog::ready(&objects(bodies)).unwrap_or_else(|problems| panic!("{problems}"))
}

fn rest_of(catalog: &Catalog) -> &Rest {
    match &catalog.collectors["c"].collector.source {
        SourceConf::Rest(conf) => conf,
        other => panic!("not a REST collector: {other:?}"),
    }
}

/// What `check` finds of one severity, as `path: message`.
fn found(objects: &[Object], severity: Severity) -> Vec<String> {
    let problems = check(objects).into_iter().filter(|problem| problem.severity == severity);
    problems.map(|problem| format!("{}: {}", problem.path, problem.message)).collect()
}

/// Asserts that the lines are as many as the pairs, and that each pair gives the start and a part of one.
#[track_caller]
fn assert_lines(lines: &[String], expected: &[(&str, &str)]) {
    for (start, part) in expected {
        assert!(
            lines.iter().any(|line| line.starts_with(start) && line.contains(part)),
            "no {start} … {part} in {lines:#?}"
        );
    }
    assert_eq!(lines.len(), expected.len(), "{lines:#?}");
}

#[track_caller]
fn assert_errors(body: Value, expected: &[(&str, &str)]) {
    assert_lines(&found(&[object(body)], Severity::Error), expected);
}

/// Asserts that the objects have no errors, and just these warnings.
#[track_caller]
fn assert_warnings(objects: &[Object], expected: &[(&str, &str)]) {
    assert_lines(&found(objects, Severity::Error), &[]);
    assert_lines(&found(objects, Severity::Warning), expected);
}
