//! The function `sampling`.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::schema::marks;

/// The settings of `sampling`.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Sampling {
    /// The first rule that selects an event decides. Other events are kept.
    pub rules: Vec<SamplingRule>,
}

/// A rate, and the events that it is for.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SamplingRule {
    /// An expression that selects the events.
    #[schemars(with = "marks::Expression", extend("default" = "true"))]
    pub filter: String,
    /// One in this many is kept.
    #[schemars(range(min = 1), extend("default" = 1))]
    pub rate: u64,
}
