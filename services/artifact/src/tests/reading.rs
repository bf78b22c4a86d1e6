//! From shipped parcels to the files that users see.

use std::collections::BTreeMap;
use std::io::Read;

use futures::StreamExt;
use tonic::Code;
use tonic::service::RoutesBuilder;
use trawl_runtime::{Shipper, Switchboard};

use super::*;

/// Two writers whose lines interleave. One batch comes twice, and the oldest comes last.
async fn ship_a_job(bench: &Bench) {
    let status = |time_us, text| entry(time_us, EntryKind::Document, "status.json", text);
    let first =
        vec![task_line(20, 1, "info", "b"), task_line(40, 1, "error", "d"), job_line(50, "e"), status(51, "{}")];
    bench.ship(1, first.clone()).await;
    bench.ship(2, vec![task_line(30, 2, "debug", "c"), entry(31, EntryKind::TaskError, "", "broke")]).await;
    bench.ship(1, first).await;
    bench
        .ship(3, vec![job_line(10, "a"), status(11, "{\"older\": 1}"), entry(12, EntryKind::Discovered, "", "x")])
        .await;
}

const FILES: [(&str, &str); 7] = [
    ("status.json", "{}\n"),
    ("discovered.ndjson", "x\n"),
    ("task-errors.ndjson", "broke\n"),
    ("logs/job/job.log", "a\ne\n"),
    ("logs/task/tasklog.log", "b\nc\nd\n"),
    ("tasks/1/log/task.log", "b\nd\n"),
    ("tasks/2/log/task.log", "c\n"),
];

async fn unpack(bench: &Bench) -> BTreeMap<String, String> {
    let chunks = bench.service.download_artifacts(Request::new(DownloadArtifactsRequest { job_id: JOB.into() }));
    let bytes = chunks.await.unwrap().into_inner().map_ok(|chunk| chunk.data).try_concat().await.unwrap();
    let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(bytes.as_slice()));
    let files = archive.entries().unwrap().map(|file| {
        let (mut file, mut text) = (file.unwrap(), String::new());
        file.read_to_string(&mut text).unwrap();
        (file.path().unwrap().strip_prefix(JOB).unwrap().to_str().unwrap().into(), text)
    });
    files.collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn the_listing_the_files_and_the_archive_agree_and_hold_each_line_once() {
    for bench in Bench::both() {
        ship_a_job(&bench).await;
        let (mut listed, mut page_token) = (Vec::new(), String::new());
        while listed.is_empty() || !page_token.is_empty() {
            let request = ListArtifactsRequest { job_id: JOB.into(), page_size: 3, page_token };
            let page = bench.service.list_artifacts(Request::new(request)).await.unwrap().into_inner();
            listed.extend(page.artifacts);
            page_token = page.next_page_token;
        }
        assert_eq!(listed, FILES.map(|(path, text)| Artifact { path: path.into(), size: text.len() as u64 }));
        for (path, text) in FILES {
            assert_eq!(bench.read(path).await.unwrap(), text);
        }
        assert_eq!(unpack(&bench).await, FILES.map(|(path, text)| (path.into(), text.into())).into());
    }
}

#[tokio::test]
async fn logs_are_merged_by_time_and_filtered_by_task_and_level() {
    let bench = Bench::directory();
    ship_a_job(&bench).await;
    assert_eq!(bench.logs(None, "").await.unwrap(), ["a", "b", "c", "d", "e"]);
    assert_eq!(bench.logs(None, "INFO").await.unwrap(), ["a", "b", "d", "e"]);
    assert_eq!(bench.logs(Some(1), "warn").await.unwrap(), ["d"]);
    assert_eq!(bench.logs(Some(100_000), "").await.unwrap_err().code(), Code::NotFound);
    assert!(bench.logs(None, "loud").await.unwrap_err().message().starts_with("level:"));
}

#[tokio::test]
async fn a_small_job_lies_on_disk_as_plain_files_and_a_large_one_leaves_no_stale_copy() {
    let bench = Bench::directory();
    ship_a_job(&bench).await;
    let folder = bench.folder.path().join("jobs/default").join(JOB);
    for (path, text) in FILES.into_iter().filter(|(path, _)| !path.ends_with("tasklog.log")) {
        assert_eq!(std::fs::read_to_string(folder.join(path)).unwrap(), text);
    }
    bench.ship(4, vec![job_line(60, &"f".repeat(300_000))]).await;
    assert!(folder.join("status.json").exists() && !folder.join("logs").exists() && !folder.join("tasks").exists());
}

#[tokio::test]
async fn many_tasks_cost_a_few_files_and_still_have_a_log_each() {
    let (bench, board, mut routes) = (Bench::directory(), Switchboard::default(), RoutesBuilder::default());
    bench.service.mount(&mut routes);
    board.connect(routes.routes());
    let shipper = Shipper::start(board.channel(), bench.folder.path().join("spill"));
    let files = shipper.job("default", JOB, "");
    (0..10_000).for_each(|task| files.task_log(task, "collect", "info", "read"));
    while bench.logs(None, "").await.unwrap().len() < 10_000 {
        shipper.flush().await;
    }
    assert!(bench.stored().await < 10);
    let archive = unpack(&bench).await;
    assert_eq!((archive.len(), archive["logs/task/tasklog.log"].lines().count()), (10_001, 10_000));
    assert!(archive["tasks/7777/log/task.log"].contains("\"taskId\":7777,"));
}

#[tokio::test]
async fn a_follower_gets_what_another_replica_writes_until_the_job_ends() {
    let bench = Bench::directory();
    let replica = Bench::on(bench.storage.clone(), TempDir::new().unwrap());
    replica.ship(1, vec![job_line(1, "running")]).await;
    let request = ReadLogsRequest { job_id: JOB.into(), follow: true, ..Default::default() };
    let mut runs = bench.service.read_logs(Request::new(request)).await.unwrap().into_inner();
    assert_eq!(runs.next().await.unwrap().unwrap().lines, ["running"]);
    replica.ship(2, vec![job_line(2, "succeeded")]).await;
    bench.records.lock().job.set_state(JobState::Succeeded);
    assert_eq!(runs.map_ok(|run| run.lines).try_concat().await.unwrap(), ["succeeded"]);
}

#[tokio::test]
async fn no_name_leads_outside_a_jobs_folder() {
    let bench = Bench::directory();
    std::fs::write(bench.folder.path().join("other.json"), "not the job's").unwrap();
    bench.ship(1, vec![entry(1, EntryKind::Document, "../../../written.json", "{}")]).await;
    for path in ["../../../other.json", "../../../written.json", ".parcels", "tasks/../log/task.log"] {
        assert_eq!(bench.read(path).await.unwrap_err().code(), Code::NotFound);
    }
    for (group, job_id, batch) in [("..", JOB, "1"), ("default", "..", "1"), ("default", JOB, "../1")] {
        let parcels = vec![Parcel {
            group: group.into(),
            job_id: job_id.into(),
            entries: vec![job_line(1, "a")],
            trace: String::new(),
        }];
        let refusal = bench.service.ship_artifacts(Request::new(ShipArtifactsRequest { batch: batch.into(), parcels }));
        assert_eq!(refusal.await.unwrap_err().code(), Code::InvalidArgument);
    }
    assert_eq!(bench.stored().await, 2);
}

#[tokio::test]
async fn a_damaged_parcel_hides_no_other() {
    let bench = Bench::directory();
    bench.ship(1, vec![job_line(5, "a")]).await;
    bench.storage.put(&format!("jobs/default/{JOB}/.parcels/1-0.1"), &b"\x1a\x7fcut"[..]).await.unwrap();
    assert_eq!(bench.logs(None, "").await.unwrap(), ["a"]);
}
