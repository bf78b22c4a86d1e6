//! DuckDB's command line, as a reader that knows nothing of Trawl.

use std::process::Command;

use serde_json::Value;

/// The rows of a query, each an object.
#[track_caller]
pub fn duckdb(sql: &str) -> Vec<Value> {
    let sql = format!("SET autoinstall_known_extensions = false; {sql}");
    let output =
        Command::new(trawl_testkit::tool("duckdb")).args(["-init", "/dev/null", "-jsonlines", "-c", &sql]).output();
    let output = output.expect("DuckDB to start");
    assert!(output.status.success(), "{sql}\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).lines().map(|line| line.parse().expect("a line of JSON")).collect()
}
