//! The function `xml_unroll`.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::schema::marks;

/// The settings of `xml_unroll`.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct XmlUnroll {
    /// A regex literal that matches the dotted paths of the elements that become events.
    #[schemars(with = "marks::Regex")]
    pub unroll: String,
    /// A regex literal that matches the paths of the elements that are copied into each of those.
    #[schemars(with = "Option<marks::Regex>")]
    pub inherit: Option<String>,
    /// The name of the field that counts the new events from 0; an empty one is none.
    #[schemars(extend("default" = "unroll_idx", "x-none" = ""))]
    pub unroll_idx_field: Option<String>,
    /// Indents the XML.
    pub pretty: bool,
}
