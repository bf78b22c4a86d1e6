//! `trawl run` on files, as a user meets it.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use nix::sys::signal::Signal;
use serde_json::json;
use trawl_integration_tests::config::{T0, files, gzip, into_folder, ndjson, paged_api, stateful, with};
use trawl_integration_tests::{Reply, Vendor, all_files, ids, visible_files, wait_for};

use crate::trawl;

#[test]
fn the_summary_accounts_for_every_event() {
    let trawl = trawl();
    trawl.write("in/a.log", ndjson(0..20));
    let earliest = (T0 + 5).to_string();
    let run = trawl.call(&["run", "--from", "in", "--earliest", &earliest, "--filter", "status >= 500"]).exits(0);
    assert_eq!(ids(&run.json_lines()), [5, 10, 15]);
    run.says("1 found, 1 read").says("20 read, 3 delivered").says("5 by time range, 12 by filter");
}

#[test]
fn the_readme_example_gives_parquet() {
    let trawl = trawl();
    let logs = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/logs");
    let lines: usize =
        all_files(logs.as_ref()).iter().map(|path| fs::read_to_string(path).unwrap().lines().count()).sum();
    trawl
        .call(&["run", "--from", logs, "--output", "lake", "--format", "parquet"])
        .exits(0)
        .says(&format!("{lines} delivered"));
    let written = visible_files(trawl.path("lake").as_ref());
    assert!(!written.is_empty() && written.iter().all(|path| fs::read(path).unwrap().starts_with(b"PAR1")));
}

#[test]
fn from_gives_csv_files_their_columns_and_warns_of_dates_that_could_be_either() {
    let trawl = trawl();
    trawl.write("in/a.log", ndjson(0..1));
    trawl.write("in/b.CSV.gz", gzip("at;id\n12/06/2024 00:00;1\n13/06/2024 00:00;2\n"));
    let run = trawl.call(&["run", "--from", "in", "--filter", "id == '1'"]).exits(0);
    assert_eq!(Vec::from_iter(run.json_lines().iter().map(|event| event["_time"].as_u64())), [Some(T0)]);
    let vague = trawl.write("vague.csv", "at,id\n12/06/2024,1\n");
    trawl.call(&["run", "--from", &vague]).exits(0).says("vague.csv").says("whether 12/06/2024 has the day or");
}

#[test]
fn small_files_are_bundled_by_the_task_sizes() {
    let trawl = trawl();
    (0..12).for_each(|n| drop(trawl.write(&format!("in/{n:02}"), ndjson(1000 + n * 10..1010 + n * 10))));
    let size = ndjson(1000..1010).len() * 4;
    trawl.run(&[with(files("in"), json!({"schedule": {"run": {"minTaskSize": size}}}))], &[]).exits(0);
    assert_eq!(ids(&trawl.events("out")), Vec::from_iter(1000..1120));
    assert_eq!(trawl.jobs()[0]["tasks"]["done"], 1 + 3);
}

#[test]
fn preview_and_discover_deliver_nothing_and_move_no_state() {
    let trawl = trawl();
    (0..3).for_each(|n| drop(trawl.write(&format!("in/{n}"), ndjson(n * 70..n * 70 + 70))));
    let config = [stateful(files("in"))];
    assert_eq!(trawl.run(&config, &["--mode", "preview"]).exits(0).json_lines().len(), 100);
    assert_eq!(trawl.run(&config, &["--mode", "discover"]).exits(0).json_lines().len(), 3);
    assert!(trawl.events("out").is_empty());
    trawl.run(&config, &[]).exits(0).says("210 delivered");
}

#[test]
fn state_takes_only_what_is_new_and_an_experiment_leaves_it_alone() {
    let trawl = trawl();
    let config = [stateful(files("in"))];
    let growing = trawl.write("in/growing.log", ndjson(0..5));
    trawl.write("in/replaced.log", ndjson(100..105));
    trawl.call(&["run", &trawl.config(&config)]).exits(0).says("10 delivered");
    trawl.run(&config, &[]).exits(0).says("10 delivered");
    trawl.run(&config, &[]).exits(0).says("2 unchanged");

    let whole = ndjson(5..8);
    let (written, rest) = whole.split_at(whole.len() - 9);
    let mut file = File::options().append(true).open(growing).unwrap();
    file.write_all(written.as_bytes()).unwrap();
    trawl.write("in/replaced.log", ndjson(200..207));
    trawl.run(&config, &[]).exits(0).says("9 delivered");
    file.write_all(rest.as_bytes()).unwrap();
    trawl.run(&config, &[]).exits(0);
    assert_eq!(ids(&trawl.events("out")), Vec::from_iter((0..8).chain(100..105).chain(200..207)));

    trawl.call(&["state", "delete", "case"]).exits(0);
    trawl.run(&config, &[]).exits(0).says("15 delivered");
}

#[test]
fn a_cut_file_fails_alone_and_arrives_once_when_it_is_whole() {
    let trawl = trawl();
    let config = [stateful(files("in"))];
    let whole = gzip(ndjson(10..500));
    trawl.write("in/a.log", ndjson(0..5));
    trawl.write("in/b-cut.gz", &whole[..whole.len() - 100]);
    trawl.write("in/c.log", ndjson(5..10));
    trawl.run(&config, &[]).exits(1).says("b-cut.gz").says("1 parked");
    assert_eq!(ids(&trawl.events("out")), Vec::from_iter(0..10));

    trawl.write("in/b-cut.gz", &whole);
    trawl.run(&config, &[]).exits(0);
    trawl.call(&["job", "retry", trawl.jobs()[1]["id"].as_str().unwrap()]).exits(1).says("nothing left");
    assert_eq!(ids(&trawl.events("out")), Vec::from_iter(0..500));
}

#[test]
fn retry_runs_only_the_parked_task() {
    let trawl = trawl();
    trawl.write("in/a.log", ndjson(0..5));
    trawl.write("in/b.gz", &gzip(ndjson(5..9))[..20]);
    trawl.run(&[files("in")], &[]).exits(1);
    trawl.write("in/b.gz", gzip(ndjson(5..9)));
    trawl.call(&["job", "retry", trawl.jobs()[0]["id"].as_str().unwrap()]).exits(0);
    assert_eq!(ids(&trawl.events("out")), Vec::from_iter(0..9));
}

#[test]
fn destructive_keeps_a_file_of_which_the_filter_left_anything_out() {
    let trawl = trawl();
    trawl.write("in/all.log", ndjson(1..5));
    let some = trawl.write("in/some.log", ndjson(5..9));
    trawl
        .run(&[with(files("in"), json!({"collector": {"destructive": true}}))], &["--filter", "status == 200"])
        .exits(0);
    assert_eq!(all_files(trawl.path("in").as_ref()), [std::path::Path::new(&some)]);
}

#[test]
fn a_configured_destination_partitions_inside_its_root() {
    let trawl = trawl();
    trawl.write(
        "in/a.log",
        "{\"id\":0,\"host\":\"web\"}\n{\"id\":1,\"host\":\"../../escape\"}\n{\"id\":2,\"host\":\"/etc\"}\n{\"id\":3}\n",
    );
    let [collector, destination] = into_folder(with(files("in"), json!({"input": {"pipeline": "tidy"}})), "deep/out");
    let tidy = json!({"id": "tidy", "conf": {"functions": [{"id": "drop", "filter": "id == 3", "conf": {}}]}});
    let config = trawl.config(&[collector, with(destination, json!({"partitionExpr": "host"})), tidy]);
    trawl.call(&["run", &config]).exits(0).says("1 by pipeline");
    assert_eq!((ids(&trawl.events("deep/out")), trawl.events("deep/out/web").len()), (vec![0, 1, 2], 1));
}

#[test]
fn mistakes_exit_2_and_name_their_cause() {
    let trawl = trawl();
    let mistyped = with(files("in"), json!({"collector": {"conf": {"recurze": true}}}));
    trawl.run(&[mistyped], &[]).exits(2).says("config.json").says("collector.conf.recurze").says("`recurse`");
    trawl.call(&["check", "config.json"]).exits(2).says("`recurse`");
    trawl.call(&["check", "missing.json"]).exits(2).says("missing.json");
    trawl.run(&[files("in")], &["--filter", "status >"]).exits(2).says("filter");
    trawl.run(&[files("in")], &["--earliest", "now", "--latest", "-1h"]).exits(2).says("earliest");
    trawl.call(&["run", "--from", "in", "--format", "parquet"]).exits(2).says("stdout");
    trawl.call(&["run", "--from", "nowhere"]).exits(1).says("nowhere");
}

#[test]
fn the_data_directory_is_never_collected_from_or_written_to() {
    let trawl = trawl();
    trawl.write("a.log", ndjson(0..3));
    assert_eq!(ids(&trawl.call(&["run", "--from", "."]).exits(0).json_lines()), [0, 1, 2]);
    assert_eq!(trawl.call(&["run", "--from", "data/private/secret.key"]).exits(1).stdout, "");
    trawl.call(&["run", "--from", "a.log", "--output", "data/private/out"]).exits(1);
    assert!(trawl.events("data/private/out").is_empty());
}

#[test]
fn a_closed_pipe_ends_the_run_and_loses_nothing() {
    let trawl = trawl();
    trawl.write("in/a.log", ndjson(0..20_000));
    let config = trawl.config(&[files("in")]);
    let mut child =
        trawl.command(&["run", &config, "--state"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    let ended = child.wait_with_output().unwrap();
    let stderr = String::from_utf8_lossy(&ended.stderr);
    assert!(
        ended.status.code() == Some(1) && stderr.contains("standard output") && !stderr.contains("panic"),
        "{stderr}"
    );
    assert_eq!(ids(&trawl.call(&["run", &config, "--state"]).exits(0).json_lines()), Vec::from_iter(0..20_000));
}

#[test]
fn a_full_device_ends_the_run_and_loses_nothing() {
    let trawl = trawl();
    trawl.write("in/a.log", ndjson(0..50));
    let config = trawl.config(&[files("in")]);
    let ended =
        trawl.command(&["run", &config, "--state"]).stdout(File::create("/dev/full").unwrap()).output().unwrap();
    let stderr = String::from_utf8_lossy(&ended.stderr);
    assert!(ended.status.code() == Some(1) && stderr.contains("No space left"), "{stderr}");
    trawl.call(&["run", &config, "--state", "--output", "out"]).exits(0);
    assert_eq!(ids(&trawl.events("out")), Vec::from_iter(0..50));
}

#[test]
fn a_second_run_says_why_it_cannot_start_and_ctrl_c_ends_the_first() {
    let (trawl, api) = (trawl(), Vendor::start(|_| Reply::Hang));
    let first = trawl.start(&["run", &trawl.config(&paged_api(&api.url))]);
    wait_for("the request", || api.hanging() == 1);
    trawl.call(&["run", "--from", "config.json"]).exits(1).says("another trawl").says(&first.id().to_string());
    assert_eq!(trawl.jobs()[0]["status"], "running");
    first.signal(Signal::SIGINT);
    first.wait().exits(1).says("interrupted");
}
