//! What the REST, health check and Splunk collectors share.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Authentication, Hidden};
use crate::schema::marks::{self, inert};

/// How requests are sent.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = inert(&["useRoundRobinDns", "maxResponseBodySize", "__scheduling"]))]
pub struct Http {
    /// How requests prove who sends them.
    #[serde(flatten)]
    pub authentication: Authentication,
    /// The parameters of each collect request.
    #[schemars(extend("x-secrecy" = "parameter"))]
    pub collect_request_params: Vec<Pair>,
    /// The headers of each collect request.
    #[schemars(extend("x-secrecy" = "header"))]
    pub collect_request_headers: Vec<Pair>,
    /// Headers whose values may be logged and exported, in any letter case.
    pub safe_headers: Vec<String>,
    /// How long one attempt may take. Unset, only silence is limited.
    #[schemars(with = "Option<marks::Seconds>", extend("x-none" = 0))]
    pub timeout: Option<Duration>,
    /// Which failed requests are sent again, and when.
    pub retry_rules: RetryRules,
    /// A rate that all tasks of the collector share.
    #[schemars(range(min = 0), extend("x-none" = 0))]
    pub max_requests_per_second: Option<f64>,
    /// False asks not to verify certificates, which only an executor that allows it grants.
    #[schemars(extend("default" = true))]
    pub reject_unauthorized: bool,
    /// Keeps events whatever their time.
    pub disable_time_filter: bool,
}

/// The request that collects one item. Its parameters and headers are in [`Http`].
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Collect {
    /// The URL: a request field.
    #[serde(rename = "collectUrl")]
    #[schemars(with = "marks::Request")]
    pub url: Hidden,
    /// The method, and where the parameters go.
    #[serde(rename = "collectMethod")]
    #[schemars(extend("default" = "get"))]
    pub method: Method,
    /// The HTTP method, a request field; set exactly when `collectMethod` is `other`.
    #[serde(rename = "collectVerb")]
    #[schemars(with = "Option<marks::Setting>", extend("x-when" = {"collectMethod": ["other"]}, "x-needed" = true))]
    pub verb: Option<String>,
    /// The body: a request field.
    #[serde(rename = "collectBody")]
    #[schemars(with = "Option<marks::Request>", extend("x-when" = {"collectMethod": ["post_with_body", "other"]}))]
    pub body: Option<Hidden>,
}

/// How a request is sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    /// GET, with the parameters in the URL.
    Get,
    /// POST, with the parameters as the body.
    Post,
    /// POST, with a body of its own and the parameters in the URL.
    PostWithBody,
    /// Another verb, with a body of its own and the parameters in the URL.
    Other,
}

/// A header or parameter.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Pair {
    /// Its name, as sent.
    pub name: String,
    /// Its value: a request field.
    #[schemars(with = "marks::Request", extend("default" = ""))]
    pub value: Hidden,
}

/// Which failed requests are sent again, and when.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RetryRules {
    /// How the wait grows.
    #[serde(rename = "type")]
    #[schemars(extend("default" = "backoff"))]
    pub kind: RetryType,
    /// The wait before the first retry.
    #[schemars(with = "marks::Millis", extend("default" = 1000))]
    pub interval: Duration,
    /// The most retries of one request.
    #[schemars(extend("default" = 5))]
    pub limit: u32,
    /// The factor from one wait to the next.
    #[schemars(range(min = 1), extend("default" = 2))]
    pub multiplier: f64,
    /// The longest wait that backing off reaches.
    #[serde(rename = "maxIntervalMs")]
    #[schemars(with = "marks::Millis", extend("default" = 20000))]
    pub max_interval: Duration,
    /// The statuses that are retried.
    #[schemars(inner(range(min = 100, max = 599)), extend("default" = [429, 500, 502, 503, 504]))]
    pub codes: Vec<u16>,
    /// Waits as long as the response's header asks.
    #[schemars(extend("default" = true))]
    pub enable_header: bool,
    /// The name of that header.
    #[schemars(extend("default" = "retry-after"))]
    pub retry_header_name: String,
    /// Retries after a timeout.
    #[schemars(extend("default" = true))]
    pub retry_connect_timeout: bool,
    /// Retries after a connection is reset.
    #[schemars(extend("default" = true))]
    pub retry_connect_reset: bool,
}

/// How the wait between retries grows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RetryType {
    /// No retries.
    None,
    /// By `multiplier` each time.
    Backoff,
    /// Not at all.
    Static,
}
