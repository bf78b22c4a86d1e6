use std::sync::Arc;

use arrow_array::RecordBatch;
use jiff::SignedDuration;
use jiff::tz::{self, TimeZone};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use serde_json::json;

use super::{Cell, Rows, Shape, Time};
use crate::tests::{Folder, Job, T0, input, read_all, seeded};
use crate::{DeclaredType, Session};

const NAMES: [&str; 8] = ["id", "a b", "at", "source", "time", "n\"", "id", LONG_NAME];
const LONG_NAME: &str =
    "a name that is so long that whatever follows it is likely to be out of the reach of the search for a time";
const TEXTS: [&str; 6] = ["", "pod-7", "é\n\"\u{8}", "2021-03-04 05:06:07", "2021-03-04", "1618150400"];

fn rows_of(columns: &[(&str, Option<DeclaredType>)], cells: &[Vec<Cell>], zone: Option<TimeZone>) -> Rows {
    let mut rows = Rows::new(Arc::new(Shape::new(columns, zone)));
    for row in cells {
        row[..columns.len()].iter().for_each(|&cell| rows.push(cell));
        rows.end_row();
    }
    rows
}

fn time(seconds: i64, nanos: i32, is_utc: bool) -> Cell<'static> {
    Cell::Time(Time { since_1970: SignedDuration::new(seconds, nanos), is_utc })
}

fn cell_of_kind(kind: usize) -> BoxedStrategy<Cell<'static>> {
    let instant = |is_utc| {
        let nanos = select(vec![0, 7_000_000, 123_456_000, 999_999_900]);
        (select(vec![-T0, 0, T0, T0 + 86_400, 3 * T0]), nanos).prop_map(move |(at, nanos)| time(at, nanos, is_utc))
    };
    match kind {
        0 => select(vec![0, -5, T0, i64::MAX]).prop_map(Cell::Int).boxed(),
        1 => select(vec![0.1, 5.0, -1e300, f64::NAN]).prop_map(Cell::Double).boxed(),
        2 => select(TEXTS.to_vec()).prop_map(Cell::Text).boxed(),
        3 => instant(true).boxed(),
        4 => instant(false).boxed(),
        5 => select(vec![" {\"k\":\n[1]} ", "[1.5]", "null", "\"s\""]).prop_map(Cell::Json).boxed(),
        _ => select(vec![Cell::Null, Cell::Bool(true), Cell::Real(0.1), Cell::Digits("1.50"), Cell::Bytes(b"\0")])
            .boxed(),
    }
}

/// Each column's kind, and rows whose cells are mostly of it.
fn results() -> impl Strategy<Value = (Vec<usize>, Vec<Vec<Cell<'static>>>)> {
    prop::collection::vec(0..7_usize, NAMES.len()).prop_flat_map(|kinds| {
        let cell = |&kind| prop_oneof![9 => cell_of_kind(kind), 1 => (0..7_usize).prop_flat_map(cell_of_kind)];
        (Just(kinds.clone()), prop::collection::vec(kinds.iter().map(cell).collect::<Vec<_>>(), 1..6))
    })
}

fn tables(folder: &Folder) -> Vec<RecordBatch> {
    let open = |bytes: Vec<u8>| ParquetRecordBatchReaderBuilder::try_new(bytes::Bytes::from(bytes))?.build();
    folder.files().into_iter().flat_map(|file| open(file.bytes).unwrap()).map(Result::unwrap).collect()
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn rows_give_what_their_json_lines_do(
        names in subsequence(NAMES.to_vec(), 0..=NAMES.len()).prop_shuffle(),
        (kinds, cells) in results(),
        has_zone: bool,
        is_blind: bool,
        format in select(vec!["json", "raw", "parquet"]),
    ) {
        let declared = |kind| matches!(kind, 3 | 4).then_some(DeclaredType::Timestamp { zoned: kind == 3, nanos: false });
        let columns: Vec<_> = names.into_iter().zip(kinds.into_iter().map(declared)).collect();
        let rows = || rows_of(&columns, &cells, has_zone.then(|| TimeZone::fixed(tz::offset(2))));
        // An event without a time of its own has the present one, which differs between the two.
        let undated = json!({"id": "eval", "filter": "!__timestampExtracted", "conf": {"remove": ["_time"]}});
        let blind = json!({"id": "eval", "conf": {"remove": ["_time", "at"]}});
        let job = Job::new(format).through(json!([if is_blind { blind } else { undated }]));
        prop_assume!(job.plan().takes_rows(&rows()));
        let run = |take: &dyn Fn(&mut Session)| {
            let (plan, folder) = (job.plan(), Folder::default());
            plan.declare(rows().shape().types());
            let mut session = Session::new(plan, Box::new(folder.clone()), None);
            take(&mut session);
            let counters = session.seal().unwrap().counters;
            (folder, counters.events_delivered, counters.undated)
        };
        let direct = run(&|session| session.add_rows(rows(), "/in/a.log", Default::default()).unwrap());
        let as_text = run(&|session| drop(read_all(session, input(rows().into_lines())).unwrap()));
        prop_assert_eq!((direct.1, direct.2), (cells.len() as u64, as_text.2));
        match format {
            "parquet" => prop_assert_eq!(tables(&direct.0), tables(&as_text.0)),
            _ => prop_assert_eq!(direct.0.text(), as_text.0.text()),
        }
    }
}

#[test]
fn rows_that_are_treated_alike_keep_their_own_times_labels_and_overflow() {
    // Few at first, and then more than a column holds as labels.
    let labels: Vec<_> = (0..600).map(|n| format!("pod-{}", if n < 200 { n % 5 } else { n })).collect();
    let row = |(n, label)| vec![time(T0 + n, 0, true), Cell::Int(n), Cell::Text(label)];
    let cells: Vec<_> = (1..).zip(labels.iter().map(String::as_str)).map(row).collect();
    let rows = rows_of(&[("at", None), (crate::lake::OVERFLOW, None), ("pod", None)], &cells, None);
    let (job, lines) = (Job::new("parquet"), (0..600).map(|row| rows.line(row)).collect::<String>());
    let (mut session, folder) = job.session();
    session.add_rows(rows, "/in/a.log", Default::default()).unwrap();
    assert_eq!(session.seal().unwrap().counters.events_delivered, 600);
    assert_eq!(tables(&folder), tables(&job.run(lines).folder));
}

#[test]
fn the_last_row_can_move_to_the_next_batch() {
    let cells = [vec![Cell::Int(1), Cell::Text("a")], vec![Cell::Digits("NaN"), Cell::Text("b")]];
    let mut rows = rows_of(&[("n", None), ("n", None)], &cells, None);
    let next = rows.next_batch(true);
    assert_eq!(rows.into_lines(), b"{\"n\":1,\"n_2\":\"a\"}\n");
    assert_eq!(next.into_lines(), b"{\"n\":\"NaN\",\"n_2\":\"b\"}\n");
}

#[test]
fn rows_that_only_a_breaker_reads_rightly_are_left_to_it() {
    let (plan, deep) = (Job::new("parquet").plan(), "[".repeat(200) + &"]".repeat(200));
    let one = |name, cell| rows_of(&[(name, None)], &[vec![cell]], None);
    assert!(plan.takes_rows(&one("a", Cell::Json("[[1]]"))));
    assert!(!plan.takes_rows(&one("a", Cell::Json(&deep))));
    assert!(!plan.takes_rows(&one("a", Cell::Text("06/12/2024 10:00:00"))));
    assert!(!plan.takes_rows(&one("_raw", Cell::Text("x"))));
    assert!(!Job::new("parquet").broken_by(json!({"type": "json_array"})).plan().takes_rows(&one("a", Cell::Null)));
}
