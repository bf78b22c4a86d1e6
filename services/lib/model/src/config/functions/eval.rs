//! The function `eval`.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::config::Field;
use crate::schema::marks::inert;

/// The settings of `eval`.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = inert(&["printUndefineds"]))]
pub struct Eval {
    /// The enabled fields to set, in order.
    pub add: Vec<Field>,
    /// A wildcard list of the fields that `remove` spares.
    pub keep: Vec<String>,
    /// A wildcard list of the fields to remove.
    pub remove: Vec<String>,
}
