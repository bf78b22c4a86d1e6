//! Benchmarks of a cluster on etcd and Postgres.

use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use trawl_integration_tests::cluster::{CLUSTER_TOKEN, Cluster};
use trawl_integration_tests::config::{collector, files, ndjson, with};
use trawl_integration_tests::{Reply, Trawl, Vendor, wait_for};
use trawl_proto::v1::dispatch_service_client::DispatchServiceClient;
use trawl_proto::v1::work_request::Message;
use trawl_proto::v1::{AttemptEnd, Hello, Member, MemberRole, Outcome, ReportItemsRequest, WorkItem, WorkRequest};
use trawl_runtime::cluster::{EtcdSettings, Membership};
use trawl_runtime::{Channel, roomy};

use crate::server::into_devnull;
use crate::timed;

/// The default.
const LEASE_TTL: Duration = Duration::from_secs(3);
const DESK: &str = "artifact";

fn start(mut trawl: Trawl, more: &[&str], objects: &[Value]) -> Cluster {
    trawl.set_env("TRAWL_LEASE_TTL", LEASE_TTL.as_secs());
    let mut cluster = Cluster::for_measuring(trawl);
    cluster.start(&[&[DESK, "store", "scheduler", "coordinator"], more].concat());
    cluster.insist(DESK, &["apply", &cluster.trawl.config(objects)]);
    cluster
}

fn api(url: &str, items: usize) -> Value {
    let discovery =
        json!({"discoverType": "list", "itemList": Vec::from_iter((0..items).map(|item| item.to_string()))});
    into_devnull(collector("rest", json!({"collectUrl": format!("'{url}'"), "discovery": discovery})), "case")
}

/// From the signal to the request of a task that the old coordinator cannot have handed out.
pub fn failover(trawl: Trawl) {
    const AT_ONCE: usize = 2;
    const ROUNDS: usize = 5;
    let requests = Arc::<Mutex<Vec<Instant>>>::default();
    let noted = requests.clone();
    let vendor = Vendor::start(move |_| {
        noted.lock().push(Instant::now());
        std::thread::sleep(Duration::from_millis(20));
        Reply::Json(json!({}))
    });
    let limit = json!({"kind": "Group", "id": "default", "concurrentTaskLimit": AT_ONCE});
    let mut cluster = start(trawl, &["coordinator-2", "executor"], &[api(&vendor.url, 50_000), limit]);
    let _job = cluster.begin(DESK, &["run", "--collector", "case"]);
    let active = |cluster: &Cluster| cluster.await_orchestrator(DESK, 1, |name| name.starts_with("coordinator"));
    for successor in ["a standby", "a Captain"] {
        let kill = (Cluster::kill as fn(&mut Cluster, &str), "SIGKILL", LEASE_TTL + Duration::from_secs(1));
        for (end, signal, goal) in [kill, (Cluster::terminate, "SIGTERM", Duration::from_secs(1))] {
            let round = |_| {
                let victim = active(&cluster);
                // Anywhere between two renewals of its lease.
                std::thread::sleep(LEASE_TTL.mul_f64(0.3 + fastrand::f64() / 3.0));
                let signalled = Instant::now();
                end(&mut cluster, &victim);
                let fresh = requests.lock().len() + AT_ONCE;
                wait_for("dispatch to resume", || requests.lock().len() > fresh);
                cluster.start(&[&victim]);
                requests.lock()[fresh] - signalled
            };
            let slowest = (0..ROUNDS).map(round).max().unwrap_or_default();
            println!("failover to {successor} after {signal}: {slowest:.2?} at worst in {ROUNDS} (goal: {goal:?})");
        }
        cluster.terminate(&active(&cluster));
    }
}

pub fn commits(trawl: Trawl) -> anyhow::Result<()> {
    const TASKS: u64 = 20_000;
    (0..TASKS).for_each(|n| drop(trawl.write(&format!("in/{}/{n}", n % 100), ndjson(n..n + 1))));
    let unbundled = json!({"schedule": {"run": {"minTaskSize": 1, "maxTaskSize": 1}}});
    let objects = [into_devnull(with(files(&trawl.path("in")), unbundled), "case")];
    let cluster = start(trawl, &["executor"], &objects);
    cluster.await_orchestrator(DESK, 1, |name| name == "coordinator");
    let program = trawl_testkit::Postgres::program("pgbench");
    let pgbench = |args: &[&str]| Command::new(&program).args(args).arg(cluster.postgres.url()).output();
    pgbench(&["--initialize"])?;
    let report = String::from_utf8(pgbench(&["--builtin=simple-update", "--client=1", "--time=5"])?.stdout)?;
    let rate = report.split("tps = ").nth(1).and_then(|rest| rest.split(' ').next());
    let theirs: f64 = rate.context("pgbench's rate")?.parse()?;

    let took = timed(|| drop(cluster.call(DESK, &["run", "--collector", "case"]).exits(0)));
    let job = cluster.call(DESK, &["job", "list", "--json"]).json_lines().remove(0);
    anyhow::ensure!(job["tasks"]["done"] == TASKS + 1, "the files were bundled: {job}");
    let ours = TASKS as f64 / took.as_secs_f64();
    println!("commits: {ours:.0} tasks a second, pgbench {theirs:.0}, {:.2}x (goal: 2x)", ours / theirs);
    Ok(())
}

const SIMULATED_TASKS: u32 = 100_000;

pub fn executors(trawl: impl Fn() -> Trawl) -> anyhow::Result<()> {
    let cost = |count: usize| {
        let cluster = start(trawl(), &[], &[api("http://127.0.0.1/never-called", 1)]);
        let runtime = Runtime::new()?;
        let etcd = EtcdSettings {
            endpoints: vec![cluster.trawl.env["TRAWL_ETCD"].clone()],
            lease_ttl: LEASE_TTL * 10,
            tls: Default::default(),
        };
        for number in 0..count {
            runtime.spawn(simulate(
                format!("simulated-{number}"),
                etcd.clone(),
                cluster.url("coordinator").context("a URL")?,
            ));
        }
        cluster.await_orchestrator(DESK, count, |name| name == "coordinator");
        let before = cluster.process("coordinator").cpu_time()?;
        cluster.call(DESK, &["run", "--collector", "case"]).exits(0);
        anyhow::Ok((cluster.process("coordinator").cpu_time()? - before) / SIMULATED_TASKS)
    };
    let (few, many) = (cost(2)?, cost(200)?);
    println!(
        "executors: the coordinator spends {few:.1?} on a task with 2, {many:.1?} with 200, {:.2}x (goal: 2x)",
        many.div_duration_f64(few)
    );
    Ok(())
}

/// An executor with a lease and a connection of its own, which makes up its discoveries and ends each task at once.
async fn simulate(id: String, etcd: EtcdSettings, coordinator: String) -> Result<(), tower::BoxError> {
    const BATCH: u32 = 2000;
    let (group, roles) = ("default".to_owned(), vec![MemberRole::TaskExecutor.into()]);
    Membership::in_etcd(Member { id: id.clone(), group: group.clone(), roles, ..Member::default() }, etcd).start();
    let mut client = roomy!(DispatchServiceClient::new(Channel::remote(&coordinator, CLUSTER_TOKEN)?));
    let (outbox, mut orders) = loop {
        let (outbox, said) = mpsc::unbounded_channel();
        let hello = Hello { executor: id.clone(), group: group.clone(), cores: 2, ..Hello::default() };
        outbox.send(WorkRequest { message: Some(Message::Hello(hello)) })?;
        if let Ok(orders) = client.work(UnboundedReceiverStream::new(said)).await {
            break (outbox, orders.into_inner());
        }
    };
    while let Some(order) = orders.message().await? {
        for attempt in order.start.into_iter().map(|assignment| assignment.attempt) {
            let is_discovery = attempt.as_ref().is_some_and(|attempt| attempt.task == 0);
            for sequence in (1..=SIMULATED_TASKS / BATCH).filter(|_| is_discovery) {
                let item =
                    |n| WorkItem { fields_json: json!({"id": [sequence, n]}).to_string(), ..WorkItem::default() };
                let (group, attempt, items) = (group.clone(), attempt.clone(), (0..BATCH).map(item).collect());
                client.report_items(ReportItemsRequest { group, attempt, sequence, items }).await?;
            }
            let end = AttemptEnd { attempt, outcome: Outcome::Done.into(), settled: true, ..AttemptEnd::default() };
            outbox.send(WorkRequest { message: Some(Message::Ended(end)) })?;
        }
    }
    Ok(())
}
