//! Saved edits that apply without a deploy.

use super::*;
use crate::tests::{Harness, on_both_databases};

on_both_databases!(
    only_edits_to_api_collectors_apply_without_a_deploy,
    an_edit_that_cannot_run_leaves_the_last_one_that_could,
    a_draft_neither_starts_nor_stops_a_schedule,
    a_deleted_collector_runs_until_the_deploy_unless_it_never_had_one,
    taking_an_edit_back_ends_it,
    a_saved_edit_outlives_the_deploy_of_an_earlier_commit,
);

async fn only_edits_to_api_collectors_apply_without_a_deploy(harness: &Harness) {
    let client = Client::of(&harness.store);
    client.apply(json!([rest("api", "a"), folder("logs", "/a"), folder("turned", "/a")])).await.unwrap();
    let before = client.resolve().await.version;
    client.save(json!([folder("logs", "/b"), rest("turned", "b"), ruleset("rules", "json")])).await.unwrap();
    assert_eq!(client.resolve().await.version, before);
    client.save(rest("api", "b")).await.unwrap();
    assert!(client.resolve().await.version > before);
    assert_eq!((client.running("api").await, client.running("logs").await), (rest("api", "b"), folder("logs", "/a")));
}

async fn an_edit_that_cannot_run_leaves_the_last_one_that_could(harness: &Harness) {
    let client = Client::of(&harness.store);
    client.apply(rest("api", "a")).await.unwrap();
    client.save(rest("api", "b")).await.unwrap();
    assert_warns(client.save(rest("api", "<Page|Which>")).await, "`Page`");
    let early = with(rest("api", "c"), "input.breakerRulesets", json!(["undeployed"]));
    let outcome = client.save(json!([early, ruleset("undeployed", "json"), rest("sound", "a")])).await;
    assert_warns(outcome, "Collector `api` is saved, but cannot take effect yet");
    assert_eq!((client.running("api").await, client.running("sound").await), (rest("api", "b"), rest("sound", "a")));
}

async fn a_draft_neither_starts_nor_stops_a_schedule(harness: &Harness) {
    let client = Client::of(&harness.store);
    let hourly = |page| scheduled(rest("api", page), "0 * * * *");
    assert_warns(client.save(hourly("a")).await, "starts only once it is deployed");
    assert_eq!(client.running("api").await, with(hourly("a"), "schedule.enabled", json!(false)));
    client.apply(hourly("a")).await.unwrap();
    assert_eq!(client.running("api").await, hourly("a"));
    assert_warns(client.save(rest("api", "b")).await, "stops only once it is deployed");
    assert_eq!(client.running("api").await, hourly("b"));
    client.save(scheduled(rest("api", "b"), "0 0 * * *")).await.unwrap();
    assert_eq!(client.running("api").await["schedule"]["cronSchedule"], "0 0 * * *");
}

async fn a_deleted_collector_runs_until_the_deploy_unless_it_never_had_one(harness: &Harness) {
    let client = Client::of(&harness.store);
    client.apply(rest("old", "a")).await.unwrap();
    client.save(json!([rest("old", "b"), rest("new", "a")])).await.unwrap();
    for id in ["old", "new"] {
        client.delete("collector", id, false).await.unwrap();
    }
    assert_eq!((client.running("old").await, client.running("new").await), (rest("old", "b"), Value::Null));
    client.commit("").await;
    client.deploy().await.unwrap();
    assert_eq!(client.running("old").await, Value::Null);
}

async fn taking_an_edit_back_ends_it(harness: &Harness) {
    let client = Client::of(&harness.store);
    client.apply(rest("api", "a")).await.unwrap();
    for way in ["undo", "save", "apply"] {
        client.save(rest("api", "b")).await.unwrap();
        let edited = client.resolve().await.version;
        match way {
            "undo" => client.undo().await,
            "save" => client.save(rest("api", "a")).await.unwrap(),
            _ => client.apply(rest("api", "a")).await.unwrap(),
        };
        assert_eq!(client.running("api").await, rest("api", "a"), "{way}");
        assert!(client.resolve().await.version > edited, "{way}");
    }
    client.save(rest("api", "committed")).await.unwrap();
    client.commit("").await;
    client.save(json!([rest("api", "<Page|Which>"), rest("new", "a")])).await.unwrap();
    client.undo().await;
    assert_eq!((client.running("api").await, client.running("new").await), (rest("api", "committed"), Value::Null));
}

async fn a_saved_edit_outlives_the_deploy_of_an_earlier_commit(harness: &Harness) {
    let client = Client::of(&harness.store);
    client.save(rest("api", "a")).await.unwrap();
    client.commit("").await;
    client.save(rest("api", "b")).await.unwrap();
    client.deploy().await.unwrap();
    assert_eq!(client.running("api").await, rest("api", "b"));
}
