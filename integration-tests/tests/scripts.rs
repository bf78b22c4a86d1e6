//! The script collector and the custom command.

use std::fs;

use nix::sys::signal::Signal;
use serde_json::{Value, json};
use trawl_integration_tests::config::{collector, files, gzip, into_folder, ndjson, paged_api, stateful, with};
use trawl_integration_tests::{Outcome, Reply, Trawl, Vendor, ids, wait_for};

use crate::trawl;

/// Starts a grandchild, says which, and waits for it.
const LINGER: &str = r#"echo '{"id": 0}'; sleep 600 & echo $! > ~/pid.new; mv ~/pid.new ~/pid; wait"#;

fn script(conf: Value) -> Value {
    collector("script", with(json!({"shell": "/bin/sh"}), conf))
}

fn through(collector: Value, command: &str, args: &[&str]) -> Value {
    with(collector, json!({"input": {"preprocess": {"disabled": false, "command": command, "args": args}}}))
}

#[test]
fn a_file_named_like_a_rotated_copy_is_one_only_once_its_original_is_truncated() {
    let (trawl, config) = (trawl(), [through(stateful(files("in")), "cat", &[])]);
    trawl.write("in/report", ndjson(0..3));
    trawl.run(&config, &[]).exits(0);
    trawl.write("in/report-2", ndjson(0..4));
    trawl.run(&config, &[]).exits(0).says("4 delivered");
    trawl.write("in/report-3", ndjson(0..5));
    trawl.write("in/report", "");
    trawl.run(&config, &[]).exits(0).says("2 delivered");
}

fn print(trawl: &Trawl, collector: Value, flags: &[&str]) -> Outcome {
    trawl.call(&[&["run", &trawl.config(&[collector])], flags].concat())
}

fn log(trawl: &Trawl) -> String {
    trawl.call(&["job", "logs", trawl.jobs()[0]["id"].as_str().unwrap()]).exits(0).stdout
}

/// Waits for [`LINGER`]'s grandchild, does `stop`, and waits for the grandchild to die.
fn is_ended_by(trawl: &Trawl, stop: impl FnOnce()) {
    wait_for("the script", || fs::exists(trawl.path("pid")).unwrap());
    let pid = fs::read_to_string(trawl.path("pid")).unwrap();
    fs::remove_file(trawl.path("pid")).unwrap();
    stop();
    let stat = || fs::read_to_string(format!("/proc/{}/stat", pid.trim())).ok();
    // Where nothing reaps orphans, it stays as a zombie.
    wait_for("the grandchild to die", || stat().is_none_or(|stat| stat.contains(") Z ")));
}

#[test]
fn an_item_stays_text_and_the_filter_prunes_items() {
    let trawl = trawl();
    let awkward = "a; touch ran $(touch ran) `touch ran` '\" *";
    trawl.write("items", format!("one\r\n\n{awkward}\nskipped\none\nlast"));
    let conf = json!({"discoverScript": "cat items", "collectScript": "printf '%s\\n' \"$CRIBL_COLLECT_ARG\" |\r\n tee -a seen"});
    let events = print(&trawl, script(conf), &["--filter", "source != 'skipped'"]).exits(0).json_lines();
    let mut lines: Vec<_> = events.iter().map(|event| event["_raw"].as_str().unwrap()).collect();
    lines.sort_unstable();
    assert_eq!(lines, [awkward, "last", "one"]);
    assert!(events.iter().all(|event| event["source"] == event["_raw"]));
    assert!(!fs::read_to_string(trawl.path("seen")).unwrap().contains("skipped"));
    assert!(!fs::exists(trawl.path("ran")).unwrap());
}

#[test]
fn a_script_sees_its_own_variables_and_no_credential_of_trawls() {
    let mut trawl = trawl();
    for name in ["TRAWL_SECRET_KEY", "AWS_SECRET_ACCESS_KEY", "AZURE_STORAGE_KEY", "ANYTHING_ELSE"] {
        trawl.set_env(name, "marker-of-the-environment-of-trawl");
    }
    let vars = json!([{"name": "REGION", "value": "eu-west-1"}, {"name": "KEY", "value": "C.Secret('key').value"}]);
    let conf = json!({"collectScript": "env | sort | xargs; echo \"the key is $KEY\" >&2", "envVars": vars});
    let config = trawl.config(&[script(conf), json!({"kind": "Secret", "id": "key", "value": "open-sesame"})]);
    let env = trawl.call(&["run", &config, "--earliest", "1700000000", "--latest", "1700000060.5"]).exits(0).stdout;
    for line in ["REGION=eu-west-1", "KEY=open-sesame", "EARLIEST=1700000000", "LATEST=1700000060.5", "PATH="] {
        assert!(env.contains(line), "no {line} in {env}");
    }
    assert!(!env.contains("marker") && !env.contains("TRAWL_"), "{env}");
    let log = log(&trawl);
    assert!(log.contains("the key is ") && !log.contains("open-sesame"), "{log}");
}

#[test]
fn a_placeholder_never_becomes_shell_code() {
    let (trawl, config) = (trawl(), script(json!({"collectScript": "echo <Host|Which host>"})));
    assert_eq!(
        print(&trawl, config.clone(), &["--set", "Host=a.example"]).exits(0).json_lines()[0]["_raw"],
        "a.example"
    );
    print(&trawl, config, &["--set", "Host=a; touch ran"]).exits(2).says("envVars");
    assert!(!fs::exists(trawl.path("ran")).unwrap());
}

#[test]
fn a_script_that_fails_half_way_delivers_nothing_so_a_retry_doubles_nothing() {
    let trawl = trawl();
    trawl.write("events", ndjson(0..20_000));
    // The pause is longer than any after which a real-time search is checkpointed.
    let collect =
        "cat events; [ -e paused ] || { touch paused; sleep 1.5; }; echo 'no luck' >&2; [ -e mended ] || exit 7";
    let config = [stateful(script(json!({"collectScript": collect})))];
    trawl.run(&config, &[]).exits(1).says("exited with status 7: no luck");
    assert_eq!(trawl.events("out").len(), 0);
    trawl.write("mended", "");
    trawl.call(&["job", "resume", trawl.jobs()[0]["id"].as_str().unwrap()]).exits(0);
    assert_eq!(ids(&trawl.events("out")), Vec::from_iter(0..20_000));
}

#[test]
fn a_failed_discovery_keeps_its_whole_lines_only() {
    let trawl = trawl();
    let conf = json!({"discoverScript": "printf '1\\n2'; exit 1", "collectScript": "echo \"{\\\"id\\\": $CRIBL_COLLECT_ARG}\""});
    trawl.run(&[script(conf)], &[]).exits(1).says("the discover script exited with status 1");
    assert_eq!(ids(&trawl.events("out")), [1]);
    let endless = json!({"discoverScript": "yes | tr -d '\\n'", "collectScript": "true"});
    trawl.run(&[script(endless)], &[]).exits(1).says("64 KiB");
}

#[test]
fn a_flood_on_stderr_is_cut_to_its_start_and_end() {
    let trawl = trawl();
    trawl
        .run(&[script(json!({"collectScript": "seq 50000 >&2; head -c 1000000 /dev/zero | tr '\\0' x >&2"}))], &[])
        .exits(0);
    let log = log(&trawl);
    assert!(log.contains("says: 1000") && log.contains("48996 lines of stderr") && log.contains("says: 50000"));
    assert!(log.len() < 400_000 && !log.contains("says: 1001"));
}

#[test]
fn the_whole_group_ends_on_a_drain_a_kill_a_timeout_and_a_full_preview() {
    let trawl = trawl();
    let lingering = script(json!({"collectScript": LINGER}));
    for signal in [Signal::SIGTERM, Signal::SIGKILL] {
        let run = trawl.start(&["run", &trawl.config(std::slice::from_ref(&lingering)), "--output", "out"]);
        is_ended_by(&trawl, || run.signal(signal));
        run.wait();
    }
    trawl.run(&[with(lingering, json!({"schedule": {"run": {"jobTimeout": "1s"}}}))], &[]).exits(1).says("timed out");
    assert_eq!(trawl.events("out").len(), 0);
    let endless = script(json!({"collectScript": "sleep 600 & echo $! > pid; yes"}));
    assert_eq!(print(&trawl, endless, &["--mode", "preview"]).exits(0).json_lines().len(), 100);
    is_ended_by(&trawl, || ());
}

#[test]
fn a_server_runs_programs_only_when_allowed_and_a_cancel_ends_them() {
    let mut trawl = trawl();
    trawl.write("in/a.json", ndjson(0..1));
    let config = trawl.config(&into_folder(script(json!({"collectScript": LINGER})), &trawl.path("out")));
    let piped = trawl.write("piped.json", through(files(&trawl.path("in")), "cat", &[]).to_string());
    let server = trawl.serve(&[]);
    trawl.call(&["run", &config]).exits(1).says("--allow-scripts");
    trawl.call(&["run", &piped, "--mode", "preview"]).exits(1).says("--allow-scripts");
    assert!(!fs::exists(trawl.path("pid")).unwrap());
    drop(server);

    let _server = trawl.serve(&["--allow-scripts"]);
    let run = trawl.start(&["run", &config]);
    is_ended_by(&trawl, || drop(trawl.call(&["job", "cancel", trawl.jobs()[0]["id"].as_str().unwrap()]).exits(0)));
    run.wait().exits(1).says("cancelled");
    assert_eq!(trawl.events("out").len(), 0);
}

#[test]
fn a_command_comes_between_decompression_and_breaking_and_one_bad_file_fails_alone() {
    let trawl = trawl();
    trawl.write("in/a.gz", gzip(ndjson(0..100_000).replace('\n', " ")));
    trawl.write("in/b", "bad");
    trawl.write("in/c.gz", &gzip(ndjson(0..5000))[..4000]);
    let command =
        ["-c", r#"read -r all; [ "$all" != bad ] || exit 9; printf %s "$all" | tr "$2" "$3""#, "sh", "", " ", "\n"];
    let run = trawl.run(&[through(files("in"), "sh", &command)], &[]).exits(1);
    run.says("in/b: the custom command exited with status 9").says("in/c.gz: the gzip data is truncated");
    assert_eq!(ids(&trawl.events("out")), Vec::from_iter(0..100_000));
    trawl.run(&[through(files("in"), "no-such-program", &[])], &[]).exits(1).says("cannot start `no-such-program`");
}

#[test]
fn a_grown_file_gives_only_its_new_events_and_a_replaced_one_all() {
    let trawl = trawl();
    let config = [stateful(through(files("in"), "grep", &["-v", "\"id\":1,"]))];
    let half_written = ndjson(0..5);
    for (content, delivered) in [
        (ndjson(0..3), vec![0, 2]),
        (half_written[..half_written.len() - 9].to_owned(), vec![0, 2]),
        (ndjson(0..5), vec![0, 2, 3, 4]),
        (ndjson(7..9), vec![0, 2, 3, 4, 7, 8]),
    ] {
        trawl.write("in/log", content);
        trawl.run(&config, &[]).exits(0);
        assert_eq!(ids(&trawl.events("out")), delivered);
    }
}

#[test]
fn a_grown_file_whose_earlier_output_changes_fails_rather_than_repeat() {
    let trawl = trawl();
    let config = [stateful(through(files("in"), "sh", &["-c", "sort -r | sed \"s/}/,\\\"pid\\\":$$}/\""]))];
    for (count, status) in [(3, 0), (3, 0), (4, 1)] {
        trawl.write("in/log", ndjson(0..count));
        let run = trawl.run(&config, &[]).exits(status);
        assert_eq!(run.stderr.contains("cannot be told from the old"), status == 1);
        assert_eq!(ids(&trawl.events("out")), [0, 1, 2]);
    }
}

#[test]
fn a_command_takes_a_scripts_output_and_each_page_of_an_api() {
    let trawl = trawl();
    trawl.write("events.gz", gzip(ndjson(0..4)));
    let throttled = json!({"input": {"throttleRatePerSec": "1KB"}});
    let tail = |collect: &str| {
        through(with(script(json!({"collectScript": collect})), throttled.clone()), "tail", &["-n", "2"])
    };
    assert_eq!(ids(&print(&trawl, tail("cat events.gz"), &[]).exits(0).json_lines()), [2, 3]);
    trawl.run(&[tail("cat events.gz; exit 1")], &[]).exits(1).says("the collect script exited");

    let api = Vendor::start(|request| match request.number("cursor") {
        0 => Reply::Json(json!({"rows": [{"id": 0}], "next": 1})),
        _ => Reply::Json(json!({"rows": [{"id": 1}]})),
    });
    let [rest, rules] = paged_api(&api.url);
    trawl.run(&[through(rest, "sed", &["s/rows/items/"]), rules], &[]).exits(0);
    assert_eq!(ids(&trawl.events("out")), [0, 1]);
}
