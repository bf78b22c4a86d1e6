//! Files are checked by reading them with the Parquet library.

use bytes::Bytes;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::file::metadata::ParquetMetaData;
use parquet::file::statistics::Statistics;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::json::tests::{any_object, any_value};
use crate::tests::{Folder, Job, T0, input, lines, read_all, seeded};

fn reader(folder: &Folder, file: usize) -> ParquetRecordBatchReaderBuilder<Bytes> {
    ParquetRecordBatchReaderBuilder::try_new(Bytes::from(folder.files().remove(file).bytes)).unwrap()
}

fn metadata(folder: &Folder) -> ParquetMetaData {
    (**reader(folder, 0).metadata()).clone()
}

/// Each leaf column as `path type`.
fn columns(folder: &Folder, file: usize) -> Vec<String> {
    let reader = reader(folder, file);
    let describe = |column: &parquet::schema::types::ColumnDescPtr| match column.converted_type() {
        parquet::basic::ConvertedType::NONE => format!("{} {}", column.path().string(), column.physical_type()),
        converted => format!("{} {converted}", column.path().string()),
    };
    reader.parquet_schema().columns().iter().map(describe).collect()
}

fn rows(folder: &Folder) -> Vec<Value> {
    let replay = Job::new("json").fields_only();
    folder.files().iter().flat_map(|file| replay.run(&file.bytes).folder.events()).map(normal).collect()
}

/// What Parquet keeps of a value: a null member is an absent one, and a number has one spelling.
fn normal(value: Value) -> Value {
    match value {
        Value::Object(members) => members
            .into_iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(name, value)| (name, normal(value)))
            .collect(),
        Value::Array(elements) => elements.into_iter().map(normal).collect(),
        Value::Number(number) => match number.as_f64() {
            Some(float) if float.abs() < 9e15 || number.as_str().contains(['.', 'e', 'E']) => json!(float + 0.0),
            _ => Value::Number(number),
        },
        other => other,
    }
}

/// Writes each group of records as a stream of its own, so that their tables have to be joined.
fn write(streams: &[Vec<Value>]) -> Folder {
    let (mut session, folder) = Job::new("parquet").fields_only().session();
    for records in streams {
        read_all(&mut session, input(lines(records.clone()))).unwrap();
    }
    session.seal().unwrap();
    folder
}

#[test]
fn declared_types_are_kept_for_as_long_as_the_values_fit() {
    use crate::DeclaredType::{Date, Decimal, Timestamp, Unsigned};
    let time = Timestamp { zoned: true, nanos: false };
    let declared = [("cost", Decimal), ("id", Unsigned), ("at", time), ("until", time), ("masked", Date)];
    let (plan, folder) = (Job::new("parquet").fields_only().plan(), Folder::default());
    plan.declare(&declared.map(|(name, of)| (name.to_owned(), of)));
    let mut session = crate::Session::new(plan, Box::new(folder.clone()), None);
    for record in [
        r#"{"cost":-1.5,"id":18446744073709551615,"at":"2024-06-12T02:00:00+02:00","until":"2024-06-12T00:00:00.000001Z","masked":"x"}"#,
        r#"{"cost":12345678901234567890.0123,"id":1,"at":null,"until":"infinity","masked":"y"}"#,
    ] {
        read_all(&mut session, input(lines([serde_json::from_str::<Value>(record).unwrap()].to_vec()))).unwrap();
    }
    session.seal().unwrap();
    assert_eq!(columns(&folder, 0), ["cost DECIMAL", "id UINT_64", "at TIMESTAMP_MICROS", "until JSON", "masked UTF8"]);
    let rows = Job::new("json").fields_only().run(&folder.files()[0].bytes).folder.events();
    let column = |name: &str| rows.iter().map(|row| row[name].to_string()).collect::<Vec<_>>();
    assert_eq!(column("cost"), ["-1.5000", "12345678901234567890.0123"]);
    assert_eq!(column("id"), ["18446744073709551615", "1"]);
    assert!(column("until")[0].contains("2024-06-12T00:00:00.000001Z") && column("until")[1].contains("infinity"));
}

/// Writes each group of records as a row group.
fn write_row_groups(groups: &[Vec<Value>]) -> Folder {
    use super::{ParquetWriter, Schema, Table, TableFiller};

    let (folder, schema) = (Folder::default(), std::sync::Arc::new(Schema::default()));
    let mut writer = ParquetWriter::new(schema.clone());
    let mut target = crate::files::Target {
        files: &mut folder.clone(),
        destination: "lake",
        partition: "",
        extension: "parquet",
        open: &mut None,
        bounds: None,
        bytes_written: &mut 0,
    };
    for records in groups {
        let text = lines(records.clone());
        let (mut event, mut filler, mut table) =
            (crate::event::Event::new(), TableFiller::new(&schema, 0), Table::default());
        for line in text.lines() {
            event.start_json(line);
            event.remove(crate::event::RAW);
            filler.push(&event, &mut table, 0);
        }
        writer.add(table, &mut target).unwrap();
        writer.flush(&mut target).unwrap();
    }
    writer.end_file(&mut target).unwrap();
    folder
}

fn expected(groups: &[Vec<Value>]) -> Vec<Value> {
    groups.concat().into_iter().map(normal).collect()
}

fn column_of(values: &str) -> Folder {
    write(&values.split(' ').map(|value| vec![format!(r#"{{"v":{value}}}"#).parse().unwrap()]).collect::<Vec<_>>())
}

#[test]
fn fields_get_typed_columns() {
    let record = json!({"time": T0, "ok": true, "ms": 1.5, "k8s": {"pod": "p"}, "tags": ["a"], "none": null});
    let folder = Job::new("parquet").run(lines([record])).folder;
    assert_eq!(
        columns(&folder, 0),
        [
            "_raw UTF8",
            "_time TIMESTAMP_MILLIS",
            "time INT64",
            "ok BOOLEAN",
            "ms DOUBLE",
            "k8s.pod UTF8",
            "tags.list.element UTF8",
            "none INT32",
            "source UTF8"
        ]
    );
    assert_eq!(Job::new("json").run(&folder.files()[0].bytes).folder.events()[0]["_time"], T0);
}

#[test]
fn a_field_that_changes_type_or_comes_last_loses_nothing() {
    let records = [vec![json!({"v": 1}), json!({"v": "one"}), json!({"v": {"deep": true}}), json!({"late": 2.5})]];
    let folder = write(&records);
    assert_eq!((columns(&folder, 0), rows(&folder)), (vec!["v JSON".into(), "late DOUBLE".into()], expected(&records)));
}

#[test]
fn numbers_keep_their_values() {
    for (values, column) in [
        ("1 2.5 3", "v DOUBLE"),
        ("0.30000000000000004 1e300 0.10000000000000001 1.50000000000000000000", "v DOUBLE"),
        ("9223372036854775807 -9223372036854775808", "v INT64"),
        ("9007199254740993 2.5", "v JSON"),
        ("2.5 9007199254740993", "v JSON"),
        ("1 18446744073709551616", "v JSON"),
        ("0.5 12345678901234567.89", "v JSON"),
        ("0.5 1e-400", "v JSON"),
    ] {
        let folder = column_of(values);
        assert_eq!(columns(&folder, 0), [column], "{values}");
        if column != "v DOUBLE" {
            let text = Job::new("json").fields_only().run(&folder.files()[0].bytes).folder.text();
            assert_eq!(text, values.split(' ').map(|value| format!("{{\"v\":{value}}}\n")).collect::<String>());
        }
    }
}

#[test]
fn half_a_surrogate_pair_is_mended_in_a_json_column() {
    let text = "{\"v\":1}\n".to_owned() + r#"{"v":["\ud83d","\uDE00\ud83d\uD83D\ude00","\\ud83d\ud7ff"]}"#;
    let folder = Job::new("parquet").run(text).folder;
    assert_eq!(rows(&folder)[1]["v"], json!(["\u{fffd}", "\u{fffd}\u{fffd}😀", "\\ud83d\u{d7ff}"]));
}

#[test]
fn a_repeated_nested_key_keeps_its_last_value() {
    let folder = Job::new("parquet").fields_only().run(r#"{"o":{"a":1,"a":"x","b":2,"b":null}}"#).folder;
    assert_eq!(Job::new("json").fields_only().run(&folder.files()[0].bytes).folder.text(), "{\"o\":{\"a\":\"x\"}}\n");
}

#[test]
fn fields_that_come_after_a_row_group_join_the_same_file() {
    let groups = [
        vec![json!({"none": null, "id": 1, "o": {}, "l": [{"a": 1}, null]}), json!({"id": 2, "l": []})],
        vec![json!({"none": [{"x": 1}], "o": {"b": "c"}, "l": [{"z": true}], "late": 1.5, "empty": {}})],
    ];
    let folder = write_row_groups(&groups);
    assert_eq!((folder.files().len(), rows(&folder)), (1, expected(&groups)));
    assert_eq!(metadata(&folder).row_group(0).column(0).byte_range().0, 4);
}

#[test]
fn a_type_that_changes_after_a_row_group_starts_one_more_file() {
    let groups = [1.into(), 2.5.into(), 3.into()].map(|value: Value| vec![json!({"v": value})]);
    let folder = write_row_groups(&groups);
    assert_eq!((folder.files().len(), rows(&folder)), (2, expected(&groups)));
}

#[test]
fn the_sessions_of_a_job_share_one_schema() {
    let (plan, folder) = (Job::new("parquet").fields_only().plan(), Folder::default());
    let mut sessions = [r#"{"a":1}"#, r#"{"b":true,"a":0.5}"#].map(|record| {
        let mut session = crate::Session::new(plan.clone(), Box::new(folder.clone()), None);
        read_all(&mut session, input(record)).unwrap();
        session
    });
    sessions.iter_mut().for_each(|session| _ = session.seal().unwrap());
    assert_eq!(columns(&folder, 0), ["a DOUBLE", "b BOOLEAN"]);
    assert_eq!(columns(&folder, 1), columns(&folder, 0));
}

#[test]
fn thousands_of_keys_make_a_bounded_schema() {
    let records: Vec<_> = (0..3000).map(|n| json!({"map": {format!("m{n}"): n}, format!("k{n}"): n})).collect();
    let folder = write(&[records]);
    assert_eq!((columns(&folder, 0).len(), &*columns(&folder, 0)[0]), (501, "map JSON"));
    assert_eq!(rows(&folder)[2999], normal(json!({"map": {"m2999": 2999}, "_overflow": {"k2999": 2999}})));
}

#[test]
fn events_without_fields_are_still_rows() {
    assert_eq!(metadata(&write(&[vec![json!({}); 3]])).file_metadata().num_rows(), 3);
}

#[test]
fn long_columns_have_pages_statistics_and_dictionaries_where_they_pay() {
    let record = |n: i64| {
        let spans: Vec<_> = (0..n % 4).map(|span| format!("{n:0100}{span}")).collect();
        let sometimes = (n % 100 < 60 || n % 7 == 0).then_some(n % 300);
        json!({"id": n - 5, "level": format!("level {}", n % 3), "spans": spans, "sometimes": sometimes, "odd": n % 2 == 1})
    };
    let records = [(0..15_000).map(record).collect()];
    let folder = write(&records);
    assert!(rows(&folder) == expected(&records));

    let metadata = metadata(&folder);
    let chunks = metadata.row_group(0).columns();
    let has_dictionary: Vec<_> = chunks.iter().map(|chunk| chunk.dictionary_page_offset().is_some()).collect();
    assert_eq!(has_dictionary, [false, true, false, true, false]);
    let Some(Statistics::Int64(ids)) = chunks[0].statistics() else { panic!("no statistics") };
    assert_eq!((ids.min_opt(), ids.max_opt(), ids.null_count_opt()), (Some(&-5), Some(&14_994), Some(0)));
    let levels = chunks[1].statistics().unwrap();
    assert_eq!((levels.min_bytes_opt().unwrap(), levels.max_bytes_opt().unwrap()), (&b"level 0"[..], &b"level 2"[..]));
}

/// Values that mostly fit one nested type, since those of [`any_value`] mostly end as JSON.
#[test]
fn a_column_of_few_labels_takes_any_value_after_them() {
    let labels = |kinds: usize, from: usize| (0..300).map(move |n| json!(format!("a\"{}", from + n % kinds)));
    let plain = |kinds: usize| (0..300).map(move |n| json!("x".repeat(n % kinds)));
    let later: [Vec<_>; 6] = [
        labels(9, 3).collect(),
        labels(3, 0).take(5).chain([Value::Null]).collect(),
        plain(300).collect(),
        (0..9).flat_map(|round| labels(40, 40 * round)).collect(),
        vec![json!(7), json!("a")],
        vec![json!({"a": "b"})],
    ];
    let records = |values: Vec<Value>| Vec::from_iter(values.into_iter().map(|v| json!({"v": v, "in": {"list": [v]}})));
    for later in later.map(records) {
        let first = records(labels(5, 0).chain(plain(40)).collect());
        let many = records(plain(50).map(|text| format!("y{text}").into()).collect());
        let apart: Vec<_> = [first.clone(), many].into_iter().chain(later.chunks(300).map(<[_]>::to_vec)).collect();
        for streams in [vec![[first.clone(), later.clone()].concat()], apart, vec![later, first]] {
            assert_eq!(rows(&write(&streams)), expected(&streams));
        }
    }
}

#[test]
fn random_text_and_strings_that_differ_only_late_come_back_whole() {
    let record = |n: u64| {
        let hash = format!("{:032x}", xxhash_rust::xxh3::xxh3_128(&n.to_le_bytes()));
        json!({"hash": hash, "alike": format!("{}{}", "\0".repeat(n as usize % 40), n % 3)})
    };
    let records: Vec<_> = (0..20_000).map(record).collect();
    let folder = write(std::slice::from_ref(&records));
    assert_eq!(rows(&folder), records);
    let metadata = metadata(&folder);
    let [hash, alike] = metadata.row_group(0).columns() else { panic!("there are two columns") };
    assert!(hash.compressed_size() < 20_000 * 20 && alike.dictionary_page_offset().is_some());
}

fn similar_object() -> impl Strategy<Value = Value> {
    use prop::collection::vec;
    use prop::option::of;

    let point = (of(0..9), of(vec(of(vec(0..3, 0..3)), 0..3))).prop_map(|(x, grid)| json!({"x": x, "grid": grid}));
    (of(vec(of(point), 0..3)), prop::option::weighted(0.1, any_value()), of(-1.0..1.0))
        .prop_map(|(points, odd, float)| json!({"points": points, "inner": {"odd": odd, "float": float}}))
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn any_events_survive_parquet(groups in prop_oneof![
        prop::collection::vec(prop::collection::vec(any_object(), 1..4), 1..4),
        prop::collection::vec(prop::collection::vec(similar_object(), 1..4), 1..4),
    ]) {
        prop_assert_eq!(rows(&write(&groups)), expected(&groups));
        prop_assert_eq!(rows(&write_row_groups(&groups)), expected(&groups));
    }
}
