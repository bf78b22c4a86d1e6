//! An event as an OpenTelemetry `LogRecord`, in protobuf. The types have only the fields that are sent.

use prost::{Message, Oneof};
use serde_json::Value;

use crate::event::{Event, RAW, TIME};
use crate::json::Field;

/// The semantic conventions' name for a record's id.
pub(super) const ID_ATTRIBUTE: &str = "log.record.uid";
/// Anything deeper goes as JSON text: each level is three messages, and decoders stop at a hundred.
const MAX_DEPTH: usize = 20;
const SEVERITY_NUMBERS: std::ops::RangeInclusive<i64> = 1..=24;

#[derive(Message)]
struct LogRecord {
    #[prost(fixed64, tag = "1")]
    time_unix_nano: u64,
    #[prost(int64, tag = "2")]
    severity_number: i64,
    #[prost(string, tag = "3")]
    severity_text: String,
    #[prost(message, optional, tag = "5")]
    body: Option<AnyValue>,
    #[prost(message, repeated, tag = "6")]
    attributes: Vec<KeyValue>,
}

#[derive(Message)]
struct KeyValue {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(message, required, tag = "2")]
    value: AnyValue,
}

#[derive(Message)]
struct AnyValue {
    #[prost(oneof = "Kind", tags = "1, 2, 3, 4, 5, 6")]
    kind: Option<Kind>,
}

#[derive(Oneof)]
enum Kind {
    #[prost(string, tag = "1")]
    Text(String),
    #[prost(bool, tag = "2")]
    Flag(bool),
    #[prost(int64, tag = "3")]
    Integer(i64),
    #[prost(double, tag = "4")]
    Double(f64),
    #[prost(message, tag = "5")]
    Array(Array),
    #[prost(message, tag = "6")]
    Members(Members),
}

#[derive(Message)]
struct Array {
    #[prost(message, repeated, tag = "1")]
    values: Vec<AnyValue>,
}

#[derive(Message)]
struct Members {
    #[prost(message, repeated, tag = "1")]
    values: Vec<KeyValue>,
}

pub(super) fn write(event: &Event<'_>, out: &mut Vec<u8>) {
    let mut record = LogRecord::default();
    let body = if event.get(RAW).is_some() { "_raw" } else { "body" };
    event.for_each_written(|key, value| {
        if let (TIME, Field::Time(ms)) = (key, value)
            && let Some(nanos) = u64::try_from(ms).ok().and_then(|ms| ms.checked_mul(1_000_000))
        {
            record.time_unix_nano = nanos;
            return;
        }
        match (event.keys().name(key), kind_of_field(value)) {
            (name, kind) if name == body => record.body = Some(AnyValue { kind }),
            ("severity_text", Some(Kind::Text(text))) => record.severity_text = text,
            ("severity_number", Some(Kind::Integer(number))) if SEVERITY_NUMBERS.contains(&number) => {
                record.severity_number = number;
            }
            (name, kind) => record.attributes.push(KeyValue { key: name.into(), value: AnyValue { kind } }),
        }
    });
    record.encode(out).expect("a vector grows as needed");
}

fn kind_of_field(value: Field<'_>) -> Option<Kind> {
    if let Some(text) = value.string() {
        return Some(Kind::Text(text.into()));
    }
    let json = value.to_json();
    serde_json::from_str(&json).map_or(Some(Kind::Text(json)), |value| kind_of(value, 0))
}

fn kind_of(value: Value, depth: usize) -> Option<Kind> {
    let nested = |value| AnyValue { kind: kind_of(value, depth + 1) };
    Some(match value {
        Value::Null => return None,
        Value::Bool(flag) => Kind::Flag(flag),
        Value::String(text) => Kind::Text(text),
        // An integer of more than 64 bits keeps its digits as text.
        Value::Number(number) => {
            let double = number.as_f64().filter(|_| number.is_f64()).map(Kind::Double);
            number.as_i64().map(Kind::Integer).or(double).unwrap_or_else(|| Kind::Text(number.to_string()))
        }
        deep if depth >= MAX_DEPTH => Kind::Text(deep.to_string()),
        Value::Array(items) => Kind::Array(Array { values: items.into_iter().map(nested).collect() }),
        Value::Object(members) => {
            let values = members.into_iter().map(|(key, value)| KeyValue { key, value: nested(value) });
            Kind::Members(Members { values: values.collect() })
        }
    })
}
