//! One piece of configuration, as the user wrote it.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::problem::{Problem, Problems, Severity, loosely, nearest};

pub(crate) const MAX_DEPTH: usize = 32;
const MAX_VALUES: usize = 200_000;
const MAX_PATH_BYTES: usize = 1024;
const MAX_ID_BYTES: usize = 200;

/// The fields that tell the kind of an object that states none.
pub(crate) const TELLTALES: &[(&str, &str)] = &[
    ("/collector", "Collector"),
    ("/rules", "Ruleset"),
    ("/conf/functions", "Pipeline"),
    ("/routes", "Routes"),
    ("/stringBuilders", "HmacFunction"),
    ("/databaseType", "Connection"),
];

/// The kinds of object.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
pub enum Kind {
    /// A source, its schedule and its way to a destination.
    Collector,
    /// Event breaker rules.
    Ruleset,
    /// Functions that events pass.
    Pipeline,
    /// The routing table.
    Routes,
    /// Signs requests.
    HmacFunction,
    /// How to reach a database.
    Connection,
    /// A place for events.
    Destination,
    /// A folder or bucket of the Lake.
    StorageLocation,
    /// Events that the Lake keeps together.
    Dataset,
    /// A credential.
    Secret,
    /// A value for expressions.
    Variable,
    /// A table for pipelines and expressions.
    Lookup,
    /// A worker group's limits.
    Group,
}

impl Kind {
    /// Every kind.
    pub const ALL: &[Kind] = <Kind as strum::VariantArray>::VARIANTS;
}

impl FromStr for Kind {
    type Err = String;

    /// Takes any letter case, singular or plural.
    fn from_str(text: &str) -> Result<Kind, String> {
        let singular = |name: &str| loosely(name).trim_end_matches('s').to_owned();
        let given = singular(text);
        if let Some(kind) = Kind::ALL.iter().find(|&kind| singular(kind.into()) == given) {
            return Ok(*kind);
        }
        let names: Vec<&str> = Kind::ALL.iter().map(Into::into).collect();
        let guess = nearest(text, names.iter().copied()).map_or("", |(name, _)| name);
        Err(format!("`{text}` is not a kind; the nearest is `{guess}` (the kinds are {})", names.join(", ")))
    }
}

/// One piece of configuration. `Debug` leaves out the body, which may hold credentials.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Object {
    /// What it is.
    pub kind: Kind,
    /// Its name among the objects of its kind.
    pub id: String,
    /// The JSON, as the user wrote it.
    pub body: Value,
    /// The file that it came from.
    pub origin: String,
}

impl Object {
    /// Tells an object's kind and id; the id defaults to the stem of `origin`. Its fields are checked later.
    pub fn from_value(origin: &str, body: Value) -> Result<Object, Problems> {
        if !body.is_object() {
            return Err(Problem::error(origin, "", "expected an object, or a list of objects").into());
        }
        within_limits(&body, 0, 0, &mut { MAX_VALUES }).map_err(|why| Problem::error(origin, "", why))?;
        let kind = kind_of(&body).map_err(|why| Problem::error(origin, "kind", why))?;
        let id = id_of(origin, &body).map_err(|why| Problem::error(origin, "id", why))?;
        Ok(Object { kind, id, body, origin: origin.into() })
    }

    /// Whether the body gives the id, rather than the file's name. Only such a collector may track state.
    pub fn states_id(&self) -> bool {
        stated_id(&self.body).is_some()
    }

    /// The state in a collector's `savedState`, as JSON. Cribl writes `{"restCollectorState": {"data": STATE}}`, and
    /// for a tracking column `{"COLUMN": {"value": 5}}`.
    pub fn saved_state(&self) -> Result<Option<String>, Problem> {
        let refuse = |why| Problem::error(&self.origin, "savedState", why);
        let saved = &self.body["savedState"];
        let entries: Vec<_> = match saved {
            Value::Null => return Ok(None),
            Value::Object(entries) => entries.values().collect(),
            _ => vec![&Value::Null],
        };
        match entries[..] {
            [] => Ok(None),
            [entry] => match &entry["data"] {
                Value::Object(state) => Ok((!state.is_empty()).then(|| entry["data"].to_string())),
                Value::Null if !entry["value"].is_null() => Ok(Some(saved.to_string())),
                _ => Err(refuse(r#"is not of the form {"restCollectorState": {"data": {…}}}"#)),
            },
            _ => Err(refuse("holds more than one state: remove all but the one to import")),
        }
    }

    /// A problem with one of this object's fields. It names the object, since a file may hold many.
    pub(crate) fn problem(&self, severity: Severity, path: &str, message: impl fmt::Display) -> Problem {
        let message = format!("{message} (in {} `{}`)", self.kind, self.id);
        Problem { severity, origin: self.origin.clone(), path: path.into(), message }
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} `{}` from {}", self.kind, self.id, self.origin)
    }
}

/// Counts values against `allowed`. Checking keeps a path for each value, so this bounds its memory too.
fn within_limits(value: &Value, depth: usize, path_bytes: usize, allowed: &mut usize) -> Result<(), String> {
    *allowed = allowed.checked_sub(1).ok_or_else(|| format!("an object has more than {MAX_VALUES} values"))?;
    match value {
        _ if depth > MAX_DEPTH => Err(format!("an object is nested more than {MAX_DEPTH} levels deep")),
        _ if path_bytes > MAX_PATH_BYTES => Err(format!("a field's path is longer than {MAX_PATH_BYTES} bytes")),
        Value::Array(items) => items.iter().try_for_each(|item| within_limits(item, depth + 1, path_bytes, allowed)),
        Value::Object(fields) => {
            fields.iter().try_for_each(|(key, field)| within_limits(field, depth + 1, path_bytes + key.len(), allowed))
        }
        _ => Ok(()),
    }
}

fn kind_of(body: &Value) -> Result<Kind, String> {
    if let Some(stated) = body["kind"].as_str().filter(|stated| !stated.is_empty()) {
        return stated.parse();
    }
    match TELLTALES.iter().find(|(pointer, _)| body.pointer(pointer).is_some()) {
        Some((_, kind)) => kind.parse(),
        None => Err("cannot tell what this object is: give it a `kind` (Destination, Secret, Lookup and so on), or \
                     one of the fields `collector`, `rules`, `conf.functions`, `routes` and `stringBuilders`"
            .into()),
    }
}

fn stated_id(body: &Value) -> Option<&Value> {
    body.get("id").filter(|id| !id.is_null() && id.as_str() != Some(""))
}

fn id_of(origin: &str, body: &Value) -> Result<String, String> {
    let id = match stated_id(body) {
        Some(Value::String(id)) => id.trim().to_owned(),
        Some(Value::Number(id)) => id.to_string(),
        Some(_) => return Err("must be text".into()),
        None => Path::new(origin).file_stem().unwrap_or_default().to_string_lossy().into_owned(),
    };
    // Ids become parts of paths, URLs and log lines.
    if id.chars().all(|c| c == '.')
        || id.len() > MAX_ID_BYTES
        || id.contains(|c: char| c.is_control() || "/\\".contains(c))
    {
        return Err(format!("an id has 1 to {MAX_ID_BYTES} bytes, not only dots, and no slash or control character"));
    }
    Ok(id)
}
