//! What each kind of object means, as types: Cribl's field names in snake case, with every default filled in.
//!
//! The types are the only list of fields. Their `schemars` attributes give each field's syntax, default and
//! conditions (see `schema::marks`), and one walk over that schema checks and tidies what the user wrote before
//! serde sees it. So get values from [`Catalog::ready`](crate::Catalog::ready) or [`parse`], never from serde directly.
//!
//! Whatever is switched off is gone: there are no disabled rules, functions or routes here, and a field that another
//! setting puts out of use is `None`. Expressions stay text, and each field says how to compile it: an *expression*
//! with `Expr::compile`, a *field value* with `Expr::or_literal`, a *request field* with `Expr::request_field`.

mod authentication;
mod aws;
mod cloud;
mod collector;
mod database;
pub(crate) mod default_destination;
mod destination;
mod discovery;
mod filesystem;
pub mod functions;
mod group;
mod health_check;
mod hidden;
mod hmac;
mod http;
mod lake;
mod lookup_table;
mod network;
mod pagination;
mod pipeline;
mod rest;
mod routes;
mod ruleset;
mod s3;
mod schedule;
mod script;
pub(crate) mod secret;
mod sending;
mod splunk;
pub(crate) mod variable;

pub use authentication::{Authentication, Google, Login, Oauth, TokenExchange};
pub use aws::{Aws, AwsAuthentication};
pub use cloud::{AzureAuthentication, AzureBlob, AzureCloud, GoogleAuthentication, GoogleCloudStorage, Keys};
pub use collector::{Collector, CollectorSpec, Field, Input, SourceConf};
pub use database::{Connection, ConnectionAuth, Database, DatabaseType};
pub use destination::{
    Compression, CompressionLevel, Destination, Encryption, FilesystemDestination, Format, ObjectAcl, S3Destination,
    StorageClass, Target,
};
pub use discovery::{Discovery, HttpDiscovery, ResponseFormat};
pub use filesystem::{Extractor, Filesystem};
pub use group::{Group, SchedulingPolicy};
pub use health_check::HealthCheck;
pub use hidden::Hidden;
pub use hmac::HmacFunction;
pub use http::{Collect, Http, Method, Pair, RetryRules, RetryType};
pub use lake::{Dataset, DatasetFormat, LakeCollector, LakeDestination, StorageLocation};
pub use lookup_table::LookupTable;
pub use network::{
    Elastic, ElasticAuth, ElasticAuthMethod, ElasticVersion, HecToken, Metadata, OpenTelemetry, OtlpCompression,
    OtlpProtocol, SplunkHec, Webhook, WebhookFormat, WebhookMethod, WriteAction,
};
pub use pagination::{OffsetPaging, PagePaging, Pagination, Paging};
pub use pipeline::{Function, Pipeline, PipelineConf, Step};
pub use rest::Rest;
pub use routes::{Route, Routes};
pub use ruleset::{Breaker, Csv, Header, JsonArray, Rule, Ruleset, Timestamp};
pub use s3::S3;
pub use schedule::{Dedupe, LogLevel, Mode, RunSettings, Schedule, StateTracking};
pub use script::{Preprocess, Script};
pub use sending::{Receiver, Receivers, SenderAuth, SenderLogin, Sending, StatusRetry, Tls};
pub use splunk::{OutputMode, Splunk};

pub use crate::schema::parse;
