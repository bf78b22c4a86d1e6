//! The seeded fault test. While collectors run, every role is killed, frozen and cut off, and etcd and Postgres crash.
//!
//! `CHAOS_FAULTS` and `CHAOS_SEED` choose the faults; `make chaos` sets them.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use trawl_integration_tests::cluster::{ANYONE, Cluster, ETCD, LEASE_TTL, POSTGRES};
use trawl_integration_tests::config::{T0, event, files, into_folder, ndjson, paged_api, stateful, with};
use trawl_integration_tests::{Reply, Running, Vendor, ids, wait_for};

use crate::trawl;

const PROCESSES: [&str; 11] = [
    "artifact-1",
    "artifact-2",
    "coordinator-1",
    "coordinator-2",
    "executor-1",
    "executor-2",
    "executor-3",
    "scheduler-1",
    "scheduler-2",
    "store-1",
    "store-2",
];
/// The REST collectors that go by their state.
const FEEDS: [&str; 2] = ["feed-a", "feed-b"];
const FEED_EVENTS_PER_SECOND: u64 = 10;
const PAGE_EVENTS: u64 = 10;
const SLOT_SECONDS: i64 = 2;
/// A batch of files arrives at the start, and after every so many faults.
const FAULTS_PER_BATCH: u64 = 40;
const BATCH_FILES: u64 = 40;
const FILE_EVENTS: u64 = 1000;

#[derive(Clone, Debug)]
enum Fault {
    Kill(&'static str),
    Terminate(&'static str),
    Freeze(&'static str),
    Cut(&'static str, Vec<&'static str>),
    CrashEtcd,
    CrashPostgres,
}

impl Fault {
    /// Each role killed, frozen and cut off, and each server crashed, in a random order.
    fn deck(random: &mut fastrand::Rng) -> Vec<Self> {
        let mut deck = vec![Self::CrashEtcd, Self::CrashPostgres];
        for role in ["artifact", "coordinator", "executor", "executor", "scheduler", "store"] {
            let mut names = Vec::from_iter(PROCESSES.into_iter().filter(|name| name.starts_with(role)));
            random.shuffle(&mut names);
            let (one, other) = (names[0], names[1]);
            let needs = if role == "store" { POSTGRES } else { "store-1" };
            let peers = Vec::from_iter(PROCESSES.into_iter().filter(|name| name.starts_with("executor")));
            let far_side = [vec![ANYONE], vec![ETCD], PROCESSES.to_vec(), peers, vec![needs, "store-2"]]
                [random.usize(..5)]
            .clone();
            let end = if random.bool() { Self::Kill(other) } else { Self::Terminate(other) };
            deck.extend([Self::Kill(one), end, Self::Freeze(other), Self::Freeze(one), Self::Cut(one, far_side)]);
        }
        random.shuffle(&mut deck);
        deck
    }

    fn victim(&self) -> &'static str {
        match self {
            Self::Kill(name) | Self::Terminate(name) | Self::Freeze(name) | Self::Cut(name, _) => name,
            Self::CrashEtcd => ETCD,
            Self::CrashPostgres => POSTGRES,
        }
    }

    /// Freezes and cuts outlast the lease.
    fn length(&self, random: &mut fastrand::Rng) -> Duration {
        let leases = match self {
            Self::Freeze(_) => 1.4 + random.f64(),
            Self::Cut(..) => 1.4 + random.f64() * 2.0,
            _ => random.f64() * 1.5,
        };
        LEASE_TTL.mul_f64(leases)
    }

    fn begin(&self, cluster: &mut Cluster) {
        match self {
            Self::Kill(name) => cluster.kill(name),
            Self::Terminate(name) => cluster.terminate(name),
            Self::Freeze(name) => cluster.freeze(name),
            Self::Cut(name, others) => others.iter().for_each(|other| cluster.cut(name, other)),
            Self::CrashEtcd => cluster.etcd.crash(),
            Self::CrashPostgres => cluster.postgres.crash(),
        }
    }

    fn end(&self, cluster: &mut Cluster) {
        match self {
            Self::Kill(name) | Self::Terminate(name) => cluster.spawn(name, &[]),
            Self::Freeze(name) => cluster.thaw(name),
            Self::Cut(name, others) => others.iter().for_each(|other| cluster.mend(name, other)),
            Self::CrashEtcd => cluster.etcd.recover(),
            Self::CrashPostgres => cluster.postgres.recover(),
        }
    }
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().expect("a number"))
}

fn seconds(time: &Value) -> i64 {
    time.as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_second()
}

/// `/feed` has ever more events, and gives those from `since` on, slowly. `/window` has one for each second asked for.
fn vendor(started: Instant) -> Vendor {
    Vendor::start(move |request| {
        if request.path == "/window" {
            let events =
                (request.number("from")..request.number("to")).map(|second| json!({"time": second, "id": second}));
            return Reply::Json(json!({"items": Value::from_iter(events)}));
        }
        std::thread::sleep(Duration::from_millis(300));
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
    let window = with(asking("/window", &[("from", "earliest"), ("to", "latest")]), range);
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

/// Starts a fault about once a second, so that several overlap. Returns how many batches of files there are.
fn inflict(cluster: &mut Cluster, faults: u64, random: &mut fastrand::Rng, watches: &mut [StateWatch]) -> u64 {
    let (mut deck, mut open, mut begun) = (Vec::<Fault>::new(), Vec::<(Instant, Fault)>::new(), 0);
    let mut next = Instant::now();
    while begun < faults || !open.is_empty() {
        open.extract_if(.., |(until, _)| *until <= Instant::now()).for_each(|(_, fault)| fault.end(cluster));
        cluster.look();
        if deck.is_empty() {
            deck = Fault::deck(random);
        }
        // A signal that came before a process had its handlers would be a kill.
        let is_free = |fault: &Fault| {
            let is_up = !matches!(fault, Fault::Terminate(name) if cluster.url(name).is_none());
            is_up && open.iter().all(|(_, other)| other.victim() != fault.victim())
        };
        if begun < faults
            && next <= Instant::now()
            && let Some(place) = deck.iter().position(is_free)
        {
            if begun.is_multiple_of(FAULTS_PER_BATCH) {
                add_batch(cluster, begun / FAULTS_PER_BATCH);
            }
            let fault = deck.remove(place);
            begun += 1;
            println!("{:.3} fault {begun}: {fault:?}", jiff::Timestamp::now());
            next = Instant::now() + Duration::from_millis(random.u64(200..1600));
            fault.begin(cluster);
            open.push((Instant::now() + fault.length(random), fault));
            watches.iter_mut().for_each(|watch| watch.step(cluster));
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    faults.div_ceil(FAULTS_PER_BATCH)
}

/// Fails unless the ids are `first`, and each one after it up to at least `end`, once.
fn assert_each_once(cluster: &Cluster, folder: &str, first: u64, end: u64) -> usize {
    let found = ids(&cluster.trawl.events(folder));
    let twice = Vec::from_iter(found.windows(2).filter(|pair| pair[0] == pair[1]).map(|pair| pair[0]));
    assert!(twice.is_empty(), "{folder} has {} events twice, from {}", twice.len(), twice[0]);
    let end = found.last().map_or(end, |last| end.max(last + 1));
    let lost = Vec::from_iter((first..end).filter(|id| found.binary_search(id).is_err()));
    assert!(lost.is_empty(), "{folder} lacks {} events, from {}", lost.len(), lost[0]);
    found.len()
}

#[test]
fn no_fault_loses_or_doubles_an_event_or_a_slot() {
    let (faults, seed) = (setting("CHAOS_FAULTS", 32), setting("CHAOS_SEED", 1));
    println!("{faults} faults from seed {seed}");
    let (mut cluster, started, desk) = (Cluster::new(trawl()), Instant::now(), "coordinator-1");
    let vendor = vendor(started);
    cluster.start(&PROCESSES);
    let objects = objects(&cluster, &vendor);
    std::fs::create_dir(cluster.trawl.path("in")).unwrap();
    cluster.insist(desk, &["apply", &cluster.trawl.config(&objects)]);
    let mut watches = FEEDS.map(|feed| StateWatch { feed, asking: None, latest: 0.0, advances: 0 });
    let batches = inflict(&mut cluster, faults, &mut fastrand::Rng::with_seed(seed), &mut watches);
    let (healed, feed_events) = (jiff::Timestamp::now().as_second(), released(started));
    cluster.await_listeners();

    // Once each collector has run a slot from after the faults, the schedules are stopped, to leave the output still.
    let list = || cluster.insist(desk, &["job", "list", "--json"]).json_lines();
    let settle = |what: &str, is_settled: &dyn Fn(&[Value]) -> bool| {
        let (mut jobs, mut most_done) = (list(), 0);
        while !is_settled(&jobs) {
            wait_for(what, || {
                std::thread::sleep(Duration::from_millis(300));
                jobs = list();
                let done =
                    jobs.iter().filter(|job| job["status"] == "succeeded" && seconds(&job["slot"]) <= healed).count();
                is_settled(&jobs) || done > std::mem::replace(&mut most_done, done)
            });
        }
        jobs
    };
    settle("the collectors to catch up", &|jobs| {
        let slots = |collector| jobs.iter().filter(move |job| job["collector"] == collector);
        [FEEDS[0], FEEDS[1], "window", "bulk"].into_iter().all(|collector| {
            let times = BTreeSet::from_iter(slots(collector).map(|job| seconds(&job["slot"])));
            let is_whole = times
                .first()
                .zip(times.last())
                .is_some_and(|(first, last)| (last - first) / SLOT_SECONDS < times.len() as i64);
            is_whole && slots(collector).any(|job| job["status"] == "succeeded" && seconds(&job["slot"]) > healed)
        })
    });
    let stop = |object: &Value| match object.get("schedule") {
        Some(_) => with(object.clone(), json!({"schedule": {"enabled": false}})),
        None => object.clone(),
    };
    cluster.insist(desk, &["apply", &cluster.trawl.config(&Vec::from_iter(objects.iter().map(stop)))]);
    let jobs = settle("every job to succeed", &|jobs| jobs.iter().all(|job| job["status"] == "succeeded"));

    let mut slots = BTreeMap::<_, Vec<_>>::new();
    jobs.iter()
        .for_each(|job| slots.entry(job["collector"].as_str().unwrap()).or_default().push(seconds(&job["slot"])));
    for (collector, slots) in &mut slots {
        slots.sort_unstable();
        let wrong = slots.windows(2).find(|pair| pair[1] - pair[0] != SLOT_SECONDS);
        assert_eq!(wrong, None, "neighbouring slots of {collector}");
    }
    let mut events = assert_each_once(&cluster, "bulk", 0, batches * BATCH_FILES * FILE_EVENTS);
    events += assert_each_once(&cluster, "window", (slots["window"][0] - SLOT_SECONDS) as u64, healed as u64);
    for watch in &mut watches {
        events += assert_each_once(&cluster, watch.feed, 0, feed_events);
        wait_for("the final state", || {
            watch.step(&cluster);
            watch.latest >= (T0 + feed_events - 1) as f64
        });
    }
    let log_of = |job: &Value| cluster.insist(desk, &["job", "logs", job["id"].as_str().unwrap()]).json_lines();
    let silent = jobs.iter().filter(|job| log_of(job).is_empty()).count();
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
