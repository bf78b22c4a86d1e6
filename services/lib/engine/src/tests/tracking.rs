//! State and duplicates, from run to run.

use serde_json::{Value, json};
use trawl_model::config::StateTracking;

use super::*;
use crate::tracking::{Merge, Share};

/// A collector that keeps its memory between runs.
struct Stateful(Job);

impl Stateful {
    fn new(mut settings: Value) -> Stateful {
        let mut job = Job { tracking: Some(Memory::default()), ..Job::new("raw") };
        settings["enabled"] = json!(true);
        job.collector["collector"] = json!({"type": "rest", "conf": {"collectUrl": "http://x"}});
        job.collector["schedule"] = json!({"run": {"stateTracking": settings}});
        Stateful(job)
    }

    fn state(&self) -> &Value {
        &self.0.tracking.as_ref().unwrap().state
    }

    /// Runs one attempt of a task, and gives the ids that it delivered and its stored share.
    fn attempt(&self, records: &[Value], share: Option<Share>) -> (Vec<i64>, Share) {
        let folder = Folder::default();
        let mut session = Session::new(self.0.plan(), Box::new(folder.clone()), share);
        read_all(&mut session, input(lines(records.to_vec()))).unwrap();
        let share = session.seal().unwrap().share.unwrap();
        (folder.ids(), Share::from_bytes(&share.to_bytes()).unwrap())
    }

    fn start_merge(&mut self) -> Merge {
        let conf = self.0.catalog().collectors["files"].schedule.run.state_tracking.clone();
        Merge::new(&conf, &Env::default(), self.0.tracking.take().unwrap()).unwrap()
    }

    fn merge(&mut self, shares: impl IntoIterator<Item = (Share, bool)>) -> Vec<String> {
        let mut merge = self.start_merge();
        shares.into_iter().for_each(|(share, finished)| merge.add(share, finished));
        let notes = merge.notes();
        self.0.tracking = Some(merge.finish());
        notes
    }

    fn run(&mut self, records: &[Value]) -> Vec<i64> {
        let (ids, share) = self.attempt(records, None);
        self.merge([(share, true)]);
        ids
    }
}

#[test]
fn the_default_update_matches_its_expression_and_ignores_undated_and_future_times() {
    let spelt_out = json!({"stateUpdateExpression": format!("({})", StateTracking::DEFAULT_UPDATE)});
    for mut collector in [Stateful::new(json!({})), Stateful::new(spelt_out)] {
        collector.run(&[json!({"id": 0})]);
        assert_eq!(collector.state(), &json!({}));
        collector.run(&[dated(1, 7), dated(2, 3), json!({"id": 3})]);
        assert_eq!(collector.state(), &json!({"latestTime": T0 + 7}));
        collector.run(&[dated(4, 1)]);
        assert_eq!(collector.state(), &json!({"latestTime": T0 + 7}));
        collector.run(&[json!({"id": 5, "time": "2024-06-12T00:00:08.250Z"})]);
        assert_eq!(collector.state(), &json!({"latestTime": T0 as f64 + 8.25}));
        collector.run(&[dated(6, 1_000_000)]);
        assert_eq!(collector.state(), &json!({"latestTime": T0 + 3600}));
    }
}

#[test]
fn repeats_are_counted() {
    let mut collector = Stateful::new(json!({}));
    assert_eq!(collector.run(&vec![dated(1, 5); 2]), [1, 1]);
    assert_eq!(collector.run(&vec![dated(1, 5); 3]), [1]);
    assert_eq!(collector.run(&[dated(1, 5), dated(2, 5), dated(1, 5), dated(1, 5)]), [2]);
}

#[test]
fn a_resumed_task_does_not_use_a_fingerprint_twice() {
    let mut collector = Stateful::new(json!({}));
    collector.run(&[dated(1, 5)]);
    let (first, share) = collector.attempt(&[dated(1, 5)], None);
    assert_eq!((first, collector.attempt(&[dated(1, 5)], Some(share)).0), (vec![], vec![1]));
}

#[test]
fn only_dated_events_in_the_window_are_remembered() {
    let mut collector = Stateful::new(json!({}));
    let log = [dated(1, 39), dated(2, 40), dated(3, 100), dated(4, 90), json!({"id": 5})];
    collector.run(&log);
    assert_eq!(collector.run(&log), [1, 5]);
}

#[test]
fn a_key_identifies_events_and_those_without_one_go_by_their_text() {
    let mut collector = Stateful::new(json!({"dedupe": {"key": "uid"}}));
    let keyed = |id| json!({"time": T0, "id": id, "uid": "u"});
    collector.run(&[keyed(1), dated(2, 0)]);
    assert_eq!(collector.run(&[dated(3, 0), keyed(4), dated(2, 0)]), [3]);
}

#[test]
fn a_fingerprint_that_is_kept_past_the_window_drops_its_own_event_and_no_later_one_of_its_key() {
    let mut collector = Stateful::new(json!({"dedupe": {"key": "uid"}}));
    let keyed = |id, seconds| json!({"time": T0 + seconds, "id": id, "uid": "u"});
    let share = collector.attempt(&[keyed(1, 0_i64), dated(2, 500)], None).1;
    let mut merge = collector.start_merge();
    merge.add(share, true);
    collector.0.tracking = Some(merge.finish_forgetting_nothing());
    assert!(collector.attempt(&[keyed(1, 0)], None).0.is_empty());
    assert_eq!(collector.attempt(&[keyed(3, 600)], None).0, [3]);
}

#[test]
fn a_custom_state_keeps_its_digits_and_a_falsy_result_leaves_it() {
    let settings = json!({"stateUpdateExpression": "cursor ? {cursor, was: state.cursor} : ''", "stateMergeExpression": "newState"});
    let mut collector = Stateful::new(settings);
    let cursor = |cursor: i64| json!({"id": 0, "cursor": cursor, "state": "own"});
    collector.run(&[cursor(1_000_000), cursor(30_000_000_000_000_001), json!({"id": 1})]);
    assert_eq!(collector.state().to_string(), r#"{"cursor":30000000000000001,"was":1000000}"#);
}

#[test]
fn a_custom_state_moves_past_what_a_cancelled_job_delivered() {
    let mut collector = Stateful::new(json!({"stateUpdateExpression": "{id}", "stateMergeExpression": "newState"}));
    let log = [dated(1, 0), dated(2, 500)];
    collector.merge([(collector.attempt(&log, None).1, false)]);
    assert!(collector.run(&log).is_empty());
    assert_eq!(collector.state(), &json!({"id": 2}));
}

#[test]
fn a_parked_task_gives_fingerprints_but_no_state() {
    let mut collector = Stateful::new(json!({}));
    let parked = [dated(2, 500), dated(3, 900)];
    let shares = [(collector.attempt(&[dated(1, 5)], None).1, true), (collector.attempt(&parked, None).1, false)];
    collector.merge(shares);
    assert_eq!(collector.state(), &json!({"latestTime": T0 + 5}));
    assert!(collector.run(&parked).is_empty());
}

#[test]
fn a_page_that_fails_leaves_no_trace_in_the_state() {
    let mut collector = Stateful::new(json!({}));
    collector.0 = collector.0.broken_by(json!({"type": "json_array"}));
    let (mut session, _) = collector.0.session();
    assert!(read_all(&mut session, input(format!("[{},{},", dated(1, 5), dated(2, 6)))).is_err());
    collector.merge([(session.seal().unwrap().share.unwrap(), true)]);
    assert_eq!(collector.0.tracking, Some(Memory { state: json!({}), fingerprints: Vec::new() }));
}

#[test]
fn fingerprints_are_bounded_and_overflow_is_reported() {
    let mut collector = Stateful::new(json!({}));
    let (mut session, _) = collector.0.session();
    let log: String = (0..100_010).map(|id| format!("{{\"_time\":{T0},\"id\":{id}}}\n")).collect();
    read_all(&mut session, input(log)).unwrap();
    let sealed = session.seal().unwrap();
    assert_eq!(collector.merge([(sealed.share.unwrap(), true)]), sealed.notes);
    assert!(sealed.notes[0].contains("dedupe.window"));
    let saved = collector.0.tracking.replace(Memory::default()).unwrap().fingerprints;
    assert_eq!(saved.len(), 100_000 * 20);

    let mut retry = collector.start_merge();
    retry.unite(&saved).unwrap();
    assert!(retry.notes()[0].contains("after a task was parked"));
}

#[test]
fn a_damaged_share_is_an_error() {
    let bytes = Stateful::new(json!({})).attempt(&[dated(1, 0)], None).1.to_bytes();
    assert!((0..bytes.len()).all(|length| Share::from_bytes(&bytes[..length]).is_err()));
}
