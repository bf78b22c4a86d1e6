//! A cluster under a steady load with short retention: whatever it holds must level off.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use serde_json::{Value, json};
use trawl_integration_tests::cluster::Cluster;
use trawl_integration_tests::config::{T0, event, files, into_folder, ndjson, paged_api, stateful, with};
use trawl_integration_tests::{Reply, Running, Trawl, Vendor, all_files, get, ids, wait_for};
use trawl_testkit::Postgres;

const PROCESSES: [&str; 6] = ["artifact", "coordinator", "executor-1", "executor-2", "scheduler", "store"];
const DESK: &str = "coordinator";
const FEEDS: [&str; 2] = ["feed-a", "feed-b"];
/// The collector of files, and the folder that it reads.
const FILES: &str = "files";
const INPUT: &str = "in";
/// For each collector. A second's events are one file, or two pages.
const EVENTS_PER_SECOND: u64 = 50;
const FILE_LIFE_SECONDS: u64 = 60;
const SAMPLE_SECONDS: u64 = 10;
/// Tables that are cut back only after longer than a soak lasts.
const KEPT_LONGER: [(&str, &str); 2] = [("requests", "24 hours"), ("state_history", "1,000 versions a collector")];

/// Each measure's samples, by its name and unit.
type Samples = BTreeMap<(String, &'static str), Vec<u64>>;

pub fn soak(mut trawl: Trawl) -> anyhow::Result<()> {
    let minutes: u64 = std::env::var("SOAK_MINUTES").map_or(Ok(20), |minutes| minutes.parse())?;
    trawl.set_env("TRAWL_LEASE_TTL", 10);
    let mut cluster = Cluster::for_measuring(trawl);
    cluster.start(&PROCESSES);
    fs::create_dir(cluster.trawl.path(INPUT))?;
    let started = Instant::now();
    let vendor = vendor(started);
    let apply = |is_enabled| {
        cluster.insist(DESK, &["apply", &cluster.trawl.config(&objects(&cluster.trawl, &vendor.url, is_enabled))])
    };
    apply(true);

    let (seconds, mut samples) = (minutes * 60, Samples::new());
    for second in 0..seconds {
        std::thread::sleep(Duration::from_secs(second).saturating_sub(started.elapsed()));
        rotate_files(&cluster.trawl, second)?;
        if second.is_multiple_of(SAMPLE_SECONDS) {
            sample(&cluster, &mut samples)?;
        }
    }

    let (events, collectors) = (seconds * EVENTS_PER_SECOND, [FEEDS[0], FEEDS[1], FILES]);
    let delivered = |collector: &str| ids(&cluster.trawl.events(collector));
    let growing = report(&samples);
    wait_for("the last events", || {
        collectors.iter().all(|collector| delivered(collector).last() >= Some(&(events - 1)))
    });
    apply(false);
    for collector in collectors {
        let found = delivered(collector);
        ensure!(found.iter().copied().eq(0..found.len() as u64), "{collector} lost or repeated an event");
    }
    println!(
        "soak: {} events arrived once each in {minutes} minutes; {growing} of {} measures grow (goal: none)",
        events * collectors.len() as u64,
        samples.len()
    );
    Ok(())
}

/// An API with ever more events, which gives those from `since` on.
fn vendor(started: Instant) -> Vendor {
    Vendor::start(move |request| {
        let first = request.number("cursor").max(request.number("since").saturating_sub(T0));
        let (next, all) = (first + EVENTS_PER_SECOND / 2, started.elapsed().as_secs() * EVENTS_PER_SECOND);
        let items = Value::from_iter((first..next.min(all)).map(event));
        Reply::Json(json!({"items": items, "next": (next < all).then_some(next)}))
    })
}

/// Each collector writes to a folder of its own name.
fn objects(trawl: &Trawl, url: &str, is_enabled: bool) -> Vec<Value> {
    let [api, ruleset] = paged_api(url);
    let parameters = json!([
        {"name": "cursor", "value": "`${next}`"},
        {"name": "since", "value": "`${state.latestTime || 0}`"},
    ]);
    let feed = with(api, json!({"collector": {"conf": {"collectRequestParams": parameters}}}));
    let group = json!({"kind": "Group", "id": "default", "jobArtifactsReaperPeriod": "10s", "jobHistoryTtl": "2m"});
    let mut objects = vec![ruleset, group];
    for (id, collector) in [(FEEDS[0], feed.clone()), (FEEDS[1], feed), (FILES, files(&trawl.path(INPUT)))] {
        let [collector, folder] = into_folder(stateful(collector), &trawl.path(id));
        let schedule = json!({"enabled": is_enabled, "cronSchedule": "*/2 * * * * *"});
        objects.push(with(collector, json!({"id": id, "ttl": "1m", "schedule": schedule, "input": {"output": id}})));
        objects.push(with(folder, json!({"id": id})));
    }
    objects
}

/// A file appears whole, as the collector may list it at any time, and an old one goes once it has been collected.
fn rotate_files(trawl: &Trawl, second: u64) -> std::io::Result<()> {
    let path = |second| trawl.path(&format!("{INPUT}/{second}.json"));
    let text = ndjson(second * EVENTS_PER_SECOND..(second + 1) * EVENTS_PER_SECOND);
    fs::rename(trawl.write("next.json", text), path(second))?;
    second.checked_sub(FILE_LIFE_SECONDS).map_or(Ok(()), |old| fs::remove_file(path(old)))
}

fn sample(cluster: &Cluster, samples: &mut Samples) -> anyhow::Result<()> {
    let mut note = |name: &str, unit, value| samples.entry((name.to_owned(), unit)).or_default().push(value);
    for name in PROCESSES {
        let about = |what| format!("/proc/{}/{what}", cluster.process(name).id());
        let count = |what| fs::read_dir(about(what)).map(|all| all.count() as u64);
        // Not the pages of the program's own file, which come and go and would hide a leak.
        note(name, "KiB of memory", figure(&fs::read_to_string(about("status"))?, "RssAnon:")?);
        note(name, "open files", count("fd")?);
        note(name, "threads", count("task")?);
    }
    let (_, metrics) = get(&format!("http://127.0.0.1:{}/metrics", cluster.etcd.port()), &[]);
    note("etcd", "revisions", figure(&metrics, "etcd_debugging_mvcc_current_revision")?);
    for folder in ["artifacts", "data"] {
        let files = all_files(Path::new(&cluster.trawl.path(folder)));
        let bytes: u64 = files.iter().filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum();
        note(&format!("folder {folder}"), "files", files.len() as u64);
        note(&format!("folder {folder}"), "KiB", bytes >> 10);
    }
    let measure = "SELECT format('SELECT %L, count(*), pg_total_relation_size(%L) / 1024 FROM %I', \
                   tablename, tablename, tablename) FROM pg_tables WHERE schemaname = 'public' \\gexec";
    let script = cluster.trawl.write("tables.sql", measure);
    let tables =
        Running::start(Command::new(Postgres::program("psql")).args(["-XAtf", &script, &cluster.postgres.url()]));
    for line in tables.wait().exits(0).stdout.lines() {
        let [table, rows, size] = line.split('|').collect::<Vec<_>>()[..] else { anyhow::bail!("psql said {line}") };
        note(&format!("table {table}"), "rows", rows.parse()?);
        note(&format!("table {table}"), "KiB", size.parse()?);
    }
    Ok(())
}

/// The number on the line that starts with `label`.
fn figure(lines: &str, label: &str) -> anyhow::Result<u64> {
    let number = lines.lines().find_map(|line| line.strip_prefix(label)?.split_whitespace().next());
    Ok(number.with_context(|| format!("no {label}"))?.parse()?)
}

/// Prints the median of each quarter of the time, and returns how many measures grow. One that grows steadily from
/// nothing more than doubles between the second quarter and the last.
fn report(samples: &Samples) -> usize {
    let mut growing = 0;
    for ((name, unit), values) in samples.iter().filter(|(_, values)| values.iter().any(|value| *value > 0)) {
        let quarters = values.chunks(values.len().div_ceil(4)).map(|quarter| crate::percentile(quarter.to_vec(), 50));
        let medians = Vec::from_iter(quarters);
        let (early, late) = (medians[medians.len() / 4], medians[medians.len() - 1]);
        let noise = if unit.starts_with("KiB") { 64 } else { 3 };
        let verdict = match KEPT_LONGER.iter().find(|(table, _)| name.strip_prefix("table ") == Some(table)) {
            _ if late <= early + early / 10 + noise => "level".into(),
            Some((_, bound)) => format!("kept for {bound}"),
            None => {
                growing += 1;
                "GROWS".into()
            }
        };
        println!("soak, {name}: {medians:?} {unit}, {verdict}");
    }
    growing
}
