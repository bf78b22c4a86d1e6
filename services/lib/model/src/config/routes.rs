//! The routing table.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::schema::marks::{self, inert};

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
#[schemars(transform = marks::can_be_disabled)]
#[schemars(transform = inert(&["id", "description", "groupId", "context", "targetContext"]))]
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
    /// Takes the destination from `outputExpression` rather than `output`.
    pub enable_output_expression: bool,
    /// The destination that they reach.
    #[schemars(with = "Option<marks::DestinationId>")]
    #[schemars(extend("default" = "default", "x-when" = {"enableOutputExpression": [false]}))]
    pub output: Option<String>,
    /// An expression that gives the destination's id. It is evaluated once for a job, and sees no event.
    #[schemars(with = "Option<marks::Expression>")]
    #[schemars(extend("x-needed" = true, "x-when" = {"enableOutputExpression": [true]}))]
    pub output_expression: Option<String>,
    /// Keeps the selected events from later routes; otherwise this route gets a copy.
    #[serde(rename = "final")]
    #[schemars(extend("default" = true))]
    pub is_final: bool,
    /// A list of objects. A route that is not final gets a copy for each, with that object's fields set.
    pub clones: Option<Value>,
}
