//! Elasticsearch's bulk API.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use trawl_integration_tests::config::{T0, files, stateful, with};
use trawl_integration_tests::{Reply, Request, Vendor, ids};

use super::{body, dead_letters, destination, json_values, reason, run, send, trusting_ids, with_events};
use crate::trawl;

struct Cluster {
    server: Vendor,
    /// By `_id`.
    documents: Arc<Mutex<BTreeMap<String, Value>>>,
}

fn sent_documents(request: &Request) -> Vec<Value> {
    json_values(&body(request)).into_iter().skip(1).step_by(2).collect()
}

impl Cluster {
    /// `fault` gives the status and the type of error for a document that is not to be stored.
    fn start(fault: impl Fn(&Value) -> Option<(u16, &'static str)> + Send + Sync + 'static) -> Self {
        let documents = Arc::<Mutex<BTreeMap<String, Value>>>::default();
        let stored = documents.clone();
        let server = Vendor::start(move |request| {
            assert!(request.path == "/_bulk" && body(request).ends_with(b"\n"));
            let mut stored = stored.lock().unwrap();
            let item = |lines: &[Value]| {
                let id = lines[0]["create"]["_id"].as_str().unwrap();
                match fault(&lines[1]).or(stored.contains_key(id).then_some((409, "version_conflict_engine_exception")))
                {
                    Some((status, kind)) => {
                        json!({"_id": id, "status": status, "error": {"type": kind, "reason": "no"}})
                    }
                    None => {
                        stored.insert(id.to_owned(), lines[1].clone());
                        json!({"_id": id, "status": 201, "result": "created"})
                    }
                }
            };
            let items: Vec<_> =
                json_values(&body(request)).chunks(2).map(item).map(|it| json!({"create": it})).collect();
            Reply::Json(
                json!({"took": 1, "errors": items.iter().any(|it| it["create"]["status"] != 201), "items": items}),
            )
        });
        Self { server, documents }
    }

    fn settings(&self, more: Value) -> Value {
        with(json!({"type": "elastic", "url": self.server.url, "index": "logs"}), more)
    }

    fn stored_ids(&self) -> Vec<u64> {
        ids(&Vec::from_iter(self.documents.lock().unwrap().values().cloned()))
    }
}

#[test]
fn an_event_is_an_action_and_a_document_in_the_common_schema() {
    let (trawl, cluster) = (trawl(), Cluster::start(|_| None));
    let event = json!({"_raw": "r", "_time": T0, "host": "h", "source": "s", "team": "a\"b", "__id": 7});
    trawl.write("in/a.json", format!("{event}\n{}", json!({"id": 1})));
    let settings = json!({
        "index": "team && `logs-${team}`", "elasticPipeline": "geoip", "extraParams": [{"name": "refresh", "value": "true"}],
        "auth": {"authType": "manualAPIKey", "manualAPIKey": "a2V5"},
    });
    run(&trawl, &[trusting_ids(), destination(cluster.settings(settings))]).exits(0).says("1 by dead letter");
    let request = &cluster.server.requests()[0];
    assert_eq!((&*request.headers["authorization"], &*request.query["refresh"]), ("ApiKey a2V5", "true"));
    let action = json!({"create": {"_index": "logs-a\"b", "_id": "7", "pipeline": "geoip"}});
    let document = json!({"_raw": "r", "@timestamp": "2024-06-12T00:00:00.000Z", "host": {"name": "h"}, "source": "s", "team": "a\"b"});
    assert_eq!(json_values(&body(request)), [action, document]);
    assert_eq!(reason(&dead_letters(&trawl)[0]), "`index` gave no value");
}

#[test]
fn a_partly_accepted_batch_resends_only_what_can_be_retried() {
    let is_busy = AtomicBool::new(true);
    let cluster = Cluster::start(move |document| match document["id"].as_u64() {
        Some(1) if is_busy.swap(false, SeqCst) => Some((429, "es_rejected_execution_exception")),
        Some(2) => Some((400, "document_parsing_exception")),
        _ => None,
    });
    let trawl = with_events(3);
    send(&trawl, cluster.settings(json!({}))).exits(0).says("2 delivered").says("1 by dead letter");
    let requests = cluster.server.requests();
    assert_eq!(Vec::from_iter(requests.iter().map(|it| ids(&sent_documents(it)))), [vec![0, 1, 2], vec![1]]);
    assert_eq!(json_values(&body(&requests[0]))[2], json_values(&body(&requests[1]))[0]);
    let kept = dead_letters(&trawl);
    assert!(ids(&kept) == [2] && reason(&kept[0]).contains("document_parsing_exception"));
}

#[test]
fn events_that_are_sent_again_after_a_crash_are_stored_once() {
    let (mut trawl, cluster) = (with_events(5), Cluster::start(|_| None));
    let objects = [stateful(files("in")), destination(cluster.settings(json!({})))];
    trawl.set_env("FAILPOINTS", "acknowledged=return");
    run(&trawl, &objects).exits(137);
    trawl.env.remove("FAILPOINTS");
    run(&trawl, &objects).exits(0).says("5 delivered");
    assert_eq!((cluster.server.requests().len(), cluster.stored_ids()), (2, Vec::from_iter(0..5)));
}

#[test]
fn a_closed_index_or_a_missing_privilege_is_waited_out() {
    for fault in [(400, "index_closed_exception"), (403, "security_exception")] {
        let (trawl, cluster) = (with_events(2), Cluster::start(move |_| Some(fault)));
        send(&trawl, cluster.settings(json!({}))).exits(1).says(fault.1);
        assert!(dead_letters(&trawl).is_empty());
    }
}
