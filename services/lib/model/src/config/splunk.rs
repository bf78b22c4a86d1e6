//! The Splunk search collector.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Hidden, Http};
use crate::schema::marks::{self, inert};

/// The results of a Splunk search.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = inert(&["handleEscapedChars"]))]
pub struct Splunk {
    /// The search head's base URL: a request field.
    #[schemars(with = "marks::Request", extend("default" = "https://localhost:8089"))]
    pub search_head: Hidden,
    /// The path of the export endpoint: a request field.
    #[schemars(with = "marks::Setting", extend("default" = "/services/search/v2/jobs/export"))]
    pub endpoint: String,
    /// The search, in Splunk's language.
    pub search: String,
    /// The start of the search, in Splunk's notation.
    pub earliest: Option<String>,
    /// The end of the search, in Splunk's notation.
    pub latest: Option<String>,
    /// The format that Splunk answers in.
    #[schemars(extend("default" = "json"))]
    pub output_mode: OutputMode,
    /// How requests are sent.
    #[serde(flatten)]
    pub http: Http,
}

/// The formats of Splunk's results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OutputMode {
    /// One JSON object a result.
    Json,
    /// A header line, then one record a result.
    Csv,
}
