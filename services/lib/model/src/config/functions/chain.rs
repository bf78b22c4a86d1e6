//! The function `chain`.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::schema::marks;

/// The settings of `chain`.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Chain {
    /// The pipeline that events pass before they go on in this one.
    #[schemars(with = "marks::PipelineId")]
    pub processor: String,
}
