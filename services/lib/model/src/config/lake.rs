//! The Lake: storage locations, the datasets in them, and the destination and collector that use a dataset.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::Aws;
use crate::schema::marks::{self, inert};

/// A folder or bucket that holds datasets, each in a folder named for its id.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = inert(&["kind", "description"]))]
pub struct StorageLocation {
    /// Names the location.
    #[serde(default)]
    pub id: String,
    /// A folder, or `s3://bucket/prefix`. Only the location `default` may leave it to the executor.
    pub url: Option<String>,
    /// How to reach a bucket.
    #[serde(flatten)]
    pub aws: Aws,
}

/// Events that are kept together, partitioned by their time.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = inert(&[
    "kind", "description", "acceleratedFields", "searchConfig", "viewName", "metrics", "httpDAUsed", "cacheConnection",
]))]
pub struct Dataset {
    /// Names the dataset, and its folder.
    #[serde(default)]
    pub id: String,
    /// How its new files are written.
    #[schemars(extend("default" = "json"))]
    pub format: DatasetFormat,
    /// Where it is kept.
    #[schemars(with = "marks::StorageLocationId", extend("default" = "default"))]
    pub storage_location_id: String,
    /// How long after its writing a file is removed. Unset, it is kept for ever.
    #[schemars(range(min = 0, max = 1_000_000), extend("x-none" = 0))]
    pub retention_period_in_days: Option<f64>,
}

impl Dataset {
    /// How long after its writing a file is removed.
    pub fn retention(&self) -> Option<Duration> {
        let days = self.retention_period_in_days.filter(|days| *days > 0.0)?;
        Duration::try_from_secs_f64(days * 86_400.0).ok()
    }
}

/// How a dataset's files are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum DatasetFormat {
    /// One JSON object a line, in gzip.
    Json,
    /// A column of a fixed type for each field.
    Parquet,
}

/// A dataset to deliver to.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
pub struct LakeDestination {
    /// The dataset.
    #[schemars(with = "marks::DatasetId")]
    pub dataset: String,
    /// Where that is kept, which a ready [`Catalog`](crate::Catalog) has looked up.
    #[serde(skip)]
    pub location: Option<Box<StorageLocation>>,
}

/// A dataset to replay.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
pub struct LakeCollector {
    /// The dataset.
    #[schemars(with = "marks::DatasetId")]
    pub dataset: String,
}
