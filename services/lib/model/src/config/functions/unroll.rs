//! The function `unroll`.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::schema::marks;

/// The settings of `unroll`.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Unroll {
    /// An expression that gives the array.
    #[schemars(with = "marks::Expression", extend("default" = "_raw"))]
    pub src_expr: String,
    /// The name of the field that holds the element in each new event.
    #[schemars(extend("default" = "_raw"))]
    pub dst_field: String,
}
