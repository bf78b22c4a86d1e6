//! Paging in which the server says what comes next.

use std::io::Write;
use std::sync::Arc;

use serde_json::{Value, json};
use tokio::sync::Notify;

use crate::http::mock::{Job, Reply, Server, until};
use crate::{Fault, Item};

fn by_cursor() -> Value {
    json!({
        "collectRequestParams": [{"name": "cursor", "value": "`${next}`"}],
        "pagination": {"type": "response_body", "attribute": ["next", "more"]},
    })
}

/// One event a page, whose id is its cursor.
async fn pages(count: u64) -> Server {
    Server::start(move |seen| {
        let page = seen.number("cursor");
        Reply::page([page], json!({"next": (page + 1 < count).then_some(page + 1)}))
    })
    .await
}

#[tokio::test]
async fn a_repeated_or_missing_cursor_ends_paging_whatever_a_flag_says() {
    for (last, reason) in
        [(json!({"next": "a", "more": true}), "same as the last"), (json!({"more": true}), "no attribute has a value")]
    {
        let api = Server::start(move |seen| {
            Reply::page([seen.index as u64], if seen.index == 0 { json!({"next": "a"}) } else { last.clone() })
        })
        .await;
        let job = Job::rest(&api, by_cursor());
        assert_eq!(job.ids().await, [0, 1]);
        assert!(job.log.0.lock().contains(reason));
    }
}

#[tokio::test]
async fn an_empty_page_with_a_new_cursor_goes_on_unless_told_otherwise() {
    let api = Server::start(|seen| match seen.number("cursor") {
        0 => Reply::page([], json!({"next": 1})),
        _ => Reply::page([7], json!({})),
    })
    .await;
    assert_eq!(Job::rest(&api, by_cursor()).ids().await, [7]);
    let mut conf = by_cursor();
    conf["stopOnEmptyResults"] = true.into();
    assert!(Job::rest(&api, conf).ids().await.is_empty());
    assert_eq!(api.requests().len(), 3);
}

#[tokio::test]
async fn a_cycle_fails_and_its_retry_delivers_nothing_again() {
    let api =
        Server::start(|seen| Reply::page([seen.number("cursor")], json!({"next": seen.number("cursor") % 40 + 1})))
            .await;
    let job = Job::rest(&api, by_cursor());
    let mut fed = job.feed();
    for _ in 0..2 {
        let failure = job.attempt(&Item::default(), &mut fed).await.unwrap_err();
        assert!(
            failure.fault == Fault::Permanent
                && failure.message.contains("cycle")
                && failure.message.contains(&api.url)
        );
        assert_eq!((fed.ids(), api.requests().len()), ((0..=40).collect(), 41));
    }
}

#[tokio::test]
async fn the_last_page_expression_sees_attributes_flat_and_nested() {
    let api = Server::start(|seen| {
        Reply::page([seen.number("cursor")], json!({"meta": {"next": seen.number("cursor") + 1}}))
    })
    .await;
    let conf = json!({
        "collectRequestParams": [{"name": "cursor", "value": "`${__e['meta.next']}`"}],
        "pagination": {"type": "response_body", "attribute": "meta.next", "lastPageExpr": "meta.next === 3"},
    });
    assert_eq!(Job::rest(&api, conf).ids().await, [0, 1, 2]);
}

#[tokio::test]
async fn a_next_link_is_followed_as_given() {
    let link = "/logs?q=1&skip=a%2Fb+c";
    let api = Server::start(move |seen| match seen.query("skip") {
        None => Reply::page([0], json!({"@odata.nextLink": link}))
            .with("NextUri", link)
            .with("Link", format!("<{link}>; rel=next")),
        Some(_) => Reply::page([1], json!({"count": 2})).with("Link", format!("<{link}>; rel=next")),
    })
    .await;
    for pagination in [
        json!({"type": "response_body", "attribute": ["odata.nextLink", "count"]}),
        json!({"type": "response_header", "attribute": ["NEXTURI"]}),
        json!({"type": "response_header_link"}),
    ] {
        let conf = json!({"collectRequestParams": [{"name": "q", "value": "1"}], "pagination": pagination});
        assert_eq!(Job::rest(&api, conf).ids().await, [0, 1]);
        assert_eq!(api.requests().pop().unwrap().raw_query, "q=1&skip=a%2Fb+c");
    }
}

#[tokio::test]
async fn a_page_limit_leaves_the_item_unfinished_and_each_resume_gets_a_new_allowance() {
    let api = pages(6).await;
    let mut conf = by_cursor();
    conf["pagination"]["maxPages"] = 2.into();
    let job = Job::rest(&api, conf);
    let mut fed = job.feed();
    for requests in [2, 4] {
        assert_eq!(job.attempt(&Item::default(), &mut fed).await.unwrap_err().fault, Fault::Unfinished);
        assert_eq!(api.requests().len(), requests);
    }
    for _ in 0..2 {
        job.attempt(&Item::default(), &mut fed).await.unwrap();
        assert_eq!(fed.ids(), [0, 1, 2, 3, 4, 5]);
    }
}

#[tokio::test]
async fn a_cursor_that_nothing_uses_leaves_the_item_unfinished_until_that_is_mended() {
    let api = pages(3).await;
    let job = Job::rest(&api, json!({"pagination": by_cursor()["pagination"]}));
    let mut fed = job.feed();
    for _ in 0..2 {
        let failure = job.attempt(&Item::default(), &mut fed).await.unwrap_err();
        assert!(failure.fault == Fault::Unfinished && failure.message.contains("cursor in next"), "{failure}");
    }
    Job::rest(&api, by_cursor()).attempt(&Item::default(), &mut fed).await.unwrap();
    assert_eq!(fed.ids(), [0, 1, 2]);
}

#[tokio::test]
async fn with_no_attribute_listed_those_that_the_request_reads_are_looked_for() {
    let api = pages(3).await;
    let mut conf = by_cursor();
    conf["pagination"]["attribute"] = json!([]);
    assert_eq!(Job::rest(&api, conf).ids().await, [0, 1, 2]);
}

#[tokio::test]
async fn a_failed_page_is_where_another_process_resumes() {
    let api = Server::start(|seen| match (seen.number("cursor"), seen.index) {
        (2, 2) => Reply::new(403, "down"),
        (page, _) => Reply::page([9 - page], json!({"next": (page < 3).then_some(page + 1)})),
    })
    .await;
    let mut fed = Job::rest(&api, by_cursor()).feed();
    Job::rest(&api, by_cursor()).attempt(&Item::default(), &mut fed).await.unwrap_err();
    assert_eq!(fed.ids(), [9, 8]);
    Job::rest(&api, by_cursor()).attempt(&Item::default(), &mut fed).await.unwrap();
    assert_eq!(fed.ids(), [9, 8, 7, 6]);
}

#[tokio::test]
async fn a_stored_link_holds_no_credential_and_gets_the_current_one() {
    let api = Server::start(|seen| match seen.number("page") {
        0 => Reply::page([0], json!({"next": format!("/logs?{}&page=1", seen.raw_query)})),
        _ => Reply::page([1], json!({})),
    })
    .await;
    let job = |key: &str| {
        let conf = json!({
            "collectRequestParams": [{"name": "k", "value": "C.Secret('key').value"}],
            "pagination": {"type": "response_body", "attribute": ["next"], "maxPages": 1},
        });
        Job::rest_with(&api, conf, vec![json!({"kind": "Secret", "id": "key", "value": key})])
    };
    let mut fed = job("marker/1").feed();
    job("marker/1").attempt(&Item::default(), &mut fed).await.unwrap_err();
    assert!(!fed.cursors[0].to_string().contains("marker"));
    job("marker/2").attempt(&Item::default(), &mut fed).await.unwrap();
    assert_eq!((fed.ids(), api.requests()[1].raw_query.as_str()), (vec![0, 1], "k=marker%2F2&page=1"));
}

#[tokio::test]
async fn an_attribute_named_token_is_never_the_login_token() {
    let api = Server::start(|seen| match (seen.path.as_str(), seen.query("page")) {
        ("/login", _) => Reply::new(200, "session-1"),
        (_, None) => Reply::page([0], json!({"token": "p1"})),
        _ => Reply::page([1], json!({})),
    })
    .await;
    let conf = json!({
        "authentication": "login", "loginUrl": format!("{}/login", api.url),
        "collectRequestParams": [{"name": "page", "value": "`${token}`"}],
        "pagination": {"type": "response_body", "attribute": ["token"]},
    });
    assert_eq!(Job::rest(&api, conf).ids().await, [0, 1]);
}

#[tokio::test]
async fn cursors_keep_their_digits_through_requests_and_storage() {
    let api = Server::start(|seen| match seen.index {
        0 => Reply::page([0], json!({"next": 30_000_000_000_000_001_u64})),
        1 => Reply::page([1], json!({"next": 1_000_000})),
        _ => Reply::page([2], json!({})),
    })
    .await;
    let fed = Job::rest(&api, by_cursor()).run().await.unwrap();
    let queries: Vec<_> = api.requests().into_iter().map(|seen| seen.raw_query).collect();
    assert_eq!(queries, ["", "cursor=30000000000000001", "cursor=1000000"]);
    assert!(fed.cursors[0].to_string().contains("30000000000000001"));
}

#[tokio::test]
async fn the_cursor_is_found_after_the_array_of_a_large_compressed_or_marked_body() {
    let gzip = |bytes: &[u8]| {
        let mut writer = sirocco::deflate::Writer::new(sirocco::Format::Gzip, Default::default(), Vec::new());
        writer.write_all(bytes).unwrap();
        writer.finish().unwrap()
    };
    let page = |id: u64, padding: usize| {
        format!("{:#}", json!({"items": [{"id": id, "pad": "]".repeat(10) + &" ".repeat(padding)}], "next": id + 1}))
    };
    let api = Server::start(move |seen| match seen.number("cursor") {
        0 => Reply::new(200, gzip(page(0, 5 << 20).as_bytes())).with("Content-Encoding", "gzip"),
        1 => Reply::new(200, page(1, 0).as_bytes().chunks(20).flat_map(gzip).collect::<Vec<_>>()),
        2 => Reply::new(200, format!("\u{feff}{}", page(2, 0))),
        _ => Reply::page([3], json!({})),
    })
    .await;
    assert_eq!(Job::rest(&api, by_cursor()).ids().await, [0, 1, 2, 3]);
}

#[tokio::test]
async fn a_body_that_is_cut_short_or_no_json_is_not_taken_for_the_last_page() {
    for (body, expected) in
        [(r#"{"items":[{"id":1},{"#, "cut short"), ("{oops}", "not valid"), ("Try later", "neither")]
    {
        let api = Server::start(move |seen| match seen.index {
            0 => Reply::page([0], json!({"next": 1})),
            _ => Reply::new(200, body),
        })
        .await;
        let failure = Job::rest(&api, by_cursor()).failure().await;
        assert!(failure.fault == Fault::Transient && failure.message.contains(expected), "{failure}");
    }
}

#[tokio::test]
async fn the_next_page_is_fetched_while_this_one_is_read() {
    let api = pages(3).await;
    let (job, gate) = (Job::rest(&api, by_cursor()), Arc::new(Notify::new()));
    let (item, mut fed) = (Item::default(), job.feed());
    fed.gate = Some(gate.clone());
    let release = async {
        until(|| api.requests().len() == 2).await;
        gate.notify_one();
    };
    tokio::join!(job.attempt(&item, &mut fed), release).0.unwrap();
    assert_eq!(fed.ids(), [0, 1, 2]);
}
