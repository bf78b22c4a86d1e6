//! Pipelines, lookups and routes, where they need more than the engine.

use serde_json::{Value, json};
use trawl_integration_tests::config::{files, ndjson, stateful, with};
use trawl_integration_tests::{all_files, ids};

use crate::trawl;

fn through(functions: Value) -> [Value; 2] {
    [with(files("in"), json!({"input": {"pipeline": "p"}})), json!({"id": "p", "conf": {"functions": functions}})]
}

fn folder(id: &str) -> Value {
    json!({"kind": "Destination", "id": id, "type": "filesystem", "destPath": id})
}

#[test]
fn a_preview_shows_events_after_the_pipeline_or_before_it() {
    let trawl = trawl();
    trawl.write("in/a.json", ndjson(0..3));
    let config = through(json!([{"id": "drop", "filter": "id == 1"}]));
    let shown = |flags| ids(&trawl.run(&config, flags).exits(0).json_lines());
    assert_eq!(shown(&["--mode", "preview"]), [0, 2]);
    assert_eq!(shown(&["--mode", "preview", "--before-pipeline"]), [0, 1, 2]);
    trawl.run(&config, &["--before-pipeline"]).exits(2).says("--mode preview");
}

#[test]
fn a_lookup_comes_from_the_file_beside_its_object() {
    let trawl = trawl();
    trawl.write("in/a.json", ndjson(0..1));
    let utf16: Vec<u8> = "\u{feff}id\towner\r\n0\tZoë\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    trawl.write("conf/owners.txt", utf16);
    let run = |key: &str| {
        let conf = json!({"file": "owners", "inFields": [{"eventField": "id", "lookupField": key}]});
        let [collector, pipeline] = through(json!([{"id": "lookup", "conf": conf}]));
        let lookup = json!({"kind": "Lookup", "id": "owners", "file": "owners.txt"});
        trawl.write("conf/all.json", json!([collector, pipeline, lookup]).to_string());
        trawl.call(&["run", "conf", "--output", "-"])
    };
    assert_eq!(run("id").exits(0).json_lines()[0]["owner"], "Zoë");
    run("key").exits(1).says("no column `key`; its columns are id, owner");
    trawl.call(&["check", "conf"]).exits(2).says("Lookup `owners`: it has no column `key`");
}

#[test]
fn a_job_says_when_the_default_gets_what_a_route_has_masked() {
    let trawl = trawl();
    trawl.write("in/a.json", ndjson(0..1));
    let [_, pipeline] = through(json!([{"id": "mask", "conf": {"rules": [{"matchRegex": "/a/"}]}}]));
    let routes =
        json!({"id": "routes", "routes": [{"name": "safe", "pipeline": "p", "output": "siem", "final": false}]});
    let config = trawl.config(&[files("in"), pipeline, routes, folder("siem"), folder("default")]);
    trawl.call(&["run", &config]).exits(0).says("route `safe` is not final");
    let log = trawl.call(&["job", "logs", trawl.jobs()[0]["id"].as_str().unwrap()]).exits(0).stdout;
    assert!(log.contains("route `safe` is not final"), "{log}");
}

#[test]
fn routes_find_the_destinations_that_only_an_expression_or_the_default_names() {
    let trawl = trawl();
    trawl.write("in/a.json", ndjson(0..3));
    let route = json!({"filter": "id == 1", "enableOutputExpression": true, "outputExpression": "C.vars.stage"});
    let config = json!([
        files("in"),
        {"id": "routes", "routes": [route]},
        {"kind": "Variable", "id": "stage", "value": "prod"},
        {"kind": "Destination", "id": "default", "type": "default", "defaultId": "rest"},
        folder("prod"),
        folder("rest"),
    ]);
    trawl.call(&["run", &trawl.write("all.json", config.to_string())]).exits(0);
    assert_eq!([ids(&trawl.events("prod")), ids(&trawl.events("rest"))], [vec![1], vec![0, 2]]);
}

#[test]
fn discovered_items_can_be_the_events_and_are_then_neither_read_nor_deleted_nor_remembered() {
    let trawl = trawl();
    (0..3).for_each(|n| drop(trawl.write(&format!("in/{n}.json"), ndjson(n * 10..n * 10 + 10))));
    let changes = json!({
        "collector": {"destructive": true},
        "removeFields": ["size"],
        "schedule": {"run": {"mode": "list", "discoverToRoutes": true}},
    });
    let config = [with(stateful(files("in")), changes)];
    trawl.run(&config, &[]).exits(0).says("3 delivered");
    let mut items = trawl.events("out");
    items.sort_by_key(|item| item["source"].to_string());
    assert!((0..3).all(|n| items[n]["source"].as_str().unwrap().ends_with(&format!("in/{n}.json"))), "{items:?}");
    assert!(items.iter().all(|item| !item.to_string().contains("size")), "{items:?}");
    assert_eq!(all_files(trawl.path("in").as_ref()).len(), 3);
    trawl.run(&config, &["--mode", "run"]).exits(0).says("30 delivered");
}
