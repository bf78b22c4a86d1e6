//! An event as Splunk's HTTP Event Collector takes it.

use super::Object;
use crate::event::{Event, RAW, TIME};
use crate::json::{self, Field, Key};

const METADATA: [&str; 4] = ["host", "source", "sourcetype", "index"];

pub(super) struct Envelope {
    metadata: [Key; 4],
}

/// Whether a value can stand in the envelope. Anything else stays among the fields.
fn is_name(value: Field<'_>) -> bool {
    value.string().is_some_and(|text| !text.is_empty())
}

impl Envelope {
    pub fn new(event: &mut Event<'_>) -> Envelope {
        Envelope { metadata: METADATA.map(|name| event.intern(name)) }
    }

    /// `id` is the field that holds the id, unless that is the event's own.
    pub fn write(&self, event: &Event<'_>, id: Option<Key>, out: &mut Vec<u8>) {
        let is_in_envelope = |key: Key, value: Field<'_>| match key {
            TIME => matches!(value, Field::Time(0..)),
            _ => self.metadata.contains(&key) && is_name(value),
        };
        let mut envelope = Object::open(out);
        for (key, name) in [(TIME, "time")].into_iter().chain(self.metadata.into_iter().zip(METADATA)) {
            if let Some(value) = event.get(key).filter(|value| is_in_envelope(key, *value)) {
                value.write(envelope.member(name));
            }
        }
        let raw = event.get(RAW);
        match raw {
            Some(raw) => raw.write(envelope.member("event")),
            None => {
                let mut whole = Object::open(envelope.member("event"));
                event.for_each_written(|key, value| {
                    if Some(key) != id && !is_in_envelope(key, value) {
                        value.write(whole.field(event, key));
                    }
                });
                whole.close();
            }
        }
        let mut fields = Object::open(envelope.member("fields"));
        event.for_each_written(|key, value| {
            let is_field = if raw.is_some() { key != RAW && !is_in_envelope(key, value) } else { Some(key) == id };
            if is_field && value.json() != Some("null") {
                write_indexed(value, fields.field(event, key));
            }
        });
        fields.close();
        envelope.close();
    }
}

/// Indexed fields are flat: text, or a list of texts. Splunk refuses the whole event for a nested one.
fn write_indexed(value: Field<'_>, out: &mut Vec<u8>) {
    let is_texts = |json: &str| json.starts_with('[') && serde_json::from_str::<Vec<String>>(json).is_ok();
    match value.is_string() || value.json().is_some_and(is_texts) {
        true => value.write(out),
        false => json::write_string(&value.to_json(), out),
    }
}
