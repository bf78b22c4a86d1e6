//! The function `flatten`.

use schemars::JsonSchema;
use serde::Deserialize;

/// The settings of `flatten`.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Flatten {
    /// A wildcard list of the top-level fields to flatten.
    #[schemars(extend("default" = ["*"]))]
    pub fields: Vec<String>,
    /// The start of each new name.
    #[schemars(extend("default" = ""))]
    pub prefix: String,
    /// How many levels are opened.
    #[schemars(range(min = 1, max = 128), extend("default" = 5))]
    pub depth: usize,
    /// What joins the parts of a new name.
    #[schemars(extend("default" = "_"))]
    pub delimiter: String,
}
