//! Collector state and the record of objects.

use tonic::Code;
use trawl_proto::v1::*;

use super::harness::{checkpoint, object, resume, stateful, stop};
use super::{Harness, on_both_databases};
use crate::jobs::query;
use crate::state;

on_both_databases!(
    state_moves_with_the_job_and_the_next_starts_from_it,
    a_failed_job_holds_back_the_next_and_moves_no_state,
    a_job_in_flight_never_overwrites_an_edit,
    a_cancelled_job_leaves_its_fingerprints_and_no_state,
    a_cancelled_job_publishes_its_files_or_leaves_a_gap_that_a_retry_closes,
    a_gap_is_known_until_its_job_is_deleted,
    edits_keep_digits_history_and_etags,
    only_new_or_changed_objects_are_taken_and_gone_ones_are_forgotten,
    a_later_job_takes_over_a_parked_object,
    a_rotated_file_is_offered_its_bookmark_even_after_its_path_was_read_again,
    a_new_file_on_a_used_inode_is_offered_no_bookmark,
);

async fn get(h: &Harness) -> GetStateResponse {
    let request = GetStateRequest { collector: "case".into(), ..Default::default() };
    state::get(&mut h.store.db.read().await.unwrap(), &request).await.unwrap()
}

fn set(json: &str, etag: &str) -> SetStateRequest {
    SetStateRequest { collector: "case".into(), json: json.into(), etag: etag.into(), ..Default::default() }
}

async fn fingerprints(h: &Harness, job: &str) -> Vec<u8> {
    query::plan(&mut h.store.db.read().await.unwrap(), job, "").await.unwrap().fingerprints
}

/// Runs a job over `items`, and returns each item that it was given, with its bookmarks. A version that ends in
/// `.5` turns out to be another file than the last one under its path.
async fn collect(h: &Harness, fence: &Option<Fence>, items: &[WorkItem]) -> Vec<(String, String)> {
    let job = h.start(fence, stateful(true), items).await;
    let mut taken = Vec::new();
    while let Some(task) = h.claim(fence, &job).await {
        let item = task.record.clone().unwrap().items.remove(0);
        let object = item.object.unwrap();
        let original = item.original.unwrap_or_default().bookmark_json;
        taken.push((object.path.clone(), item.bookmark_json + &original + &item.other_bookmarks_json.concat()));
        let replaces = object.version.ends_with(".5");
        let marks = vec![ObjectMark {
            bookmark_json: format!("end of {}", object.version),
            object: Some(object),
            whole: true,
            replaces,
        }];
        h.write(CheckpointRequest { marks, ..checkpoint(&task, 1, 1) }).await.unwrap();
        h.end(fence, &task, Outcome::Done, true).await;
    }
    assert_eq!(h.finish(fence, &job, "{}").await.state(), JobState::Succeeded);
    taken
}

async fn state_moves_with_the_job_and_the_next_starts_from_it(h: &Harness) {
    let fence = h.lead(Takeover::Unspecified).await;
    let first = h.start(&fence, stateful(false), &[]).await;
    let created = h.write(CreateJobsRequest { jobs: vec![stateful(false)], ..Default::default() }).await.unwrap();
    assert_eq!(created.ahead.unwrap().job().id, first);
    assert_eq!(h.survey(&fence).await, [first.as_str()]);

    h.finish(&fence, &first, r#"{"latestTime":5}"#).await;
    assert_eq!(get(h).await.state.unwrap().job_id, first);
    let second = h.survey(&fence).await.remove(0);
    assert_eq!(h.record(&second).await.frozen.unwrap().json, r#"{"latestTime":5}"#);
    assert_eq!(fingerprints(h, &second).await, [7]);
}

async fn a_failed_job_holds_back_the_next_and_moves_no_state(h: &Harness) {
    let fence = h.lead(Takeover::Unspecified).await;
    let first = h.start(&fence, stateful(false), &[object("x", "1")]).await;
    h.end(&fence, &h.claim(&fence, &first).await.unwrap(), Outcome::Unfinished, true).await;
    assert_eq!(h.finish(&fence, &first, r#"{"latestTime":5}"#).await.state(), JobState::Failed);
    assert_eq!(get(h).await.state.unwrap().json, "");
    h.create(stateful(false)).await;
    assert!(h.survey(&fence).await.is_empty());
    h.change(&first, resume(false)).await.unwrap();
    assert_eq!(h.survey(&fence).await, [first]);
}

async fn a_job_in_flight_never_overwrites_an_edit(h: &Harness) {
    let fence = h.lead(Takeover::Unspecified).await;
    let job = h.start(&fence, stateful(false), &[]).await;
    h.write(set(r#"{"latestTime":1}"#, "")).await.unwrap();
    h.finish(&fence, &job, r#"{"latestTime":5}"#).await;
    assert_eq!(get(h).await.state.unwrap().json, r#"{"latestTime":1}"#);
    let next = h.start(&fence, stateful(false), &[]).await;
    assert!(fingerprints(h, &next).await.is_empty());
}

async fn a_cancelled_job_leaves_its_fingerprints_and_no_state(h: &Harness) {
    let fence = h.lead(Takeover::Unspecified).await;
    let job = h.start(&fence, stateful(false), &[object("x", "1")]).await;
    h.change(&job, stop(JobState::Paused)).await.unwrap();
    h.finish(&fence, &job, "").await;
    assert_eq!(h.change(&job, stop(JobState::Cancelled)).await.unwrap().state(), JobState::Stopping);
    assert_eq!(h.finish(&fence, &job, r#"{"latestTime":5}"#).await.state(), JobState::Cancelled);
    assert_eq!(get(h).await.state.unwrap().json, "");
    assert_eq!(fingerprints(h, &h.start(&fence, stateful(false), &[]).await).await, [7]);
}

async fn a_cancelled_job_publishes_its_files_or_leaves_a_gap_that_a_retry_closes(h: &Harness) {
    let fence = h.lead(Takeover::Unspecified).await;
    let job = h.start(&fence, stateful(true), &[object("x", "1")]).await;
    let task = h.claim(&fence, &job).await.unwrap();
    h.write(checkpoint(&task, 1, 3)).await.unwrap();
    h.end(&fence, &task, Outcome::Halt, false).await;
    assert_eq!(h.finish(&fence, &job, "").await.state(), JobState::Failed);

    assert_eq!(h.change(&job, stop(JobState::Cancelled)).await.unwrap().state(), JobState::Stopping);
    while let Some(task) = h.claim(&fence, &job).await {
        h.end(&fence, &task, Outcome::Transient, false).await;
    }
    let cancelled = h.finish(&fence, &job, "").await;
    assert_eq!((cancelled.state(), cancelled.tasks.unwrap().parked), (JobState::Cancelled, 1));

    assert_eq!(collect(h, &fence, &[object("x", "2")]).await.len(), 1);
    h.change(&job, resume(true)).await.unwrap();
    let task = h.claim(&fence, &job).await.unwrap();
    assert!(task.settle_only && task.record.as_ref().unwrap().unpublished.len() == 1);
    h.end(&fence, &task, Outcome::Stopped, true).await;
    let cancelled = h.finish(&fence, &job, "").await;
    assert_eq!((cancelled.state(), cancelled.tasks.unwrap().parked), (JobState::Cancelled, 0));
    assert_eq!(h.change(&job, resume(true)).await.unwrap_err().code(), Code::FailedPrecondition);
}

async fn a_gap_is_known_until_its_job_is_deleted(h: &Harness) {
    let fence = h.lead(Takeover::Unspecified).await;
    let parked = h.start(&fence, stateful(false), &[object("x", "1")]).await;
    while let Some(task) = h.claim(&fence, &parked).await {
        h.end(&fence, &task, Outcome::Permanent, true).await;
    }
    h.finish(&fence, &parked, "{}").await;
    let next = h.start(&fence, stateful(false), &[]).await;
    let follows_gaps =
        async || query::plan(&mut h.store.db.read().await.unwrap(), &next, "").await.unwrap().follows_gaps;
    assert!(follows_gaps().await);
    h.change(&parked, change_job_request::Change::Delete(Default::default())).await.unwrap();
    assert!(!follows_gaps().await);
}

async fn edits_keep_digits_history_and_etags(h: &Harness) {
    let etag = h.write(set(r#"{"id": 30000000000000001}"#, "")).await.unwrap().state.unwrap().etag;
    h.write(set(r#"{"id": 2}"#, &etag)).await.unwrap();
    assert_eq!(h.write(set("{}", &etag)).await.unwrap_err().code(), Code::Aborted);
    assert_eq!(h.write(set("[1]", "")).await.unwrap_err().code(), Code::InvalidArgument);
    h.write(DeleteStateRequest { collector: "case".into(), ..Default::default() }).await.unwrap();
    let request = ListStateHistoryRequest { collector: "case".into(), ..Default::default() };
    let history = state::history(&mut h.store.db.read().await.unwrap(), &request).await.unwrap().states;
    assert_eq!(
        history.iter().map(|state| state.json.as_str()).collect::<Vec<_>>(),
        ["", r#"{"id":2}"#, r#"{"id":30000000000000001}"#]
    );
}

async fn only_new_or_changed_objects_are_taken_and_gone_ones_are_forgotten(h: &Harness) {
    let fence = h.lead(Takeover::Unspecified).await;
    assert_eq!(collect(h, &fence, &[object("same", "1"), object("grows", "1"), object("goes", "1")]).await.len(), 3);
    let listing = [object("same", "1"), object("grows", "2"), object("new", "1")];
    assert_eq!(
        collect(h, &fence, &listing).await,
        [("grows".into(), "end of 1".into()), ("new".into(), String::new())]
    );
    assert_eq!(get(h).await.tracked_objects, 3);
    assert!(collect(h, &fence, &listing).await.is_empty());
    h.write(DeleteStateRequest { collector: "case".into(), ..Default::default() }).await.unwrap();
    assert_eq!(collect(h, &fence, &listing).await.len(), 3);
}

async fn a_later_job_takes_over_a_parked_object(h: &Harness) {
    let fence = h.lead(Takeover::Unspecified).await;
    let job = h.start(&fence, stateful(true), &[object("cut", "1")]).await;
    while let Some(task) = h.claim(&fence, &job).await {
        h.end(&fence, &task, Outcome::Permanent, true).await;
    }
    assert_eq!(h.finish(&fence, &job, "{}").await.state(), JobState::Incomplete);
    assert_eq!(collect(h, &fence, &[object("cut", "2")]).await.len(), 1);
    assert_eq!(h.task(&job, 1).await.state(), TaskState::Superseded);
    assert_eq!(h.change(&job, resume(true)).await.unwrap_err().code(), Code::FailedPrecondition);
}

fn file(path: &str, version: &str, modified: u32) -> WorkItem {
    WorkItem { fields_json: format!(r#"{{"mtime":{modified}}}"#), ..object(path, version) }
}

async fn a_rotated_file_is_offered_its_bookmark_even_after_its_path_was_read_again(h: &Harness) {
    let fence = h.lead(Takeover::Unspecified).await;
    collect(h, &fence, &[file("/a", "7-10-100.0", 100), file("/b", "8-10-100.0", 100)]).await;
    let live = [file("/a", "9-5-200.5", 200), file("/b", "8-0-200.5", 200)];
    collect(h, &fence, &live).await;
    let listing = [&live[..], &[file("/renamed", "7-10-150.0", 100), file("/b.1.gz", "6-4-150.0", 150)]].concat();
    let taken = collect(h, &fence, &listing).await;
    assert_eq!(taken[0], ("/renamed".into(), "end of 7-10-100.0".into()));
    assert_eq!(taken[1], ("/b.1.gz".into(), "end of 8-0-200.5end of 8-10-100.0".into()));
    assert_eq!(get(h).await.tracked_objects, 4);
}

async fn a_new_file_on_a_used_inode_is_offered_no_bookmark(h: &Harness) {
    let fence = h.lead(Takeover::Unspecified).await;
    collect(h, &fence, &[file("/monday", "7-10-100.0", 100)]).await;
    assert_eq!(collect(h, &fence, &[file("/tuesday", "7-10-200.0", 200)]).await, [("/tuesday".into(), String::new())]);

    let created = |at_ms, mut item: WorkItem| {
        item.object.as_mut().unwrap().created_ms = Some(at_ms);
        [item]
    };
    let longer = created(250_000, file("/wednesday", "7-20-300.0", 300));
    assert_eq!(collect(h, &fence, &longer).await, [("/wednesday".into(), String::new())]);
    let renamed = created(250_000, file("/kept", "7-30-400.0", 400));
    assert_eq!(collect(h, &fence, &renamed).await, [("/kept".into(), "end of 7-20-300.0".into())]);
}
