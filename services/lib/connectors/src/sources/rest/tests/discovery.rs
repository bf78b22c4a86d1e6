//! How results become items.

use serde_json::{Value, json};

use crate::Failure;
use crate::http::MAX_PARSED_BYTES;
use crate::http::mock::{Job, Reply, Server};

fn by_http(api: &Server, mut discovery: Value) -> Value {
    discovery["discoverType"] = "http".into();
    discovery["discoverUrl"] = format!("{}/list", api.url).into();
    json!({"discovery": discovery})
}

async fn items(body: impl Into<String>, discovery: Value) -> Result<Value, Failure> {
    let body = body.into();
    let api = Server::start(move |_| Reply::new(200, body.clone())).await;
    Ok(Job::rest(&api, by_http(&api, discovery))
        .discover()
        .await?
        .into_iter()
        .map(|item| Value::Object(item.fields))
        .collect())
}

fn at(field: &str) -> Value {
    json!({"discoverDataField": field})
}

fn with_code(field: &str, code: &str) -> Value {
    json!({"discoverDataField": field, "enableDiscoverCode": true, "formatResultCode": code})
}

#[tokio::test]
async fn each_format_gives_the_same_items() {
    let xml = "<reply><list><entry><id>a</id></entry><entry><id>b</id></entry></list></reply>";
    for (body, discovery) in [
        (r#"["a", null, {"id": "b"}]"#, at("")),
        ("\u{feff}{\"x\": [1], \"a.b\": {\"c\": [\"a\", \"b\"], \"d\": 1}, \"z\": {}}", at("a.b.c")),
        ("{\"id\": \"a\"}\r\n\r\n{\"id\": \"b\"}\r\n", at("")),
        ("{\"ids\": [\"a\"]}\n{\"ids\": [\"b\"]}", at("ids")),
        ("a\r\n\r\nb", at("")),
        (xml, at("reply.list.entry")),
        (xml, at("list")),
        ("<ids><id>a</id><id>b</id></ids>", at("")),
        (r#"[{"n": "a"}, {"n": "b"}]"#, with_code("out", "__e.out = __e.map(entry => entry.n) // names")),
        (r#"["a"]"#, with_code("", "__e.push('b'); return")),
        (r#"{"s": "a b"}"#, with_code("", "__e = __e.s.split(' ')")),
    ] {
        assert_eq!(items(body, discovery).await.unwrap(), json!([{"id": "a"}, {"id": "b"}]), "{body}");
    }
}

#[tokio::test]
async fn an_object_is_one_item_an_array_is_data_and_digits_are_kept() {
    assert_eq!(items(r#"{"ids": [1, 2]}"#, at("")).await.unwrap(), json!([{"ids": [1, 2]}]));
    assert_eq!(items("<r><e><id>a</id></e></r>", at("r.e")).await.unwrap(), json!([{"id": "a"}]));
    assert_eq!(items("[[1]]", at("")).await.unwrap(), json!([{"id": [1], "data": [1]}]));
    let id = 30_000_000_000_000_001_u64;
    assert_eq!(items(format!("[{id}]"), with_code("", "")).await.unwrap(), json!([{"id": id}]));
}

#[tokio::test]
async fn an_empty_list_is_no_items_and_a_missing_one_is_a_failure() {
    for (body, field) in [
        ("", "ids"),
        ("{}", "ids"),
        (r#"{"ids": null}"#, "ids"),
        (r#"{"ids": []}"#, "ids"),
        ("<r><ids/></r>", "ids.id"),
        ("<r><ids/></r>", "ids"),
    ] {
        assert_eq!(items(body, at(field)).await.unwrap(), json!([]), "{body}");
    }
    let strict = |format| json!({"enableStrictDiscoverParsing": true, "discoverResponseFormat": format});
    for (body, discovery, expected) in [
        (r#"{"error": "denied"}"#, at("ids"), r#"no "ids""#),
        (r#"{"ids": [1, 2"#, at("ids"), "cut short"),
        (r#"{"ids": [1, 2], "more": "#, at("ids"), "cut short"),
        ("<!DOCTYPE html><html></html>", at(""), "web page"),
        ("a\nb", strict("json"), "not valid JSON"),
        ("[1]", strict("xml"), "not valid XML"),
        ("[1]", with_code("", "throw new Error('oops')"), "oops"),
    ] {
        let failure = items(body, discovery).await.unwrap_err();
        assert!(failure.message.contains(expected) && failure.message.contains("/list"), "{failure}");
    }
}

#[tokio::test]
async fn a_large_result_streams_unless_code_must_see_all_of_it() {
    let body = format!(r#"{{"pad": "{}", "ids": [1]}}"#, "x".repeat(MAX_PARSED_BYTES));
    assert_eq!(items(body.clone(), at("ids")).await.unwrap(), json!([{"id": 1}]));
    assert!(items(body, with_code("ids", "__e.ids.pop()")).await.unwrap_err().message.contains("16 MiB"));
}

#[tokio::test]
async fn discovery_and_each_item_page_on_their_own() {
    let api = Server::start(|seen| {
        let page = seen.number("cursor");
        let id = if seen.path == "/list" { page + 1 } else { seen.number("item") * 10 + page };
        Reply::page([id], json!({"next": (page == 0).then_some(1)}))
    })
    .await;
    let (cursor, pagination) =
        (json!({"name": "cursor", "value": "`${next}`"}), json!({"type": "response_body", "attribute": ["next"]}));
    let mut conf = by_http(
        &api,
        json!({"discoverDataField": "items", "discoverRequestParams": [cursor], "pagination": pagination}),
    );
    conf["collectRequestParams"] = json!([cursor, {"name": "item", "value": "`${id}`"}]);
    conf["pagination"] = pagination;
    assert_eq!(Job::rest(&api, conf).ids().await, [10, 11, 20, 21]);
}

#[tokio::test]
async fn code_that_drops_items_does_not_disturb_the_offset() {
    let api =
        Server::start(|seen| Reply::page(seen.number("offset")..5.min(seen.number("offset") + 2), json!({}))).await;
    let mut discovery = with_code("items", "__e.items = __e.items.filter(item => item.id > 2)");
    discovery["pagination"] = json!({"type": "request_offset", "limit": 2, "zeroIndexed": true});
    let found = Job::rest(&api, by_http(&api, discovery)).discover().await.unwrap();
    assert_eq!(found.iter().map(|item| &item.fields["id"]).collect::<Vec<_>>(), [3, 4]);
}

#[tokio::test]
async fn an_xml_listing_pages_by_its_own_token() {
    let api = Server::start(|seen| match seen.query("from") {
        None => Reply::new(200, "<List><Entry><Key>a</Key></Entry><Next>n</Next></List>"),
        Some(_) => Reply::new(200, "<List><Entry><Key>b</Key></Entry></List>"),
    })
    .await;
    let discovery = json!({
        "discoverDataField": "List.Entry", "discoverRequestParams": [{"name": "from", "value": "`${Next}`"}],
        "pagination": {"type": "response_body", "attribute": ["Next"]},
    });
    let found = Job::rest(&api, by_http(&api, discovery)).discover().await.unwrap();
    assert_eq!(found.iter().map(|item| &item.fields["Key"]).collect::<Vec<_>>(), ["a", "b"]);
}

#[tokio::test]
async fn an_items_own_state_does_not_hide_the_collectors() {
    let api = Server::start(|_| Reply::page([], json!({}))).await;
    let mut job = Job::rest(
        &api,
        json!({
            "discovery": {"discoverType": "json", "manualDiscoverResult": r#"{"all": [{"state": "open"}]}"#, "discoverDataField": "all"},
            "collectRequestParams": [{"name": "since", "value": "`${state.latestTime}`"}],
        }),
    );
    job.context.state = json!({"latestTime": 5});
    job.ids().await;
    assert_eq!(api.requests()[0].raw_query, "since=5");
}

#[tokio::test]
async fn fields_to_be_removed_stay_out_of_the_debug_log() {
    let api = Server::start(|_| Reply::json(json!([{"awsKey": "marker"}]))).await;
    let mut job = Job::rest(&api, by_http(&api, json!({})));
    job.context.collector.remove_fields = vec!["aws*".into()];
    assert_eq!(job.discover().await.unwrap().len(), 1);
    assert!(!job.log.0.lock().contains("marker"));
}
