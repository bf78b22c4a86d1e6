use serde_json::json;

use crate::http::mock::{Job, Reply, Server, Then};

#[tokio::test]
async fn every_endpoint_gives_one_event_whether_it_answers_or_not() {
    let api = Server::start(|seen| match seen.path.as_str() {
        "/up" => Reply::new(200, "fine\nsince 2020-01-01"),
        "/large" => Reply { then: Then::Hang, ..Reply::new(200, "x".repeat(1 << 20)) },
        "/cut" => Reply { then: Then::Cut, ..Reply::new(200, "") },
        _ => Reply::new(404, "gone"),
    })
    .await;
    let discovery = json!({"discoverType": "list", "itemList": ["up", "large", "missing", "cut"]});
    let conf = json!({"discovery": discovery, "collectUrl": format!("`{}/${{id}}`", api.url)});
    let events = Job::new("health_check", conf, &[], Vec::new()).run().await.unwrap().records();

    let [up, large, missing, cut] = events.as_slice() else { panic!("{events:?}") };
    assert_eq!(
        [&up["statusCode"], &up["body"], &up["method"]],
        [&json!(200), &json!("fine\nsince 2020-01-01"), &json!("get")]
    );
    assert_eq!(large["body"].as_str().unwrap().len(), super::BODY_BYTES);
    assert!(missing["statusCode"] == 404 && missing["error"].as_str().unwrap().ends_with("gone"));
    assert!(cut.get("statusCode").is_none() && cut["error"].is_string() && cut["url"] == format!("{}/cut", api.url));
    assert!(events.iter().all(|event| event["elapsedMS"].is_u64() && event["_time"].is_number()));
}

#[tokio::test]
async fn checks_are_authenticated_only_on_request_and_echoed_secrets_are_hidden() {
    let api = Server::start(|seen| Reply::new(200, seen.header("authorization").unwrap_or("anonymous"))).await;
    for (authenticate, expected) in [(false, "anonymous"), (true, "Basic ***")] {
        let conf = json!({"collectUrl": api.url, "authentication": "basic", "username": "u", "password": "hunter22", "authenticateCollect": authenticate});
        assert_eq!(Job::new("health_check", conf, &[], Vec::new()).run().await.unwrap().records()[0]["body"], expected);
    }
}
