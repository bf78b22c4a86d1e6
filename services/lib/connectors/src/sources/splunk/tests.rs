use serde_json::{Value, json};

use super::{search_field, with_command};
use crate::http::Scope;
use crate::http::mock::{Job, Reply, Server, Then, until};
use crate::{Fault, Item};

fn search(api: &Server, mut conf: Value) -> Job {
    conf["searchHead"] = format!("{}/", api.url).into();
    conf["search"] = r#"index=main host="a&b" (x OR y)"#.into();
    Job::new("splunk", conf, &["Splunk Search Ruleset"], Vec::new())
}

fn row(preview: bool, id: u64) -> String {
    format!("{}\n", json!({"preview": preview, "offset": 0, "result": {"id": id}}))
}

#[tokio::test]
async fn a_search_posts_its_form_and_delivers_final_results_only() {
    let answer = [
        row(true, 1),
        r#"{"messages":[{"type":"WARN","text":"slow"}]}"#.into(),
        "\n".into(),
        row(false, 1),
        row(false, 2),
        r#"{"preview":false,"lastrow":true}"#.into(),
    ];
    let api = Server::start(move |_| Reply::new(200, answer.concat())).await;
    let mut job = search(&api, json!({"authentication": "token", "token": "abcd", "earliest": "-16m@m"}));
    job.context.range.latest_ms = Some(5000);
    let results: Vec<_> =
        job.run().await.unwrap().records().iter().map(|record| record["result"]["id"].clone()).collect();
    assert_eq!(results, [1, 2]);
    assert!(job.log.0.lock().contains("Splunk warns: slow"));

    let seen = &api.requests()[0];
    assert_eq!(
        [seen.method.as_str(), &seen.path, seen.header("authorization").unwrap()],
        ["POST", "/services/search/v2/jobs/export", "Bearer abcd"]
    );
    let form = ["search", "output_mode", "earliest_time", "latest_time"].map(|name| seen.form(name).unwrap());
    assert_eq!(form, [r#"search index=main host="a&b" (x OR y)"#, "json", "-16m@m", "5"]);
}

#[tokio::test]
async fn a_failure_after_the_first_results_delivers_none_of_them() {
    for (ending, fault) in [
        (r#"{"messages":[{"type":"FATAL","text":"bad"}]}"#, Fault::Permanent),
        (r#"{"preview":false,"res"#, Fault::Transient),
    ] {
        let api = Server::start(move |_| Reply::new(200, row(false, 1) + ending)).await;
        let job = search(&api, json!({}));
        let mut fed = job.feed();
        assert_eq!(job.attempt(&Item::default(), &mut fed).await.unwrap_err().fault, fault);
        assert!(fed.parts.is_empty());
    }
}

#[tokio::test]
async fn csv_is_broken_into_records() {
    let api =
        Server::start(|_| Reply::new(200, "\"_time\",\"_raw\"\n1718150400,\"two\nlines\"\n1718150401,one\n")).await;
    assert_eq!(search(&api, json!({"outputMode": "csv"})).run().await.unwrap().events.lock().len(), 2);
    assert_eq!(api.requests()[0].form("output_mode").unwrap(), "csv");
}

#[tokio::test]
async fn a_real_time_search_delivers_as_it_goes_until_it_is_cancelled() {
    let api = Server::start(|_| Reply { then: Then::Hang, ..Reply::new(200, row(true, 1) + &row(true, 2)) }).await;
    let job = search(&api, json!({"earliest": "rt-30s"}));
    let (item, mut fed) = (Item::default(), job.feed());
    let events = fed.events.clone();
    tokio::select! {
        _ = job.attempt(&item, &mut fed) => panic!("the search ended"),
        () = until(|| events.lock().len() == 2) => {}
    }
    until(|| api.abandoned() == 1).await;
    let form = ["earliest_time", "latest_time", "search_mode"].map(|name| api.requests()[0].form(name).unwrap());
    assert_eq!(form, ["rt-30s", "rt", "realtime"]);
}

#[tokio::test]
async fn a_real_time_search_ends_well_at_its_timeout_without_half_a_row() {
    let api = Server::start(|_| Reply { then: Then::Hang, ..Reply::new(200, "_time,_raw\n1,whole\n2,\"half\n") }).await;
    let fed = search(&api, json!({"earliest": "rt", "outputMode": "csv", "timeout": 1})).run().await.unwrap();
    assert_eq!(*fed.events.lock(), ["1,whole"]);
}

#[tokio::test]
async fn a_real_time_search_that_is_cut_off_fails() {
    let api = Server::start(|_| Reply { then: Then::Cut, ..Reply::new(200, row(true, 1)) }).await;
    assert_eq!(search(&api, json!({"earliest": "rt"})).failure().await.fault, Fault::Transient);
}

#[test]
fn a_search_is_javascript_only_where_it_cannot_be_splunks() {
    let scope = Scope { env: &Default::default(), variables: &Default::default(), log: None };
    for (written, sent) in [
        (r#"index="main""#, r#"search index="main""#),
        (r#""failed login""#, r#"search "failed login""#),
        (r#""a" OR b="c""#, r#"search "a" OR b="c""#),
        ("`my_macro`", "search `my_macro`"),
        ("`my_macro` | stats count", "search `my_macro` | stats count"),
        ("| tstats count", "| tstats count"),
        ("'index=main'", "search index=main"),
        (r#""search index=main""#, "search index=main"),
        ("`index=logs${1 + 1}`", "search index=logs2"),
    ] {
        assert_eq!(with_command(&scope.text(&search_field(written)).unwrap()), sent);
    }
}
