//! Requests, retries, redirects and secrecy, seen through the REST collector.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use serde_json::json;
use trawl_expr::Secret;

use super::mock::{Group, Job, Reply, Server, Then, until};
use crate::{Fault, Item, Policy};

const MARKER: &str = "marker+7c1f/9e";

async fn one_event() -> Server {
    Server::start(|_| Reply::page([1], json!({}))).await
}

fn secret() -> serde_json::Value {
    json!({"kind": "Secret", "id": "key", "value": MARKER})
}

#[tokio::test]
async fn parameters_are_encoded_left_out_or_overridden_by_the_url() {
    let api = one_event().await;
    let mut job = Job::rest(
        &api,
        json!({
            "collectUrl": format!("`{}/logs?own=1`", api.url),
            "collectRequestParams": [
                {"name": "own", "value": "2"},
                {"name": "q", "value": "'a b&c=+'"},
                {"name": "from", "value": "`${earliest}`"},
                {"name": "to", "value": "`${latest}`"},
                {"name": "thrown", "value": "new Date(latest).toISOString()"},
                {"name": "since", "value": "`${state.id}`"},
                {"name": "tag", "value": "['x', 'y']"},
            ],
            "collectRequestHeaders": [{"name": "X-Plain", "value": "a/b"}, {"name": "X-Unset", "value": "`${nothing}`"}],
        }),
    );
    job.context.range.earliest_ms = Some(1_000_500);
    job.context.state = json!({"id": 30_000_000_000_000_001_u64});
    job.ids().await;
    let request = &api.requests()[0];
    assert_eq!(request.raw_query, "own=1&q=a%20b%26c%3D%2B&from=1000.5&since=30000000000000001&tag=x&tag=y");
    assert_eq!((request.header("x-plain"), request.header("x-unset")), (Some("a/b"), None));
    assert!(job.log.0.lock().contains("the expression for thrown is undefined"));
}

#[tokio::test]
async fn each_method_puts_parameters_and_body_in_their_place() {
    let params = json!([{"name": "a", "value": "'1 2'"}, {"name": "b", "value": "['x']"}]);
    let form = json!([{"name": "Content-Type", "value": "application/x-www-form-urlencoded"}]);
    for (mut conf, expected) in [
        (json!({"collectMethod": "post"}), ["POST", "", r#"{"a":"1 2","b":["x"]}"#, "application/json"]),
        (
            json!({"collectMethod": "post", "collectRequestHeaders": form}),
            ["POST", "", "a=1%202&b=x", "application/x-www-form-urlencoded"],
        ),
        (
            json!({"collectMethod": "post_with_body", "collectBody": r#"{"n": 1, "gone": NULL}"#}),
            ["POST", "a=1%202&b=x", r#"{"n":1}"#, "application/json"],
        ),
        (
            json!({"collectMethod": "other", "collectVerb": "'put'", "collectBody": "some text"}),
            ["PUT", "a=1%202&b=x", "some text", "text/plain"],
        ),
    ] {
        let api = one_event().await;
        conf["collectRequestParams"] = params.clone();
        Job::rest(&api, conf).ids().await;
        let seen = &api.requests()[0];
        assert_eq!([&seen.method, &seen.raw_query, &seen.body, seen.header("content-type").unwrap()], expected);
    }
}

#[tokio::test]
async fn an_item_stays_text_in_a_url_and_a_body_and_cannot_add_a_header() {
    let (api, id) = (one_event().await, "a\"&b=#\r\nX-Evil: 1");
    let mut conf = json!({
        "discovery": {"discoverType": "list", "itemList": [id]},
        "collectUrl": format!("`{}/${{id}}/logs?raw=${{id}}&encoded=${{encodeURIComponent(id)}}`", api.url),
        "collectMethod": "post_with_body",
        "collectBody": r#"`{"id": "${id}"}`"#,
    });
    Job::rest(&api, conf.clone()).ids().await;
    let seen = &api.requests()[0];
    assert_eq!(seen.path, "/a%22&b=%23%0D%0AX-Evil:%201/logs");
    assert_eq!([seen.query("raw"), seen.query("encoded")], [Some(id.into()), Some(id.into())]);
    assert_eq!(seen.json(), json!({"id": id}));

    conf["collectRequestHeaders"] = json!([{"name": "X-Id", "value": "`${id}`"}]);
    assert!(Job::rest(&api, conf).failure().await.message.contains("X-Id holds a line break"));
    assert_eq!(api.requests().len(), 1);
}

#[tokio::test]
async fn events_get_their_source_statistics_and_captured_headers() {
    let api = Server::start(|_| Reply::page([1], json!({})).with("X-Follow", "f1")).await;
    let url = api.url.replace("//", "//me:p%40ssword@");
    let fed = Job::rest(&api, json!({"collectUrl": format!("'{url}/logs?type=a'"), "captureHeaders": true}))
        .run()
        .await
        .unwrap();
    let (source, fields) = &fed.parts[0];
    assert_eq!(*source, format!("{}/logs", api.url));
    assert_eq!(fields["__collectStats"]["url"], format!("{}/logs?type=a", api.url));
    assert_eq!(fields["__collectible"]["resHeaders"]["x-follow"], "f1");
    assert_eq!(api.requests()[0].header("authorization"), Some("Basic bWU6cEBzc3dvcmQ="));
}

#[tokio::test]
async fn a_broken_connection_is_retried_without_half_a_page_being_delivered() {
    let api = Server::start(|seen| match seen.index {
        0 => Reply { then: Then::Cut, ..Reply::page([1, 2], json!({})) },
        1 => Reply::new(502, "gateway"),
        _ => Reply::page([1, 2], json!({})),
    })
    .await;
    assert_eq!(Job::rest(&api, json!({})).ids().await, [1, 2]);
    assert_eq!(api.requests().len(), 3);
}

#[tokio::test]
async fn a_refusal_fails_with_its_url_status_and_body_and_the_right_fault() {
    for (status, fault, requests) in
        [(403, Fault::Transient, 1), (404, Fault::Permanent, 1), (503, Fault::Transient, 3), (304, Fault::Permanent, 1)]
    {
        let api = Server::start(move |_| Reply::new(status, if status == 304 { "" } else { "no\nway" })).await;
        let failure = Job::rest(&api, json!({})).failure().await;
        assert!(failure.message.starts_with(&format!("GET {}/logs answered {status}", api.url)), "{failure}");
        assert!(status == 304 || failure.message.ends_with(": no way"), "{failure}");
        assert_eq!((failure.fault, api.requests().len()), (fault, requests));
    }
}

#[tokio::test]
async fn a_rate_limit_holds_back_every_task_and_each_attempt_is_paced() {
    let api = Server::start(|seen| match seen.index {
        0 => Reply::new(429, "").with("Retry-After", "0.3"),
        _ => Reply::page([1], json!({})),
    })
    .await;
    let group = Arc::new(Group::default());
    let job = Job::rest(&api, json!({"maxRequestsPerSecond": 4})).in_group(&group);
    let started = std::time::Instant::now();
    let latecomer = async {
        until(|| job.log.0.lock().contains("trying again")).await;
        job.ids().await;
        started.elapsed()
    };
    let (_, waited) = tokio::join!(job.ids(), latecomer);
    assert!(waited >= Duration::from_millis(300));
    assert!(group.paced.lock().len() >= 3 && group.paced.lock().iter().all(|cost| *cost == Duration::from_millis(250)));
}

#[tokio::test]
async fn a_server_that_hangs_after_its_headers_times_out() {
    let api = Server::start(|_| Reply { then: Then::Hang, ..Reply::new(200, "{") }).await;
    let failure = Job::rest(&api, json!({"timeout": 0.2, "retryRules": {"type": "none"}})).failure().await;
    assert!(failure.fault == Fault::Transient && failure.message.contains("/logs: timed out"), "{failure}");
}

#[tokio::test]
async fn silence_times_out_when_no_timeout_is_set() {
    use super::{Call, Client, Field, Template};
    let api = Server::start(|_| Reply { then: Then::Hang, ..Reply::new(200, "{") }).await;
    let job = Job::rest(&api, json!({"timeout": 0, "retryRules": {"type": "none"}}));
    let template = Template::form(Field::new("url", &api.url), Vec::new(), Vec::new());
    let client =
        Client::new(&job.context, job.context.collector.collector.source.http().unwrap(), [&template]).unwrap();
    let call = Call { silence: Duration::from_millis(100), ..Call::new(&template, Default::default()) };
    assert!(client.send(&call, &job.log).await.err().unwrap().failure.message.contains("sent nothing"));
}

#[tokio::test]
async fn cancelling_a_task_closes_its_socket() {
    let api = Server::start(|_| Reply { then: Then::Hang, ..Reply::new(200, "{") }).await;
    let job = Job::rest(&api, json!({}));
    tokio::select! {
        _ = job.run() => panic!("the server never finished"),
        () = until(|| !api.requests().is_empty()) => {}
    }
    until(|| api.abandoned() == 1).await;
}

#[tokio::test]
async fn no_secret_reaches_a_failure_or_the_debug_log_even_where_the_excerpt_is_cut() {
    let api = Server::start(|seen| {
        let echo = format!("{}{} {:?} {}", "x ".repeat(245), seen.query("k").unwrap(), seen.headers, seen.raw_query);
        Reply::new(400, echo).with("Set-Cookie", "session=marker")
    })
    .await;
    let value = "`${C.Secret('key').value}`";
    let conf = json!({"collectRequestParams": [{"name": "k", "value": value}], "collectRequestHeaders": [{"name": "X-K", "value": value}]});
    let job = Job::rest_with(&api, conf, vec![secret()]);
    let shown = format!("{}\n{}", job.failure().await, job.log.0.lock());
    assert!(shown.contains("request: GET") && shown.contains("response: 400") && !shown.contains("marker"), "{shown}");
}

#[tokio::test]
async fn a_new_secret_applies_at_the_next_request() {
    let api = Server::start(|_| Reply::new(400, "")).await;
    let group = Arc::new(Group::default());
    let conf = json!({"collectRequestParams": [{"name": "k", "value": "C.Secret('key').value"}]});
    let job = Job::rest_with(&api, conf, vec![secret()]).in_group(&group);
    job.failure().await;
    job.context
        .env
        .set_secrets([("key".into(), Secret { value: Some("second-marker".into()), ..Secret::default() })].into());
    job.failure().await;
    assert_eq!(api.requests()[1].query("k").unwrap(), "second-marker");
    assert_eq!(group.secret_refreshes.load(Ordering::SeqCst), 2);
}

fn with_credentials(mut conf: serde_json::Value) -> serde_json::Value {
    let credentials = json!({
        "authentication": "basic", "username": "user", "password": "hunter22",
        "collectRequestHeaders": [{"name": "X-Api-Key", "value": "'k'"}],
        "collectRequestParams": [{"name": "key", "value": "C.Secret('key').value"}],
    });
    conf.as_object_mut().unwrap().extend(credentials.as_object().cloned().unwrap());
    conf
}

#[tokio::test]
async fn credentials_reach_no_other_origin_by_redirect_next_link_or_discovered_url() {
    let other = one_event().await;
    let elsewhere = format!("{}/signed?sig=abc", other.url);
    let api = Server::start(move |seen| match seen.path.as_str() {
        "/moved" => Reply::new(307, "").with("Location", "/redirect"),
        "/redirect" => Reply::new(302, "").with("Location", &elsewhere),
        "/list" => Reply::json(json!([{"url": elsewhere}])),
        _ => Reply::page([], json!({"next": elsewhere})),
    })
    .await;
    for conf in [
        json!({"collectUrl": format!("{}/moved", api.url)}),
        json!({"pagination": {"type": "response_body", "attribute": ["next"]}}),
        json!({"collectUrl": "`${url}`", "discovery": {"discoverType": "http", "discoverUrl": format!("{}/list", api.url)}}),
    ] {
        assert_eq!(Job::rest_with(&api, with_credentials(conf), vec![secret()]).ids().await, [1]);
    }
    assert!(api.requests().iter().all(|seen| seen.header("authorization").is_some()));
    assert_eq!(other.requests().len(), 3);
    for seen in other.requests() {
        assert_eq!(
            (seen.header("authorization"), seen.header("x-api-key"), seen.raw_query.as_str()),
            (None, None, "sig=abc")
        );
    }
}

#[tokio::test]
async fn an_origin_in_a_configured_list_gets_credentials() {
    let api = one_event().await;
    let conf = json!({"collectUrl": "`${id}/logs`", "discovery": {"discoverType": "list", "itemList": [api.url]}});
    Job::rest_with(&api, with_credentials(conf), vec![secret()]).ids().await;
    assert_eq!(api.requests()[0].query("key").unwrap(), MARKER);
}

#[tokio::test]
async fn a_body_or_url_with_credentials_is_not_sent_to_another_origin() {
    let other = one_event().await;
    let elsewhere = other.url.clone();
    let api = Server::start(move |seen| match seen.path.as_str() {
        "/list" => Reply::json(json!([{"url": elsewhere}])),
        _ => Reply::new(307, "").with("Location", &elsewhere),
    })
    .await;
    let discovery = json!({"discoverType": "http", "discoverUrl": format!("{}/list", api.url)});
    for conf in [
        json!({"collectMethod": "post"}),
        json!({"collectUrl": "`${url}/?k=${C.Secret('key').value}`", "discovery": discovery}),
        json!({"collectUrl": "`${url}`", "discovery": discovery, "collectMethod": "post_with_body", "collectBody": "({password})"}),
    ] {
        let failure = Job::rest_with(&api, with_credentials(conf), vec![secret()]).failure().await;
        assert!(failure.message.contains("does not name"), "{failure}");
    }
    assert!(other.requests().is_empty());
}

#[tokio::test]
async fn endless_redirects_and_unusable_urls_fail_for_good() {
    let api = Server::start(|_| Reply::new(302, "").with("Location", "/logs")).await;
    for (url, expected) in [
        (format!("{}/logs", api.url), "redirects"),
        ("`${id}/x`".into(), "is not a URL"),
        ("`${id}`".into(), "gave no value"),
    ] {
        let failure = Job::rest(&api, json!({"collectUrl": url})).failure().await;
        assert!(failure.fault == Fault::Permanent && failure.message.contains(expected), "{failure}");
    }
}

#[tokio::test]
async fn an_unusable_authority_file_is_named_and_plain_http_never_loads_it() {
    let (api, file) = (one_event().await, tempfile::NamedTempFile::new().unwrap());
    let policy = Arc::new(Policy { ca_files: vec![file.path().into()], ..Policy::default() });
    let [mut plain, mut secure] =
        [api.url.clone(), api.url.replace("http:", "https:")].map(|url| Job::rest(&api, json!({"collectUrl": url})));
    (plain.context.policy, secure.context.policy) = (policy.clone(), policy);
    assert_eq!(plain.ids().await, [1]);
    let failure = secure.attempt(&Item::default(), &mut secure.feed()).await.unwrap_err();
    assert!(failure.message.contains(file.path().to_str().unwrap()), "{failure}");
}
