//! What a new user is told after a likely slip.

use trawl_integration_tests::Pages;
use trawl_integration_tests::config::ndjson;

use crate::trawl;

#[test]
fn events_in_place_of_a_configuration_lead_to_from() {
    let trawl = trawl();
    trawl.write("logs/a.json", ndjson(0..3));
    trawl.call(&["run"]).exits(2).says("--from <WHERE>");
    trawl.call(&["run", "logs"]).exits(2).says("logs/a.json").says("give it with --from");
}

#[test]
fn an_output_that_is_no_destination_is_said_to_be_a_new_folder() {
    let mut trawl = trawl();
    trawl.set_env("TRAWL_SERVER", "");
    trawl.write("logs/a.json", ndjson(0..3));
    let run = |output| trawl.call(&["run", "--from", "logs", "--output", output]).exits(0);
    run("seim").says("the new folder").says("/seim");
    assert!(["seim", "devnull"].map(run).iter().all(|again| !again.stderr.contains("new folder")));
}

#[test]
fn a_server_says_what_is_missing() {
    let mut trawl = trawl();
    let _server = trawl.serve(&[]);
    trawl.write("logs/a.json", ndjson(0..3));
    trawl.call(&["run", "--from", "logs"]).exits(2).says("give --output");
    let page = Pages::sign_in(&trawl.env["TRAWL_SERVER"], &trawl.env["TRAWL_TOKEN"]).get("/groups/default/changes/99");
    assert!(page.text.contains("there is no version 99"), "{}", page.text);
}
