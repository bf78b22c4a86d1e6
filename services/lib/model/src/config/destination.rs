//! Where events are delivered, and in what files.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::Aws;
use crate::location::Location;
use crate::schema::marks::{self, inert, refused};

/// Cribl's settings for staging, back pressure and the layout of Parquet files, which Trawl decides for itself.
const INERT: &[&str] = &[
    "kind",
    "description",
    "streamtags",
    "systemFields",
    "status",
    "notifications",
    "stagePath",
    "addIdToStagePath",
    "removeEmptyDirs",
    "emptyDirCleanupSec",
    "directoryBatchSize",
    "fileNameSuffix",
    "maxFileIdleTimeSec",
    "maxFileOpenTimeSec",
    "writeHighWaterMark",
    "onBackpressure",
    "onDiskFullBackpressure",
    "forceCloseOnShutdown",
    "deadletterEnabled",
    "deadletterPath",
    "maxRetryNum",
    "retrySettings",
    "orphans",
    "automaticSchema",
    "parquetVersion",
    "parquetDataPageVersion",
    "parquetRowGroupLength",
    "parquetPageSize",
    "shouldLogInvalidRows",
    "enableStatistics",
    "enableWritePageIndex",
    "enablePageChecksum",
];

/// A place for events, and the files that they are written in.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = inert(INERT), transform = refused(&["headerLine", "parquetSchema", "keyValueMetadata"]))]
pub struct Destination {
    /// Names the destination.
    #[serde(default)]
    pub id: String,
    /// The place.
    #[serde(flatten)]
    pub target: Target,
    /// The pipeline that events pass last.
    #[schemars(with = "Option<marks::PipelineId>")]
    pub pipeline: Option<String>,
    /// The only environment in which the destination is active.
    pub environment: Option<String>,
    /// How events are written.
    #[schemars(extend("default" = "json"))]
    pub format: Format,
    /// How `json` and `raw` files are compressed.
    #[schemars(extend("default" = "gzip"))]
    pub compress: Compression,
    /// How hard they are compressed.
    #[schemars(extend("default" = "best_speed"))]
    pub compression_level: CompressionLevel,
    /// An expression that gives an event's folder. Left out it is the event's UTC date; an empty one is none.
    #[schemars(with = "Option<marks::Expression>", extend("x-none" = ""))]
    #[schemars(extend("default" = "C.Time.strftime(_time ? _time : Date.now() / 1000, '%Y/%m/%d')"))]
    pub partition_expr: Option<String>,
    /// The start of each file's name: a request field.
    #[schemars(with = "marks::Setting", extend("default" = "CriblOut"))]
    pub base_file_name: String,
    /// A file is finished once it holds this many bytes before compression.
    #[serde(rename = "maxFileSizeMB")]
    #[schemars(with = "marks::Megabytes", extend("default" = 32, "minimum" = 1))]
    pub max_file_size: u64,
    /// The most files that a task keeps open.
    #[schemars(range(min = 1), extend("default" = 100))]
    pub max_open_files: usize,
}

impl Destination {
    /// The destination that `--output` names: `-`, a folder or `s3://bucket/prefix`. Its files are not partitioned.
    pub fn ad_hoc(output: &str, format: Format) -> Result<Destination, String> {
        let mut body = match Location::parse(output) {
            Location::Local("") => return Err("the output is empty: give -, a folder or s3://bucket/prefix".into()),
            Location::Local("-") if format == Format::Parquet => {
                return Err("Parquet cannot go to stdout: give a folder or s3://bucket/prefix as the output".into());
            }
            Location::Local(folder) => json!({"type": "filesystem", "destPath": folder}),
            Location::S3 { bucket: "", .. } => return Err("the output names no bucket after s3://".into()),
            Location::S3 { bucket, path } => {
                json!({"type": "s3", "bucket": bucket, "destPath": trawl_expr::as_request_field(path)})
            }
            Location::Url { scheme } => return Err(format!("this version cannot deliver to {scheme}:// URLs")),
        };
        body["partitionExpr"] = json!("");
        body["baseFileName"] = json!("events");
        let parsed: Destination = super::parse(body).map_err(|problems| problems.to_string())?;
        let mut destination = Destination { id: "output".into(), format, ..parsed };
        if output == "-" {
            destination.target = Target::Stdout;
            destination.compress = Compression::None;
        }
        Ok(destination)
    }
}

/// The types of destination.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "lowercase")]
#[schemars(extend("x-unsupported" = "*"))]
pub enum Target {
    /// A folder.
    Filesystem(FilesystemDestination),
    /// An S3 bucket.
    S3(Box<S3Destination>),
    /// A dataset of the Lake.
    Lake(super::LakeDestination),
    /// Any HTTP endpoint.
    Webhook(Box<super::Webhook>),
    /// Splunk's HTTP Event Collector.
    #[serde(rename = "splunk_hec")]
    SplunkHec(Box<super::SplunkHec>),
    /// Elasticsearch's bulk API.
    Elastic(Box<super::Elastic>),
    /// A receiver of OpenTelemetry logs.
    #[serde(rename = "open_telemetry")]
    OpenTelemetry(Box<super::OpenTelemetry>),
    /// Nowhere.
    DevNull,
    /// Standard output, which only `--output -` can name.
    #[serde(skip)]
    Stdout,
}

/// A folder to deliver to.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FilesystemDestination {
    /// The folder, as plain text.
    pub dest_path: String,
}

/// A bucket to deliver to.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = inert(&["maxConcurrentFileParts", "maxClosingFilesToBackpressure"]))]
pub struct S3Destination {
    /// The bucket's name: a request field.
    #[schemars(with = "marks::Setting")]
    pub bucket: String,
    /// The key prefix, perhaps empty: a request field.
    #[schemars(with = "marks::Setting", extend("default" = ""))]
    pub dest_path: String,
    /// How to reach the bucket.
    #[serde(flatten)]
    pub aws: Aws,
    /// The objects' canned ACL. Unset for `private`: that is S3's own default, which needs no permission to set.
    #[serde(rename = "objectACL")]
    #[schemars(extend("x-none" = "private"))]
    pub object_acl: Option<ObjectAcl>,
    /// The objects' storage class.
    pub storage_class: Option<StorageClass>,
    /// How S3 encrypts the objects.
    pub server_side_encryption: Option<Encryption>,
    /// The KMS key, with `aws:kms`.
    #[schemars(extend("x-when" = {"serverSideEncryption": ["aws:kms"]}))]
    pub kms_key_id: Option<String>,
}

/// How events are written.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Deserialize,
    JsonSchema,
    Default,
    serde::Serialize,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Format {
    /// One JSON object a line.
    #[default]
    Json,
    /// `_raw` and a newline.
    Raw,
    /// A typed column for each field.
    Parquet,
}

/// How text files are compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Compression {
    /// Not at all.
    None,
    /// With gzip.
    Gzip,
}

/// How hard files are compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CompressionLevel {
    /// The fastest.
    BestSpeed,
    /// In between.
    Normal,
    /// The smallest.
    BestCompression,
}

/// S3's canned ACLs. `Display` gives S3's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum ObjectAcl {
    /// Only the owner has access.
    Private,
    /// Anyone may read.
    PublicRead,
    /// Anyone may read and write.
    PublicReadWrite,
    /// Any AWS account may read.
    AuthenticatedRead,
    /// EC2 may read.
    AwsExecRead,
    /// The bucket's owner may read.
    BucketOwnerRead,
    /// The bucket's owner has full control.
    BucketOwnerFullControl,
}

/// S3's storage classes. `Display` gives S3's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum StorageClass {
    /// Standard.
    Standard,
    /// Reduced Redundancy.
    ReducedRedundancy,
    /// Standard, infrequent access.
    StandardIa,
    /// One zone, infrequent access.
    OnezoneIa,
    /// Intelligent-Tiering.
    IntelligentTiering,
    /// Glacier Flexible Retrieval.
    Glacier,
    /// Glacier Instant Retrieval.
    GlacierIr,
    /// Glacier Deep Archive.
    DeepArchive,
}

/// S3's kinds of server-side encryption. `Display` gives S3's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema, strum::Display)]
pub enum Encryption {
    /// With keys that S3 keeps.
    #[serde(rename = "AES256")]
    #[strum(serialize = "AES256")]
    Aes256,
    /// With a KMS key.
    #[serde(rename = "aws:kms")]
    #[strum(serialize = "aws:kms")]
    Kms,
}
