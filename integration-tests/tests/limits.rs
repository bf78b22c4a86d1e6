//! The limits of `docs/limits.md`, each from both sides, in a process that cannot have more than a gigabyte.

use std::os::unix::process::CommandExt;

use nix::sys::resource::{Resource, setrlimit};
use serde_json::{Value, json};
use trawl_integration_tests::config::{collector, files, gzip, into_folder, ndjson, with};
use trawl_integration_tests::{Outcome, Reply, Running, Trawl, Vendor, ids};

use crate::trawl;

const MIB: usize = 1 << 20;
const OPEN_FILES: u64 = 256;

fn call_within(trawl: &Trawl, bytes: usize, args: &[&str]) -> Outcome {
    let mut command = trawl.command(args);
    // The cap counts what is mapped for writing, and the allocator would map a gigabyte at a time, and keep large
    // blocks mapped after it has given their memory back.
    command.env("MIMALLOC_ARENA_RESERVE", "32MiB").env("MIMALLOC_ARENA_MAX_OBJECT_SIZE", "16MiB");
    let cap = move || {
        let limits =
            [(Resource::RLIMIT_DATA, bytes as u64), (Resource::RLIMIT_NOFILE, OPEN_FILES), (Resource::RLIMIT_CORE, 0)];
        Ok(limits.into_iter().try_for_each(|(resource, most)| setrlimit(resource, most, most))?)
    };
    // SAFETY: between fork and exec it only makes system calls, and allocates nothing.
    Running::start(unsafe { command.pre_exec(cap) }).wait()
}

fn call(trawl: &Trawl, args: &[&str]) -> Outcome {
    call_within(trawl, 1024 * MIB, args)
}

/// The events that a run over `text` prints, and what it says.
fn run_over(text: &str, more: Value, objects: &[Value]) -> (Vec<Value>, Outcome) {
    let trawl = trawl();
    let config = trawl.config(&[&[with(files(&trawl.write("in", text)), more)], objects].concat());
    let outcome = call(&trawl, &["run", &config]).exits(0);
    (outcome.json_lines(), outcome)
}

fn setting_x(value: &str) -> Value {
    json!({"input": {"metadata": [{"name": "x", "value": value}]}})
}

fn check(name: &str, text: impl AsRef<[u8]>) -> Outcome {
    let trawl = trawl();
    call(&trawl, &["check", &trawl.write(name, text)])
}

fn nested(open: &str, close: &str, depth: usize) -> String {
    format!("{}1{}", open.repeat(depth), close.repeat(depth))
}

/// A line of so many mebibytes, between two others.
fn long_line(mebibytes: usize) -> Vec<u8> {
    [gzip("first\n"), gzip("x".repeat(MIB)).repeat(mebibytes), gzip("\nlast\n")].concat()
}

#[test]
fn the_largest_event_is_read_and_the_cap_binds() {
    let trawl = trawl();
    let args = ["run", "--from", &trawl.write("in", long_line(127)), "--output", "devnull", "--format", "raw"];
    call(&trawl, &args).exits(0).says("3 read, 3 delivered");
    assert_ne!(call_within(&trawl, 120 * MIB, &args).status, Some(0));
}

#[test]
fn a_file_that_unpacks_past_a_limit_is_parked_and_the_others_are_delivered() {
    let trawl = trawl();
    trawl.write("in/a", ndjson(0..5));
    trawl.write("in/b", long_line(4096));
    // A zstd frame that asks for a window of 2 GiB.
    trawl.write("in/c", b"\x28\xb5\x2f\xfd\x00\xa8\x11\x00\x00a\n");
    trawl.write("in/d", ndjson(5..10));
    call(&trawl, &["run", "--from", "in", "--output", "out"])
        .exits(1)
        .says("in/b: an event is larger than the limit of 128 MiB")
        .says("requires too much memory");
    assert_eq!(ids(&trawl.events("out")), Vec::from_iter(0..10));
}

#[test]
fn an_event_that_is_nested_too_deep_is_kept_as_text() {
    let lines = [128, 129, 1_000_000, 1].map(|depth| format!(r#"{{"id":{depth},"a":{}}}"#, nested("[", "]", depth)));
    let trawl = trawl();
    let path = trawl.write("in", lines.join("\n"));
    let printed = |filter| {
        call(&trawl, &["run", "--from", &path, "--format", "raw", "--output", "-", "--filter", filter]).exits(0).stdout
    };
    assert!(printed("id").lines().eq([&lines[0], &lines[3]]));
    assert!(printed("!id").lines().eq([&lines[1], &lines[2]]));
}

#[test]
fn a_row_of_too_many_cells_is_kept_as_text() {
    let rules = json!({"id": "csv", "rules": [{"name": "csv", "type": "csv"}]});
    let rows = [100_000, 5_000_000, 2].map(|cells| format!("1{}", ",1".repeat(cells - 1)));
    let (events, _) = run_over(
        &format!("a,b{}\n{}", ",a_long_name".repeat(30_000), rows.join("\n")),
        json!({"input": {"breakerRulesets": ["csv"]}}),
        &[rules],
    );
    assert!(events.iter().map(|event| &event["_raw"]).eq(&rows));
    assert_eq!(Vec::from_iter(events.iter().map(|event| event["b"] == "1")), [true, false, true]);
    assert_eq!(events[0]["field_100000"], "1");
}

#[test]
fn xml_that_is_nested_too_deep_gives_undefined() {
    let lines = [100, 101, 100_000, 1].map(|depth| nested("<a>", "</a>", depth));
    let (events, _) = run_over(&lines.join("\n"), setting_x("!!C.Text.parseXml(_raw)"), &[]);
    assert_eq!(Value::from_iter(events.iter().map(|event| event["x"].clone())), json!([true, false, false, true]));
}

#[test]
fn a_configuration_past_a_limit_is_refused() {
    let variable = |value: &str| format!(r#"{{"kind": "Variable", "value": {value}}}"#);
    let padded = |bytes: usize| variable("1") + " ".repeat(bytes - variable("1").len()).as_str();
    let zeros = |count: usize| variable(&format!("[{}0]", "0,".repeat(count - 1)));
    check("a.json", padded(32 * MIB)).exits(0);
    check("a.json", padded(32 * MIB + 1)).exits(2).says("larger than 32 MiB");
    check("a.json", zeros(199_997)).exits(0);
    check("a.json", zeros(199_998)).exits(2).says("more than 200000 values");
    check("a.json", zeros(15 * MIB)).exits(2).says("more than 4000000 keys and values");
    for name in ["a.json", "a.yaml"] {
        check(name, format!("[{}]", variable(&nested("[", "]", 31)))).exits(0);
        for depth in [32, 1_000_000] {
            check(name, variable(&nested("[", "]", depth))).exits(2).says("nested more than 32 levels");
        }
    }
}

#[test]
fn yaml_aliases_cannot_multiply_without_end() {
    let tenfold = |times: usize| {
        let level = |n: usize| format!("  a{}: &a{} [{}]\n", n + 1, n + 1, vec![format!("*a{n}"); 10].join(","));
        format!("kind: Variable\nvalue:\n  a0: &a0 x\n{}", String::from_iter((0..times).map(level)))
    };
    check("a.yaml", tenfold(5)).exits(0);
    check("a.yaml", tenfold(12)).exits(2).says("its aliases stand for more than the limit");
    let long = format!("kind: Variable\nvalue: [&a {}{}]", "x".repeat(MIB / 4), ", *a".repeat(10_000));
    check("a.yaml", long).exits(2).says("its aliases stand for more than the limit");
}

#[test]
fn an_expression_that_is_too_long_or_deep_is_refused() {
    let trawl = trawl();
    let path = trawl.write("in", ndjson(0..1));
    let filtered = |filter: String| call(&trawl, &["run", "--from", &path, "--filter", &filter]);
    let text = |bytes: usize| format!("'{}'", "x".repeat(bytes - 2));
    for (within, past, refusal) in [
        (text(64 << 10), text((64 << 10) + 1), "longer than 64 KiB"),
        (nested("(", ")", 128), nested("(", ")", 129), "nested more than 128 deep"),
        (nested("!!", "", 249), nested("!!", "", 250), "nested more than 500 deep"),
    ] {
        assert_eq!(ids(&filtered(within).exits(0).json_lines()), [0]);
        filtered(past).exits(2).says(refusal);
    }
}

#[test]
fn an_expression_that_runs_away_costs_only_its_value() {
    let hoard = "(kept => { while (id || kept.length < 400) kept.push(new ArrayBuffer(1 << 20)) })([])";
    for (runaway, message) in [
        ("(() => { while (id); })()", "stopped at the time limit of 3000 ms"),
        ("/^(a+)+$/.test('a'.repeat(id * 99) + '!')", "stopped at the time limit of 3000 ms"),
        (hoard, "out of memory"),
        ("(function f() { return id && f() + 1 })()", "stack"),
    ] {
        let (events, outcome) =
            run_over("{\"id\":0}\n{\"id\":1}\n{\"id\":0}", setting_x(&format!("({runaway}, 'set')")), &[]);
        outcome.says(message);
        assert_eq!(Value::from_iter(events.iter().map(|event| event["x"].clone())), json!(["set", null, "set"]));
    }
}

/// By backtracking, the first would never end, the second would take hours, and the third would need gigabytes.
#[test]
fn a_pipelines_regexes_take_linear_time_and_memory() {
    let extract = |regex| json!({"id": "regex_extract", "conf": {"regex": regex}});
    let functions = [r"/^(?<words>(\w+\s?)+)!$/m", r"/(?<key>\w+)(?==)/", "/^(?<last>a|b)+$/"].map(extract);
    let pipeline = json!({"id": "p", "conf": {"functions": functions}});
    let (events, _) =
        run_over(&format!("{}\nk=v\nto be!", "ab".repeat(100_000)), json!({"input": {"pipeline": "p"}}), &[pipeline]);
    assert_eq!([&events[0]["last"], &events[1]["key"], &events[2]["words"]], ["b", "k", "to be"]);
}

#[test]
fn a_job_has_any_number_of_items_but_none_of_any_size() {
    let trawl = trawl();
    (0..2500).for_each(|id| drop(trawl.write(&format!("in/{id}"), ndjson(id..id + 1))));
    call(&trawl, &["run", "--from", "in", "--output", "out"]).exits(0);
    assert_eq!(ids(&trawl.events("out")), Vec::from_iter(0..2500));

    let vendor = Vendor::start(|_| Reply::Status(200, format!(r#"[{{"id": "{}"}}]"#, "x".repeat(16 * MIB))));
    let url = format!("'{}'", vendor.url);
    let api = collector("rest", json!({"collectUrl": url, "discovery": {"discoverType": "http", "discoverUrl": url}}));
    call(&trawl, &["run", &trawl.config(&[api])]).exits(1).says("a value larger than 16384 KiB");
}

#[test]
fn there_may_be_more_partitions_than_open_files() {
    let (trawl, count) = (trawl(), OPEN_FILES + 50);
    let [collector, folder] = into_folder(files(&trawl.write("in", ndjson(0..count))), &trawl.path("out"));
    call(&trawl, &["run", &trawl.config(&[collector, with(folder, json!({"partitionExpr": "id"}))])]).exits(0);
    assert_eq!(ids(&trawl.events("out")), Vec::from_iter(0..count));
}
