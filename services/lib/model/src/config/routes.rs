//! The routing table.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::schema::marks::{self, inert, refused};

/// Sends each event through pipelines to destinations. An event that no route takes goes to the destination `default`.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = inert(&["kind", "description", "comments", "groups"]))]
pub struct Routes {
    /// Names the table.
    #[serde(default)]
    pub id: String,
    /// The enabled routes, in order.
    pub routes: Vec<Route>,
}

/// One row of the table.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = marks::can_be_disabled, transform = refused(&["enableOutputExpression", "clones"]))]
#[schemars(transform = inert(&["id", "description", "groupId", "outputExpression", "context", "targetContext"]))]
pub struct Route {
    /// Names the route in messages.
    #[schemars(extend("default" = "unnamed"))]
    pub name: String,
    /// An expression that selects the events.
    #[schemars(with = "marks::Expression", extend("default" = "true"))]
    pub filter: String,
    /// The pipeline that they pass.
    #[schemars(with = "marks::PipelineId", extend("default" = "passthru"))]
    pub pipeline: String,
    /// The destination that they reach.
    #[schemars(with = "marks::DestinationId", extend("default" = "default"))]
    pub output: String,
    /// Keeps the selected events from later routes; otherwise this route gets a copy.
    #[serde(rename = "final")]
    #[schemars(extend("default" = true))]
    pub is_final: bool,
}
