//! Benchmarks of `trawl serve`.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Context;
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use trawl_integration_tests::config::{files, ndjson, with};
use trawl_integration_tests::{Trawl, wait_for};
use trawl_proto::v1::job_service_client::JobServiceClient;
use trawl_proto::v1::job_store_service_client::JobStoreServiceClient;
use trawl_proto::v1::{CreateJobsRequest, Job, JobCategory, JobOrder, JobState, ListJobsRequest, NewJob};
use trawl_proto::{now_ms, timestamp};
use trawl_runtime::{Channel, roomy};

use crate::{percentile, timed};

pub fn into_devnull(collector: Value, id: &str) -> Value {
    with(collector, json!({"id": id, "input": {"sendToRoutes": false, "output": "devnull"}}))
}

fn millis(time: &Value) -> anyhow::Result<i64> {
    Ok(time.as_str().context("a time")?.parse::<jiff::Timestamp>()?.as_millisecond())
}

pub fn slots(mut trawl: Trawl) -> anyhow::Result<()> {
    const SCHEDULES: usize = 10_000;
    let _server = trawl.serve(&[]);
    let path = trawl.write("in/a.json", ndjson(0..1));
    let schedule = json!({"schedule": {"enabled": true, "cronSchedule": "* * * * *"}});
    let collectors: Vec<_> =
        (0..SCHEDULES).map(|n| into_devnull(with(files(&path), schedule.clone()), &format!("c{n}"))).collect();
    trawl.call(&["apply", &trawl.config(&collectors)]).exits(0);
    // The first slot that is at least five seconds after the deploy, and the one after it.
    let first_ms = (now_ms() + 5000 + 59_999) / 60_000 * 60_000;
    sleep(Duration::from_millis((first_ms + 65_000 - now_ms()) as u64));
    let jobs = trawl.jobs();
    for slot_ms in [first_ms, first_ms + 60_000] {
        let of_slot = jobs.iter().filter(|job| millis(&job["slot"]).is_ok_and(|ms| ms == slot_ms));
        let delays = of_slot.map(|job| Ok(millis(&job["created"])? - slot_ms)).collect::<anyhow::Result<Vec<_>>>()?;
        println!(
            "slots: {} of {SCHEDULES} jobs, created {} ms after their slot at p99 (goal: 1,000 ms)",
            delays.len(),
            percentile(delays, 99)
        );
    }
    Ok(())
}

pub fn fairness(mut trawl: Trawl) {
    const TASKS: u64 = 100_000;
    let _server = trawl.serve(&[]);
    (0..TASKS).for_each(|n| drop(trawl.write(&format!("big/{}/{n}", n % 100), ndjson(n..n + 1))));
    let unbundled = json!({"schedule": {"run": {"minTaskSize": 1, "maxTaskSize": 1}}});
    let small = files(&trawl.write("small.json", ndjson(0..1)));
    trawl
        .call(&[
            "apply",
            &trawl.config(&[
                into_devnull(with(files(&trawl.path("big")), unbundled), "big"),
                into_devnull(small, "small"),
            ]),
        ])
        .exits(0);
    let _big = trawl.start(&["run", "--collector", "big"]);
    let big = || trawl.call(&["job", "list", "--json", "--collector", "big"]).json_lines().pop().unwrap_or_default();
    wait_for("the large job's tasks", || big()["tasks"]["total"] == TASKS + 1);
    let slowest =
        (0..5).map(|_| timed(|| drop(trawl.call(&["run", "--collector", "small"]).exits(0)))).max().unwrap_or_default();
    println!(
        "fairness: a small job took at most {slowest:.0?} to start and end, behind {} waiting tasks (goal: start in 1 s)",
        big()["tasks"]["pending"]
    );
}

pub fn listing(mut trawl: Trawl) -> anyhow::Result<()> {
    let cluster_token = "the-cluster-token-of-this-benchmark";
    trawl.set_env("TRAWL_CLUSTER_TOKEN", cluster_token);
    let _server = trawl.serve(&[]);
    Runtime::new()?.block_on(async {
        let channel = Channel::remote(&trawl.env["TRAWL_SERVER"], cluster_token).map_err(anyhow::Error::from_boxed)?;
        let (mut store, mut api) =
            (roomy!(JobStoreServiceClient::new(channel.clone())), JobServiceClient::new(channel));
        let all = ListJobsRequest::default;
        let queries = [
            ("newest", all()),
            ("of one collector", ListJobsRequest { collector: "c3".into(), ..all() }),
            ("by category", ListJobsRequest { category: JobCategory::Scheduled.into(), ..all() }),
            ("sorted by collector", ListJobsRequest { order: JobOrder::Collector.into(), ..all() }),
            ("with a text", ListJobsRequest { text: "c3".into(), ..all() }),
        ];
        let mut medians = Vec::new();
        for thousands in [0..1, 1..1000] {
            for thousand in thousands {
                store
                    .create_jobs(CreateJobsRequest {
                        jobs: (thousand * 1000..thousand * 1000 + 1000).map(ended_job).collect(),
                        ..Default::default()
                    })
                    .await?;
            }
            for (_, query) in &queries {
                let mut samples = Vec::new();
                for _ in 0..51 {
                    let start = Instant::now();
                    assert_eq!(api.list_jobs(query.clone()).await?.into_inner().jobs.len(), 100);
                    samples.push(start.elapsed());
                }
                medians.push(percentile(samples, 50));
            }
        }
        for ((name, _), (few, many)) in queries.iter().zip(medians.iter().zip(&medians[queries.len()..])) {
            println!(
                "listing, {name}: {few:.2?} among a thousand, {many:.2?} among a million, {:.2}x (goal: 2x)",
                many.div_duration_f64(*few)
            );
        }
        Ok(())
    })
}

pub fn ended_job(n: i64) -> NewJob {
    let (category, state) = (JobCategory::Scheduled.into(), JobState::Skipped.into());
    let job = Job {
        group: "default".into(),
        collector: format!("c{}", n % 10),
        category,
        state,
        slot_time: Some(timestamp(n)),
        ..Default::default()
    };
    NewJob { job: Some(job), spec: None, objects_json: "[]".into() }
}

pub fn idle(mut trawl: Trawl) -> anyhow::Result<()> {
    const WATCHED: Duration = Duration::from_secs(30);
    let server = trawl.serve(&[]);
    let yearly = with(
        files(&trawl.write("a.json", ndjson(0..1))),
        json!({"schedule": {"enabled": true, "cronSchedule": "0 3 29 2 *"}}),
    );
    trawl.call(&["apply", &trawl.config(&[into_devnull(yearly, "rare")])]).exits(0);
    trawl.call(&["run", "--collector", "rare"]).exits(0);
    let before = server.cpu_time()?;
    sleep(WATCHED);
    let share = (server.cpu_time()? - before).div_duration_f64(WATCHED) * 100.0;
    println!("idle: {share:.2}% of a core, {} MiB (goal: under 1% and 60 MiB)", server.resident_bytes()? >> 20);
    Ok(())
}
