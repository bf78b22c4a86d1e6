//! Archiving to the Lake and replaying from it, with DuckDB as the witness of what a dataset's folder holds.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};
use trawl_integration_tests::config::{T0, files, stateful, with};
use trawl_integration_tests::{Outcome, Trawl, all_files, duckdb, ids, visible_files, wait_for};
use trawl_testkit::Minio;

use crate::trawl;

const FORMATS: [&str; 2] = ["json", "parquet"];
const FOLDER: &str = "data/lake/logs";
/// Under a millisecond.
const AT_ONCE: f64 = 1e-8;

/// Four events an hour.
fn log(ids: std::ops::Range<u64>) -> String {
    ids.map(|id| format!("{}\n", json!({"time": T0 + id * 900, "id": id, "k8s": {"pod": format!("p{id}")}}))).collect()
}

/// The collectors `case`, which archives the folder `in`, and `replay`.
fn lake(dataset: Value) -> Vec<Value> {
    vec![
        with(stateful(files("in")), json!({"input": {"sendToRoutes": false, "output": "lake"}})),
        json!({"id": "replay", "collector": {"type": "cribl_lake", "conf": {"dataset": "logs"}}}),
        json!({"kind": "Destination", "id": "lake", "type": "lake", "dataset": "logs"}),
        with(json!({"kind": "Dataset", "id": "logs"}), dataset),
    ]
}

fn archive(trawl: &Trawl) -> Outcome {
    trawl.call(&["run", "config.json", "--collector", "case"])
}

fn replay(trawl: &Trawl, flags: &[&str]) -> Outcome {
    trawl.call(&[&["run", "config.json", "--collector", "replay", "--output", "-"], flags].concat())
}

/// The ids that a replay gives, and how many files it opened.
fn replayed(trawl: &Trawl, flags: &[&str]) -> (Vec<u64>, u64) {
    let ids = ids(&replay(trawl, flags).exits(0).json_lines());
    let job = trawl.jobs().into_iter().find(|job| job["collector"] == "replay").expect("the replay");
    (ids, job["stats"]["itemsFound"].as_u64().expect("a count"))
}

fn archived(dataset: Value, events: u64) -> Trawl {
    let trawl = trawl();
    trawl.write("in/a.log", log(0..events));
    trawl.config(&lake(dataset));
    archive(&trawl).exits(0);
    trawl
}

fn summary(trawl: &Trawl) -> Value {
    trawl.call(&["get", "dataset", "logs", "--json"]).exits(0).json_lines().remove(0)
}

fn query(trawl: &Trawl, format: &str, select: &str) -> Vec<Value> {
    let (reader, extension) = if format == "json" { ("read_ndjson", "json.gz") } else { ("read_parquet", "parquet") };
    duckdb(&format!("FROM {reader}('{}/**/*.{extension}', union_by_name = true) SELECT {select}", trawl.path(FOLDER)))
}

#[test]
fn a_replay_opens_only_the_files_that_its_range_and_filter_need() {
    for format in FORMATS {
        let trawl = archived(json!({"format": format}), 120);
        let (earliest, latest) = ((T0 + 3600).to_string(), (T0 + 7200).to_string());
        assert_eq!(replayed(&trawl, &["--earliest", &earliest, "--latest", &latest]), (vec![4, 5, 6, 7], 1));
        assert_eq!(replayed(&trawl, &["--filter", "id == 50 || id > 118"]), (vec![50, 119], 2));
        let event = replay(&trawl, &["--filter", "k8s.pod == 'p9'"]).exits(0).json_lines().remove(0);
        let expected = json!({"_raw": log(9..10).trim(), "_time": T0 + 8100, "source": trawl.path("in/a.log")});
        assert_eq!(event, with(log(9..10).parse().unwrap(), expected));

        let bytes: u64 = all_files(&trawl.home().join(FOLDER)).iter().map(|file| file.metadata().unwrap().len()).sum();
        let figures = json!({"files": 30, "events": 120, "bytes": bytes, "earliest": "2024-06-12T00:00:00Z", "latest": "2024-06-13T05:45:00Z"});
        assert_eq!(summary(&trawl), with(summary(&trawl), figures));
        let rows = query(&trawl, format, "count(*) AS n WHERE utc_date = '2024-06-13' AND utc_hour = '05'");
        assert_eq!(rows, [json!({"n": 4})]);
    }
}

#[test]
fn a_crash_doubles_no_event_and_reuses_no_name_though_the_source_has_grown() {
    for (step, format) in
        [("written", "json"), ("staged", "parquet"), ("checkpointed", "json"), ("published", "parquet")]
    {
        let mut trawl = archived(json!({"format": format}), 8);
        let folder = trawl.home().join(FOLDER);
        let counts = |trawl: &Trawl| query(trawl, format, "count(*) AS events, count(DISTINCT id) AS ids").remove(0);
        trawl.write("in/b.log", log(8..20));
        trawl.set_env("FAILPOINTS", format!("{step}=return"));
        archive(&trawl).exits(137);
        trawl.env.remove("FAILPOINTS");
        let visible = if step == "published" { 20 } else { 8 };
        assert_eq!(counts(&trawl), json!({"events": visible, "ids": visible}), "after a crash at {step}");
        assert_eq!(summary(&trawl)["events"], 8, "after a crash at {step}");
        // The replay's own process would publish what is checkpointed, before or after it looked.
        if step != "checkpointed" {
            assert_eq!(replayed(&trawl, &[]).0, Vec::from_iter(0..visible), "after a crash at {step}");
        }
        let content =
            || BTreeSet::from_iter(visible_files(&folder).into_iter().map(|file| (fs::read(&file).unwrap(), file)));
        let before = content();

        trawl.write("in/b.log", log(8..21));
        archive(&trawl).exits(0);
        assert_eq!(counts(&trawl), json!({"events": 21, "ids": 21}), "after a crash at {step}");
        assert_eq!(summary(&trawl)["events"], 21);
        assert!(before.is_subset(&content()) && all_files(&folder) == visible_files(&folder));
    }
}

#[test]
fn a_field_that_changes_type_between_jobs_keeps_its_column() {
    for format in FORMATS {
        let trawl = trawl();
        trawl.config(&lake(json!({"format": format})));
        let values = [json!(1), json!(0.5), json!("one"), json!({"one": [1, null]}), json!(null)];
        for (id, value) in values.iter().enumerate() {
            trawl.write(
                &format!("in/{id}.log"),
                json!({"time": T0, "id": id, "v": value, format!("new{id}"): true}).to_string(),
            );
            archive(&trawl).exits(0);
        }
        assert_eq!(query(&trawl, format, "count(*) AS n, count(new4) AS last"), [json!({"n": 5, "last": 1})]);
        if format == "parquet" {
            assert_eq!(
                query(&trawl, format, "sum(v) AS sum, count(_overflow) AS others"),
                [json!({"sum": 1.5, "others": 3})]
            );
        }
        let mut events = replay(&trawl, &[]).exits(0).json_lines();
        events.sort_by_key(|event| event["id"].as_u64());
        assert_eq!(Vec::from_iter(events.iter().map(|event| event.get("v").unwrap().clone())), values);
        assert_eq!(replayed(&trawl, &["--filter", "v == 'one'"]).0, [2]);
    }
}

#[test]
fn files_that_the_catalogue_lacks_are_replayed_and_a_rebuild_adds_them() {
    for format in FORMATS {
        let trawl = archived(json!({"format": format}), 12);
        let written = summary(&trawl);
        fs::remove_dir_all(trawl.path("data/private")).unwrap();
        assert_eq!(replayed(&trawl, &["--filter", "id == 5"]), (vec![5], 3));
        trawl.call(&["dataset", "rebuild", "logs", "config.json"]).exits(0).says("12 events in 3 files");
        assert_eq!(summary(&trawl), written);
        assert_eq!(replayed(&trawl, &["--filter", "id == 5"]), (vec![5], 1));

        fs::remove_file(&all_files(&trawl.home().join(FOLDER))[0]).unwrap();
        replay(&trawl, &[]).exits(1).says("is gone");
        trawl.call(&["dataset", "rebuild", "logs", "config.json"]).exits(0);
        assert_eq!(replayed(&trawl, &[]).0, Vec::from_iter(4..12));
    }
}

#[test]
fn a_replay_that_tracks_state_takes_each_event_once_however_late_it_was_archived() {
    let trawl = archived(json!({"format": "parquet"}), 8);
    let until = |id: u64| replayed(&trawl, &["--state", "--latest", &(T0 + id * 900).to_string()]).0;
    assert_eq!([until(2), until(7)], [vec![0, 1], vec![2, 3, 4, 5, 6]]);
    trawl.write("in/b.log", json!({"time": T0, "id": 100}).to_string());
    archive(&trawl).exits(0);
    assert_eq!(replayed(&trawl, &["--state", "--earliest", &(T0 + 3600).to_string()]).0, [7, 100]);
}

#[test]
fn a_server_removes_files_by_the_time_of_their_writing_in_a_system_job() {
    let mut trawl = archived(json!({"retentionPeriodInDays": 1}), 12);
    assert_eq!(summary(&trawl)["files"], 3, "old events are kept for a day like any other");
    let _server = trawl.serve(&[]);
    trawl.call(&["apply", &trawl.config(&lake(json!({"retentionPeriodInDays": AT_ONCE})))]).exits(0);
    let is_done = |job: &Value| {
        job["category"] == "system" && job["collector"] == "retention/logs" && job["status"] == "succeeded"
    };
    wait_for("retention", || trawl.jobs().iter().any(is_done));
    assert_eq!((all_files(&trawl.home().join(FOLDER)), &summary(&trawl)["files"]), (vec![], &json!(0)));
    let job = trawl.jobs().into_iter().find(is_done).unwrap();
    assert!(trawl.call(&["job", "rerun", job["id"].as_str().unwrap()]).says("runs only once").status != Some(0));
}

#[test]
fn a_dataset_in_s3_is_written_replayed_rebuilt_and_expired() {
    let (minio, mut trawl) = (Minio::start(), trawl());
    minio.env().into_iter().for_each(|(name, value)| trawl.set_env(name, value));
    let configure = |days: f64| {
        let mut objects = lake(json!({"format": "parquet", "storageLocationId": "s3", "retentionPeriodInDays": days}));
        objects.push(json!({"kind": "StorageLocation", "id": "s3", "url": format!("s3://{}/lake/", minio.bucket())}));
        trawl.config(&objects)
    };
    trawl.write("in/a.log", log(0..12));
    configure(0.0);
    archive(&trawl).exits(0);
    assert_eq!(replayed(&trawl, &["--filter", "id > 10"]), (vec![11], 1));
    fs::remove_dir_all(trawl.path("data")).unwrap();
    assert_eq!(replayed(&trawl, &["--earliest", &(T0 + 9000).to_string()]), (vec![10, 11], 1));
    trawl.call(&["dataset", "rebuild", "logs", "config.json"]).exits(0).says("12 events");

    // A run sees to retention when there is no server to do it.
    configure(AT_ONCE);
    replay(&trawl, &[]).exits(0).says("0 events in 0 files");
    assert_eq!(replayed(&trawl, &[]), (vec![], 0));
}

#[test]
fn a_dataset_cannot_be_among_trawls_own_files_nor_be_emptied_by_a_replay() {
    let trawl = trawl();
    let mut objects = lake(json!({}));
    objects.push(json!({"kind": "StorageLocation", "id": "default", "url": trawl.path("data/private")}));
    trawl.config(&objects);
    replay(&trawl, &[]).exits(1).says("Trawl's own");
    objects[1]["collector"]["destructive"] = json!(true);
    trawl.config(&objects);
    replay(&trawl, &[]).exits(2).says("deletes nothing");
}
