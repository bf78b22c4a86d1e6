//! The function `mask`.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::config::Field;
use crate::schema::marks;

/// The settings of `mask`.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Mask {
    /// The enabled rules. Each sees what the ones before it left.
    pub rules: Vec<MaskRule>,
    /// A wildcard list of the fields to mask, with all that they hold.
    #[schemars(extend("default" = ["_raw"]))]
    pub fields: Vec<String>,
    /// How many levels below the top are masked; unset, all.
    pub depth: Option<usize>,
    /// Fields to set on an event in which a rule matched.
    pub flags: Vec<Field>,
}

/// A pattern and its replacement.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = marks::can_be_disabled)]
pub struct MaskRule {
    /// A regex literal. With the flag `g` every match is replaced, and otherwise the first.
    #[schemars(with = "marks::Regex")]
    pub match_regex: String,
    /// A field value over the match `g0`, its groups `g1`, `g2`… and `event`.
    #[schemars(with = "marks::FieldValue", extend("default" = "''"))]
    pub replace_expr: String,
}
