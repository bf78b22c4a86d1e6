//! A database's rows through the whole binary: state, crashes, Parquet's types and the connection test.

use std::process::Command;

use serde_json::{Value, json};
use trawl_integration_tests::config::{collector, with};
use trawl_integration_tests::{Trawl, ids};
use trawl_testkit::{Postgres, tool};

use crate::trawl;

fn tracked(url: &str, conf: Value) -> [Value; 2] {
    let tracking = json!({"schedule": {"run": {"stateTracking": {"enabled": true, "trackingColumn": "id"}}}});
    let query = collector("database", with(json!({"connectionId": "pg"}), conf));
    [with(query, tracking), json!({"id": "pg", "databaseType": "postgres", "connectionString": url})]
}

fn state(trawl: &Trawl) -> Value {
    serde_json::from_str(&trawl.call(&["state", "get", "case"]).stdout).unwrap_or(json!({}))
}

/// Several batches' worth. The query fails at the row for which `divisor` is zero.
fn wide_rows(postgres: &Postgres, divisor: &str) -> [Value; 2] {
    let numbers = "SELECT generate_series(1, 3000) AS id ORDER BY 1 OFFSET 0";
    let query = format!("SELECT id, repeat('x', 2000) AS pad, 1 / {divisor} AS n FROM ({numbers}) AS numbers");
    tracked(&postgres.url(), json!({"query": query}))
}

#[test]
fn a_read_that_fails_and_crashes_half_way_resumes_with_each_row_once() {
    let (mut trawl, postgres) = (trawl(), Postgres::start());
    let rows = |divisor| wide_rows(&postgres, divisor);
    trawl.set_env("FAILPOINTS", "checkpointed=return");
    trawl.run(&rows("(id - 2900)"), &[]).exits(137);
    trawl.env.remove("FAILPOINTS");
    trawl.run(&rows("(id - 2900)"), &[]).exits(1).says("division by zero");
    assert!((1..2900).contains(&trawl.events("out").len()));
    assert_eq!(state(&trawl), json!({}));

    trawl.run(&rows("1"), &[]).exits(0);
    assert_eq!(ids(&trawl.events("out")), Vec::from_iter(1..=3000));
    assert_eq!(state(&trawl), json!({"id": {"value": 3000}}));
}

#[test]
fn the_run_after_a_cancelled_one_delivers_only_the_rest() {
    let (trawl, postgres) = (trawl(), Postgres::start());
    trawl.run(&wide_rows(&postgres, "(id - 2900)"), &[]).exits(1).says("division by zero");
    assert!((1..2900).contains(&trawl.events("out").len()));
    trawl.call(&["job", "cancel", trawl.jobs()[0]["id"].as_str().unwrap()]).exits(0);
    assert_eq!(state(&trawl), json!({}));

    trawl.run(&wide_rows(&postgres, "1"), &[]).exits(0);
    assert_eq!(ids(&trawl.events("out")), Vec::from_iter(1..=3000));
    assert_eq!(state(&trawl), json!({"id": {"value": 3000}}));
}

#[test]
fn partitions_run_as_tasks_and_their_columns_stay_typed_in_parquet() {
    let (trawl, postgres) = (trawl(), Postgres::start());
    let query = "SELECT id, (id / -4.0)::numeric(9, 3) AS amount, timestamptz '2024-06-12 14:23:01.123456Z' AS seen, \
                 timestamp '1969-12-31 23:59:59.5' AS plain, date '2024-06-12' AS born FROM generate_series(1, 100) id";
    let config = tracked(&postgres.url(), json!({"query": query, "partitionColumn": "id", "partitions": 3}));
    for _ in 0..2 {
        trawl.run(&config, &["--format", "parquet"]).exits(0);
    }
    let sql = "SELECT count(*), count(DISTINCT filename), sum(amount), typeof(min(amount)), epoch_us(min(seen)), \
               min(plain), typeof(min(plain)), min(born) + 1 FROM read_parquet('out/*.parquet', filename = true)";
    let read = Command::new(tool("duckdb")).args(["-list", "-noheader", "-c", sql]).current_dir(trawl.home()).output();
    assert_eq!(
        String::from_utf8_lossy(&read.unwrap().stdout).trim(),
        "100|3|-1262.500|DECIMAL(38,3)|1718202181123456|1969-12-31 23:59:59.5|TIMESTAMP|2024-06-13"
    );
}

#[test]
fn a_refused_login_is_reported_without_the_password() {
    let (trawl, postgres) = (trawl(), Postgres::start());
    let good = tracked(&postgres.url(), json!({"query": "SELECT 1 AS id"}));
    trawl.call(&["check", "--connect", &trawl.config(&good)]).exits(0).says("Connection `pg`: works");

    // The server names the user, who here is spelt like the password.
    let bad = tracked(&postgres.url().replace("postgres@", "marker:marker@"), json!({"query": "SELECT 1 AS id"}));
    for outcome in [trawl.call(&["check", "--connect", &trawl.config(&bad)]), trawl.run(&bad, &[])] {
        let outcome = outcome.exits(1).says("does not exist");
        assert!(!outcome.stderr.contains("marker"), "{}", outcome.stderr);
    }
    assert_eq!(state(&trawl), json!({}));
}
