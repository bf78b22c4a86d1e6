//! What a released Trawl stored opens whole. `released/make.py` made the archive, and says what is in it.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use sqlx::{Connection, SqliteConnection};
use trawl_integration_tests::config::{T0, event, ndjson};
use trawl_integration_tests::{Reply, Running, Trawl, Vendor, ids};

use crate::{checkout, trawl};

/// A Trawl whose folder holds what commit cc3f1c9 left.
fn released() -> Trawl {
    let mut trawl = trawl();
    trawl.set_env("TRAWL_EXPOSE_ENV", "API");
    let mut tar = Command::new("tar");
    tar.arg("-xzf").arg(checkout("integration-tests/tests/released/format-1.tar.gz")).current_dir(trawl.home());
    Running::start(&mut tar).wait().exits(0);
    let home = trawl.home().canonicalize().unwrap();
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let mut database = SqliteConnection::connect(&trawl.path("data/private/trawl.db")).await.unwrap();
        for update in [
            "UPDATE lake_files SET root = $1 || root",
            "UPDATE lake_columns SET root = $1 || root",
            "UPDATE lake_datasets SET root = $1 || root",
        ] {
            sqlx::query(update).bind(home.to_str()).execute(&mut database).await.unwrap();
        }
        database.close().await.unwrap();
    });
    trawl
}

fn listed(trawl: &Trawl, args: &[&str], field: &str) -> Value {
    trawl.call(&[args, &["--json"]].concat()).exits(0).json_lines().iter().map(|row| row[field].clone()).collect()
}

#[test]
fn its_configuration_tokens_jobs_and_logs_are_all_there() {
    let trawl = released();
    assert_eq!(listed(&trawl, &["config", "log"], "changes"), json!([7, 10]));
    assert_eq!(listed(&trawl, &["token", "list"], "name"), json!(["nightly"]));
    let collectors = json!(["paged", "files", "files", "recent", "rows", "files"]);
    assert_eq!(listed(&trawl, &["job", "list"], "collector"), collectors);

    let first = trawl.jobs().pop().unwrap();
    assert_eq!((&first["status"], &first["stats"]["eventsDelivered"]), (&json!("succeeded"), &json!(10)));
    let id = first["id"].as_str().unwrap();
    let log = listed(&trawl, &["job", "logs", id], "message");
    assert_eq!(log[2], "discovered 2 items");
    assert_eq!(log[4], "succeeded: 2 items, 10 events read, 10 delivered");
    assert!(trawl.call(&["job", "artifacts", id, "discovered.ndjson"]).exits(0).stdout.contains("growing.log"));

    trawl.call(&["config", "rollback", "1"]).exits(0);
    assert_eq!(listed(&trawl, &["get", "collector"], "id"), json!(["files", "paged", "recent", "rows"]));
}

#[test]
fn its_collectors_go_on_from_where_they_were() {
    let vendor = Vendor::start(|_| Reply::Json(json!({"items": Vec::from_iter((2..7).map(event))})));
    let mut trawl = released();
    trawl.set_env("API", &vendor.url);
    let delivered_after = |collector: &str| {
        trawl.call(&["run", "--collector", collector]).exits(0);
        ids(&trawl.events(&format!("out/{collector}")))
    };

    trawl.write("in/growing.log", fs::read_to_string(trawl.path("in/growing.log")).unwrap() + ndjson(10..12).as_str());
    assert_eq!(delivered_after("files"), Vec::from_iter(0..12));
    assert_eq!(delivered_after("rows"), [0, 1, 2, 3]);
    assert_eq!(delivered_after("recent"), Vec::from_iter(0..7));
    let request = &vendor.requests()[0];
    assert_eq!((request.number("since"), request.headers["x-key"].as_str()), (T0 + 4, "not-a-real-secret"));
}

#[test]
fn its_interrupted_job_is_resumed_from_its_checkpoint() {
    // The run that follows the resumed job has state, and is given nothing.
    let vendor = Vendor::start(|request| match request.number("cursor") {
        _ if request.number("since") > 0 => Reply::Json(json!({"items": []})),
        page => Reply::Json(json!({"items": [event(page)], "next": (page < 3).then_some(page + 1)})),
    });
    let mut trawl = released();
    trawl.set_env("API", &vendor.url);
    trawl.call(&["run", "--collector", "paged"]).exits(0);
    assert_eq!(vendor.requests()[0].number("cursor"), 2);
    assert_eq!(ids(&trawl.events("out/paged")), [0, 1, 2, 3]);
    assert_eq!(trawl.jobs()[1]["status"], "succeeded");
}

#[test]
fn its_datasets_are_replayed_by_their_catalogue_and_added_to() {
    let trawl = released();
    assert_eq!(listed(&trawl, &["get", "dataset"], "events"), json!([10, 10]));
    let more = trawl.write("more.log", ndjson(10..20));
    for format in ["json", "parquet"] {
        trawl.call(&["run", "--from", &more, "--output", &format!("to-{format}")]).exits(0);
        let collector = format!("replay-{format}");
        let replay = trawl.call(&["run", "--collector", &collector, "--filter", "status >= 500"]).exits(0);
        assert_eq!(ids(&replay.json_lines()), [0, 5, 10, 15]);
        assert!(!replay.stderr.contains("catalogue"), "{}", replay.stderr);
    }
}
