//! Credentials: in Secrets, and in other objects' fields.

use super::*;
use crate::db::args;
use crate::tests::{Harness, on_both_databases};

on_both_databases!(
    a_secret_applies_at_once_and_survives_undo_and_rollback,
    a_secret_is_replaced_whatever_the_draft_holds,
    a_secret_must_be_complete_and_stays_while_it_is_used,
    no_credential_is_shown_or_stored_in_the_clear,
    applying_an_export_keeps_the_stored_credentials,
    a_diff_says_which_credential_changed,
);

fn secret(value: &str) -> Value {
    json!({"kind": "Secret", "id": "key", "value": value})
}

fn with_headers(headers: [(&str, &str); 2]) -> Value {
    let headers = headers.map(|(name, value)| json!({"name": name, "value": value}));
    with(rest("api", "a?api_key=marker-url"), "collector.conf.collectRequestHeaders", json!(headers))
}

async fn stored_secret(client: &Client) -> Option<String> {
    answer(client.internal().read_secrets(ReadSecretsRequest::default()).await).secrets_json.remove("key")
}

async fn a_secret_applies_at_once_and_survives_undo_and_rollback(harness: &Harness) {
    let client = Client::of(&harness.store);
    client.apply(json!([secret("one"), ruleset("rules", "json")])).await.unwrap();
    client.apply(ruleset("rules", "csv")).await.unwrap();
    let before = client.resolve().await.version;
    client.save(secret("two")).await.unwrap();
    assert!(client.resolve().await.version > before && client.diff().await.is_empty());
    client.undo().await;
    client.roll_back(1).await.unwrap();
    assert_eq!(stored_secret(&client).await.unwrap(), r#"{"value":"two"}"#);
    assert_eq!(client.running("key").await, Value::Null);
}

async fn a_secret_is_replaced_whatever_the_draft_holds(harness: &Harness) {
    let client = Client::of(&harness.store);
    client.save(rest("api", "<Page|Which>")).await.unwrap();
    assert_eq!(client.apply(secret("new")).await.unwrap().latest_version, 0);
    assert_eq!(stored_secret(&client).await.unwrap(), r#"{"value":"new"}"#);
}

async fn a_secret_must_be_complete_and_stays_while_it_is_used(harness: &Harness) {
    let client = Client::of(&harness.store);
    assert_refused(client.save(secret("<Key|Yours>")).await, Code::InvalidArgument, "`Key`");
    let indirect = json!({"kind": "Secret", "id": "key", "valueEnv": "PATH"});
    assert_refused(client.save(indirect).await, Code::InvalidArgument, "only the command line");
    let user = with_headers([("A", "C.Secret('key', 'text').value"), ("B", "b")]);
    client.apply(json!([secret("one"), user])).await.unwrap();
    assert_refused(client.delete("secret", "key", true).await, Code::FailedPrecondition, "in use by Collector `api`");
    client.delete("collector", "api", true).await.unwrap();
    client.delete("secret", "key", false).await.unwrap();
    assert_eq!(stored_secret(&client).await, None);
    assert_refused(client.roll_back(1).await, Code::FailedPrecondition, "no Secret `key`");
}

async fn no_credential_is_shown_or_stored_in_the_clear(harness: &Harness) {
    let client = Client::of(&harness.store);
    let objects = json!([secret("marker-secret"), with_headers([("A", "marker-a"), ("B", "marker-b")])]);
    let saved = client.save(objects).await.unwrap();
    let listed = answer(client.public().list_objects(ListObjectsRequest::default()).await);
    assert_eq!(listed.objects.len(), 2);
    let shown = format!("{saved:?} {listed:?} {:?} {:?}", client.diff().await, client.get("secret", "key").await);
    assert!(!shown.contains("marker"), "{shown}");

    let sql = "SELECT object FROM config_objects UNION ALL SELECT secret FROM config_objects \
        UNION ALL SELECT object FROM config_live";
    let rows: Vec<(Vec<u8>,)> = harness.store.db.read().await.unwrap().rows(sql, args![]).await.unwrap();
    assert_eq!(rows.len(), 5);
    assert!(rows.iter().all(|(bytes,)| !String::from_utf8_lossy(bytes).contains("marker")));
}

async fn applying_an_export_keeps_the_stored_credentials(harness: &Harness) {
    let client = Client::of(&harness.store);
    let collector = with_headers([("A", "marker-a"), ("B", "marker-b")]);
    client.apply(json!([secret("one"), collector])).await.unwrap();
    let edited = with(client.export("collector", "api").await, "ttl", json!("1h"));
    client.apply(json!([edited, client.export("secret", "key").await])).await.unwrap();
    assert_eq!(client.running("api").await, with(collector, "ttl", json!("1h")));
    assert_eq!(stored_secret(&client).await.unwrap(), r#"{"value":"one"}"#);
    assert_refused(client.apply(with(edited, "id", json!("copy"))).await, Code::InvalidArgument, "no value is stored");
}

async fn a_diff_says_which_credential_changed(harness: &Harness) {
    let client = Client::of(&harness.store);
    client.apply(with_headers([("A", "marker-a"), ("B", "marker-b")])).await.unwrap();
    for (headers, changed) in [([("A", "marker-a"), ("B", "marker-c")], 1), ([("B", "marker-b"), ("A", "marker-a")], 0)]
    {
        client.save(with_headers(headers)).await.unwrap();
        let patch = client.diff().await.remove(0).patch;
        assert!(patch.matches("(changed)").count() == changed && !patch.contains("marker"), "{patch}");
    }
}
