//! How schedules' terms follow the configuration.

use serde_json::{Value, json};
use tonic::Request;
use trawl_proto::now_ms;
use trawl_proto::v1::config_service_server::ConfigService;
use trawl_proto::v1::schedule_store_service_server::ScheduleStoreService;
use trawl_proto::v1::*;

use super::harness::{adhoc, scheduled};
use super::{Harness, on_both_databases};
use crate::Store;

on_both_databases!(
    a_term_starts_when_its_schedule_is_enabled_and_outlasts_other_edits,
    a_changed_schedule_keeps_its_old_term_until_that_is_accounted_for,
    the_zone_local_follows_the_group,
    only_the_servers_environment_is_scheduled,
    schedules_are_paged_with_their_last_jobs_and_waiting_counts,
);

fn collector(id: &str, schedule: Value) -> Value {
    json!({
        "id": id,
        "collector": {"type": "filesystem", "conf": {"path": "/var/log/app"}},
        "input": {"sendToRoutes": false, "output": "devnull"},
        "schedule": schedule,
    })
}

fn hourly(id: &str) -> Value {
    collector(id, json!({"enabled": true, "cronSchedule": "0 * * * *"}))
}

async fn apply(store: &Harness, objects: Value) {
    let files = vec![ConfigFile { name: "case.json".into(), text: objects.to_string() }];
    store.store.apply_objects(Request::new(ApplyObjectsRequest { files, ..Default::default() })).await.unwrap();
}

async fn page(store: &Store, after: &str, limit: u32) -> Vec<ScheduleTerm> {
    let request = ReadSchedulesRequest { group: "default".into(), after: after.into(), limit };
    store.read_schedules(Request::new(request)).await.unwrap().into_inner().terms
}

async fn terms(store: &Harness) -> Vec<ScheduleTerm> {
    page(&store.store, "", 100).await
}

async fn mark(store: &Harness, term: &ScheduleTerm, mark_ms: i64) {
    store.write(MarkSchedulesRequest { marks: [(term.id, mark_ms)].into() }).await.unwrap();
}

fn timetable(term: &ScheduleTerm) -> Timetable {
    term.timetable.clone().unwrap()
}

async fn a_term_starts_when_its_schedule_is_enabled_and_outlasts_other_edits(store: &Harness) {
    apply(store, collector("case", json!({"cronSchedule": "0 * * * *"}))).await;
    assert!(terms(store).await.is_empty());
    let before_ms = now_ms();
    apply(store, hourly("case")).await;
    let term = terms(store).await.remove(0);
    assert!((before_ms..=now_ms()).contains(&term.mark_ms));
    assert!(timetable(&term).resume_missed && !timetable(&term).in_order);

    mark(store, &term, 7).await;
    let run = json!({"earliest": "-1h", "stateTracking": {"enabled": true}});
    apply(store, collector("case", json!({"enabled": true, "cronSchedule": "0 * * * *", "run": run}))).await;
    let [edited] = &terms(store).await[..] else { panic!("the term did not go on") };
    assert_eq!((edited.id, edited.mark_ms, timetable(edited).earliest.as_str()), (term.id, 7, "-1h"));
    assert!(timetable(edited).in_order);
}

async fn a_changed_schedule_keeps_its_old_term_until_that_is_accounted_for(store: &Harness) {
    apply(store, hourly("case")).await;
    apply(store, collector("case", json!({"enabled": true, "cronSchedule": "* * * * *"}))).await;
    let [old, new] = &terms(store).await[..] else { panic!("there are not two terms") };
    assert_eq!((old.until_ms, new.until_ms), (Some(new.mark_ms), None));
    mark(store, old, new.mark_ms - 1).await;
    assert_eq!(terms(store).await.len(), 2);
    mark(store, old, new.mark_ms).await;
    assert_eq!(terms(store).await, std::slice::from_ref(new));

    let delete =
        DeleteObjectRequest { kind: "collector".into(), id: "case".into(), deploy: true, ..Default::default() };
    store.store.delete_object(Request::new(delete)).await.unwrap();
    assert!(terms(store).await[0].until_ms.is_some());
}

async fn the_zone_local_follows_the_group(store: &Harness) {
    apply(store, json!([hourly("fixed"), collector("local", json!({"enabled": true, "timezone": "local"}))])).await;
    apply(store, json!({"kind": "Group", "id": "default", "timezone": "Asia/Tokyo"})).await;
    let zones: Vec<_> = terms(store).await.iter().map(|term| timetable(term).timezone).collect();
    assert_eq!(zones, ["UTC", "UTC", "Asia/Tokyo"]);
}

async fn only_the_servers_environment_is_scheduled(store: &Harness) {
    let mut production = hourly("production");
    production["environment"] = "prod".into();
    apply(store, json!([hourly("anywhere"), production])).await;
    let live = async |environment| {
        let terms = page(&store.store.clone().in_environment(environment), "", 100).await;
        terms.iter().filter(|term| term.until_ms.is_none()).map(|term| timetable(term).collector).collect::<Vec<_>>()
    };
    assert_eq!(live("").await, ["anywhere"]);
    assert_eq!(live("prod").await, ["anywhere", "production"]);
    assert_eq!(live("test").await, ["anywhere"]);
}

async fn schedules_are_paged_with_their_last_jobs_and_waiting_counts(store: &Harness) {
    apply(store, json!([hourly("a"), hourly("b"), hourly("c")])).await;
    store.create(scheduled("b", 60_000)).await;
    let last = store.create(scheduled("b", 120_000)).await;
    store.create(adhoc("b")).await;
    let last_jobs = |terms: Vec<ScheduleTerm>| Vec::from_iter(terms.into_iter().map(|term| Some(term.last_job?.id)));
    assert_eq!(last_jobs(page(&store.store, "", 2).await), [None, Some(last)]);
    assert_eq!(last_jobs(page(&store.store, "b", 2).await), [None]);
    let counted = store.store.count_waiting_slots(Request::new(CountWaitingSlotsRequest { group: "default".into() }));
    assert_eq!(counted.await.unwrap().into_inner().waiting, [("b".to_owned(), 2)].into());
}
