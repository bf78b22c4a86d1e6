//! Paging by offset and by page number.

use serde_json::{Value, json};

use crate::http::mock::{Job, Reply, Server};
use crate::{Fault, Item};

/// Records 0 to `total`, at most `cap` at a time, by zero-based offset or one-based page.
async fn records(total: u64, cap: u64) -> Server {
    Server::start(move |seen| {
        let size = (seen.number("limit") + seen.number("size")).min(cap);
        let start = seen.number("offset") + seen.number("page").saturating_sub(1) * size;
        Reply::page(start..total.min(start + size), json!({"total": total.to_string(), "pages": total.div_ceil(size)}))
            .with("X-Total", total)
    })
    .await
}

fn paging(pagination: Value) -> Value {
    json!({"pagination": pagination})
}

#[tokio::test]
async fn counting_stops_at_the_total_or_else_at_an_empty_page() {
    for (pagination, requests) in [
        (json!({"type": "request_offset", "limit": 3, "zeroIndexed": true}), 4),
        (json!({"type": "request_offset", "limit": 3, "zeroIndexed": true, "totalRecordField": "total"}), 3),
        (json!({"type": "request_offset", "limit": 3, "offset": 0, "totalRecordField": "x-total"}), 3),
        (json!({"type": "request_page", "size": 3}), 4),
        (json!({"type": "request_page", "size": 3, "totalPageField": "pages"}), 3),
        (json!({"type": "request_page", "size": 3, "totalRecordField": "total"}), 3),
    ] {
        let api = records(7, 100).await;
        assert_eq!(Job::rest(&api, paging(pagination.clone())).ids().await, [0, 1, 2, 3, 4, 5, 6], "{pagination}");
        assert_eq!(api.requests().len(), requests, "{pagination}");
    }
}

#[tokio::test]
async fn a_one_based_offset_reaches_the_last_record() {
    let api =
        Server::start(|seen| Reply::page(seen.number("offset")..6.min(seen.number("offset") + 2), json!({"total": 5})))
            .await;
    let conf = paging(json!({"type": "request_offset", "limit": 2, "totalRecordField": "total"}));
    assert_eq!(Job::rest(&api, conf).ids().await, [1, 2, 3, 4, 5]);
}

#[tokio::test]
async fn a_server_that_caps_the_page_size_loses_no_record() {
    for cap in [1, 2] {
        for pagination in [
            json!({"type": "request_offset", "limit": 5, "zeroIndexed": true}),
            json!({"type": "request_page", "size": 5, "totalRecordField": "total"}),
        ] {
            assert_eq!(Job::rest(&records(5, cap).await, paging(pagination)).ids().await, [0, 1, 2, 3, 4]);
        }
    }
}

#[tokio::test]
async fn pages_that_no_rule_breaks_are_counted_by_their_array() {
    let api = records(5, 100).await;
    let conf =
        json!({"collectUrl": api.url, "pagination": {"type": "request_offset", "limit": 3, "zeroIndexed": true}});
    Job::new("rest", conf, &[], Vec::new()).run().await.unwrap();
    assert_eq!(api.requests().iter().map(|seen| seen.number("offset")).collect::<Vec<_>>(), [0, 3, 5]);
}

#[tokio::test]
async fn an_error_object_is_delivered_whole_and_not_paged_for_ever() {
    let api = Server::start(|seen| Reply::json(json!({"error": "denied", "request": seen.index}))).await;
    let fed = Job::rest(&api, paging(json!({"type": "request_page"}))).run().await.unwrap();
    assert_eq!(fed.records(), [json!({"error": "denied", "request": 0})]);
}

#[tokio::test]
async fn a_repeated_page_is_not_delivered_and_fails_if_the_number_is_ignored() {
    let clamping =
        Server::start(|seen| Reply::page(if seen.number("page") == 1 { 0..2 } else { 2..4 }, json!({}))).await;
    let conf = paging(json!({"type": "request_page", "size": 2}));
    assert_eq!(Job::rest(&clamping, conf.clone()).ids().await, [0, 1, 2, 3]);

    let ignoring = Server::start(|_| Reply::page(0..2, json!({}))).await;
    let job = Job::rest(&ignoring, conf);
    let mut fed = job.feed();
    assert!(job.attempt(&Item::default(), &mut fed).await.unwrap_err().message.contains("ignores"));
    assert_eq!(fed.ids(), [0, 1]);
}

#[tokio::test]
async fn a_page_limit_is_incomplete_only_with_pages_left() {
    let conf = paging(json!({"type": "request_offset", "limit": 2, "zeroIndexed": true, "maxPages": 2}));
    assert_eq!(Job::rest(&records(3, 100).await, conf.clone()).ids().await, [0, 1, 2]);

    let api = records(5, 100).await;
    let job = Job::rest(&api, conf);
    let mut fed = job.feed();
    assert_eq!(job.attempt(&Item::default(), &mut fed).await.unwrap_err().fault, Fault::Unfinished);
    assert_eq!(fed.ids(), [0, 1, 2, 3]);
    job.attempt(&Item::default(), &mut fed).await.unwrap();
    assert_eq!(fed.ids(), [0, 1, 2, 3, 4]);
}

#[tokio::test]
async fn counters_replace_parameters_of_their_name_and_are_variables_too() {
    let api = Server::start(|_| Reply::page([], json!({}))).await;
    let conf = json!({
        "collectUrl": format!("{}/?offset=9", api.url), "collectMethod": "post",
        "collectRequestParams": [{"name": "limit", "value": "9"}, {"name": "from", "value": "(offset)"}],
        "pagination": {"type": "request_offset"},
    });
    Job::rest(&api, conf).ids().await;
    let seen = &api.requests()[0];
    assert_eq!(
        (seen.raw_query.as_str(), seen.json()),
        ("offset=1&limit=50", json!({"from": 1, "offset": 1, "limit": 50}))
    );
}
