//! A crash at each step between staging and publishing leaves every event there exactly once after the next run.

use futures::TryStreamExt;
use serde_json::{Value, json};
use trawl_integration_tests::config::{files, into_folder, ndjson, stateful, with};
use trawl_integration_tests::{Trawl, all_files, gunzip_events, ids, visible_files};
use trawl_storage::{KeyPair, S3Options, Store};
use trawl_testkit::Minio;

use crate::trawl;

/// In order: part of a file is written; it is finished; its checkpoint is recorded; it is published; the source
/// is tidied, and only the task's end is left to report.
const STEPS: [&str; 5] = ["written", "staged", "checkpointed", "published", "committed"];
const EVENTS: u64 = 600;

/// Crashes at the first time that `step` is reached, then at the second, and then runs to the end.
fn crash_and_recover(
    mut trawl: Trawl,
    step: &str,
    collector: Value,
    output: &str,
    delivered: impl Fn(&Trawl) -> Vec<u64>,
) -> Trawl {
    let config = trawl.config(&[with(collector, json!({"schedule": {"run": {"minTaskSize": 1, "maxTaskSize": 1}}}))]);
    // Each run has files of its own, since all the tasks of the first may have passed the step when one of them crashes.
    for (when, files) in [("return", 0..6), ("1*off->return", 6..12)] {
        files.for_each(|n| drop(trawl.write(&format!("in/{n:02}.log"), ndjson(n * 50..n * 50 + 50))));
        trawl.set_env("FAILPOINTS", format!("{step}={when}"));
        trawl.call(&["run", &config, "--output", output]).exits(137);
        assert!(
            delivered(&trawl).windows(2).all(|pair| pair[0] < pair[1]),
            "an event was doubled by a crash at {step}"
        );
    }
    trawl.env.remove("FAILPOINTS");
    trawl.call(&["run", &config, "--output", output]).exits(0);
    assert_eq!(delivered(&trawl), Vec::from_iter(0..EVENTS), "after crashes at {step}");
    trawl
}

#[test]
fn into_a_directory() {
    for step in STEPS {
        let trawl = crash_and_recover(trawl(), step, stateful(files("in")), "out", |trawl| ids(&trawl.events("out")));
        let out = trawl.home().join("out");
        assert_eq!(all_files(&out), visible_files(&out), "staged files were left by crashes at {step}");
    }
}

#[test]
fn of_a_destructive_collector_without_state() {
    for step in STEPS {
        let collector = with(files("in"), json!({"collector": {"destructive": true}}));
        let trawl = crash_and_recover(trawl(), step, collector, "out", |trawl| ids(&trawl.events("out")));
        assert!(all_files(&trawl.home().join("in")).is_empty());
    }
}

#[test]
fn the_lines_that_a_process_logged_just_before_its_crash_are_kept() {
    let mut trawl = trawl();
    trawl.write("in/a.log", ndjson(0..3));
    trawl.set_env("FAILPOINTS", "checkpointed=return");
    trawl.run(&[files("in")], &[]).exits(137);
    let log = trawl.call(&["job", "logs", trawl.jobs()[0]["id"].as_str().unwrap()]).exits(0).stdout;
    assert_eq!(["running under", "files found: 1"].map(|line| log.matches(line).count()), [1, 1], "{log}");
}

#[test]
fn a_data_directory_that_fills_as_the_job_finishes_ends_the_run() {
    let mut trawl = trawl();
    trawl.write("in/a.log", ndjson(0..3));
    let config = [stateful(files("in"))];
    trawl.set_env("FAILPOINTS", "full_at_finish=return");
    trawl.run(&config, &[]).exits(1).says("filled the disk");
    trawl.env.remove("FAILPOINTS");
    trawl.run(&config, &[]).exits(0);
    assert_eq!(ids(&trawl.events("out")), [0, 1, 2]);
}

#[test]
fn a_job_that_is_cancelled_after_its_publication_failed_loses_nothing() {
    let mut trawl = trawl();
    trawl.write("in/a.log", ndjson(0..3));
    let [collector, destination] = into_folder(stateful(files("in")), "out");
    let config = trawl.config(&[collector, with(destination, json!({"partitionExpr": "'part'"}))]);
    trawl.set_env("FAILPOINTS", "checkpointed=return");
    trawl.call(&["run", &config]).exits(137);
    trawl.env.remove("FAILPOINTS");
    std::fs::remove_dir(trawl.path("out/part")).ok();
    let in_the_way = trawl.write("out/part", "");
    trawl.call(&["run", &config]).exits(1);
    let job = trawl.jobs().last().unwrap()["id"].as_str().unwrap().to_owned();
    trawl.call(&["job", "cancel", &job]).exits(0).says("left to publish");

    trawl.write("in/b.log", ndjson(3..5));
    std::fs::remove_file(in_the_way).unwrap();
    trawl.call(&["run", &config]).exits(0);
    assert_eq!(ids(&trawl.events("out")), Vec::from_iter(0..5));
}

#[test]
fn into_s3() {
    let (minio, runtime) = (Minio::start(), tokio::runtime::Runtime::new().unwrap());
    for step in STEPS {
        let mut trawl = trawl();
        minio.env().into_iter().for_each(|(name, value)| trawl.set_env(name, value));
        let output = format!("s3://{}/{step}", minio.bucket());
        crash_and_recover(trawl, step, stateful(files("in")), &output, |_| {
            ids(&runtime.block_on(objects(&minio, step)))
        });
    }
}

/// The events in every object under a prefix.
async fn objects(minio: &Minio, prefix: &str) -> Vec<Value> {
    let keys = KeyPair { access_key: Minio::ACCESS_KEY.into(), secret_key: Minio::SECRET_KEY.into() };
    let store = Store::s3(S3Options {
        bucket: minio.bucket().into(),
        prefix: prefix.into(),
        region: Some(Minio::REGION.into()),
        endpoint: Some(minio.endpoint()),
        keys: Some(std::sync::Arc::new(move || Ok(keys.clone()))),
        ..Default::default()
    });
    let (store, mut events) = (store.unwrap(), Vec::new());
    for object in store.list("").try_collect::<Vec<_>>().await.unwrap() {
        if !object.key.split('/').any(|name| name.starts_with(['.', '_'])) {
            let content: Vec<_> = store.get(&object.key).await.unwrap().unwrap().try_collect().await.unwrap();
            events.extend(gunzip_events(&content.concat()));
        }
    }
    events
}
