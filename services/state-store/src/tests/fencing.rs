//! Epochs, attempts and the idempotence of checkpoints.

use tonic::Code;
use trawl_proto::v1::*;

use super::harness::{KEY, adhoc, checkpoint, object};
use super::{Harness, on_both_databases};
use crate::Store;

on_both_databases!(
    an_older_epoch_is_refused,
    a_superseded_attempt_is_refused_unless_its_checkpoint_was_recorded,
    a_repeated_checkpoint_counts_once,
    a_retried_discovery_adds_no_item_twice,
    a_refusal_does_not_fail_the_writes_batched_with_it,
    random_faults_count_each_checkpoint_once,
    the_database_reopens_with_its_own_key_only,
);

async fn an_older_epoch_is_refused(h: &Harness) {
    let old = h.lead(Takeover::Unspecified).await;
    let job = h.start(&old, adhoc("a"), &[object("x", "1")]).await;
    let task = h.claim(&old, &job).await.unwrap();
    let new = h.lead(Takeover::Unspecified).await;
    let refusals = [
        h.write(AdvanceRequest { fence: old.clone(), ..Default::default() }).await.unwrap_err(),
        h.write(SurveyRequest { fence: old.clone(), ..Default::default() }).await.unwrap_err(),
        h.write(AddTasksRequest { fence: old.clone(), ..Default::default() }).await.unwrap_err(),
        h.write(FinishJobRequest { fence: old, job_id: job.clone(), ..Default::default() }).await.unwrap_err(),
    ];
    assert!(refusals.iter().all(|status| status.code() == Code::Aborted), "{refusals:?}");

    // The task in flight is adopted, not redone.
    let survey =
        h.write(SurveyRequest { fence: new.clone(), with_attempts: true, ..Default::default() }).await.unwrap();
    assert_eq!(survey.attempts, [Placement { attempt: task.attempt.clone(), executor: "executor".into() }]);
    h.write(checkpoint(&task, 1, 5)).await.unwrap();
    h.end(&new, &task, Outcome::Done, true).await;
    assert_eq!(h.finish(&new, &job, "").await.state(), JobState::Succeeded);
}

async fn a_superseded_attempt_is_refused_unless_its_checkpoint_was_recorded(h: &Harness) {
    let fence = h.lead(Takeover::Unspecified).await;
    let job = h.start(&fence, adhoc("a"), &[object("x", "1")]).await;
    let frozen = h.claim(&fence, &job).await.unwrap();
    h.write(checkpoint(&frozen, 1, 5)).await.unwrap();
    h.end(&fence, &frozen, Outcome::Stopped, false).await;

    let next = h.claim(&fence, &job).await.unwrap();
    let record = next.record.as_ref().unwrap();
    assert_eq!(record.unpublished[0].files, checkpoint(&frozen, 1, 5).files);
    assert_eq!((record.progress.as_ref().unwrap().cursor_json.as_str(), record.failures), ("1", 0));
    h.write(checkpoint(&frozen, 1, 5)).await.expect("its files are the successor's to publish");
    assert_eq!(h.write(checkpoint(&frozen, 2, 5)).await.unwrap_err().code(), Code::Aborted);
    h.end(&fence, &frozen, Outcome::Done, true).await;
    assert_eq!(h.task(&job, 1).await.state(), TaskState::Running);
    assert_eq!(h.record(&job).await.job().counters.unwrap().events_delivered, 5);
}

async fn a_repeated_checkpoint_counts_once(h: &Harness) {
    let fence = h.lead(Takeover::Unspecified).await;
    let job = h.start(&fence, adhoc("a"), &[object("x", "1")]).await;
    let task = h.claim(&fence, &job).await.unwrap();
    for sequence in [1, 1, 2, 1, 2] {
        h.write(CheckpointRequest { set_aside: vec![object("bad", "1")], ..checkpoint(&task, sequence, 5) })
            .await
            .unwrap();
    }
    let record = h.record(&job).await;
    assert_eq!((record.job().counters.unwrap().events_delivered, record.job().tasks.unwrap().pending), (10, 2));
    assert_eq!(h.task(&job, 1).await.progress.unwrap().cursor_json, "2");
}

async fn a_retried_discovery_adds_no_item_twice(h: &Harness) {
    let fence = h.lead(Takeover::Unspecified).await;
    let job = h.create(adhoc("a")).await;
    h.survey(&fence).await;
    let items: Vec<_> = (0..150).map(|n| object(&format!("file {n}"), "1")).collect();
    let first = h.claim(&fence, &job).await.unwrap();
    h.report(&fence, &first, 1, &items[..100]).await;
    h.report(&fence, &first, 1, &items[..100]).await;
    h.end(&fence, &first, Outcome::Stopped, false).await;
    let second = h.claim(&fence, &job).await.unwrap();
    h.report(&fence, &second, 1, &[items.clone(), items].concat()).await;
    let record = h.record(&job).await;
    assert_eq!((record.job().tasks.unwrap().pending, record.job().counters.unwrap().items_found), (150, 150));
}

async fn a_refusal_does_not_fail_the_writes_batched_with_it(h: &Harness) {
    let set = |collector: &str, json: &str| {
        h.write(SetStateRequest { collector: collector.into(), json: json.into(), ..Default::default() })
    };
    let (a, b, c, d) = tokio::join!(set("a", "{}"), set("b", "{}"), set("c", "not JSON"), set("b", "{\"n\":1}"));
    assert_eq!(c.unwrap_err().code(), Code::InvalidArgument);
    assert_eq!([a, b, d].map(|reply| reply.unwrap().state.unwrap().etag), ["1", "1", "2"]);
}

/// Attempts checkpoint, repeat themselves, are lost and wake again, in a seeded order.
async fn random_faults_count_each_checkpoint_once(h: &Harness) {
    let mut random = fastrand::Rng::with_seed(7);
    let mut fence = h.lead(Takeover::Unspecified).await;
    let items: Vec<_> = (0..4).map(|n| object(&n.to_string(), "1")).collect();
    let job = h.start(&fence, adhoc("a"), &items).await;
    let (mut attempts, mut recorded) = (Vec::<(Assignment, u32, bool)>::new(), 0);
    for _ in 0..300 {
        attempts.extend(h.claim(&fence, &job).await.map(|task| (task, 0, true)));
        let index = attempts.len() - 1 - random.usize(..attempts.len().min(8));
        let (task, sequence, alive) = &mut attempts[index];
        match random.u8(..8) {
            0 => fence = h.lead(Takeover::Unspecified).await,
            1 => {
                h.end(&fence, task, Outcome::Stopped, false).await;
                *alive = false;
            }
            2 if *sequence > 0 => drop(h.write(checkpoint(task, *sequence, 1)).await),
            _ => {
                assert_eq!(h.write(checkpoint(task, *sequence + 1, 1)).await.is_ok(), *alive);
                *sequence += u32::from(*alive);
                recorded += u64::from(*alive);
            }
        }
    }
    let record = h.record(&job).await;
    assert!(attempts.len() > 10);
    assert_eq!((record.job().counters.unwrap().events_delivered, record.job().tasks.unwrap().total()), (recorded, 5));
}

async fn the_database_reopens_with_its_own_key_only(h: &Harness) {
    let again = Store::open(&h.database, KEY).await.unwrap();
    assert_eq!(again.db.installation(), h.store.db.installation());
    let refusal = Store::open(&h.database, "another key").await.err().unwrap();
    assert!(refusal.message().contains("secret key"), "{refusal}");
}
