//! Pipelines: functions that each event passes in order.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Field;
use crate::schema::marks::{self, inert};

/// A named list of functions.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = inert(&["kind", "description"]))]
pub struct Pipeline {
    /// Names the pipeline.
    #[serde(default)]
    pub id: String,
    /// Its functions.
    pub conf: PipelineConf,
}

/// The functions of a pipeline.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = inert(&["asyncFuncTimeout", "output", "description", "streamtags", "groups"]))]
pub struct PipelineConf {
    /// The enabled functions, in order.
    pub functions: Vec<Step>,
}

/// A function and the events that it applies to.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = marks::can_be_disabled, transform = inert(&["description", "groupId"]))]
pub struct Step {
    /// An expression that selects the events.
    #[schemars(with = "marks::Expression", extend("default" = "true"))]
    pub filter: String,
    /// Takes the selected events past the rest of the pipeline.
    #[serde(rename = "final")]
    pub is_final: bool,
    /// What is done to them.
    #[serde(flatten)]
    pub function: Function,
}

/// The pipeline functions.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(tag = "id", content = "conf", rename_all = "lowercase")]
#[schemars(extend("x-unsupported" = "*"))]
pub enum Function {
    /// Sets and removes fields.
    Eval(Eval),
    /// Discards the event.
    Drop,
    /// Does nothing.
    Comment,
}

/// The settings of `eval`.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = inert(&["printUndefineds"]))]
pub struct Eval {
    /// The enabled fields to set, in order.
    pub add: Vec<Field>,
    /// Fields, `*` allowed, that `remove` spares.
    pub keep: Vec<String>,
    /// Fields, `*` allowed, to remove.
    pub remove: Vec<String>,
}
