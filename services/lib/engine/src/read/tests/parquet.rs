//! Parquet files as rows.

use ::parquet::arrow::ArrowWriter;
use ::parquet::data_type::{ByteArray, ByteArrayType};
use ::parquet::file::properties::WriterProperties;
use ::parquet::file::writer::SerializedFileWriter;
use ::parquet::schema::parser::parse_message_type;
use arrow_array::builder::{Int32Builder, MapBuilder, StringBuilder};
use arrow_array::types::Int32Type;
use arrow_array::{
    ArrayRef, BinaryArray, Decimal128Array, Int64Array, ListArray, RecordBatch, StringArray, TimestampMillisecondArray,
    TimestampNanosecondArray,
};

use super::*;
use crate::read::Clock;

fn file(columns: Vec<(&str, ArrayRef)>, group_rows: usize) -> Vec<u8> {
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let properties =
        WriterProperties::builder().set_max_row_group_row_count(Some(group_rows)).set_dictionary_enabled(false);
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build())).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

fn numbered(rows: i64, group_rows: usize) -> Vec<u8> {
    let pad = StringArray::from_iter_values((0..rows).map(|_| "x".repeat(1000)));
    file(vec![("n", Arc::new(Int64Array::from_iter_values(0..rows))), ("pad", Arc::new(pad))], group_rows)
}

#[test]
fn every_type_survives() {
    let mut map = MapBuilder::new(None, Int32Builder::new(), StringBuilder::new());
    map.keys().append_value(7);
    map.values().append_value("seven");
    map.append(true).unwrap();
    let content = file(
        vec![
            ("_raw", Arc::new(StringArray::from(vec!["a \"line\""]))),
            ("_time", Arc::new(TimestampMillisecondArray::from(vec![1_007]).with_timezone("+00:00"))),
            ("id", Arc::new(Int64Array::from(vec![9_007_199_254_740_993]))),
            ("none", Arc::new(Int64Array::from(vec![None]))),
            ("price", Arc::new(Decimal128Array::from(vec![-12_340]).with_precision_and_scale(30, 3).unwrap())),
            ("at", Arc::new(TimestampNanosecondArray::from(vec![1_718_202_181_000_000_001]).with_timezone("+02:00"))),
            ("bytes", Arc::new(BinaryArray::from(vec![&[0xff, 0][..]]))),
            ("list", Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>([Some([Some(1), None])]))),
            ("map", Arc::new(map.finish())),
        ],
        10,
    );
    let row = concat!(
        r#"{"_raw":"a \"line\"","_time":1.007,"id":9007199254740993,"price":-12.340,"#,
        r#""at":"2024-06-12T14:23:01.000000001Z","bytes":"ff00","list":[1,null],"map":{"7":"seven"}}"#,
    );
    assert_eq!(read(&of_type("csv"), gzip(&content)).raws(), [row]);
    let open = Open { body: File::new(content).body(), scope: &Map::new(), resume: None, may_grow: false };
    let rules = rule(json!({"timestampAnchorRegex": "/\"at\"/", "timestampEarliest": "-1d"}));
    let chunk = Reader::open(&rules, open).unwrap().next_chunk().unwrap().unwrap();
    assert!(matches!(chunk.layout, Layout::Json));
    let clock = Clock { now_ms: 1_718_202_181_000, reference_ms: 0 };
    assert_eq!(chunk.rule.time(row, |name| (name == "_time").then_some("1.007"), &clock), Some(1_007));
}

#[test]
fn json_columns_give_their_values_at_any_depth() {
    let schema = "message m { required binary a (STRING); required group g { required binary b (JSON); } }";
    let mut writer =
        SerializedFileWriter::new(Vec::new(), parse_message_type(schema).unwrap().into(), Arc::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    while let Some(mut column) = group.next_column().unwrap() {
        column.typed::<ByteArrayType>().write_batch(&[ByteArray::from("[1, 2]")], None, None).unwrap();
        column.close().unwrap();
    }
    group.close().unwrap();
    assert_eq!(read(&default_rule(), writer.into_inner().unwrap()).raws(), [r#"{"a":"[1, 2]","g":{"b":[1,2]}}"#]);
}

#[test]
fn a_file_is_read_in_few_requests_and_resumed_from_any_chunk() {
    let (rules, content) = (default_rule(), numbered(2500, 700));
    let source = File::new(&content);
    let seeks = source.seeks.clone();
    let whole = attempt(&rules, source.body(), None, false);
    assert!(whole.records.len() == 2500 && seeks.load(Ordering::Relaxed) <= 3);
    for end in &whole.ends {
        let rest = follow(&rules, &content, Some(end));
        assert!(!rest.reader().restarted() && rest.records == whole.records[end.records() as usize..]);
    }
    let other = follow(&rules, numbered(3, 700), whole.end());
    assert!(other.reader().restarted() && other.records.len() == 3);
}

#[test]
fn a_row_group_too_large_to_hold_is_read_in_blocks() {
    let pad = Arc::new(StringArray::from_iter_values((0..35).map(|n| n.to_string() + &"x".repeat(1 << 20))));
    let content = file(vec![("n", Arc::new(Int64Array::from_iter_values(0..35))), ("pad", pad)], 100);
    let outcome = read(&default_rule(), content);
    let starts = (0..35).map(|n| format!(r#"{{"n":{n},"pad":"{n}x"#));
    assert!(
        outcome.records.len() == 35 && outcome.raws().iter().zip(starts).all(|(raw, start)| raw.starts_with(&start))
    );
}

#[test]
fn damage_is_corruption_and_a_failing_body_is_not() {
    let (rules, content) = (default_rule(), numbered(3, 2));
    assert!(read_damaged(&rules, &content[..content.len() - 1]).corruption().contains("Parquet"));
    for at in (5..content.len()).step_by(7) {
        let mut damaged = content.clone();
        damaged[at] ^= 0x55;
        assert!(!matches!(read_damaged(&rules, damaged).error, Some(ReadError::Io(_))));
    }
    let failing = File { fails_at: 100, ..File::new(content) };
    assert!(matches!(attempt(&rules, failing.body(), None, false).error, Some(ReadError::Io(_))));
}
