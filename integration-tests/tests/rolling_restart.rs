//! Processes are restarted one at a time while a job runs, and no event is lost or doubled.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use serde_json::{Value, json};
use trawl_integration_tests::cluster::{CLUSTER_TOKEN, Cluster};
use trawl_integration_tests::config::{event, into_folder, paged_api, with};
use trawl_integration_tests::{Reply, Vendor, ids, wait_for};

use crate::trawl;

/// A job that pages for as long as the test likes.
struct Load {
    vendor: Vendor,
    last_page: Arc<AtomicU64>,
    /// The process that commands are sent to.
    desk: &'static str,
}

impl Load {
    fn start(cluster: &Cluster, desk: &'static str) -> Self {
        let last_page = Arc::new(AtomicU64::new(u64::MAX));
        let end = last_page.clone();
        let vendor = Vendor::start(move |request| {
            std::thread::sleep(Duration::from_millis(20));
            let page = request.number("cursor");
            let next = (page < end.load(Ordering::SeqCst)).then_some(page + 1);
            Reply::Json(json!({"items": [event(page)], "next": next}))
        });
        let load = Self { vendor, last_page, desk };
        cluster.await_orchestrator(desk, 2, |_| true);
        let [api, ruleset] = paged_api(&load.vendor.url);
        let unlimited = json!({"collector": {"conf": {"pagination": {"maxPages": 0}}}});
        let [api, folder] = into_folder(with(api, unlimited), &cluster.trawl.path("out"));
        cluster.insist(desk, &["apply", &cluster.trawl.config(&[api, ruleset, folder])]);
        let mut command = cluster.begin(desk, &["run", "--collector", "case"]);
        wait_for("the job", || {
            if command.has_ended() && load.jobs(cluster).is_empty() {
                command = cluster.begin(desk, &["run", "--collector", "case"]);
            }
            !load.vendor.requests().is_empty()
        });
        load
    }

    fn jobs(&self, cluster: &Cluster) -> Vec<Value> {
        cluster.insist(self.desk, &["job", "list", "--json"]).json_lines()
    }

    fn restart(&self, cluster: &mut Cluster, name: &str, env: &[(&str, &str)]) {
        cluster.terminate(name);
        cluster.spawn(name, env);
        cluster.await_listeners();
        cluster.await_orchestrator(name, 2, |_| true);
        let so_far = self.vendor.requests().len();
        wait_for("more pages", || self.vendor.requests().len() > so_far + 3);
    }

    fn finish(self, cluster: &Cluster) {
        let pages = self.vendor.requests().len() as u64 + 50;
        self.last_page.store(pages - 1, Ordering::SeqCst);
        wait_for("the job to succeed", || self.jobs(cluster)[0]["status"] == "succeeded");
        assert_eq!(ids(&cluster.trawl.events("out")), Vec::from_iter(0..pages));
    }
}

#[test]
fn of_each_role_in_the_order_of_an_upgrade() {
    let roles = ["store", "artifact", "coordinator", "scheduler", "executor"];
    let names = roles.map(|role| [1, 2].map(|replica| format!("{role}-{replica}"))).concat();
    let mut cluster = Cluster::new(trawl());
    cluster.start(&Vec::from_iter(names.iter().map(String::as_str)));
    let load = Load::start(&cluster, "store-1");
    names.iter().for_each(|name| load.restart(&mut cluster, name, &[]));
    load.finish(&cluster);
}

#[test]
fn that_changes_the_cluster_token_and_the_secret_key() {
    const SERVERS: [&str; 2] = ["all-1", "all-2"];
    let mut cluster = Cluster::new(trawl());
    cluster.start(&SERVERS);
    let load = Load::start(&cluster, "all-1");
    let old_key = cluster.trawl.env["TRAWL_SECRET_KEY"].clone();
    cluster.trawl.set_env("TRAWL_SECRET_KEY", "the-next-key");
    let rounds = [
        [("TRAWL_OLD_CLUSTER_TOKEN", "the-next-token"), ("TRAWL_OLD_SECRET_KEY", &old_key)],
        [("TRAWL_OLD_CLUSTER_TOKEN", CLUSTER_TOKEN), ("TRAWL_CLUSTER_TOKEN", "the-next-token")],
    ];
    for env in &rounds {
        SERVERS.iter().for_each(|name| load.restart(&mut cluster, name, env));
    }
    load.finish(&cluster);
    assert!(!cluster.logs().iter().any(|line| line.contains("token is not known")));

    cluster.trawl.set_env("TRAWL_SECRET_KEY", old_key);
    cluster.trawl.call(&["serve", "state-store"]).exits(1).says("secret key");
}
