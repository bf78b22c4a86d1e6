use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::{MARK, Redactor, redact, restore};

/// Objects with a `marker-NN` in each place where a credential can be.
fn full_of_credentials() -> Vec<Object> {
    let pair = |name: &str, value: &str| json!({"name": name, "value": value});
    objects([
        rest(json!({
            "collectUrl": "`https://me:marker-01@api.test/logs?limit=5&api_key=marker-02&page=${page}`",
            "collectMethod": "post_with_body",
            "collectBody": r#"`{"query": "all", "clientSecret": "marker-03", "note": "${password}"}`"#,
            "collectRequestHeaders": [
                pair("X-Custom", "'marker-04'"), pair("X-Team", "'blue'"), pair("Accept", "application/json"),
                pair("Authorization", "`Basic ${C.Encode.base64('me:marker-05')}`"),
            ],
            "safeHeaders": ["x-team"],
            "collectRequestParams": [pair("access_token", "marker-06"), pair("pageToken", "`${__e['paging.next']}`")],
            "authentication": "oauth", "loginUrl": "'https://api.test/token?sig=' + 'marker-07'",
            "clientSecretParamValue": "marker-08",
            "authRequestParams": [pair("grant_type", "refresh_token"), pair("refresh_token", "'marker-09'")],
            "discovery": {
                "discoverType": "http", "discoverMethod": "post_with_body", "discoverBody": "<a><Password>marker-10</Password></a>",
                "discoverUrl": "https://api.test/hooks/marker11x22y33z44a55b66c77d/list",
            },
        })),
        with(rest(json!({"authentication": "basic", "username": "marker-12"})), json!({"id": "key-as-name"})),
        json!({"id": "h", "stringBuilders": ["method"], "headerExpression": "C.Crypto.createHmac(f(a, b), 'marker-13', 'sha1')"}),
        json!({
            "kind": "Destination", "id": "d", "type": "s3", "bucket": "b", "awsAuthenticationMethod": "manual",
            "awsApiKey": "marker-14", "awsSecretKey": "marker-15",
        }),
        json!({"id": "script", "collector": {"type": "script", "conf": {"discoverScript": "date -u +%H:%M", "collectScript":
            "curl -H 'X-Api-Key: marker-19' -H \"Authorization: Token marker-20\" -H \"X-Token: Bearer $FROM_ENV\" \
             -H 'X-Key: a$marker-24' -u 'bob:$ marker-25' -ual:marker-26 -u admin:marker-21 h | tool --password marker-22 --secret 'two marker-23' --limit 7",
        }}}),
        json!({"kind": "Secret", "id": "s", "value": "marker-16"}),
        json!({"kind": "Variable", "id": "vendor_token", "value": "marker-17"}),
        with(
            rest(json!({"collectMethod": "post_with_body", "collectBody": {"auth": {"password": "marker-18"}}})),
            json!({"id": "body-as-object"}),
        ),
    ])
}

fn redactor_for(objects: &[Object]) -> Redactor {
    let redactor = Redactor::new();
    redactor.add_catalog(&Catalog::ready(objects).unwrap());
    redactor
}

#[test]
fn an_export_shows_no_credential_and_keeps_the_rest() {
    let exported: String = full_of_credentials().iter().map(|object| redact(object).body.to_string()).collect();
    assert!(!exported.contains("marker") && !exported.contains("application/json"), "{exported}");
    for kept in
        ["'blue'", "limit=5", "page=${page}", "paging.next", "${password}", r#""value":"refresh_token""#, "/list"]
    {
        assert!(exported.contains(kept), "no {kept} in {exported}");
    }
    assert!(["+%H:%M", "Bearer $FROM_ENV", "--limit 7"].iter().all(|kept| exported.contains(kept)), "{exported}");
}

#[test]
fn credentials_in_unused_unknown_and_unreadable_fields_are_redacted_too() {
    let conf = json!({"authentication": "none", "password": "marker", "apiKey": "marker", "collectRequestHeaders": {"X": "marker"}});
    let connection = json!({"databaseType": "sqlserver", "connectionString": "Server=db;Pwd=marker", "configObj": "{\"password\": \"marker\"}"});
    let unknown = collector("database", json!({"connectionString": "postgres://u:marker@db/x"}));
    for body in [with(rest(conf), json!({"savedState": {"token": "marker"}})), connection, unknown] {
        assert!(!redact(&object(body)).body.to_string().contains("marker"));
    }
}

#[test]
fn an_export_keeps_its_placeholders() {
    let template = object(rest(
        json!({"collectUrl": "https://h/?key=<Key|Yours>", "authentication": "token", "token": "<Token|>"}),
    ));
    assert_eq!(redact(&template), template);
}

#[test]
fn applying_an_export_keeps_the_stored_values() {
    for stored in full_of_credentials() {
        let mut exported = redact(&stored);
        assert_eq!(redact(&exported).body, exported.body);
        restore(&mut exported, Some(&stored)).unwrap();
        assert_eq!(exported.body, stored.body);
    }
}

#[test]
fn an_export_can_be_edited_around_its_marks() {
    let stored = &full_of_credentials()[0];
    let edit = |object: &mut Object, url: String| {
        let conf = &mut object.body["collector"]["conf"];
        conf["collectRequestHeaders"].as_array_mut().unwrap().reverse();
        conf["clientSecretParamValue"] = json!("new");
        conf["collectUrl"] = json!(url);
    };
    let url = |password: &str, key: &str| format!("`https://me:{password}@api.test/v2?api_key={key}&limit=9`");
    let (mut edited, mut expected) = (redact(stored), stored.clone());
    edit(&mut edited, url(MARK, MARK));
    edit(&mut expected, url("marker-01", "marker-02"));
    restore(&mut edited, Some(stored)).unwrap();
    assert_eq!(edited.body, expected.body);
}

#[test]
fn an_entry_of_a_list_keeps_its_own_credential_or_is_refused() {
    let hooks = |urls: &[&str]| {
        let urls: Vec<_> = urls.iter().map(|url| json!({"url": url.replace('*', MARK)})).collect();
        object(json!({"kind": "Destination", "id": "d", "type": "webhook", "urls": urls}))
    };
    let [a, b, b2, new] = ["https://a/one", "https://b/two", "https://b/three", "https://new/four"];
    for (edited, expected) in [
        (&["https://b/*", "https://b/*"][..], Some(&[b, b2][..])),
        (&["https://b/*", "https://b/*", "https://a/*"], Some(&[b, b2, a])),
        (&[new, "https://a/*"], Some(&[new, a])),
        (&["https://a/*", new, "https://b/*"], Some(&[a, new, b2])),
        (&["https://b/*", "https://moved/*", "https://b/*"], Some(&[b, "https://moved/one", b2])),
        (&["https://a/*", "https://b/*"], None),
        (&["https://b/*", "https://a/*", new], None),
        (&["https://moved/*", new, new], None),
    ] {
        let mut edited = hooks(edited);
        let restored = restore(&mut edited, Some(&hooks(&[a, b, b2]))).map(|()| edited.body);
        assert_eq!(restored.ok(), expected.map(|urls| hooks(urls).body));
    }
}

#[test]
fn a_mark_with_nothing_stored_is_an_error_and_cannot_run() {
    let stored = &full_of_credentials()[0];
    assert!(restore(&mut redact(stored), None).is_err());
    assert!(Catalog::ready(&[redact(stored)]).unwrap_err().to_string().contains("is redacted"));
    // Renaming a header to a safe one must not bring its value to light.
    let mut renamed = redact(stored);
    renamed.body["collector"]["conf"]["collectRequestHeaders"][0]["name"] = json!("X-Team");
    let problems = restore(&mut renamed, Some(stored)).unwrap_err().0;
    assert_eq!(problems[0].path, "collector.conf.collectRequestHeaders[0].value");
}

#[test]
fn the_plain_word_is_no_mark() {
    let mut template = object(rest(json!({"collectRequestHeaders": [{"name": "Key", "value": "REDACTED"}]})));
    restore(&mut template, None).unwrap();
    assert!(Catalog::ready(&[template]).is_ok());
}

#[test]
fn logs_lose_every_credential_of_the_catalog() {
    let redactor = redactor_for(&full_of_credentials());
    for marker in
        (1..=18).map(|n| if n == 11 { "marker11x22y33z44a55b66c77d".into() } else { format!("marker-{n:02}") })
    {
        assert_eq!(redactor.clean(&format!("bad key {marker}.")), "bad key [redacted].");
    }
    let line = "GET https://api.test/logs?limit=5 Accept: application/json X-Team: blue grant_type=refresh_token";
    assert_eq!(redactor.clean(line), line);
}

#[test]
fn trivial_values_leave_logs_alone() {
    let redactor =
        redactor_for(&objects([rest(json!({"authentication": "basic", "username": "u", "password": "pass"}))]));
    ["u", "true", "Bearer", "application/json", ""].into_iter().for_each(|value| redactor.add(value));
    let line = "run true through passthru, Bearer application/json";
    assert_eq!(redactor.clean(line), line);
    assert_eq!(redactor.clean("p=pass&q%3Dpass"), "p=[redacted]&q%3D[redacted]");
}

#[test]
fn the_parts_of_a_credential_are_hidden_too() {
    let redactor = Redactor::new();
    redactor.add("SSWS marker-one");
    redactor.add(r#"{"private_key": "line\nmarker-two", "client_email": "me@example.test"}"#);
    let cleaned = redactor.clean(r#"marker-one "line\nmarker-two" me@example.test"#);
    assert_eq!(cleaned, r#"[redacted] "[redacted]" me@example.test"#);
}

#[test]
fn neither_errors_nor_debug_output_quote_a_credential() {
    let sound = full_of_credentials();
    let all = Catalog::ready(&sound).unwrap();
    let parts = (&all.collectors, &all.destinations, &all.hmac_functions, &all.secrets, &all.credentials);
    assert!(!format!("{sound:?} {all:?} {parts:?} {:?}", redactor_for(&sound)).contains("marker"));
    let faulty = objects([
        rest(json!({
            "authentication": "google_oauth", "serviceAccountCredentials": "{marker", "scopes": "a", "pasword": "marker",
            "collectRequestHeaders": [{"name": "a", "value": "'marker"}, "marker"], "timeout": "marker", "collectMethod": "marker",
        })),
        json!({"kind": "Secret", "value": ["marker"]}),
    ]);
    let problems = check(&faulty);
    assert!(problems.len() == 7 && !format!("{problems:?}").contains("marker"), "{problems:#?}");
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_secret_is_hidden_in_every_encoding(secret in r#"[a-z]{4}[ a-z%+/&="\\é😀]{4,20}[a-z]"#, user in "[a-z]{0,5}") {
        let redactor = Redactor::new();
        redactor.add(&secret);
        let escaped = utf8_percent_encode(&secret, NON_ALPHANUMERIC).to_string();
        let quoted = json!(secret).to_string();
        let in_json = &quoted[1..quoted.len() - 1];
        for form in [&secret, &escaped, &escaped.to_lowercase(), &escaped.replace("%20", "+"), in_json, &in_json.replace('/', r"\/")] {
            prop_assert_eq!(redactor.clean(&format!("<{form}>")), "<[redacted]>");
        }
        let cleaned = redactor.clean(&STANDARD.encode(format!("{user}:{secret}")));
        let (_, after) = cleaned.split_once("[redacted]").unwrap();
        prop_assert!(after.len() <= 3, "{cleaned}");
    }

    #[test]
    fn any_text_survives_the_round_trip(text in r#"(key|token|a|=|:|&|"|'|`|\\|\$\{|\}|<|>|/|@|é| |1|://|Bearer ){0,24}"#) {
        let stored = object(rest(json!({"collectUrl": text, "collectRequestParams": [{"name": "key", "value": text}]})));
        let mut exported = redact(&stored);
        restore(&mut exported, Some(&stored)).unwrap();
        prop_assert_eq!(exported.body, stored.body);
    }
}

#[test]
fn a_password_in_json_text_is_hidden_as_the_server_decodes_it() {
    let conf = json!({"collectMethod": "post_with_body", "collectBody": r#"`{"password": "marker\\\"one"}`"#});
    assert_eq!(redactor_for(&objects([rest(conf)])).clean(r#"bad: marker"one"#), "bad: [redacted]");
}

#[test]
fn an_export_hides_a_webhooks_path_and_applying_it_keeps_that() {
    let hook = |url: &str| {
        object(json!({"kind": "Destination", "id": "d", "type": "webhook", "url": url, "urls": [{"url": url}]}))
    };
    for (url, shown) in [
        ("https://h/services/T1/marker?wait=1", format!("https://h/{MARK}?wait=1")),
        ("'https://h:8/marker11x22y33z44a55b66c77d'", format!("'https://h:8/{MARK}'")),
        ("`${C.vars.origin}/marker/${C.vars.team}`", format!("`${{C.vars.origin}}/{MARK}`")),
        ("`https://h/${C.Secret('hook').value}`", "`https://h/${C.Secret('hook').value}`".into()),
        ("https://h/in/<Token|Yours>", "https://h/in/<Token|Yours>".into()),
        ("https://h?to=a/b", "https://h?to=a/b".into()),
    ] {
        assert_eq!(redact(&hook(url)).body, hook(&shown).body);
        let mut moved = hook(&shown.replace("//h", "//other"));
        restore(&mut moved, Some(&hook(url))).unwrap();
        assert_eq!(moved.body, hook(&url.replace("//h", "//other")).body);
    }
}
