//! Partitions, and the bounds on files.

use std::collections::BTreeSet;

use serde_json::json;

use super::*;

fn partitioned_by(expression: &str) -> Job {
    let mut job = Job::new("raw");
    job.destination["partitionExpr"] = json!(expression);
    job
}

fn partitions(run: &Run) -> Vec<String> {
    run.folder.files().into_iter().map(|file| file.partition).collect()
}

#[test]
fn the_default_partition_is_the_date() {
    let mut job = Job::new("raw");
    job.destination.as_object_mut().unwrap().remove("partitionExpr");
    let run = job.run(lines([dated(0, 0), dated(1, -1), dated(2, 1)]));
    assert_eq!(partitions(&run), ["2024/06/12", "2024/06/11"]);
    assert_eq!(run.folder.ids(), [0, 2, 1]);
}

#[test]
fn event_data_cannot_lead_outside_the_root() {
    let hosts = [json!("../x"), json!("/etc"), json!("_a"), json!(5), json!(null)];
    let run = partitioned_by("host").run(lines(hosts.map(|host| json!({"host": host}))));
    assert_eq!(partitions(&run), ["%2E./x", "etc", "%5Fa", "5", ""]);
}

#[test]
fn more_partitions_than_the_limit_lose_nothing() {
    let run = partitioned_by("id % 5000").run(lines((0..6000).map(|id| json!({"id": id}))));
    assert_eq!(run.folder.ids().into_iter().collect::<BTreeSet<_>>(), (0..6000).collect());
    assert_eq!((run.counters.events_delivered, *run.folder.most_open.lock()), (6000, 1));
}

#[test]
fn open_files_are_bounded() {
    let mut job = partitioned_by("id % 6");
    job.destination["maxOpenFiles"] = json!(2);
    let run = job.run(lines((0..12).map(|id| json!({"id": id, "pad": "x".repeat(1_100_000)}))));
    assert_eq!(run.folder.ids().len(), 12);
    // One is ended as soon as another has been started.
    assert_eq!(*run.folder.most_open.lock(), 2 + 1);
}

#[test]
fn a_file_ends_at_its_greatest_size() {
    let mut job = Job::new("raw");
    job.destination["maxFileSizeMB"] = json!(1);
    job.destination["compress"] = json!("none");
    let run = job.run(lines((0..40).map(|id| json!({"id": id, "pad": "x".repeat(100_000)}))));
    assert_eq!(run.folder.ids(), (0..40).collect::<Vec<_>>());
    assert!(run.folder.files().len() > 1 && run.folder.files().iter().all(|file| file.extension == "log"));
}
