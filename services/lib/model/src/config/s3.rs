//! The S3 collector.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Aws, Extractor};
use crate::schema::marks::{self, inert, refused};

/// Objects in an S3 bucket.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = inert(&["outputName", "maxBatchSize", "parquetChunkSizeMB", "parquetChunkDownloadTimeout"]))]
#[schemars(transform = refused(&["partitioningScheme"]))]
pub struct S3 {
    /// The bucket's name: a request field.
    #[schemars(with = "marks::Setting")]
    pub bucket: String,
    /// A key prefix, empty for the whole bucket, with the same tokens as a filesystem path.
    #[schemars(with = "marks::Path", extend("default" = ""))]
    pub path: String,
    /// Derive fields from the path's captures.
    pub extractors: Vec<Extractor>,
    /// Reads the folders below `path` too.
    #[schemars(extend("default" = true))]
    pub recurse: bool,
    /// Keeps events whatever their time.
    pub disable_time_filter: bool,
    /// How to reach the bucket.
    #[serde(flatten)]
    pub aws: Aws,
}
