//! Writes Arrow rows as JSON objects.

use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    TimestampMicrosecondType, TimestampMillisecondType, TimestampNanosecondType, TimestampSecondType,
};
use arrow_array::{Array, MapArray, RecordBatch, StringArray};
use arrow_json::writer::{Encoder, EncoderFactory, EncoderOptions, NullableEncoder, make_encoder};
use arrow_schema::{ArrowError, DataType, FieldRef, TimeUnit};
use serde_json::Value;

const NANOS_A_SECOND: i128 = 1_000_000_000;

/// Appends each row to `text`, without its null columns. `holds_json` tells which leaf columns hold JSON text.
pub fn write(
    batch: &RecordBatch,
    holds_json: &[bool],
    null_members: bool,
    text: &mut Vec<u8>,
    records: &mut Vec<Range<u32>>,
) -> Result<(), ArrowError> {
    let mut leaves = Vec::new();
    batch.columns().iter().for_each(|column| list_leaves(column.as_ref(), &mut leaves));
    let json_leaves =
        leaves.into_iter().zip(holds_json).filter_map(|(leaf, &is_json)| is_json.then_some(leaf)).collect();
    let encoders = Arc::new(Encoders { json_leaves });
    let options = EncoderOptions::default().with_explicit_nulls(null_members).with_encoder_factory(encoders);
    let mut columns = Vec::new();
    for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        let encoder = match Times::of(array).filter(|_| field.name() == "_time") {
            Some(times) => NullableEncoder::new(Box::new(EpochSeconds(times)), array.logical_nulls()),
            None => make_encoder(field, array.as_ref(), &options)?,
        };
        columns.push((format!("{}:", Value::from(field.name().as_str())), encoder));
    }
    for row in 0..batch.num_rows() {
        let start = text.len();
        text.push(b'{');
        for (key, encoder) in columns.iter_mut().filter(|(_, encoder)| !encoder.is_null(row)) {
            if text.len() > start + 1 {
                text.push(b',');
            }
            text.extend_from_slice(key.as_bytes());
            encoder.encode(row, text);
        }
        text.push(b'}');
        let end = u32::try_from(text.len()).map_err(|_| ArrowError::MemoryError("its rows are too large".into()))?;
        records.push(start as u32..end);
    }
    Ok(())
}

/// Arrow's types do not say which text is JSON, so those arrays are known by their address.
fn address(array: &dyn Array) -> usize {
    // `as_any` looks through an `Arc`, which is an `Array` too.
    std::ptr::from_ref(array.as_any()).addr()
}

/// Lists the arrays that have no children, in the order of Parquet's columns.
fn list_leaves(array: &dyn Array, leaves: &mut Vec<usize>) {
    match array.data_type() {
        DataType::Struct(_) => {
            array.as_struct().columns().iter().for_each(|member| list_leaves(member.as_ref(), leaves))
        }
        DataType::List(_) => list_leaves(array.as_list::<i32>().values().as_ref(), leaves),
        DataType::Map(..) => list_leaves(array.as_map().entries(), leaves),
        _ => leaves.push(address(array)),
    }
}

/// For what Arrow's own encoders refuse or would quote: timestamps in a named zone, maps whose keys are not text, JSON.
#[derive(Debug)]
struct Encoders {
    json_leaves: Vec<usize>,
}

impl EncoderFactory for Encoders {
    fn make_default_encoder<'a>(
        &self,
        field: &'a FieldRef,
        array: &'a dyn Array,
        options: &'a EncoderOptions,
    ) -> Result<Option<NullableEncoder<'a>>, ArrowError> {
        let encoder: Box<dyn Encoder> = match (Times::of(array), array.as_map_opt()) {
            (Some(times), _) => Box::new(times),
            (_, Some(map)) => {
                let (keys, values) = (
                    make_encoder(field, map.keys().as_ref(), options)?,
                    make_encoder(field, map.values().as_ref(), options)?,
                );
                Box::new(Entries { map, keys, values })
            }
            _ => match array.as_string_opt().filter(|_| self.json_leaves.contains(&address(array))) {
                Some(strings) => Box::new(EmbeddedJson(strings)),
                None => return Ok(None),
            },
        };
        Ok(Some(NullableEncoder::new(encoder, array.logical_nulls())))
    }
}

/// Timestamps as ISO 8601. One that has no zone is written without, so that the rule's zone applies.
struct Times<'a> {
    values: &'a [i64],
    nanos_each: i128,
    is_utc: bool,
}

impl<'a> Times<'a> {
    fn of(array: &'a dyn Array) -> Option<Times<'a>> {
        let DataType::Timestamp(unit, zone) = array.data_type() else { return None };
        let (values, nanos_each) = match unit {
            TimeUnit::Second => (array.as_primitive::<TimestampSecondType>().values(), NANOS_A_SECOND),
            TimeUnit::Millisecond => (array.as_primitive::<TimestampMillisecondType>().values(), 1_000_000),
            TimeUnit::Microsecond => (array.as_primitive::<TimestampMicrosecondType>().values(), 1_000),
            TimeUnit::Nanosecond => (array.as_primitive::<TimestampNanosecondType>().values(), 1),
        };
        Some(Times { values, nanos_each, is_utc: zone.is_some() })
    }

    fn nanos(&self, row: usize) -> i128 {
        i128::from(self.values[row]) * self.nanos_each
    }
}

impl Encoder for Times<'_> {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        let since_epoch = jiff::SignedDuration::from_nanos_i128(self.nanos(row));
        // Writing to a vector cannot fail.
        let _ = match jiff::civil::date(1970, 1, 1).at(0, 0, 0, 0).checked_add(since_epoch) {
            Ok(time) => write!(out, "\"{time}{}\"", if self.is_utc { "Z" } else { "" }),
            // Past the year 9999, as the "infinity" of some databases is.
            Err(_) => write!(out, "{}", self.values[row]),
        };
    }
}

/// `_time` as events have it: seconds, to the millisecond.
struct EpochSeconds<'a>(Times<'a>);

impl Encoder for EpochSeconds<'_> {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        let _ = write!(out, "{}", self.0.nanos(row).div_euclid(1_000_000) as f64 / 1000.0);
    }
}

/// A column of JSON text, as the values that it spells.
struct EmbeddedJson<'a>(&'a StringArray);

impl Encoder for EmbeddedJson<'_> {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        let text = self.0.value(row);
        match serde_json::from_str::<serde::de::IgnoredAny>(text) {
            Ok(_) => crate::read::breaker::write_compact(text.as_bytes(), out),
            Err(_) => out.extend_from_slice(Value::from(text).to_string().as_bytes()),
        }
    }
}

struct Entries<'a> {
    map: &'a MapArray,
    keys: NullableEncoder<'a>,
    values: NullableEncoder<'a>,
}

impl Encoder for Entries<'_> {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        let offsets = self.map.value_offsets();
        let entries = offsets[row] as usize..offsets[row + 1] as usize;
        out.push(b'{');
        for entry in entries.clone() {
            if entry > entries.start {
                out.push(b',');
            }
            let start = out.len();
            self.keys.encode(entry, out);
            if out.get(start) != Some(&b'"') {
                let key = Value::from(String::from_utf8_lossy(&out.split_off(start))).to_string();
                out.extend_from_slice(key.as_bytes());
            }
            out.push(b':');
            if self.values.is_null(entry) { out.extend_from_slice(b"null") } else { self.values.encode(entry, out) }
        }
        out.push(b'}');
    }
}
