//! The function `serde`, which Cribl's UI calls Parser.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Extraction, Notation};
use crate::schema::marks::{self, inert};

/// The settings of `serde`.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = inert(&["pattern", "patternList"]))]
pub struct Serde {
    /// What is made of the parsed fields.
    #[schemars(extend("default" = "extract"))]
    pub mode: SerdeMode,
    /// How the text is written.
    #[serde(flatten)]
    pub notation: Notation,
    /// The name of the field that holds the text.
    #[schemars(extend("default" = "_raw"))]
    pub src_field: String,
    /// The name of the field that gets the result; unset, the event gets the fields, or `srcField` the text.
    pub dst_field: Option<String>,
    /// The names of the columns, in order.
    pub fields: Vec<String>,
    /// A wildcard list of the parsed fields to keep, whatever else says.
    pub keep: Vec<String>,
    /// A wildcard list of the parsed fields to leave out.
    pub remove: Vec<String>,
    /// An expression over `index`, `name` and `value` that selects among the others.
    #[schemars(with = "Option<marks::Expression>")]
    pub field_filter_expr: Option<String>,
    /// Separators that a `kvp` name may hold.
    pub allowed_key_chars: Vec<String>,
    /// Separators that a `kvp` value may hold without quotes.
    pub allowed_value_chars: Vec<String>,
    /// The settings of the type `regex`.
    #[serde(flatten)]
    pub extraction: Extraction,
}

/// What is made of parsed fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SerdeMode {
    /// Fields.
    Extract,
    /// Text again.
    Reserialize,
}
