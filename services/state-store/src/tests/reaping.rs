//! What the reaper takes, and what it must leave.

use tonic::{Code, Request};
use trawl_proto::v1::change_job_request::Change;
use trawl_proto::v1::reap_store_service_server::ReapStoreService;
use trawl_proto::v1::*;

use super::harness::{adhoc, object, resume, scheduled};
use super::{Harness, on_both_databases};
use crate::db::args;

on_both_databases!(
    a_ttl_marks_a_job_and_its_removal_is_repeated_until_reported,
    the_limit_takes_the_oldest_of_the_jobs_that_count,
    a_job_that_is_kept_unfinished_or_has_a_gap_is_left_alone,
    a_job_that_is_resumed_after_its_mark_keeps_its_new_logs,
    history_ends_with_the_tasks_and_the_last_user_of_a_snapshot,
    a_job_with_many_tasks_is_thinned_once_and_after_its_grace,
);

const DAY_MS: u64 = 86_400_000;

fn limits() -> ReapDueRequest {
    let group = "default".into();
    ReapDueRequest { group, job_limit: 100, task_limit: 500, history_ms: DAY_MS, ..Default::default() }
}

fn lasting(mut new: NewJob) -> NewJob {
    new.spec.as_mut().unwrap().ttl_ms = DAY_MS;
    new
}

/// Runs a job of one collect task, whose every attempt ends with `outcome`.
async fn run(store: &Harness, new: NewJob, outcome: Outcome) -> String {
    let fence = store.lead(Takeover::Unspecified).await;
    let job = store.start(&fence, new, &[object("/a", "1")]).await;
    while let Some(task) = store.claim(&fence, &job).await {
        store.end(&fence, &task, outcome, true).await;
    }
    store.finish(&fence, &job, "").await;
    job
}

async fn removals(store: &Harness, request: ReapDueRequest) -> Vec<String> {
    let mut jobs: Vec<_> = store.write(request).await.unwrap().remove.into_keys().collect();
    jobs.sort();
    jobs
}

async fn a_ttl_marks_a_job_and_its_removal_is_repeated_until_reported(store: &Harness) {
    let young = run(store, lasting(adhoc("young")), Outcome::Done).await;
    let old = vec![run(store, adhoc("old"), Outcome::Done).await];
    assert_eq!(removals(store, limits()).await, old);
    let job = store.record(&old[0]).await.job.unwrap();
    assert!(job.reap_time.is_some() && job.reap_reason.contains("ttl"));
    assert_eq!(removals(store, limits()).await, old);
    assert!(removals(store, ReapDueRequest { removed: old.clone(), ..limits() }).await.is_empty());

    let job_ids = vec![young, old[0].clone(), "1.000000".into()];
    let reaped = store.store.find_reaped(Request::new(FindReapedRequest { job_ids: job_ids.clone() })).await;
    assert_eq!(reaped.unwrap().into_inner().job_ids, job_ids[1..]);
}

async fn the_limit_takes_the_oldest_of_the_jobs_that_count(store: &Harness) {
    let mut jobs = Vec::new();
    for is_exempt in [true, false, false, true, false, false] {
        let mut new = lasting(adhoc("case"));
        new.spec.as_mut().unwrap().ignore_group_jobs_limit = is_exempt;
        jobs.push(run(store, new, Outcome::Done).await);
    }
    assert_eq!(removals(store, ReapDueRequest { job_limit: 2, ..limits() }).await, jobs[1..3]);
    assert!(store.record(&jobs[1]).await.job().reap_reason.contains("finishedJobArtifactsLimit"));
}

async fn a_job_that_is_kept_unfinished_or_has_a_gap_is_left_alone(store: &Harness) {
    let kept = run(store, adhoc("kept"), Outcome::Done).await;
    store.change(&kept, Change::Keep(true)).await.unwrap();
    let to_resume = run(store, scheduled("resumes", 60_000), Outcome::Transient).await;
    run(store, adhoc("gap"), Outcome::Permanent).await;
    let retried = run(store, super::harness::stateful(false), Outcome::Permanent).await;
    store.change(&retried, resume(true)).await.unwrap();
    let fence = store.lead(Takeover::Unspecified).await;
    store.survey(&fence).await;
    store.end(&fence, &store.claim(&fence, &retried).await.unwrap(), Outcome::Halt, true).await;
    assert_eq!(store.finish(&fence, &retried, "").await.state(), JobState::Failed);
    let waiting = store.create(adhoc("waiting")).await;
    let harsh = ReapDueRequest { job_limit: 0, task_limit: 0, history_ms: 0, ..limits() };
    assert_eq!(store.write(harsh).await.unwrap(), ReapDueResponse::default());
    for job_id in [to_resume, waiting] {
        let refusal = store.write(ReapJobRequest { job_id, ..Default::default() }).await.unwrap_err();
        assert_eq!(refusal.code(), Code::FailedPrecondition);
    }
    store.change(&kept, Change::Keep(false)).await.unwrap();
    assert_eq!(removals(store, limits()).await, [kept]);
}

async fn a_job_that_is_resumed_after_its_mark_keeps_its_new_logs(store: &Harness) {
    let job = run(store, adhoc("gap"), Outcome::Permanent).await;
    let marked = store.write(ReapJobRequest { job_id: job.clone(), ..Default::default() }).await.unwrap();
    assert!(marked.job.unwrap().reap_reason.contains("user"));
    store.change(&job, resume(true)).await.unwrap();
    assert!(removals(store, limits()).await.is_empty());
}

async fn history_ends_with_the_tasks_and_the_last_user_of_a_snapshot(store: &Harness) {
    let rows = async |table| {
        let sql = format!("SELECT COUNT(*) FROM {table}");
        store.store.db.read().await.unwrap().row::<(i64,)>(&sql, args![]).await.unwrap().unwrap().0
    };
    run(store, NewJob { objects_json: "[1]".into(), ..adhoc("alone") }, Outcome::Done).await;
    run(store, adhoc("shares"), Outcome::Done).await;
    run(store, lasting(adhoc("shares")), Outcome::Done).await;
    assert_eq!(store.write(limits()).await.unwrap().forgotten, 0);
    let due = store.write(ReapDueRequest { history_ms: 0, ..limits() }).await.unwrap();
    assert_eq!((due.forgotten, due.remove.len()), (2, 2));
    assert_eq!([rows("jobs").await, rows("tasks").await, rows("snapshots").await], [1, 2, 1]);
}

async fn a_job_with_many_tasks_is_thinned_once_and_after_its_grace(store: &Harness) {
    let job = vec![run(store, lasting(adhoc("case")), Outcome::Done).await];
    let thin = async |request| store.write::<ReapDueRequest>(request).await.unwrap().thin;
    assert!(thin(ReapDueRequest { task_limit: 2, ..limits() }).await.is_empty());
    assert!(thin(ReapDueRequest { task_limit: 1, task_grace_ms: DAY_MS, ..limits() }).await.is_empty());
    assert_eq!(thin(ReapDueRequest { task_limit: 1, ..limits() }).await, job);
    assert!(thin(ReapDueRequest { task_limit: 1, thinned: job, ..limits() }).await.is_empty());
}
