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
fn a_retry_of_a_parked_task_and_the_runs_around_it_deliver_each_event_once() {
    for retries_first in [true, false] {
        let is_gone = Arc::new(AtomicBool::new(true));
        let gone = is_gone.clone();
        let api = Vendor::start(move |request| match request.number("id") {
            2 if gone.load(SeqCst) => Reply::Status(404, "not there yet".into()),
            id => page(request, &[id]),
        });
        let conf = json!({"discovery": {"discoverType": "list", "itemList": ["1", "2"]}, "collectRequestParams": [{"name": "id", "value": "`${id}`"}]});
        let trawl = trawl();
        let config = trawl.config(&configured(&api.url, conf));
        let run = ["run", &config, "--output", "out"];
        trawl.call(&run).exits(1).says("1 parked");
        is_gone.store(false, SeqCst);
        let parked = trawl.jobs().remove(0);
        let retry = ["job", "retry", parked["id"].as_str().unwrap()];
        let steps: [&[&str]; 3] = if retries_first { [&retry, &run, &run] } else { [&run, &retry, &run] };
        for step in steps {
            trawl.call(step).exits(0);
            assert_eq!(ids(&trawl.events("out")), [1, 2]);
        }
    }
}

#[test]
fn a_retry_long_after_the_dedupe_window_repeats_nothing() {
    let run_number = Arc::new(AtomicU64::new(0));
    let number = run_number.clone();
    // Each run finds one more event in each of two feeds, 200 s after the last. The second feed is missing at first.
    let api = Vendor::start(move |request| match (request.number("id"), number.load(SeqCst)) {
        (2, 0) => Reply::Status(404, "not there yet".into()),
        (feed, last) => {
            let known = (0..=last).map(|run| run * 200 + feed);
            page(request, &Vec::from_iter(known.filter(|id| T0 + id >= request.number("since"))))
        }
    });
    let params = [("id", "id"), ("cursor", "next"), ("since", "state.latestTime")];
    let params = params.map(|(name, value)| json!({"name": name, "value": format!("`${{{value}}}`")}));
    let conf = json!({"discovery": {"discoverType": "list", "itemList": ["1", "2"]}, "collectRequestParams": params});
    let (trawl, config) = (trawl(), configured(&api.url, conf));
    trawl.run(&config, &[]).exits(1).says("1 parked");
    let parked = trawl.jobs().remove(0);
    for run in 1..3 {
        run_number.store(run, SeqCst);
        trawl.run(&config, &[]).exits(0);
    }
    trawl.call(&["job", "retry", parked["id"].as_str().unwrap()]).exits(0);
    assert_eq!(ids(&trawl.events("out")), [1, 2, 201, 202, 401, 402]);
}

#[test]
fn a_failed_job_that_is_cancelled_without_a_server_is_not_repeated() {
    let is_down = Arc::new(AtomicBool::new(true));
    let down = is_down.clone();
    let api = Vendor::start(move |request| match request.number("cursor") {
        6 if down.load(SeqCst) => Reply::Status(503, "down".into()),
        _ => page(request, &Vec::from_iter(0..10)),
    });
    let (trawl, config) = (trawl(), since_state(&api.url));
    trawl.run(&config, &[]).exits(1);
    trawl.call(&["job", "cancel", trawl.jobs()[0]["id"].as_str().unwrap()]).exits(0).says("cancelled");
    is_down.store(false, SeqCst);
    trawl.run(&config, &[]).exits(0).says("6 by duplicate");
    assert_eq!(ids(&trawl.events("out")), Vec::from_iter(0..10));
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

#[test]
fn a_discovery_that_stops_at_max_pages_goes_further_each_time() {
    let api = Vendor::start(|request| match request.path.as_str() {
        "/list" => page(request, &Vec::from_iter(0..7)),
        _ => page(request, &[request.number("id")]),
    });
    let discovery = json!({
        "discoverType": "http", "discoverUrl": format!("'{}/list'", api.url), "discoverDataField": "items",
        "discoverRequestParams": [{"name": "cursor", "value": "`${next}`"}],
        "pagination": {"type": "response_body", "attribute": ["next"], "maxPages": 1},
    });
    let conf = json!({"discovery": discovery, "collectRequestParams": [{"name": "id", "value": "`${id}`"}]});
    let trawl = trawl();
    trawl.run(&configured(&api.url, conf), &[]).exits(1).says("discovery is incomplete");
    let job = trawl.jobs()[0]["id"].as_str().unwrap().to_owned();
    assert_eq!([(); 2].map(|()| trawl.call(&["job", "resume", &job]).status.unwrap()), [1, 0]);
    assert_eq!(ids(&trawl.events("out")), Vec::from_iter(0..7));
}

#[test]
fn collectible_names_the_collector_and_holds_the_state_that_the_job_began_with() {
    let api = Vendor::start(|request| page(request, &[9]));
    let conf = json!({"discovery": {"discoverType": "list", "itemList": ["a"]}});
    let (trawl, [collector, rules]) = (trawl(), configured(&api.url, conf));
    trawl.call_with_input(&["state", "set", "case"], r#"{"latestTime": 5}"#).exits(0);
    let collector = with(collector, json!({"input": {"metadata": [{"name": "about", "value": "__collectible"}]}}));
    trawl.run(&[collector, rules], &[]).exits(0);
    let about = json!({"id": "a", "collectorId": "case", "collectorType": "rest", "state": {"latestTime": 5}});
    assert_eq!(trawl.events("out")[0]["about"], about);
}

#[test]
fn an_event_that_appears_late_within_the_dedupe_window_is_delivered_once() {
    let has_appeared = Arc::new(AtomicBool::new(false));
    let appeared = has_appeared.clone();
    let api = Vendor::start(move |request| {
        let is_shown = |id: &u64| T0 + id >= request.number("since") && (*id != 1800 || appeared.load(SeqCst));
        page(request, &Vec::from_iter([0, 1800, 3000, 3600].into_iter().filter(is_shown)))
    });
    let since = json!({"name": "since", "value": "`${state.latestTime ? state.latestTime - 3600 : 0}`"});
    let params = json!([{"name": "cursor", "value": "`${next}`"}, since]);
    let (trawl, [collector, rules]) = (trawl(), configured(&api.url, json!({"collectRequestParams": params})));
    let config =
        [with(collector, json!({"schedule": {"run": {"stateTracking": {"dedupe": {"window": "1h"}}}}})), rules];
    trawl.run(&config, &[]).exits(0).says("3 delivered");
    has_appeared.store(true, SeqCst);
    trawl.run(&config, &[]).exits(0).says("1 delivered").says("3 by duplicate");
    trawl.run(&config, &[]).exits(0).says("4 by duplicate");
    assert_eq!(ids(&trawl.events("out")), [0, 1800, 3000, 3600]);
}

#[test]
fn a_cursor_older_than_the_apis_retention_leaves_a_visible_gap_and_collection_carries_on() {
    const DAY: u64 = 86_400;
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let (recent, has_event) = (now - DAY - T0, Arc::new(AtomicBool::new(false)));
    let shown = has_event.clone();
    let api = Vendor::start(move |request| match request.number("since") {
        since if since < now - 7 * DAY => Reply::Status(400, "only 7 days are kept".into()),
        _ => page(request, shown.load(SeqCst).then_some(recent).as_slice()),
    });
    let (trawl, [collector, rules]) = (trawl(), since_state(&api.url));
    let stop_long_ago = || trawl.call_with_input(&["state", "set", "case"], &json!({"latestTime": T0}).to_string());
    stop_long_ago().exits(0);
    let clamped = with(collector.clone(), json!({"schedule": {"run": {"stateTracking": {"retention": "6d"}}}}));
    trawl.run(&[collector, rules.clone()], &[]).exits(1).says("only 7 days are kept").says("1 parked");

    let config = [clamped, rules];
    stop_long_ago().exits(0);
    trawl.run(&config, &[]).exits(1).says("the events from 2024-06-12T00:00:00Z to").says("1 parked");
    // An API that stays quiet leaves the cursor old, which is no new gap.
    trawl.run(&config, &[]).exits(0);
    has_event.store(true, SeqCst);
    trawl.run(&config, &[]).exits(0);
    assert_eq!(ids(&trawl.events("out")), [recent]);
    assert_eq!(trawl.call(&["state", "get", "case"]).json_lines(), [json!({"latestTime": now - DAY})]);
}
