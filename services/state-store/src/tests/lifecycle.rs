//! Admission, retries, job control and listing.

use tonic::Code;
use trawl_proto::millis;
use trawl_proto::v1::change_job_request::Change;
use trawl_proto::v1::*;

use super::harness::{adhoc, checkpoint, object, resume, scheduled, stateful, stop};
use super::{Harness, on_both_databases};
use crate::jobs::query;

on_both_databases!(
    a_slot_has_one_job,
    limits_hold_scheduled_jobs_back_and_leave_room_for_ad_hoc_ones,
    a_skipped_slot_gives_its_range_to_the_next,
    a_permanent_error_parks_after_three_tries_without_progress,
    an_outage_fails_the_job_and_it_resumes_with_the_failed_task_only,
    a_cancelled_job_settles_what_a_lost_attempt_staged,
    a_paused_job_goes_on_from_its_checkpoint,
    a_restart_fails_only_the_jobs_that_are_not_resumed,
    a_request_id_makes_a_repeat_harmless,
    listings_filter_sort_and_page,
);

async fn a_slot_has_one_job(h: &Harness) {
    let create = |slots: &[i64]| {
        h.write(CreateJobsRequest {
            jobs: slots.iter().map(|slot| scheduled("a", *slot)).collect(),
            ..Default::default()
        })
    };
    let (first, second) = tokio::join!(create(&[1000, 2000, 2000]), create(&[2000, 3000]));
    assert_eq!(first.unwrap().jobs.len() + second.unwrap().jobs.len(), 3);
}

async fn limits_hold_scheduled_jobs_back_and_leave_room_for_ad_hoc_ones(h: &Harness) {
    let fence = h.lead(Takeover::Unspecified).await;
    let mut ids = Vec::new();
    for new in [scheduled("a", 1), scheduled("a", 2), scheduled("b", 1), scheduled("c", 1)] {
        ids.push(h.create(new).await);
    }
    assert_eq!(h.survey(&fence).await, [ids[0].clone(), ids[2].clone()]);
    for _ in 0..3 {
        ids.push(h.create(adhoc("d")).await);
    }
    assert_eq!(h.survey(&fence).await, [0, 2, 4, 5].map(|index| ids[index].clone()));
}

async fn a_skipped_slot_gives_its_range_to_the_next(h: &Harness) {
    let fence = h.lead(Takeover::Unspecified).await;
    let mut ids = Vec::new();
    for minute in 1..=4 {
        let mut new = scheduled("a", minute * 60_000);
        new.spec.as_mut().unwrap().skippable = true;
        ids.push(h.create(new).await);
        h.survey(&fence).await;
    }
    let mut found = Vec::new();
    for id in &ids {
        let job = h.record(id).await.job.unwrap();
        found.push((job.state(), millis(job.earliest.unwrap()) / 60_000));
    }
    assert_eq!(found, [(JobState::Running, 0), (JobState::Skipped, 1), (JobState::Skipped, 1), (JobState::Waiting, 1)]);
}

async fn a_permanent_error_parks_after_three_tries_without_progress(h: &Harness) {
    let fence = h.lead(Takeover::Unspecified).await;
    let job = h.start(&fence, adhoc("a"), &[object("x", "1")]).await;
    let mut tries = 0;
    while let Some(task) = h.claim(&fence, &job).await {
        tries += 1;
        h.write(checkpoint(&task, 1, u64::from(tries == 3))).await.unwrap();
        h.end(&fence, &task, Outcome::Permanent, true).await;
    }
    assert_eq!(tries, 5, "the third try made progress, and began a new count");
    let ended = h.finish(&fence, &job, "").await;
    assert_eq!((ended.state(), ended.errors), (JobState::Incomplete, vec!["it broke".into()]));
    assert_eq!(h.change(&job, resume(false)).await.unwrap_err().code(), Code::FailedPrecondition);
    assert_eq!(h.change(&job, resume(true)).await.unwrap().tasks.unwrap().pending, 1);
}

async fn an_outage_fails_the_job_and_it_resumes_with_the_failed_task_only(h: &Harness) {
    let fence = h.lead(Takeover::Unspecified).await;
    let job = h.start(&fence, scheduled("a", 1), &[object("x", "1"), object("y", "1")]).await;
    h.end(&fence, &h.claim(&fence, &job).await.unwrap(), Outcome::Done, true).await;
    while let Some(task) = h.claim(&fence, &job).await {
        h.end(&fence, &task, Outcome::Transient, true).await;
    }
    let failed = h.finish(&fence, &job, "").await;
    assert_eq!((failed.state(), failed.resume_time.is_some()), (JobState::Failed, true));
    assert_eq!(h.change(&job, Change::Delete(true)).await.unwrap_err().code(), Code::FailedPrecondition);

    h.change(&job, resume(false)).await.unwrap();
    h.survey(&fence).await;
    let again = h.claim(&fence, &job).await.unwrap();
    assert_eq!(again.attempt.as_ref().map(|attempt| (attempt.task, attempt.attempt)), Some((2, 3)));
    h.end(&fence, &again, Outcome::Done, true).await;
    let done = h.finish(&fence, &job, "").await;
    assert_eq!((done.state(), done.errors.len()), (JobState::Succeeded, 0));
}

async fn a_cancelled_job_settles_what_a_lost_attempt_staged(h: &Harness) {
    let fence = h.lead(Takeover::Unspecified).await;
    let job = h.start(&fence, adhoc("a"), &[object("x", "1"), object("y", "1")]).await;
    let lost = h.claim(&fence, &job).await.unwrap();
    h.write(checkpoint(&lost, 1, 5)).await.unwrap();
    h.change(&job, stop(JobState::Cancelled)).await.unwrap();
    h.end(&fence, &lost, Outcome::Stopped, false).await;
    assert_eq!(h.finish(&fence, &job, "").await.state(), JobState::Stopping);

    let settle = h.claim(&fence, &job).await.unwrap();
    assert!(settle.settle_only && settle.record.as_ref().unwrap().unpublished.len() == 1);
    h.end(&fence, &settle, Outcome::Stopped, true).await;
    assert!(h.claim(&fence, &job).await.is_none());
    assert_eq!(h.finish(&fence, &job, "").await.state(), JobState::Cancelled);
    h.change(&job, Change::Delete(true)).await.unwrap();
    assert_eq!(h.change(&job, Change::Keep(true)).await.unwrap_err().code(), Code::NotFound);
}

async fn a_paused_job_goes_on_from_its_checkpoint(h: &Harness) {
    let fence = h.lead(Takeover::Unspecified).await;
    let job = h.start(&fence, adhoc("a"), &[object("x", "1")]).await;
    let task = h.claim(&fence, &job).await.unwrap();
    h.change(&job, stop(JobState::Paused)).await.unwrap();
    h.write(checkpoint(&task, 1, 5)).await.unwrap();
    h.end(&fence, &task, Outcome::Stopped, true).await;
    assert_eq!(h.finish(&fence, &job, "").await.state(), JobState::Paused);
    assert!(h.survey(&fence).await.is_empty());
    h.change(&job, resume(false)).await.unwrap();
    h.survey(&fence).await;
    let record = h.claim(&fence, &job).await.unwrap().record.unwrap();
    assert_eq!((record.progress.unwrap().cursor_json.as_str(), record.unpublished.len()), ("1", 0));
}

async fn a_restart_fails_only_the_jobs_that_are_not_resumed(h: &Harness) {
    let fence = h.lead(Takeover::Unspecified).await;
    let mut asked = adhoc("b");
    asked.spec.as_mut().unwrap().resume_on_boot = true;
    let mut jobs = Vec::new();
    for new in [adhoc("a"), asked, scheduled("c", 1), stateful(false)] {
        jobs.push(h.start(&fence, new, &[object("x", "1")]).await);
    }
    let fence = h.lead(Takeover::Boot).await;
    let interrupted = h.finish(&fence, &jobs[0], "").await;
    assert_eq!((interrupted.state(), interrupted.resume_time), (JobState::Failed, None));
    assert_eq!(h.survey(&fence).await, jobs[1..]);
}

async fn a_request_id_makes_a_repeat_harmless(h: &Harness) {
    let create = || h.write(CreateJobsRequest { jobs: vec![adhoc("a")], request_id: "once".into() });
    assert_eq!(create().await.unwrap(), create().await.unwrap());
    let listed = query::jobs(&mut h.store.db.read().await.unwrap(), &ListJobsRequest::default()).await.unwrap();
    assert_eq!(listed.jobs.len(), 1);
}

async fn listings_filter_sort_and_page(h: &Harness) {
    let mut ids = Vec::new();
    for new in [adhoc("b 100%"), scheduled("a", 1), adhoc("c"), adhoc("a"), scheduled("c", 1)] {
        ids.push(h.create(new).await);
    }
    h.change(&ids[2], stop(JobState::Cancelled)).await.unwrap();
    let list = async |mut request: ListJobsRequest| {
        let mut found = Vec::new();
        request.page_size = 2;
        loop {
            let page = query::jobs(&mut h.store.db.read().await.unwrap(), &request).await.unwrap();
            found.extend(page.jobs.iter().map(|job| ids.iter().position(|id| *id == job.id).unwrap()));
            request.page_token = page.next_page_token;
            if request.page_token.is_empty() {
                return found;
            }
        }
    };
    let all = ListJobsRequest::default;
    assert_eq!(list(all()).await, [4, 3, 2, 1, 0]);
    assert_eq!(
        list(ListJobsRequest { order: JobOrder::Collector.into(), ascending: true, ..all() }).await,
        [1, 3, 0, 2, 4]
    );
    assert_eq!(list(ListJobsRequest { order: JobOrder::State.into(), ..all() }).await, [2, 4, 3, 1, 0]);
    assert_eq!(list(ListJobsRequest { category: JobCategory::Scheduled.into(), ..all() }).await, [4, 1]);
    assert_eq!(list(ListJobsRequest { states: vec![JobState::Cancelled.into()], ..all() }).await, [2]);
    assert_eq!(list(ListJobsRequest { collector: "a".into(), ..all() }).await, [3, 1]);
    let states = vec![JobState::Cancelled.into(), JobState::Waiting.into()];
    assert_eq!(list(ListJobsRequest { states, order: JobOrder::Category.into(), ..all() }).await, [4, 1, 3, 2, 0]);
    let category = JobCategory::Adhoc.into();
    assert_eq!(list(ListJobsRequest { collector: "a".into(), category, ..all() }).await, [3]);
    assert_eq!(list(ListJobsRequest { order: JobOrder::Events.into(), ..all() }).await, [4, 3, 2, 1, 0]);
    assert_eq!(list(ListJobsRequest { text: "%".into(), ..all() }).await, [0]);
    assert!(list(ListJobsRequest { created_to: Some(trawl_proto::timestamp(1000)), ..all() }).await.is_empty());
}
