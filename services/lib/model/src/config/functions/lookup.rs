//! The function `lookup`.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::schema::marks::{self, inert};

/// The settings of `lookup`.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = inert(&["reloadPeriodSec", "dbLookup"]))]
pub struct Lookup {
    /// The id of the Lookup that holds the table.
    #[schemars(with = "marks::LookupId")]
    pub file: String,
    /// What the table's keys are.
    #[schemars(extend("default" = "exact"))]
    pub match_mode: MatchMode,
    /// Which rows count, if several ranges or regexes match.
    #[schemars(extend("default" = "first"))]
    pub match_type: MatchType,
    /// Compares letters in any case.
    pub ignore_case: bool,
    /// The fields that select a row.
    #[schemars(extend("x-needed" = true))]
    pub in_fields: Vec<InField>,
    /// The columns to copy; with none, all but the keys.
    pub out_fields: Vec<OutField>,
    /// Also appends the values to `_raw`, as `name=value`.
    pub add_to_event: bool,
}

/// What a table's keys are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum MatchMode {
    /// Text.
    Exact,
    /// Address ranges.
    Cidr,
    /// Regexes, without slashes.
    Regex,
}

/// Which of several matching rows count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum MatchType {
    /// The topmost.
    First,
    /// The narrowest range, or the longest match.
    Specific,
    /// All, as arrays.
    All,
}

/// A field that selects a row.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InField {
    /// The field's name.
    pub event_field: String,
    /// The column; unset, the one of the same name.
    pub lookup_field: Option<String>,
}

/// A column to copy.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OutField {
    /// The column.
    pub lookup_field: String,
    /// The name of the field to set; unset, that of the column.
    pub event_field: Option<String>,
    /// The text to set if no row matches.
    pub default_value: Option<String>,
}
