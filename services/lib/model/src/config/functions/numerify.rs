//! The function `numerify`.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::schema::marks;

/// The settings of `numerify`.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Numerify {
    /// How many levels below the top are looked at.
    #[schemars(extend("default" = 5))]
    pub depth: usize,
    /// A wildcard list of the fields to leave alone.
    pub ignore_fields: Vec<String>,
    /// An expression over `name` and `value` that selects among the others.
    #[schemars(with = "Option<marks::Expression>")]
    pub filter_expr: Option<String>,
    /// How the new numbers are rounded.
    #[schemars(extend("default" = "none"))]
    pub format: Rounding,
    /// How many decimals `fix` keeps.
    #[schemars(range(max = 20), extend("default" = 2))]
    pub digits: usize,
}

/// How a number is rounded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(extend("x-aliases" = {"round": "fix"}))]
pub enum Rounding {
    /// Not at all.
    None,
    /// To `digits` decimals.
    Fix,
    /// Down.
    Floor,
    /// Up.
    Ceil,
}
