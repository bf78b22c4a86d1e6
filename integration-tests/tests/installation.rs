//! What ships beside the binary: the schema, manual pages, completions and the Python example.

use std::fs;
use std::path::Path;
use std::process::Command;

use trawl_integration_tests::Running;
use trawl_integration_tests::config::{files, into_folder, ndjson};
use trawl_testkit::tool;

use crate::{checkout, trawl};

#[test]
fn the_published_schema_is_that_of_the_types() {
    let published = fs::read_to_string(checkout("docs/trawl.schema.json")).unwrap();
    assert!(trawl().call(&["schema"]).exits(0).stdout == published, "the types have changed: run `make reference`");
}

#[test]
fn each_command_has_a_manual_page_that_holds_nothing_of_the_environment() {
    let mut trawl = trawl();
    trawl.set_env("TRAWL_ENVIRONMENT", "of-the-packager");
    trawl.call(&["man", "man1"]).exits(0);
    for (page, flag) in [("trawl", "environment"), ("trawl-serve", "etcd"), ("trawl-token-create", "role")] {
        let text = fs::read_to_string(trawl.path(&format!("man1/{page}.1"))).unwrap();
        assert!(text.contains(&format!(r"\-\-{flag}")) && !text.contains("packager"), "{text}");
    }
}

#[test]
fn bash_completes_a_command() {
    let trawl = trawl();
    let script = trawl.write("trawl.bash", trawl.call(&["completions", "bash"]).exits(0).stdout);
    let ask = r#". "$0"; COMP_WORDS=(trawl backf); COMP_CWORD=1; _trawl trawl backf trawl; echo "${COMPREPLY[@]}""#;
    assert_eq!(Running::start(Command::new("bash").args(["-c", ask, &script])).wait().stdout, "backfill\n");
}

#[test]
fn the_python_example_runs_a_collector() {
    let mut trawl = trawl();
    let _server = trawl.serve(&[]);
    trawl.write("logs/a.json", ndjson(0..7));
    trawl.call(&["apply", &trawl.config(&into_folder(files(&trawl.path("logs")), &trawl.path("out")))]).exits(0);

    let python = tool("python-grpc-tools-protoc").canonicalize().unwrap().with_file_name("python3");
    let run = |program: &Path, args: &[&str]| {
        let mut command = Command::new(program);
        command.args(args).env_clear().envs(&trawl.env).env("PYTHONPATH", trawl.path("stubs"));
        Running::start(command.env("PYTHON", &python)).wait()
    };
    run(&checkout("examples/python/generate.sh"), &[&trawl.path("stubs")]).exits(0);
    let example = checkout("examples/python/run_collector.py");
    let ran = run(&python, &[example.to_str().unwrap(), "case"]).exits(0);
    assert!(ran.stdout.ends_with("JOB_STATE_SUCCEEDED: 7 events\n"), "{}", ran.stdout);
    assert_eq!(trawl.events("out").len(), 7);
    run(&python, &[example.to_str().unwrap(), "no-such-collector"]).exits(1).says("no-such-collector");
}
