//! A Lake dataset: its folder, and the catalogue of the files in it.

use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;
use trawl_engine::lake::{Bounds, Column, time_span};
use trawl_expr::Env;
use trawl_model::TimeRange;
use trawl_model::config::StorageLocation;
use trawl_storage::{FileName, S3Options, Store};

use crate::location::{check_not_private, real_path, s3_options};
use crate::{Failure, Policy};

/// The store whose root is a dataset's folder.
pub(crate) fn store(dataset: &str, location: &StorageLocation, env: &Env, policy: &Policy) -> Result<Store, String> {
    let url = location.url.as_ref().or(policy.default_lake.as_ref()).ok_or_else(|| {
        format!(
            "dataset `{dataset}` needs a place that all executors share: give the StorageLocation `default` a `url`"
        )
    })?;
    let store = match url.split_once("://") {
        Some((_, place)) => {
            let (bucket, prefix) = place.split_once('/').unwrap_or((place, ""));
            let prefix = format!("{}/{dataset}", prefix.trim_end_matches('/')).trim_start_matches('/').to_owned();
            Store::s3(S3Options { prefix, ..s3_options(bucket, &location.aws, env, policy)? })
        }
        None => {
            let root = real_path(&Path::new(url).join(dataset));
            check_not_private(&root, policy)?;
            Store::directory(root)
        }
    };
    store.map_err(|error| error.message)
}

/// The folder or URL of a dataset, by which the catalogue knows it.
pub fn dataset_root(dataset: &str, location: &StorageLocation, env: &Env, policy: &Policy) -> Result<String, Failure> {
    Ok(store(dataset, location, env, policy).map_err(Failure::permanent)?.url(""))
}

/// What the catalogue says of a file.
#[derive(Clone, Debug, Default)]
pub struct Entry {
    /// The path under the dataset's folder.
    pub key: String,
    pub events: u64,
    pub bytes: u64,
    /// The times of its first and last event, if all have one.
    pub span: Option<[i64; 2]>,
    pub bounds_json: String,
    pub written_ms: i64,
    /// Its task has yet to say that it is published.
    pub is_staged: bool,
    /// Retention has begun to remove it.
    pub is_expired: bool,
}

impl Entry {
    /// A file whose events lie within `bounds`.
    pub fn new(key: String, events: u64, bytes: u64, bounds: &Bounds) -> Entry {
        let bounds_json = serde_json::to_string(bounds).unwrap_or_default();
        Entry { key, events, bytes, span: time_span(bounds), bounds_json, ..Entry::default() }
    }

    /// The path of a file that a dataset's [`Outlet`](crate::Outlet) stages under these names.
    pub fn key_of(partition: &str, tag: &str, serial: &str, extension: &str) -> Result<String, Failure> {
        Ok(FileName { folder: partition, prefix: "", tag, serial, extension }.key()?)
    }

    /// Bounds that cannot be read rule nothing out.
    pub(crate) fn bounds(&self) -> Bounds {
        // Only by way of a `Value` does each float come back to its last bit.
        self.bounds_json.parse::<Value>().and_then(serde_json::from_value).unwrap_or_default()
    }
}

/// One dataset's part of the catalogue.
#[async_trait]
pub trait Catalogue: Send + Sync {
    /// The next published files that may have events in `range`: none at the end. In a job that tracks files, those
    /// that were written since the range began count too.
    async fn list(&self, range: TimeRange, after: Option<&Entry>) -> Result<Vec<Entry>, Failure>;

    /// Those of the files that it knows.
    async fn get(&self, keys: Vec<String>) -> Result<Vec<Entry>, Failure>;

    /// Records files that were found in storage, and forgets those that are gone from it.
    async fn amend(&self, found: Vec<Entry>, gone: Vec<String>) -> Result<(), Failure>;

    /// Hides the files that are past `retention`, and returns some of the hidden ones that no running replay needs.
    async fn expire(&self, retention: Duration) -> Result<Vec<String>, Failure>;

    /// Gives columns to the fields that have none, and returns all the columns.
    async fn pin(&self, wanted: Vec<Column>) -> Result<Vec<Column>, Failure>;

    /// Whether the job that is asking wrote this file.
    fn is_own(&self, key: &str) -> bool;
}
