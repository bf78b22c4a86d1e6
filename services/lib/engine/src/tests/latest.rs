//! A stateful collector of files comes back for the events that were past `latest`.

use proptest::prelude::*;
use serde_json::json;

use super::failures::{copying, large_log};
use super::*;

fn until(latest: Option<i64>) -> Job {
    Job { tracks_objects: true, ..copying().between(None, latest) }
}

fn resume(latest: Option<i64>, content: &str, bookmark: Option<Bookmark>) -> Run {
    until(latest).run_input(Input { resume: bookmark, ..input(content) })
}

#[test]
fn a_later_run_delivers_only_what_was_past_latest() {
    let log = lines([dated(0, 5), dated(1, 10), json!({"id": 2}), dated(3, 25), dated(4, 6)]);
    let first = resume(Some(10), &log, None);
    assert_eq!(
        (first.folder.ids(), first.bookmark.is_final(), first.bookmark.left_out()),
        (vec![0, 2, 4], false, true)
    );

    let grown = log + &lines([dated(5, 1), json!({"id": 6})]);
    let second = resume(Some(20), &grown, Some(first.bookmark));
    assert_eq!((second.folder.ids(), second.counters.events_read), (vec![1, 5, 6], 4));

    let third = resume(None, &grown, Some(second.bookmark));
    assert_eq!((third.folder.ids(), third.bookmark.is_final(), third.bookmark.left_out()), (vec![3], true, false));
}

#[test]
fn a_replaced_file_is_read_whole() {
    let first = resume(Some(10), &lines([dated(0, 5), dated(1, 15)]), None);
    let second = resume(Some(20), &lines([dated(7, 1), dated(8, 2), dated(9, 3)]), Some(first.bookmark));
    assert_eq!(second.folder.ids(), [7, 8, 9]);
}

#[test]
fn a_bookmark_from_the_middle_of_a_second_pass_resumes() {
    let log = large_log(|id| [5, 25].get(id as usize % 6).copied().unwrap_or(15));
    let first = resume(Some(10), &log, None);

    let (mut session, interrupted) = until(Some(20)).session();
    let mut stream = session.open(Input { resume: Some(first.bookmark), ..input(&log) }).unwrap();
    assert_eq!(session.pump(&mut stream).unwrap(), Pump::Paused);
    session.seal().unwrap();
    assert_eq!(stored(&stream).revisit.unwrap().stretches.len(), 2);

    let last = resume(Some(30), &log, Some(stored(&stream)));
    let mut ids = [first.folder.ids(), interrupted.ids(), last.folder.ids()].concat();
    ids.sort();
    assert_eq!((ids, last.bookmark.is_final()), ((0..8).collect(), true));
}

proptest! {
    #![proptest_config(seeded(32))]

    #[test]
    fn a_growing_file_is_delivered_exactly_once(
        runs in prop::collection::vec((prop::collection::vec(prop::option::of(0..10i64), 0..4), 0..10i64), 1..5),
    ) {
        let (mut log, mut count, mut bookmark, mut ids) = (String::new(), 0, None, Vec::new());
        for (times, latest) in runs.into_iter().map(|(times, latest)| (times, Some(latest))).chain([(vec![], None)]) {
            for time in times {
                log += &lines([time.map_or(json!({"id": count}), |time| dated(count, time))]);
                count += 1;
            }
            let run = resume(latest, &log, bookmark);
            ids.extend(run.folder.ids());
            bookmark = Some(run.bookmark);
        }
        ids.sort();
        prop_assert_eq!(ids, (0..count).collect::<Vec<_>>());
    }
}
