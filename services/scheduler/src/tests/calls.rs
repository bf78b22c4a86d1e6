//! The users' calls.

use serde_json::{Value, json};
use tonic::{Code, Request, Status};
use trawl_model::Object;
use trawl_proto::v1::schedule_service_server::ScheduleService;
use trawl_proto::v1::*;
use trawl_proto::{millis, now_ms};

use super::peers::{World, minutely};
use super::*;
use crate::Scheduler;

fn with_schedule(schedule: Value) -> World {
    let (world, source) = (World::default(), json!({"type": "filesystem", "conf": {"path": "/logs"}}));
    let body = json!({"id": "case", "collector": source, "schedule": schedule});
    world.records().objects.push(Object::from_value("case.json", body).unwrap());
    world
}

/// Each job's slot and the ends of its range, in hours.
async fn backfill(schedule: Value, from: &str, to: &str) -> Result<Vec<[Option<i64>; 3]>, Status> {
    let world = with_schedule(schedule);
    let request = BackfillRequest { collector: "case".into(), from: from.into(), to: to.into(), ..Default::default() };
    Scheduler::new(world.peers()).backfill(Request::new(request)).await?;
    let jobs = world.records().jobs.clone();
    assert!(jobs.iter().all(|job| job.kind() == SlotKind::Backfill));
    let in_hours =
        |job: &Slot| [Some(job.slot_ms), job.earliest_ms, job.latest_ms].map(|ms| Some((ms? - START) / HOUR));
    Ok(jobs.iter().map(in_hours).collect())
}

async fn day(schedule: Value) -> Vec<[Option<i64>; 3]> {
    backfill(schedule, "2024-06-12", "2024-06-13").await.unwrap()
}

#[tokio::test]
async fn a_backfill_covers_exactly_its_range_whatever_the_schedules_own_is() {
    for run in [json!({"earliest": "-12h", "latest": "now"}), json!({"earliest": "-2d"}), json!({})] {
        let twice_daily = json!({"cronSchedule": "0 0,12 * * *", "run": run});
        assert_eq!(day(twice_daily).await, [[12, 0, 12].map(Some), [24, 12, 24].map(Some)]);
    }
    assert_eq!(day(json!({"cronSchedule": "0 5 * * *"})).await, [[5, 0, 5].map(Some), [24, 5, 24].map(Some)]);
    assert_eq!(day(json!({"cronSchedule": "0 0 1 1 *"})).await, [[24, 0, 24].map(Some)]);
    assert_eq!(day(json!({})).await, [[24, 0, 24].map(Some)]);
}

fn refused_field<T: std::fmt::Debug>(answer: Result<T, Status>) -> String {
    let status = answer.unwrap_err();
    assert_eq!(status.code(), Code::InvalidArgument);
    status.message().split(':').next().unwrap().into()
}

#[tokio::test]
async fn a_bad_range_is_refused_with_its_field() {
    let cases = [
        ("", "now", "from"),
        ("-1d", "soon", "to"),
        ("now", "-1d", "from"),
        ("-1h", "+1h", "to"),
        ("-1y", "now", "to"),
    ];
    for (from, to, field) in cases {
        assert_eq!(refused_field(backfill(json!({"cronSchedule": "* * * * *"}), from, to).await), field, "{from} {to}");
    }
}

#[tokio::test]
async fn a_preview_gives_the_next_runs_with_their_ranges() {
    let world =
        with_schedule(json!({"cronSchedule": "0 9 * * MON", "timezone": "Asia/Tokyo", "run": {"earliest": "-1w"}}));
    let scheduler = Scheduler::new(world.peers());
    let preview = async |collector: &str, cron: &str, timezone: &str, count| {
        let [collector, cron, timezone, after] = [collector, cron, timezone, "2024-06-12T00:00:00Z"].map(String::from);
        let request = PreviewScheduleRequest { collector, cron, timezone, after, count, ..Default::default() };
        scheduler.preview_schedule(Request::new(request)).await.map(|answer| answer.into_inner().runs)
    };
    let runs = preview("case", "", "", 2).await.unwrap();
    assert_eq!((runs.len(), runs[0].local_time.as_str()), (2, "2024-06-17T09:00:00+09:00"));
    assert_eq!((runs[1].earliest, runs[1].latest), (runs[0].time, None));
    assert_eq!(preview("", "*/2 * * * * *", "", 0).await.unwrap()[9].time.map(millis), Some(START + 20 * SECOND));

    assert_eq!(refused_field(preview("", "", "", 1).await), "cron");
    assert_eq!(refused_field(preview("", "61 * * * *", "", 1).await), "cron");
    assert_eq!(refused_field(preview("", "* * * * *", "Mars/Olympus", 1).await), "timezone");
    assert_eq!(refused_field(preview("", "* * * * *", "", 1001).await), "count");
    assert_eq!(preview("other", "", "", 1).await.unwrap_err().code(), Code::NotFound);
}

#[tokio::test]
async fn a_listing_pages_through_the_schedules_in_effect() {
    let world = World::default();
    for (collector, has_ended) in [("a", true), ("a", false), ("b", true), ("c", false)] {
        let id = world.enable(minutely(collector), if collector == "c" { START } else { now_ms() });
        world.records().terms.get_mut(&id).unwrap().until_ms = has_ended.then(now_ms);
    }
    let scheduler = Scheduler::new(world.peers());
    let list = async |page_token| {
        let request = ListSchedulesRequest { page_size: 2, page_token, ..Default::default() };
        scheduler.list_schedules(Request::new(request)).await.unwrap().into_inner()
    };
    let first = list(String::new()).await;
    let second = list(first.next_page_token).await;
    let all = first.schedules.iter().chain(&second.schedules);
    let shown: Vec<_> = all.map(|schedule| (schedule.collector.as_str(), schedule.backlog_time.map(millis))).collect();
    assert_eq!(shown, [("a", None), ("c", Some(START + MINUTE))]);
    assert!(second.next_page_token.is_empty() && second.schedules[0].next_time.is_some());
}
