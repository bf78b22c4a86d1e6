//! Configuration files: JSON or YAML, as editors and Cribl's API save them.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt;

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use crate::{Object, Problem, Problems};

/// The size of the largest configuration file.
pub const MAX_FILE_BYTES: usize = 32 << 20;

/// Reads the objects of one file: an object, a list, Cribl's `{"items": […]}`, or several YAML documents of those.
/// Their fields are not checked yet.
pub fn read_objects(origin: &str, bytes: &[u8]) -> Result<Vec<Object>, Problems> {
    let refuse = |message: String| Problem::error(origin, "", message);
    if bytes.len() > MAX_FILE_BYTES {
        return Err(refuse(format!("is larger than {} MiB, the limit for configuration", MAX_FILE_BYTES >> 20)).into());
    }
    let text = text(bytes).map_err(refuse)?;
    let is_named_yaml = [".yaml", ".yml"].iter().any(|extension| origin.to_lowercase().ends_with(extension));
    // Broken JSON is often valid YAML with another meaning, so what looks like JSON is held to it.
    let documents = if text.trim_start().starts_with(['{', '[']) && !is_named_yaml { json(&text) } else { yaml(&text) };
    let documents = documents.map_err(|fault| fault.in_file(origin))?;
    if documents.is_empty() {
        return Err(refuse("is empty".into()).into());
    }
    let bodies: Vec<Value> = documents.into_iter().flat_map(bodies).collect();
    let several = bodies.len() > 1;
    let (mut objects, mut problems) = (Vec::new(), Vec::new());
    for (index, body) in bodies.into_iter().enumerate() {
        match Object::from_value(origin, body) {
            Ok(object) => objects.push(object),
            Err(Problems(found)) => problems.extend(found.into_iter().map(|mut problem| {
                if several {
                    problem.message += &format!(" (in the file's object number {})", index + 1);
                }
                problem
            })),
        }
    }
    Problems::refuse_errors(problems)?;
    Ok(objects)
}

/// Decodes UTF-8, or what a byte-order mark names.
pub(crate) fn text(bytes: &[u8]) -> Result<Cow<'_, str>, String> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) if !text.contains('\0') => Ok(text),
        _ => Err("is not text in UTF-8, or in UTF-16 with a byte-order mark".into()),
    }
}

fn bodies(document: Value) -> Vec<Value> {
    match document {
        Value::Array(bodies) => bodies,
        Value::Object(mut envelope)
            if envelope.get("items").is_some_and(Value::is_array) && !envelope.contains_key("id") =>
        {
            bodies(envelope["items"].take())
        }
        body => vec![body],
    }
}

/// A syntax error.
struct Fault {
    line_and_column: Option<(u64, u64)>,
    message: String,
}

impl Fault {
    fn in_file(self, origin: &str) -> Problem {
        let place = self.line_and_column.map(|(line, column)| format!("line {line}, column {column}"));
        Problem::error(origin, &place.unwrap_or_default(), self.message)
    }
}

/// The part of a parser's message before its own account of the place.
fn without_place(message: &str) -> &str {
    message.split(" at line ").next().unwrap_or(message)
}

fn json(text: &str) -> Result<Vec<Value>, Fault> {
    let parsed = serde_json::from_str::<UniqueKeys>(text).and_then(|_| serde_json::from_str(text));
    parsed.map(|document| vec![document]).map_err(|why| Fault {
        line_and_column: Some((why.line() as u64, why.column() as u64)),
        message: format!("not valid JSON: {}", without_place(&why.to_string())),
    })
}

fn yaml(text: &str) -> Result<Vec<Value>, Fault> {
    let options = serde_saphyr::options! {
        // A snippet of the file could show a credential.
        with_snippet: false,
        // So that `no` and `007` stay text where text belongs; the walk converts them elsewhere.
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        budget: serde_saphyr::budget! { max_documents: 100_000, max_nodes: 4_000_000, max_events: 8_000_000 },
    };
    serde_saphyr::from_multiple_with_options(text, options).map_err(|why| Fault {
        line_and_column: why.location().map(|place| (place.line(), place.column())),
        message: format!("not valid YAML: {}", without_place(&why.to_string())),
    })
}

/// Any JSON in which no object has a key twice. A `Value` would silently keep the last.
struct UniqueKeys;

impl<'de> Deserialize<'de> for UniqueKeys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<UniqueKeys, D::Error> {
        deserializer.deserialize_any(UniqueKeys)
    }
}

macro_rules! accept {
    ($($visit:ident($($value:ty)?)),*) => {$(
        fn $visit<E>(self $(, _: $value)?) -> Result<UniqueKeys, E> {
            Ok(self)
        }
    )*};
}

impl<'de> Visitor<'de> for UniqueKeys {
    type Value = UniqueKeys;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    accept!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<UniqueKeys, A::Error> {
        while items.next_element::<UniqueKeys>()?.is_some() {}
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<UniqueKeys, A::Error> {
        let mut keys = HashSet::new();
        while let Some(key) = fields.next_key::<String>()? {
            if let Some(key) = keys.replace(key) {
                return Err(de::Error::custom(format!("the key `{key}` appears twice in one object")));
            }
            fields.next_value::<UniqueKeys>()?;
        }
        Ok(self)
    }
}
