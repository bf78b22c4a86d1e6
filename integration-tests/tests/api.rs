//! The API as grpcurl users meet it.

use std::process::Command;

use trawl_integration_tests::config::ndjson;
use trawl_integration_tests::{Outcome, Running, Trawl};

use crate::docs::Page;
use crate::trawl;

/// Runs the first `count` shell examples of the API's page, and then `more`.
fn after_examples(trawl: &Trawl, count: usize, more: &str) -> Outcome {
    let blocks = Page::read("docs/api.md").blocks.into_iter().filter(|block| block.language == "sh");
    let script: String = blocks.take(count).map(|block| block.text).collect();
    let mut bash = Command::new("bash");
    bash.args(["-euo", "pipefail", "-c", &format!("{script}\n{more}")])
        .env_clear()
        .envs(&trawl.env)
        .current_dir(trawl.home());
    bash.env("PATH", format!("{}:{}", trawl_testkit::tool("grpcurl").parent().unwrap().display(), trawl.env["PATH"]));
    Running::start(bash.env("TRAWL_ADDRESS", trawl.env["TRAWL_SERVER"].trim_start_matches("http://"))).wait()
}

#[test]
fn the_documented_examples_run() {
    let mut trawl = trawl();
    let _server = trawl.serve(&[]);
    trawl.write("logs/a.json", ndjson(0..7));
    let ran = after_examples(&trawl, usize::MAX, "").exits(0);
    assert!(
        ran.stdout.contains("JOB_STATE_SUCCEEDED") && ran.stdout.contains(r#""eventsDelivered": "7""#),
        "{}",
        ran.stdout
    );
    let refusals: Vec<_> = ran.stderr.lines().filter(|line| line.contains("Code:")).map(str::trim).collect();
    assert_eq!(refusals, ["Code: FailedPrecondition"; 4]);
}

#[test]
fn bad_requests_name_their_field() {
    let mut trawl = trawl();
    let _server = trawl.serve(&[]);
    for (method, request, field) in [
        ("ScheduleService/PreviewSchedule", r#"{"cron": "61 * * * *"}"#, "cron"),
        ("JobService/RunCollector", r#"{"run": {"collector": "logs", "earliest": "yesterdayish"}}"#, "earliest"),
        ("JobService/RunCollector", r#"{"run": {"collector": "logs", "group": "../up"}}"#, "group"),
        ("JobService/GetJob", r#"{"job_id": "x"}"#, "job_id"),
        ("JobService/ListJobs", r#"{"page_token": "x"}"#, "page_token"),
        ("StateService/SetState", r#"{"collector": "logs", "json": "{"}"#, "json"),
    ] {
        let refused = after_examples(&trawl, 2, &format!("call trawl.v1.{method} '{request}'"));
        refused.says("Code: InvalidArgument").says(&format!(r#""field": "{field}""#));
    }
}
