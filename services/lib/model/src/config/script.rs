//! Programs that a collector runs: the script collector, and the custom command.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Hidden, Pair};
use crate::schema::marks::{self, inert};

/// Shell scripts that print what there is to collect, and then its content.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = inert(&["maxBatchSize"]))]
pub struct Script {
    /// Prints one item a line. Without it, the collect script runs once.
    #[schemars(with = "Option<marks::Shell>")]
    pub discover_script: Option<Hidden>,
    /// Prints the content of the item in `$CRIBL_COLLECT_ARG`.
    #[schemars(with = "marks::Shell")]
    pub collect_script: Hidden,
    /// The program that is given each script after `-c`.
    #[schemars(extend("default" = "/bin/bash"))]
    pub shell: String,
    /// Environment variables for both scripts. Each value is a request field.
    #[schemars(extend("x-secrecy" = "parameter"))]
    pub env_vars: Vec<Pair>,
}

/// A program through which each file or response passes, after decompression and before breaking.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
pub struct Preprocess {
    /// Leaves the bytes as they are.
    pub disabled: bool,
    /// The program's path, or its name in `PATH`.
    #[schemars(extend("x-when" = {"disabled": [false]}, "x-needed" = true))]
    pub command: Option<String>,
    /// Its arguments, which no shell reads.
    #[serde(default)]
    #[schemars(with = "Vec<marks::Shell>", extend("default" = []))]
    pub args: Vec<Hidden>,
}
