//! The network destinations, against receivers on loopback that answer as each protocol's specification says.

mod elastic;
mod hec;
mod otlp;
mod webhook;

use std::io::Read;
use std::path::Path;

use serde_json::{Value, json};
use trawl_integration_tests::config::{files, ndjson, with};
use trawl_integration_tests::{Outcome, Request, Trawl, visible_files};

use crate::trawl;

/// The destination `siem`, which retries without delay.
fn destination(settings: Value) -> Value {
    let retries = json!([{"httpStatus": 503, "initialBackoff": 1, "maxBackoff": 1}]);
    with(json!({"kind": "Destination", "id": "siem", "responseRetrySettings": retries}), settings)
}

/// A Trawl whose folder `in` has this many events.
fn with_events(count: u64) -> Trawl {
    let trawl = trawl();
    trawl.write("in/a.json", ndjson(0..count));
    trawl
}

/// Runs the collector among `objects` into `siem`.
fn run(trawl: &Trawl, objects: &[Value]) -> Outcome {
    trawl.call(&["run", &trawl.config(objects), "--output", "siem"])
}

/// Sends the folder `in` to a destination with these settings.
fn send(trawl: &Trawl, settings: Value) -> Outcome {
    run(trawl, &[files("in"), destination(settings)])
}

/// The collector of `in`, which takes each event's id from its record's own `__id`.
fn trusting_ids() -> Value {
    with(files("in"), json!({"input": {"metadata": [{"name": "__id", "value": "__id"}]}}))
}

fn gunzip(compressed: &[u8]) -> Vec<u8> {
    let mut plain = Vec::new();
    flate2::read::GzDecoder::new(compressed).read_to_end(&mut plain).unwrap();
    plain
}

fn body(request: &Request) -> Vec<u8> {
    if request.headers.contains_key("content-encoding") { gunzip(&request.body) } else { request.body.to_vec() }
}

fn json_values(bytes: &[u8]) -> Vec<Value> {
    serde_json::Deserializer::from_slice(bytes).into_iter().map(Result::unwrap).collect()
}

fn dead_letters_in(folder: &Path) -> Vec<Value> {
    visible_files(folder).iter().flat_map(|path| json_values(&std::fs::read(path).unwrap())).collect()
}

fn dead_letters(trawl: &Trawl) -> Vec<Value> {
    dead_letters_in(&trawl.home().join("data/dead-letters/siem"))
}

fn reason(dead_letter: &Value) -> &str {
    dead_letter["__deadLetter"]["reason"].as_str().unwrap()
}

#[test]
fn settings_that_change_nothing_pass_and_those_that_would_be_ignored_do_not() {
    let trawl = trawl();
    let check = |settings: Value| trawl.call(&["check", &trawl.config(&[destination(settings)])]);
    let url = "https://siem.example";
    check(json!({
        "type": "elastic", "url": url, "index": "'logs'", "compress": true, "auth": {"disabled": true},
        "onBackpressure": "queue", "pqMaxSize": "5GB", "flushPeriodSec": 1, "elasticVersion": "7",
        "timeoutRetrySettings": {"timeoutRetry": false}, "systemFields": ["cribl_pipe"],
    }))
    .exits(0);
    for (settings, complaint) in [
        (json!({"type": "webhook"}), "url: is required"),
        (json!({"type": "webhook", "url": url, "format": "advanced"}), "does not support `advanced`"),
        (json!({"type": "webhook", "url": url, "format": "parquet"}), "format"),
        (json!({"type": "webhook", "url": url, "customSourceExpression": "_raw"}), "would be ignored"),
        (json!({"type": "webhook", "url": url, "token": "t"}), "would be ignored"),
        (json!({"type": "webhook", "url": url, "tls": {"certPath": "me.pem"}}), "tls.certPath"),
        (json!({"type": "webhook", "url": url, "deadletterPath": "-"}), "deadletterPath"),
        (json!({"type": "splunk_hec", "url": url}), "token: is required"),
        (json!({"type": "filesystem", "destPath": "out", "format": "ndjson2"}), "format"),
    ] {
        let Outcome { status, stdout, stderr } = check(settings);
        assert!(status != Some(0) && (stdout + stderr.as_str()).contains(complaint), "no `{complaint}` in {stderr}");
    }
}
