//! The webhook, and through it what all network destinations share.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use nix::sys::signal::Signal;
use serde_json::{Value, json};
use trawl_integration_tests::config::{files, ndjson, paged_api, stateful, with};
use trawl_integration_tests::{Reply, Request, Vendor, all_files, ids, wait_for};
use trawl_testkit::Minio;

use super::{
    body, dead_letters, dead_letters_in, destination, json_values, reason, run, send, trusting_ids, with_events,
};
use crate::rest::page;
use crate::trawl;

fn hook(receiver: &Vendor, settings: Value) -> Value {
    with(json!({"type": "webhook", "url": format!("{}/in", receiver.url)}), settings)
}

fn accepting() -> Vendor {
    Vendor::start(|_| Reply::Status(204, String::new()))
}

fn events(request: &Request) -> Vec<Value> {
    json_values(&body(request))
}

fn received(receiver: &Vendor) -> Vec<Value> {
    receiver.requests().iter().flat_map(events).collect()
}

fn event_ids(events: &[Value]) -> BTreeSet<&str> {
    events.iter().map(|event| event["trawl_id"].as_str().unwrap()).collect()
}

/// Refuses any request that holds event 3 or 7.
fn choosy() -> Vendor {
    Vendor::start(|request| match ids(&events(request)).iter().any(|id| [3, 7].contains(id)) {
        true => Reply::Status(422, "unlucky number".into()),
        false => Reply::Status(200, String::new()),
    })
}

#[test]
fn events_go_in_compressed_batches_within_the_limits() {
    let (trawl, receiver) = (with_events(100), accepting());
    let headers = json!([{"name": "X-Team", "value": "blue"}]);
    let settings = json!({"maxPayloadSizeKB": 1, "authType": "token", "token": "s3cr3t", "extraHttpHeaders": headers});
    send(&trawl, hook(&receiver, settings)).exits(0).says("100 delivered");
    assert_eq!(ids(&received(&receiver)), Vec::from_iter(0..100));
    for request in receiver.requests() {
        let headers =
            ["content-encoding", "content-type", "authorization", "x-team"].map(|name| &request.headers[name]);
        assert_eq!(headers, ["gzip", "application/x-ndjson", "Bearer s3cr3t", "blue"]);
        assert!(request.method == "POST" && body(&request).len() <= 1024);
    }
    assert!(receiver.requests().len() < 50 && !trawl.home().join("data/dead-letters").exists());
}

#[test]
fn a_body_is_an_array_or_what_the_custom_expressions_make() {
    let (trawl, receiver) = (with_events(3), accepting());
    send(&trawl, hook(&receiver, json!({"format": "json_array", "method": "PUT", "idField": ""}))).exits(0);
    let custom = json!({
        "format": "custom", "customSourceExpression": "id == 1 ? null : `n${id}`", "customDropWhenNull": true,
        "customEventDelimiter": ";", "customPayloadExpression": "`<${events}>`", "customContentType": "text/plain",
        "compress": false,
    });
    send(&trawl, hook(&receiver, custom)).exits(0).says("2 delivered");
    let [array, custom] = &receiver.requests()[..] else { panic!("not two requests") };
    let items = events(array)[0].as_array().unwrap().clone();
    assert!(array.method == "PUT" && ids(&items) == [0, 1, 2] && items[0].get("trawl_id").is_none());
    assert_eq!((&custom.body[..], &*custom.headers["content-type"]), (&b"<n0;n2>"[..], "text/plain"));
}

#[test]
fn a_token_is_fetched_once_and_a_url_that_is_down_is_passed_over() {
    let trawl = with_events(10);
    let receiver = Vendor::start(|request| match &*request.path {
        "/login" => Reply::Json(json!({"access_token": "granted"})),
        "/up" if request.headers["authorization"] == "Bearer granted" => Reply::Status(200, String::new()),
        _ => Reply::Status(503, String::new()),
    });
    let url = |path: &str| format!("{}/{path}", receiver.url);
    let settings = json!({
        "type": "webhook", "urls": [{"url": url("down"), "weight": 9}, {"url": url("up")}], "maxPayloadEvents": 1,
        "authType": "oauth", "loginUrl": url("login"), "secret": "client-secret",
    });
    send(&trawl, settings).exits(0).says("10 delivered");
    let count = |path| receiver.requests().iter().filter(|request| request.path == path).count();
    assert_eq!((count("/login"), count("/up")), (1, 10));
}

#[test]
fn ids_differ_for_identical_lines_and_survive_a_crash() {
    let (mut trawl, receiver) = (trawl(), accepting());
    trawl.write("in/a.json", "{\"id\":1}\n".repeat(3));
    trawl.write("in/b.json", "{\"id\":1}\n");
    let objects = [stateful(files("in")), destination(hook(&receiver, json!({})))];
    trawl.set_env("FAILPOINTS", "acknowledged=return");
    run(&trawl, &objects).exits(137);
    trawl.env.remove("FAILPOINTS");
    run(&trawl, &objects).exits(0);
    let events = received(&receiver);
    assert!(events.len() > 4 && event_ids(&events).len() == 4, "{events:?}");

    // Without state, each run is a delivery of its own.
    send(&trawl, hook(&receiver, json!({}))).exits(0);
    assert_eq!(event_ids(&received(&receiver)).len(), 8);
}

#[test]
fn events_that_are_made_of_one_record_have_ids_of_their_own() {
    let (trawl, receiver) = (trawl(), accepting());
    trawl.write("in/a.json", "{\"all\":[1,1]}\n{\"all\":[1,1],\"__id\":\"own\"}\n");
    let unroll = json!({"id": "unroll", "conf": {"srcExpr": "all", "dstField": "one"}});
    let pipeline = json!({"id": "last", "conf": {"functions": [unroll]}});
    run(&trawl, &[trusting_ids(), pipeline, destination(hook(&receiver, json!({"pipeline": "last"})))]).exits(0);
    let events = received(&receiver);
    let distinct = event_ids(&events);
    assert!(distinct.len() == 4 && distinct.contains("own") && distinct.contains("own-1"), "{events:?}");
}

#[test]
fn a_page_keeps_its_ids_when_the_attempt_before_ended_elsewhere() {
    let (mut trawl, receiver) = (trawl(), accepting());
    let breaks = Arc::new(AtomicBool::new(true));
    let broken = breaks.clone();
    let api = Vendor::start(move |request| match request.number("cursor") {
        6 if broken.load(SeqCst) => Reply::Status(503, String::new()),
        _ => page(request, &Vec::from_iter(0..10)),
    });
    let [collector, rules] = paged_api(&api.url);
    let objects = [stateful(collector), rules, destination(hook(&receiver, json!({})))];
    breaks.store(false, SeqCst);
    trawl.set_env("FAILPOINTS", "acknowledged=return");
    run(&trawl, &objects).exits(137);
    trawl.env.remove("FAILPOINTS");
    breaks.store(true, SeqCst);
    run(&trawl, &objects).exits(1);
    breaks.store(false, SeqCst);
    run(&trawl, &objects).exits(0);
    let events = received(&receiver);
    assert!(events.len() == 20 && event_ids(&events).len() == 10, "{events:?}");
}

#[test]
fn a_refused_credential_pauses_delivery_and_moves_no_state() {
    let trawl = with_events(10);
    let is_locked = Arc::new(AtomicBool::new(true));
    let locked = is_locked.clone();
    let receiver = Vendor::start(move |request| match locked.load(SeqCst) {
        true => Reply::Status(403, format!("{} is revoked", request.headers["authorization"])),
        false => Reply::Status(200, String::new()),
    });
    let settings = json!({"authType": "token", "token": "very-secret-token"});
    let objects = [stateful(files("in")), destination(hook(&receiver, settings))];
    let refused = run(&trawl, &objects).exits(1).says("403").says(" 0 delivered");
    assert!(!refused.stderr.contains("very-secret-token") && dead_letters(&trawl).is_empty());

    is_locked.store(false, SeqCst);
    let refusals = receiver.requests().len();
    run(&trawl, &objects).exits(0);
    let accepted: Vec<_> = receiver.requests()[refusals..].iter().flat_map(events).collect();
    assert_eq!(ids(&accepted), Vec::from_iter(0..10));
}

#[test]
fn outages_redirects_and_wrong_urls_are_no_acknowledgement_and_no_dead_letter() {
    for status in [302, 404, 503] {
        let (trawl, receiver) = (with_events(1), Vendor::start(move |_| Reply::Status(status, String::new())));
        send(&trawl, hook(&receiver, json!({}))).exits(1).says(&status.to_string()).says(" 0 delivered");
        assert!(dead_letters(&trawl).is_empty());
    }
}

#[test]
fn a_silent_receiver_holds_the_source_back_and_a_stop_gets_through() {
    let (trawl, receiver) = (with_events(100), Vendor::start(|_| Reply::Hang));
    let settings = json!({"concurrency": 2, "maxPayloadEvents": 1, "timeoutSec": 3600});
    let config = trawl.config(&[files("in"), destination(hook(&receiver, settings))]);
    let running = trawl.start(&["run", &config, "--output", "siem"]);
    wait_for("two requests", || receiver.hanging() == 2);
    running.signal(Signal::SIGINT);
    assert_ne!(running.wait().status, Some(0));
    assert_eq!(receiver.requests().len(), 2);
    let job = trawl.jobs()[0]["id"].as_str().unwrap().to_owned();
    assert!(trawl.call(&["job", "show", &job]).exits(0).stdout.contains(" 0 delivered"));
}

#[test]
fn rejected_events_are_kept_as_the_pipeline_left_them_and_can_be_replayed() {
    let (trawl, receiver) = (with_events(10), choosy());
    let eval = json!({"id": "eval", "conf": {"add": [{"name": "status", "value": "'masked'"}]}});
    let pipeline = json!({"id": "last", "conf": {"functions": [eval]}});
    let objects = [files("in"), pipeline, destination(hook(&receiver, json!({"pipeline": "last"})))];
    run(&trawl, &objects).exits(0).says("8 delivered").says("2 by dead letter").says("dead-letters/siem");
    let kept = dead_letters(&trawl);
    assert_eq!(ids(&kept), [3, 7]);
    assert!(kept[0]["status"] == "masked" && reason(&kept[0]).contains("unlucky number"), "{kept:?}");

    trawl.call(&["run", "--from", "data/dead-letters/siem", "--output", "out"]).exits(0);
    let without_note = kept.into_iter().map(|mut event| {
        event.as_object_mut().unwrap().shift_remove("__deadLetter");
        event
    });
    assert_eq!(trawl.events("out"), Vec::from_iter(without_note));
}

#[test]
fn a_record_chooses_neither_its_id_nor_its_url() {
    let (trawl, receiver) = (trawl(), accepting());
    let record =
        json!({"__id": "a", "__url": "/other", "__headers": {}, "__deadLetter": {"id": "a"}, "__isDeadLetter": true});
    trawl.write("in/rejected-1.json", format!("{record}\n{record}\n"));
    send(&trawl, hook(&receiver, json!({}))).exits(0).says("2 delivered");
    assert_eq!(event_ids(&received(&receiver)).len(), 2);
}

#[test]
fn a_replayed_dead_letter_keeps_its_id() {
    for (place, settings) in [("data/dead-letters/siem", json!({})), ("rejects", json!({"deadletterPath": "rejects"}))]
    {
        let (trawl, refusing, mended) = (with_events(10), choosy(), accepting());
        send(&trawl, hook(&refusing, settings.clone())).exits(0).says("2 by dead letter");
        let config = trawl.config(&[destination(hook(&mended, settings))]);
        trawl.call(&["run", &config, "--from", place, "--output", "siem"]).exits(0).says("2 delivered");
        assert!(event_ids(&received(&mended)).is_subset(&event_ids(&received(&refusing))));
    }
}

#[test]
fn the_path_is_in_no_error_log_or_dead_letter() {
    for status in [400, 404, 503] {
        let echo =
            move |request: &Request| Reply::Status(status, format!("cannot POST {}", request.path.replace('/', "\\/")));
        let (trawl, receiver) = (with_events(1), Vendor::start(echo));
        let url = format!("{}/services/marker-path?k=marker-query", receiver.url);
        let config = trawl.config(&[files("in"), destination(json!({"type": "webhook", "url": url}))]);
        let sent = trawl.call(&["run", &config, "--output", "siem", "--log-level", "debug"]).says("cannot POST");
        assert!(!sent.stderr.contains("marker"), "{}", sent.stderr);
        for file in all_files(&trawl.home().join("data")) {
            assert!(
                !String::from_utf8_lossy(&std::fs::read(&file).unwrap()).contains("marker"),
                "in {}",
                file.display()
            );
        }
    }
}

#[test]
fn a_dead_letter_holds_no_credential_that_the_receiver_echoes() {
    let receiver =
        Vendor::start(|request| Reply::Status(400, format!("bad event from {}", request.headers["authorization"])));
    let trawl = with_events(1);
    let sent = send(&trawl, hook(&receiver, json!({"authType": "token", "token": "very-secret-token"})));
    let kept = Value::from(dead_letters(&trawl)).to_string();
    assert!(kept.contains("bad event from"), "{kept} {}", sent.stderr);
    assert!(!kept.contains("very-secret-token") && !sent.stderr.contains("very-secret-token"));
}

#[test]
fn dead_letters_are_published_once_with_their_checkpoint() {
    let (mut trawl, receiver) = (with_events(10), choosy());
    let objects = [stateful(files("in")), destination(hook(&receiver, json!({"deadletterPath": "rejects"})))];
    let folder = trawl.home().join("rejects");
    for point in ["staged", "checkpointed"] {
        trawl.set_env("FAILPOINTS", format!("{point}=return"));
        run(&trawl, &objects).exits(137);
        assert!(dead_letters_in(&folder).is_empty());
    }
    trawl.env.remove("FAILPOINTS");
    run(&trawl, &objects).exits(0);
    assert_eq!((ids(&dead_letters_in(&folder)), all_files(&folder).len()), (vec![3, 7], 1));
}

#[test]
fn dead_letters_can_go_to_a_bucket() {
    let (trawl, receiver, minio) = (trawl(), choosy(), Minio::start());
    trawl.write("in/a.json", ndjson(2..5));
    let place = json!({
        "bucket": minio.bucket(), "endpoint": minio.endpoint(), "awsAuthenticationMethod": "manual",
        "awsApiKey": Minio::ACCESS_KEY, "awsSecretKey": Minio::SECRET_KEY,
    });
    let bucket = with(json!({"kind": "Destination", "id": "bucket", "type": "s3"}), place.clone());
    run(&trawl, &[files("in"), bucket, destination(hook(&receiver, json!({"deadletterOutput": "bucket"})))]).exits(0);
    trawl.run(&[trawl_integration_tests::config::collector("s3", place)], &[]).exits(0);
    assert_eq!(ids(&trawl.events("out")), [3]);
}
