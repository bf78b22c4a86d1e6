//! The seeded fault test. While collectors run, every role is killed, frozen and cut off, and etcd and Postgres crash.
//!
//! `CHAOS_FAULTS` and `CHAOS_SEED` choose the faults; `make chaos` sets them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use trawl_integration_tests::cluster::{Cluster, Fault, PROCESSES};
use trawl_integration_tests::config::{T0, event, files, into_folder, ndjson, paged_api, stateful, with};
use trawl_integration_tests::{Reply, Running, Vendor, ids, wait_for};
use trawl_proto::v1::ReadLogsRequest;
use trawl_proto::v1::artifact_service_client::ArtifactServiceClient;
use trawl_runtime::{Channel, persist};

use crate::trawl;

/// The REST collectors that go by their state.
const FEEDS: [&str; 2] = ["feed-a", "feed-b"];
const FEED_EVENTS_PER_SECOND: u64 = 10;
const PAGE_EVENTS: u64 = 25;
/// The tasks of each job of the collector that goes by its slots: one for each executor.
const SHARDS: u64 = 3;
const SLOT_SECONDS: i64 = 2;
/// So many faults overlap, and then there is a lull in which work moves on.
const FAULTS_PER_WAVE: u64 = 5;
/// A batch of files arrives at the start, and after every so many faults.
const FAULTS_PER_BATCH: u64 = 40;
const BATCH_FILES: u64 = 40;
const FILE_EVENTS: u64 = 500;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().expect("a number"))
}

fn seconds(time: &Value) -> i64 {
    time.as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_second()
}

/// `/feed` has ever more events, and gives those from `since` on. `/window` has one for each second and shard.
/// Until `is_over` both are slow, so that faults find tasks in flight.
fn vendor(started: Instant, is_over: Arc<AtomicBool>) -> Vendor {
    Vendor::start(move |request| {
        let dawdle =
            |millis| std::thread::sleep(Duration::from_millis(if is_over.load(Ordering::SeqCst) { 0 } else { millis }));
        if request.path == "/window" {
            dawdle(1200);
            let event = |second| json!({"time": second, "id": second * SHARDS + request.number("shard")});
            return Reply::Json(
                json!({"items": Value::from_iter((request.number("from")..request.number("to")).map(event))}),
            );
        }
        dawdle(400);
        let first = request.number("cursor").max(request.number("since").saturating_sub(T0));
        let (next, all) = (first + PAGE_EVENTS, released(started));
        Reply::Json(
            json!({"items": Value::from_iter((first..next.min(all)).map(event)), "next": (next < all).then_some(next)}),
        )
    })
}

fn released(started: Instant) -> u64 {
    started.elapsed().as_secs() * FEED_EVENTS_PER_SECOND
}

/// Each collector writes to a folder of its own name.
fn objects(cluster: &Cluster, vendor: &Vendor) -> Vec<Value> {
    let [api, ruleset] = paged_api(&vendor.url);
    let asking = |path: &str, parameters: &[(&str, &str)]| {
        let parameters =
            parameters.iter().map(|(name, value)| json!({"name": name, "value": format!("`${{{value}}}`")}));
        let conf = json!({"collectUrl": format!("'{}{path}'", vendor.url), "collectRequestParams": Value::from_iter(parameters)});
        with(api.clone(), json!({"collector": {"conf": conf}}))
    };
    let feed = stateful(asking("/feed", &[("cursor", "next"), ("since", "state.latestTime || 0")]));
    let range = json!({"schedule": {"run": {"earliest": format!("-{SLOT_SECONDS}s"), "latest": "now"}}});
    let window = with(asking("/window", &[("from", "earliest"), ("to", "latest"), ("shard", "id")]), range);
    let shards =
        json!({"discoverType": "list", "itemList": Value::from_iter((0..SHARDS).map(|shard| shard.to_string()))});
    let window =
        with(window, json!({"collector": {"conf": {"discovery": shards}}, "schedule": {"maxConcurrentRuns": 4}}));
    let bulk = with(stateful(files(&cluster.trawl.path("in"))), json!({"schedule": {"run": {"minTaskSize": "64KB"}}}));
    let mut objects = vec![ruleset, json!({"kind": "Group", "id": "default", "finishedJobArtifactsLimit": 1_000_000})];
    for (id, collector) in [(FEEDS[0], feed.clone()), (FEEDS[1], feed), ("window", window), ("bulk", bulk)] {
        let [collector, folder] = into_folder(collector, &cluster.trawl.path(id));
        let schedule = json!({"enabled": true, "cronSchedule": format!("*/{SLOT_SECONDS} * * * * *")});
        objects.push(with(collector, json!({"id": id, "schedule": schedule, "input": {"output": id}})));
        objects.push(with(folder, json!({"id": id})));
    }
    objects
}

/// Files appear whole, as the collector may list them at any time.
fn add_batch(cluster: &Cluster, batch: u64) {
    for file in batch * BATCH_FILES..(batch + 1) * BATCH_FILES {
        let written = cluster.trawl.write("next.json", ndjson(file * FILE_EVENTS..(file + 1) * FILE_EVENTS));
        std::fs::rename(written, cluster.trawl.path(&format!("in/{file}.json"))).unwrap();
    }
}

/// Reads a feed's state again and again, through whichever process is up, and fails if it goes back.
struct StateWatch {
    feed: &'static str,
    asking: Option<Running>,
    latest: f64,
    advances: u64,
}

impl StateWatch {
    fn step(&mut self, cluster: &Cluster) {
        if let Some(answer) = self.asking.take_if(Running::has_ended).map(Running::wait)
            && let Some(state) = answer.json_lines().first()
        {
            let now = state["latestTime"].as_f64().unwrap_or_default();
            assert!(now >= self.latest, "the state of {} went back from {} to {now}", self.feed, self.latest);
            self.advances += u64::from(now > self.latest);
            self.latest = now;
        }
        let at = PROCESSES[fastrand::usize(..PROCESSES.len())];
        if self.asking.is_none() && cluster.url(at).is_some() {
            self.asking = Some(cluster.begin(at, &["state", "get", self.feed]));
        }
    }
}

/// Returns how many batches of files there are.
fn inflict(cluster: &mut Cluster, faults: u64, random: &mut fastrand::Rng, watches: &mut [StateWatch]) -> u64 {
    let (mut deck, mut open, mut begun) = (Vec::<Fault>::new(), Vec::<(Instant, Fault)>::new(), 0);
    let mut next = Instant::now();
    while begun < faults || !open.is_empty() {
        open.extract_if(.., |(until, _)| *until <= Instant::now()).for_each(|(_, fault)| fault.end(cluster));
        cluster.look();
        if deck.is_empty() {
            deck = Fault::deck(random);
        }
        if begun.is_multiple_of(FAULTS_PER_WAVE) && !open.is_empty() {
            next = Instant::now() + Duration::from_millis(800);
        }
        let fits = |fault: &Fault| fault.fits(cluster, open.iter().map(|(_, fault)| fault));
        if begun < faults
            && next <= Instant::now()
            && let Some(place) = deck.iter().position(fits)
        {
            if begun.is_multiple_of(FAULTS_PER_BATCH) {
                add_batch(cluster, begun / FAULTS_PER_BATCH);
            }
            let fault = deck.remove(place);
            begun += 1;
            println!("{:.3} fault {begun}: {fault:?}", jiff::Timestamp::now());
            next = Instant::now() + Duration::from_millis(random.u64(0..1000));
            fault.begin(cluster);
            open.push((Instant::now() + fault.length(random), fault));
            watches.iter_mut().for_each(|watch| watch.step(cluster));
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    faults.div_ceil(FAULTS_PER_BATCH)
}

/// Lists the jobs until they are as wanted, for as long as the oldest unfinished one goes on changing.
fn settle(cluster: &Cluster, desk: &str, what: &str, is_settled: impl Fn(&[Value]) -> bool) -> Vec<Value> {
    let list = || cluster.insist(desk, &["job", "list", "--json"]).json_lines();
    let (mut jobs, mut oldest_left) = (list(), None);
    while !is_settled(&jobs) {
        wait_for(what, || {
            std::thread::sleep(Duration::from_millis(500));
            jobs = list();
            let unfinished = jobs.iter().filter(|job| job["status"] != "succeeded");
            let oldest = unfinished.map(|job| seconds(&job["slot"])).min();
            let has_moved = oldest > oldest_left;
            oldest_left = oldest_left.max(oldest);
            is_settled(&jobs) || has_moved
        });
    }
    jobs
}

/// By collector, in order.
fn slots_of(jobs: &[Value]) -> BTreeMap<&str, Vec<i64>> {
    let mut slots = BTreeMap::<_, Vec<_>>::new();
    jobs.iter()
        .for_each(|job| slots.entry(job["collector"].as_str().unwrap()).or_default().push(seconds(&job["slot"])));
    slots.values_mut().for_each(|slots| slots.sort_unstable());
    slots
}

/// Two neighbours that are the same slot, or that have one missing between them from before `until`.
fn first_break(slots: &[i64], until: i64) -> Option<&[i64]> {
    slots.windows(2).find(|pair| pair[0] == pair[1] || pair[0] <= until && pair[1] - pair[0] != SLOT_SECONDS)
}

/// Fails if any id is there twice, or one from `first` up to `end` is missing.
fn assert_each_once(cluster: &Cluster, folder: &str, first: u64, end: u64) -> usize {
    let found = ids(&cluster.trawl.events(folder));
    let twice = Vec::from_iter(found.windows(2).filter(|pair| pair[0] == pair[1]).map(|pair| pair[0]));
    assert!(twice.is_empty(), "{folder} has {} events twice, from {}", twice.len(), twice[0]);
    let lost = Vec::from_iter((first..end).filter(|id| found.binary_search(id).is_err()));
    assert!(lost.is_empty(), "{folder} lacks {} events, from {}", lost.len(), lost[0]);
    found.len()
}

/// Returns how many jobs have no lines at all: every process that wrote some was killed before it had sent them.
#[tokio::main(flavor = "current_thread")]
async fn read_every_log(cluster: &Cluster, desk: &str, jobs: &[Value]) -> usize {
    let channel = Channel::remote(&cluster.url(desk).unwrap(), &cluster.trawl.env["TRAWL_TOKEN"]).unwrap();
    let mut silent = 0;
    for job in jobs {
        let read = persist("read a log", || async {
            let request = ReadLogsRequest { job_id: job["id"].as_str().unwrap().into(), ..Default::default() };
            let mut runs = ArtifactServiceClient::new(channel.clone()).read_logs(request).await?.into_inner();
            let mut lines = Vec::new();
            while let Some(run) = runs.message().await? {
                lines.extend(run.lines.iter().map(|line| serde_json::from_str::<Value>(line).unwrap()));
            }
            Ok(tonic::Response::new(lines))
        });
        let lines = tokio::time::timeout(Duration::from_secs(90), read).await.expect("an answer").expect("a log");
        silent += usize::from(lines.is_empty());
    }
    assert!(silent * 50 <= jobs.len(), "{silent} of {} jobs have no log", jobs.len());
    silent
}

#[test]
fn no_fault_loses_or_doubles_an_event_or_a_slot() {
    let (faults, seed) = (setting("CHAOS_FAULTS", 25), setting("CHAOS_SEED", 1));
    println!("{faults} faults from seed {seed}");
    let (mut cluster, started, desk) = (Cluster::new(trawl()), Instant::now(), "coordinator-1");
    let is_over = Arc::new(AtomicBool::new(false));
    let vendor = vendor(started, is_over.clone());
    cluster.start(&PROCESSES);
    let objects = objects(&cluster, &vendor);
    std::fs::create_dir(cluster.trawl.path("in")).unwrap();
    cluster.insist(desk, &["apply", &cluster.trawl.config(&objects)]);
    let mut watches = FEEDS.map(|feed| StateWatch { feed, asking: None, latest: 0.0, advances: 0 });
    let batches = inflict(&mut cluster, faults, &mut fastrand::Rng::with_seed(seed), &mut watches);
    let (healed, feed_events) = (jiff::Timestamp::now().as_second(), released(started));
    is_over.store(true, Ordering::SeqCst);
    cluster.await_listeners();

    // The schedules are stopped once they have passed the faults, to leave the output still.
    settle(&cluster, desk, "the schedulers to catch up", |jobs| {
        let has_caught_up = |slots: &Vec<i64>| slots.last() > Some(&healed) && first_break(slots, healed).is_none();
        slots_of(jobs).values().filter(|slots| has_caught_up(slots)).count() == FEEDS.len() + 2
    });
    let stop = |object: &Value| match object.get("schedule") {
        Some(_) => with(object.clone(), json!({"schedule": {"enabled": false}})),
        None => object.clone(),
    };
    cluster.insist(desk, &["apply", &cluster.trawl.config(&Vec::from_iter(objects.iter().map(stop)))]);
    // A slot that was still queued when its schedule stopped is recorded as skipped.
    let is_done =
        |job: &Value| job["status"] == "succeeded" || job["status"] == "skipped" && seconds(&job["slot"]) > healed;
    let jobs = settle(&cluster, desk, "every job to succeed", |jobs| jobs.iter().all(is_done));
    println!("{:.3} every job has succeeded", jiff::Timestamp::now());

    let slots = slots_of(&jobs);
    slots.iter().for_each(|(collector, slots)| assert_eq!(first_break(slots, healed), None, "slots of {collector}"));
    let mut events = assert_each_once(&cluster, "bulk", 0, batches * BATCH_FILES * FILE_EVENTS);
    events += assert_each_once(
        &cluster,
        "window",
        (slots["window"][0] - SLOT_SECONDS) as u64 * SHARDS,
        healed as u64 * SHARDS,
    );
    for watch in &mut watches {
        events += assert_each_once(&cluster, watch.feed, 0, feed_events);
        wait_for("the final state", || {
            watch.step(&cluster);
            watch.latest >= (T0 + feed_events - 1) as f64
        });
    }
    let silent = read_every_log(&cluster, desk, &jobs);
    let by_captains = jobs.iter().filter(|job| job["orchestrators"].to_string().contains("Captain")).count();
    let refusals = |text| cluster.logs().iter().filter(|line| line.contains(text)).count();
    println!(
        "{events} events once each, in {} jobs ({by_captains} under Captains, {silent} with no log lines); state seen to \
         advance {} times; {} checkpoints and {} orchestrators refused",
        jobs.len(),
        watches[0].advances + watches[1].advances,
        refusals("checkpoint was refused"),
        refusals("refused as"),
    );
}
