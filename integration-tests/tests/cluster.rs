//! Failover, one scenario at a time, with real processes on etcd and Postgres.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::{Value, json};
use trawl_integration_tests::cluster::{Cluster, ETCD, POSTGRES};
use trawl_integration_tests::config::{event, files, into_folder, paged_api, with};
use trawl_integration_tests::{Reply, Vendor, get, ids, wait_for};

use crate::trawl;

const ITEMS: u64 = 6;
const PAGES: u64 = 3;
/// The process that tests ask, since no scenario touches it.
const DESK: &str = "artifact";
const EXECUTORS: [&str; 3] = ["executor-1", "executor-2", "executor-3"];

/// A cluster whose Leader has all of `executors` connected.
fn cluster(executors: usize, more: &[&str]) -> Cluster {
    let mut cluster = Cluster::new(trawl());
    cluster.start(&[&EXECUTORS[..executors], more, &[DESK, "scheduler", "coordinator", "store"]].concat());
    cluster.await_orchestrator(DESK, executors, is_coordinator);
    cluster
}

fn is_coordinator(name: &str) -> bool {
    name.starts_with("coordinator")
}

fn is_executor(name: &str) -> bool {
    name.starts_with("executor")
}

fn apply(cluster: &Cluster, objects: &[Value]) {
    cluster.insist(DESK, &["apply", &cluster.trawl.config(objects)]);
}

fn jobs(cluster: &Cluster, collector: &str) -> Vec<Value> {
    let all = cluster.insist(DESK, &["job", "list", "--json"]).json_lines();
    all.into_iter().filter(|job| job["collector"] == collector).collect()
}

#[track_caller]
fn await_log(cluster: &Cluster, name: &str, text: &str) {
    wait_for(&format!("`{text}` from {name}"), || cluster.log(name).contains(text));
}

/// Whether the machine has stalled for longer than a lease, which makes an executor lose its tasks.
fn has_lapsed(cluster: &Cluster) -> bool {
    cluster.logs().iter().any(|line| line.contains("the lease ran out"))
}

/// A job of several tasks, each held up at its second page until [`finish`](Self::finish).
struct HeldJob {
    vendor: Vendor,
    is_open: Arc<AtomicBool>,
}

impl HeldJob {
    fn start(cluster: &Cluster) -> Self {
        let is_open = Arc::new(AtomicBool::new(false));
        let gate = is_open.clone();
        let vendor = Vendor::start(move |request| {
            let page = request.number("cursor");
            while page > 0 && !gate.load(Ordering::SeqCst) {
                std::thread::sleep(Duration::from_millis(20));
            }
            let item: u64 = request.path.trim_start_matches('/').parse().unwrap();
            Reply::Json(json!({"items": [event(item * PAGES + page)], "next": (page + 1 < PAGES).then_some(page + 1)}))
        });
        let [api, ruleset] = paged_api(&vendor.url);
        let items = Vec::from_iter((0..ITEMS).map(|item| item.to_string()));
        let conf = json!({"collectUrl": format!("`{}/${{id}}`", vendor.url), "discovery": {"discoverType": "list", "itemList": items}});
        let [api, folder] = into_folder(with(api, json!({"collector": {"conf": conf}})), &cluster.trawl.path("out"));
        apply(cluster, &[api, ruleset, folder]);
        let job = Self { vendor, is_open };
        let mut command = cluster.begin(DESK, &["run", "--collector", "case"]);
        wait_for("every task's second page", || {
            if command.has_ended() && jobs(cluster, "case").is_empty() {
                command = cluster.begin(DESK, &["run", "--collector", "case"]);
            }
            job.held() >= ITEMS
        });
        job
    }

    /// How often a second page has been asked for.
    fn held(&self) -> u64 {
        self.vendor.requests().iter().filter(|request| request.number("cursor") == 1).count() as u64
    }

    /// Lets it run to its end, checks that each event has arrived once, and returns the job.
    fn finish(&self, cluster: &Cluster) -> Value {
        self.is_open.store(true, Ordering::SeqCst);
        wait_for("the job to succeed", || jobs(cluster, "case")[0]["status"] == "succeeded");
        assert_eq!(ids(&cluster.trawl.events("out")), Vec::from_iter(0..ITEMS * PAGES));
        jobs(cluster, "case").remove(0)
    }
}

impl Drop for HeldJob {
    fn drop(&mut self) {
        self.is_open.store(true, Ordering::SeqCst);
    }
}

/// Deploys the collector `tick`, which runs every second.
fn start_ticking(cluster: &Cluster) {
    let source = cluster.trawl.write("in/one.json", event(0).to_string());
    let schedule = json!({"id": "tick", "schedule": {"enabled": true, "cronSchedule": "* * * * * *"}});
    apply(cluster, &into_folder(with(files(&source), schedule), &cluster.trawl.path("ticks")));
}

/// Waits until `tick` has a job that only this orchestrator ran, with a log that says so.
#[track_caller]
fn await_tick_under(cluster: &Cluster, title: &str, name: &str) {
    let orchestrator = format!("{title} {}", cluster.id(name));
    let says_so =
        |job: &Value| cluster.call(DESK, &["job", "logs", job["id"].as_str().unwrap()]).stdout.contains(&orchestrator);
    wait_for(&format!("a job under {orchestrator}"), || {
        let ran = |job: &&Value| job["status"] == "succeeded" && job["orchestrators"] == json!([orchestrator]);
        jobs(cluster, "tick").iter().filter(ran).any(says_so)
    });
}

#[test]
fn a_standby_forwards_calls_and_then_adopts_the_tasks_in_flight() {
    let mut cluster = cluster(2, &["coordinator-2"]);
    let job = HeldJob::start(&cluster);
    let active = cluster.await_orchestrator(DESK, 2, is_coordinator);
    let standby = if active == "coordinator" { "coordinator-2" } else { "coordinator" };
    assert!(cluster.insist(standby, &["job", "list"]).stdout.contains("running"));
    assert!(cluster.insist(standby, &["get", "collector"]).stdout.contains("case"));

    let watcher = cluster.begin(standby, &["job", "watch", jobs(&cluster, "case")[0]["id"].as_str().unwrap()]);
    cluster.insist(standby, &["status"]);
    cluster.kill(&active);
    cluster.await_orchestrator(DESK, 2, |name| name == standby);
    job.finish(&cluster);
    watcher.wait().exits(0).says("succeeded");
    assert!(job.held() == ITEMS || has_lapsed(&cluster), "tasks were started again");
}

#[test]
fn a_frozen_leader_wakes_and_is_refused() {
    let mut cluster = cluster(2, &["coordinator-2"]);
    let job = HeldJob::start(&cluster);
    let frozen = cluster.await_orchestrator(DESK, 2, is_coordinator);
    cluster.freeze(&frozen);
    // With no word from etcd it wakes believing that it leads, and only the store can stop it.
    cluster.cut(&frozen, ETCD);
    cluster.await_orchestrator(DESK, 2, |name| is_coordinator(name) && name != frozen);
    cluster.thaw(&frozen);
    await_log(&cluster, &frozen, "refused as orchestrator of group default: group default is at epoch");
    cluster.call(&frozen, &["run", "--collector", "case"]).exits(1).says("cannot reach etcd");
    job.finish(&cluster);
}

#[test]
fn a_frozen_captain_wakes_and_is_refused() {
    let mut cluster = cluster(2, &[]);
    let job = HeldJob::start(&cluster);
    cluster.terminate("coordinator");
    let frozen = cluster.await_orchestrator(DESK, 2, is_executor);
    cluster.freeze(&frozen);
    cluster.cut(&frozen, ETCD);
    cluster.await_orchestrator(DESK, 1, |name| name != frozen);
    cluster.thaw(&frozen);
    await_log(&cluster, &frozen, "Captain: refused as Captain");
    job.finish(&cluster);
}

#[test]
fn a_frozen_executor_wakes_and_is_refused() {
    let mut cluster = cluster(2, &[]);
    let job = HeldJob::start(&cluster);
    let frozen = cluster.await_status(DESK, "a busy executor", |status| {
        let executors = status["groups"][0]["executors"].as_array()?;
        cluster.name_of(&executors.iter().find(|executor| executor["tasks"].as_u64() > Some(0))?["id"])
    });
    cluster.freeze(&frozen);
    job.finish(&cluster);
    cluster.thaw(&frozen);
    await_log(&cluster, &frozen, "a checkpoint was refused");
    let token = ["--oauth2-bearer", &cluster.trawl.env["TRAWL_TOKEN"]];
    let (_, metrics) = get(&format!("{}/metrics", cluster.url("store").unwrap()), &token);
    assert!(metrics.contains(r#"trawl_fenced_writes_total{rpc="TaskStoreService/Checkpoint"}"#), "{metrics}");
    cluster.await_orchestrator(DESK, 2, is_coordinator);
    cluster.terminate(&frozen);
    job.finish(&cluster);
}

#[test]
fn a_leader_cut_off_from_the_workers_but_not_from_etcd_gives_way_and_is_handed_back_to() {
    let cluster = cluster(2, &[]);
    start_ticking(&cluster);
    EXECUTORS.iter().for_each(|executor| cluster.cut("coordinator", executor));
    let captain = cluster.await_orchestrator(DESK, 2, is_executor);
    await_tick_under(&cluster, "Captain", &captain);
    for command in [&["run", "--collector", "tick"][..], &["delete", "collector", "tick"]] {
        wait_for("the reason", || {
            cluster
                .call("coordinator", command)
                .exits(1)
                .says("need a Leader")
                .stderr
                .contains("reach the active coordinator")
        });
    }

    EXECUTORS.iter().for_each(|executor| cluster.mend("coordinator", executor));
    cluster.await_orchestrator(DESK, 2, is_coordinator);
    await_log(&cluster, &captain, "Captain: the Leader is present");
    await_tick_under(&cluster, "Leader", "coordinator");
}

#[test]
fn a_captain_replaces_a_captain_that_is_cut_off_or_dead() {
    let mut cluster = cluster(3, &[]);
    start_ticking(&cluster);
    cluster.terminate("coordinator");
    let first = cluster.await_orchestrator(DESK, 3, is_executor);
    EXECUTORS.iter().for_each(|executor| cluster.cut(&first, executor));
    let second = cluster.await_orchestrator(DESK, 2, |name| name != first);
    await_log(&cluster, &first, "Captain: stepping down as Captain");
    cluster.kill(&first);
    cluster.kill(&second);
    let third = cluster.await_orchestrator(DESK, 1, is_executor);
    await_tick_under(&cluster, "Captain", &third);
}

#[test]
fn when_only_the_scheduler_dies_a_captain_runs_the_schedules_unless_collector_ha_is_off() {
    let mut cluster = cluster(1, &[]);
    start_ticking(&cluster);
    cluster.kill("scheduler");
    await_tick_under(&cluster, "Captain", "executor-1");
    cluster.call("coordinator", &["delete", "collector", "tick"]).exits(1).says("need a Leader");

    cluster.start(&["scheduler"]);
    apply(&cluster, &[json!({"kind": "Group", "id": "default", "collectorHa": false})]);
    cluster.terminate("scheduler");
    await_log(&cluster, "executor-1", "Captain: collectorHa is off");
    cluster.await_status(DESK, "the coordinator to lead alone", |status| {
        (status["leaderAbsence"] == "there is no active scheduler"
            && status["groups"][0]["orchestrator"] == cluster.id("coordinator"))
        .then_some(())
    });
}

#[test]
fn the_one_executor_that_is_left_becomes_captain_and_finishes_the_job() {
    let mut cluster = cluster(3, &[]);
    let job = HeldJob::start(&cluster);
    ["coordinator", "scheduler", "executor-1", "executor-3"].iter().for_each(|name| cluster.kill(name));
    cluster.await_orchestrator(DESK, 1, |name| name == "executor-2");
    let ran = job.finish(&cluster)["orchestrators"].take();
    assert_eq!(ran.as_array().unwrap().last().unwrap(), &format!("Captain {}", cluster.id("executor-2")));
}

#[test]
fn an_executor_with_an_incompatible_version_is_passed_over() {
    let mut cluster = Cluster::new(trawl());
    cluster.spawn("executor-1", &[("TRAWL_TEST_VERSION", "99.0.0")]);
    cluster.start(&[DESK, "scheduler", "coordinator", "store"]);
    cluster.await_orchestrator(DESK, 1, is_coordinator);
    cluster.terminate("coordinator");
    await_log(&cluster, "executor-1", "Captain: this executor is passed over: its version, 99.0.0, is not compatible");
    wait_for("the status to say why", || {
        let status = cluster.insist(DESK, &["status"]).stdout;
        status.contains("Group default: no orchestrator") && status.contains("99.0.0, is not compatible")
    });
    cluster.start(&["executor-2"]);
    cluster.await_orchestrator(DESK, 2, |name| name == "executor-2");
}

#[test]
fn a_job_spreads_over_the_executors_as_they_join_and_leave() {
    let mut cluster = cluster(2, &[]);
    let job = HeldJob::start(&cluster);
    let await_loads = |cluster: &Cluster, executors: usize| {
        cluster.await_status(DESK, "every executor to have tasks", |status| {
            let loads = Vec::from_iter(
                status["groups"][0]["executors"].as_array()?.iter().filter_map(|one| one["tasks"].as_u64()),
            );
            (loads.len() == executors && loads.iter().sum::<u64>() == ITEMS).then_some(loads)
        })
    };
    assert!(!await_loads(&cluster, 2).contains(&0) || has_lapsed(&cluster));
    cluster.start(&["executor-3"]);
    cluster.await_orchestrator(DESK, 3, is_coordinator);
    cluster.terminate("executor-1");
    cluster.terminate("executor-2");
    assert_eq!(await_loads(&cluster, 1), [ITEMS]);
    job.finish(&cluster);
    let first_pages = job.vendor.requests().iter().filter(|request| request.number("cursor") == 0).count();
    assert!(first_pages as u64 == ITEMS || has_lapsed(&cluster), "a drain lost its checkpoints");
}

#[test]
fn stores_that_start_together_wait_for_postgres_and_stand_in_for_one_another() {
    let mut cluster = Cluster::new(trawl());
    cluster.postgres.crash();
    for name in ["store-1", "store-2", "store-3"] {
        cluster.spawn(name, &[]);
        await_log(&cluster, name, "waiting to open the database");
    }
    cluster.postgres.recover();
    cluster.start(&["executor-1", DESK, "scheduler", "coordinator"]);
    let job = HeldJob::start(&cluster);
    cluster.freeze("store-1");
    cluster.cut("store-2", POSTGRES);
    job.finish(&cluster);
    await_log(&cluster, "store-2", "not serving");
}

#[test]
fn servers_with_every_role_make_a_cluster_that_leads_each_group() {
    let mut cluster = Cluster::new(trawl());
    cluster.spawn("all-1", &[]);
    cluster.spawn("all-2", &[("TRAWL_GROUP", "other")]);
    cluster.await_listeners();
    cluster.await_status("all-1", "both groups to be led", |status| {
        let is_led = |group: &&Value| {
            group["orchestrator"] == status["coordinator"] && !group["executors"][0]["tasks"].is_null()
        };
        (status["groups"].as_array()?.iter().filter(is_led).count() == 2).then_some(())
    });
    cluster.terminate("all-2");
    cluster.await_orchestrator("all-1", 1, |name| name == "all-1");
    let source = cluster.trawl.write("in/one.json", event(7).to_string());
    cluster.insist("all-1", &["run", "--from", &source, "--output", &cluster.trawl.path("out")]);
    assert!(ids(&cluster.trawl.events("out")).contains(&7));
}

#[test]
fn a_role_that_lacks_a_setting_says_which() {
    let mut trawl = trawl();
    trawl.call(&["serve", "scheduler"]).exits(2).says("needs --etcd");
    trawl.call(&["serve", "--lease-ttl", "1500ms"]).exits(2).says("whole seconds");
    trawl.set_env("TRAWL_ETCD", format!("127.0.0.1:{}", trawl_testkit::free_port()));
    trawl.call(&["serve", "scheduler"]).exits(2).says("TRAWL_CLUSTER_TOKEN");
    trawl.set_env("TRAWL_CLUSTER_TOKEN", "a-token");
    trawl.call(&["serve", "state-store"]).exits(2).says("--database-url");
    trawl.call(&["serve", "state-store", "--database-url", "postgres://127.0.0.1/x"]).exits(2).says("TRAWL_SECRET_KEY");
    trawl.call(&["serve", "artifact"]).exits(2).says("--artifact-url");
}
