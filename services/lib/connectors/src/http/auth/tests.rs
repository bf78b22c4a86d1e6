use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::signature::{KeyPair, RSA_PKCS1_2048_8192_SHA256, RsaKeyPair, UnparsedPublicKey};
use aws_lc_rs::{hmac, rsa};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use futures::future::join_all;
use serde_json::{Value, json};
use tokio::sync::Notify;

use crate::Fault;
use crate::http::mock::{Group, Job, Reply, Seen, Server, until};

/// Issues `token-0`, `token-1` and so on at `/token`, with the members of `extra`, and lets `answer` serve the rest.
async fn vendor(
    extra: impl Fn(usize) -> Value + Send + Sync + 'static,
    answer: impl Fn(&Seen) -> Reply + Send + Sync + 'static,
) -> Server {
    let issued = AtomicUsize::new(0);
    Server::start(move |seen| {
        if seen.path != "/token" {
            return answer(seen);
        }
        let number = issued.fetch_add(1, Ordering::SeqCst);
        let mut grant = extra(number);
        grant["access_token"] = format!("token-{number}").into();
        Reply::json(grant)
    })
    .await
}

fn one_event(_: &Seen) -> Reply {
    Reply::page([1], json!({}))
}

fn oauth(api: &Server, secret: &str) -> Value {
    json!({
        "authentication": "oauth", "loginUrl": format!("{}/token", api.url), "clientSecretParamValue": secret,
        "tokenRespAttribute": "access_token",
    })
}

fn refreshing(api: &Server, secret: &str) -> Value {
    let mut conf = oauth(api, secret);
    conf["authRequestParams"] =
        json!([{"name": "grant_type", "value": "refresh_token"}, {"name": "refresh_token", "value": "refresh-0"}]);
    conf
}

fn logins(api: &Server) -> Vec<Seen> {
    api.requests().into_iter().filter(|seen| seen.path == "/token").collect()
}

fn authorizations(api: &Server) -> Vec<String> {
    api.requests().iter().filter_map(|seen| Some(seen.header("authorization")?.to_owned())).collect()
}

#[tokio::test]
async fn stored_secrets_serve_each_scheme() {
    let api = vendor(|_| json!({}), one_event).await;
    let secrets = vec![
        json!({"kind": "Secret", "id": "pair", "username": "u", "password": "p"}),
        json!({"kind": "Secret", "id": "text", "value": "s&t"}),
    ];
    let login_url = format!("{}/token", api.url);
    for conf in [
        json!({"authentication": "basicSecret", "credentialsSecret": "pair"}),
        json!({"authentication": "loginSecret", "credentialsSecret": "pair", "loginUrl": login_url}),
        json!({"authentication": "oauthSecret", "textSecret": "text", "loginUrl": login_url}),
    ] {
        Job::rest_with(&api, conf, secrets.clone()).ids().await;
    }
    assert_eq!(authorizations(&api), ["Basic dTpw", "Bearer token-0", "Bearer token-1"]);
    let bodies: Vec<_> = logins(&api).into_iter().map(|seen| seen.body).collect();
    assert_eq!(bodies, [r#"{"username":"u","password":"p"}"#, "client_secret=s%26t"]);
}

#[tokio::test]
async fn a_password_stays_text_in_a_login_body() {
    let (api, password) = (vendor(|_| json!({}), one_event).await, r#"a"&b+\%41"#);
    for body in [r#"`{"password": "${password}"}`"#, "`password=${password}`", "`password=${C.Encode.uri(password)}`"] {
        let conf = json!({"authentication": "login", "loginUrl": format!("{}/token", api.url), "username": "u", "password": password, "loginBody": body});
        Job::rest(&api, conf).ids().await;
    }
    let logins = logins(&api);
    assert_eq!(logins[0].json()["password"], password);
    for form in &logins[1..] {
        assert_eq!(form.form("password").unwrap(), password);
        assert_eq!(form.header("content-type"), Some("application/x-www-form-urlencoded"));
    }
}

#[tokio::test]
async fn a_token_may_be_nested_plain_text_or_a_header_and_go_anywhere_in_a_request() {
    let api = Server::start(|seen| match seen.path.as_str() {
        "/nested" => Reply::json(json!({"data": {"jwt": "marker"}})),
        "/text" => Reply::new(200, "marker\n"),
        "/header" => Reply::new(200, "").with("Authorization", "Bearer marker"),
        _ => one_event(seen),
    })
    .await;
    for (path, key, value) in [
        ("nested", "tokenRespAttribute", json!("data.jwt")),
        ("text", "password", json!("")),
        ("header", "getAuthTokenFromHeader", json!(true)),
    ] {
        let job = Job::rest(
            &api,
            json!({
                "authentication": "login", "loginUrl": format!("{}/{path}", api.url), key: value,
                "authHeaderKey": "X-Session", "authHeaderExpr": "`id ${token}`",
                "collectRequestParams": [{"name": "t", "value": "`${authToken}`"}],
            }),
        );
        job.ids().await;
        let seen = api.requests().pop().unwrap();
        assert_eq!((seen.header("x-session"), seen.raw_query.as_str()), (Some("id marker"), "t=marker"));
        assert!(!job.log.0.lock().contains("marker"));
    }
}

#[tokio::test]
async fn many_tasks_on_two_executors_share_one_token_and_one_renewal() {
    let api = vendor(
        |_| json!({}),
        |seen| match seen.header("authorization") {
            Some("Bearer token-0") => Reply::new(401, "revoked"),
            _ => one_event(seen),
        },
    )
    .await;
    let group = Arc::new(Group::default());
    let executors = [(); 2].map(|()| Job::rest(&api, oauth(&api, "secret")).in_group(&group));
    join_all((0..20).map(|task| executors[task % 2].ids())).await;
    assert_eq!(logins(&api).len(), 2);
}

#[tokio::test]
async fn a_second_401_fails_the_task() {
    let api = vendor(|_| json!({}), |_| Reply::new(401, "no")).await;
    assert_eq!(Job::rest(&api, oauth(&api, "secret")).failure().await.fault, Fault::Transient);
    assert_eq!(authorizations(&api), ["Bearer token-0", "Bearer token-1"]);
}

#[tokio::test]
async fn a_token_that_expires_during_a_wait_is_renewed_before_the_retry() {
    let api = vendor(
        |number| json!({"expires_in": if number == 0 { "0.2" } else { "3600" }}),
        |seen| match seen.index {
            1 => Reply::new(429, "").with("Retry-After", "0.3"),
            _ => one_event(seen),
        },
    )
    .await;
    Job::rest(&api, oauth(&api, "secret")).ids().await;
    assert_eq!(authorizations(&api), ["Bearer token-0", "Bearer token-1"]);
}

#[tokio::test]
async fn other_credentials_or_another_login_url_get_their_own_token() {
    let (api, group) = (vendor(|_| json!({}), one_event).await, Arc::new(Group::default()));
    let mut moved = oauth(&api, "first");
    moved["loginUrl"] = format!("{}/token?tenant=2", api.url).into();
    let mut signed = oauth(&api, "first");
    signed["authRequestParams"] = json!([{"name": "assertion", "value": "`${Math.random()}`"}]);
    for conf in [oauth(&api, "first"), oauth(&api, "second"), moved, oauth(&api, "first"), signed.clone(), signed] {
        Job::rest(&api, conf).in_group(&group).ids().await;
    }
    assert_eq!(authorizations(&api), [0, 1, 2, 0, 3, 3].map(|number| format!("Bearer token-{number}")));
}

#[tokio::test]
async fn each_refresh_token_is_used_once_even_after_the_client_secret_changes() {
    let api =
        vendor(|number| json!({"expires_in": 0, "refresh_token": format!("refresh-{}", number + 1)}), one_event).await;
    let group = Arc::new(Group::default());
    let jobs = ["old", "old", "new"].map(|secret| Job::rest(&api, refreshing(&api, secret)).in_group(&group));
    join_all(jobs.iter().map(Job::ids)).await;
    let used: Vec<_> = logins(&api).iter().map(|seen| seen.form("refresh_token").unwrap()).collect();
    assert_eq!(used, ["refresh-0", "refresh-1", "refresh-2"]);
}

#[tokio::test]
async fn a_rotated_refresh_token_is_stored_although_the_task_was_cancelled_and_the_answer_unusable() {
    let gate = Arc::new(Notify::new());
    let held = gate.clone();
    let api = Server::start(move |_| Reply {
        gate: Some(held.clone()),
        ..Reply::json(json!({"refresh_token": "refresh-1"}))
    })
    .await;
    let group = Arc::new(Group::default());
    let job = Job::rest(&api, refreshing(&api, "secret")).in_group(&group);
    tokio::select! {
        _ = job.run() => panic!("the login was held back"),
        () = until(|| !api.requests().is_empty()) => gate.notify_one(),
    }
    until(|| group.credentials.lock().values().any(|(_, stored)| stored["refreshToken"] == "refresh-1")).await;
}

#[tokio::test]
async fn a_refused_login_is_waited_out_and_not_repeated_by_every_task() {
    let api = Server::start(|seen| Reply::new(400, format!("invalid client in {}", seen.body))).await;
    let job = Job::rest(&api, oauth(&api, "marker&1"));
    for failure in join_all((0..20).map(|_| job.failure())).await {
        assert!(
            failure.fault == Fault::Transient && failure.message.contains("400") && !failure.message.contains("marker")
        );
    }
    assert!(api.requests().len() < 5 && !job.log.0.lock().contains("marker"));
}

#[tokio::test]
async fn a_misnamed_token_attribute_shows_the_keys_and_not_the_token() {
    let api = Server::start(|_| Reply::json(json!({"jwt": "marker"}))).await;
    let failure = Job::rest(&api, oauth(&api, "secret")).failure().await;
    assert!(failure.message.contains(r#"["jwt"]"#) && !failure.message.contains("marker"), "{failure}");
}

#[tokio::test]
async fn a_google_service_account_signs_an_assertion() {
    let api = vendor(|_| json!({"expires_in": 3599}), one_event).await;
    let key = RsaKeyPair::generate(rsa::KeySize::Rsa2048).unwrap();
    let pem = format!(
        "-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----\n",
        BASE64_STANDARD.encode(key.as_der().unwrap().as_ref())
    );
    let token_uri = format!("{}/token", api.url);
    let file = json!({"client_email": "robot@example.com", "private_key": pem, "token_uri": token_uri});
    let conf = json!({"authentication": "google_oauthSecret", "textSecret": "key", "scopes": ["a", "b"], "subject": "admin@example.com"});
    Job::rest_with(&api, conf, vec![json!({"kind": "Secret", "id": "key", "value": file.to_string()})]).ids().await;

    let login = &logins(&api)[0];
    assert_eq!(login.form("grant_type").unwrap(), "urn:ietf:params:oauth:grant-type:jwt-bearer");
    let assertion = login.form("assertion").unwrap();
    let (signed, signature) = assertion.rsplit_once('.').unwrap();
    let decode = |part: &str| BASE64_URL_SAFE_NO_PAD.decode(part).unwrap();
    UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, key.public_key())
        .verify(signed.as_bytes(), &decode(signature))
        .unwrap();
    let claims: Value = serde_json::from_slice(&decode(signed.split_once('.').unwrap().1)).unwrap();
    assert_eq!(
        ["iss", "sub", "scope", "aud"].map(|name| &claims[name]),
        ["robot@example.com", "admin@example.com", "a b", &token_uri]
    );
    assert_eq!(authorizations(&api), ["Bearer token-0"]);
}

#[tokio::test]
async fn an_hmac_function_signs_the_request_as_it_is_sent() {
    let api = Server::start(|seen| Reply::new(403, format!("wrong: {}", seen.header("signature").unwrap()))).await;
    let function = json!({
        "id": "sign", "stringDelim": "'\\n'",
        "stringBuilders": ["method", "urlObj.hostname", "urlObj.pathname + urlObj.search", "headers['x-date']", "body", "''"],
        "headerExpression": "C.Crypto.createHmac(signatureString, 'key', 'sha256', 'hex')",
    });
    let conf = json!({
        "authentication": "hmac", "hmacFunctionId": "sign",
        "collectRequestParams": [{"name": "min", "value": "a b"}, {"name": "max", "value": "2"}],
        "collectRequestHeaders": [{"name": "X-Date", "value": "today"}],
    });
    let failure = Job::rest_with(&api, conf, vec![function]).failure().await;
    let signed = "GET\n127.0.0.1\n/logs?max=2&min=a%20b\ntoday\n";
    let expected = hex::encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, b"key"), signed.as_bytes()));
    assert_eq!(api.requests()[0].header("signature"), Some(expected.as_str()));
    assert!(!failure.message.contains(&expected));
}
