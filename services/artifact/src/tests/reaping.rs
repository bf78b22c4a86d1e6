//! Removing what the store has found due.

use serde_json::json;
use tokio_util::sync::CancellationToken;
use tonic::Code;
use trawl_model::Object;

use super::*;

fn set_limits(bench: &Bench, mut limits: serde_json::Value) {
    limits["kind"] = "Group".into();
    bench.records.lock().objects = vec![Object::from_value("default.json", limits).unwrap()];
}

#[tokio::test(flavor = "multi_thread")]
async fn the_reaper_asks_with_the_groups_limits_and_reports_what_it_removed() {
    for bench in Bench::both() {
        set_limits(&bench, json!({"finishedJobArtifactsLimit": 7}));
        bench.ship(1, vec![job_line(1, "a")]).await;
        bench.records.lock().due.remove.insert(JOB.into(), "its time had come".into());
        bench.service.reap_once().await;
        assert_eq!(bench.stored().await, 0);
        let [first, second] = &bench.records.lock().asked[..] else { panic!("the reaper did not ask twice") };
        assert_eq!((first.job_limit, first.task_limit, first.history_ms), (7, 500, 30 * 86_400_000));
        assert_eq!(second.removed, [JOB]);
    }
}

#[tokio::test]
async fn the_reaper_comes_back_each_period_until_it_is_stopped() {
    let (bench, stop) = (Bench::directory(), CancellationToken::new());
    set_limits(&bench, json!({"jobArtifactsReaperPeriod": "1s"}));
    let watch = async {
        while bench.records.lock().asked.len() < 2 {
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
        stop.cancel();
    };
    tokio::join!(bench.service.reap(stop.clone()), watch);
    assert_eq!(bench.records.lock().asked[1].task_grace_ms, 1000);
}

#[tokio::test(flavor = "multi_thread")]
async fn deleted_logs_say_when_and_why_and_late_lines_do_not_bring_them_back() {
    for bench in Bench::both() {
        bench.ship(1, vec![job_line(1, "a")]).await;
        let request = DeleteArtifactsRequest { job_id: JOB.into(), ..Default::default() };
        bench.service.delete_artifacts(Request::new(request)).await.unwrap();
        assert_eq!(bench.stored().await, 0);
        bench.ship(2, vec![job_line(2, "late")]).await;
        assert_eq!(bench.stored().await, 0);
        let refusal = bench.logs(None, "").await.unwrap_err();
        assert_eq!(refusal.code(), Code::NotFound);
        assert!(refusal.message().ends_with("removed at 2024-06-12T00:00:00Z: a user deleted them"));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn thinning_keeps_the_tasks_in_trouble_and_then_the_last() {
    for bench in Bench::both() {
        set_limits(&bench, json!({"finishedTaskArtifactsLimit": 2}));
        bench.ship(1, vec![task_line(1, 1, "warn", "one"), task_line(2, 2, "info", "two"), job_line(3, "job")]).await;
        bench.ship(2, vec![task_line(4, 3, "info", "three")]).await;
        bench.ship(3, vec![task_line(5, 4, "info", "four")]).await;
        for _ in 0..2 {
            bench.records.lock().due.thin.push(JOB.into());
            bench.service.reap_once().await;
        }
        let mut lines = bench.logs(None, "").await.unwrap();
        assert!(lines.pop().unwrap().contains("JobArtifactReaper"));
        assert_eq!(lines, ["one", "job", "four"]);
        for refusal in
            [bench.logs(Some(2), "").await.unwrap_err(), bench.read("tasks/3/log/task.log").await.unwrap_err()]
        {
            assert!(refusal.code() == Code::NotFound && refusal.message().contains("finishedTaskArtifactsLimit"));
        }
        assert!(bench.logs(Some(4), "error").await.unwrap().is_empty());
        assert!(bench.storage.stat(&format!("jobs/default/{JOB}/tasks/2/log/task.log")).await.unwrap().is_none());
    }
}
