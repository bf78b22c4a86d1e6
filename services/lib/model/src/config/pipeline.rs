//! Pipelines: functions that each event passes in order.

use schemars::JsonSchema;
use serde::Deserialize;

use super::functions;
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
#[serde(tag = "id", content = "conf", rename_all = "snake_case")]
#[schemars(extend("x-unsupported" = "*"))]
pub enum Function {
    /// Finds a time in a field.
    AutoTimestamp(functions::AutoTimestamp),
    /// Sends the event through another pipeline.
    Chain(functions::Chain),
    /// Runs JavaScript statements.
    Code(functions::Code),
    /// Does nothing.
    Comment,
    /// Discards the event.
    Drop,
    /// Sets and removes fields.
    Eval(functions::Eval),
    /// Makes top-level fields of nested ones.
    Flatten(functions::Flatten),
    /// Makes an event of each element of an array in `_raw`.
    JsonUnroll(functions::JsonUnroll),
    /// Adds fields from a table.
    Lookup(functions::Lookup),
    /// Replaces what regexes match.
    Mask(functions::Mask),
    /// Makes numbers of strings.
    Numerify(functions::Numerify),
    /// Makes fields of what regexes capture.
    RegexExtract(functions::RegexExtract),
    /// Discards the event if a regex matches.
    RegexFilter(functions::RegexFilter),
    /// Changes the names of fields.
    Rename(functions::Rename),
    /// Keeps one event in so many.
    Sampling(functions::Sampling),
    /// Parses text into fields.
    Serde(Box<functions::Serde>),
    /// Writes fields as text.
    Serialize(functions::Serialize),
    /// Makes an event of each element of an array.
    Unroll(functions::Unroll),
    /// Makes an event of each of some XML elements in `_raw`.
    XmlUnroll(functions::XmlUnroll),
}
