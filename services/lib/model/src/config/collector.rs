//! A collector: a source, a schedule, and what happens to the events.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Filesystem, HealthCheck, Http, Rest, S3, Schedule, Splunk};
use super::{Hidden, Preprocess, Script};
use crate::schema::marks::{self, inert};

/// A saved collection job.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = inert(&["kind", "type", "streamtags", "savedState", "notifications", "status"]))]
pub struct Collector {
    /// Names the collector, and keys its state.
    #[serde(default)]
    pub id: String,
    /// A note for people.
    #[schemars(with = "Option<marks::Prose>")]
    pub description: Option<String>,
    /// What to collect.
    pub collector: CollectorSpec,
    /// When to run, and the defaults of every run.
    pub schedule: Schedule,
    /// How bytes become events, and where those go.
    pub input: Input,
    /// How long a finished job's artifacts are kept.
    #[schemars(with = "marks::Seconds", extend("default" = "4h"))]
    pub ttl: Duration,
    /// Keeps this collector's jobs out of the count for the group's `finishedJobArtifactsLimit`.
    pub ignore_group_jobs_limit: bool,
    /// Fields of discovered items, `*` allowed, that are hidden from whatever is stored or shown.
    pub remove_fields: Vec<String>,
    /// Stores no list of the discovered items.
    pub dont_store_discovery_results: bool,
    /// Resumes an ad hoc job that a restart interrupted.
    pub resume_on_boot: bool,
    /// Runs all tasks of a job on the executor that discovered them.
    pub worker_affinity: bool,
    /// The only environment in which the collector is active.
    pub environment: Option<String>,
}

impl Collector {
    /// Whether the time range leaves events alone.
    pub fn disable_time_filter(&self) -> bool {
        match &self.collector.source {
            SourceConf::Filesystem(conf) => conf.disable_time_filter,
            SourceConf::S3(conf) => conf.keys.disable_time_filter,
            SourceConf::AzureBlob(conf) => conf.keys.disable_time_filter,
            SourceConf::GoogleCloudStorage(conf) => conf.keys.disable_time_filter,
            // A check is always later than its job's range.
            SourceConf::HealthCheck(_) => true,
            source => source.http().is_some_and(|http| http.disable_time_filter),
        }
    }

    /// The column whose greatest value is a database collector's state.
    pub fn tracking_column(&self) -> Option<&str> {
        let column = self.schedule.run.state_tracking.tracking_column.as_deref().map(str::trim);
        column.filter(|_| matches!(self.collector.source, SourceConf::Database(_)))
    }

    /// Whether the source is a tree of files or objects, whose state is a record of each one read.
    pub fn reads_objects(&self) -> bool {
        matches!(
            self.collector.source,
            SourceConf::Filesystem(_)
                | SourceConf::S3(_)
                | SourceConf::AzureBlob(_)
                | SourceConf::GoogleCloudStorage(_)
                | SourceConf::Lake(_)
        )
    }
}

/// The source and how its bytes are read.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = inert(&["id", "name", "description", "enabled", "params", "destination"]))]
pub struct CollectorSpec {
    /// The type of source and its settings.
    #[serde(flatten)]
    pub source: SourceConf,
    /// Deletes each file or object once all its events are delivered.
    pub destructive: bool,
    /// The WHATWG label of the text's encoding; UTF-8 when unset. A byte-order mark overrides it.
    #[schemars(with = "Option<marks::Encoding>")]
    pub encoding: Option<String>,
}

/// The types of source.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(tag = "type", content = "conf", rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[schemars(extend("x-aliases" = {"cribl_lake": "lake"}))]
pub enum SourceConf {
    /// Files in a folder.
    Filesystem(Filesystem),
    /// Objects in an S3 bucket.
    S3(Box<S3>),
    /// Blobs in an Azure container.
    AzureBlob(Box<super::AzureBlob>),
    /// Objects in a Google Cloud Storage bucket.
    GoogleCloudStorage(Box<super::GoogleCloudStorage>),
    /// A dataset of the Lake.
    Lake(super::LakeCollector),
    /// An HTTP API.
    Rest(Box<Rest>),
    /// Whether HTTP endpoints answer.
    HealthCheck(Box<HealthCheck>),
    /// The results of a Splunk search.
    Splunk(Box<Splunk>),
    /// The rows of a SQL query.
    Database(super::Database),
    /// What shell scripts print.
    Script(Script),
}

impl SourceConf {
    /// The value of `collector.type`.
    pub fn type_name(&self) -> &'static str {
        self.into()
    }

    /// The HTTP settings of a source that has them.
    pub fn http(&self) -> Option<&Http> {
        match self {
            SourceConf::Filesystem(_) | SourceConf::S3(_) | SourceConf::Lake(_) => None,
            SourceConf::Database(_) | SourceConf::Script(_) => None,
            SourceConf::AzureBlob(_) | SourceConf::GoogleCloudStorage(_) => None,
            SourceConf::Rest(conf) => Some(&conf.http),
            SourceConf::HealthCheck(conf) => Some(&conf.http),
            SourceConf::Splunk(conf) => Some(&conf.http),
        }
    }
}

/// How a collector's bytes become events, and where those go.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = inert(&["type"]))]
pub struct Input {
    /// A program that the bytes pass first; see [`Input::custom_command`].
    preprocess: Option<Preprocess>,
    /// The rulesets to try, in order. A health check, a Splunk search or a query that names none gets a built-in one.
    #[schemars(with = "Vec<marks::RulesetId>")]
    pub breaker_rulesets: Vec<String>,
    /// How long a live stream may be quiet before its last event is flushed.
    #[serde(rename = "staleChannelFlushMs")]
    #[schemars(with = "marks::Millis", extend("default" = 10000))]
    pub stale_channel_flush: Duration,
    /// The most bytes to read in a second.
    #[schemars(with = "Option<marks::Size>", extend("x-none" = 0))]
    pub throttle_rate_per_sec: Option<u64>,
    /// Fields added to every event.
    pub metadata: Vec<Field>,
    /// The pipeline that every event passes first.
    #[schemars(with = "Option<marks::PipelineId>")]
    pub pipeline: Option<String>,
    /// Sends events to the routes rather than to `output`.
    #[schemars(extend("default" = true))]
    pub send_to_routes: bool,
    /// The destination of all events, when they do not go to the routes.
    #[schemars(with = "Option<marks::DestinationId>", extend("x-when" = {"sendToRoutes": [false]}))]
    pub output: Option<String>,
}

impl Input {
    /// The custom command and its arguments, unless it is disabled.
    pub fn custom_command(&self) -> Option<(&str, &[Hidden])> {
        let preprocess = self.preprocess.as_ref()?;
        Some((preprocess.command.as_deref()?, &preprocess.args))
    }
}

/// A field to set on an event.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = marks::can_be_disabled)]
pub struct Field {
    /// The field's name.
    pub name: String,
    /// A field value: an expression, or else literal text.
    #[schemars(with = "marks::FieldValue", extend("default" = "undefined"))]
    pub value: String,
}
