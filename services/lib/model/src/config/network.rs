//! The network destinations: webhook, Splunk HEC, Elasticsearch and OTLP.
//!
//! Their `format` and `compress` mean something else than a file's, and reach serde under the alias `own …`.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Hidden, Pair, Receivers, SenderAuth, Sending, Target};
use crate::schema::marks::{self, inert, refused};

impl Target {
    /// How events are sent, if this is a network destination.
    pub fn sending(&self) -> Option<&Sending> {
        match self {
            Target::Webhook(conf) => Some(&conf.sending),
            Target::SplunkHec(conf) => Some(&conf.sending),
            Target::Elastic(conf) => Some(&conf.sending),
            Target::OpenTelemetry(conf) => Some(&conf.sending),
            _ => None,
        }
    }
}

/// Any HTTP endpoint.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = inert(&["advancedContentType", "formatEventCode", "formatPayloadCode"]))]
pub struct Webhook {
    /// Where requests go.
    #[serde(flatten)]
    pub receivers: Receivers,
    /// The HTTP method.
    #[schemars(extend("default" = "POST"))]
    pub method: WebhookMethod,
    /// What a request's body is.
    #[serde(alias = "own format")]
    #[schemars(extend("default" = "ndjson"))]
    pub format: WebhookFormat,
    /// An expression that gives an event's text; set exactly when `format` is `custom`.
    #[schemars(with = "Option<marks::Expression>", extend("x-when" = {"format": ["custom"]}, "default" = "__httpOut"))]
    pub custom_source_expression: Option<String>,
    /// Drops the events for which it gives nothing.
    pub custom_drop_when_null: bool,
    /// What stands between two events' texts. Unset, it is a line break.
    #[schemars(extend("x-when" = {"format": ["custom"]}))]
    pub custom_event_delimiter: Option<String>,
    /// The body's media type.
    #[schemars(extend("x-when" = {"format": ["custom"]}))]
    pub custom_content_type: Option<String>,
    /// An expression over `events` that gives the body.
    #[schemars(with = "Option<marks::Expression>", extend("x-when" = {"format": ["custom"]}))]
    pub custom_payload_expression: Option<String>,
    /// The field that carries each event's id. An empty one sends none.
    #[schemars(extend("default" = "trawl_id", "x-none" = ""))]
    pub id_field: Option<String>,
    /// Compresses bodies with gzip.
    #[serde(alias = "own compress")]
    #[schemars(extend("default" = true))]
    pub compress: bool,
    /// How requests prove who sends them.
    #[serde(flatten)]
    pub auth: SenderAuth,
    /// How requests are sent.
    #[serde(flatten)]
    pub sending: Sending,
}

/// The methods of a webhook. `Display` gives HTTP's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE")]
pub enum WebhookMethod {
    /// POST.
    Post,
    /// PUT.
    Put,
    /// PATCH.
    Patch,
}

/// What a webhook's body is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(extend("x-unsupported" = ["advanced"]))]
pub enum WebhookFormat {
    /// One JSON object a line.
    Ndjson,
    /// One JSON array of objects.
    JsonArray,
    /// What the `custom…` settings make of the events.
    Custom,
}

/// Splunk's HTTP Event Collector.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = inert(&["nextQueue", "tcpRouting", "enableMultiMetrics"]))]
pub struct SplunkHec {
    /// Where requests go.
    #[serde(flatten)]
    pub receivers: Receivers,
    /// The HEC token.
    #[serde(flatten)]
    pub token: HecToken,
    /// Counts events as delivered only once Splunk confirms that it has indexed them.
    pub use_ack: bool,
    /// How long that may take.
    #[serde(rename = "ackTimeoutSec")]
    #[schemars(with = "marks::Seconds", extend("default" = 300, "minimum" = 1))]
    pub ack_timeout: Duration,
    /// The indexed field that carries each event's id. An empty one sends none.
    #[schemars(extend("default" = "trawl_id", "x-none" = ""))]
    pub id_field: Option<String>,
    /// Compresses bodies with gzip.
    #[serde(alias = "own compress")]
    #[schemars(extend("default" = true))]
    pub compress: bool,
    /// How requests are sent.
    #[serde(flatten)]
    pub sending: Sending,
}

/// Where a HEC token is.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(tag = "authType", rename_all = "camelCase", rename_all_fields = "camelCase")]
#[schemars(extend("x-default" = "manual"))]
pub enum HecToken {
    /// In the configuration.
    Manual {
        /// The token.
        #[schemars(with = "marks::Credential")]
        token: Hidden,
    },
    /// In a Secret.
    Secret {
        /// The id of a Secret with a `value`.
        #[schemars(with = "marks::SecretId")]
        text_secret: String,
    },
}

/// Elasticsearch's bulk API.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = inert(&["retryPartialErrors"]))]
pub struct Elastic {
    /// Where requests go.
    #[serde(flatten)]
    pub receivers: Receivers,
    /// The index or data stream: a request field over the event.
    #[schemars(with = "marks::Setting")]
    pub index: String,
    /// The ingest pipeline: a request field over the event.
    #[schemars(with = "Option<marks::Setting>")]
    pub elastic_pipeline: Option<String>,
    /// Whether a document that has the id already is kept or replaced.
    #[schemars(extend("default" = "create"))]
    pub write_action: WriteAction,
    /// Sends each event's id as `_id`.
    #[schemars(extend("default" = true))]
    pub include_doc_id: bool,
    /// The major version of the cluster.
    #[schemars(extend("default" = "auto"))]
    pub elastic_version: ElasticVersion,
    /// The mapping type, which only version 6 is sent.
    #[schemars(extend("default" = "_doc"))]
    pub doc_type: String,
    /// The parameters of each request.
    #[schemars(extend("x-secrecy" = "parameter"))]
    pub extra_params: Vec<Pair>,
    /// How requests prove who sends them.
    pub auth: Option<ElasticAuth>,
    /// Compresses bodies with gzip.
    #[serde(alias = "own compress")]
    #[schemars(extend("default" = true))]
    pub compress: bool,
    /// How requests are sent.
    #[serde(flatten)]
    pub sending: Sending,
}

/// The bulk actions. `Display` gives Elasticsearch's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum WriteAction {
    /// Keeps the document that is there. Data streams take no other.
    Create,
    /// Replaces it.
    Index,
}

/// The versions of Elasticsearch that differ in their bulk requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub enum ElasticVersion {
    /// 7 or later.
    #[serde(rename = "auto")]
    Auto,
    /// 6, which needs a mapping type.
    #[serde(rename = "6")]
    Six,
    /// 7 or later.
    #[serde(rename = "7")]
    Seven,
}

/// Elasticsearch's credentials.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
pub struct ElasticAuth {
    /// Sends none.
    pub disabled: bool,
    /// What they are.
    #[serde(flatten)]
    pub method: ElasticAuthMethod,
}

/// The kinds of credentials that Elasticsearch takes.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(tag = "authType", rename_all = "camelCase", rename_all_fields = "camelCase")]
#[schemars(extend("x-default" = "manual"))]
pub enum ElasticAuthMethod {
    /// A user name and password.
    Manual {
        /// The user name.
        #[schemars(with = "marks::UserName", extend("default" = ""))]
        username: Hidden,
        /// The password.
        #[schemars(with = "marks::Credential", extend("default" = ""))]
        password: Hidden,
    },
    /// A user name and password from a Secret.
    Secret {
        /// The id of a Secret with `username` and `password`.
        #[schemars(with = "marks::SecretId")]
        credentials_secret: String,
    },
    /// An API key.
    #[serde(rename = "manualAPIKey")]
    ManualApiKey {
        /// The key, encoded as Elasticsearch gives it.
        #[serde(rename = "manualAPIKey")]
        #[schemars(with = "marks::Credential")]
        key: Hidden,
    },
    /// An API key from a Secret.
    TextSecret {
        /// The id of a Secret with a `value`.
        #[schemars(with = "marks::SecretId")]
        text_secret: String,
    },
}

/// A receiver of OpenTelemetry logs.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = inert(&["otlpVersion", "httpTracesEndpointOverride", "httpMetricsEndpointOverride"]))]
#[schemars(transform = inert(&["dynamicHeadersField"]), transform = refused(&["dynamicHeadersEnabled"]))]
pub struct OpenTelemetry {
    /// A URL, or a host and perhaps a port: a request field.
    #[schemars(with = "marks::Request")]
    pub endpoint: Hidden,
    /// The transport.
    #[schemars(extend("default" = "grpc"))]
    pub protocol: OtlpProtocol,
    /// The URL to call in place of the endpoint's `/v1/logs`: a request field.
    #[schemars(with = "Option<marks::Request>", extend("x-when" = {"protocol": ["http"]}))]
    pub http_logs_endpoint_override: Option<Hidden>,
    /// How gRPC messages are compressed.
    #[serde(alias = "own compress")]
    #[schemars(extend("default" = "gzip"))]
    pub compress: OtlpCompression,
    /// How HTTP bodies are compressed.
    #[schemars(extend("default" = "gzip"))]
    pub http_compress: OtlpCompression,
    /// The metadata of each request, sent like `extraHttpHeaders`.
    pub metadata: Vec<Metadata>,
    /// How requests prove who sends them.
    #[serde(flatten)]
    pub auth: SenderAuth,
    /// How requests are sent.
    #[serde(flatten)]
    pub sending: Sending,
}

/// OTLP's transports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OtlpProtocol {
    /// gRPC.
    Grpc,
    /// Binary protobuf over HTTP.
    Http,
}

/// The compressions that every OTLP receiver takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(extend("x-aliases" = {"deflate": "gzip"}))]
pub enum OtlpCompression {
    /// None.
    None,
    /// Gzip.
    Gzip,
}

/// One entry of gRPC metadata.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
pub struct Metadata {
    /// Its name.
    #[schemars(extend("default" = ""))]
    pub key: String,
    /// Its value: a request field.
    #[schemars(with = "marks::RequestCredential", extend("default" = ""))]
    pub value: Hidden,
}
