//! A stateful collector on a folder of logs that are being written and rotated.

use std::fs::{self, File};
use std::io::Write;
use std::time::{Duration, SystemTime};

use trawl_integration_tests::config::{files, gzip, ndjson, stateful};
use trawl_integration_tests::{Outcome, Trawl, ids};

use crate::trawl;

fn collect(trawl: &Trawl) -> Outcome {
    trawl.run(&[stateful(files("log"))], &[]).exits(0)
}

fn append(trawl: &Trawl, name: &str, text: impl AsRef<[u8]>) {
    let mut file = File::options().create(true).append(true).open(trawl.path(name)).unwrap();
    file.write_all(text.as_ref()).unwrap();
}

/// As logrotate does with `compress` and `delaycompress`.
fn rotate(trawl: &Trawl) {
    let path = |suffix: &str| trawl.path(&format!("log/app.log{suffix}"));
    for number in (2..9).rev() {
        fs::rename(path(&format!(".{number}.gz")), path(&format!(".{}.gz", number + 1))).ok();
    }
    if let Ok(text) = fs::read(path(".1")) {
        fs::write(path(".2.gz"), gzip(text)).unwrap();
    }
    fs::rename(path(""), path(".1")).unwrap();
    fs::write(path(""), "").unwrap();
}

#[test]
fn each_line_arrives_once_through_renames_and_compression() {
    let trawl = trawl();
    trawl.write("log/app.log", "");
    let mut written = 0;
    let mut write = || {
        append(&trawl, "log/app.log", ndjson(written..written + 3));
        written += 3;
        written
    };
    for rotations in [0, 1, 1, 2, 0, 1] {
        for _ in 0..rotations {
            write();
            rotate(&trawl);
        }
        let written = write();
        collect(&trawl);
        assert_eq!(ids(&trawl.events("out")), Vec::from_iter(0..written), "after {rotations} rotations");
    }
}

#[test]
fn a_copy_that_truncation_follows_and_any_new_name_are_recognised() {
    let trawl = trawl();
    let live = trawl.write("log/app.log", ndjson(0..3));
    collect(&trawl);
    trawl.write("log/app.log-20240612", ndjson(0..5));
    fs::write(&live, ndjson(5..9)).unwrap();
    collect(&trawl).says("6 delivered");

    fs::rename(&live, trawl.path("log/kept")).unwrap();
    collect(&trawl).says("0 read, 0 delivered");
    append(&trawl, "log/kept", ndjson(9..11));
    collect(&trawl);
    assert_eq!(ids(&trawl.events("out")), Vec::from_iter(0..11));
}

#[test]
fn another_file_with_the_same_content_is_no_rotated_one() {
    let trawl = trawl();
    trawl.write("log/web1.log", ndjson(0..3));
    collect(&trawl);
    for alike in ["log/web2.log", "log/web1.log-2"] {
        trawl.write(alike, ndjson(0..3));
        collect(&trawl).says("3 delivered");
    }
    trawl.write("log/web1.log-3", ndjson(0..3));
    append(&trawl, "log/web1.log", ndjson(3..4));
    trawl.write("log/web1.log-4.gz", gzip(ndjson(0..3)));
    collect(&trawl).says("7 delivered");
}

#[test]
fn a_copy_that_is_listed_a_run_late_goes_on_from_where_its_original_was_left() {
    let trawl = trawl();
    trawl.write("log/app.log", ndjson(0..3));
    collect(&trawl);
    trawl.write("log/app.log", ndjson(5..7));
    collect(&trawl);
    trawl.write("log/app.log.1", ndjson(0..5));
    collect(&trawl);
    assert_eq!(ids(&trawl.events("out")), Vec::from_iter(0..7));
}

/// Most file systems give the second file the first one's inode.
#[test]
fn a_new_file_that_starts_like_a_deleted_one_is_read_whole() {
    let trawl = trawl();
    let first = trawl.write("log/monday.log", ndjson(0..3));
    collect(&trawl);
    fs::remove_file(first).unwrap();
    trawl.write("log/tuesday.log", ndjson(0..5));
    collect(&trawl).says("5 delivered");
}

#[test]
fn a_half_written_line_arrives_once_when_it_is_whole_or_the_file_is_still() {
    let trawl = trawl();
    let live = trawl.write("log/app.log", "one\ntw");
    collect(&trawl).says("1 delivered").says("left for a later run");
    append(&trawl, "log/app.log", "o\nthree");
    collect(&trawl).says("1 delivered");
    File::open(live).unwrap().set_modified(SystemTime::now() - Duration::from_secs(600)).unwrap();
    collect(&trawl);
    let mut lines: Vec<_> = trawl.events("out").iter().map(|event| event["_raw"].to_string()).collect();
    lines.sort();
    assert_eq!(lines.concat(), r#""one""three""two""#);
}
