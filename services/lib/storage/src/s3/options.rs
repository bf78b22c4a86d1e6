//! How to reach a bucket, and how to write to it.

use std::sync::Arc;
use std::time::Duration;

use crate::Connector;

/// The settings of [`Store::s3`](crate::Store::s3). What is unset comes from the usual AWS variables and files.
#[derive(Clone, Default)]
pub struct S3Options {
    pub bucket: String,
    /// The folder in the bucket that is the store's root.
    pub prefix: String,
    /// Unset, the bucket is asked.
    pub region: Option<String>,
    /// The URL of a service other than AWS, which is then addressed in path style.
    pub endpoint: Option<String>,
    /// Unset, the default credential chain is used.
    pub keys: Option<KeySource>,
    pub role: Option<Role>,
    pub upload: UploadOptions,
    /// Unset, the SDK makes its own connections. It always does to fetch credentials.
    pub connector: Option<Connector>,
}

/// Gives the keys for each request, so that a replaced secret applies at once, or says why there are none.
pub type KeySource = Arc<dyn Fn() -> Result<KeyPair, String> + Send + Sync>;

/// An access key and its secret.
#[derive(Clone)]
pub struct KeyPair {
    pub access_key: String,
    pub secret_key: String,
}

/// A role to assume with the keys or the default credentials.
#[derive(Clone)]
pub struct Role {
    pub arn: String,
    pub external_id: Option<String>,
    pub duration: Duration,
}

/// What new objects are given, in S3's own spelling.
#[derive(Clone, Debug, Default)]
pub struct UploadOptions {
    /// `AES256` or `aws:kms`.
    pub encryption: Option<String>,
    pub kms_key_id: Option<String>,
    pub storage_class: Option<String>,
    /// A canned ACL, such as `bucket-owner-full-control`.
    pub acl: Option<String>,
}
