//! The vocabulary with which the configuration types describe their fields.
//!
//! A mark, as in `#[schemars(with = "marks::Regex")]`, gives a field's syntax. `extend` adds the rest:
//!
//! | On a field | Meaning |
//! |---|---|
//! | `default` | The value when left out, as a user would write it. Otherwise flags are false and lists empty |
//! | `x-none` | The value that stands for `None` |
//! | `x-when` | The field is in use only while an earlier field has one of these values |
//! | `x-needed` | An optional field or a list must be given when it is in use |
//! | `x-secrecy` | How it holds credentials: a [`Secrecy`](super::Secrecy) |
//!
//! | On an enum | Meaning |
//! |---|---|
//! | `x-default` | The variant when its tag is left out |
//! | `x-aliases` | Other names of variants |
//! | `x-presets` | Names that stand for a variant and its settings |
//! | `x-unsupported` | Cribl's names that this version lacks, or `*` for any that is no typo |

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

macro_rules! marks {
    ($($(#[$doc:meta])* $name:ident = $schema:tt;)*) => {$(
        $(#[$doc])*
        pub enum $name {}

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    )*};
}

marks! {
    Prose = {"type": "string", "x-syntax": "prose"};
    Expression = {"type": "string", "x-syntax": "expression"};
    FieldValue = {"type": "string", "x-syntax": "field-value"};
    /// A request field that may have credentials in it, such as a URL.
    Request = {"type": "string", "x-syntax": "request", "x-secrecy": "within"};
    /// A request field that has none, such as a bucket's name.
    Setting = {"type": "string", "x-syntax": "request"};
    RequestCredential = {"type": "string", "x-syntax": "request", "x-secrecy": "whole"};
    Credential = {"type": "string", "x-secrecy": "whole"};
    UserName = {"type": "string", "x-secrecy": "user-name"};
    Script = {"type": "string", "x-syntax": "script", "x-secrecy": "within"};
    Shell = {"type": "string", "x-syntax": "shell", "x-secrecy": "within"};
    Json = {"type": "string", "x-syntax": "json"};
    Regex = {"type": "string", "x-syntax": "regex"};
    Path = {"type": "string", "x-syntax": "path"};
    Time = {"type": ["string", "number"], "x-syntax": "time"};
    Zone = {"type": "string", "x-syntax": "zone"};
    Cron = {"type": "string", "x-syntax": "cron"};
    Encoding = {"type": "string", "x-syntax": "encoding"};
    Character = {"type": "string", "x-syntax": "character"};
    Size = {"type": ["string", "number"], "x-unit": "bytes"};
    Megabytes = {"type": ["string", "number"], "x-unit": "megabytes"};
    Seconds = {"type": ["string", "number"], "x-unit": "seconds"};
    Millis = {"type": ["string", "number"], "x-unit": "millis"};
    RulesetId = {"type": "string", "x-syntax": {"id": "Ruleset"}};
    PipelineId = {"type": "string", "x-syntax": {"id": "Pipeline"}};
    DestinationId = {"type": "string", "x-syntax": {"id": "Destination"}};
    HmacFunctionId = {"type": "string", "x-syntax": {"id": "HmacFunction"}};
    DatasetId = {"type": "string", "x-syntax": {"id": "Dataset"}};
    StorageLocationId = {"type": "string", "x-syntax": {"id": "StorageLocation"}};
    LookupId = {"type": "string", "x-syntax": {"id": "Lookup"}};
    ConnectionId = {"type": "string", "x-syntax": {"id": "Connection"}};
    SecretId = {"type": "string", "x-syntax": {"id": "Secret"}};
}

/// Accepts fields that Cribl knows and that change nothing here.
pub fn inert(names: &'static [&'static str]) -> impl FnMut(&mut Schema) {
    move |schema| names.iter().for_each(|name| add(schema, name, json!({"x-role": "inert"})))
}

/// Accepts fields that this version does not support for as long as they are switched off.
pub fn refused(names: &'static [&'static str]) -> impl FnMut(&mut Schema) {
    move |schema| names.iter().for_each(|name| add(schema, name, json!({"x-role": "refused"})))
}

/// Lets `disabled: true` take an element out of its list.
pub fn can_be_disabled(schema: &mut Schema) {
    add(schema, "disabled", json!({"type": "boolean"}));
}

/// Adds an optional field that the Rust type does not keep.
pub fn add(schema: &mut Schema, name: &str, field: Value) {
    schema.ensure_object().entry("properties").or_insert_with(|| json!({}))[name] = field;
}
