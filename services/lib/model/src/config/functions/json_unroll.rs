//! The function `json_unroll`.

use schemars::JsonSchema;
use serde::Deserialize;

/// The settings of `json_unroll`.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct JsonUnroll {
    /// The dotted path of an array in the JSON of `_raw`.
    pub path: String,
    /// The top-level member that holds the element in each new `_raw`; unset, it takes the array's place.
    pub name: Option<String>,
}
