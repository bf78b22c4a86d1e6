//! Several users, replicas and watchers of one configuration, and a large one.

use super::*;
use crate::db::args;
use crate::tests::harness::KEY;
use crate::tests::{Harness, on_both_databases};

on_both_databases!(
    an_edit_from_a_stale_read_is_refused,
    a_repeated_request_gets_its_first_answer,
    watchers_hear_of_their_own_and_other_replicas_changes,
    replicas_that_edit_at_once_lose_nothing,
    a_version_of_a_large_group_stores_only_what_changed,
);

async fn replica(harness: &Harness) -> Client {
    Client::of(&Store::open(&harness.database, KEY).await.unwrap())
}

async fn an_edit_from_a_stale_read_is_refused(harness: &Harness) {
    let client = Client::of(&harness.store);
    let group_etag = client.apply(rest("api", "a")).await.unwrap().etag;
    let etag = client.get("collector", "api").await.unwrap().etag;
    client.apply(rest("unrelated", "a")).await.unwrap();
    let edit = |page| ApplyObjectsRequest { files: file(rest("api", page)), etag: etag.clone(), ..Default::default() };
    client.send(edit("b")).await.unwrap();
    assert_refused(client.send(edit("c")).await, Code::Aborted, "Collector `api` has changed");
    let delete =
        DeleteObjectRequest { kind: "collector".into(), id: "api".into(), etag: etag.clone(), ..Default::default() };
    assert_refused(client.public().delete_object(delete).await, Code::Aborted, "has changed");
    let commit = CommitConfigRequest { etag: group_etag, ..Default::default() };
    assert_refused(client.public().commit_config(commit).await, Code::Aborted, "has changed");
    assert_eq!(client.running("api").await, rest("api", "b"));
}

async fn a_repeated_request_gets_its_first_answer(harness: &Harness) {
    let client = Client::of(&harness.store);
    let apply = ApplyObjectsRequest { files: file(rest("api", "a")), request_id: "1".into(), ..Default::default() };
    let applied = client.send(apply.clone()).await.unwrap();
    let (kind, id, request_id) = ("collector".into(), "api".into(), "1".into());
    let delete = DeleteObjectRequest { kind, id, request_id, deploy: true, ..Default::default() };
    let deleted = answer(client.public().delete_object(delete.clone()).await);
    assert_eq!(answer(client.public().delete_object(delete).await), deleted);
    assert_eq!(client.send(apply).await.unwrap(), applied);
    assert_eq!(client.running("api").await, Value::Null);
}

async fn watchers_hear_of_their_own_and_other_replicas_changes(harness: &Harness) {
    let (client, other) = (Client::of(&harness.store), replica(harness).await);
    let mut watch = answer(client.internal().watch_config(WatchConfigRequest {}).await);
    assert!(watch.message().await.unwrap().unwrap().versions.is_empty());
    for (writer, page) in [(&client, "a"), (&other, "b")] {
        writer.apply(rest("api", page)).await.unwrap();
        assert_eq!(watch.message().await.unwrap().unwrap().versions["default"], client.resolve().await.version);
    }
}

async fn replicas_that_edit_at_once_lose_nothing(harness: &Harness) {
    let (one, other) = (Client::of(&harness.store), replica(harness).await);
    let apply_five = async |client: &Client, prefix: &str| {
        for number in 0..5 {
            client.apply(rest(&format!("{prefix}{number}"), "a")).await.unwrap();
        }
    };
    tokio::join!(apply_five(&one, "a"), apply_five(&other, "b"));
    assert_eq!(objects::decode(&one.resolve().await.objects_json).unwrap().len(), 10);
    assert_eq!(one.log().await.versions.iter().map(|version| version.changes).collect::<Vec<_>>(), [1; 10]);
}

async fn a_version_of_a_large_group_stores_only_what_changed(harness: &Harness) {
    const COLLECTORS: usize = 1100;
    let client = Client::of(&harness.store);
    let collectors = (0..COLLECTORS).map(|number| rest(&format!("c{number}"), "a")).collect();
    let outcome = client.apply(Value::Array(collectors)).await.unwrap();
    assert_eq!((outcome.change_count as usize, outcome.changes.len()), (COLLECTORS, 1000));
    client.apply(rest("c7", "b")).await.unwrap();
    let mut tx = harness.store.db.read().await.unwrap();
    let rows: Option<(i64,)> = tx.row("SELECT COUNT(*) FROM config_objects", args![]).await.unwrap();
    assert_eq!(rows, Some((COLLECTORS as i64 + 1,)));
    assert_eq!(objects::decode(&client.resolve().await.objects_json).unwrap().len(), COLLECTORS);
}
