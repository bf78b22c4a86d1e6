//! The health check collector.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Collect, Discovery, Http};
use crate::schema::marks::inert;

/// Whether HTTP endpoints answer.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = inert(&["defaultBreakers"]))]
pub struct HealthCheck {
    /// How endpoints are found.
    pub discovery: Discovery,
    /// The request to each endpoint.
    #[serde(flatten)]
    pub collect: Collect,
    /// Authenticates the checks too, and not only discovery.
    pub authenticate_collect: bool,
    /// How requests are sent.
    #[serde(flatten)]
    pub http: Http,
}
