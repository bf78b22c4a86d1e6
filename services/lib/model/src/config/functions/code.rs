//! The function `code`.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::schema::marks::{self, inert};

/// The settings of `code`.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = inert(&["maxNumOfIterations", "activeLogSampleRate", "useUniqueLogChannel"]))]
pub struct Code {
    /// Statements that read and change `__e`.
    #[schemars(with = "marks::Script", extend("default" = ""))]
    pub code: String,
}
