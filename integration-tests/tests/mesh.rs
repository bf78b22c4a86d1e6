//! What a mesh or a load balancer needs: probes, draining, and streams that outlive a proxy's patience.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use nix::sys::signal::Signal;
use serde_json::json;
use trawl_integration_tests::cluster::Cluster;
use trawl_integration_tests::config::{event, into_folder, paged_api};
use trawl_integration_tests::{Reply, Vendor, get, ids, wait_for};
use trawl_testkit::{Haproxy, free_port};

use crate::trawl;

fn probes(url: &str) -> [u16; 2] {
    ["livez", "readyz"].map(|path| get(&format!("{url}/{path}"), &[]).0)
}

#[test]
fn a_server_that_is_draining_is_alive_and_answers_but_is_not_ready() {
    let mut trawl = trawl();
    let server = trawl.serve(&["--drain-delay", "1h"]);
    let url = &trawl.env["TRAWL_SERVER"];
    assert_eq!(probes(url), [200, 200]);
    server.signal(Signal::SIGTERM);
    wait_for("the drain", || probes(url) == [200, 503]);
    trawl.call(&["job", "list"]).exits(0);
}

#[test]
fn a_store_that_waits_for_postgres_is_alive_but_not_ready() {
    let mut cluster = Cluster::new(trawl());
    cluster.postgres.crash();
    let address = format!("127.0.0.1:{}", free_port());
    let _store = cluster.trawl.start(&["serve", "state-store", "--listen", &address]);
    wait_for("the probes", || probes(&address) == [200, 503]);
    cluster.postgres.recover();
    wait_for("readiness", || probes(&address) == [200, 200]);
}

#[test]
fn a_job_is_deployed_and_followed_through_a_proxy_that_cuts_idle_streams() {
    let is_open = Arc::new(AtomicBool::new(false));
    let gate = is_open.clone();
    let vendor = Vendor::start(move |_| {
        wait_for("the gate", || gate.load(Ordering::SeqCst));
        Reply::Json(json!({"items": [event(0), event(1)]}))
    });
    let mut trawl = trawl();
    trawl.set_env("TRAWL_LEASE_TTL", "30");
    let mut cluster = Cluster::new(trawl);
    let servers = ["all-1", "all-2"];
    cluster.start(&servers);
    cluster.await_orchestrator("all-1", 2, |_| true);
    let proxy = Haproxy::start(&servers.map(|name| cluster.url(name).unwrap().replace("http://", "")));
    cluster.trawl.set_env("TRAWL_SERVER", proxy.url());
    let trawl = &cluster.trawl;
    // On a busy machine, the proxy may lose patience with any call.
    let insist = |args: &[&str]| wait_for("a call through the proxy", || trawl.call(args).status == Some(0));
    let [api, ruleset] = paged_api(&vendor.url);
    let [api, folder] = into_folder(api, &trawl.path("out"));
    insist(&["apply", &trawl.config(&[api, ruleset, folder])]);

    let run = cluster.begin("all-1", &["run", "--collector", "case"]);
    wait_for("the request", || !vendor.requests().is_empty());
    drop(run);
    let job = cluster.insist("all-1", &["job", "list", "--json"]).json_lines().remove(0);
    let id = job["id"].as_str().unwrap();
    let (watch, mut logs) = (trawl.start(&["job", "watch", id]), trawl.start(&["job", "logs", "--follow", id]));
    wait_for("the first line", || {
        if logs.has_ended() && logs.stdout().is_empty() {
            logs = trawl.start(&["job", "logs", "--follow", id]);
        }
        !logs.stdout().is_empty()
    });
    for rpc in ["WatchJob", "ReadLogs"] {
        wait_for("the stream to be opened again", || {
            std::thread::sleep(Duration::from_millis(100));
            cluster.logs().iter().filter(|line| line.contains(rpc)).count() > 6
        });
    }
    is_open.store(true, Ordering::SeqCst);
    watch.wait().exits(0).says("succeeded");
    assert_eq!(ids(&trawl.events("out")), [0, 1]);
    let followed = logs.wait().exits(0).stdout;
    assert!(followed.contains("running under") && followed.contains("succeeded"), "{followed}");
    assert_eq!(BTreeSet::from_iter(followed.lines()).len(), followed.lines().count(), "{followed}");
}
