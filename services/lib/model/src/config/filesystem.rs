//! The filesystem collector.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::schema::marks::{self, inert};

/// Files in a folder.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = inert(&["outputName", "maxBatchSize"]))]
pub struct Filesystem {
    /// A folder or file. `${name}` captures a field, and `${_time:%Y}` and its kin a UTC period.
    #[schemars(with = "marks::Path")]
    pub path: String,
    /// Derive fields from the path's captures.
    pub extractors: Vec<Extractor>,
    /// Reads the folders below `path` too.
    #[schemars(extend("default" = true))]
    pub recurse: bool,
    /// Keeps events whatever their time.
    pub disable_time_filter: bool,
}

/// Derives fields from one capture of a path.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Extractor {
    /// The name of a `${name}` token in the path.
    pub key: String,
    /// An expression over `value`, the captured text, that gives an object of fields.
    #[schemars(with = "marks::Expression")]
    pub expression: String,
}
