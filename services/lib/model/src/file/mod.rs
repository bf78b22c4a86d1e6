//! Configuration files: JSON or YAML, as editors and Cribl's API save them.

/// Visitor methods that ignore what they are given.
macro_rules! visit_as {
    ($result:expr; $($visit:ident($($value:ty)?)),*) => {$(
        fn $visit<E>(self $(, _: $value)?) -> Result<Self::Value, E> {
            Ok($result)
        }
    )*};
}

mod json;
mod yaml;

use std::borrow::Cow;

use serde_json::Value;

use crate::object::MAX_DEPTH;
use crate::{Object, Problem, Problems};

/// The size of the largest configuration file.
pub const MAX_FILE_BYTES: usize = 32 << 20;
/// Keys and values. Each takes far more memory than the two bytes that it may be written in.
const MAX_NODES: usize = 4_000_000;
const MAX_OBJECTS: usize = 100_000;

/// Reads the objects of one file: an object, a list, Cribl's `{"items": […]}`, or several YAML documents of those.
/// Their fields are not checked yet.
pub fn read_objects(origin: &str, bytes: &[u8]) -> Result<Vec<Object>, Problems> {
    let documents = documents(origin, bytes)?;
    if documents.is_empty() {
        return Err(Problem::error(origin, "", "is empty").into());
    }
    let bodies: Vec<Value> = documents.into_iter().flat_map(bodies).collect();
    if bodies.len() > MAX_OBJECTS {
        return Err(Problem::error(origin, "", Excess::Objects.to_string()).into());
    }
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

/// Reads a file that holds one mapping; `null` if it is empty.
pub(crate) fn read_mapping(origin: &str, bytes: &[u8]) -> Result<Value, Problem> {
    match &mut documents(origin, bytes)?[..] {
        [] => Ok(Value::Null),
        [document @ (Value::Object(_) | Value::Null)] => Ok(document.take()),
        _ => Err(Problem::error(origin, "", "must hold one mapping of names to values")),
    }
}

fn documents(origin: &str, bytes: &[u8]) -> Result<Vec<Value>, Problem> {
    let refuse = |message: String| Problem::error(origin, "", message);
    if bytes.len() > MAX_FILE_BYTES {
        return Err(refuse(format!("is larger than {} MiB, the limit for configuration", MAX_FILE_BYTES >> 20)));
    }
    let text = text(bytes).map_err(refuse)?;
    let is_named_yaml = [".yaml", ".yml"].iter().any(|extension| origin.to_lowercase().ends_with(extension));
    // Broken JSON is often valid YAML with another meaning, so what looks like JSON is held to it.
    let looks_like_json = ["{", "[", "//", "/*"].iter().any(|start| text.trim_start().starts_with(start));
    let documents = if looks_like_json && !is_named_yaml { json::parse(&text) } else { yaml::parse(&text) };
    documents.map_err(|fault| Problem::error(origin, &fault.place, fault.message))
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

/// A limit that a file is past.
#[derive(Clone, Copy, Debug, thiserror::Error)]
enum Excess {
    #[error("has more than {MAX_NODES} keys and values, the limit for a file: split it")]
    Nodes,
    #[error("has more than {MAX_OBJECTS} objects, the limit for a file: split it")]
    Objects,
    #[error("is nested more than {MAX_DEPTH} levels deep")]
    Depth,
    #[error("its aliases stand for more than the limit of {} values or 64 MiB of text", yaml::MAX_ALIASED)]
    Aliases,
}

/// Why a file cannot be read.
struct Fault {
    place: String,
    message: String,
}

impl Fault {
    /// The `excess` if there is one, and otherwise the parser's `message`.
    fn new(language: &str, line_and_column: Option<(u64, u64)>, excess: Option<Excess>, message: &str) -> Fault {
        let place = line_and_column.map_or_default(|(line, column)| format!("line {line}, column {column}"));
        // Both parsers end with their own account of the place.
        let cause = message.split(" at line ").next().unwrap_or(message).trim_end_matches(" (defined");
        Fault { place, message: excess.map_or(format!("not valid {language}: {cause}"), |excess| excess.to_string()) }
    }
}
