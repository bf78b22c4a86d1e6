//! The function `regex_extract`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Regexes;
use crate::schema::marks;

/// The settings of `regex_extract`.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RegexExtract {
    /// The name of the field to search.
    #[schemars(extend("default" = "_raw"))]
    pub source: String,
    /// What is extracted from it.
    #[serde(flatten)]
    pub extraction: Extraction,
}

/// How regexes make fields of a text.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Extraction {
    /// A named group gives a field. The groups `_NAME_0` and `_VALUE_0`, and so on, give a field's name and value.
    #[serde(flatten)]
    pub regexes: Regexes,
    /// The most matches of a regex that has the flag `g` or a `_NAME_` group.
    #[schemars(range(min = 1), extend("default" = 100))]
    pub iterations: usize,
    /// An expression that makes a field's name of the captured `name`.
    #[schemars(with = "Option<marks::Expression>")]
    pub field_name_expression: Option<String>,
    /// Replaces a field that exists, rather than making it an array of both values.
    pub overwrite: bool,
}
