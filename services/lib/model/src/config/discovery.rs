//! How an HTTP collector finds the items to collect.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Hidden, Method, Pagination, Pair};
use crate::schema::marks;

/// The ways to find items.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(tag = "discoverType", rename_all = "lowercase", rename_all_fields = "camelCase")]
#[schemars(extend("x-default" = "none"))]
pub enum Discovery {
    /// One item, with no fields.
    None,
    /// A fixed list.
    List {
        /// The items, each seen as `id`.
        #[schemars(extend("x-needed" = true, "x-secrecy" = "within"))]
        item_list: Vec<String>,
    },
    /// A fixed JSON document.
    Json {
        /// The document's text.
        #[schemars(with = "marks::Json", extend("x-secrecy" = "within"))]
        manual_discover_result: Hidden,
        /// The path of the array of items in it.
        discover_data_field: Option<String>,
    },
    /// The answer to a request.
    Http(Box<HttpDiscovery>),
}

/// A request whose answer lists the items.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HttpDiscovery {
    /// The URL: a request field.
    #[schemars(with = "marks::Request")]
    pub discover_url: Hidden,
    /// The method, and where the parameters go.
    #[schemars(extend("default" = "get"))]
    pub discover_method: Method,
    /// The HTTP method, a request field; set exactly when `discoverMethod` is `other`.
    #[schemars(with = "Option<marks::Setting>", extend("x-when" = {"discoverMethod": ["other"]}, "x-needed" = true))]
    pub discover_verb: Option<String>,
    /// The body: a request field.
    #[schemars(with = "Option<marks::Request>", extend("x-when" = {"discoverMethod": ["post_with_body", "other"]}))]
    pub discover_body: Option<Hidden>,
    /// The parameters.
    #[schemars(extend("x-secrecy" = "parameter"))]
    pub discover_request_params: Vec<Pair>,
    /// The headers.
    #[schemars(extend("x-secrecy" = "header"))]
    pub discover_request_headers: Vec<Pair>,
    /// The path of the array of items in the answer.
    pub discover_data_field: Option<String>,
    /// How further pages of the answer are asked for.
    pub pagination: Pagination,
    /// Reads the answer only as `discoverResponseFormat`.
    pub enable_strict_discover_parsing: bool,
    /// The answer's format; told from its content when unset.
    #[schemars(extend("x-when" = {"enableStrictDiscoverParsing": [true]}))]
    pub discover_response_format: Option<ResponseFormat>,
    /// Runs `formatResultCode`.
    pub enable_discover_code: bool,
    /// Statements that change the answer, `__e`, before the items are taken from it.
    #[schemars(with = "Option<marks::Script>", extend("x-when" = {"enableDiscoverCode": [true]}))]
    pub format_result_code: Option<String>,
}

/// The formats of a discover answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(extend("x-aliases" = {"plaintext": "text", "plain": "text"}))]
pub enum ResponseFormat {
    /// One JSON document.
    Json,
    /// One XML document.
    Xml,
    /// One JSON value a line.
    Ndjson,
    /// Plain text.
    Text,
}
