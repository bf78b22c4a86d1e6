//! The function `rename`.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::schema::marks;

/// The settings of `rename`.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Rename {
    /// A wildcard list of the objects whose members are renamed; with none, top-level fields are.
    pub base_fields: Vec<String>,
    /// The names to change, in order.
    pub rename: Vec<Renaming>,
    /// An expression over `name` and `value` that then gives each field's name.
    #[schemars(with = "Option<marks::Expression>")]
    pub rename_expr: Option<String>,
    /// How many levels below the top a wildcard in `baseFields` reaches.
    #[schemars(range(max = 128), extend("default" = 5))]
    pub wildcard_depth: usize,
}

/// One name to change.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Renaming {
    /// The field's name.
    pub current_name: String,
    /// The name that it gets.
    pub new_name: String,
}
