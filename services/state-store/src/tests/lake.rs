//! The Lake's catalogue, and the limit on system jobs.

use std::time::Duration;

use tonic::Request;
use trawl_proto::v1::lake_store_service_server::LakeStoreService;
use trawl_proto::v1::*;

use super::Harness;
use super::harness::{adhoc, checkpoint, object};

super::on_both_databases!(
    a_file_shows_once_it_is_published_and_a_refused_one_never,
    a_range_finds_its_files_page_by_page,
    retention_hides_a_file_at_once_and_frees_it_when_no_replay_can_need_it,
    a_column_keeps_its_first_type,
    system_jobs_have_a_limit_of_their_own,
);

const ROOT: &str = "/lake/logs/";

fn file(key: &str, earliest_ms: i64) -> LakeFile {
    let (earliest_ms, latest_ms) = (Some(earliest_ms), Some(earliest_ms + 9));
    LakeFile { key: key.into(), events: 3, bytes: 10, earliest_ms, latest_ms, written_ms: 1, ..Default::default() }
}

fn with_file(task: &Assignment, sequence: u32, key: &str) -> CheckpointRequest {
    let mut request = checkpoint(task, sequence, 3);
    request.files[0].lake = Some(LakeFile { dataset: "logs".into(), root: ROOT.into(), ..file(key, 1000) });
    request
}

async fn amend(h: &Harness, found: Vec<LakeFile>, gone: Vec<String>) {
    let (group, dataset, root) = ("default".into(), "logs".into(), ROOT.into());
    h.write(AmendLakeFilesRequest { group, dataset, root, found, gone }).await.unwrap();
}

async fn listed(h: &Harness, mut request: ListLakeFilesRequest) -> Vec<String> {
    let mut keys = Vec::new();
    request.root = ROOT.into();
    loop {
        let page = h.store.list_lake_files(Request::new(request.clone())).await.unwrap().into_inner().files;
        request.after = page.last().cloned();
        keys.extend(page.into_iter().map(|file| file.key));
        if request.after.is_none() {
            return keys;
        }
    }
}

async fn shown(h: &Harness) -> Vec<String> {
    listed(h, Default::default()).await
}

async fn expire(h: &Harness) -> Vec<String> {
    // Each step happens in a millisecond of its own.
    tokio::time::sleep(Duration::from_millis(3)).await;
    h.write(ExpireLakeFilesRequest { dataset: "logs".into(), root: ROOT.into(), retention_ms: 1 }).await.unwrap().keys
}

async fn a_file_shows_once_it_is_published_and_a_refused_one_never(h: &Harness) {
    let fence = h.lead(Takeover::Boot).await;
    let job = h.start(&fence, adhoc("c"), &[object("a", "1")]).await;
    let first = h.claim(&fence, &job).await.unwrap();
    for (sequence, key) in [(1, "one"), (1, "one"), (2, "two")] {
        h.write(with_file(&first, sequence, key)).await.unwrap();
    }
    h.end(&fence, &first, Outcome::Stopped, false).await;
    let second = h.claim(&fence, &job).await.unwrap();
    h.write(with_file(&first, 3, "refused")).await.unwrap_err();
    amend(h, vec![file("two", 1000)], Vec::new()).await;
    assert_eq!(shown(h).await, ["one"]);
    assert_eq!(expire(h).await, ["one"], "the next attempt is going to publish the other again");

    h.end(&fence, &second, Outcome::Done, true).await;
    assert_eq!(shown(h).await, ["two"]);
    let sums = h.store.sum_datasets(Request::new(SumDatasetsRequest { group: "default".into() })).await.unwrap();
    let [sum] = &sums.get_ref().datasets[..] else { panic!("one dataset") };
    assert_eq!((sum.files, sum.events, sum.bytes, sum.latest.map(trawl_proto::millis)), (1, 3, 10, Some(1009)));
}

async fn a_range_finds_its_files_page_by_page(h: &Harness) {
    let undated = LakeFile { earliest_ms: None, latest_ms: None, ..file("undated", 0) };
    let late = LakeFile { written_ms: 5000, ..file("late", 0) };
    amend(h, (0..700).map(|n| file(&format!("f{n}"), n / 7 * 10)).chain([undated, late]).collect(), Vec::new()).await;
    assert_eq!(shown(h).await.len(), 702);
    let range = ListLakeFilesRequest { earliest_ms: Some(19), latest_ms: Some(30), ..Default::default() };
    assert_eq!(listed(h, range.clone()).await.len(), 14 + 1);
    assert_eq!(listed(h, ListLakeFilesRequest { with_late_arrivals: true, ..range }).await[0], "late");
}

async fn retention_hides_a_file_at_once_and_frees_it_when_no_replay_can_need_it(h: &Harness) {
    let fence = h.lead(Takeover::Boot).await;
    let replay = || {
        let mut new = adhoc("replay");
        new.spec.get_or_insert_default().replays = "logs".into();
        new
    };
    amend(h, vec![file("old", 0), LakeFile { written_ms: i64::MAX, ..file("new", 0) }], Vec::new()).await;
    let earlier = h.start(&fence, replay(), &[]).await;
    assert!(expire(h).await.is_empty());
    assert_eq!(shown(h).await, ["new"]);

    tokio::time::sleep(Duration::from_millis(3)).await;
    h.start(&fence, replay(), &[]).await;
    h.finish(&fence, &earlier, "").await;
    assert_eq!(expire(h).await, ["old"]);
    assert_eq!(expire(h).await, ["old"], "until it is forgotten, it is offered again");
    amend(h, Vec::new(), vec!["old".into()]).await;
    assert!(expire(h).await.is_empty());
}

async fn a_column_keeps_its_first_type(h: &Harness) {
    let columns = |pairs: &[(&str, &str)]| {
        Vec::from_iter(pairs.iter().map(|&(name, kind)| LakeColumn { name: name.into(), r#type: kind.into() }))
    };
    let pin =
        async |wanted| h.write(PinLakeColumnsRequest { root: ROOT.into(), wanted, limit: 2 }).await.unwrap().columns;
    pin(columns(&[("host", "text")])).await;
    let all = pin(columns(&[("host", "number"), ("Host", "text"), ("n", "number"), ("third", "text")])).await;
    assert_eq!(all, columns(&[("host", "text"), ("n", "number")]));
}

async fn system_jobs_have_a_limit_of_their_own(h: &Harness) {
    let fence = h.lead(Takeover::Boot).await;
    let mut ids = Vec::new();
    for category in
        [JobCategory::Adhoc, JobCategory::System, JobCategory::Adhoc, JobCategory::System, JobCategory::System]
    {
        let mut new = adhoc("c");
        new.job.get_or_insert_default().set_category(category);
        ids.push(h.create(new).await);
    }
    let survey = h.write(SurveyRequest { fence, job_limit: 1, system_limit: 2, ..Default::default() }).await.unwrap();
    assert_eq!(Vec::from_iter(survey.active.iter().map(|record| &record.job().id)), [&ids[0], &ids[1], &ids[3]]);
}
