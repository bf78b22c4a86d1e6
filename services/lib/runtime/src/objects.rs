//! Configuration objects as they travel in requests and between services.

use std::collections::HashMap;

use prost_types::value::Kind;
use prost_types::{ListValue, Struct};
use serde_json::Value;
use tonic::Status;
use trawl_model::{Object, Problems, placeholder, read_objects};
use trawl_proto::v1::ConfigFile;

pub use crate::problems::refusal;
use crate::request::invalid;

/// Reads the objects of a request, and fills in their placeholders.
pub fn from_request(
    structs: Vec<Struct>,
    files: &[ConfigFile],
    placeholders: &HashMap<String, String>,
) -> Result<Vec<Object>, Status> {
    let pasted = structs.into_iter().enumerate().map(|(index, fields)| {
        Object::from_value(&format!("objects[{index}]"), json(Some(Kind::StructValue(fields))))
            .map(|object| vec![object])
    });
    let (mut objects, mut problems) = (Vec::new(), Vec::new());
    for read in pasted.chain(files.iter().map(|file| read_objects(&file.name, file.text.as_bytes()))) {
        match read {
            Ok(more) => objects.extend(more),
            Err(more) => problems.extend(more.0),
        }
    }
    if !problems.is_empty() {
        return Err(refusal(Problems(problems)));
    }
    match placeholder::fill(&mut objects, &placeholders.clone().into_iter().collect()).as_slice() {
        [] => Ok(objects),
        unused => Err(invalid("placeholders", format!("no placeholder has the label `{}`", unused.join("` or `")))),
    }
}

/// The `objects_json` of internal messages.
pub fn encode(objects: &[Object]) -> String {
    serde_json::to_string(objects).expect("objects are JSON already")
}

/// The inverse of [`encode`].
pub fn decode(objects_json: &str) -> Result<Vec<Object>, Status> {
    serde_json::from_str(objects_json)
        .map_err(|error| Status::data_loss(format!("a stored configuration is damaged: {error}")))
}

fn json(kind: Option<Kind>) -> Value {
    const EXACT: f64 = (1_u64 << 53) as f64;
    match kind {
        None | Some(Kind::NullValue(_)) => Value::Null,
        Some(Kind::BoolValue(value)) => value.into(),
        Some(Kind::NumberValue(value)) if value.fract() == 0.0 && value.abs() <= EXACT => (value as i64).into(),
        Some(Kind::NumberValue(value)) => value.into(),
        Some(Kind::StringValue(value)) => value.into(),
        Some(Kind::ListValue(ListValue { values })) => values.into_iter().map(|value| json(value.kind)).collect(),
        Some(Kind::StructValue(Struct { fields })) => {
            fields.into_iter().map(|(name, value)| (name, json(value.kind))).collect()
        }
    }
}
