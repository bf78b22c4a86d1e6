//! Splunk's HTTP Event Collector.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use trawl_integration_tests::config::{T0, with};
use trawl_integration_tests::{Reply, Vendor, ids};

use super::{body, dead_letters, destination, json_values, reason, run, send, trusting_ids, with_events};
use crate::trawl;

const TOKEN: &str = "0f0e0d0c-token";

/// A collector that takes a request's events in order, up to the first that it finds fault with.
struct Splunk {
    server: Vendor,
    indexed: Arc<Mutex<Vec<Value>>>,
    confirms: Arc<AtomicBool>,
}

fn answer(status: u16, code: u8, text: &str, more: Value) -> Reply {
    Reply::Status(status, with(json!({"text": text, "code": code}), more).to_string())
}

impl Splunk {
    fn start(uses_ack: bool) -> Self {
        let (indexed, confirms) = (Arc::<Mutex<Vec<Value>>>::default(), Arc::<AtomicBool>::default());
        let (index, is_confirming) = (indexed.clone(), confirms.clone());
        let server = Vendor::start(move |request| {
            if request.headers["authorization"] != format!("Splunk {TOKEN}") {
                return answer(403, 4, "Invalid token", json!({}));
            }
            if uses_ack && !request.headers.contains_key("x-splunk-request-channel") {
                return answer(400, 10, "Data channel is missing", json!({}));
            }
            let sent = json_values(&body(request));
            if request.path == "/services/collector/ack" {
                return Reply::Json(json!({"acks": {sent[0]["acks"][0].to_string(): is_confirming.load(SeqCst)}}));
            }
            assert_eq!(request.path, "/services/collector/event");
            let mut index = index.lock().unwrap();
            for (number, envelope) in sent.into_iter().enumerate() {
                if envelope["fields"].as_object().unwrap().values().any(Value::is_object) || envelope["host"] == "bad" {
                    return answer(
                        400,
                        15,
                        "Error in handling indexed fields",
                        json!({"invalid-event-number": number}),
                    );
                }
                if envelope["index"] == "closed" {
                    return answer(400, 7, "Incorrect index", json!({"invalid-event-number": number + 1}));
                }
                index.push(envelope);
            }
            answer(200, 0, "Success", if uses_ack { json!({"ackId": index.len()}) } else { json!({}) })
        });
        Self { server, indexed, confirms }
    }

    fn settings(&self, more: Value) -> Value {
        with(json!({"type": "splunk_hec", "url": self.server.url, "token": TOKEN}), more)
    }

    fn indexed_ids(&self) -> Vec<u64> {
        let raw = |envelope: &Value| serde_json::from_str(envelope["event"].as_str().unwrap()).unwrap();
        ids(&self.indexed.lock().unwrap().iter().map(raw).collect::<Vec<_>>())
    }
}

#[test]
fn raw_is_the_event_and_the_rest_is_its_envelope_and_flat_fields() {
    let (trawl, splunk) = (trawl(), Splunk::start(false));
    let event = json!({
        "_raw": "a \"line\"", "_time": T0 as f64 + 0.25, "host": "h", "source": "s", "sourcetype": "st", "index": "i",
        "n": 5, "tags": ["a", "b"], "user": {"name": "u"}, "none": null, "__id": "own",
    });
    trawl.write("in/a.json", event.to_string());
    let secret = json!({"kind": "Secret", "id": "hec", "value": TOKEN});
    let settings = json!({"type": "splunk_hec", "url": splunk.server.url, "authType": "secret", "textSecret": "hec"});
    run(&trawl, &[trusting_ids(), secret, destination(settings)]).exits(0);
    let envelope = json!({
        "time": T0 as f64 + 0.25, "host": "h", "source": "s", "sourcetype": "st", "index": "i", "event": "a \"line\"",
        "fields": {"n": "5", "tags": ["a", "b"], "user": "{\"name\":\"u\"}", "trawl_id": "own"},
    });
    assert_eq!(*splunk.indexed.lock().unwrap(), [envelope]);
}

#[test]
fn an_error_that_names_an_event_costs_only_that_event() {
    let (trawl, splunk) = (trawl(), Splunk::start(false));
    let line = |id: u64| match id {
        9 => json!({"id": id, "host": "bad"}),
        14 | 19 => json!({"id": id, "index": "closed"}),
        _ => json!({"id": id}),
    };
    trawl.write("in/a.json", (0..20).map(|id| format!("{}\n", line(id))).collect::<String>());
    send(&trawl, splunk.settings(json!({}))).exits(0).says("17 delivered").says("3 by dead letter");
    assert_eq!(splunk.indexed_ids(), Vec::from_iter((0..19).filter(|id| ![9, 14].contains(id))));
    let kept = dead_letters(&trawl);
    assert!(ids(&kept) == [9, 14, 19] && reason(&kept[0]).contains("indexed fields"), "{kept:?}");
}

#[test]
fn nothing_is_delivered_until_indexing_is_confirmed() {
    let (trawl, splunk) = (with_events(3), Splunk::start(true));
    send(&trawl, splunk.settings(json!({}))).exits(1).says("set useAck");
    let unconfirmed = send(&trawl, splunk.settings(json!({"useAck": true, "ackTimeoutSec": 0.1})));
    unconfirmed.exits(1).says("indexing was not confirmed").says(" 0 delivered");
    assert!(dead_letters(&trawl).is_empty());
    splunk.confirms.store(true, SeqCst);
    send(&trawl, splunk.settings(json!({"useAck": true}))).exits(0).says("3 delivered");
}

#[test]
fn a_200_that_promises_less_than_was_asked_is_no_acknowledgement() {
    let (trawl, splunk) = (with_events(1), Splunk::start(false));
    send(&trawl, splunk.settings(json!({"useAck": true}))).exits(1).says("no indexer acknowledgement");
    let web = Vendor::start(|_| Reply::Status(200, "<html>Sign in</html>".into()));
    send(&trawl, splunk.settings(json!({"url": web.url}))).exits(1).says("not the answer of an HTTP Event Collector");
}
