//! A backup, made as the manual says, restores to a system that carries on where it was.

use std::fs;
use std::process::Command;

use serde_json::json;
use trawl_integration_tests::cluster::Cluster;
use trawl_integration_tests::config::{files, into_folder, ndjson, stateful, with};
use trawl_integration_tests::{Outcome, Running, Trawl, ids};
use trawl_testkit::Postgres;

use crate::docs::Page;
use crate::trawl;

const SECRET: &str = "open-sesame";

/// A collector that needs its state, to read nothing twice, and a Secret, to keep any event.
fn configure(trawl: &Trawl) -> String {
    let filter = json!({"schedule": {"run": {"expression": "C.Secret('key').value.length == 11"}}});
    let [collector, destination] = into_folder(with(stateful(files(&trawl.path("logs"))), filter), &trawl.path("out"));
    trawl.write("logs/before.json", ndjson(0..5));
    trawl.config(&[collector, destination, json!({"kind": "Secret", "id": "key", "value": SECRET})])
}

/// Runs the shell block of the manual that holds `text`.
fn as_documented(trawl: &Trawl, text: &str) {
    let page = Page::read("docs/backup.md");
    let programs = Postgres::program("");
    let mut shell = Command::new("sh");
    shell.args(["-ec", page.block(text)]).env_clear().envs(&trawl.env).current_dir(trawl.home());
    Running::start(shell.env("PATH", format!("{}:{}", programs.display(), trawl.env["PATH"]))).wait().exits(0);
}

fn carries_on(trawl: &Trawl, call: impl Fn(&[&str]) -> Outcome) {
    assert_eq!(call(&["job", "list", "--json"]).json_lines().len(), 1);
    assert!(call(&["token", "list"]).stdout.contains("nightly"));
    trawl.write("logs/after.json", ndjson(5..9));
    call(&["run", "--collector", "case"]);
    assert_eq!(ids(&trawl.events("out")), Vec::from_iter(0..9));
}

#[test]
fn a_data_directory_restores_elsewhere() {
    let mut trawl = trawl();
    for args in [&["apply", &configure(&trawl)][..], &["run", "--collector", "case"], &["token", "create", "nightly"]] {
        trawl.call(args).exits(0);
    }
    as_documented(&trawl, "tar -c");
    fs::remove_dir_all(trawl.path("data")).unwrap();
    trawl.set_env("TRAWL_DATA_DIR", trawl.path("restored"));
    as_documented(&trawl, "tar -x");
    carries_on(&trawl, |args| trawl.call(args).exits(0));
}

#[test]
fn a_dump_restores_to_a_cluster_with_a_new_postgres_and_an_empty_etcd() {
    let start = |cluster: &mut Cluster| {
        cluster.start(&["all"]);
        cluster.await_orchestrator("all", 1, |_| true);
    };
    let [mut old, mut new] = [(); 2].map(|()| {
        let mut trawl = trawl();
        trawl.set_env("TRAWL_LEASE_TTL", 60);
        Cluster::new(trawl)
    });
    start(&mut old);
    for args in
        [&["apply", &configure(&old.trawl)][..], &["run", "--collector", "case"], &["token", "create", "nightly"]]
    {
        old.call("all", args).exits(0);
    }
    as_documented(&old.trawl, "pg_dump");
    old.kill("all");
    let pg_restore = Postgres::program("pg_restore");
    let mut as_text = Command::new(pg_restore);
    let dump = Running::start(as_text.args(["--file", "-", &old.trawl.path("trawl.dump")])).wait().exits(0).stdout;
    let in_hex: String = SECRET.bytes().map(|byte| format!("{byte:02x}")).collect();
    assert!(dump.contains("nightly") && !dump.contains(SECRET) && !dump.contains(&in_hex));

    fs::rename(old.trawl.path("trawl.dump"), new.trawl.path("trawl.dump")).unwrap();
    as_documented(&new.trawl, "pg_restore");
    start(&mut new);
    carries_on(&old.trawl, |args| new.call("all", args).exits(0));
}
