//! From a Cribl worker group's folder to a run that goes on where Cribl stopped.

use std::fs;

use serde_json::json;
use trawl_integration_tests::config::T0;
use trawl_integration_tests::{Vendor, ids};

use crate::rest::page;
use crate::trawl;

#[test]
fn an_imported_group_passes_the_check_and_collects_nothing_again() {
    let api = Vendor::start(|request| {
        assert_eq!(request.headers["authorization"], "Basic bWU6aXQncw==");
        page(request, &Vec::from_iter(request.number("after").saturating_sub(T0) + 1..5))
    });
    let (trawl, url, latest) = (trawl(), &api.url, T0 + 2);
    let jobs = format!(
        "audit:
  type: collection
  schedule: {{enabled: true, cronSchedule: '* * * * *', run: {{stateTracking: {{enabled: true}}}}}}
  collector:
    type: rest
    conf:
      collectUrl: \"'{url}/logs'\"
      collectRequestParams: [{{name: after, value: '`${{state.latestTime}}`'}}]
      authentication: basic
      username: me
      password: '#42:bm90IGEgcmVhbCBvbmU='
  input: {{type: collection, sendToRoutes: true, breakerRulesets: [items]}}
  savedState: {{restCollectorState: {{data: {{latestTime: {latest}}}}}}}"
    );
    let disk = format!("{{type: filesystem, destPath: '{}', compress: gzip}}", trawl.path("out"));
    for (name, text) in [
        ("local/cribl/jobs.yml", &*jobs),
        (
            "local/cribl/breakers.yml",
            "items: {rules: [{name: a, type: json_array, jsonArrayField: items, jsonExtractAll: true}]}",
        ),
        (
            "local/cribl/outputs.yml",
            &format!("outputs: {{default: {{defaultId: disk}}, disk: {disk}, old: {{type: splunk}}}}"),
        ),
        (
            "local/cribl/pipelines/main/conf.yml",
            "functions: [{id: lookup, conf: {file: teams.csv, inFields: [{eventField: id}]}}]",
        ),
        ("default/cribl/outputs.yml", "outputs: {default: {type: default, defaultId: devnull}}"),
        ("default/cribl/pipelines/route.yml", "routes: [{name: all, pipeline: main, output: default}]"),
        ("data/lookups/teams.csv", "id,team\n3,red\n"),
    ] {
        trawl.write(&format!("group/{name}"), text);
    }

    let import = trawl.call(&["import", "group", "--import-state"]).exits(0);
    import.says("Destination `old`").says("Collector audit password").says("1 left out, 1 state stored");
    trawl.call(&["check", "trawl-config"]).exits(0);
    trawl.call(&["apply", "trawl-config", "--set", "Collector audit password=it's"]).exits(0);
    trawl.call(&["run", "--collector", "audit"]).exits(0);
    let events = trawl.events("out");
    assert_eq!((ids(&events), &events[0]["team"]), (vec![3, 4], &json!("red")));

    trawl.write("trawl-config/collectors/audit.json", "edited");
    trawl.call(&["import", "group", "--import-state"]).exits(2).says("never overwritten");
    assert_eq!(fs::read_to_string(trawl.path("trawl-config/collectors/audit.json")).unwrap(), "edited");
    assert_eq!(trawl.call(&["state", "get", "audit"]).json_lines(), [json!({"latestTime": T0 + 4})]);
    trawl.call(&["import", "group/local", "--output", "other"]).exits(2).says("not a worker group");
}
