//! The S3 collector.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use trawl_expr::Secret;
use trawl_model::config::SourceConf;
use trawl_testkit::Minio;

use super::*;

static MINIO: LazyLock<Minio> = LazyLock::new(Minio::start);

fn set_secret_key(env: &Env, secret_key: &str) {
    let secret =
        Secret { api_key: Some(Minio::ACCESS_KEY.into()), secret_key: Some(secret_key.into()), ..Secret::default() };
    env.set_secrets(BTreeMap::from([("aws".into(), secret)]));
}

fn s3_context(path: &str) -> SourceContext {
    let (bucket, endpoint) = (MINIO.bucket(), MINIO.endpoint());
    let conf = json!({"bucket": bucket, "endpoint": endpoint, "path": path, "awsAuthenticationMethod": "secret", "awsSecret": "aws"});
    let cx = context("s3", conf);
    set_secret_key(&cx.env, Minio::SECRET_KEY);
    cx
}

/// Fills a folder with objects that hold their own names. Gives the bucket and the folder's URL.
async fn fill(folder: &str, names: &[&str]) -> (Store, String) {
    let cx = s3_context("");
    let SourceConf::S3(conf) = &cx.collector.collector.source else { panic!("an S3 collector") };
    let store = Objects::s3(conf, &cx).unwrap().store;
    for name in names {
        store.put(&format!("{folder}/{name}"), name.to_string()).await.unwrap();
    }
    let url = store.url(folder);
    (store, url)
}

#[tokio::test]
async fn prefixes_are_pruned_by_range_and_filter() {
    let wanted = "dt=2024-06-12/web 1/deep/a.log";
    let (_, root) = fill("pruned", &["dt=2024-06-11/web 1/a.log", wanted, "dt=2024-06-12/web2/a.log", "other"]).await;
    let cx = s3_context("/pruned/${_time:dt=%Y-%m-%d}/${host}/");
    let found = discover(SourceContext { listing_range: june_12(), filter: Some("host != 'web2'".into()), ..cx }).await;
    assert_eq!(found.under(&root), [wanted]);
    let part = found.collect(0).await.unwrap();
    assert_eq!((part.text.as_str(), part.fields, part.may_grow), (wanted, json!({"host": "web 1"}), false));
    assert_eq!(part.source, format!("s3://trawl/pruned/{wanted}"));
}

#[tokio::test]
async fn a_path_is_a_folder_or_else_an_object_or_else_the_start_of_keys() {
    let (_, root) = fill("named", &["app/a", "app.log", "app.log.1", "apple/b", "apps-out/c"]).await;
    for (path, expected) in [
        ("named/app", &["app/a"][..]),
        ("named/app.log", &["app.log"]),
        ("named/ap", &["app.log", "app.log.1", "app/a", "apple/b"]),
    ] {
        let found = discover(SourceContext { outputs: vec![format!("{root}/apps-out")], ..s3_context(path) }).await;
        assert_eq!(found.under(&root), expected);
        assert_eq!(found.collect(0).await.unwrap().text, expected[0]);
    }
}

#[tokio::test]
async fn a_prefix_with_nothing_under_it_has_no_items() {
    assert!(discover(s3_context("not-yet/")).await.under("").is_empty());
    fill("quiet", &["other"]).await;
    assert!(discover(s3_context("quiet/app-${n}.log")).await.under("").is_empty());
}

#[tokio::test]
async fn an_object_replaced_after_listing_is_read_as_it_is_and_not_deleted() {
    let (store, root) = fill("replaced", &["a", "b"]).await;
    let found = discover(s3_context("replaced")).await;
    store.put("replaced/a", "A").await.unwrap();
    assert_eq!(found.collect(0).await.unwrap().text, "A");
    for index in [0, 1, 1] {
        found.remove(index).await;
    }
    assert_eq!(discover(s3_context("replaced")).await.under(&root), ["a"]);
}

#[tokio::test]
async fn a_replaced_secret_applies_to_a_running_job() {
    fill("secret", &["a"]).await;
    let cx = s3_context("secret");
    let found = discover(cx.clone()).await;
    set_secret_key(&cx.env, "revoked");
    assert_eq!(found.collect(0).await.unwrap_err().fault, Fault::Transient);
    set_secret_key(&cx.env, Minio::SECRET_KEY);
    assert_eq!(found.collect(0).await.unwrap().text, "a");
}
