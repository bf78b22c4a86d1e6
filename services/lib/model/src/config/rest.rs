//! The REST collector.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Collect, Discovery, Http, Pagination};
use crate::schema::marks::refused;

/// An HTTP API.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = refused(&["microsoftGraphDelta"]))]
pub struct Rest {
    /// How items are found.
    pub discovery: Discovery,
    /// The request for each item.
    #[serde(flatten)]
    pub collect: Collect,
    /// How its further pages are asked for.
    pub pagination: Pagination,
    /// Ends paging at a page with no events, even if it offers another.
    pub stop_on_empty_results: bool,
    /// Has no effect: percent escapes in a URL are sent as they are.
    #[schemars(extend("default" = true))]
    pub decode_url: bool,
    /// Shows the response's headers to events as `__collectible.resHeaders`.
    pub capture_headers: bool,
    /// How requests are sent.
    #[serde(flatten)]
    pub http: Http,
}
