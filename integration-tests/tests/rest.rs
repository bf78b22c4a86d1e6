//! What a REST collector needs of the services around it: state, resumption, parking and shared tokens.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

use nix::sys::signal::Signal;
use serde_json::{Value, json};
use trawl_integration_tests::config::{T0, event, paged_api, stateful, with};
use trawl_integration_tests::{Reply, Request, Vendor, all_files, ids, wait_for};

use crate::trawl;

/// Two of `ids` to a page.
pub fn page(request: &Request, ids: &[u64]) -> Reply {
    let from = request.number("cursor") as usize;
    let items: Vec<_> = ids.iter().skip(from).take(2).map(|id| event(*id)).collect();
    Reply::Json(json!({"items": items, "next": (from + 2 < ids.len()).then_some(from + 2)}))
}

fn configured(url: &str, conf: Value) -> [Value; 2] {
    let [collector, rules] = paged_api(url);
    [stateful(with(collector, json!({"collector": {"conf": conf}}))), rules]
}

/// Asks for the events from the state's time on, that one included.
fn since_state(url: &str) -> [Value; 2] {
    let params = json!([{"name": "cursor", "value": "`${next}`"}, {"name": "since", "value": "`${state.latestTime}`"}]);
    configured(url, json!({"collectRequestParams": params}))
}

#[test]
fn an_inclusive_since_neither_repeats_nor_loses_the_boundary() {
    let count = Arc::new(AtomicU64::new(5));
    let known = count.clone();
    let api = Vendor::start(move |request| {
        page(request, &Vec::from_iter(request.number("since").saturating_sub(T0)..known.load(SeqCst)))
    });
    let (trawl, config) = (trawl(), since_state(&api.url));
    trawl.run(&config, &[]).exits(0);
    assert_eq!(trawl.call(&["state", "get", "case"]).exits(0).json_lines(), [json!({"latestTime": T0 + 4})]);
    count.store(8, SeqCst);
    trawl.run(&config, &[]).exits(0).says("1 by duplicate");
    assert_eq!(ids(&trawl.events("out")), Vec::from_iter(0..8));

    trawl.call_with_input(&["state", "set", "case"], &json!({"latestTime": T0 + 6}).to_string()).exits(0);
    trawl.run(&config, &[]).exits(0).says("2 delivered");
    assert_eq!(trawl.call(&["state", "history", "case", "--json"]).exits(0).json_lines().len(), 4);
}

#[test]
fn a_newest_first_api_is_resumed_after_an_outage_or_an_interruption() {
    for interrupt in [false, true] {
        let is_down = Arc::new(AtomicBool::new(true));
        let down = is_down.clone();
        let api = Vendor::start(move |request| match request.number("cursor") {
            6 if down.load(SeqCst) => {
                if interrupt {
                    Reply::Hang
                } else {
                    Reply::Status(503, "down".into())
                }
            }
            _ => page(request, &Vec::from_iter((request.number("since").saturating_sub(T0)..10).rev())),
        });
        let trawl = trawl();
        let config = trawl.config(&since_state(&api.url));
        let run = trawl.start(&["run", &config, "--output", "out"]);
        if interrupt {
            wait_for("the fourth page", || api.hanging() == 1);
            run.signal(Signal::SIGTERM);
        }
        run.wait().exits(1).says("the next run");
        assert_eq!(trawl.call(&["state", "get", "case"]).stdout, "{}\n");
        is_down.store(false, SeqCst);
        trawl.call(&["run", &config, "--output", "out"]).exits(0).says("goes first");
        assert_eq!(ids(&trawl.events("out")), Vec::from_iter(0..10));
    }
}

#[test]
fn max_pages_leaves_the_job_incomplete_and_each_run_goes_further() {
    let api = Vendor::start(|request| page(request, &Vec::from_iter(request.number("since").saturating_sub(T0)..9)));
    let (trawl, [collector, rules]) = (trawl(), since_state(&api.url));
    let config = [with(collector, json!({"collector": {"conf": {"pagination": {"maxPages": 2}}}})), rules];
    assert_eq!([(); 3].map(|()| trawl.run(&config, &[]).status.unwrap()), [1, 1, 0]);
    assert_eq!(ids(&trawl.events("out")), Vec::from_iter(0..9));
}

#[test]
fn a_dead_item_is_parked_and_state_moves_with_the_rest() {
    let is_gone = Arc::new(AtomicBool::new(true));
    let gone = is_gone.clone();
    let api = Vendor::start(move |request| match request.number("id") {
        3 if gone.load(SeqCst) => Reply::Status(404, "no such blob".into()),
        id => page(request, &[id]),
    });
    let conf = json!({"discovery": {"discoverType": "list", "itemList": ["1", "2", "3"]}, "collectRequestParams": [{"name": "id", "value": "`${id}`"}]});
    let trawl = trawl();
    trawl.run(&configured(&api.url, conf), &[]).exits(1).says("404").says("no such blob").says("1 parked");
    assert_eq!(api.requests().len(), 2 + 3);
    is_gone.store(false, SeqCst);
    trawl.call(&["job", "retry", trawl.jobs()[0]["id"].as_str().unwrap()]).exits(0);
    assert_eq!(ids(&trawl.events("out")), [1, 2, 3]);
    assert_eq!(trawl.call(&["state", "get", "case"]).json_lines(), [json!({"latestTime": T0 + 2})]);
}

#[test]
fn a_rotated_refresh_token_survives_a_kill_and_no_secret_is_stored_or_shown() {
    let (issued, is_stuck) = (Arc::new(AtomicU64::new(0)), Arc::new(AtomicBool::new(true)));
    let (serial, stuck) = (issued.clone(), is_stuck.clone());
    let api = Vendor::start(move |request| {
        let current = serial.load(SeqCst);
        if request.path == "/token" {
            assert!(
                String::from_utf8_lossy(&request.body).contains(&format!("refresh_token=marker-refresh-{current}"))
            );
            let next = serial.fetch_add(1, SeqCst) + 1;
            return Reply::Json(
                json!({"access_token": format!("marker-access-{next}"), "refresh_token": format!("marker-refresh-{next}")}),
            );
        }
        match request.headers["authorization"].as_str() {
            _ if stuck.load(SeqCst) => Reply::Hang,
            "Bearer marker-access-2" => page(request, &[request.number("id")]),
            stale => Reply::Status(401, format!("{stale} has expired")),
        }
    });
    let conf = json!({
        "authentication": "oauth", "loginUrl": format!("'{}/token'", api.url), "tokenRespAttribute": "access_token",
        "authHeaderExpr": "`Bearer ${token}`", "clientSecretParamName": "client_secret", "clientSecretParamValue": "<Secret|The client secret>",
        "authRequestParams": [{"name": "grant_type", "value": "refresh_token"}, {"name": "refresh_token", "value": "marker-refresh-0"}],
        "discovery": {"discoverType": "list", "itemList": ["0", "1", "2", "3"]}, "collectRequestParams": [{"name": "id", "value": "`${id}`"}],
    });
    let trawl = trawl();
    let args = ["run", &trawl.config(&configured(&api.url, conf)), "--output", "out", "--log-level", "debug"];
    trawl.call(&args).exits(2).says("Secret");
    let args = [&args[..], &["--set", "Secret=marker-client'`"]].concat();
    let killed = trawl.start(&args);
    wait_for("all the requests", || api.hanging() == 4);
    drop(killed);
    is_stuck.store(false, SeqCst);
    let run = trawl.call(&args).exits(0).says("401").says("breaker rule `items:items`");
    assert_eq!((ids(&trawl.events("out")), issued.load(SeqCst)), (vec![0, 1, 2, 3], 2));
    assert!(!run.stderr.contains("marker"), "{}", run.stderr);
    for file in all_files(&trawl.home().join("data")) {
        assert!(!String::from_utf8_lossy(&std::fs::read(&file).unwrap()).contains("marker"), "in {}", file.display());
    }
}

#[test]
fn removed_fields_are_used_but_never_stored_or_shown() {
    let api = Vendor::start(|request| match request.path.as_str() {
        "/list" => Reply::Json(json!([{"id": 1, "signedKey": "marker-key"}])),
        _ => Reply::Status(404, format!("unknown key {}", request.query["key"])),
    });
    let conf = json!({
        "discovery": {"discoverType": "http", "discoverUrl": format!("'{}/list'", api.url)},
        "collectRequestParams": [{"name": "key", "value": "`${signedKey}`"}],
    });
    let (trawl, [collector, rules]) = (trawl(), configured(&api.url, conf));
    let config = [with(collector, json!({"removeFields": ["signed*"]})), rules];
    assert_eq!(trawl.run(&config, &["--mode", "discover"]).exits(0).json_lines(), [json!({"id": 1})]);
    assert!(!trawl.run(&config, &["--log-level", "debug"]).exits(1).says("unknown key").stderr.contains("marker"));
    assert_eq!(api.requests().last().unwrap().query["key"], "marker-key");
    for file in all_files(&trawl.home().join("data")) {
        assert!(!String::from_utf8_lossy(&std::fs::read(&file).unwrap()).contains("marker"), "in {}", file.display());
    }
}
