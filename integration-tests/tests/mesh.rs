//! What a mesh or a load balancer needs: probes, draining, deadlines, and streams that outlive a proxy's patience.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use nix::sys::signal::Signal;
use serde_json::json;
use trawl_integration_tests::cluster::Cluster;
use trawl_integration_tests::config::{event, into_folder, paged_api};
use trawl_integration_tests::{Reply, Trawl, Vendor, get, ids, wait_for};
use trawl_proto::v1::WatchJobRequest;
use trawl_proto::v1::job_service_client::JobServiceClient;
use trawl_runtime::Channel;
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
fn a_store_without_postgres_is_alive_but_not_ready_and_the_status_says_why() {
    let mut cluster = Cluster::new(trawl());
    cluster.postgres.crash();
    let address = format!("127.0.0.1:{}", free_port());
    let _store = cluster.trawl.start(&["serve", "state-store", "--listen", &address]);
    wait_for("the probes", || probes(&address) == [200, 503]);
    cluster.postgres.recover();
    wait_for("readiness", || probes(&address) == [200, 200]);

    let status = |trawl: &Trawl| trawl.call(&["status", "--server", &address]).exits(0).stdout;
    wait_for("a sound status", || status(&cluster.trawl).contains("Database: answering"));
    cluster.postgres.crash();
    assert!(status(&cluster.trawl).contains("Database: not answering"));
    wait_for("the probes", || probes(&address) == [200, 503]);
}

#[test]
fn a_server_ends_a_stream_at_its_callers_deadline() {
    let (mut trawl, vendor) = (trawl(), Vendor::start(|_| Reply::Hang));
    let _server = trawl.serve(&[]);
    let _run = trawl.start(&["run", &trawl.config(&paged_api(&vendor.url)), "--output", &trawl.path("out")]);
    wait_for("the job", || vendor.hanging() == 1);
    let job_id = trawl.jobs()[0]["id"].as_str().unwrap().to_owned();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let watch = async || {
        let channel = Channel::remote(&trawl.env["TRAWL_SERVER"], &trawl.env["TRAWL_TOKEN"]).unwrap();
        let mut request = tonic::Request::new(WatchJobRequest { job_id: job_id.clone() });
        request.set_timeout(Duration::from_millis(300));
        // tonic's client keeps the deadline only until the stream opens, which on a busy machine may be too late.
        let mut stream = JobServiceClient::new(channel).watch_job(request).await.ok()?.into_inner();
        loop {
            if let Err(status) = stream.message().await {
                return Some(status.code());
            }
        }
    };
    let patient = || runtime.block_on(async { tokio::time::timeout(Duration::from_secs(60), watch()).await }).unwrap();
    wait_for("the deadline", || patient() == Some(tonic::Code::DeadlineExceeded));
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
