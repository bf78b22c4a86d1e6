use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

const TEN_MINUTES: Duration = Duration::from_secs(600);

fn key(text: impl ToString) -> Key {
    Key::new(&text.to_string()).unwrap()
}

fn mark(text: impl ToString, read_at: u32) -> Mark {
    Mark { key: key(text), fingerprint: 7, shape: 1, read_at }
}

/// The memory after a job of one task that delivered `marks`.
fn after(frozen: Memory, marks: Vec<Mark>, looked_back_at: Option<u32>) -> Memory {
    let mut share = ColumnShare::from_bytes("c", &[]).unwrap();
    (share.summary.value, share.summary.looked_back_at) = (marks.last().map(|last| last.key.clone()), looked_back_at);
    marks.into_iter().for_each(|mark| share.delivered.push(mark));
    let mut merge = ColumnMerge::new("c", TEN_MINUTES, frozen).unwrap();
    merge.add(&share.to_bytes()).unwrap();
    merge.finish()
}

fn floor(memory: &Memory) -> Option<String> {
    Saved::of("c", memory).unwrap().stretch.floor().map(Key::to_string)
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn numbers_compare_by_value(a in -3000..3000i32, b in -3000..3000i32) {
        let (short, padded) = (key(f64::from(a) / 100.0), key(format!("{:.4}", f64::from(b) / 100.0)));
        prop_assert_eq!(short.cmp(&padded), a.cmp(&b));
    }
}

#[test]
fn a_share_that_does_not_say_which_rows_it_had_leaves_none_out_of_the_next_job() {
    let mut merge = ColumnMerge::new("c", TEN_MINUTES, Memory::default()).unwrap();
    merge.add(b"[{\"column\":\"c\",\"value\":\"5\",\"lookedBackAt\":null},null]\n").unwrap();
    assert_eq!(Saved::of("c", &merge.cancel()).unwrap().furthest_ahead(), None);
}

#[test]
fn times_compare_at_full_precision_and_nothing_else_is_a_key() {
    let times = ["2024-06-12T00:00:01Z", "2024-06-12T00:00:01.0000001Z", "2024-06-12T00:00:01.5Z"].map(key);
    assert!(times[0] < times[1] && times[1] < times[2]);
    for text in ["", "-", "1.", "1e5", "NaN", "abc", "2024-06-12' OR '1"] {
        assert_eq!(Key::new(text), None, "{text}");
    }
}

#[test]
fn rows_are_remembered_until_a_run_has_looked_back_late_enough() {
    let memory = after(Memory::default(), vec![mark(1, 0), mark(2, 0), mark(4, 0)], None);
    assert_eq!((&memory.state, floor(&memory)), (&json!({"c": {"value": 4}}), None));
    let memory = after(memory, vec![mark(5, 599)], Some(599));
    assert_eq!(floor(&memory), None);
    let memory = after(memory, Vec::new(), Some(600));
    assert_eq!(floor(&memory).unwrap(), "4");
    assert_eq!(floor(&after(memory, Vec::new(), Some(9000))).unwrap(), "4", "a tie can come at any time");
}

#[test]
fn times_within_the_lookback_of_the_value_are_remembered_however_long_ago_they_were_read() {
    let marks = ["2024-06-12T10:00:00", "2024-06-12T10:15:00", "2024-06-12T10:20:00"].map(|time| mark(time, 0));
    assert_eq!(floor(&after(Memory::default(), marks.into(), Some(9000))).unwrap(), "2024-06-12T10:00:00");
}

#[test]
fn too_many_rows_of_one_value_leave_a_small_memory() {
    let memory = after(Memory::default(), vec![mark(5, 0); ROW_LIMIT + 10], None);
    assert_eq!(floor(&memory).unwrap(), "5");
    assert!(memory.fingerprints.len() < 100);
}

#[test]
fn a_state_set_by_hand_has_no_stretch_and_a_malformed_one_is_named() {
    let mut memory = after(Memory::default(), vec![mark(1, 0), mark(9, 0)], None);
    memory.state = json!({"c": {"value": "5"}});
    assert_eq!(floor(&memory).unwrap(), "5");
    memory.state = json!({"c": 5});
    assert!(Saved::of("c", &memory).err().unwrap().contains("not of the form"));
}
