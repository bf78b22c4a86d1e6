//! The S3 collector.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Aws, Keys};
use crate::schema::marks::{self, refused};

/// Objects in an S3 bucket.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = refused(&["partitioningScheme"]))]
pub struct S3 {
    /// The bucket's name: a request field.
    #[schemars(with = "marks::Setting")]
    pub bucket: String,
    /// Which objects.
    #[serde(flatten)]
    pub keys: Keys,
    /// How to reach the bucket.
    #[serde(flatten)]
    pub aws: Aws,
}
