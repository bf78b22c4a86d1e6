//! Benchmarks of `trawl run`.

use std::time::Duration;

use serde_json::json;
use trawl_integration_tests::config::{event, ndjson, paged_api, with};
use trawl_integration_tests::{Reply, Trawl, Vendor};

use crate::{percentile, timed};

pub fn startup(mut trawl: Trawl) {
    trawl.write("in/a.json", ndjson(0..10));
    let mut median = |data_dir: fn(usize) -> String| {
        let run = |round| {
            trawl.set_env("TRAWL_DATA_DIR", data_dir(round));
            timed(|| drop(trawl.call(&["run", "--from", "in", "--output", "out"]).exits(0)))
        };
        percentile((0..21).map(run).collect(), 50)
    };
    let (fresh, used) = (median(|round| format!("data-{round}")), median(|_| "data-0".into()));
    println!("startup: {fresh:.0?} on a new data directory, {used:.0?} on a used one (goal: under 100 ms)");
}

pub fn fanout(trawl: Trawl) {
    const ITEMS: u32 = 500;
    const LATENCY: Duration = Duration::from_millis(200);
    let api = Vendor::start(|request| {
        std::thread::sleep(LATENCY);
        Reply::Json(json!({"items": [event(request.number("id"))]}))
    });
    let discovery = json!({"discoverType": "list", "itemList": Vec::from_iter((0..ITEMS).map(|id| id.to_string()))});
    let conf = json!({"discovery": discovery, "collectRequestParams": [{"name": "id", "value": "`${id}`"}]});
    let [collector, rules] = paged_api(&api.url);
    let took = timed(|| drop(trawl.run(&[with(collector, json!({"collector": {"conf": conf}})), rules], &[]).exits(0)));
    assert_eq!(trawl.events("out").len(), ITEMS as usize);
    let ratio = (LATENCY * ITEMS).div_duration_f64(took);
    println!("fanout: {took:.2?}, {ratio:.0}x sooner than the latency of one at a time (goal: 25x)");
}
