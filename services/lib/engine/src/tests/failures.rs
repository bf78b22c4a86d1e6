//! What a session holds after a stream fails, pauses or goes quiet.

use std::sync::mpsc;

use serde_json::json;

use super::*;
use crate::ReadError;

/// Eight events, of which a session holds back about half. They are too large for the pool, so it stops promptly.
pub(super) fn large_log(time_of: impl Fn(i64) -> i64) -> String {
    let pad = "x".repeat(4_200_000);
    (0..8).map(|id| format!("{{\"time\":{},\"id\":{id},\"pad\":\"{pad}\"}}\n", T0 + time_of(id))).collect()
}

/// Raw and uncompressed, so that the output is as large as the input.
pub(super) fn copying() -> Job {
    let mut job = Job::new("raw");
    job.destination["compress"] = json!("none");
    job
}

fn gzip(text: &str) -> Vec<u8> {
    sirocco::compress(sirocco::Format::Gzip, sirocco::deflate::Level::NONE, text.as_bytes())
}

#[test]
fn a_truncated_small_file_contributes_nothing() {
    let (mut session, folder) = Job::new("json").session();
    let whole = gzip(&lines((100..60_000).map(|id| dated(id, 0))));
    let mut stream = session.open(input(&whole[..whole.len() - 200])).unwrap();
    assert!(matches!(session.pump(&mut stream), Err(Error::Read(ReadError::Corrupt(_)))));
    assert!(session.pump(&mut stream).is_err());
    assert_eq!((stream.bookmark(), *session.counters(), session.unsealed_bytes()), (None, Counters::default(), 0));

    read_all(&mut session, input(lines([dated(1, 0)]))).unwrap();
    assert_eq!(session.seal().unwrap().counters.events_read, 1);
    assert_eq!(folder.ids(), [1]);
}

#[test]
fn a_truncated_large_file_is_kept_exactly_up_to_its_bookmark() {
    let whole = gzip(&large_log(|_| 0));
    let (mut session, folder) = copying().session();
    let mut stream = session.open(input(&whole[..whole.len() - 200])).unwrap();
    assert_eq!(session.pump(&mut stream).unwrap(), Pump::Paused);
    assert!(matches!(session.pump(&mut stream), Err(Error::Read(_))));
    assert_eq!(session.seal().unwrap().counters.events_delivered, stream.events_read());
    assert!(!stored(&stream).is_final());

    let rest = copying().run_input(Input { resume: Some(stored(&stream)), ..input(whole) });
    assert_eq!([folder.ids(), rest.folder.ids()].concat(), (0..8).collect::<Vec<_>>());
    assert!(rest.bookmark.is_final());
}

#[test]
fn a_half_written_line_waits_for_the_next_run() {
    let first = Job::new("raw").run_input(Input { may_grow: true, ..input("{\"id\":1}\n{\"id\":") });
    assert!(!first.bookmark.is_final());
    let second = Job::new("raw").run_input(Input { resume: Some(first.bookmark), ..input("{\"id\":1}\n{\"id\":2}\n") });
    assert_eq!((first.folder.ids(), second.folder.ids()), (vec![1], vec![2]));
}

#[test]
fn a_live_stream_is_taken_as_it_comes() {
    let mut job = Job::new("raw");
    job.collector["input"]["staleChannelFlushMs"] = json!(10);
    let (mut session, folder) = job.session();
    let (sender, receiver) = mpsc::channel();
    sender.send(Ok(lines([dated(1, 0)]).into())).unwrap();
    let mut stream = session.open(Input { body: Body::Live(receiver), ..input("") }).unwrap();
    while session.pump(&mut stream).unwrap() != Pump::Idle {}
    session.seal().unwrap();
    assert_eq!(folder.ids(), [1]);
    drop(sender);
    assert_eq!(session.pump(&mut stream).unwrap(), Pump::Done);
}

#[test]
fn a_write_error_comes_back_untouched() {
    struct FullDisk;
    impl Files for FullDisk {
        fn create(&mut self, _: &str, _: &str, _: &str) -> io::Result<Box<dyn File>> {
            Err(io::ErrorKind::StorageFull.into())
        }
    }

    for format in ["json", "parquet"] {
        let mut session = Session::new(Job::new(format).plan(), Box::new(FullDisk), None);
        read_all(&mut session, input("{}")).unwrap();
        assert!(matches!(session.seal(), Err(Error::Write(error)) if error.kind() == io::ErrorKind::StorageFull));
    }
}

#[test]
fn a_regex_that_cannot_decide_fails_the_stream_and_delivers_nothing_of_it() {
    let hopeless = "/(a+)+(?<!x)$/";
    let mask = json!([{"id": "mask", "conf": {"rules": [{"matchRegex": hopeless, "replaceExpr": "'x'"}]}}]);
    let breaker = json!({"type": "regex", "eventBreakerRegex": hopeless});
    for job in [Job::new("raw").through(mask), Job::new("raw").broken_by(breaker)] {
        let (mut session, folder) = job.session();
        let Err(Error::Read(why)) = read_all(&mut session, input("a".repeat(60) + "!\n")) else {
            panic!("it was read")
        };
        assert!(why.to_string().contains(hopeless), "{why}");
        session.seal().unwrap();
        assert!(folder.files().is_empty());
    }
}
